/* What the host and kernels.cu agree on. */
#pragma once

#include <stdint.h>

enum { NORM_MOST_THREADS = 512, NORM_VECTOR = 4, ADD_THREADS = 256, ADD_DIMENSIONS = 8 };

typedef enum norm_operation { NORM_INFER, NORM_TRAIN, NORM_BACKWARD } norm_operation;

/* With one split a single launch does both. */
enum { NORM_SUM = 1, NORM_APPLY = 2 };

/* The tensors are dense [outer][channels][inner]. A block takes a few channels (one, unless `inner`
 * is 1) and one split of their values. */
typedef struct norm_arguments {
    norm_operation operation;
    int32_t phases;
    uint32_t outer, channels, inner;
    uint32_t lanes; /* a block's threads side by side along the channels */
    const void *x, *dy;
    void *out; /* y or dx; NULL for statistics alone */
    const float *scale, *bias;
    float *running_mean, *running_variance; /* read by NORM_INFER */
    float *mean, *inverse_deviation;        /* read by NORM_BACKWARD */
    float *scale_gradient, *bias_gradient;
    float *partials; /* [splits + 1][channels][2]; the last row holds the centres */
    float alpha, beta, gradient_alpha, gradient_beta, epsilon, momentum;
} norm_arguments;

/* c = alpha * a + beta * c. Dimensions go innermost first, and `a` has stride 0 where it repeats.
 */
typedef struct add_arguments {
    const void *a;
    void *c;
    float alpha, beta;
    int32_t rank;
    int64_t count, size[ADD_DIMENSIONS], a_stride[ADD_DIMENSIONS], c_stride[ADD_DIMENSIONS];
} add_arguments;
