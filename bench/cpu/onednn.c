#include "onednn.h"

#include "support.h"

#include <dlfcn.h>
#include <oneapi/dnnl/dnnl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct peer {
    clf_conv_desc conv;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[TENSORS + 1]; /* the last is the scratchpad */
};

static dnnl_engine_t engine;
static dnnl_stream_t stream;

#define CHECK(call) ((call) == dnnl_success ? (void)0 : die("oneDNN failed in %s", #call))

static void *openmp_function(const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function)
        die("this oneDNN does not use OpenMP, so its threads cannot be set up");
    return function;
}

/* Lets the calling thread run on the first `most` of OpenMP's places, if it has any. */
static void keep_to_places(int most) {
    int (*count_places)(void), (*count_processors)(int);
    void (*list_processors)(int, int *);
    *(void **)&count_places = openmp_function("omp_get_num_places");
    *(void **)&count_processors = openmp_function("omp_get_place_num_procs");
    *(void **)&list_processors = openmp_function("omp_get_place_proc_ids");
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (int place = 0; place < count_places() && place < most; place++) {
        int processors[CPU_SETSIZE];
        list_processors(place, processors);
        for (int i = 0; i < count_processors(place); i++)
            CPU_SET(processors[i], &allowed);
    }
    if (CPU_COUNT(&allowed) > 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

/* OpenMP's threads spin at barriers, and two on one processor lose milliseconds. Binding them by
 * hand does not last: GNU's runtime ends those that a smaller team leaves idle, and their
 * successors inherit the caller's processor. */
void peer_bind_threads(char **argv) {
    if (!getenv("OMP_PROC_BIND")) {
        setenv("OMP_PROC_BIND", "close", 1);
        execv("/proc/self/exe", argv);
        die("it cannot start itself again with OMP_PROC_BIND set");
    }
    keep_to_places(CPU_SETSIZE);
}

const char *peer_start(int threads) {
    static char version[32];
    void (*set_threads)(int);
    *(void **)&set_threads = openmp_function("omp_set_num_threads");
    set_threads(threads);
    keep_to_places(1);
    CHECK(dnnl_engine_create(&engine, dnnl_cpu, 0));
    CHECK(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
    snprintf(version, sizeof version, "%d.%d.%d", dnnl_version()->major, dnnl_version()->minor,
             dnnl_version()->patch);
    return version;
}

/* With CLF_LAYOUT_DEFAULT oneDNN chooses. */
static dnnl_memory_desc_t describe(const clf_conv_desc *conv, int tensor, clf_layout layout) {
    static const dnnl_data_type_t types[] = {dnnl_f32, dnnl_f16, dnnl_bf16};
    int64_t size[2 + CLF_MAX_RANK];
    tensor_sizes(conv, tensor, size);
    int grouped = tensor == TENSOR_W && conv->groups > 1;
    dnnl_dims_t dims = {conv->groups};
    dnnl_dims_t strides = {0};
    int64_t step = layout == CLF_NHWC ? size[1] : 1;
    for (int i = 1 + conv->rank; i >= 2; step *= size[i--]) {
        dims[grouped + i] = size[i];
        strides[grouped + i] = step;
    }
    int swapped = tensor == TENSOR_W && (conv->flags & CLF_CONV_TRANSPOSED);
    dims[grouped + !swapped] = size[1];
    strides[grouped + !swapped] = layout == CLF_NHWC ? 1 : step;
    dims[grouped + swapped] = grouped ? size[0] / conv->groups : size[0];
    strides[grouped + swapped] = layout == CLF_NHWC ? step : step * size[1];
    if (grouped)
        strides[0] = dims[1 + swapped] * strides[1 + swapped];
    dnnl_memory_desc_t desc;
    int count = 2 + conv->rank + grouped;
    CHECK(layout ? dnnl_memory_desc_create_with_strides(&desc, count, dims, types[conv->dtype],
                                                        strides)
                 : dnnl_memory_desc_create_with_tag(&desc, count, dims, types[conv->dtype],
                                                    dnnl_format_tag_any));
    return desc;
}

static dnnl_primitive_desc_t describe_pass(const clf_conv_desc *conv, clf_direction direction,
                                           dnnl_primitive_desc_t hint) {
    dnnl_dims_t stride = {0}, gaps = {0}, before = {0}, after = {0};
    for (int axis = 0; axis < conv->rank; axis++) {
        stride[axis] = conv->stride[axis];
        gaps[axis] = conv->dilation[axis] - 1;
        before[axis] = conv->pad_before[axis];
        after[axis] = conv->pad_after[axis] - conv->output_padding[axis];
    }
    dnnl_memory_desc_t x = describe(conv, TENSOR_X, CLF_LAYOUT_DEFAULT);
    dnnl_memory_desc_t w = describe(conv, TENSOR_W, CLF_LAYOUT_DEFAULT);
    dnnl_memory_desc_t y = describe(conv, TENSOR_Y, CLF_LAYOUT_DEFAULT);
    dnnl_primitive_attr_t attributes;
    CHECK(dnnl_primitive_attr_create(&attributes));
    CHECK(dnnl_primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user));
    bool transposed = conv->flags & CLF_CONV_TRANSPOSED;
    dnnl_alg_kind_t kind = transposed ? dnnl_deconvolution_direct : dnnl_convolution_auto;
    dnnl_prop_kind_t use =
        conv->direction == CLF_FORWARD ? dnnl_forward_inference : dnnl_forward_training;
    dnnl_primitive_desc_t made = NULL;
    if (direction == CLF_FORWARD)
        (transposed ? dnnl_deconvolution_forward_primitive_desc_create
                    : dnnl_convolution_forward_primitive_desc_create)(
            &made, engine, use, kind, x, w, NULL, y, stride, gaps, before, after, attributes);
    else if (direction == CLF_BACKWARD_DATA)
        (transposed ? dnnl_deconvolution_backward_data_primitive_desc_create
                    : dnnl_convolution_backward_data_primitive_desc_create)(
            &made, engine, kind, x, w, y, stride, gaps, before, after, hint, attributes);
    else
        (transposed ? dnnl_deconvolution_backward_weights_primitive_desc_create
                    : dnnl_convolution_backward_weights_primitive_desc_create)(
            &made, engine, kind, x, w, NULL, y, stride, gaps, before, after, hint, attributes);
    dnnl_primitive_attr_destroy(attributes);
    dnnl_memory_desc_destroy(x);
    dnnl_memory_desc_destroy(w);
    dnnl_memory_desc_destroy(y);
    return made;
}

static const_dnnl_memory_desc_t own_layout(const peer *p, int tensor) {
    return dnnl_primitive_desc_query_md(p->description, dnnl_query_exec_arg_md,
                                        p->arguments[tensor].arg);
}

peer *peer_create(const clf_conv_desc *conv) {
    static const int roles[][TENSORS] = {{DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
                                         {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST},
                                         {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};
    dnnl_primitive_desc_t description = describe_pass(conv, CLF_FORWARD, NULL);
    if (description && conv->direction != CLF_FORWARD) {
        dnnl_primitive_desc_t forward = description;
        description = describe_pass(conv, conv->direction, forward);
        dnnl_primitive_desc_destroy(forward);
    }
    dnnl_primitive_t primitive;
    if (!description || dnnl_primitive_create(&primitive, description) != dnnl_success) {
        dnnl_primitive_desc_destroy(description);
        return NULL;
    }
    peer *p = allocate_pages(sizeof *p);
    *p = (peer){.conv = *conv, .description = description, .primitive = primitive};
    for (int i = 0; i <= TENSORS; i++) {
        p->arguments[i].arg = i < TENSORS ? roles[conv->direction][i] : DNNL_ARG_SCRATCHPAD;
        CHECK(dnnl_memory_create(&p->arguments[i].memory, own_layout(p, i), engine,
                                 DNNL_MEMORY_NONE));
    }
    return p;
}

void peer_destroy(peer *p) {
    if (!p)
        return;
    for (int i = 0; i <= TENSORS; i++)
        dnnl_memory_destroy(p->arguments[i].memory);
    dnnl_primitive_destroy(p->primitive);
    dnnl_primitive_desc_destroy(p->description);
    free(p);
}

const char *peer_kernel(const peer *p) {
    const char *name;
    CHECK(dnnl_primitive_desc_query(p->description, dnnl_query_impl_info_str, 0, (void *)&name));
    return name;
}

size_t peer_tensor_bytes(const peer *p, int tensor) {
    return dnnl_memory_desc_get_size(own_layout(p, tensor));
}

size_t peer_scratch_bytes(const peer *p) { return peer_tensor_bytes(p, TENSORS); }

void peer_reorder(const peer *p, int tensor, clf_layout layout, void *dense, void *own,
                  bool to_own) {
    dnnl_memory_desc_t dense_layout = describe(&p->conv, tensor, layout);
    const_dnnl_memory_desc_t layouts[] = {dense_layout, own_layout(p, tensor)};
    dnnl_exec_arg_t arguments[] = {{to_own ? DNNL_ARG_FROM : DNNL_ARG_TO, NULL},
                                   {to_own ? DNNL_ARG_TO : DNNL_ARG_FROM, NULL}};
    CHECK(dnnl_memory_create(&arguments[0].memory, layouts[0], engine, dense));
    CHECK(dnnl_memory_create(&arguments[1].memory, layouts[1], engine, own));
    dnnl_primitive_desc_t description;
    dnnl_primitive_t reorder;
    CHECK(dnnl_reorder_primitive_desc_create(&description, layouts[!to_own], engine,
                                             layouts[to_own], engine, NULL));
    CHECK(dnnl_primitive_create(&reorder, description));
    CHECK(dnnl_primitive_execute(reorder, stream, 2, arguments));
    CHECK(dnnl_stream_wait(stream));
    dnnl_primitive_destroy(reorder);
    dnnl_primitive_desc_destroy(description);
    dnnl_memory_destroy(arguments[0].memory);
    dnnl_memory_destroy(arguments[1].memory);
    dnnl_memory_desc_destroy(dense_layout);
}

void peer_run(const peer *p, void *const tensor[TENSORS], void *scratch) {
    for (int i = 0; i <= TENSORS; i++)
        CHECK(
            dnnl_memory_set_data_handle(p->arguments[i].memory, i < TENSORS ? tensor[i] : scratch));
    CHECK(dnnl_primitive_execute(p->primitive, stream, TENSORS + 1, p->arguments));
    CHECK(dnnl_stream_wait(stream));
}
