/* How long wgmma-halved takes, if no tile is done again. */
#include "gpu/nvidia/cost.h"
#include "base/arithmetic.h"
#include "gpu/nvidia/fused/costs.h"
#include "gpu/nvidia/fused/layer.h"
#include "gpu/nvidia/halved/plan.h"
#include "gpu/nvidia/store.h"

#define CLF_COSTS halved_costs
#define CLF_COSTS_FILE "gpu/nvidia/halved/halved.costs"
#include "core/cost_table.h"

static double tile_cycles(const halved_costs *c, const clf_halved_plan *plan) {
    const clf_forward_work *work = &plan->work;
    const clf_tc_tiling *t = &work->tiling;
    const int32_t *value = plan->part.config.value;
    double sums = (double)value[CLF_FORWARD_POSITIONS] * value[CLF_FORWARD_CHANNELS];
    double products = (double)(t->channel_blocks * t->taps) * CLF_HALVED_CHECKED * sums /
                      clf_matrix_lanes(work->gpu, work->engine);
    double loop = (double)(clf_ceil_div(t->channel_blocks, 2) * t->taps) *
                  (c->step + c->step_reading * value[CLF_FORWARD_POSITIONS] / 128);
    double unit = clf_gathers(t)
                      ? c->gathered_unit + c->line * clf_lines_touched(&work->pass->forward, t)
                      : c->copied_unit;
    const clf_fused_costs *fused = clf_fused_costs_of(&work->gpu->device);
    if (clf_fused_has_prologue(plan->problem))
        unit += fused->halved_unit + clf_fused_is_smooth(plan->problem) * fused->halved_smooth_unit;
    double loading = unit * (double)(t->slabs * clf_ceil_div(work->slots, 32));
    const clf_epilogue *e = &work->pass->forward.epilogue;
    double absent = 1 - (double)work->pass->forward.out_channels / plan->at.filters;
    double finishing = (e->activation != 0) * c->activated_sum +
                       (plan->merger.group_blocks > 0) * fused->summed_result +
                       e->residual * (plan->part.memory.staging_batch
                                          ? c->boxed_residual + absent * c->absent_residual
                                          : c->residual);
    return clf_overlapped(clf_overlapped(products * c->slowdown, loop), loading) +
           c->unhidden_loading * loading + c->tile +
           sums * ((plan->part.memory.staging_batch
                        ? c->boxed_sum
                        : c->stored_sum + (work->pass->phases.order.length > 0) * c->phase_sum) +
                   finishing);
}

double clf_halved_least_seconds(const clf_gpu *gpu, const clf_pass *pass) {
    return halved_costs_of(&gpu->device)->launches * clf_cycle_seconds(gpu) +
           clf_forward_least_seconds(gpu, &clf_wgmma_engine, pass) / 2;
}

double clf_halved_seconds(const clf_halved_plan *plan) {
    const clf_gpu *gpu = plan->work.gpu;
    const halved_costs *c = halved_costs_of(&gpu->device);
    const clf_problem *p = &plan->work.pass->forward;
    bool is_far = clf_abs(p->w.outer) < clf_abs(p->w.channel);
    double preparing = (double)(clf_ceil_div(p->out_channels, gpu->device.threads) *
                                plan->at.channels * plan->work.tiling.taps) *
                       (c->weight + is_far * c->far_weight);
    double waves = (double)clf_ceil_div(plan->part.tiles, gpu->device.threads);
    const clf_pass *pass = plan->work.pass;
    bool splits = clf_splits_sectors(pass, clf_best_store(pass, &plan->work.tiling));
    bool has_gaps = clf_abs(p->y.channel) > 1 && clf_abs(p->y.axis[2]) > 1;
    double results = (double)plan->work.tiling.positions * (double)p->out_channels;
    double bytes = c->traffic * pass->bytes +
                   (splits * c->split_result + has_gaps * c->strided_result) * results;
    return (c->launches + preparing) * clf_cycle_seconds(gpu) +
           clf_merger_seconds(gpu, &plan->merger) +
           clf_overlapped(waves * tile_cycles(c, plan) * clf_cycle_seconds(gpu),
                          clf_moving_seconds(gpu, bytes));
}
