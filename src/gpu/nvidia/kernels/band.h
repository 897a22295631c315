/* Kernels that go down an image a row at a time, for filters that end in 3x3 adjacent taps. Shared
 * by C and CUDA.
 *
 * Pieces: each row of positions is cut into pieces of 16, 32 or 64. They count along the row, then
 * through depth and across images. A sheaf is as many consecutive pieces as make 64 positions.
 *
 * Bands: some rows of a sheaf, which are summed without a break. Sheaves are cut to one height, the
 * rows of all those parts are numbered through, and runs of that numbering are dealt out in turn.
 * Either a run is one part, so that neighbours in depth share the level 2 cache, or the parts are
 * whole sheaves and there is just one run for each taker.
 *
 * Panels: 32 channels of one row of a sheaf, with its halo, in shared memory. They keep the
 * tensor's layout, so a line of a panel is a pixel's channels, or else a plane's pixels.
 *
 * Bundles: neighbouring groups that are treated as one, whose weights are then block-diagonal. */
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

enum {
    CLF_BAND_TAPS = 3, /* along an axis */
    CLF_BAND_POSITIONS = 64,
    CLF_BAND_CHANNELS = 32,
    CLF_BAND_PIXEL_BYTES = 2 * CLF_BAND_CHANNELS,
    CLF_BAND_MARGIN = 8, /* pixels before a piece of a plane, so that both start on 16 bytes */
    CLF_BAND_MOST_ROUNDS = 3,
    CLF_BAND_WARPGROUPS = 3, /* that multiply; one more loads */
    CLF_BAND_WARPS = 4 * CLF_BAND_WARPGROUPS,
    CLF_BAND_LOADING_WARPS = 4,
    CLF_BAND_THREADS = 32 * (CLF_BAND_WARPS + CLF_BAND_LOADING_WARPS)
};

typedef enum clf_band_mode {
    CLF_BAND_PLAIN,
    CLF_BAND_STRIDED, /* by 2, down and across */
    CLF_BAND_SPREAD   /* backward-data of that: a position stands for 2x2 outputs */
} clf_band_mode;

typedef struct clf_band_order {
    clf_tc_divisor across, depth;   /* the digits of a piece */
    clf_tc_divisor height, sheaves; /* of a numbered row */
    int32_t pieces, width_log2, rows, all_rows, run_rows, takers;
} clf_band_order;

/* Channels count through all groups. */
typedef struct clf_band_tensor {
    clf_tc_strides strides;
    clf_tc_divisor members; /* of a group */
    int32_t size[3], bundle_channels, all_channels;
    int32_t move_bytes; /* of one access to memory; an input with 16 comes through TMA */
} clf_band_tensor;

/* A few words of each line, `step` elements apart. */
typedef struct clf_band_round {
    int32_t first, step, words_log2;
} clf_band_round;

/* One warp fills a panel, and shares its lanes among the pieces. TMA needs one of them. Otherwise
 * they copy in rounds, in which each takes one word of every few lines. */
typedef struct clf_band_input {
    clf_tensor_map map;
    clf_band_tensor tensor;
    int32_t first[3], step[3];   /* position i's first pixel is first + i * step */
    int32_t depth_dilation, pad; /* the last, across */
    int32_t lines; /* that are filled, which with planes may be fewer than a panel has */
    int32_t line_bytes, piece_bytes, panel_bytes, box_bytes;
    int32_t rounds;
    clf_band_round round[CLF_BAND_MOST_ROUNDS];
    int32_t swizzle; /* the bits of an address that those 3 higher flip */
} clf_band_input;

/* A block keeps the weights of a few filters in shared memory. Each of its warpgroups takes bands
 * of its own, and multiplies a panel by all three rows of taps at once. So it holds the sums of
 * three rows of outputs, and finishes one with each row of x. */
typedef struct clf_band_forward {
    clf_band_input x;
    clf_band_tensor y;
    clf_band_order order;
    clf_tc_strides w;
    clf_tc_epilogue epilogue;
    clf_tc_divisor filter_tiles, bundles, channel_blocks;
    int32_t shares, depth_taps, bundle_groups, filters_are_nearer;
    int32_t has_residual;                    /* laid out as y, with one group and no stride */
    int32_t spreads_depth;                   /* 1 if by 2 as well; a sheaf then lies at one depth */
    int32_t pad[3], first_row, first_column; /* the last two, of y for position 0 */
    int32_t stages, stage_offset, bias_offset, barrier_offset;
} clf_band_forward;

/* A block sums a few panels of x, each at one tap in depth, by a few filters. A warp takes 16
 * channels at one tap across, once or twice, and multiplies them by the last three rows of dy. The
 * float32 sums go to [split][group][filter][tap][channel], for a second kernel to add, unless a
 * block has whole sums of one group and finishes them itself. */
typedef struct clf_band_gradient {
    clf_band_input x, dy;
    clf_band_order order;
    clf_tc_divisor panel_tiles, filter_tiles, bundles, depth_taps;
    int32_t panels, tile_panels, is_whole; /* the last is 0 if panels are at most half full */
    clf_tc_strides w;
    float alpha;
    int32_t finishes, taps_are_nearer;   /* the last, in dw, than channels */
    int32_t x_quarter[4], dy_quarter[4]; /* where each 16 positions start in a panel */
    int32_t stages, x_offset, barrier_offset;
    int32_t filter_sums, sums; /* the last, in one split */
} clf_band_gradient;

/* One instruction can take three rows of dy if they lie side by side. So the first two stages of
 * dy come again after the last. */
#define CLF_BAND_JOINS_ROWS(filters, stride) ((filters) == 32 && (stride) == 1)
