// Runs kernels.cu on the host. A block's threads are coroutines that take turns, so giving up the
// turn is a barrier. This checks the arithmetic and the indexing, but cannot show a race.
#include "emulator.h"

#include "gpu/kernels.cu"

#include <ucontext.h>

Position threadIdx, blockIdx, blockDim, gridDim;

namespace {

struct Thread {
    ucontext_t context;
    bool finished;
    float offered;
    char stack[1 << 15];
};

Thread threads[NORM_MOST_THREADS];
ucontext_t scheduler;
void (*running)(const void *);
const void *running_arguments;

void run_thread() {
    running(running_arguments);
    threads[threadIdx.x].finished = true;
}

void start(Thread &thread) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack, 0, sizeof thread.stack};
    thread.context.uc_link = &scheduler;
    thread.finished = false;
    makecontext(&thread.context, run_thread, 0);
}

void run_block() {
    for (unsigned i = 0; i < blockDim.x; i++)
        start(threads[i]);
    for (bool any = true; any;) {
        any = false;
        for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
            if (!threads[threadIdx.x].finished)
                swapcontext(&scheduler, &threads[threadIdx.x].context);
            any |= !threads[threadIdx.x].finished;
        }
    }
}

template <class Arguments, void (*kernel)(Arguments)> void call(const void *arguments) {
    kernel(*static_cast<const Arguments *>(arguments));
}

#define ROW(name, Arguments)                                                                       \
    { #name, call < Arguments, name> }
#define NORM_ROWS(prefix)                                                                          \
    ROW(prefix##_first_1, norm_arguments), ROW(prefix##_first_4, norm_arguments),                  \
        ROW(prefix##_last_1, norm_arguments), ROW(prefix##_last_4, norm_arguments)
#define ROWS(type)                                                                                 \
    NORM_ROWS(norm_##type##_forward), NORM_ROWS(norm_##type##_backward),                           \
        ROW(add_##type, add_arguments)

const struct {
    const char *name;
    void (*function)(const void *);
} kernels[] = {ROWS(fp32), ROWS(fp16), ROWS(bf16)};

} // namespace

void __syncthreads() { swapcontext(&threads[threadIdx.x].context, &scheduler); }

float __shfl_xor_sync(unsigned, float value, unsigned apart) {
    threads[threadIdx.x].offered = value;
    __syncthreads();
    value = threads[threadIdx.x ^ apart].offered;
    __syncthreads();
    return value;
}

bool emulate_kernel(const char *name, unsigned x, unsigned y, unsigned block,
                    const void *arguments) {
    running = nullptr;
    for (const auto &kernel : kernels)
        if (strcmp(kernel.name, name) == 0)
            running = kernel.function;
    if (!running || block > NORM_MOST_THREADS)
        return false;
    running_arguments = arguments;
    gridDim = {x, y};
    blockDim = {block, 1};
    for (blockIdx.y = 0; blockIdx.y < y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < x; blockIdx.x++)
            run_block();
    return true;
}

float emulator_load(const void *values, size_t index, int dtype) {
    return dtype == 0   ? static_cast<const float *>(values)[index]
           : dtype == 1 ? float(static_cast<const __half *>(values)[index])
                        : float(static_cast<const __nv_bfloat16 *>(values)[index]);
}

void emulator_store(void *values, size_t index, int dtype, float value) {
    if (dtype == 0)
        static_cast<float *>(values)[index] = value;
    else if (dtype == 1)
        static_cast<__half *>(values)[index] = __half(value);
    else
        static_cast<__nv_bfloat16 *>(values)[index] = __nv_bfloat16(value);
}
