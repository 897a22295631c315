/* A forward problem as a nest of ten loops: six over the outputs, and four that sum.
 *
 * The gradients of weights and bias are forward problems too. In
 *
 *     dw[k,c,t] = sum over n and o of  x[n,c, t * dilation + o * stride - pad] * dy[n,k,o]
 *
 * the channels are the batch, dy is the filter, and stride and dilation change places. */
#pragma once

#include "cpu/shared/copy.h"

enum {
    CLF_N,
    CLF_G,
    CLF_K,
    CLF_O, /* the first of three axes */
    CLF_C = CLF_O + CLF_AXES,
    CLF_T, /* the first of three axes */
    CLF_LOOPS = CLF_T + CLF_AXES
};

typedef struct clf_block {
    int64_t start[CLF_LOOPS], count[CLF_LOOPS];
} clf_block;

typedef struct clf_nest {
    clf_problem problem; /* forward, whatever was asked */
    bool is_gradient, is_exchanged;
    int64_t total[CLF_LOOPS];
    int64_t x[CLF_LOOPS], w[CLF_LOOPS]; /* strides */
    clf_dim y[CLF_C];                   /* strides of the output and of its epilogue */
} clf_nest;

/* Takes any direction but backward-data. */
void clf_nest_init(clf_nest *nest, const clf_problem *problem);

/* Without padding, a row of outputs is a plain matrix product, and x and w can change places. Then
 * pixels lie along gemm's vectors, and weights are read in place. Returns whether that is possible.
 */
bool clf_nest_exchange(clf_nest *nest);

/* How many positions of x some neighbouring outputs span. */
static inline int64_t clf_reach(const clf_problem *p, int axis, int64_t outputs) {
    return (outputs - 1) * p->stride[axis] + (p->filter[axis] - 1) * p->dilation[axis] + 1;
}

bool clf_axis_is_padded(const clf_problem *forward, int axis);

/* Whether a filter's terms fill a run of memory, in any order. */
bool clf_has_dense_terms(const clf_problem *problem);

/* Where in x all the loops start. */
static inline int64_t clf_padding_offset(const clf_problem *p) {
    return -(p->pad[0] * p->x.axis[0] + p->pad[1] * p->x.axis[1] + p->pad[2] * p->x.axis[2]);
}

typedef struct clf_nest_tensors {
    const void *x, *w;
    clf_output y;
} clf_nest_tensors;

/* `problem` is the one that was asked. */
clf_nest_tensors clf_nest_tensors_of(const clf_nest *nest, const clf_problem *problem,
                                     const clf_operands *operands);

/* Sorts loops by the size of their strides, with broadcast loops last. */
void clf_order_loops(int *loop, int count, const int64_t stride[CLF_LOOPS]);

/* Cuts out block `index` along the given loops, of which the first varies fastest. */
void clf_cut_block(const int64_t total[CLF_LOOPS], const int64_t size[CLF_LOOPS], const int *loop,
                   int count, int64_t index, clf_block *block);

/* The sizes and strides of the six loops over the tensor that a problem writes. */
void clf_list_output_loops(const clf_problem *problem, int64_t *total, clf_dim *y);

/* `y` holds the strides of the six output loops. */
clf_output clf_output_of_block(const clf_dim *y, const clf_block *block, clf_output whole);

/* Finishes sums that lie `pitch` apart along each output loop. */
void clf_finish_block(const clf_kernels *kernels, const clf_dim *y, const clf_block *block,
                      const int64_t *pitch, const float *sums, const clf_output *output);

/* The indices i, from 0 up to count, for which first + i * step lies from 0 up to size. */
typedef struct clf_range {
    int64_t begin, end;
} clf_range;

clf_range clf_range_inside(int64_t first, int64_t step, int64_t count, int64_t size);
