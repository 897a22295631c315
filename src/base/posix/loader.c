#include "base/loader.h"

#include <dlfcn.h>

enum { MOST_FILES = 6 };

const char *const *clf_driver_files(clf_driver driver) {
    static const char *const files[][MOST_FILES] = {
        [CLF_DRIVER_CUDA] = {"libcuda.so.1"},
        [CLF_DRIVER_OPENCL] = {"libOpenCL.so.1"},
        [CLF_DRIVER_HIP] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                            "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"},
        /* Up to ROCm 5, the runtime holds the compiler too. */
        [CLF_DRIVER_HIPRTC] = {"libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6",
                               "/opt/rocm/lib/libhiprtc.so", "libamdhip64.so.5"},
    };
    return files[driver];
}

void *clf_loader_open(const char *file, bool only_if_loaded) {
    return dlopen(file, RTLD_NOW | RTLD_LOCAL | (only_if_loaded ? RTLD_NOLOAD : 0));
}

const char *clf_loader_error(void) { return dlerror(); }

void *clf_loader_symbol(void *library, const char *name) { return dlsym(library, name); }
