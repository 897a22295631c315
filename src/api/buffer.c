#include "api/arguments.h"
#include "core/device.h"

clf_status clf_buffer_create(clf_device *device, size_t bytes, void **buffer) {
    CLF_REQUIRE_POINTER(device);
    CLF_REQUIRE_POINTER(buffer);
    *buffer = NULL;
    return bytes ? device->ops->allocate(device, bytes, buffer) : CLF_OK;
}

void clf_buffer_destroy(clf_device *device, void *buffer) {
    if (device && buffer)
        device->ops->release(device, buffer);
}

clf_status clf_buffer_write(clf_device *device, void *buffer, size_t offset, const void *host,
                            size_t bytes) {
    CLF_REQUIRE_POINTER(device);
    if (bytes == 0)
        return CLF_OK;
    CLF_REQUIRE_POINTER(buffer);
    CLF_REQUIRE_POINTER(host);
    return device->ops->write(device, (clf_buffer){buffer, (int64_t)offset}, host, bytes);
}

clf_status clf_buffer_read(clf_device *device, const void *buffer, size_t offset, void *host,
                           size_t bytes) {
    CLF_REQUIRE_POINTER(device);
    if (bytes == 0)
        return CLF_OK;
    CLF_REQUIRE_POINTER(buffer);
    CLF_REQUIRE_POINTER(host);
    return device->ops->read(device, (clf_buffer){(void *)buffer, (int64_t)offset}, host, bytes);
}
