/* Lists the tensor-core weight gradient's candidates: ways to load the factors, tiles and splits.
 */
#include "base/arithmetic.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/gradient.h"
#include "gpu/nvidia/im2col.h"
#include "gpu/nvidia/tensor_map.h"

/* The copy of a one-tap layer keeps only the pixels that the layer reads. */
static void copy_channels_last(clf_tc_factor *f) {
    clf_problem *p = &f->problem;
    f->source = *p;
    if (clf_volume(p->filter) > 1)
        clf_make_pointwise(&f->source, p->in);
    else
        clf_make_pointwise(p, f->source.out);
    f->source_tiling = clf_tc_tiling_of(&f->source, clf_likeliest_load(&f->source, false, false), 0,
                                        f->source.out[2]);
    f->copied_bytes = clf_im2col_bytes(&f->source, &f->source_tiling);
    p->x = clf_im2col_strides(&f->source, &f->source_tiling);
    p->unaligned = false;
}

/* Turning rounds what it loads, so it cannot copy words. It takes four channels at a time. */
static clf_tc_load load_to_turn(const clf_problem *p) {
    clf_tc_load load = clf_best_load(p, false, true);
    return load == CLF_TC_COPY && p->in_channels % 4 != 0 ? CLF_TC_GATHER : load;
}

static clf_tc_factor factor_of(const clf_problem *problem, bool copied) {
    clf_tc_factor f = {.problem = *problem};
    clf_problem *p = &f.problem;
    if (copied)
        copy_channels_last(&f);
    /* Only x decides which axes join. */
    p->y = p->x;
    *p = clf_problem_join_axes(p);
    f.bytes = clf_input_bytes(p, true);
    return f;
}

static void choose_load(clf_tc_factor *f, const clf_tc_engine *engine, bool flat) {
    const clf_problem *p = &f->problem;
    bool has_tma = clf_uses(engine, CLF_TMA), takes_planes = clf_uses(engine, CLF_WGMMA);
    clf_tc_load load =
        f->is_transposed ? load_to_turn(p) : clf_likeliest_load(p, has_tma, takes_planes);
    f->tiling = clf_tc_tiling_of(p, flat ? CLF_TC_FLAT : load, 0, p->out[2]);
    if (has_tma && f->tiling.load == CLF_TC_COPY && !f->tiling.copies_words &&
        clf_can_map_windows(p) && clf_volume(p->filter) * clf_volume(p->stride) > 1)
        f->tiling.load = CLF_TC_TMA_WINDOWS;
}

clf_tc_factor clf_x_factor(const clf_problem *problem, const clf_tc_engine *engine, bool flat,
                           bool copied) {
    clf_tc_factor f = factor_of(problem, copied);
    if (!flat && !copied)
        clf_fold_taps_into_channels(&f.problem);
    choose_load(&f, engine, flat);
    return f;
}

clf_tc_factor clf_dy_factor(const clf_problem *problem, const clf_tc_engine *engine, bool copied) {
    clf_problem dy = *problem;
    dy.x = problem->y;
    dy.in_channels = problem->out_channels;
    clf_make_pointwise(&dy, problem->out);
    clf_tc_factor f = factor_of(&dy, copied);
    f.is_transposed = clf_uses(engine, CLF_WGMMA) && problem->dtype == CLF_FLOAT32;
    /* A copy fills its last block of channels with zeros. */
    if (f.is_transposed && copied)
        f.problem.in_channels = clf_round_up(f.problem.in_channels, 4);
    choose_load(&f, engine, false);
    return f;
}

int64_t clf_gradient_steps(const clf_problem *p, bool has_planes) {
    int64_t length = clf_row_elements(p);
    return has_planes ? p->batch * clf_ceil_div(clf_volume(p->out), length)
                      : clf_ceil_div(p->batch * clf_volume(p->out), length);
}

static void offer_splits(const clf_gpu *gpu, const clf_tc_engine *engine, const clf_tc_factor *x,
                         const clf_tc_factor *dy, clf_config config, clf_candidates *candidates) {
    const clf_problem *p = &x->problem;
    int32_t *value = config.value;
    double sums =
        (double)(p->groups * p->out_channels) * (double)(x->tiling.slabs * clf_row_elements(p));
    if (sums > CLF_TC_LARGEST_COUNT)
        return;
    int64_t tiles = p->groups * clf_ceil_div(x->tiling.slabs, value[CLF_GRADIENT_X_SLABS]) *
                    clf_ceil_div(dy->tiling.slabs, value[CLF_GRADIENT_DY_SLABS]);
    int64_t steps = clf_gradient_steps(p, clf_has_planes(x, dy));
    /* float32 parts add twice in a step. */
    int64_t most_steps = clf_tc_most_steps(p) / (clf_tc_math_of(p) == CLF_TC_SPLIT ? 2 : 1);
    int64_t fewest_waves =
        clf_ceil_div(tiles * clf_ceil_div(steps, most_steps), gpu->device.threads);
    static const int half_waves[] = {1, 2, 4};
    for (size_t i = 0; i < CLF_COUNT(half_waves); i++) {
        int64_t blocks = (2 * fewest_waves - 2 + half_waves[i]) * gpu->device.threads / 2;
        int64_t length =
            clf_min(clf_ceil_div(steps, clf_max(blocks / clf_max(tiles, 1), 1)), most_steps);
        int64_t splits = clf_ceil_div(steps, clf_max(length, 1));
        if (splits == value[CLF_GRADIENT_SPLITS] || splits * tiles > INT32_MAX)
            continue;
        value[CLF_GRADIENT_SPLITS] = (int32_t)splits;
        double copies = x->copied_bytes + dy->copied_bytes;
        double workspace = copies + sums * (double)splits * sizeof(float);
        if (copies == 0 || clf_is_modest_workspace(p, workspace))
            clf_offer(candidates,
                      (clf_candidate){.config = config,
                                      .seconds = clf_gradient_seconds(gpu, engine, x, dy, &config),
                                      .workspace_bytes = (size_t)workspace});
    }
}

static void offer_tiles(const clf_gpu *gpu, const clf_tc_engine *engine, const clf_tc_factor *x,
                        const clf_tc_factor *dy, clf_candidates *candidates) {
    clf_config config = {{[CLF_GRADIENT_FLAT] = x->tiling.load == CLF_TC_FLAT,
                          [CLF_GRADIENT_COPIES_X] = x->copied_bytes > 0,
                          [CLF_GRADIENT_COPIES_DY] = dy->copied_bytes > 0}};
    int32_t *value = config.value;
    if (!clf_uses(engine, CLF_WGMMA)) {
        value[CLF_GRADIENT_X_SLABS] = value[CLF_GRADIENT_DY_SLABS] =
            (int32_t)(CLF_MMA_GRADIENT_TILE / clf_row_elements(&x->problem));
        offer_splits(gpu, engine, x, dy, config, candidates);
        return;
    }
    int64_t slabs = dy->tiling.slabs;
    if (dy->is_transposed) {
        value[CLF_GRADIENT_X_SLABS] = CLF_TC_CONSUMER_WARPS;
        for (int each = slabs > 1 ? 2 : 1; each <= clf_min(slabs, 4); each++) {
            value[CLF_GRADIENT_DY_SLABS] = each;
            offer_splits(gpu, engine, x, dy, config, candidates);
        }
        return;
    }
    /* Two warpgroups take a slab of dy each, or share one, which wastes none of an odd number. */
    for (int sharing = slabs > 1 ? 1 : 2; sharing <= 1 + slabs % 2; sharing++) {
        for (int each = 1; each <= 4 && (each - 1) * sharing < x->tiling.slabs; each++) {
            value[CLF_GRADIENT_X_SLABS] = each * sharing;
            value[CLF_GRADIENT_DY_SLABS] = 2 / sharing;
            offer_splits(gpu, engine, x, dy, config, candidates);
        }
    }
}

static bool may_copy(const clf_tc_factor *f) {
    const clf_problem *p = &f->problem;
    double elements = (double)(p->batch * p->groups * p->in_channels) * (double)clf_volume(p->in);
    return clf_is_unaligned(&f->tiling) && p->in_channels > 16 && elements < INT32_MAX / 8;
}

const char *clf_gradient_offer(const clf_gpu *gpu, const clf_tc_engine *engine,
                               const clf_problem *p, clf_candidates *candidates) {
    const char *obstacle = clf_why_not_engine(gpu, engine, p);
    if (obstacle)
        return obstacle;
    if (clf_uses(engine, CLF_WGMMA) && clf_tc_math_of(p) == CLF_TC_SPLIT)
        return "takes float32 only as TF32";
    if (p->direction != CLF_BACKWARD_WEIGHTS)
        return "is only for the weight gradient";
    clf_tc_factor x[3] = {clf_x_factor(p, engine, false, false)};
    clf_tc_factor dy[2] = {clf_dy_factor(p, engine, false)};
    if (x->tiling.positions > CLF_TC_LARGEST_COUNT)
        return "the output has more than 2^31 pixels";
    int x_ways = 1;
    int dy_ways = 1;
    if (may_copy(x))
        x[x_ways++] = clf_x_factor(p, engine, false, true);
    if (clf_can_flatten(p) && p->in_channels % clf_row_elements(p) != 0)
        x[x_ways++] = clf_x_factor(p, engine, true, false);
    if (may_copy(dy))
        dy[dy_ways++] = clf_dy_factor(p, engine, true);
    for (int i = 0; i < x_ways * dy_ways; i++)
        offer_tiles(gpu, engine, &x[i / dy_ways], &dy[i % dy_ways], candidates);
    return NULL;
}
