/* How long the weight gradient with halos takes. */
#include "gpu/nvidia/cost.h"

#include "base/arithmetic.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/halo_gradient/plan.h"

#define CLF_COSTS halo_costs
#define CLF_COSTS_FILE "gpu/nvidia/halo_gradient/halo.costs"
#include "core/cost_table.h"

enum {
    ROW_PRODUCTS =
        CLF_HALO_TAPS * CLF_HALO_TAPS * CLF_HALO_CHANNELS * CLF_HALO_CHANNELS * CLF_HALO_COLUMNS
};

static double copying_cycles(const halo_costs *c, const clf_halo_input *in) {
    return in->units / 32.0 * (in->unit_bytes > 2 ? c->copy : c->gather);
}

static double fetched_bytes(const clf_halo_input *in) {
    return (double)CLF_HALO_TAPS * in->units * in->unit_bytes;
}

double clf_halo_least_seconds(const clf_gpu *gpu, const clf_problem *p) {
    return clf_multiplying_seconds(gpu, &clf_mma_engine, p) * halo_costs_of(&gpu->device)->slowdown;
}

double clf_halo_seconds(const clf_gpu *gpu, const clf_problem *p, const clf_halo_plan *plan) {
    const halo_costs *c = halo_costs_of(&gpu->device);
    const clf_halo_gradient *k = &plan->parameters;
    int64_t blocks = plan->tiles * k->splits;
    int64_t in_turn = clf_ceil_div(blocks, gpu->device.threads);
    double together = (double)clf_min(in_turn, plan->blocks_together);
    double products = (double)(plan->warps * k->band_rows) / k->band_steps.value * ROW_PRODUCTS /
                      clf_matrix_lanes(gpu, &clf_mma_engine) * c->slowdown;
    double copying = copying_cycles(c, &k->x) + copying_cycles(c, &k->dy);
    double fetching =
        clf_fetching_cycles(gpu, fetched_bytes(&k->x) + fetched_bytes(&k->dy), blocks);
    double gathers =
        (double)((k->x.unit_bytes == 2) * k->x.units + (k->dy.unit_bytes == 2) * k->dy.units) /
        (double)(32 * plan->warps);
    double step = clf_overlapped(clf_overlapped(products + copying, fetching),
                                 (c->step + gathers * c->gather_latency) / together);
    double steps = (double)(clf_ceil_div(k->all_bands, k->splits) * k->band_steps.value);
    double cycles = (double)in_turn * (steps * step + c->warp * (double)plan->warps);
    double traffic = (plan->has_planes ? c->plane_traffic : c->pixel_traffic) *
                     (plan->has_planes && k->strips.value > 1 ? c->refetched_across : 1);
    return clf_overlapped(cycles * clf_cycle_seconds(gpu),
                          traffic * clf_moving_seconds(gpu, clf_problem_bytes(p))) +
           c->launches * clf_cycle_seconds(gpu) +
           clf_adder_seconds(gpu, p, k->filter_sums, false, clf_halo_parts(plan));
}
