/* A group norm's statistics of y, summed as the forward kernel writes it, with no activation.
 * Shared by C and CUDA.
 *
 * A part is the positions that one warp has in a tile. They lie in one image, or all outside y. A
 * cell is 2, 4 or 8 neighbouring channels of one group. Each warp leaves the mean and the squared
 * deviations of its part's cells. A second launch adds up runs of parts, and a third each group's
 * runs and cells. */
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

enum { CLF_WIDEST_CELL = 8, CLF_MERGED_CELLS = 32, CLF_MERGING_WARPS = 16 };

typedef struct clf_partials {
    float *moments; /* [image][part][cell][2], or NULL if no statistics are wanted */
    float share;    /* of one value in a cell of a part */
    int32_t cells, cell_log2;
    /* An octet has four pairs of channels. These bits of a pair's number give its cell's first. */
    uint32_t cell_starts;
} clf_partials;

/* Runs are [image][run][cell], each the sum of its values and that of their squares. Doubles keep
 * the variance where the mean is far larger than the spread. */
typedef struct clf_merging {
    clf_partials partials;
    clf_tc_pixel_order order;
    double *runs;
    double population;
    clf_tc_divisor cell_tiles, image_runs, groups, group_cells;
    int32_t image_parts, run_parts, part_positions;
    float epsilon;
} clf_merging;
