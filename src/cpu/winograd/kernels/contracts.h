/* Winograd's kernels. The transformed side has a plane for each point, after one for the bound
 * (bound.h), and is read and written in whole vectors. */
#pragma once

#include "cpu/shared/kernels/kernels.h"

enum { CLF_MOST_POINTS = 8 };

enum { MOST_PAIRS = CLF_MOST_POINTS / 2 - 1 };

/* Polynomials in x^2, lowest power first. The highest coefficient is 1 and is left out. */
typedef struct point_set {
    float a[MOST_PAIRS];
    float all[MOST_PAIRS];                /* the product of (x^2 - a^2) */
    float others[MOST_PAIRS][MOST_PAIRS]; /* the same without one pair */
} point_set;

/* By the number of pairs. Points near 1 and spread evenly in ratio magnify rounding the least. */
static const point_set point_sets[MOST_PAIRS + 1] = {
    [1] = {{1}, {-1}, {{0}}},
    [2] = {{0.625F, 1.5F}, {0.87890625F, -2.640625F}, {{-2.25F}, {-0.390625F}}},
    [3] = {{1, 2, 0.5F}, {-1, 5.25F, -5.25F}, {{1, -4.25F}, {0.25F, -1.25F}, {4, -5}}},
};

/* A row of two-dimensional tiles, to be transformed with channels along the vectors. An axis has 1,
 * 4, 6 or 8 points, and points + 1 = outputs + taps.
 *
 * On the spatial side a tile's element (i, j) is at
 *     spatial + (i - first_row) * row_pitch + (position + j * spacing) * pixel_pitch
 * and exists if first_row <= i < end_row and 0 <= position + j * spacing < width. Those that do not
 * exist are read as zero and never written. From one tile to the next `spatial` advances by
 * spatial_pitch and `position` by hop, and after every `phases` tiles by leap as well. */
typedef struct clf_strip {
    int points[2];
    int size[2]; /* the taps of a whole tile, or for the output transform its outputs */
    int first_row, end_row;
    int64_t tiles, channels;
    clf_dtype dtype; /* float32, but for the input's spatial side */
    void *spatial;
    int64_t row_pitch, pixel_pitch, spatial_pitch;
    int64_t position, spacing, width;
    int64_t hop, leap, phase, phases;
    float *transformed;
    int64_t tile_pitch, point_pitch;
    /* The input transform bounds the windows of at most `outputs`, which start below window_end. */
    int outputs[2];
    int64_t window_end;
    int64_t short_from; /* tiles from this position on meet a chunk that lacks some taps */
    float peak_penalty;
    /* The output transform can end an epilogue without alpha and beta: by `bounds` if it is simple.
     */
    const float *bias, *residual; /* the second lies as `spatial` does */
    clf_bounds bounds;
    const clf_epilogue *epilogue; /* NULL if simple */
} clf_strip;

typedef void clf_strip_kernel(const clf_strip *strip);

/* copy_input leaves element (i, j) as it is, in the plane of point (i, j). Where a vector's bound
 * is CLF_REPAIRED, transform_output likewise finds the outputs there. */
clf_strip_kernel CLF_KERNEL(transform_input), CLF_KERNEL(copy_input), CLF_KERNEL(transform_weights),
    CLF_KERNEL(transform_output);

#define CLF_REPAIRED (-1.0F)

/* A tile's sums are right if their L2 norm, each times its gain, is at most `limit` bounds. */
typedef struct clf_certificate {
    int points[2];
    float gain[2][CLF_MOST_POINTS]; /* the most that the output transform multiplies a point by */
    float limit;
    int64_t point_pitch;
} clf_certificate;

/* Whether that holds for all of some columns of one tile. */
bool CLF_KERNEL(certify)(const clf_certificate *terms, const float *sums, int64_t columns);
