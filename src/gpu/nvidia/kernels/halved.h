/* TF32 layers multiplied in float16, which has the same 11 bits at twice the rate. Shared by C and
 * CUDA.
 *
 * Powers of two bring x, and each filter, into float16's range. A number that still falls below its
 * normal ones is tiny, and may be off by 2^-25. So a tiny input costs an output up to 2^-10, as no
 * weight is above 2^15, and a tiny weight up to 2^-25 |x|. Together they may take 2^-12 of S, the
 * sum of |x||w|. That holds for every output if, for each 32 channels of each pixel,
 *
 *     the sum of |x[c]| floor[c] >= 4 * the number of tiny x[c]
 *
 * where a channel's floor is the least |w| that it meets, or -2^-13 if that weight is tiny.
 *
 * A tile that reads a pixel which fails this, or which overflows, writes nothing. It joins a list,
 * and a last launch does those tiles in TF32.
 *
 * Built with FUSED, the kernels also have the prologue and the statistics of fused.h, and x is then
 * the prologue's result. A tile may span images only if they share their tables. */
#pragma once

#include "gpu/nvidia/kernels/fused.h"

#define CLF_HALVED_TILES(TILE) TILE(128, 128) TILE(128, 256) TILE(256, 128)

#define CLF_HALVED_TINY 0x1p-14F
#define CLF_HALVED_LARGEST 65504.0F
#define CLF_HALVED_TINY_INPUT_COST 4.0F
#define CLF_HALVED_TINY_WEIGHT_FLOOR (-0x1p-13F)

enum {
    CLF_HALVED_BLOCK = 64, /* channels in a slab */
    CLF_HALVED_CHECKED = 32,
    CLF_HALVED_FILTER_THREADS = 384,
    CLF_HALVED_SUMMARY_THREADS = 1024,
    CLF_HALVED_MEETING_BYTES = 128, /* of shared memory, for the warps of a block to compare */
    /* More than the tiles by which the loading warps can be ahead. */
    CLF_HALVED_VERDICTS = 2 * CLF_TC_MOST_SLABS
};

/* What starts the workspace. */
typedef struct clf_halved_state {
    float scale; /* of x */
    int32_t halved_tiles, listed_tiles;
} clf_halved_state;

/* Its other parts, in bytes. `tables` has each channel's floor, and then what undoes each filter's
 * scale, or 0 if the filter rules halving out. `least` has the floors of single filters.
 * `prologue` has, for each image and four channels, their scales and then their shifts. */
typedef struct clf_halved_places {
    int32_t tables, list, least, halved_weights, rounded_weights, prologue;
    int32_t channels, filters; /* of the tables, in whole blocks and tiles */
} clf_halved_places;

/* For the two launches that prepare. */
typedef struct clf_halving {
    clf_halved_places at;
    clf_prologue prologue;
    clf_tc_strides x, w;
    clf_tc_flat order, phases; /* of a filter in memory, and of the filters if there are phases */
    int64_t phase_stride[3];
    int32_t batch, channels, size[3], filters, taps, tiles;
    int32_t channel_step, tap_step; /* in that order */
    int32_t has_quads;              /* each filter is one run of aligned fours */
} clf_halving;

typedef struct clf_halved {
    clf_fused fused;
    clf_halved_places at;
    int32_t table_offset; /* in shared memory */
    int32_t moves_quads;  /* x has its channels last, in aligned fours that an int counts */
} clf_halved;
