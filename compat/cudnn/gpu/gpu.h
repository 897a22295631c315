/* One CUDA context: its Cliffless device, and this library's own kernels. Functions return a
 * status. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>
#include <stdio.h>

/* The kernels of one type: batch norm for each set of these bits, and then AddTensor. */
enum { KERNEL_VECTORS = 1, KERNEL_CHANNELS_LAST = 2, KERNEL_BACKWARD = 4, KERNEL_ADD = 8 };
enum { GPU_TYPES = 3, GPU_KERNELS = KERNEL_ADD + 1 };

/* It lives as long as the process, so plans may outlive the handle that they were made with. */
typedef struct gpu {
    struct gpu *next;
    void *context; /* NULL when CLIFFLESS_CUDNN_DEVICE has put the CPU in its place */
    unsigned long long context_id;
    clf_device *device;
    int multiprocessors;
    void *module;
    _Atomic(void *) kernels[GPU_TYPES][GPU_KERNELS];
} gpu;

/* That of the thread's current context, or else of the first GPU's primary one. */
int gpu_current(gpu **result);

typedef struct kernel_name {
    char text[48];
} kernel_name;

/* As kernels.cu spells it. */
static inline kernel_name gpu_kernel_name(clf_dtype dtype, int kernel) {
    static const char *const types[GPU_TYPES] = {"fp32", "fp16", "bf16"};
    const char *type = types[dtype];
    kernel_name name;
    if (kernel == KERNEL_ADD)
        snprintf(name.text, sizeof name.text, "add_%s", type);
    else
        snprintf(name.text, sizeof name.text, "norm_%s_%s_%s_%d", type,
                 kernel & KERNEL_BACKWARD ? "backward" : "forward",
                 kernel & KERNEL_CHANNELS_LAST ? "last" : "first", kernel & KERNEL_VECTORS ? 4 : 1);
    return name;
}

typedef struct gpu_grid {
    unsigned x, y, threads;
} gpu_grid;

int gpu_launch(gpu *on, clf_dtype dtype, int kernel, gpu_grid grid, const void *arguments,
               void *stream);

/* Memory in stream order, for the calls that are given no workspace. */
int gpu_borrow(const gpu *on, size_t bytes, void *stream, void **memory);
void gpu_return(const gpu *on, void *memory, void *stream);
