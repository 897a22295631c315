/* The sizes of what a forward plan stages. */
#include "cpu/bf16/forward/forward.h"
#include "cpu/shared/parallel.h"

static bool has_dense_filters(const clf_problem *p) {
    int64_t taps = 1;
    for (int axis = CLF_AXES - 1; axis >= 0; taps *= p->filter[axis--])
        if (p->filter[axis] > 1 && p->w.axis[axis] != taps)
            return false;
    return p->w.channel == taps && taps > 1 && taps <= CLF_MOST_DENSE_TAPS;
}

static bool has_interleaved_filters(const clf_bf16 *plan) {
    const clf_strides *w = &plan->problem.w;
    for (const clf_bf16_phase *p = plan->phases; p < plan->phases + plan->phase_count; p++) {
        int64_t reach = 0;
        for (int axis = 0; axis < CLF_AXES; axis++)
            reach += (p->filter[axis] - 1) * clf_abs(w->axis[axis]);
        if (p->taps && reach >= w->outer)
            return false;
    }
    return !plan->choice.folds && w->channel != 1 && w->outer > 2 &&
           w->outer <= CLF_MOST_DENSE_TAPS;
}

static bool runs_on(clf_strides *s, int64_t pixels) {
    if (pixels == 1)
        s->axis[2] = s->outer;
    return s->outer == pixels * s->axis[2];
}

/* A pointwise layer's images as one row, if memory allows. A matrix product has one pixel in each.
 */
static clf_problem join_images(const clf_problem *problem) {
    const clf_problem apart = clf_problem_join_axes(problem);
    clf_problem p = apart;
    int64_t pixels = p.out[2];
    if (p.batch == 1 || clf_volume(p.filter) > 1 || clf_volume(p.in) != pixels ||
        clf_volume(p.out) != pixels || p.in[2] != pixels || p.pad[0] || p.pad[1] || p.pad[2] ||
        p.stride[2] > 1 || !runs_on(&p.x, pixels) || !runs_on(&p.y, pixels) ||
        !runs_on(&p.residual, pixels))
        return apart;
    p.in[2] = p.out[2] = p.batch * pixels;
    p.batch = 1;
    return p;
}

static bool can_fold(const clf_problem *p) {
    int64_t channels = p->in_channels * p->filter[2];
    return channels <= CLF_BF16_MOST_FOLDED &&
           clf_ceil_div(channels, CLF_TILE_CHANNELS) <
               clf_ceil_div(p->in_channels, CLF_TILE_CHANNELS) * p->filter[2];
}

/* Whole tiles must lie inside the tensor. */
static bool can_read_in_place(const clf_problem *p, clf_bf16_choice choice) {
    if (clf_volume(p->filter) > 1 || p->in_channels % CLF_TILE_CHANNELS)
        return false;
    if (choice.turns_pixels)
        return !p->packed && !choice.prepares && p->w.channel == 1 &&
               p->out_channels % CLF_TILE_LANES == 0;
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (p->pad[axis] || clf_axis_is_padded(p, axis))
            return false;
    return p->x.channel == 1 && p->out[0] * p->out[1] == 1 && p->out[2] >= CLF_TILE_LANES;
}

bool clf_bf16_begin(clf_bf16 *plan, const clf_cpu *cpu, const clf_problem *problem,
                    clf_bf16_choice choice) {
    *plan = (clf_bf16){.cpu = cpu, .choice = choice, .phase_count = 1};
    clf_problem *p = &plan->problem;
    bool is_forward = problem->direction == CLF_FORWARD;
    if (is_forward)
        *p = join_images(problem);
    else
        clf_bf16_pose_phases(plan, problem);
    if ((choice.folds && !(is_forward && can_fold(p))) ||
        (choice.in_place && !can_read_in_place(p, choice)))
        return false;
    plan->has_dense_filters = is_forward && !choice.folds && has_dense_filters(p);
    plan->channels = p->in_channels;
    plan->folded_taps = choice.folds ? p->filter[2] : 1;
    p->in_channels *= plan->folded_taps;
    p->filter[2] /= plan->folded_taps;
    if (is_forward)
        memcpy(plan->phases->filter, p->filter, sizeof p->filter);
    for (clf_bf16_phase *phase = plan->phases; phase < plan->phases + plan->phase_count; phase++) {
        phase->taps = clf_volume(phase->filter);
        phase->taps_before = plan->taps;
        plan->taps += phase->taps;
        plan->most_taps = clf_max(plan->most_taps, phase->taps);
    }
    plan->has_interleaved_filters = has_interleaved_filters(plan);
    plan->planes = clf_bf16_planes_of(p);
    clf_bf16_list_loops(p, plan->total);
    plan->channel_blocks = clf_ceil_div(p->in_channels, CLF_TILE_CHANNELS);
    plan->chunk_blocks = plan->channel_blocks;
    plan->weights_ready = p->packed || choice.prepares;
    return true;
}

/* Tiles end with each row, run on through a slice, or run on through the box. */
static int64_t count_tiles(const clf_bf16 *plan) {
    const int64_t *size = plan->size;
    int64_t slice = (size[CLF_ROWS] - 1) * plan->row_pitch + size[CLF_COLUMNS];
    int64_t in_a_slice = clf_min(size[CLF_ROWS] * clf_ceil_div(size[CLF_COLUMNS], CLF_TILE_LANES),
                                 clf_ceil_div(slice, CLF_TILE_LANES));
    return clf_min(
        size[CLF_SLICES] * in_a_slice,
        clf_ceil_div((size[CLF_SLICES] - 1) * plan->slice_pitch + slice, CLF_TILE_LANES));
}

void clf_bf16_resize(clf_bf16 *plan, const int64_t size[CLF_BF16_LOOPS]) {
    plan->items = plan->problem.groups;
    for (int i = 0; i < CLF_BF16_LOOPS; i++) {
        plan->size[i] = size[i];
        plan->cuts[i] = clf_ceil_div(plan->total[i], size[i]);
        plan->items *= plan->cuts[i];
    }
    bool turns = plan->choice.turns_pixels;
    plan->row_pitch = size[CLF_COLUMNS] + plan->planes.axis[2].halo;
    if (plan->choice.in_place ? !turns : turns && size[CLF_COLUMNS] % CLF_TILE_LANES == 0)
        plan->row_pitch = clf_round_up(plan->row_pitch, CLF_TILE_LANES);
    plan->slice_pitch = (size[CLF_ROWS] + plan->planes.axis[1].halo) * plan->row_pitch;
    plan->plane_pitch = size[CLF_SLICES] * plan->slice_pitch;
    /* The last tile may reach past the last plane. */
    int64_t positions = plan->planes.count * plan->plane_pitch + CLF_TILE_LANES - 1;
    positions = turns ? clf_spread_pitch(positions) : positions | 1;
    plan->line_pitch = turns ? 2 * positions : CLF_TILE_CHANNELS;
    plan->block_pitch = positions * CLF_TILE_CHANNELS;
    plan->most_tiles = count_tiles(plan);
}

clf_bf16_scratch clf_bf16_carve_scratch(const clf_bf16 *plan, void *memory) {
    const int64_t *size = plan->size;
    int64_t blocks = clf_ceil_div(plan->most_tiles, 2);
    int64_t box = clf_bf16_stages_pixels(plan) * plan->channel_blocks * plan->block_pitch;
    int64_t chunk = clf_bf16_stages_weights(plan) * clf_bf16_chunk_halves(plan);
    int64_t padded = plan->choice.folds * (size[CLF_ROWS] + plan->planes.axis[1].halo) *
                     plan->channels * clf_bf16_folded_reach(plan, size[CLF_COLUMNS]);
    int64_t sums = (plan->chunk_blocks < plan->channel_blocks ? blocks : 1) * CLF_BLOCK_SUMS;
    clf_bf16_scratch s = {0};
    int64_t *used = &s.bytes;
    s.box = clf_bf16_take(memory, used, box, sizeof *s.box);
    s.chunk = clf_bf16_take(memory, used, chunk, sizeof *s.chunk);
    s.padded = clf_bf16_take(memory, used, padded, sizeof *s.padded);
    s.sums = clf_bf16_take(memory, used, sums, sizeof *s.sums);
    s.transposed = clf_bf16_take(memory, used, CLF_BLOCK_SUMS, sizeof *s.transposed);
    s.pixel_offsets =
        clf_bf16_take(memory, used, plan->channel_blocks * plan->taps, sizeof(int32_t));
    s.weight_offsets =
        clf_bf16_take(memory, used, plan->chunk_blocks * plan->most_taps, sizeof(int32_t));
    s.blocks = clf_bf16_take(memory, used, blocks, sizeof *s.blocks);
    s.runs = clf_bf16_take(memory, used, size[CLF_SLICES] * size[CLF_ROWS] + plan->most_tiles,
                           sizeof *s.runs);
    s.block_count = clf_bf16_take(memory, used, 1, sizeof *s.block_count);
    return s;
}

size_t clf_bf16_weight_bytes(const clf_bf16 *plan) {
    int64_t panels = plan->problem.groups * plan->total[CLF_PANELS];
    return (size_t)(panels * clf_bf16_panel_halves(plan)) * sizeof(uint16_t);
}

/* The threads' scratch, and then the prepared weights. */
size_t clf_bf16_workspace(const clf_bf16 *plan) {
    return (plan->choice.prepares ? clf_bf16_weight_bytes(plan) : 0) +
           clf_scratch_workspace(plan->threads, clf_bf16_carve_scratch(plan, NULL).bytes);
}
