/* The weight gradient on tensor cores. The sum over positions is split among blocks, whose partial
 * results a second kernel adds in a fixed order. The workspace holds any copies of x and dy, and
 * then those results. */
#include "gpu/nvidia/gradient.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/im2col.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/nvidia/tensor_map.h"

#include <stdio.h>

enum { BARRIER_BYTES = 16 * CLF_TC_MOST_GRADIENT_STAGES };

typedef struct input {
    clf_source source;
    clf_im2col copier;
    int64_t copied_bytes;
} input;

typedef struct state {
    clf_tc_gradient parameters;
    clf_adder adder;
    input x, dy;
    uint32_t shared_bytes;
    clf_gpu_kernel *sum_products;
} state;

static clf_status build_input(clf_gpu *gpu, const clf_tc_factor *f, input *in) {
    in->source = clf_source_of(&f->problem, &f->tiling, (int)clf_row_elements(&f->problem));
    if (f->is_transposed)
        clf_round_to_tf32(&in->source.mapping);
    in->source.words_reach &= !f->is_transposed;
    in->copied_bytes = (int64_t)f->copied_bytes;
    return in->copied_bytes ? clf_im2col_build(gpu, &f->source, &f->source_tiling, &in->copier)
                            : CLF_OK;
}

static void describe_products(const clf_gpu *gpu, const clf_tc_factor *x, const clf_tc_factor *dy,
                              const int32_t *value, state *self) {
    const clf_problem *p = &x->problem;
    int64_t row = clf_row_elements(p);
    int32_t x_slabs = value[CLF_GRADIENT_X_SLABS];
    int32_t dy_slabs = value[CLF_GRADIENT_DY_SLABS];
    int64_t stage_bytes = (x_slabs + dy_slabs) * row * CLF_TC_ROW_BYTES;
    int64_t stages =
        clf_min((gpu->max_shared_bytes - BARRIER_BYTES) / stage_bytes, CLF_TC_MOST_GRADIENT_STAGES);
    /* Unaligned loads wait on the level 1 cache, which gets what shared memory leaves. */
    if (clf_gathers(&x->tiling) || clf_gathers(&dy->tiling))
        stages = clf_min(stages, 3);
    else if (x->tiling.copies_words || dy->tiling.copies_words ||
             (dy->is_transposed && dy->tiling.load == CLF_TC_COPY))
        stages = clf_min(stages, clf_max(gpu->max_shared_bytes * 6 / 7 / stage_bytes, 3));
    self->shared_bytes = (uint32_t)(stages * stage_bytes + BARRIER_BYTES);
    self->parameters = (clf_tc_gradient){
        .x = clf_input_of(p, &x->tiling),
        .dy = clf_input_of(&dy->problem, &dy->tiling),
        .row_tiles = clf_tc_divisor_of(clf_ceil_div(x->tiling.slabs, x_slabs)),
        .channel_tiles = clf_tc_divisor_of(clf_ceil_div(dy->tiling.slabs, dy_slabs)),
        .groups = clf_tc_divisor_of(p->groups),
        .image_positions = (int32_t)clf_volume(p->out),
        .x_slabs = x_slabs,
        .dy_slabs = dy_slabs,
        .stages = (int32_t)stages,
        .x_warps = clf_warps_for_x(gpu, x, dy, x_slabs, dy_slabs),
        .rows = (int32_t)(x->tiling.slabs * row),
        .out_channels = (int32_t)p->out_channels,
        .sums = (int32_t)(p->groups * p->out_channels * x->tiling.slabs * row)};
}

static int tiles_to_a_warp_group(const int32_t *value) {
    return value[CLF_GRADIENT_X_SLABS] * value[CLF_GRADIENT_DY_SLABS] / 2;
}

static int variant_of(const clf_candidate *candidate) {
    const int32_t *value = candidate->config.value;
    /* From 1 to 4 for 16-bit types, and from 4 to 7 for TF32. */
    int kernel = (int)clf_min(tiles_to_a_warp_group(value), 3 + value[CLF_GRADIENT_DY_SLABS]);
    return 2 * (candidate->solver == &clf_wgmma_gradient_solver) * kernel +
           (value[CLF_GRADIENT_COPIES_X] || value[CLF_GRADIENT_COPIES_DY]);
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_problem *p = &plan->problem;
    const int32_t *value = plan->candidate.config.value;
    const clf_tc_engine *engine =
        plan->candidate.solver == &clf_wgmma_gradient_solver ? &clf_wgmma_engine : &clf_mma_engine;
    clf_tc_factor x =
        clf_x_factor(p, engine, value[CLF_GRADIENT_FLAT], value[CLF_GRADIENT_COPIES_X]);
    clf_tc_factor dy = clf_dy_factor(p, engine, value[CLF_GRADIENT_COPIES_DY]);
    describe_products(gpu, &x, &dy, value, self);
    CLF_TRY(build_input(gpu, &x, &self->x));
    CLF_TRY(build_input(gpu, &dy, &self->dy));
    self->parameters.windows_are_deep = self->x.source.mapping.rank == CLF_MOST_MAP_AXES;
    char name[32] = "sum_products";
    if (clf_uses(engine, CLF_WGMMA))
        snprintf(name, sizeof name, "sum_products_%d",
                 dy.is_transposed ? value[CLF_GRADIENT_DY_SLABS] : tiles_to_a_warp_group(value));
    CLF_TRY(clf_tc_kernel(gpu, engine->gradient_modules, clf_tc_math_name(clf_tc_math_of(p)), name,
                          &self->sum_products));
    int64_t tap_rows =
        x.tiling.load == CLF_TC_FLAT ? 0 : x.tiling.channel_blocks * clf_row_elements(p);
    CLF_TRY(clf_adder_build(gpu, &x.problem, self->parameters.rows, (int32_t)tap_rows,
                            value[CLF_GRADIENT_SPLITS], &self->adder));
    return clf_tc_check(plan, &plan->candidate.config, variant_of);
}

/* Moves `workspace` past the copy, if there is one. */
static clf_status copy_input(clf_gpu *gpu, const input *in, clf_buffer *tensor,
                             clf_buffer *workspace, void *stream) {
    if (!in->copied_bytes)
        return CLF_OK;
    CLF_TRY(clf_im2col_run(gpu, &in->copier, *tensor, *workspace, stream));
    *tensor = *workspace;
    workspace->offset += in->copied_bytes;
    return CLF_OK;
}

/* The pointers decide whether any planes are loaded, and so how positions fall into steps. */
static void count_steps(const clf_problem *p, int32_t splits, clf_tc_gradient *k) {
    bool has_planes = k->x.load == CLF_TC_PLANES || k->dy.load == CLF_TC_PLANES;
    k->steps = (int32_t)clf_gradient_steps(p, has_planes);
    k->image_steps = clf_tc_divisor_of(has_planes ? k->steps / p->batch : k->steps);
    bool has_slots = k->x.load != CLF_TC_PLANES || k->dy.load != CLF_TC_PLANES;
    k->last_positions =
        has_planes && has_slots ? k->image_positions % (int32_t)clf_row_elements(p) : 0;
    k->split_steps = (int32_t)clf_ceil_div(k->steps, splits);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    void *stream = operands->stream;
    clf_buffer x = operands->tensor[CLF_X];
    clf_buffer dy = operands->tensor[CLF_Y];
    clf_buffer workspace = operands->workspace;
    clf_tc_gradient k = self->parameters;
    CLF_TRY(copy_input(gpu, &self->x, &x, &workspace, stream));
    CLF_TRY(copy_input(gpu, &self->dy, &dy, &workspace, stream));
    CLF_TRY(clf_fit_input_to_pointer(gpu, &self->x.source, x, &k.x, &k.x_map));
    CLF_TRY(clf_fit_input_to_pointer(gpu, &self->dy.source, dy, &k.dy, &k.dy_map));
    count_steps(&plan->problem, self->adder.parameters.splits, &k);
    uint32_t tiles = k.row_tiles.value * k.channel_tiles.value * k.groups.value;
    clf_gpu_launch products = {.blocks = {tiles * (uint32_t)self->adder.parameters.splits, 1, 1},
                               .threads = CLF_TC_GRADIENT_THREADS,
                               .shared_bytes = self->shared_bytes,
                               .starts_early = true,
                               .buffer_count = 3,
                               .buffers = {x, dy, workspace},
                               .parameters = &k,
                               .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->sum_products, &products, stream));
    return clf_adder_run(gpu, &self->adder, workspace, operands->tensor[CLF_W], stream);
}

static const char *offer_wgmma(const clf_device *device, const clf_problem *problem,
                               clf_candidates *candidates) {
    return clf_gradient_offer(clf_gpu_of(device), &clf_wgmma_engine, problem, candidates);
}

static const char *offer_mma(const clf_device *device, const clf_problem *problem,
                             clf_candidates *candidates) {
    return clf_gradient_offer(clf_gpu_of(device), &clf_mma_engine, problem, candidates);
}

#define GRADIENT_SOLVER(own_name, own_offer)                                                       \
    {                                                                                              \
        .name = (own_name), .family = "tensor-core", .version = 2, .ranks_closely = true,          \
        .config_names = {"x_slabs", "dy_slabs", "splits", "flat", "copies_x", "copies_dy"},        \
        .config_words = {"tiles of # slabs of x",      "# of dy",                                  \
                         "||the sum in # parts",       "|channels and taps flattened",             \
                         "|x copied to channels-last", "|dy copied to channels-last"},             \
        .accepts = CLF_CONVOLUTIONS, .offer = (own_offer), .build = build,                         \
        .state_bytes = sizeof(state), .run = run                                                   \
    }

const clf_solver clf_wgmma_gradient_solver = GRADIENT_SOLVER("wgmma-gradient", offer_wgmma);
const clf_solver clf_mma_gradient_solver = GRADIENT_SOLVER("mma-gradient", offer_mma);
