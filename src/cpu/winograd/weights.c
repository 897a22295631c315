/* Winograd's weights. A step's are laid out as [plane][panel][chunk][channel][column in panel]. */
#include "base/arithmetic.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"
#include "cpu/winograd/strips.h"

/* The taps of a block's chunks, staged in the order that w has. */
typedef struct staging {
    clf_block taps;
    int64_t pitch[CLF_LOOPS];
    int64_t skip[CLF_LOOPS]; /* between the taps staged: a lone chunk needs only its teeth */
} staging;

static staging stage_taps(const clf_winograd *plan, const clf_block *block, int64_t columns,
                          const void *w, float *staged) {
    const clf_nest *nest = &plan->nest;
    staging s = {.taps = *block, .skip[CLF_C] = 1};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        const clf_combs *chunks = &plan->axis[axis].chunks;
        int loop = CLF_T + axis;
        clf_combs_to_indices(chunks, loop, &s.taps);
        s.skip[loop] = block->count[loop] == 1 ? chunks->phases : 1;
        s.taps.count[loop] = clf_ceil_div(s.taps.count[loop], s.skip[loop]);
    }
    int loops[1 + CLF_AXES];
    memcpy(loops, clf_winograd_sum_loops, sizeof loops);
    clf_order_loops(loops, 1 + CLF_AXES, nest->w);
    clf_copy copy = {0};
    clf_copy_add(&copy, (clf_dim){columns, nest->w[CLF_K], 1, 0, 0});
    int64_t pitch = clf_round_up(columns, plan->cpu->kernels->lanes);
    for (int i = 0; i < 1 + CLF_AXES; i++) {
        int loop = loops[i];
        clf_copy_add(&copy,
                     (clf_dim){s.taps.count[loop], nest->w[loop] * s.skip[loop], pitch, 0, 0});
        w = clf_element(nest->problem.dtype, w, s.taps.start[loop] * nest->w[loop]);
        s.pitch[loop] = pitch;
        pitch *= s.taps.count[loop];
    }
    clf_copy_stage(plan->cpu->kernels, &copy, nest->problem.dtype, w, staged);
    return s;
}

static bool is_zero_in_every_channel(const staging *s, const float *tap, int64_t columns) {
    for (int64_t channel = 0; channel < s->taps.count[CLF_C]; channel++, tap += s->pitch[CLF_C])
        for (int64_t column = 0; column < columns; column++)
            if (tap[column] != 0)
                return false;
    return true;
}

/* Other chunks of a long filter would mix in the pixels under such a tap. */
static bool has_masked_tap(const staging *s, const float *staged, int64_t columns) {
    const int64_t *count = s->taps.count + CLF_T;
    const int64_t *pitch = s->pitch + CLF_T;
    for (int64_t i = 0; i < count[0]; i++)
        for (int64_t j = 0; j < count[1]; j++)
            for (int64_t k = 0; k < count[2]; k++)
                if (is_zero_in_every_channel(s, staged + i * pitch[0] + j * pitch[1] + k * pitch[2],
                                             columns))
                    return true;
    return false;
}

static void transform_columns(const clf_winograd *plan, const clf_block *block, int64_t column,
                              int64_t columns, const void *w, float *staged, clf_strip strip) {
    const clf_winograd_axis *axis = plan->axis;
    w = clf_element(plan->nest.problem.dtype, w,
                    block->start[CLF_G] * plan->nest.w[CLF_G] +
                        (block->start[CLF_K] + column) * plan->nest.w[CLF_K]);
    staging s = stage_taps(plan, block, columns, w, staged);
    float *first_bound = strip.transformed;
    strip.tiles = block->count[CLF_C];
    strip.channels = columns;
    strip.row_pitch = s.pitch[CLF_T + 1] * (axis[1].chunks.phases / s.skip[CLF_T + 1]);
    strip.spacing = axis[2].chunks.phases / s.skip[CLF_T + 2];
    strip.pixel_pitch = s.pitch[CLF_T + 2];
    strip.spatial_pitch = s.pitch[CLF_C];
    strip.width = s.taps.count[CLF_T + 2];
    const int64_t *start = block->start + CLF_T;
    const int64_t *count = block->count + CLF_T;
    for (int64_t line = 0; line < count[0] * count[1]; line++) {
        int64_t row = clf_comb_start(&axis[1].chunks, start[1] + line % count[1]);
        strip.end_row = teeth_in_comb(&axis[1].chunks, start[1] + line % count[1]);
        strip.spatial = staged + line / count[1] * s.pitch[CLF_T] +
                        (row - s.taps.start[CLF_T + 1]) * s.pitch[CLF_T + 1];
        for (int64_t i = 0; i < count[2]; i++) {
            strip.position =
                clf_comb_start(&axis[2].chunks, start[2] + i) - s.taps.start[CLF_T + 2];
            plan->cpu->kernels->transform_weights(&strip);
            strip.transformed += strip.tiles * strip.tile_pitch;
        }
    }
    if (!plan->vectors_of_batch && has_masked_tap(&s, staged, columns))
        for (int64_t i = 0; i < columns; i++)
            first_bound[i] = __builtin_nanf("");
}

static clf_strip strip_into(const clf_winograd *plan, int64_t columns, float *to) {
    const clf_winograd_axis *axis = plan->axis;
    clf_strip strip = {.points = {axis[1].points, axis[2].points},
                       .size = {(int)axis[1].chunks.teeth, (int)axis[2].chunks.teeth},
                       .tile_pitch = clf_round_up(columns, plan->cpu->kernels->lanes),
                       .point_pitch = plan->weight_point_pitch};
    strip.transformed = to;
    return strip;
}

static int64_t panel_columns(const clf_winograd *plan, const clf_block *block, int64_t column) {
    return clf_min(plan->cpu->kernels->gemm.columns, block->count[CLF_K] - column);
}

void clf_winograd_transform_panel(const clf_winograd *plan, const clf_block *block, int64_t column,
                                  const void *w, float *staged, float *to) {
    int64_t columns = panel_columns(plan, block, column);
    transform_columns(plan, block, column, columns, w, staged, strip_into(plan, columns, to));
}

clf_prefetch clf_winograd_panel_prefetch(const clf_winograd *plan, const clf_block *block,
                                         int64_t column, const void *w) {
    clf_block taps = *block;
    taps.start[CLF_K] += column;
    taps.count[CLF_K] = panel_columns(plan, block, column);
    for (int axis = 0; axis < CLF_AXES; axis++)
        clf_combs_to_indices(&plan->axis[axis].chunks, CLF_T + axis, &taps);
    return clf_prefetch_block(plan->nest.problem.dtype, w, 0, plan->nest.w, &taps);
}

int64_t clf_winograd_weight_offset(const clf_winograd *plan, const clf_block *block, int64_t step) {
    int64_t blocks = clf_ceil_div(plan->total[CLF_K], plan->size[CLF_K]);
    int64_t index = block->start[CLF_G] * blocks + block->start[CLF_K] / plan->size[CLF_K];
    return (index * plan->steps + step) * plan->weight_floats;
}

typedef struct packing {
    const clf_winograd *plan;
    const void *w;
    float *packed;
    int64_t panels, pieces; /* in a block, and in a step's channels */
} packing;

/* Packing has no workspace, so it goes in pieces that fit the stack: a few channels of one chunk.
 */
static int64_t piece_channels(const clf_winograd *plan) {
    int64_t room = CLF_STACK_SCRATCH_BYTES / sizeof(float) / plan->cpu->kernels->gemm.columns;
    int64_t channels = room / (plan->axis[1].chunks.teeth * plan->axis[2].chunks.teeth);
    return clf_min(channels, LINE_FLOATS);
}

static void pack_pieces(const void *data, int64_t item, clf_worker *worker) {
    static const int outer_loops[] = {CLF_K, CLF_G};
    const packing *p = data;
    const clf_winograd *plan = p->plan;
    int64_t index = item / p->pieces;
    int64_t column = index % p->panels * plan->cpu->kernels->gemm.columns;
    int64_t slot = index / p->panels;
    clf_block block = {0};
    clf_cut_block(plan->total, plan->size, clf_winograd_sum_loops, 1 + CLF_AXES, slot % plan->steps,
                  &block);
    clf_cut_block(plan->total, plan->size, outer_loops, 2, slot / plan->steps, &block);
    int64_t columns = panel_columns(plan, &block, column);
    if (columns <= 0)
        return;
    int64_t channels = block.count[CLF_C];
    int64_t chunks = clf_volume(block.count + CLF_T);
    float *to = p->packed + slot * plan->weight_floats + column * chunks * channels;
    int64_t piece_size[CLF_LOOPS] = {[CLF_C] = piece_channels(plan), 1, 1, 1};
    int64_t pieces = clf_ceil_div(channels, piece_size[CLF_C]);
    if (item % p->pieces >= pieces)
        return;
    clf_float_state exact = clf_float_state_enter(true);
    for (int64_t i = item % p->pieces; i < chunks * pieces; i += pieces) {
        clf_block piece = block;
        clf_cut_block(block.count, piece_size, clf_winograd_sum_loops, 1 + CLF_AXES, i, &piece);
        clf_strip strip = strip_into(plan, columns, to);
        strip.transformed += (i / pieces * channels + piece.start[CLF_C]) * strip.tile_pitch;
        for (int loop = CLF_C; loop < CLF_LOOPS; loop++)
            piece.start[loop] += block.start[loop];
        transform_columns(plan, &piece, column, columns, p->w, worker->scratch, strip);
    }
    clf_float_state_restore(exact);
}

static packing packing_of(const clf_winograd *plan) {
    return (packing){plan,
                     .panels = clf_ceil_div(plan->size[CLF_K], plan->cpu->kernels->gemm.columns),
                     .pieces = clf_ceil_div(plan->size[CLF_C], piece_channels(plan))};
}

int64_t clf_winograd_packing_items(const clf_winograd *plan) {
    packing p = packing_of(plan);
    int64_t slots =
        (int64_t)(clf_winograd_weight_bytes(plan) / sizeof(float)) / plan->weight_floats;
    return slots * p.panels * p.pieces;
}

void clf_winograd_transform_all(const void *self, const void *w, void *packed) {
    const clf_winograd *plan = self;
    packing p = packing_of(plan);
    p.w = w;
    p.packed = packed;
    clf_run_job(plan->cpu, &(clf_job){.run = pack_pieces,
                                      .data = &p,
                                      .items = clf_winograd_packing_items(plan),
                                      .threads = plan->threads,
                                      .math = plan->nest.problem.math});
}
