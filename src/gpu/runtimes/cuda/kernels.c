/* Loads embedded CUDA modules as they are needed, and launches their kernels. A portable module
 * whose machine code does not load is compiled by the driver from plain PTX. */
#include "base/environment.h"
#include "base/error.h"
#include "gpu/embedded.h"
#include "gpu/runtimes/cuda/cuda.h"

#include <string.h>

enum { FUNCTION_PTX_VERSION = 5 };

static clf_status find_function(clf_cuda *cuda, int file, const char *name, void **function) {
    if (!cuda->modules[file])
        CLF_TRY(
            clf_cuda_check(clf_cu.module_load(&cuda->modules[file], clf_embedded_files[file].begin),
                           "load a module of kernels"));
    CLF_TRY(clf_cuda_check(clf_cu.module_function(function, cuda->modules[file], name),
                           "find a kernel"));
    int fixed = 0;
    clf_cu.function_get(&fixed, CLF_CU_FUNCTION_STATIC_SHARED, *function);
    int result = clf_cu.function_set(*function, CLF_CU_FUNCTION_MAX_DYNAMIC_SHARED,
                                     cuda->gpu.max_shared_bytes - fixed);
    /* A driver without such grants still refuses a launch that asks for too much. */
    if (result == CLF_CU_NOT_SUPPORTED)
        return CLF_OK;
    return clf_cuda_check(result, "grant a kernel its shared memory");
}

static clf_status find_native_function(clf_cuda *cuda, int file, const char *name,
                                       void **function) {
    const char *forced = clf_setting("CLIFFLESS_CUDA_PTX");
    if (forced && strcmp(forced, "0") != 0)
        return clf_fail(CLF_DEVICE_ERROR, "CLIFFLESS_CUDA_PTX is set");
    return find_function(cuda, file, name, function);
}

/* `plain` is the file of the module's PTX, or -1 for a tensor-core module. */
static clf_status find_any_function(clf_cuda *cuda, int file, int plain, const char *name,
                                    void **function) {
    if (plain < 0 && cuda->gpu.has_set_tensor_cores_aside)
        return clf_fail(CLF_UNSUPPORTED, "the tensor-core kernels are set aside");
    if (plain < 0 || !cuda->modules[plain]) {
        clf_status status = find_native_function(cuda, file, name, function);
        if (plain < 0 || status != CLF_DEVICE_ERROR)
            return status;
    }
    return find_function(cuda, plain, name, function);
}

static clf_status get_kernel(clf_gpu *gpu, const char *module, const char *name,
                             clf_gpu_kernel **kernel) {
    clf_cuda *cuda = (clf_cuda *)gpu;
    int file = clf_find_embedded("cuda", module);
    if (file < 0)
        return clf_fail(CLF_UNSUPPORTED, "this build lacks the CUDA module %s", module);
    int plain = clf_find_embedded("ptx", module);
    bool pushed = clf_cuda_enter(cuda);
    /* A plan may be made while the caller captures a graph, which would forbid loading. */
    int mode = CLF_CU_CAPTURE_RELAXED;
    clf_cu.capture_exchange_mode(&mode);
    clf_lock_acquire(&cuda->module_lock);
    void *function = NULL;
    clf_status status = find_any_function(cuda, file, plain, name, &function);
    clf_lock_release(&cuda->module_lock);
    clf_cu.capture_exchange_mode(&mode);
    clf_cuda_leave(pushed);
    if (status == CLF_DEVICE_ERROR && plain < 0) {
        clf_set_message("the module %s did not load: %s", module, clf_message());
        clf_set_tensor_cores_aside(gpu);
        status = CLF_UNSUPPORTED;
    }
    *kernel = function;
    return status;
}

/* Code from older PTX has no griddepcontrol.wait, whichever card it is compiled for. */
static bool awaits_inputs(clf_gpu_kernel *kernel) {
    int version = 0;
    clf_cu.function_get(&version, FUNCTION_PTX_VERSION, kernel);
    return version >= 90;
}

static clf_status launch_kernel(clf_gpu *gpu, clf_gpu_kernel *kernel, const clf_gpu_launch *launch,
                                void *stream) {
    void *addresses[CLF_GPU_MOST_BUFFERS];
    void *arguments[CLF_GPU_MOST_BUFFERS + 1];
    for (int i = 0; i < launch->buffer_count; i++) {
        addresses[i] = clf_address(launch->buffers[i]);
        arguments[i] = &addresses[i];
    }
    arguments[launch->buffer_count] = (void *)launch->parameters;

    bool pushed = clf_cuda_enter((const clf_cuda *)gpu);
    clf_cu_launch_attribute attributes[2];
    clf_cu_launch_config config = {.threads = {launch->threads, 1, 1},
                                   .shared_bytes = launch->shared_bytes,
                                   .stream = clf_cuda_stream(stream),
                                   .attributes = attributes};
    for (int i = 0; i < 3; i++)
        config.blocks[i] = launch->blocks[i] ? launch->blocks[i] : 1;
    if (launch->cluster > 1)
        attributes[config.attribute_count++] =
            (clf_cu_launch_attribute){CLF_CU_LAUNCH_CLUSTER, {launch->cluster, 1, 1}};
    if (launch->starts_early && awaits_inputs(kernel))
        attributes[config.attribute_count++] =
            (clf_cu_launch_attribute){CLF_CU_LAUNCH_STARTS_EARLY, {1}};

    int result = clf_cu.launch(&config, kernel, arguments, NULL);
    /* An early start can be done without, but a cluster cannot. */
    if (result == CLF_CU_NOT_SUPPORTED && launch->cluster <= 1)
        result = clf_cu.launch_plain(kernel, config.blocks[0], config.blocks[1], config.blocks[2],
                                     launch->threads, 1, 1, config.shared_bytes, config.stream,
                                     arguments, NULL);
    clf_cuda_leave(pushed);
    return clf_cuda_check(result, "launch a kernel");
}

const clf_gpu_ops clf_cuda_kernel_ops = {
    .kernel = get_kernel, .launch = launch_kernel, .work_apart = clf_cuda_work_apart};
