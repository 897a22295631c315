/* A normalisation as solvers see it: dense tensors of batch x groups x channels x pixels, and
 *
 *     y = activation((x - mean) * inverse_deviation * w + bias + residual)
 *
 * The bias, residual and activation are in clf_problem.epilogue. Backward, with h for
 * (x - mean) * inverse_deviation, g for dy * w, and E for the mean over one set of statistics:
 *
 *     dx = inverse_deviation * (g - E[g] - h * E[g * h])      in inference, without the two means
 *     dw = sum of dy * h, and dbias = sum of dy               over a channel's images and pixels
 *
 * Instance norm arrives as group norm with one channel in a group. Batch norm has one channel in a
 * group too, so statistics are at image * groups + group, and in batch norm at group. RMS norm has
 * one group. A solver sees an empty batch only in the backward pass, where dw and dbias are zeros.
 *
 * With one layout, y may be x, and dx may be dy. y may always be the residual. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

typedef struct clf_norm_problem {
    int64_t batch, groups;
    int64_t channels; /* in one group */
    int64_t pixels;
    clf_norm_method method; /* never CLF_INSTANCE_NORM */
    clf_dtype parameter_dtype, statistics_dtype;
    float epsilon;
    /* Of x and dx; and of y, dy and the residual. Where the layouts coincide, both are false for a
     * single channel, else true. */
    bool x_channels_last, y_channels_last;
    bool weight;
    bool inference; /* reads CLF_RUNNING_MEAN and CLF_RUNNING_VARIANCE, in either direction */
    bool saves_statistics; /* forward: writes CLF_MEAN and CLF_INVERSE_DEVIATION */
    bool saves_tables;     /* or there, for each image and channel, y's intercept and slope in x */
    bool has_no_output;    /* but those */
    bool epsilon_is_floor;
    bool updates_running; /* forward, with clf_operands.momentum */
    bool dx, dw, dbias;   /* backward: which are written */
} clf_norm_problem;
