/* Winograd's method on the two inner axes, fused: a thread transforms a block of input tiles,
 * multiplies them by the weights point by point with the gemm kernel, and transforms the sums back.
 *
 * An axis's outputs are cut into tiles and its taps into chunks, both as combs whose teeth meet the
 * same evenly spaced inputs. Chunks are summed as further input channels. That one idea covers
 * stride, dilation, long filters, the third axis, and the weight gradient, whose filter is dy.
 *
 * Each tile is checked as core/winograd.h describes, a panel of output channels at a time. */
#pragma once

#include "base/arithmetic.h"
#include "core/fused/fused.h"
#include "core/solver.h"
#include "cpu/device.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/prefetch.h"
#include "cpu/winograd/kernels/contracts.h"

/* Cuts `extent` indices into `count` combs of `teeth`, which lie `phases` apart and interleave. */
typedef struct clf_combs {
    int64_t extent, teeth, phases, count;
} clf_combs;

static inline int64_t clf_comb_start(const clf_combs *c, int64_t index) {
    if (c->phases == 1)
        return index * c->teeth;
    return index % c->phases + index / c->phases * c->teeth * c->phases;
}

/* The most indices that `count` neighbouring combs can spread over. */
static inline int64_t clf_combs_reach(const clf_combs *c, int64_t count) {
    return c->phases == 1 ? count * c->teeth : ((count - 1) / c->phases + 2) * c->teeth * c->phases;
}

/* Turns a block's range of combs along `loop` into the indices that they spread over. */
static inline void clf_combs_to_indices(const clf_combs *c, int loop, clf_block *block) {
    int64_t end = clf_comb_start(c, block->start[loop] + block->count[loop] - 1) +
                  (c->teeth - 1) * c->phases + 1;
    block->start[loop] = clf_comb_start(c, block->start[loop]);
    block->count[loop] = (end < c->extent ? end : c->extent) - block->start[loop];
}

typedef struct clf_winograd_axis {
    int points;
    clf_combs tiles, chunks;
    int64_t spacing; /* between a tile's inputs */
} clf_winograd_axis;

clf_winograd_axis clf_winograd_axis_of(const clf_problem *forward, int axis, int points, int taps);

typedef struct clf_winograd_choice {
    int points[2], taps[2];
    /* With raw weights: transforms them all into the workspace first, not a panel at a time. */
    bool prepares;
    int scratch_kibibytes;      /* at most, for one thread */
    const clf_conv_desc *fused; /* NULL, or a layer with a prologue or statistics */
} clf_winograd_choice;

typedef struct clf_winograd {
    const clf_cpu *cpu;
    clf_nest nest;
    clf_winograd_choice choice;
    clf_winograd_axis axis[CLF_AXES];
    int64_t planes; /* the bound, and the points */
    /* The weight gradient has a few tiles and a wide batch, so its batch lies along the vectors. */
    bool vectors_of_batch;
    bool streams_weights; /* they are ready, but too many to stay in the cache */
    bool weights_ready, reads_in_place, writes_in_place;

    /* The T loops count chunks. The rows of the products are the N loop, which takes in all tiles,
     * unless there are vectors of batch: then the first O loop counts the tiles of one image. */
    int64_t total[CLF_LOOPS], size[CLF_LOOPS];
    int64_t items, steps, depth;
    int64_t deepest_part, parts; /* a step's sum goes in parts, which keeps it accurate */
    int64_t input_pitch, input_point_pitch, sum_pitch, sum_point_pitch, weight_point_pitch;
    int64_t table_floats, weight_floats, stage_floats;
    clf_certificate certificate;
    int threads;
    double cycles;
    /* In a run's own copy, where the fused layer has them. */
    const float *scale, *shift;
    float *mean, *inverse_deviation;
} clf_winograd;

/* It is applied to staged input. */
static inline bool clf_winograd_has_prologue(const clf_winograd *plan) {
    return plan->choice.fused && clf_has_prologue(plan->choice.fused);
}

static inline bool clf_winograd_has_statistics(const clf_winograd *plan) {
    return plan->choice.fused && plan->choice.fused->statistics_groups;
}

/* The channels that are staged at once, when a tensor cannot be used in place. */
enum { CLF_WINOGRAD_STAGED_LANES = 32 };

extern const int clf_winograd_sum_loops[1 + CLF_AXES];

/* plan.c. The first gives the additions, one after another, that keep such tiles accurate. */
int64_t clf_winograd_longest_chain(const clf_nest *nest, const int points[2], const int taps[2]);
void clf_winograd_begin(clf_winograd *plan, const clf_cpu *cpu, const clf_nest *nest,
                        clf_winograd_choice choice);
void clf_winograd_resize(clf_winograd *plan, const int64_t size[CLF_LOOPS]);
void clf_winograd_set_certificate(clf_winograd *plan);
int64_t clf_winograd_strip_tiles(const clf_winograd *plan);
int64_t clf_winograd_strip_width(const clf_winograd *plan); /* the positions of x that it reads */
int64_t clf_winograd_staged_taps(const clf_winograd *plan, int axis);
int64_t clf_winograd_scratch_floats(const clf_winograd *plan); /* without that for repairs */
size_t clf_winograd_weight_bytes(const clf_winograd *plan);
clf_block clf_winograd_block(const clf_winograd *plan, int64_t item, int64_t step);

/* offer.c. `layer` is plain. */
const char *clf_winograd_offer(const clf_device *device, const clf_problem *layer,
                               const clf_conv_desc *fused, clf_candidates *candidates);
clf_winograd_choice clf_winograd_choice_of(const int32_t *config, const clf_conv_desc *fused);

/* cost.c. Returns whether some block size fits, and is accurate enough. */
bool clf_winograd_init(clf_winograd *plan, const clf_cpu *cpu, const clf_nest *nest,
                       clf_winograd_choice choice);

/* Weights that have not been transformed: the caller's, or the copy that packing keeps. */
typedef struct clf_plain_weights {
    const void *w;
    clf_dtype dtype;
    int64_t stride[CLF_LOOPS];
} clf_plain_weights;

/* weights.c */
void clf_winograd_transform_panel(const clf_winograd *plan, const clf_block *block, int64_t column,
                                  const void *w, float *staged, float *to);
clf_prefetch clf_winograd_panel_prefetch(const clf_winograd *plan, const clf_block *block,
                                         int64_t column, const void *w);
int64_t clf_winograd_weight_offset(const clf_winograd *plan, const clf_block *block, int64_t step);
int64_t clf_winograd_packing_items(const clf_winograd *plan);
clf_preparer clf_winograd_transform_all;

/* packing.c. `w` is as a run gets it. */
size_t clf_winograd_packed_bytes(const clf_winograd *plan);
void clf_winograd_pack(const clf_winograd *plan, const void *w, float *packed);
clf_plain_weights clf_winograd_plain_weights(const clf_winograd *plan, const void *w);

/* input.c and output.c: all the tiles of a block, to and from [plane][...]. */
void clf_winograd_read(const clf_winograd *plan, const clf_block *block, const void *x,
                       clf_strip_kernel *kernel, float *staged, float *inputs);
clf_prefetch clf_winograd_input_prefetch(const clf_winograd *plan, const clf_block *block,
                                         const void *x);
void clf_winograd_write(const clf_winograd *plan, const clf_block *block, float *sums,
                        float *staged, clf_output output);

/* statistics.c. It takes no interleaved tiles. */
typedef struct clf_moments {
    double count, mean, squares; /* of the deviations */
} clf_moments;

size_t clf_winograd_moment_bytes(const clf_winograd *plan);
void clf_winograd_sum_outputs(const clf_winograd *plan, const clf_block *block, clf_output output,
                              clf_moments *moments);
void clf_winograd_merge_moments(const clf_winograd *plan, const clf_moments *moments);

/* Those that a sum makes one after another. */
static inline int64_t clf_winograd_additions(const clf_winograd *plan) {
    return clf_ceil_div(plan->depth, plan->parts) + plan->steps * plan->parts;
}

/* One thread's buffers. */
typedef struct clf_winograd_scratch {
    int32_t *x_rows, *sum_rows, *x_steps;
    float *staged, *weights, *inputs, *sums, *repair;
} clf_winograd_scratch;

/* repair.c. Computes directly the panels of an item whose bound is CLF_REPAIRED. */
int64_t clf_winograd_repair_floats(const clf_winograd *plan);
void clf_winograd_repair(const clf_winograd *plan, int64_t item, const void *x,
                         const clf_plain_weights *weights, const clf_winograd_scratch *scratch);

/* run.c. A run returns the share of its tiles that it repaired. */
size_t clf_winograd_workspace(const clf_winograd *plan);
double clf_winograd_run(const clf_winograd *plan, const clf_nest_tensors *tensors, void *workspace);
