/* Takes the place of the drop-in's gpu/gpu.c. */
#include "gpu/gpu.h"
#include "call.h"
#include "emulator.h"

#include <stdlib.h>

int gpu_current(gpu **result) {
    static gpu emulated = {.multiprocessors = 6};
    *result = &emulated;
    return STATUS_SUCCESS;
}

int gpu_launch(gpu *on, clf_dtype dtype, int kernel, gpu_grid grid, const void *arguments,
               void *stream) {
    (void)on, (void)stream;
    kernel_name name = gpu_kernel_name(dtype, kernel);
    REQUIRE(emulate_kernel(name.text, grid.x, grid.y, grid.threads, arguments), "cannot launch %s",
            name.text);
    return STATUS_SUCCESS;
}

int gpu_borrow(const gpu *on, size_t bytes, void *stream, void **memory) {
    (void)on, (void)stream;
    *memory = bytes ? malloc(bytes) : NULL;
    return STATUS_SUCCESS;
}

void gpu_return(const gpu *on, void *memory, void *stream) {
    (void)on, (void)stream;
    free(memory);
}
