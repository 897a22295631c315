/* A convolution whose prologue and statistics are done inside the forward kernel (kernels/fused.h).
 */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/fused/fused.h"
#include "core/plan.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/fused/costs.h"
#include "gpu/nvidia/fused/layer.h"
#include "gpu/nvidia/fused/statistics.h"
#include "gpu/nvidia/launcher.h"
#include "gpu/nvidia/solvers.h"

#include <stdio.h>

/* The values of a configuration. */
enum { POSITIONS, CHANNELS, LOAD, HALOS, STRIP };

typedef struct state {
    clf_launcher launcher;
    clf_fused input;
    clf_source x;
    clf_packer packer;
    clf_merger merger;
    int64_t w_offset; /* bytes */
} state;

static clf_forward_work work_of(const clf_device *device, const clf_problem *problem,
                                const clf_pass *pass, clf_tc_load load) {
    const clf_fused_costs *c = clf_fused_costs_of(device);
    bool has_prologue = clf_fused_has_prologue(problem), gathers = load == CLF_TC_GATHER;
    bool is_smooth = clf_fused_is_smooth(problem);
    double wait = gathers               ? c->gathered_wait
                  : load == CLF_TC_COPY ? c->copied_wait
                                        : c->mapped_wait;
    wait += has_prologue * c->prologue_wait + is_smooth * c->smooth_wait;
    double unit =
        has_prologue * (c->unit + gathers * c->gathered_unit) + is_smooth * c->smooth_unit;
    bool is_wide = problem->dtype == CLF_FLOAT32;
    return (clf_forward_work){clf_gpu_of(device),
                              pass,
                              .engine = &clf_wgmma_engine,
                              .reserved_bytes = CLF_FUSED_BARRIER_BYTES,
                              .unit_cycles = unit * (is_wide ? c->wide_unit : 1),
                              .unit_wait = wait * (is_wide ? c->wide_wait : 1),
                              .sum_cycles =
                                  (problem->fused.statistics_groups > 0) * c->summed_result};
}

static clf_config forward_config(const clf_config *config) {
    const int32_t *value = config->value;
    return (clf_config){{[CLF_FORWARD_POSITIONS] = value[POSITIONS],
                         [CLF_FORWARD_CHANNELS] = value[CHANNELS],
                         [CLF_FORWARD_SPLITS] = 1,
                         [CLF_FORWARD_LOAD] = value[LOAD],
                         [CLF_FORWARD_HALOS] = value[HALOS],
                         [CLF_FORWARD_STRIP] = value[STRIP]}};
}

typedef struct launches {
    clf_forward_part part;
    clf_weight_stack weights;
    clf_merger merger;
    bool packs;
    double workspace_bytes;
} launches;

/* Of a work that has its tiling. False if there are none. A repair would read x as it is. */
static bool launches_of(const clf_problem *problem, const clf_forward_work *work,
                        const clf_config *config, launches *l) {
    const clf_problem *p = &work->pass->forward;
    const clf_tc_tiling *t = &work->tiling;
    clf_config forward = forward_config(config);
    l->packs = !clf_weight_stack_of(work->pass, t, CLF_RAW_ROWS, &l->weights);
    if (l->packs) {
        forward.value[CLF_FORWARD_WEIGHTS] = CLF_PACKED_ROWS;
        clf_weight_stack_of(work->pass, t, CLF_PACKED_ROWS, &l->weights);
    }
    l->workspace_bytes = l->packs ? clf_packed_weight_bytes(p, t) : 0;
    clf_forward_part parts[CLF_FORWARD_MOST_PARTS];
    if (clf_forward_repairs(work, &forward) || !clf_forward_stays_accurate(p, t, 1) ||
        !clf_forward_parts_of(work, &forward, parts) ||
        !clf_is_modest_workspace(p, l->workspace_bytes))
        return false;
    l->part = *parts;
    return parts->tiles <= CLF_TC_LARGEST_COUNT &&
           clf_merger_of(problem, work, config->value[POSITIONS], &l->workspace_bytes,
                         &l->merger) &&
           clf_is_modest_workspace(p, l->workspace_bytes);
}

static void offer_tile(const clf_problem *problem, const clf_forward_work *work, clf_config config,
                       clf_candidates *candidates) {
    launches l;
    if (launches_of(problem, work, &config, &l))
        clf_offer(candidates, (clf_candidate){.config = config,
                                              .seconds = clf_forward_seconds(work, &l.part, 1) +
                                                         clf_merger_seconds(work->gpu, &l.merger),
                                              .workspace_bytes = (size_t)l.workspace_bytes});
}

static void offer_load(const clf_problem *problem, clf_forward_work work, clf_tc_load load,
                       clf_candidates *candidates) {
#define LISTED(positions, channels) {positions, channels},
    static const int32_t tiles[][2] = {CLF_FUSED_TILES(LISTED)};
    for (int positions = 128; positions <= 256; positions *= 2) {
        clf_config shape = {{[CLF_FORWARD_POSITIONS] = positions, [CLF_FORWARD_LOAD] = load}};
        if (!clf_forward_shape(&work, &shape))
            continue;
        int widest = 0;
        for (size_t i = 0; i < CLF_COUNT(tiles); i++) {
            if (tiles[i][0] != positions || widest >= work.pass->forward.out_channels)
                continue;
            widest = tiles[i][1];
            offer_tile(problem, &work,
                       (clf_config){{positions, widest, load, shape.value[CLF_FORWARD_HALOS],
                                     shape.value[CLF_FORWARD_STRIP]}},
                       candidates);
        }
    }
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    clf_pass pass;
    const char *obstacle = clf_why_not_engine(clf_gpu_of(device), &clf_wgmma_engine, problem);
    if (obstacle || (obstacle = clf_fused_pass_of(problem, &pass)))
        return obstacle;
    clf_tc_load best = clf_fused_best_load(problem, &pass);
    const clf_tc_load loads[] = {best, CLF_TC_COPY};
    for (int i = 0; i <= (best == CLF_TC_TMA_ROWS); i++)
        offer_load(problem, work_of(device, problem, &pass, loads[i]), loads[i], candidates);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    return 2 * candidate->config.value[POSITIONS] + candidate->config.value[CHANNELS];
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_config *config = &plan->candidate.config;
    clf_pass pass;
    launches l;
    clf_config forward = forward_config(config);
    clf_fused_pass_of(&plan->problem, &pass);
    const clf_problem *p = &pass.forward;
    clf_forward_work work =
        work_of(plan->device, &plan->problem, &pass, (clf_tc_load)config->value[LOAD]);
    clf_forward_tile(&work, &forward);
    if (!launches_of(&plan->problem, &work, config, &l))
        return clf_fail(CLF_UNSUPPORTED, "the tile does not suit the fused kernel");
    clf_launcher_describe(&work, &l.part, &l.weights, &self->launcher);
    self->x = clf_source_of(p, &work.tiling, config->value[POSITIONS]);
    self->input = clf_fused_input_of(&plan->problem, &pass);
    self->w_offset = l.weights.start * clf_dtype_size(p->dtype);
    self->merger = l.merger;
    CLF_TRY(clf_merger_build(gpu, &self->merger));
    if (l.packs)
        CLF_TRY(clf_packer_build(gpu, &pass, &work.tiling, &self->packer));
    char name[32];
    snprintf(name, sizeof name, "fused_%dx%d", config->value[POSITIONS], config->value[CHANNELS]);
    CLF_TRY(clf_tc_kernel(gpu, "fused", clf_tc_type_name(p), name, &self->launcher.kernel));
    return clf_tc_check(plan, config, variant_of);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_fused k = self->input;
    k.forward = self->launcher.parameters;
    k.partials = clf_merger_partials(&self->merger, operands->workspace);
    clf_gpu_launch launch = self->launcher.launch;
    launch.parameters = &k;
    launch.parameter_bytes = sizeof k;
    clf_forward_tensors(&plan->problem, operands, launch.buffers);
    clf_buffer *w = &launch.buffers[CLF_W];
    w->offset += self->w_offset;
    if (self->packer.kernel) {
        CLF_TRY(clf_packer_run(gpu, &self->packer, *w, operands->workspace, operands->stream));
        *w = operands->workspace;
    }
    CLF_TRY(clf_launcher_aim(gpu, &self->launcher, &self->x, launch.buffers, &k.forward));
    clf_fused_aim(&plan->problem, operands, &k);
    CLF_TRY(gpu->ops->launch(gpu, self->launcher.kernel, &launch, operands->stream));
    return clf_merger_run(gpu, &self->merger, operands);
}

const clf_solver clf_wgmma_fused_solver = {
    .name = "wgmma-fused",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"positions", "channels", "load", "halos", "strip"},
    .config_words = {"tiles of # pixels", "# channels", "gathered|cp.async|TMA by rows",
                     "|halo in height|halo in width|halo on both axes", "|strips of # columns"},
    .accepts = {CLF_KIND_FUSED, CLF_FLOAT_DTYPES, CLF_FUSED_FEATURES | CLF_FEATURE_SCALING},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
