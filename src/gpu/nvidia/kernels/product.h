/* A layer in any direction, as one matrix product that TMA feeds. Shared by C and CUDA.
 *
 *     c[row][column] = the sum over the depth of a[row][depth] * b[column][depth]
 *
 * Neighbouring columns of c are neighbours in memory. A block has a warpgroup for each 64
 * rows of its tiles, and a warp to load each operand. It does little else, so it starts and ends
 * quickly.
 *
 * Loads are saved in two ways. Two blocks may form a pair, whose tiles have the same columns, and
 * each loads half of b for both. And a block whose tiles all have one operand in common may keep
 * it.
 *
 * Results leave in chunks of columns. Each warp has room of its own for them, which TMA empties
 * while the next tile is multiplied.
 *
 * A weight gradient of few tiles splits its sum. c is then float32 [split][row][column], for a
 * second kernel to add up.
 *
 * With channels first, images follow one another along the columns, or in a weight gradient along
 * the depth. Each is rounded up to whole panels. With channels last, a filter's taps take the part
 * of images, and each has its own matrix of the pixels that it meets: the windows. */
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

enum {
    CLF_PRODUCT_PANEL = 64, /* elements in a step, and a warpgroup's rows */
    CLF_PRODUCT_PANEL_BYTES = CLF_PRODUCT_PANEL * CLF_TC_ROW_BYTES,
    CLF_PRODUCT_LOADING_THREADS = 64,
    CLF_PRODUCT_WARP_ROWS = 16
};

#define CLF_PRODUCT_WIDTHS(WIDTH)                                                                  \
    WIDTH(32) WIDTH(64) WIDTH(96) WIDTH(128) WIDTH(160) WIDTH(192) WIDTH(256)

/* That a multiprocessor has registers for, in one block or two. */
#define CLF_PRODUCT_MOST_ROWS(width) ((width) <= 128 ? 256 : (width) <= 192 ? 192 : 128)

/* The columns in a stored box. Memory takes whole cache lines twice as fast as halves. */
#define CLF_PRODUCT_CHUNK(width) ((width) % CLF_PRODUCT_PANEL ? 32 : 64)

/* Its lines are dense. They run along the depth, unless it is transposed. */
typedef struct clf_product_matrix {
    clf_tensor_map map;
    int64_t line_stride, image_stride;
    int32_t length, lines, images;
    int32_t is_transposed, is_mapped, is_windows, is_kept;
    int32_t box_lines, step_bytes; /* TMA is slow to fill lines with zeros, so boxes may be short */
    int32_t offset, end; /* in shared memory, of its stages; or if it is kept, of all its steps */
    int32_t room;        /* for one */
} clf_product_matrix;

/* The tensor whose pixels are not simply the lines of its matrix. A line is then a window, or in
 * strided backward-data a cell, whose pixels after the first are zero. */
typedef struct clf_product_grid {
    clf_tc_strides tensor;
    clf_tc_divisor lines[3], filter[3];
    int32_t pixels[3], stride[3], pad[3];
    int32_t first_tap[3], tap_step[3]; /* within a window */
    int32_t is_deep;                   /* its map has three spatial axes */
} clf_product_grid;

/* Steps come in runs: through an image, or for the cache's sake through the taps of one panel. */
typedef struct clf_product_walk {
    clf_tc_divisor run;
    int32_t depth[2], image[2]; /* how far the next step lies within a run, and after one */
} clf_product_walk;

typedef struct clf_product {
    clf_product_matrix a, b, c, residual;
    clf_product_grid grid;
    clf_tc_epilogue epilogue;
    clf_tc_divisor inner_tiles, split_tiles, image_columns;
    clf_product_walk walk;
    int32_t rows_are_inner, bias_by_rows, columns, tiles;
    int32_t steps, splits, split_steps;
    int32_t quarters;    /* of a step; fewer than 4 only if b is transposed, and shallow */
    int32_t pairs;       /* 1 if blocks form pairs, else 0 */
    int32_t stores_runs; /* a tile has whole rows of c, which follow one another */
    int32_t stores_cells;
    int32_t stores_plainly; /* in boxes, with no residual or activation */
    int32_t rooms;          /* of a warp: 1 or 2 */
    int32_t batch;          /* chunks in a room: 1 or all, which runs and residuals need */
    int32_t rows;           /* of a tile */
    int32_t stages, staging_offset, bias_offset, barrier_offset;
} clf_product;
