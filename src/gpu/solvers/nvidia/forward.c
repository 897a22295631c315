/* Forward and backward-data as an implicit GEMM on tensor cores, straight from the caller's layout:
 * with wgmma on Hopper, and with mma.sync from sm_80 on. The workspace holds weights that must be
 * rearranged, and then the input if it is unfolded. */
#include "gpu/solvers/nvidia/forward.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/plan.h"
#include "gpu/kernels/nvidia/forward_tiles.h"
#include "gpu/solvers/nvidia/solvers.h"
#include "gpu/solvers/nvidia/tensor_map.h"
#include "gpu/solvers/nvidia/unfold.h"
#include "gpu/solvers/nvidia/weights.h"

#include <math.h>
#include <stdio.h>

typedef struct state {
    clf_tc_forward parameters;
    clf_mapping weight_mapping, x_mapping, y_mapping;
    clf_gpu_launch launch;
    clf_gpu_kernel *kernel;
    clf_packer packer;
    clf_unfolder unfolder;
    int64_t w_offset, unfolded_offset; /* bytes */
    bool hopper;
} state;

static clf_tc_epilogue epilogue_of(const clf_epilogue *e) {
    clf_tc_epilogue own = {e->alpha,
                           e->beta,
                           e->residual_scale,
                           -INFINITY,
                           INFINITY,
                           e->activation,
                           e->beta != 0 || e->residual || e->activation != CLF_ACTIVATION_NONE};
    if (e->activation == CLF_RELU || e->activation == CLF_CLAMP)
        own.clamp_min = e->clamp_min;
    if (e->activation == CLF_CLAMP)
        own.clamp_max = e->clamp_max;
    return own;
}

static void describe_tiles(const clf_pass *pass, const clf_tiling *t, const int32_t *value,
                           clf_tc_forward *k) {
    const clf_problem *p = &pass->forward;
    k->in = clf_input_of(p, t);
    k->phases = pass->phases;
    k->phases.skips =
        clf_share_of_taps(pass, t, value[CLF_FORWARD_CHANNELS], value[CLF_FORWARD_SPLITS]) < 1;
    k->y = clf_tc_strides_of(&p->y);
    k->residual = clf_tc_strides_of(&p->residual);
    k->epilogue = epilogue_of(&p->epilogue);
    k->out_channels = (int32_t)p->out_channels;
    k->channel_tiles = clf_divisor_of(clf_ceil_div(p->out_channels, value[CLF_FORWARD_CHANNELS]));
    k->position_tiles = clf_divisor_of(clf_ceil_div(t->positions, value[CLF_FORWARD_POSITIONS]));
    k->splits = clf_divisor_of(value[CLF_FORWARD_SPLITS]);
    k->tiles = (int32_t)(p->groups * k->channel_tiles.value * k->position_tiles.value);
    k->store = clf_best_store(pass, t);
}

static void describe_weights(const clf_problem *p, const clf_tiling *tiling,
                             const clf_config *config, state *self) {
    clf_tc_forward *k = &self->parameters;
    clf_weight_rows rows;
    if (config->value[CLF_FORWARD_PACKS]) {
        rows = clf_packed_weight_rows(p, tiling);
        k->weight_tap_step = (int32_t)tiling->taps;
    } else {
        clf_raw_weight_rows(p, tiling, &rows);
        k->weight_channel_step = (int32_t)clf_row_elements(p);
    }
    k->w_outer = rows.stride[1];
    k->w_tap = rows.stride[2];
    k->w_group = rows.stride[3];
    self->weight_mapping = clf_mapping_of(clf_tc_math_of(p), rows.size, rows.stride,
                                          config->value[CLF_FORWARD_CHANNELS]);
}

static void describe_launch(const clf_gpu *gpu, const clf_forward_memory *memory, state *self) {
    clf_tc_forward *k = &self->parameters;
    k->slab_stages = memory->slab_stages;
    k->weight_stages = memory->weight_stages;
    k->slab_bytes = memory->slab_bytes;
    k->slab_offset = memory->slab_offset;
    k->staging_offset = memory->staging_offset;
    k->barrier_offset = memory->barrier_offset;
    /* A cluster takes one tile; single blocks stay for many. */
    uint32_t splits = k->splits.value;
    int64_t blocks = splits > 1 ? k->tiles * splits : clf_min(k->tiles, gpu->device.threads);
    self->launch = (clf_gpu_launch){.blocks = {(uint32_t)blocks, 1, 1},
                                    .threads = self->hopper ? CLF_WGMMA_THREADS : CLF_MMA_THREADS,
                                    .shared_bytes = (uint32_t)memory->total,
                                    .cluster = splits,
                                    .starts_early = true,
                                    .buffer_count = CLF_ROLES,
                                    .parameter_bytes = sizeof *k};
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_config *config = &plan->candidate.config;
    const int32_t *value = config->value;
    int positions = value[CLF_FORWARD_POSITIONS];
    clf_pass pass;
    clf_pass_of(&plan->problem, &pass);
    const clf_problem *p = &pass.forward;
    clf_tiling tiling = clf_tiling_of(p, (clf_tc_load)value[CLF_FORWARD_LOAD],
                                      value[CLF_FORWARD_HALOS], value[CLF_FORWARD_STRIP]);
    clf_forward_memory memory;
    self->hopper = plan->candidate.solver == &clf_wgmma_solver;
    clf_forward_memory_of(gpu, self->hopper, &pass, &tiling, clf_slab_slots(p, &tiling, positions),
                          config, &memory);
    if (memory.staging_batch)
        self->parameters.boxes =
            clf_boxes_of(&pass, &tiling, positions, memory.staging_batch, &self->y_mapping);
    self->w_offset = pass.w_offset * clf_dtype_size(p->dtype);
    self->x_mapping = clf_input_mapping(p, &tiling, positions);
    describe_tiles(&pass, &tiling, value, &self->parameters);
    describe_weights(p, &tiling, config, self);
    describe_launch(gpu, &memory, self);

    if (value[CLF_FORWARD_PACKS])
        CLF_TRY(clf_packer_build(gpu, &pass, &tiling, &self->packer));
    if (value[CLF_FORWARD_UNFOLDS]) {
        clf_problem unfolded = clf_unfolded_problem(p, &tiling);
        self->x_mapping =
            clf_input_mapping(&unfolded, &(clf_tiling){.load = CLF_TC_TMA_PIXELS}, positions);
        self->parameters.in.load = CLF_TC_TMA_PIXELS;
        self->unfolded_offset =
            (int64_t)plan->candidate.workspace_bytes - (int64_t)clf_unfolded_bytes(p, &tiling);
        CLF_TRY(clf_unfolder_build(gpu, p, &tiling, &self->unfolder));
    }
    char name[32];
    snprintf(name, sizeof name, "forward_%dx%d", positions, value[CLF_FORWARD_CHANNELS]);
    CLF_TRY(clf_tc_kernel(gpu, plan->candidate.solver->name, clf_tc_math_name(clf_tc_math_of(p)),
                          name, &self->kernel));
    return clf_tc_check(plan, clf_forward_variant);
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    const state *self = plan->state;
    return clf_packer_run((clf_gpu *)plan->device, &self->packer,
                          clf_buffer_at(raw, self->w_offset), packed, stream);
}

static bool is_aligned(clf_buffer buffer, int64_t bytes) {
    return (uintptr_t)clf_address(buffer) % (uintptr_t)bytes == 0;
}

/* Plans do not know their pointers, so misaligned ones fall back to slower moves here. */
static clf_status fit_to_pointers(const clf_gpu *gpu, const state *self, const clf_buffer *tensor,
                                  clf_tc_forward *k) {
    while (!is_aligned(tensor[CLF_Y], k->store.run_bytes))
        k->store.run_bytes /= 2;
    if (k->store.run_bytes < 16)
        k->boxes.batch = 0;
    if (k->boxes.batch)
        CLF_TRY(clf_encode_map(gpu, &self->y_mapping, clf_address(tensor[CLF_Y]), &k->y_map));
    k->weights_aligned = is_aligned(tensor[CLF_W], 16);
    if (k->weights_aligned && self->hopper)
        CLF_TRY(
            clf_encode_map(gpu, &self->weight_mapping, clf_address(tensor[CLF_W]), &k->weight_map));
    return clf_fit_input_to_pointer(gpu, &self->x_mapping, tensor[CLF_X], &k->in,
                                    self->hopper ? &k->x_map : NULL);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_gpu_launch launch = self->launch;
    clf_buffer *tensor = launch.buffers;
    for (clf_role role = 0; role < CLF_ROLES; role++)
        if (clf_problem_uses(&plan->problem, role))
            tensor[role] = operands->tensor[role];
    if (plan->problem.direction == CLF_BACKWARD_DATA) {
        tensor[CLF_X] = operands->tensor[CLF_Y];
        tensor[CLF_Y] = operands->tensor[CLF_X];
    }
    if (!self->packer.kernel) {
        tensor[CLF_W].offset += self->w_offset;
    } else if (!plan->problem.packed) {
        CLF_TRY(pack(plan, tensor[CLF_W], operands->workspace, operands->stream));
        tensor[CLF_W] = operands->workspace;
    }
    if (self->unfolder.kernel) {
        clf_buffer unfolded = clf_buffer_at(operands->workspace, self->unfolded_offset);
        CLF_TRY(clf_unfolder_run(gpu, &self->unfolder, tensor[CLF_X], unfolded, operands->stream));
        tensor[CLF_X] = unfolded;
    }
    clf_tc_forward parameters = self->parameters;
    CLF_TRY(fit_to_pointers(gpu, self, tensor, &parameters));
    launch.parameters = &parameters;
    return gpu->ops->launch(gpu, self->kernel, &launch, operands->stream);
}

static const char *offer_wgmma(const clf_device *device, const clf_problem *problem,
                               clf_candidates *candidates) {
    if (clf_gpu_of(device)->capability != 90)
        return "needs CUDA and a Hopper GPU";
    return clf_forward_offer(clf_gpu_of(device), true, problem, candidates);
}

static const char *offer_mma(const clf_device *device, const clf_problem *problem,
                             clf_candidates *candidates) {
    return clf_forward_offer(clf_gpu_of(device), false, problem, candidates);
}

#define FORWARD_SOLVER(own_name, own_offer)                                                        \
    {                                                                                              \
        .name = (own_name), .family = "tensor-core", .version = 1, .ranks_closely = true,          \
        .config_names = {"positions", "channels", "splits", "load",                                \
                         "halos",     "strip",    "packs",  "unfolds"},                            \
        .offer = (own_offer), .build = build, .state_bytes = sizeof(state), .pack = pack,          \
        .run = run                                                                                 \
    }

const clf_solver clf_wgmma_solver = FORWARD_SOLVER("wgmma", offer_wgmma);
const clf_solver clf_mma_solver = FORWARD_SOLVER("mma", offer_mma);
