/* Forward convolution in bfloat16, by tiles.
 *
 * A thread stages a box of the input, with its padding, for each block of 32 channels. Each stride
 * phase and each tap in depth has a plane of its own, so every tap is one offset for 16
 * neighbouring positions. Those may run on over a row's halo, whose sums are dropped.
 *
 * The box is then multiplied by one panel of 32 filters after another, and by a deep panel in
 * chunks. While the tiles multiply, the other units finish the block of sums before, and fetch the
 * next chunk and the next box.
 *
 * In strided backward-data, all the phases of dx take their turns on one box of dy. */
#pragma once

#include "cpu/bf16/box.h"
#include "cpu/shared/parallel.h"

enum { CLF_BF16_MOST_PHASES = 16 };

enum { CLF_BF16_STEP_HALVES = CLF_BF16_PANEL * CLF_TILE_CHANNELS };

typedef struct clf_bf16_choice {
    bool turns_pixels; /* a layer with channels first then transposes nothing */
    bool prepares;     /* raw weights are tiled into the workspace first, not a chunk at a time */
    bool in_place;     /* the left operand is not staged: the pixels, or if they turn the weights */
    bool folds;        /* a row's taps count as channels, so that few channels fill a tile */
} clf_bf16_choice;

/* Outputs with a part of the filter to themselves. A forward pass has one phase. */
typedef struct clf_bf16_phase {
    int64_t first[CLF_AXES], filter[CLF_AXES];
    int64_t taps, taps_before;
    int64_t w, y, residual; /* offsets */
} clf_bf16_phase;

typedef struct clf_bf16 {
    const clf_cpu *cpu;
    clf_problem problem; /* after folding, channel c of tap t is channel t * `channels` + c */
    int64_t channels, folded_taps;
    clf_bf16_choice choice;
    clf_bf16_planes planes;
    int64_t total[CLF_BF16_LOOPS], size[CLF_BF16_LOOPS], cuts[CLF_BF16_LOOPS];
    int64_t channel_blocks, chunk_blocks, items;
    int64_t taps, most_taps, phase_count; /* of all the phases, and of one */
    clf_bf16_phase phases[CLF_BF16_MOST_PHASES];
    int64_t row_pitch, slice_pitch, plane_pitch; /* in positions of the staged box */
    int64_t line_pitch, block_pitch;             /* in its halves */
    int64_t most_tiles;                          /* of pixels */
    bool weights_ready, has_dense_filters, has_interleaved_filters;
    int threads;
} clf_bf16;

typedef struct clf_bf16_item {
    int64_t group, start[CLF_BF16_LOOPS], count[CLF_BF16_LOOPS];
} clf_bf16_item;

/* Two tiles of pixels, or one at the end of a box. */
typedef struct clf_bf16_block {
    const uint16_t *tile[2];
    clf_output_run *runs; /* from the box's first output */
    int run_count;
    uint32_t lanes; /* a bit for each that is in a run */
} clf_bf16_block;

typedef struct clf_bf16_scratch {
    uint16_t *box, *chunk, *padded;
    float *sums, *transposed;
    int32_t *pixel_offsets, *weight_offsets;
    clf_bf16_block *blocks;
    clf_output_run *runs;
    int64_t *block_count;
    int64_t bytes;
} clf_bf16_scratch;

static inline bool clf_bf16_stages_pixels(const clf_bf16 *plan) {
    return !plan->choice.in_place || plan->choice.turns_pixels;
}

static inline bool clf_bf16_stages_weights(const clf_bf16 *plan) {
    return !plan->weights_ready && !(plan->choice.in_place && plan->choice.turns_pixels);
}

/* Rows of outputs lie along whichever is dense, the filters or the pixels. */
static inline bool clf_bf16_writes_by_filter(const clf_bf16 *plan) {
    const clf_strides *y = &plan->problem.y;
    return y->channel != 1 && (y->channel != 0 || y->axis[2] != 0);
}

static inline int64_t clf_bf16_panel_halves(const clf_bf16 *plan) {
    return plan->channel_blocks * plan->taps * CLF_BF16_STEP_HALVES;
}

static inline int64_t clf_bf16_chunk_halves(const clf_bf16 *plan) {
    return plan->chunk_blocks * plan->most_taps * CLF_BF16_STEP_HALVES;
}

/* Whether a pixel's folded channels lie side by side in x. */
static inline bool clf_bf16_folds_densely(const clf_bf16 *plan) {
    const clf_problem *p = &plan->problem;
    return p->x.channel == 1 && p->x.axis[2] == plan->channels && p->dilation[2] == 1;
}

/* How many of a row's inputs some outputs read, with the taps that were folded. */
static inline int64_t clf_bf16_folded_reach(const clf_bf16 *plan, int64_t columns) {
    return (columns - 1) * plan->problem.stride[2] +
           (plan->folded_taps - 1) * plan->problem.dilation[2] + 1;
}

/* plan.c. The first returns whether the choice suits the problem. */
bool clf_bf16_begin(clf_bf16 *plan, const clf_cpu *cpu, const clf_problem *problem,
                    clf_bf16_choice choice);
void clf_bf16_resize(clf_bf16 *plan, const int64_t size[CLF_BF16_LOOPS]);
clf_bf16_scratch clf_bf16_carve_scratch(const clf_bf16 *plan, void *memory);
size_t clf_bf16_weight_bytes(const clf_bf16 *plan);
size_t clf_bf16_workspace(const clf_bf16 *plan);

/* phases.c */
const char *clf_bf16_phases_objection(const clf_problem *backward);
void clf_bf16_pose_phases(clf_bf16 *plan, const clf_problem *backward);

/* cost.c. Chooses the box, and returns the cycles, or less than 0 if none fits. */
double clf_bf16_init(clf_bf16 *plan, const clf_cpu *cpu, const clf_problem *problem,
                     clf_bf16_choice choice);

/* input.c */
void clf_bf16_stage_box(const clf_bf16 *plan, const clf_bf16_item *item, const uint16_t *x,
                        const clf_bf16_scratch *scratch);

/* blocks.c */
void clf_bf16_list_steps(const clf_bf16 *plan, const clf_bf16_scratch *scratch);
void clf_bf16_list_blocks(const clf_bf16 *plan, const clf_bf16_item *item, const uint16_t *x,
                          const clf_bf16_scratch *scratch);

/* weights.c. A chunk is a panel's weights for one phase and some blocks of channels. */
typedef struct clf_bf16_chunk {
    const clf_bf16_phase *phase;
    int64_t group, panel, first_block, blocks;
} clf_bf16_chunk;

/* A panel's steps go through phases, blocks of channels and taps. */
static inline int64_t clf_bf16_first_step(const clf_bf16 *plan, const clf_bf16_chunk *c) {
    return c->phase->taps_before * plan->channel_blocks + c->first_block * c->phase->taps;
}

/* `w` is tiled if the plan's weights are ready. Otherwise they may be staged in `room`. */
clf_tile_operand clf_bf16_take_chunk(const clf_bf16 *plan, const clf_bf16_chunk *chunk,
                                     const uint16_t *w, uint16_t *room);
void clf_bf16_fetch_chunk(const clf_bf16 *plan, const clf_bf16_chunk *chunk, const uint16_t *w,
                          int64_t calls, clf_fetcher *fetcher);
clf_preparer clf_bf16_pack;

/* run.c */
void clf_bf16_run(const clf_bf16 *plan, const clf_nest_tensors *tensors, void *workspace);
