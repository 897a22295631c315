#include "base/arithmetic.h"
#include "base/log.h"

#define QUOTE(text) #text
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *clf_version(void) {
    return VERSION(CLF_VERSION_MAJOR, CLF_VERSION_MINOR, CLF_VERSION_PATCH);
}

const char *clf_status_name(clf_status status) {
    static const char *const names[] = {
        [CLF_OK] = "ok",
        [CLF_INVALID_ARGUMENT] = "invalid argument",
        [CLF_UNSUPPORTED] = "unsupported",
        [CLF_OUT_OF_MEMORY] = "out of memory",
        [CLF_UNAVAILABLE] = "unavailable",
        [CLF_DEVICE_ERROR] = "device error",
        [CLF_IO_ERROR] = "input or output error",
    };
    return (size_t)status < CLF_COUNT(names) ? names[status] : "unknown status";
}

const char *clf_last_error(void) { return clf_message(); }

void clf_set_warning_handler(clf_warning_handler handler, void *user_data) {
    clf_send_warnings_to(handler, user_data);
}
