#include "gpu/nvidia/halved/plan.h"

#include "base/arithmetic.h"
#include "core/fused/fused.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/fused/layer.h"

/* Rounding and tiny numbers take 1.2e-3 of S, which leaves this many steps their own losses. */
enum { MOST_STEPS = 320, MOST_CHANNELS = 1 << 13 };

clf_config clf_halved_forward_config(const clf_pass *pass, const clf_config *config) {
    const int32_t *value = config->value;
    bool copies = clf_best_load(&pass->forward, false, false) == CLF_TC_COPY;
    return (clf_config){{[CLF_FORWARD_POSITIONS] = value[CLF_HALVED_POSITIONS],
                         [CLF_FORWARD_CHANNELS] = value[CLF_HALVED_CHANNELS],
                         [CLF_FORWARD_SPLITS] = 1,
                         [CLF_FORWARD_LOAD] = copies ? CLF_TC_COPY : CLF_TC_GATHER,
                         [CLF_FORWARD_HALOS] = value[CLF_HALVED_HALOS],
                         [CLF_FORWARD_STRIP] = value[CLF_HALVED_STRIP],
                         [CLF_FORWARD_WEIGHTS] = CLF_PACKED_ROWS}};
}

static bool place_parts(clf_halved_plan *plan) {
    const clf_problem *p = &plan->work.pass->forward;
    clf_halved_places *at = &plan->at;
    int64_t weights = p->out_channels * at->channels * plan->work.tiling.taps;
    int32_t *const places[] = {&at->tables,
                               &at->list,
                               &at->least,
                               &at->halved_weights,
                               &at->rounded_weights,
                               &at->prologue,
                               &plan->workspace_bytes};
    const int64_t before[] = {sizeof(clf_halved_state),
                              4 * (at->channels + at->filters),
                              4 * plan->part.tiles,
                              4 * p->out_channels * at->channels,
                              2 * weights,
                              4 * weights,
                              8 * p->batch * at->channels * clf_fused_has_prologue(plan->problem)};
    int64_t end = 0;
    for (size_t i = 0; i < CLF_COUNT(places); i++) {
        end += clf_round_up(before[i], CLF_WORKSPACE_ALIGNMENT);
        *places[i] = (int32_t)end;
    }
    double bytes = (double)end;
    if (!clf_merger_of(plan->problem, &plan->work, plan->part.config.value[CLF_FORWARD_POSITIONS],
                       &bytes, &plan->merger) ||
        !clf_is_modest_workspace(p, bytes))
        return false;
    plan->workspace_bytes = (int32_t)bytes;
    return true;
}

bool clf_halved_plan_of(const clf_gpu *gpu, const clf_problem *problem, const clf_pass *pass,
                        const clf_config *config, clf_halved_plan *plan) {
    const clf_problem *p = &pass->forward;
    int64_t channels = clf_round_up(p->in_channels, CLF_HALVED_BLOCK), taps = clf_volume(p->filter);
    int64_t filters = clf_round_up(p->out_channels, config->value[CLF_HALVED_CHANNELS]);
    if (clf_max(channels, filters) > MOST_CHANNELS ||
        taps > MOST_STEPS / (channels / CLF_HALVED_BLOCK))
        return false;
    int tables = (int)(6 * channels + 4 * (filters + 1 + CLF_HALVED_VERDICTS));
    *plan = (clf_halved_plan){problem,
                              {gpu, pass, .engine = &clf_wgmma_engine, .reserved_bytes = tables},
                              .at = {.channels = (int32_t)channels, .filters = (int32_t)filters},
                              .filter_bytes = (int32_t)(CLF_HALVED_MEETING_BYTES +
                                                        4 * taps * (channels + channels / 32))};
    clf_config forward = clf_halved_forward_config(pass, config);
    clf_forward_part parts[CLF_FORWARD_MOST_PARTS];
    clf_forward_tile(&plan->work, &forward);
    bool has_tables = problem->kind == CLF_KIND_FUSED && problem->fused.flags & CLF_PROLOGUE_FLAGS;
    bool spans_images = p->batch > 1 && plan->work.tiling.positions / p->batch %
                                            config->value[CLF_HALVED_POSITIONS];
    if ((spans_images && has_tables) || !clf_forward_parts_of(&plan->work, &forward, parts))
        return false;
    plan->part = *parts;
    return place_parts(plan);
}

bool clf_halved_moves_quads(const clf_halved_plan *plan) {
    const clf_problem *p = &plan->work.pass->forward;
    clf_view view = clf_problem_view(p, CLF_X);
    clf_span span = clf_view_span(&view);
    return plan->work.tiling.load == CLF_TC_COPY && p->in_channels % 4 == 0 && span.first == 0 &&
           span.count / 4 < INT32_MAX;
}
