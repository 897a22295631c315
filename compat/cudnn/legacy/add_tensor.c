#include "gpu/kernels.h"
#include "served.h"

enum { BLOCKS_PER_MULTIPROCESSOR = 32 };

/* Walks c in the order of its memory, and joins the dimensions that both tensors step through
 * evenly, since each one costs the kernel a division. */
static void order_dimensions(const shape *a, const shape *c, add_arguments *arguments) {
    bool taken[DIM_MAX] = {false};
    for (int round = 0; round < c->rank; round++) {
        int next = -1;
        for (int i = 0; i < c->rank; i++)
            if (!taken[i] && (next < 0 || c->stride[i] < c->stride[next]))
                next = i;
        taken[next] = true;
        if (c->size[next] == 1)
            continue;
        int64_t a_stride = a->size[next] == 1 ? 0 : a->stride[next];
        int last = arguments->rank - 1;
        if (last < 0 || a_stride != arguments->a_stride[last] * arguments->size[last] ||
            c->stride[next] != arguments->c_stride[last] * arguments->size[last]) {
            last = arguments->rank++;
            arguments->size[last] = 1;
            arguments->a_stride[last] = a_stride;
            arguments->c_stride[last] = c->stride[next];
        }
        arguments->size[last] *= c->size[next];
        arguments->count *= c->size[next];
    }
}

int serve_AddTensor(const handle *session, const float *alpha, const tensor *a_desc, const void *a,
                    const float *beta, const tensor *c_desc, void *c) {
    const shape *from = &a_desc->shape, *to = &c_desc->shape;
    REQUIRE(alpha && beta && a && c, "alpha, beta, A or C is NULL");
    REQUIRE(to->rank && from->rank == to->rank, "A and C differ in rank, or have not been set");
    for (int i = 0; i < to->rank; i++)
        REQUIRE(from->size[i] == 1 || from->size[i] == to->size[i], "A and C differ in size %d", i);
    clf_dtype dtype;
    shape dense = *to;
    if (!dtype_of(to->type, &dtype) || from->type != to->type ||
        !shape_set_dense_strides(&dense, false))
        return pass_on("tensors of this type or size");
    add_arguments arguments = {.a = a, .c = c, .alpha = *alpha, .beta = *beta, .count = 1};
    order_dimensions(from, to, &arguments);
    int64_t blocks = (arguments.count - 1) / ADD_THREADS + 1;
    int64_t most = BLOCKS_PER_MULTIPROCESSOR * session->on->multiprocessors;
    return gpu_launch(session->on, dtype, KERNEL_ADD,
                      (gpu_grid){(unsigned)(blocks < most ? blocks : most), 1, ADD_THREADS},
                      &arguments, session->stream);
}
