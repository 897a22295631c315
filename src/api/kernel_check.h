#pragma once

#include "gpu/device.h"

/* Unless the project's tests have run on this model, holds each kernel to the reference
 * before its first use. */
void clf_check_kernels_if_untried(clf_gpu *gpu);
