/* Cuts a problem into tiles, and lays out Winograd's buffers. */
#include "base/arithmetic.h"
#include "core/winograd.h"
#include "cpu/shared/cache_line.h"
#include "cpu/winograd/winograd.h"

const int clf_winograd_sum_loops[1 + CLF_AXES] = {CLF_C, CLF_T + 2, CLF_T + 1, CLF_T};

static clf_combs combs_of(int64_t extent, int64_t teeth, int64_t phases) {
    int64_t period = clf_max(teeth * phases, 1);
    return (clf_combs){extent, teeth, phases,
                       extent / period * phases + clf_min(phases, extent % period)};
}

clf_winograd_axis clf_winograd_axis_of(const clf_problem *p, int axis, int points, int taps) {
    int64_t common = clf_gcd(p->stride[axis], p->dilation[axis]);
    int64_t tile_phases = points == 1 ? 1 : p->dilation[axis] / common;
    int64_t chunk_phases = points == 1 ? 1 : p->stride[axis] / common;
    return (clf_winograd_axis){points, combs_of(p->out[axis], points + 1 - taps, tile_phases),
                               combs_of(p->filter[axis], taps, chunk_phases),
                               p->stride[axis] * tile_phases};
}

int64_t clf_winograd_longest_chain(const clf_nest *nest, const int points[2], const int taps[2]) {
    static const double gains[CLF_MOST_POINTS + 1] = {[1] = 1, [4] = 1.7, [6] = 5.4, [8] = 20.7};
    const clf_problem *p = &nest->problem;
    double gain = 1;
    for (int i = 0; i < 2; i++) {
        bool lopsided = points[i] == 8 && (taps[i] == 2 || taps[i] == 7);
        gain *= gains[points[i]] * (lopsided ? 1.2 : 1);
    }
    double terms = nest->is_gradient ? 0 : (double)p->in_channels * (double)clf_volume(p->filter);
    return (int64_t)clf_winograd_most_additions(p, terms, gain);
}

int64_t clf_winograd_strip_tiles(const clf_winograd *w) {
    return w->vectors_of_batch ? 1 : clf_min(w->size[CLF_N], w->axis[2].tiles.count);
}

int64_t clf_winograd_strip_width(const clf_winograd *w) {
    const clf_problem *p = &w->nest.problem;
    const clf_winograd_axis *a = &w->axis[2];
    return clf_min(p->in[2],
                   clf_combs_reach(&a->tiles, clf_winograd_strip_tiles(w)) * p->stride[2] +
                       clf_combs_reach(&a->chunks, w->size[CLF_T + 2]) * p->dilation[2]);
}

int64_t clf_winograd_staged_taps(const clf_winograd *w, int axis) {
    const clf_combs *chunks = &w->axis[axis].chunks;
    return clf_min(chunks->extent, clf_combs_reach(chunks, w->size[CLF_T + axis]));
}

void clf_winograd_resize(clf_winograd *w, const int64_t size[CLF_LOOPS]) {
    int64_t panel = w->cpu->kernels->gemm.columns;
    w->items = w->steps = 1;
    for (int loop = 0; loop < CLF_LOOPS; loop++) {
        w->size[loop] = size[loop];
        if (size[loop] < w->total[loop])
            *(loop < CLF_C ? &w->items : &w->steps) *= clf_ceil_div(w->total[loop], size[loop]);
    }
    int64_t rows = size[CLF_N];
    w->depth = size[CLF_C] * clf_volume(size + CLF_T);
    w->parts = clf_ceil_div(w->depth, w->deepest_part);
    /* A chunk's last vector spills into the next chunk's place, or past the last. */
    int64_t spill = w->total[CLF_C] % LINE_FLOATS ? LINE_FLOATS : 0;
    w->input_pitch =
        w->vectors_of_batch ? clf_spread_pitch(rows) : clf_whole_lines(w->depth + spill);
    w->input_point_pitch =
        clf_spread_pitch(w->input_pitch * (w->vectors_of_batch ? w->depth : rows));
    w->sum_pitch = clf_whole_lines(size[CLF_K]);
    w->sum_point_pitch = clf_spread_pitch(w->sum_pitch * rows);
    w->weight_point_pitch = w->weights_ready
                                ? w->depth * w->sum_pitch
                                : clf_spread_pitch(w->depth * clf_min(panel, w->sum_pitch));
    w->weight_floats = w->planes * w->weight_point_pitch;
    w->streams_weights =
        w->weights_ready && 4 * w->weight_floats * w->steps > w->cpu->level2_bytes / 3;
    w->table_floats = clf_whole_lines(2 * rows + w->depth);

    const clf_combs *tiles = &w->axis[2].tiles;
    int64_t input = w->reads_in_place ? 0 : w->axis[1].points * clf_winograd_strip_width(w);
    int64_t output = w->axis[1].tiles.teeth *
                     clf_min(tiles->extent, clf_combs_reach(tiles, clf_winograd_strip_tiles(w)));
    if (w->vectors_of_batch)
        output = rows * w->axis[1].tiles.teeth * tiles->teeth;
    int64_t taps = clf_winograd_staged_taps(w, 0) * clf_winograd_staged_taps(w, 1) *
                   clf_winograd_staged_taps(w, 2);
    w->stage_floats = clf_whole_lines(
        clf_max(clf_max(input, w->writes_in_place ? 0 : output) * CLF_WINOGRAD_STAGED_LANES,
                w->weights_ready ? 0 : taps * size[CLF_C] * panel));
}

int64_t clf_winograd_scratch_floats(const clf_winograd *w) {
    return w->table_floats + w->stage_floats + (w->weights_ready ? 0 : w->weight_floats) +
           w->planes * (w->input_point_pitch + w->sum_point_pitch);
}

size_t clf_winograd_weight_bytes(const clf_winograd *w) {
    int64_t slots = w->total[CLF_G] * clf_ceil_div(w->total[CLF_K], w->size[CLF_K]) * w->steps;
    return w->weights_ready ? (size_t)(slots * w->weight_floats) * sizeof(float) : 0;
}

static bool can_write_in_place(const clf_nest *nest) {
    const clf_epilogue *e = &nest->problem.epilogue;
    bool can = nest->problem.dtype == CLF_FLOAT32 && e->alpha == 1 && e->beta == 0 &&
               nest->y[CLF_K].to == 1;
    for (int loop = CLF_K; loop < CLF_C && e->residual; loop++)
        can &= nest->y[loop].residual == nest->y[loop].to;
    return can;
}

void clf_winograd_begin(clf_winograd *w, const clf_cpu *cpu, const clf_nest *nest,
                        clf_winograd_choice choice) {
    const clf_problem *p = &nest->problem;
    *w = (clf_winograd){.cpu = cpu, .nest = *nest, .choice = choice};
    w->planes = 1 + (int64_t)choice.points[0] * choice.points[1];
    w->vectors_of_batch = nest->is_gradient;
    w->weights_ready = p->packed || choice.prepares;
    w->reads_in_place =
        nest->x[w->vectors_of_batch ? CLF_N : CLF_C] == 1 && !clf_winograd_has_prologue(w);
    w->writes_in_place = can_write_in_place(nest);
    memcpy(w->total, nest->total, sizeof w->total);
    w->total[CLF_O] = w->total[CLF_O + 1] = w->total[CLF_O + 2] = 1;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        w->axis[axis] = clf_winograd_axis_of(p, axis, axis ? choice.points[axis - 1] : 1,
                                             axis ? choice.taps[axis - 1] : 1);
        w->total[w->vectors_of_batch ? CLF_O : CLF_N] *= w->axis[axis].tiles.count;
        w->total[CLF_T + axis] = w->axis[axis].chunks.count;
    }
}

void clf_winograd_set_certificate(clf_winograd *w) {
    clf_certificate *c = &w->certificate;
    c->limit = clf_winograd_limit(&w->nest.problem, (double)clf_winograd_additions(w));
    /* A few sums can all cancel by chance, and so hide how large they were on the way. */
    int sums = w->choice.points[0] * w->choice.points[1];
    c->limit /= sums <= 4 ? 4.0F : sums <= 8 ? 2.0F : 1.0F;
    c->point_pitch = w->sum_point_pitch;
    for (int i = 0; i < 2; i++) {
        int points = c->points[i] = w->choice.points[i];
        for (int point = 0; point < points; point++) {
            bool is_paired = point > 0 && point < points - 1;
            float value = is_paired ? point_sets[points / 2 - 1].a[(point - 1) / 2] : 1;
            c->gain[i][point] = 1;
            for (int64_t output = 1; output < w->axis[1 + i].tiles.teeth && value > 1; output++)
                c->gain[i][point] *= value;
        }
    }
}

clf_block clf_winograd_block(const clf_winograd *plan, int64_t item, int64_t step) {
    static const int item_loops[] = {CLF_O, CLF_N, CLF_K, CLF_G};
    clf_block block = {0};
    clf_cut_block(plan->total, plan->size, item_loops, CLF_COUNT(item_loops),
                  item + step / plan->steps, &block);
    clf_cut_block(plan->total, plan->size, clf_winograd_sum_loops, 1 + CLF_AXES, step % plan->steps,
                  &block);
    return block;
}
