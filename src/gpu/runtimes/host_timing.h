#pragma once

#include "core/device.h"

/* Times work on the default stream by the host's clock, so the rate of launches counts too. */
clf_status clf_time_by_host(clf_device *device, clf_work work, void *data, int repeats,
                            double *seconds);
