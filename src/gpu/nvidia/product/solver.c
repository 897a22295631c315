/* Layers as one matrix product (kernels/product.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/product/plan.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/nvidia/store.h"

#include <stdio.h>

typedef struct state {
    clf_product_plan plan;
    clf_gpu_kernel *kernel;
    clf_adder adder;
} state;

static void offer_config(const clf_gpu *gpu, const clf_problem *p, const clf_config *config,
                         clf_product_plan *plan, clf_candidates *candidates) {
    if (clf_product_tiles(gpu, p, config, plan))
        clf_offer(candidates, (clf_candidate){.config = *config,
                                              .seconds = clf_product_seconds(gpu, p, plan),
                                              .workspace_bytes = (size_t)clf_product_sum_bytes(
                                                  &plan->parameters)});
}

static void offer_tile(const clf_gpu *gpu, const clf_problem *p, int32_t rows, int32_t width,
                       clf_product_plan *plan, clf_candidates *candidates) {
    for (int32_t options = 0; options < 8; options++) {
        clf_config config = {{rows, width, options & 1, options >> 1 & 1, options >> 2, 1}};
        offer_config(gpu, p, &config, plan, candidates);
        config.value[CLF_PRODUCT_SPLITS] = clf_product_splits(gpu, p, &config, plan);
        if (config.value[CLF_PRODUCT_SPLITS] > 1)
            offer_config(gpu, p, &config, plan, candidates);
    }
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
#define LISTED(width) width,
    static const int32_t widths[] = {CLF_PRODUCT_WIDTHS(LISTED)};
    const clf_gpu *gpu = clf_gpu_of(device);
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, p);
    if (obstacle)
        return obstacle;
    if (p->direction == CLF_BACKWARD_BIAS || p->epilogue.beta != 0)
        return "takes no beta, and no bias gradient";
    if (p->epilogue.residual && !clf_residual_is_like_result(p))
        return "takes only a residual that is laid out as the result";
    clf_product_plan plan;
    obstacle = clf_product_matrices(p, &plan);
    if (obstacle)
        return obstacle;
    if (clf_is_outdone(candidates, clf_multiplying_seconds(gpu, &clf_wgmma_engine, p)))
        return NULL;
    for (size_t i = 0;
         i < CLF_COUNT(widths) && widths[i] < plan.parameters.columns + CLF_PRODUCT_PANEL; i++)
        for (int32_t rows = CLF_PRODUCT_PANEL; rows <= CLF_PRODUCT_MOST_ROWS(widths[i]) &&
                                               rows < plan.parameters.c.lines + CLF_PRODUCT_PANEL;
             rows += CLF_PRODUCT_PANEL)
            offer_tile(gpu, p, rows, widths[i], &plan, candidates);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    return candidate->config.value[CLF_PRODUCT_COLUMNS];
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_config *config = &plan->candidate.config;
    clf_product_matrices(&plan->problem, &self->plan);
    clf_product_tiles(gpu, &plan->problem, config, &self->plan);
    char name[32];
    snprintf(name, sizeof name, "product_%d", self->plan.width);
    CLF_TRY(clf_tc_kernel(gpu, "product", clf_tc_type_name(&plan->problem), name, &self->kernel));
    const clf_product *k = &self->plan.parameters;
    if (k->splits > 1)
        CLF_TRY(clf_adder_build(gpu, &plan->problem, k->columns, k->columns / k->c.images,
                                k->splits, &self->adder));
    return clf_tc_check(plan, config, variant_of);
}

static clf_mapping mapping_of(const clf_product_matrix *m, uint32_t rank, int64_t length,
                              int64_t lines) {
    const clf_map_axis axes[] = {{m->length, 1, length},
                                 {m->lines, m->line_stride, lines},
                                 {m->images, m->image_stride, 1},
                                 {1, 0, 1},
                                 {1, 0, 1}};
    return clf_exact_mapping(2, rank, axes);
}

static clf_status map(const clf_gpu *gpu, const clf_mapping *mapping, clf_buffer tensor,
                      clf_product_matrix *m) {
    m->is_mapped = clf_widest_move(tensor, 16) == 16;
    return m->is_mapped ? clf_encode_map(gpu, mapping, clf_address(tensor), &m->map) : CLF_OK;
}

static clf_status map_operand(const clf_gpu *gpu, const clf_product_plan *plan, clf_buffer tensor,
                              clf_product_matrix *m) {
    clf_mapping mapping = m->is_windows ? plan->windows : mapping_of(m, 4, CLF_PRODUCT_PANEL, 0);
    mapping.box[1] = (uint32_t)m->box_lines;
    return map(gpu, &mapping, tensor, m);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_product k = self->plan.parameters;
    clf_gpu_launch launch = {.blocks = {(uint32_t)self->plan.blocks, 1, 1},
                             .threads = 2 * (uint32_t)k.rows + CLF_PRODUCT_LOADING_THREADS,
                             .shared_bytes = (uint32_t)self->plan.shared_bytes,
                             .cluster = 1 + (uint32_t)k.pairs,
                             .starts_early = true,
                             .buffer_count = 5,
                             .parameters = &k,
                             .parameter_bytes = sizeof k};
    for (int i = 0; i < 3; i++)
        launch.buffers[i] = operands->tensor[self->plan.role[i]];
    if (plan->problem.epilogue.bias)
        launch.buffers[3] = operands->tensor[CLF_BIAS];
    clf_mapping chunks =
        mapping_of(&k.c, 5, CLF_PRODUCT_CHUNK(self->plan.width), CLF_PRODUCT_WARP_ROWS);
    CLF_TRY(map_operand(gpu, &self->plan, launch.buffers[0], &k.a));
    CLF_TRY(map_operand(gpu, &self->plan, launch.buffers[1], &k.b));
    CLF_TRY(map(gpu, &chunks, launch.buffers[2], &k.c));
    k.stores_runs &= k.c.is_mapped;
    k.stores_plainly &= k.c.is_mapped;
    if (plan->problem.epilogue.residual) {
        launch.buffers[4] = operands->tensor[CLF_RESIDUAL];
        CLF_TRY(map(gpu, &chunks, launch.buffers[4], &k.residual));
    }
    if (k.splits > 1)
        launch.buffers[2] = operands->workspace;
    CLF_TRY(gpu->ops->launch(gpu, self->kernel, &launch, operands->stream));
    return k.splits > 1 ? clf_adder_run(gpu, &self->adder, operands->workspace,
                                        operands->tensor[CLF_W], operands->stream)
                        : CLF_OK;
}

const clf_solver clf_wgmma_product_solver = {
    .name = "wgmma-product",
    .family = "tensor-core",
    .version = 3,
    .config_names = {"rows", "columns", "shares", "pairs", "keeps", "splits"},
    .config_words = {"tiles of # rows", "# columns", "|two blocks to a multiprocessor", "|in pairs",
                     "|one operand kept", "||the sum in # parts"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BIAS | CLF_FEATURE_RESIDUAL | CLF_FEATURE_CLAMP |
                    CLF_FEATURE_SILU | CLF_FEATURE_LEAKY_RELU | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
