/* The forward kernel with a prologue, and with statistics. Shared by C and CUDA.
 *
 * Once a unit of a slab has landed, a loading warp scales, shifts and activates it in place, and
 * leaves its zero padding alone. Unless TMA loads them, slots may come from several tensors, and
 * padding from the pixels that it repeats. */
#pragma once

#include "cliffless.h"
#include "gpu/nvidia/kernels/parameters.h"
#include "gpu/nvidia/kernels/statistics.h"

/* From the narrowest on. */
/* clang-format off */
#define CLF_FUSED_TILES(TILE) \
    TILE(128, 128) TILE(128, 160) TILE(128, 256) \
    TILE(256, 32) TILE(256, 64) TILE(256, 96) TILE(256, 128)
/* clang-format on */

/* After the forward kernel's own barriers, one for each slab tells that TMA has filled it. */
enum { CLF_FUSED_BARRIER_BYTES = 16 * CLF_TC_MOST_SLABS };

/* `origin` is where the joined input's first element would lie, in elements from `x`. */
typedef struct clf_fused_part {
    const char *x;
    int64_t origin;
    clf_tc_strides strides;
    int32_t start; /* its first channel or frame */
} clf_fused_part;

/* Snake comes alone, with its frequencies as the scales and its amplitudes as the shifts. */
typedef struct clf_prologue {
    const float *scales, *shifts; /* either may be NULL */
    int32_t exists, activation;
    float negative_slope;
    int32_t table_width; /* the channels of all groups, or 0 if the images share the tables */
} clf_prologue;

typedef struct clf_fused {
    clf_tc_forward forward;
    clf_fused_part part[CLF_MAX_PARTS];
    int32_t part_count, joins_channels, joins_axis[3]; /* one of those is 1 */
    int32_t padding;
    clf_prologue prologue;
    clf_partials partials;
} clf_fused;
