/* Forward and backward-data as an implicit GEMM on tensor cores, straight from the caller's layout:
 * with wgmma on Hopper, and with mma.sync from sm_80 on. The workspace holds weights that must be
 * rearranged, and then either the unfolded input or the pieces of split sums. */
#include "gpu/nvidia/forward.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/plan.h"
#include "gpu/nvidia/im2col.h"
#include "gpu/nvidia/launcher.h"
#include "gpu/nvidia/repair.h"
#include "gpu/nvidia/solvers.h"

#include <stdio.h>
#include <string.h>

typedef struct state {
    /* The second runs the tail, or else adds up pieces. */
    clf_launcher part[CLF_FORWARD_MOST_PARTS];
    int parts;
    clf_source x;
    clf_packer packer;
    clf_im2col im2col;
    clf_repairer repairer;
    int64_t w_offset, scratch_offset; /* bytes */
    bool adds_pieces;
} state;

const clf_tc_engine *clf_forward_engine(const clf_solver *solver) {
    return solver == &clf_wgmma_solver ? &clf_wgmma_engine : &clf_mma_engine;
}

static clf_status build_part(const clf_plan *plan, const clf_forward_work *work,
                             const clf_forward_part *part, const clf_weight_stack *weights,
                             clf_launcher *self) {
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = part->config.value;
    int positions = value[CLF_FORWARD_POSITIONS];
    clf_launcher_describe(work, part, weights, self);
    char name[32];
    snprintf(name, sizeof name, "forward_%dx%d", positions, value[CLF_FORWARD_CHANNELS]);
    const char *family = value[CLF_FORWARD_WEIGHTS] == CLF_RAW_COLUMNS
                             ? "wgmma_columns"
                             : work->engine->forward_modules;
    CLF_TRY(clf_tc_kernel((clf_gpu *)plan->device, family, clf_tc_math_name(clf_tc_math_of(p)),
                          name, &self->kernel));
    return clf_tc_check(plan, &part->config, clf_forward_variant);
}

static clf_status build_input(clf_plan *plan, const clf_forward_work *work) {
    state *self = plan->state;
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = plan->candidate.config.value;
    if (!value[CLF_FORWARD_UNFOLDS]) {
        self->x = clf_source_of(p, &work->tiling, value[CLF_FORWARD_POSITIONS]);
        return CLF_OK;
    }
    clf_problem unfolded = clf_im2col_problem(p, &work->tiling);
    self->x = clf_source_of(&unfolded, &(clf_tc_tiling){.load = CLF_TC_TMA_PIXELS},
                            value[CLF_FORWARD_POSITIONS]);
    return clf_im2col_build((clf_gpu *)plan->device, p, &work->tiling, &self->im2col);
}

static clf_status build_adder(const clf_plan *plan, const clf_forward_work *work,
                              clf_launcher *self) {
    clf_forward_part pieces = clf_forward_pieces_of(work, &plan->candidate.config);
    clf_describe_tiles(work, &pieces, &self->parameters);
    self->launch = (clf_gpu_launch){
        .blocks = {(uint32_t)clf_ceil_div(pieces.tiles, CLF_TC_PIECE_ADDING_WARPS), 1, 1},
        .threads = 32 * CLF_TC_PIECE_ADDING_WARPS,
        .shared_bytes =
            CLF_TC_PIECE_ADDING_WARPS * CLF_TC_SUM_PIECE_POSITIONS * CLF_TC_WIDE_PIXEL_BYTES,
        .starts_early = true,
        .buffer_count = CLF_CONV_ROLES,
        .parameter_bytes = sizeof(clf_tc_forward)};
    return clf_tc_kernel((clf_gpu *)plan->device, "split_k_forward",
                         clf_tc_type_name(&work->pass->forward), "split_k_forward", &self->kernel);
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const int32_t *value = plan->candidate.config.value;
    clf_pass pass;
    clf_pass_of(&plan->problem, &pass);
    const clf_problem *p = &pass.forward;
    const clf_tc_engine *engine = clf_forward_engine(plan->candidate.solver);
    clf_forward_work work = {gpu, &pass, .engine = engine};
    clf_forward_tile(&work, &plan->candidate.config);
    self->scratch_offset = (int64_t)plan->candidate.workspace_bytes -
                           (int64_t)clf_forward_scratch_bytes(&work, &plan->candidate.config);
    CLF_TRY(build_input(plan, &work));

    clf_weight_form form = (clf_weight_form)value[CLF_FORWARD_WEIGHTS];
    clf_weight_stack weights;
    clf_weight_stack_of(&pass, &work.tiling, form, &weights);
    self->w_offset = weights.start * clf_dtype_size(p->dtype);
    if (form == CLF_PACKED_ROWS)
        CLF_TRY(clf_packer_build(gpu, &pass, &work.tiling, &self->packer));
    if (clf_forward_repairs(&work, &plan->candidate.config))
        CLF_TRY(clf_repairer_build(gpu, &plan->problem, &self->repairer));
    self->adds_pieces = clf_forward_adds_pieces(&work, &plan->candidate.config);
    if (self->adds_pieces)
        CLF_TRY(build_adder(plan, &work, &self->part[1]));

    clf_forward_part parts[CLF_FORWARD_MOST_PARTS];
    self->parts = clf_forward_parts_of(&work, &plan->candidate.config, parts);
    for (int i = 0; i < self->parts; i++)
        CLF_TRY(build_part(plan, &work, &parts[i], &weights, &self->part[i]));
    return CLF_OK;
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    const state *self = plan->state;
    return clf_packer_run((clf_gpu *)plan->device, &self->packer,
                          clf_buffer_at(raw, self->w_offset), packed, stream);
}

static clf_status launch_part(clf_gpu *gpu, const state *self, const clf_launcher *part,
                              const clf_buffer tensor[CLF_CONV_ROLES], void *stream) {
    clf_tc_forward parameters = part->parameters;
    CLF_TRY(clf_launcher_aim(gpu, part, &self->x, tensor, &parameters));
    clf_gpu_launch launch = part->launch;
    memcpy(launch.buffers, tensor, CLF_CONV_ROLES * sizeof *tensor);
    launch.parameters = &parameters;
    return gpu->ops->launch(gpu, part->kernel, &launch, stream);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_buffer tensor[CLF_CONV_ROLES];
    clf_forward_tensors(&plan->problem, operands, tensor);
    if (!self->packer.kernel) {
        tensor[CLF_W].offset += self->w_offset;
    } else if (!plan->candidate.packed_bytes) {
        CLF_TRY(pack(plan, tensor[CLF_W], operands->workspace, operands->stream));
        tensor[CLF_W] = operands->workspace;
    }
    clf_buffer scratch = clf_buffer_at(operands->workspace, self->scratch_offset);
    if (self->im2col.kernel) {
        CLF_TRY(clf_im2col_run(gpu, &self->im2col, tensor[CLF_X], scratch, operands->stream));
        tensor[CLF_X] = scratch;
    }
    clf_buffer result = tensor[CLF_Y];
    if (self->adds_pieces)
        tensor[CLF_Y] = scratch;
    for (int i = 0; i < self->parts; i++)
        CLF_TRY(launch_part(gpu, self, &self->part[i], tensor, operands->stream));
    if (self->adds_pieces) {
        tensor[CLF_X] = scratch;
        tensor[CLF_Y] = result;
        CLF_TRY(launch_part(gpu, self, &self->part[1], tensor, operands->stream));
    }
    return self->repairer.kernel
               ? clf_repairer_run(gpu, &self->repairer, tensor[CLF_BIAS], operands)
               : CLF_OK;
}

static const char *offer_wgmma(const clf_device *device, const clf_problem *problem,
                               clf_candidates *candidates) {
    return clf_forward_offer(clf_gpu_of(device), &clf_wgmma_engine, problem, candidates);
}

static const char *offer_mma(const clf_device *device, const clf_problem *problem,
                             clf_candidates *candidates) {
    return clf_forward_offer(clf_gpu_of(device), &clf_mma_engine, problem, candidates);
}

#define FORWARD_SOLVER(own_name, own_version, own_offer)                                           \
    {                                                                                              \
        .name = (own_name), .family = "tensor-core", .version = (own_version),                     \
        .ranks_closely = true,                                                                     \
        .config_names = {"positions", "channels", "splits",  "load", "halos",                      \
                         "strip",     "weights",  "unfolds", "tail"},                              \
        .config_words =                                                                            \
            {"tiles of # pixels",                                                                  \
             "# channels",                                                                         \
             "||the sum in # parts",                                                               \
             "gathered|cp.async|flat gather|TMA by pixels|whole planes|load #|TMA by rows",        \
             "|halo in height|halo in width|halo on both axes",                                    \
             "|strips of # columns",                                                               \
             "weights in rows|weights packed|weights in columns",                                  \
             "|im2col first",                                                                      \
             "|a tail of # channels"},                                                             \
        .accepts = CLF_CONVOLUTIONS, .offer = (own_offer), .build = build,                         \
        .state_bytes = sizeof(state), .pack = pack, .run = run                                     \
    }

const clf_solver clf_wgmma_solver = FORWARD_SOLVER("wgmma", 3, offer_wgmma);
const clf_solver clf_mma_solver = FORWARD_SOLVER("mma", 4, offer_mma);
