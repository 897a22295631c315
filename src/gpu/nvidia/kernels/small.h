/* Layers so small that they last as long as their waits for memory. Shared by C and CUDA.
 *
 * A block takes a small tile, and its warps share the sum, whose terms are in the order of the
 * weights. Each asks for several steps at once, straight into mma's operands, so that most blocks
 * wait only once. A lane moves runs of 16 bytes, and four of those make a step. Where each term
 * lies is worked out while the previous kernel still runs. */
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

/* Filters, pixels, and the steps that a warp takes at once. */
#define CLF_SMALL_TILES(TILE) TILE(16, 8, 4) TILE(16, 16, 3) TILE(32, 16, 2) TILE(32, 32, 2)

enum {
    CLF_SMALL_STEP_BYTES = 64,
    CLF_SMALL_MOST_WARPS = 16,
    /* A term's place in x has its tap in these low bits. The last is for terms past the end. */
    CLF_SMALL_TAP_BITS = 5,
    CLF_SMALL_NO_TAP = (1 << CLF_SMALL_TAP_BITS) - 1,
    CLF_SMALL_HEAD_BYTES = 3 * 4 * 32 /* the biases, and the pixels' places in y and the residual */
};

/* All offsets fit 32 bits. */
typedef struct clf_small {
    clf_tc_strides x, w, y, residual;
    clf_tc_axis axis[3];
    clf_tc_flat terms;
    clf_tc_divisor out[3], filter_tiles;
    clf_tc_epilogue epilogue;
    int32_t pixels, filters;
    int32_t padded_terms;           /* in whole rounds of all the warps */
    int32_t x_has_runs, w_has_runs; /* that one load can take */
    int32_t filters_are_nearer;     /* in y, than pixels */
} clf_small;
