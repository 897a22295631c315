/* Forward, backward-data and fused forward passes of TF32 layers in float16 (kernels/halved.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/fused/layer.h"
#include "gpu/nvidia/halved/plan.h"
#include "gpu/nvidia/launcher.h"
#include "gpu/nvidia/solvers.h"

#include <stdio.h>
#include <string.h>

typedef struct state {
    clf_launcher halved, redo;
    clf_source x;
    clf_halving halving;
    clf_fused input;
    clf_merger merger;
    clf_gpu_kernel *filters, *summary;
    int64_t w_offset; /* bytes */
    int32_t filter_bytes;
    bool has_quads; /* in x */
} state;

static bool is_fused(const clf_problem *problem) { return problem->kind == CLF_KIND_FUSED; }

static const char *pass_of(const clf_problem *problem, clf_pass *pass) {
    if (!is_fused(problem))
        return clf_pass_of(problem, pass);
    return problem->fused.parts[0] || problem->fused.padding ? "takes one part, padded with zeros"
                                                             : clf_fused_pass_of(problem, pass);
}

static void offer_tile(const clf_gpu *gpu, const clf_problem *problem, const clf_pass *pass,
                       clf_config config, clf_candidates *candidates) {
    clf_forward_work work = {gpu, pass, .engine = &clf_wgmma_engine};
    clf_config forward = clf_halved_forward_config(pass, &config);
    if (!clf_forward_shape(&work, &forward))
        return;
    config.value[CLF_HALVED_HALOS] = forward.value[CLF_FORWARD_HALOS];
    config.value[CLF_HALVED_STRIP] = forward.value[CLF_FORWARD_STRIP];
    clf_halved_plan plan;
    if (clf_halved_plan_of(gpu, problem, pass, &config, &plan))
        clf_offer(candidates, (clf_candidate){.config = config,
                                              .seconds = clf_halved_seconds(&plan),
                                              .workspace_bytes = (size_t)plan.workspace_bytes});
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
#define LISTED(positions, channels) {{positions, channels}},
    static const clf_config tiles[] = {CLF_HALVED_TILES(LISTED)};
    const clf_gpu *gpu = clf_gpu_of(device);
    clf_pass pass;
    if (p->math != CLF_MATH_TF32)
        return "is only for tf32 math";
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, p);
    if (!obstacle)
        obstacle = pass_of(p, &pass);
    if (obstacle)
        return obstacle;
    if (pass.forward.groups > 1 || clf_lacks_taps(&pass))
        return "takes one group, and backward-data only with a filter that its stride divides";
    if (clf_is_outdone(candidates, clf_halved_least_seconds(gpu, &pass)))
        return NULL;
    for (size_t i = 0; i < CLF_COUNT(tiles); i++)
        if (tiles[i].value[CLF_HALVED_CHANNELS] < 2 * clf_max(pass.forward.out_channels, 128))
            offer_tile(gpu, p, &pass, tiles[i], candidates);
    return NULL;
}

static clf_halving halving_of(const clf_halved_plan *plan) {
    const clf_pass *pass = plan->work.pass;
    const clf_problem *p = &pass->forward;
    return (clf_halving){plan->at,
                         {0},
                         clf_tc_strides_of(&p->x),
                         clf_tc_strides_of(&p->w),
                         clf_flat_order(p),
                         pass->phases.order,
                         {pass->phase_stride[0], pass->phase_stride[1], pass->phase_stride[2]},
                         (int32_t)p->batch,
                         (int32_t)p->in_channels,
                         {(int32_t)p->in[0], (int32_t)p->in[1], (int32_t)p->in[2]},
                         (int32_t)p->out_channels,
                         (int32_t)plan->work.tiling.taps,
                         (int32_t)plan->part.tiles,
                         p->w.channel == 1 ? 1 : (int32_t)plan->work.tiling.taps,
                         p->w.channel == 1 ? (int32_t)p->in_channels : 1,
                         clf_filters_are_runs(pass)};
}

/* Its slabs and weights are those of the same layer in float16. */
static void describe_launchers(const clf_halved_plan *plan, state *self) {
    clf_weight_stack weights;
    clf_weight_stack_of(plan->work.pass, &plan->work.tiling, CLF_PACKED_ROWS, &weights);
    clf_launcher_describe(&plan->work, &plan->part, &weights, &self->redo);
    self->x = clf_source_of(&plan->work.pass->forward, &plan->work.tiling,
                            plan->part.config.value[CLF_FORWARD_POSITIONS]);
    clf_pass pass = *plan->work.pass;
    clf_forward_work work = plan->work;
    clf_config config = plan->part.config;
    pass.forward.dtype = CLF_FLOAT16;
    work.pass = &pass;
    config.value[CLF_FORWARD_LOAD] = CLF_TC_GATHER;
    clf_forward_tile(&work, &config);
    clf_weight_stack_of(&pass, &work.tiling, CLF_PACKED_ROWS, &weights);
    self->halved = self->redo;
    self->halved.parameters.in = clf_input_of(&pass.forward, &work.tiling);
    clf_describe_weights(&pass.forward, &weights, &config, &self->halved);
}

static int variant_of(const clf_candidate *candidate) {
    const int32_t *value = candidate->config.value;
    return 2 * value[CLF_HALVED_POSITIONS] + value[CLF_HALVED_CHANNELS];
}

static clf_status load_kernel(const clf_plan *plan, const char *family, clf_launcher *launcher) {
    const int32_t *value = plan->candidate.config.value;
    char name[32];
    snprintf(name, sizeof name, "%s_%dx%d", family, value[CLF_HALVED_POSITIONS],
             value[CLF_HALVED_CHANNELS]);
    return clf_tc_kernel((clf_gpu *)plan->device, family,
                         is_fused(&plan->problem) ? "fused" : "plain", name, &launcher->kernel);
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_pass pass;
    clf_halved_plan halved;
    pass_of(&plan->problem, &pass);
    clf_halved_plan_of(gpu, &plan->problem, &pass, &plan->candidate.config, &halved);
    describe_launchers(&halved, self);
    self->halving = halving_of(&halved);
    if (is_fused(&plan->problem))
        self->input = clf_fused_input_of(&plan->problem, &pass);
    self->merger = halved.merger;
    CLF_TRY(clf_merger_build(gpu, &self->merger));
    self->w_offset = pass.w_offset * (int64_t)sizeof(float);
    self->filter_bytes = halved.filter_bytes;
    self->has_quads = clf_halved_moves_quads(&halved);
    CLF_TRY(clf_tc_kernel(gpu, "halved", "prepare", "prepare_filters", &self->filters));
    CLF_TRY(clf_tc_kernel(gpu, "halved", "prepare", "prepare_summary", &self->summary));
    CLF_TRY(load_kernel(plan, "halved", &self->halved));
    CLF_TRY(load_kernel(plan, "redo", &self->redo));
    return clf_tc_check(plan, &plan->candidate.config, variant_of);
}

static clf_status prepare(const clf_plan *plan, const clf_buffer *tensor,
                          const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_halving k = self->halving;
    k.prologue = clf_aimed_prologue(&plan->problem, operands, self->input.prologue);
    clf_buffer w = clf_buffer_at(tensor[CLF_W], self->w_offset);
    k.has_quads &= clf_widest_move(w, 16) == 16;
    clf_gpu_launch launch = {.blocks = {(uint32_t)k.filters, 1, 1},
                             .threads = CLF_HALVED_FILTER_THREADS,
                             .shared_bytes = (uint32_t)self->filter_bytes,
                             .starts_early = true,
                             .buffer_count = 2,
                             .buffers = {w, operands->workspace},
                             .parameters = &k,
                             .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->filters, &launch, operands->stream));
    launch.blocks[0] = (uint32_t)k.at.channels / CLF_HALVED_CHECKED + 1;
    launch.threads = CLF_HALVED_SUMMARY_THREADS;
    launch.shared_bytes = sizeof(float[CLF_HALVED_SUMMARY_THREADS]);
    launch.buffers[0] = tensor[CLF_X];
    return gpu->ops->launch(gpu, self->summary, &launch, operands->stream);
}

static clf_status multiply(const clf_plan *plan, const clf_launcher *launcher, int32_t weights,
                           const clf_buffer *tensor, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_halved k = {self->input, self->halving.at,
                    launcher->parameters.barrier_offset + CLF_TC_BARRIER_BYTES,
                    self->has_quads && clf_widest_move(tensor[CLF_X], 16) == 16};
    k.fused.forward = launcher->parameters;
    k.fused.partials = clf_merger_partials(&self->merger, operands->workspace);
    clf_gpu_launch launch = launcher->launch;
    memcpy(launch.buffers, tensor, CLF_CONV_ROLES * sizeof *tensor);
    launch.buffers[CLF_W] = clf_buffer_at(operands->workspace, weights);
    launch.buffers[launch.buffer_count++] = operands->workspace;
    launch.parameters = &k;
    launch.parameter_bytes = sizeof k;
    CLF_TRY(clf_launcher_aim(gpu, launcher, &self->x, launch.buffers, &k.fused.forward));
    if (is_fused(&plan->problem))
        clf_fused_aim(&plan->problem, operands, &k.fused);
    return gpu->ops->launch(gpu, launcher->kernel, &launch, operands->stream);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_buffer tensor[CLF_CONV_ROLES];
    clf_forward_tensors(&plan->problem, operands, tensor);
    CLF_TRY(prepare(plan, tensor, operands));
    CLF_TRY(multiply(plan, &self->halved, self->halving.at.halved_weights, tensor, operands));
    CLF_TRY(multiply(plan, &self->redo, self->halving.at.rounded_weights, tensor, operands));
    return clf_merger_run((clf_gpu *)plan->device, &self->merger, operands);
}

#define HALVED_SOLVER(own_name, kind, features)                                                    \
    {                                                                                              \
        .name = (own_name), .family = "tensor-core", .version = 1,                                 \
        .config_names = {"positions", "channels", "halos", "strip"},                               \
        .config_words = {"tiles of # pixels", "# channels",                                        \
                         "|halo in height|halo in width|halo on both axes",                        \
                         "|strips of # columns"},                                                  \
        .accepts = {kind, 1 << CLF_FLOAT32,                                                        \
                    CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | (features)},                        \
        .offer = offer, .build = build, .state_bytes = sizeof(state), .run = run                   \
    }

const clf_solver clf_wgmma_halved_solver =
    HALVED_SOLVER("wgmma-halved", CLF_KIND_CONV, CLF_FEATURE_BACKWARD);
const clf_solver clf_wgmma_halved_fused_solver =
    HALVED_SOLVER("wgmma-halved-fused", CLF_KIND_FUSED, 0);
