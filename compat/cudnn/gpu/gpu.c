#include "gpu/gpu.h"

#include "call.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define READ_ONLY_SECTION ".section .rdata, \"dr\"\n"
#else
#define READ_ONLY_SECTION ".section .rodata\n"
#endif

#ifdef KERNEL_FILE
__asm__(READ_ONLY_SECTION ".balign 64\nkernel_image:\n.incbin \"" KERNEL_FILE ".fatbin\"\n"
                          "kernel_ptx:\n.incbin \"" KERNEL_FILE ".ptx\"\n.byte 0\n.text");
extern const unsigned char kernel_image[], kernel_ptx[];
#else
/* No CUDA device opens in such a build. */
static const unsigned char *const kernel_image = NULL, *const kernel_ptx = NULL;
#endif

static struct {
    int (*init)(unsigned);
    int (*error_name)(int, const char **);
    int (*context_current)(void **);
    int (*context_id)(void *, unsigned long long *);
    int (*context_push)(void *);
    int (*context_pop)(void **);
    int (*context_set)(void *);
    int (*primary_retain)(void **, int);
    int (*module_load)(void **, const void *);
    int (*module_function)(void **, void *, const char *);
    int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  void *, void **, void **);
    int (*allocate)(void **, size_t, void *);
    int (*release)(void *, void *);
} driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gpu *known;

static int check(int result, const char *doing) {
    const char *name = "an unknown error";
    if (result == 0)
        return STATUS_SUCCESS;
    driver.error_name(result, &name);
    return fail(STATUS_EXECUTION_FAILED_CUDA_DRIVER, "the driver could not %s: %s", doing, name);
}

static int load_driver(void) {
    static const char *const names[] = {"cuInit",
                                        "cuGetErrorName",
                                        "cuCtxGetCurrent",
                                        "cuCtxGetId",
                                        "cuCtxPushCurrent_v2",
                                        "cuCtxPopCurrent_v2",
                                        "cuCtxSetCurrent",
                                        "cuDevicePrimaryCtxRetain",
                                        "cuModuleLoadData",
                                        "cuModuleGetFunction",
                                        "cuLaunchKernel",
                                        "cuMemAllocAsync",
                                        "cuMemFreeAsync"};
    any_function functions[COUNT(names)];
    _Static_assert(sizeof functions == sizeof driver, "one name for each member, in order");
    if (driver.init)
        return STATUS_SUCCESS;
    void *library = library_open(DRIVER_FILE);
    if (!library)
        return fail(STATUS_NOT_INITIALIZED, "the NVIDIA driver, " DRIVER_FILE ", did not load: %s",
                    library_error());
    for (size_t i = 0; i < COUNT(names); i++)
        if (!(functions[i] = library_function(library, names[i])))
            return fail(STATUS_NOT_INITIALIZED, "the NVIDIA driver is too old: it lacks %s",
                        names[i]);
    memcpy(&driver, (const void *)functions, sizeof driver);
    return STATUS_SUCCESS;
}

/* The CUDA runtime would make the same context current at its first call. */
static int find_context(gpu *wanted) {
    TRY(load_driver());
    if (driver.init(0) != 0)
        return fail(STATUS_NOT_INITIALIZED, "the NVIDIA driver finds no usable GPU");
    TRY(check(driver.context_current(&wanted->context), "find the current context"));
    if (!wanted->context) {
        TRY(check(driver.primary_retain(&wanted->context, 0), "create a context"));
        TRY(check(driver.context_set(wanted->context), "use the context"));
    }
    return check(driver.context_id(wanted->context, &wanted->context_id), "identify the context");
}

static int find_or_open(gpu **result) {
    const char *name = setting("CLIFFLESS_CUDNN_DEVICE");
    gpu wanted = {.next = known};
    if (!name || strcmp(name, "cpu") != 0)
        TRY(find_context(&wanted));
    for (*result = known; *result; *result = (*result)->next)
        if ((*result)->context == wanted.context && (*result)->context_id == wanted.context_id)
            return STATUS_SUCCESS;
    clf_device_desc desc = {
        .size = sizeof desc, .name = wanted.context ? "cuda" : "cpu", .context = wanted.context};
    clf_device_info info = {.size = sizeof info};
    TRY(status_of(clf_device_open(&desc, &wanted.device)));
    clf_device_get_info(wanted.device, &info);
    wanted.multiprocessors = info.threads;
    if (!(*result = malloc(sizeof wanted))) {
        clf_device_close(wanted.device);
        return fail_for_memory();
    }
    known = memcpy(*result, &wanted, sizeof wanted);
    return STATUS_SUCCESS;
}

int gpu_current(gpu **result) {
    pthread_mutex_lock(&lock);
    int status = find_or_open(result);
    pthread_mutex_unlock(&lock);
    return status;
}

/* Returns whether leave() has anything to undo. */
static bool enter(const gpu *on) {
    void *current = NULL;
    driver.context_current(&current);
    return current != on->context && driver.context_push(on->context) == 0;
}

static void leave(bool entered) {
    void *left;
    if (entered)
        driver.context_pop(&left);
}

/* Cards without machine code here, and translation layers, take the plain PTX. */
static int load_module(gpu *on) {
    const char *forced = setting("CLIFFLESS_CUDA_PTX");
    bool native = !forced || !*forced || strcmp(forced, "0") == 0;
    if (native && driver.module_load(&on->module, kernel_image) == 0)
        return 0;
    return driver.module_load(&on->module, kernel_ptx);
}

static int load_kernel(gpu *on, clf_dtype dtype, int kernel) {
    void *function = NULL;
    pthread_mutex_lock(&lock);
    int result = on->module ? 0 : load_module(on);
    if (result == 0)
        result = driver.module_function(&function, on->module, gpu_kernel_name(dtype, kernel).text);
    on->kernels[dtype][kernel] = function;
    pthread_mutex_unlock(&lock);
    return check(result, "load a kernel");
}

int gpu_launch(gpu *on, clf_dtype dtype, int kernel, gpu_grid grid, const void *arguments,
               void *stream) {
    if (!on->context)
        return fail(STATUS_NOT_SUPPORTED, "only convolution runs with CLIFFLESS_CUDNN_DEVICE=cpu");
    bool entered = enter(on);
    int status =
        on->kernels[dtype][kernel] != NULL ? STATUS_SUCCESS : load_kernel(on, dtype, kernel);
    if (status == STATUS_SUCCESS)
        status = check(driver.launch(on->kernels[dtype][kernel], grid.x, grid.y, 1, grid.threads, 1,
                                     1, 0, stream, (void *[]){(void *)arguments}, NULL),
                       "launch a kernel");
    leave(entered);
    return status;
}

int gpu_borrow(const gpu *on, size_t bytes, void *stream, void **memory) {
    *memory = NULL;
    if (bytes == 0)
        return STATUS_SUCCESS;
    if (!on->context)
        return status_of(clf_buffer_create(on->device, bytes, memory));
    bool entered = enter(on);
    int result = driver.allocate(memory, bytes, stream);
    leave(entered);
    return check(result, "allocate memory");
}

void gpu_return(const gpu *on, void *memory, void *stream) {
    if (memory && !on->context) {
        clf_buffer_destroy(on->device, memory);
    } else if (memory) {
        bool entered = enter(on);
        driver.release(memory, stream);
        leave(entered);
    }
}
