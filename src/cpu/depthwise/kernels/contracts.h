/* The kernels for depthwise layers and narrow groups. */
#pragma once

#include "cpu/shared/kernels/kernels.h"

enum { CLF_MOST_DEPTHWISE_TAPS = 7, CLF_LONGEST_DEPTHWISE_FILTER = 15, CLF_DEPTHWISE_OUTPUTS = 8 };
enum { CLF_LEAST_GROUPING_LANES = 8, CLF_WIDEST_ROLLED_PLANE = 64 };

/* Some channels of a depthwise layer. Pairs are rows, then columns.
 *
 *     depthwise          Channels lie along the vectors, and a filter row has up to 7 adjacent
 *                        taps.
 *     depthwise_3x3      The same for flat 3x3 filters. x, out and the bias have `dtype`.
 *     depthwise_groups   For groups of `members` channels in and out, a power of two that fits a
 *                        vector of CLF_LEAST_GROUPING_LANES or more. A tap has a row of weights
 *                        for each member of x, and a row of gradients for each member of dy.
 *     depthwise_planes   A row's pixels lie along the vectors, and a filter has up to 7 adjacent
 *                        rows. Both axes have the same stride, and rows are shorter than 2^30. out
 *                        and the bias have `dtype`.
 *     depthwise_3x3_planes   The same for flat 3x3 filters of adjacent taps, in float32, with up to
 *                        CLF_WIDEST_ROLLED_PLANE columns. It needs vectors as long as a line.
 *     depthwise_3x3_strips   Takes its place with AVX2, and at stride 1 admits any dilation.
 *     depthwise_pixels   As depthwise, for filters of few taps. It has no gradient kernel.
 *
 * All else is float32. Each has a gradient kernel, all in float32, which reads dy from `out` and
 * adds the weight gradient of one layer to `gradient`, which is laid out as the weights are.
 *
 * depthwise_backward and depthwise_backward_planes are the transposes, for one layer at stride 2
 * without dilation. Along each axis, output i takes x[j] times tap t where first + i = 2 * j + t.
 */
typedef struct clf_depthwise_args {
    clf_dtype dtype;
    int taps, stride; /* along a row; the stride is 1 or 2 */
    int64_t filter_rows, row_stride;
    int64_t dilation;        /* of the filter's rows; for depthwise_planes, of its columns */
    int64_t layers, x_layer; /* of the filter along a third axis, and their distance in x */
    int64_t channels, in_size[2], out_size[2];
    int64_t first[2]; /* where the first output's first tap falls in x */
    int64_t x_pitch[2], out_pitch[2], weight_pitch;
    int members;
    int64_t member_pitch;       /* between a tap's rows of weights */
    int64_t x_plane, out_plane; /* from channel to channel, for depthwise_planes */
    const void *x;
    const float *weights; /* [layer][filter row][tap][channel], in whole vectors */
    float *gradient;
    void *out;
    bool prefetches;  /* x, which is not in the cache yet */
    const void *bias; /* or NULL */
    bool clamps;
    clf_bounds bounds;
} clf_depthwise_args;

/* Whether depthwise_planes lays its tiles along a row, in place of down the plane. */
static inline bool clf_depthwise_goes_by_lines(int64_t filter_rows, int64_t stride, int64_t columns,
                                               int64_t lanes) {
    return filter_rows == 1 && stride == 1 && columns >= lanes * 2 * CLF_DEPTHWISE_OUTPUTS;
}

static inline bool clf_depthwise_rolls_strips(int64_t lanes) { return lanes == 8; }

/* Whether depthwise_3x3_planes puts two planes into each vector. */
static inline bool clf_depthwise_goes_in_pairs(int64_t stride, int64_t columns, int64_t lanes) {
    return !clf_depthwise_rolls_strips(lanes) && columns + stride - 1 <= lanes / 2;
}

typedef void clf_depthwise_kernel(const clf_depthwise_args *args);

clf_depthwise_kernel CLF_KERNEL(depthwise), CLF_KERNEL(depthwise_3x3), CLF_KERNEL(depthwise_planes),
    CLF_KERNEL(depthwise_gradient), CLF_KERNEL(depthwise_3x3_gradient),
    CLF_KERNEL(depthwise_planes_gradient), CLF_KERNEL(depthwise_3x3_planes),
    CLF_KERNEL(depthwise_3x3_planes_gradient), CLF_KERNEL(depthwise_groups),
    CLF_KERNEL(depthwise_groups_gradient), CLF_KERNEL(depthwise_backward),
    CLF_KERNEL(depthwise_backward_planes), CLF_KERNEL(depthwise_pixels),
    CLF_KERNEL(depthwise_3x3_strips), CLF_KERNEL(depthwise_3x3_strips_gradient);
