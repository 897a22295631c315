#include "base/loader.h"

#include <windows.h>

enum { MOST_FILES = 10 };

const char *const *clf_driver_files(clf_driver driver) {
    static const char *const files[][MOST_FILES] = {
        [CLF_DRIVER_CUDA] = {"nvcuda.dll"},
        [CLF_DRIVER_OPENCL] = {"OpenCL.dll"},
        [CLF_DRIVER_HIP] = {"amdhip64_7.dll", "amdhip64_6.dll", "amdhip64.dll"},
        /* The compiler's file is named for the release of the HIP SDK. */
        [CLF_DRIVER_HIPRTC] = {"hiprtc0702.dll", "hiprtc0701.dll", "hiprtc0700.dll",
                               "hiprtc0604.dll", "hiprtc0602.dll", "hiprtc0601.dll",
                               "hiprtc0507.dll", "hiprtc.dll"},
    };
    return files[driver];
}

void *clf_loader_open(const char *file, bool only_if_loaded) {
    HMODULE library = NULL;
    if (only_if_loaded) {
        GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN, file, &library);
        return library;
    }
    /* A damaged file would otherwise open a dialog. */
    DWORD mode;
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
    library = LoadLibraryA(file);
    DWORD error = GetLastError();
    SetThreadErrorMode(mode, NULL);
    SetLastError(error);
    return library;
}

const char *clf_loader_error(void) {
    if (GetLastError() == ERROR_MOD_NOT_FOUND)
        return "it, or a DLL that it needs, is not on the search path";
    return "it is there but does not load; try 'cliffless doctor' on it";
}

void *clf_loader_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}
