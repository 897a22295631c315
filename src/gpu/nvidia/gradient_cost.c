/* How long the tensor-core weight gradient takes. Times are in cycles unless they say otherwise. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/gradient.h"

static bool turns_squares(const clf_tc_factor *f) {
    return f->is_transposed && f->tiling.load == CLF_TC_COPY;
}

static double loading_cycles(const clf_tc_costs *c, const clf_tc_factor *f, int slabs) {
    int64_t slots = clf_min(slabs, f->tiling.slabs) * clf_row_elements(&f->problem);
    double slowdown = clf_gathers(&f->tiling)  ? c->gathering
                      : f->tiling.copies_words ? c->word_copying
                      : turns_squares(f)       ? c->turning
                                               : c->copying;
    return clf_slab_cycles(c, &f->problem, &f->tiling, slots) * slowdown;
}

static double loading_latency(const clf_tc_costs *c, const clf_tc_factor *f) {
    if (clf_gathers(&f->tiling))
        return c->gathering_latency;
    return turns_squares(f) * c->turning_latency + f->tiling.copies_words * c->word_latency +
           f->tiling.mends_rows * c->mending_latency;
}

int clf_warps_for_x(const clf_gpu *gpu, const clf_tc_factor *x, const clf_tc_factor *dy,
                    int x_slabs, int dy_slabs) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double own = loading_cycles(c, x, x_slabs), other = loading_cycles(c, dy, dy_slabs);
    /* What TMA would load needs warps only if its pointer turns out to be misaligned. */
    double share = own * other > 0 ? own / (own + other) : (double)x_slabs / (x_slabs + dy_slabs);
    int64_t warps = (int64_t)(share * CLF_TC_GRADIENT_LOADING_WARPS + 0.5);
    return (int)clf_min(clf_max(warps, 1), CLF_TC_GRADIENT_LOADING_WARPS - 1);
}

static double fetched_slabs(const clf_tc_costs *c, const clf_tc_factor *f, int slabs) {
    const clf_problem *p = &f->problem;
    bool straddles = f->tiling.load == CLF_TC_PLANES &&
                     p->x.channel * clf_dtype_size(p->dtype) % CLF_TC_ROW_BYTES != 0;
    double factor = straddles                               ? c->straddling_planes
                    : clf_maps_split_sectors(p, &f->tiling) ? c->split_slots
                                                            : 1;
    double filled =
        (double)f->tiling.channels / (double)(f->tiling.channel_blocks * clf_row_elements(p));
    if (f->tiling.load == CLF_TC_TMA_WINDOWS)
        factor *= c->window_slots + c->short_slots * (1 - filled);
    return (double)clf_min(slabs, f->tiling.slabs) * factor;
}

static double product_slowdown(const clf_tc_costs *c, const clf_problem *p,
                               const clf_tc_engine *engine) {
    if (clf_uses(engine, CLF_WGMMA))
        return p->dtype == CLF_FLOAT32 ? c->wgmma_tf32_slowdown : c->wgmma_slowdown;
    clf_tc_math math = clf_tc_math_of(p);
    return c->mma_slowdown * (math == CLF_TC_SPLIT  ? c->split_slowdown
                              : math == CLF_TC_TF32 ? c->tf32_slowdown
                                                    : 1);
}

static double copying_seconds(const clf_gpu *gpu, const clf_tc_factor *f) {
    return f->copied_bytes > 0 ? clf_im2col_seconds(gpu, &f->source, &f->source_tiling) : 0;
}

double clf_gradient_seconds(const clf_gpu *gpu, const clf_tc_engine *engine, const clf_tc_factor *x,
                            const clf_tc_factor *dy, const clf_config *config) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    const clf_problem *p = &x->problem;
    int x_slabs = config->value[CLF_GRADIENT_X_SLABS];
    int dy_slabs = config->value[CLF_GRADIENT_DY_SLABS];
    int splits = config->value[CLF_GRADIENT_SPLITS];
    double row = (double)clf_row_elements(p);
    double tile = x_slabs * row * dy_slabs * row;
    int64_t blocks = p->groups * clf_ceil_div(x->tiling.slabs, x_slabs) *
                     clf_ceil_div(dy->tiling.slabs, dy_slabs) * splits;

    double lanes = clf_matrix_lanes(gpu, engine);
    if (!clf_uses(engine, CLF_WGMMA))
        lanes = clf_fmin(lanes, c->fed_mma_lanes);
    double products = 64 * tile / lanes * product_slowdown(c, p, engine);
    double loading = loading_cycles(c, x, x_slabs) + loading_cycles(c, dy, dy_slabs) +
                     clf_fmax(loading_latency(c, x), loading_latency(c, dy));
    double slabs = fetched_slabs(c, x, x_slabs) + fetched_slabs(c, dy, dy_slabs);
    double fetching = clf_fetching_cycles(gpu, slabs * row * CLF_TC_ROW_BYTES, blocks);
    /* Unaligned loads also contend with TMA's. */
    loading =
        clf_overlapped(loading, (clf_is_unaligned(&x->tiling) || clf_is_unaligned(&dy->tiling)) *
                                    (c->unaligned_slab +
                                     (x->tiling.load == CLF_TC_TMA_WINDOWS) * c->unaligned_window) *
                                    slabs * row / 64);
    double step =
        clf_overlapped(clf_overlapped(products, c->shortest_step + c->slab_step * slabs * row / 64),
                       clf_overlapped(loading, fetching));
    step *= dy_slabs == 1 && dy->tiling.slabs > 1 ? c->lone_dy_slab : 1;
    double steps = (double)clf_ceil_div(clf_gradient_steps(p, clf_has_planes(x, dy)), splits);
    double waves = (double)clf_ceil_div(blocks, gpu->device.threads);
    double summing = clf_overlapped(waves * steps * step * clf_cycle_seconds(gpu),
                                    clf_moving_seconds(gpu, x->bytes + dy->bytes));

    double fixed = c->launches + waves * (c->block + c->block_sum * tile);
    return copying_seconds(gpu, x) + copying_seconds(gpu, dy) + summing +
           fixed * clf_cycle_seconds(gpu) +
           clf_adder_seconds(gpu, p, x->tiling.slabs * clf_row_elements(p),
                             x->tiling.load == CLF_TC_FLAT, splits);
}
