/* A problem is a validated operation, without its tensors, in the one form that solvers see. Its
 * kind says which part of the union holds it. A matrix product arrives rewritten as the pointwise
 * convolution that computes the same sums. A convolution is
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
#include "core/norm/problem.h"
#include "core/resample/problem.h"

#include <stdbool.h>

enum { CLF_AXES = CLF_MAX_RANK };

/* Only problems have this kind (core/fused/fused.h), so users never see it. */
#define CLF_KIND_FUSED ((clf_kind)(CLF_KIND_RESAMPLE + 1))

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
    float negative_slope;
} clf_epilogue;

typedef struct clf_problem {
    union {
        struct { /* a convolution */
            int64_t batch, groups;
            int64_t in_channels, out_channels; /* in one group */
            int64_t in[CLF_AXES], out[CLF_AXES], filter[CLF_AXES];
            int64_t stride[CLF_AXES], dilation[CLF_AXES], pad[CLF_AXES];
            clf_strides x, w, y, residual;
        };
        clf_conv_desc fused;
        clf_norm_problem norm;
        clf_resample_problem resample;
    };
    clf_epilogue epilogue;
    /* While planning: the user's list of solvers, whose bans hold for child plans too, or NULL. */
    const char *solvers;
    clf_kind kind;
    clf_direction direction;
    clf_dtype dtype; /* of x and y; clf_problem_tensor() gives every role's */
    clf_math math;
    bool packed;         /* the weights are rearranged ahead of time, for free */
    bool exchanged;      /* the user's x plays CLF_Y, and the user's y plays CLF_X */
    bool unaligned;      /* a hint: tensors may not start on 16 bytes */
    bool writes_float32; /* only in the children of sliced-gradient: dw has that type */
} clf_problem;

/* CLF_Y holds dy in every backward pass. A convolution writes a gradient to the role of the tensor
 * that it belongs to. Other kinds read x beside it, and write CLF_DX. */
typedef enum clf_role {
    CLF_X,
    CLF_W,
    CLF_Y,
    CLF_BIAS,
    CLF_RESIDUAL,
    CLF_CONV_ROLES, /* a convolution has only those above */
    CLF_DX = CLF_CONV_ROLES,
    CLF_DW,
    CLF_DBIAS,
    CLF_MEAN,
    CLF_INVERSE_DEVIATION,
    CLF_RUNNING_MEAN,
    CLF_RUNNING_VARIANCE,
    CLF_INDICES,
    CLF_SCALE,
    CLF_SHIFT,
    CLF_FACTOR,
    CLF_IMAGE_BIAS,
    CLF_INPUT_SNAKE,
    CLF_OUTPUT_SNAKE,
    CLF_SECOND_PART, /* and the later ones */
    CLF_ROLES = CLF_SECOND_PART + CLF_MAX_PARTS - 1
} clf_role;

/* What a problem may ask for beyond its kind's plainest form. A solver lists those that it takes.
 */
enum {
    CLF_FEATURE_SCALING = 1 << 0, /* alpha, beta */
    CLF_FEATURE_BIAS = 1 << 1,
    CLF_FEATURE_RESIDUAL = 1 << 2,
    CLF_FEATURE_CLAMP = 1 << 3, /* and ReLU */
    CLF_FEATURE_SILU = 1 << 4,
    CLF_FEATURE_GELU = 1 << 5,
    CLF_FEATURE_LEAKY_RELU = 1 << 6,
    CLF_FEATURE_BACKWARD = 1 << 7,
    /* Normalisation. */
    CLF_FEATURE_GROUP_NORM = 1 << 8,
    CLF_FEATURE_BATCH_NORM = 1 << 9, /* in training and in inference */
    CLF_FEATURE_RMS_NORM = 1 << 10,
    CLF_FEATURE_MIXED_LAYOUTS = 1 << 11,
    /* Resampling. */
    CLF_FEATURE_NEAREST = 1 << 12,
    CLF_FEATURE_MAX_POOL = 1 << 13,
    CLF_FEATURE_PAD = 1 << 14,
    CLF_FEATURE_SNAKE = 1 << 15,
    CLF_FEATURE_NO_OUTPUT = 1 << 16, /* a norm's statistics alone */
    CLF_FEATURE_EPSILON_IS_FLOOR = 1 << 17
};

enum { CLF_DIMENSIONS = 3 + CLF_AXES };

/* One tensor's dimensions, in the order of clf_strides. */
typedef struct clf_view {
    int64_t size[CLF_DIMENSIONS], stride[CLF_DIMENSIONS];
} clf_view;

/* The elements that a view reaches: `count` of them from `first`, which is at most 0. */
typedef struct clf_span {
    int64_t first, count;
} clf_span;

enum { CLF_READ = 1, CLF_WRITTEN = 2 };

/* The tensor in one role. */
typedef struct clf_tensor {
    clf_view view;
    clf_dtype dtype;
    int access; /* CLF_READ, CLF_WRITTEN, both, or 0 if the problem has no such tensor */
    uint32_t may_overwrite; /* 1 << role, for each input that it may be written over */
} clf_tensor;

static inline int64_t clf_volume(const int64_t size[CLF_AXES]) {
    return size[0] * size[1] * size[2];
}

/* The role of the user's `out`. A norm's backward pass may leave it unused. */
static inline clf_role clf_written_role(const clf_problem *problem) {
    if (problem->direction == CLF_FORWARD)
        return CLF_Y;
    if (problem->kind != CLF_KIND_CONV)
        return CLF_DX;
    return problem->direction == CLF_BACKWARD_DATA ? CLF_X : CLF_W;
}

/* Whether it has weights that can be packed. */
static inline bool clf_reads_weights(const clf_problem *problem) {
    return problem->kind == CLF_KIND_FUSED ||
           (problem->kind == CLF_KIND_CONV && clf_written_role(problem) != CLF_W);
}

clf_tensor clf_problem_tensor(const clf_problem *problem, clf_role role);
bool clf_problem_uses(const clf_problem *problem, clf_role role);
clf_view clf_problem_view(const clf_problem *problem, clf_role role);
int64_t clf_view_elements(const clf_view *view);
clf_span clf_view_span(const clf_view *view);
clf_view clf_dense_view(int64_t outer, int64_t groups, int64_t channels,
                        const int64_t size[CLF_AXES], bool channels_last);

/* A set of CLF_FEATURE values, and one of 1 << dtype for the tensors in use. */
uint32_t clf_problem_features(const clf_problem *problem);
uint32_t clf_problem_dtypes(const clf_problem *problem);

/* Whether there is nothing to write. */
bool clf_problem_is_empty(const clf_problem *problem);

/* Whether the result has elements but no terms, as the weight gradient of an empty batch. */
bool clf_problem_sums_nothing(const clf_problem *problem);

double clf_problem_flops(const clf_problem *problem);

/* The bytes of each tensor in use, moved once. */
double clf_problem_bytes(const clf_problem *problem);

/* For convolutions. Gives parameters that cannot matter one spelling, and moves idle axes
 * outermost. Call it after any rewrite. */
void clf_problem_normalize(clf_problem *problem);

/* The same convolution with pointwise axes joined wherever memory allows, so that a dense 1x1 layer
 * has one long row. */
clf_problem clf_problem_join_axes(const clf_problem *problem);
