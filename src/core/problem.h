/* A problem is a validated, pointer-free convolution in the one form that solvers see:
 *
 *     y[n,g,k,o] = sum over c and t of  x[n,g,c, o * stride + t * dilation - pad] * w[g,k,c,t]
 *
 * with three spatial axes, and x zero outside its bounds. The direction says which of the three
 * tensors is written; the other two then stand for whatever is read, gradient or not. A transposed
 * layer arrives with x and y exchanged, and a rank below 3 has leading axes of size 1.
 *
 * Take `out` as given: a rewrite may crop, so `pad` can be negative and windows can lie wholly
 * outside x. The bias gradient has one group, one input channel and a 1x1x1 filter; it writes w as
 * if x were all ones, and has no x. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

enum { CLF_AXES = 3 };

/* In elements, of any sign. A dimension of size 1 has stride 0. */
typedef struct clf_strides {
    int64_t outer; /* n in x and y, k in w */
    int64_t group;
    int64_t channel; /* c in x and w, k in y */
    int64_t axis[CLF_AXES];
} clf_strides;

/* out = activation(alpha * sum + bias + residual_scale * residual + beta * out). The bias is dense,
 * indexed by group * channels + channel of the written tensor. */
typedef struct clf_epilogue {
    float alpha, beta, residual_scale, clamp_min, clamp_max;
    clf_activation activation;
    bool bias, residual;
} clf_epilogue;

typedef struct clf_problem {
    int64_t batch, groups;
    int64_t in_channels, out_channels; /* in one group */
    int64_t in[CLF_AXES], out[CLF_AXES], filter[CLF_AXES];
    int64_t stride[CLF_AXES], dilation[CLF_AXES], pad[CLF_AXES];
    clf_strides x, w, y, residual;
    clf_epilogue epilogue;
    uint64_t banned; /* solvers that child plans must avoid, as bits by the device's table */
    clf_direction direction;
    clf_dtype dtype;
    clf_math math;
    bool packed;    /* the weights are rearranged ahead of time, for free */
    bool unaligned; /* a hint: tensors may not start on 16 bytes */
} clf_problem;

typedef enum clf_role { CLF_X, CLF_W, CLF_Y, CLF_BIAS, CLF_RESIDUAL, CLF_ROLES } clf_role;

enum { CLF_DIMENSIONS = 3 + CLF_AXES };

/* One tensor's dimensions, in the order of clf_strides. */
typedef struct clf_view {
    int64_t size[CLF_DIMENSIONS], stride[CLF_DIMENSIONS];
} clf_view;

/* The elements that a view reaches: `count` of them from `first`, which is at most 0. */
typedef struct clf_span {
    int64_t first, count;
} clf_span;

static inline int64_t clf_volume(const int64_t size[CLF_AXES]) {
    return size[0] * size[1] * size[2];
}

static inline clf_role clf_written_role(const clf_problem *problem) {
    if (problem->direction == CLF_FORWARD)
        return CLF_Y;
    return problem->direction == CLF_BACKWARD_DATA ? CLF_X : CLF_W;
}

bool clf_problem_uses(const clf_problem *problem, clf_role role);
clf_view clf_problem_view(const clf_problem *problem, clf_role role);
int64_t clf_view_elements(const clf_view *view);
clf_span clf_view_span(const clf_view *view);

/* Whether the result has elements but no terms, as the weight gradient of an empty batch. */
bool clf_problem_sums_nothing(const clf_problem *problem);

double clf_problem_flops(const clf_problem *problem);

/* The bytes of each tensor in use, moved once. */
double clf_problem_bytes(const clf_problem *problem);

/* Gives parameters that cannot matter one spelling, and moves idle axes outermost. Call it after
 * any rewrite. */
void clf_problem_normalize(clf_problem *problem);

/* The same problem with pointwise axes joined wherever memory allows, so that a dense 1x1 layer
 * has one long row. */
clf_problem clf_problem_join_axes(const clf_problem *problem);
