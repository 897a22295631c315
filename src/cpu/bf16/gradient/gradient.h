/* The weight gradient in bfloat16, by tiles.
 *
 * A thread stages a box of x as one row for each channel, with its padding, so that every tap is an
 * offset along the rows. A step takes 32 neighbouring positions. Some may lie in a halo, where the
 * staged dy has zeros. An item adds up a run of boxes for a block of channels and filters. If the
 * boxes are shared among several items, their parts are added afterwards in a fixed order. */
#pragma once

#include "cpu/bf16/box.h"

typedef struct clf_bf16_gradient {
    const clf_cpu *cpu;
    clf_problem problem; /* after folding, channel c of tap t is channel t * `own_channels` + c */
    int64_t own_channels, folded_taps;
    clf_dim dw[CLF_C]; /* with the input channels in the place of the batch */
    clf_bf16_planes planes;
    int64_t total[CLF_BF16_LOOPS], size[CLF_BF16_LOOPS];
    int64_t channels;    /* of a block, in whole tiles */
    int64_t plane_lines; /* in a channel's row */
    int64_t most_steps, boxes, blocks, parts;
    int threads;
} clf_bf16_gradient;

/* One channel's staged row. */
static inline int64_t clf_bf16_row_lines(const clf_bf16_gradient *plan) {
    return plan->planes.count * plan->plane_lines | 1;
}

/* A block's sums for one panel. */
static inline int64_t clf_bf16_panel_floats(const clf_bf16_gradient *plan) {
    return plan->channels * clf_volume(plan->problem.filter) * CLF_BF16_PANEL;
}

/* Some outputs, and how their inputs lie in a plane. */
typedef struct clf_gradient_box {
    int64_t start[CLF_BF16_LOOPS], count[CLF_BF16_LOOPS];
    int64_t row_pitch, slice_pitch, lines;
} clf_gradient_box;

typedef struct clf_gradient_scratch {
    clf_tile_line *x, *dy;
    float *sums; /* unless there are parts */
    clf_pixel_runs *x_runs, *dy_runs;
    int32_t *taps, *steps; /* their offsets in a row */
    int32_t *dy_steps;
    int64_t bytes;
} clf_gradient_scratch;

/* plan.c */
void clf_bf16_lay_box(const clf_bf16_gradient *plan, clf_gradient_box *box);
clf_gradient_scratch clf_bf16_carve(const clf_bf16_gradient *plan, void *memory);
size_t clf_bf16_gradient_workspace(const clf_bf16_gradient *plan);

/* cost.c. Chooses boxes of about `pixels`, and the blocks. If it `folds`, a row's taps count as
 * channels, all in one block. Returns the cycles, or less than 0. */
double clf_bf16_gradient_init(clf_bf16_gradient *plan, const clf_cpu *cpu,
                              const clf_problem *problem, int64_t pixels, bool folds);

/* stage.c */
typedef struct clf_gradient_block {
    int64_t group, first_channel, channels, first_filter, filters;
} clf_gradient_block;

/* Returns false if a halo could hold NaN or Inf. */
bool clf_bf16_stage_x(const clf_bf16_gradient *plan, const clf_gradient_block *block,
                      const clf_gradient_box *box, const uint16_t *x,
                      const clf_gradient_scratch *scratch);
/* Returns the number of steps. */
int64_t clf_bf16_stage_dy(const clf_bf16_gradient *plan, const clf_gradient_block *block,
                          const clf_gradient_box *box, const uint16_t *dy,
                          const clf_gradient_scratch *scratch);

/* run.c */
void clf_bf16_gradient_run(const clf_bf16_gradient *plan, const clf_nest_tensors *tensors,
                           void *workspace);
