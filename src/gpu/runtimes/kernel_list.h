/* The kernels that a device has built so far, for runtimes whose modules hold one kernel each. */
#pragma once

#include "base/lock.h"
#include "gpu/device.h"
#include "gpu/source.h"

struct clf_gpu_kernel {
    clf_gpu_kernel *next;
    void *program, *handle; /* the driver's */
    clf_lock lock;          /* for drivers whose kernels hold their arguments */
    char module[CLF_MODULE_NAME_SIZE];
};

typedef struct clf_kernel_list {
    /* Sets the program and the handle. Whatever it leaves, even on failure, goes to `release`. */
    clf_status (*build)(clf_gpu *gpu, const char *name, clf_gpu_kernel *kernel);
    void (*release)(clf_gpu_kernel *kernel);
    clf_lock lock;
    clf_gpu_kernel *first;
} clf_kernel_list;

clf_status clf_kernel_list_get(clf_kernel_list *list, clf_gpu *gpu, const char *module,
                               const char *name, clf_gpu_kernel **kernel);
void clf_kernel_list_close(clf_kernel_list *list);
