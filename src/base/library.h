/* Shared libraries opened at run time. They stay loaded: GPU drivers do not survive unloading. */
#pragma once

#include "cliffless.h"

typedef enum clf_driver {
    CLF_DRIVER_CUDA,
    CLF_DRIVER_OPENCL,
    CLF_DRIVER_HIP,
    CLF_DRIVER_HIPRTC
} clf_driver;

/* One function pointer to fill, at `offset` in a table of them. */
typedef struct clf_import {
    const char *name;
    size_t offset;
} clf_import;

/* NULL on failure, with a message that names the file. */
void *clf_library_open(clf_driver driver);

/* Returns the first name that the library lacks, or NULL when the table is complete. */
const char *clf_library_import(void *library, const clf_import *imports, size_t count, void *table);

/* Both steps. CLF_UNAVAILABLE comes with a message that names the missing file or function. */
clf_status clf_library_load(clf_driver driver, const clf_import *imports, size_t count,
                            void *table);
