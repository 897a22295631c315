#include "gpu/runtimes/host_timing.h"

#include "base/clock.h"
#include "base/error.h"

clf_status clf_time_by_host(clf_device *device, clf_work work, void *data, int repeats,
                            double *seconds) {
    CLF_TRY(device->ops->synchronize(device, NULL));
    double start = clf_now();
    for (int i = 0; i < repeats; i++)
        CLF_TRY(work(data, NULL));
    CLF_TRY(device->ops->synchronize(device, NULL));
    *seconds = (clf_now() - start) / repeats;
    return CLF_OK;
}
