#include "gpu/device.h"

#include "base/error.h"
#include "base/log.h"

void clf_set_tensor_cores_aside(clf_gpu *gpu) {
    if (atomic_exchange(&gpu->capability, CLF_PORTABLE_CAPABILITY) > CLF_PORTABLE_CAPABILITY)
        clf_warn("%s goes on without tensor cores, since %s", gpu->device.name, clf_message());
}
