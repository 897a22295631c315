/* Winograd's method (cpu/winograd/winograd.h), for plain layers and for fused ones. */
#include "base/error.h"
#include "core/dtype.h"
#include "core/fused/fused.h"
#include "core/plan.h"
#include "core/solvers/child.h"
#include "cpu/solvers.h"
#include "cpu/winograd/winograd.h"

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    return clf_winograd_offer(device, problem, NULL, candidates);
}

static clf_status build_layer(clf_plan *plan, const clf_problem *layer,
                              const clf_conv_desc *fused) {
    clf_nest nest;
    clf_nest_init(&nest, layer);
    clf_winograd_init(plan->state, clf_cpu_of(plan->device), &nest,
                      clf_winograd_choice_of(plan->candidate.config.value, fused));
    return CLF_OK;
}

static clf_status build(clf_plan *plan) { return build_layer(plan, &plan->problem, NULL); }

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    (void)stream;
    clf_winograd_pack(plan->state, clf_address(raw), clf_address(packed));
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const clf_winograd *self = plan->state;
    clf_nest_tensors tensors = clf_nest_tensors_of(&self->nest, &plan->problem, operands);
    clf_winograd_run(self, &tensors, clf_address(operands->workspace));
    return CLF_OK;
}

/* Staging costs little while it stays in the cores' caches, and leaves the layer any method. */
static bool spares_memory(const clf_device *device, const clf_problem *layer) {
    clf_view x = clf_problem_view(layer, CLF_X);
    clf_candidate plain;
    return clf_view_elements(&x) * clf_dtype_size(layer->dtype) >
               clf_cpu_of(device)->level2_bytes * device->threads &&
           clf_pick_children(device, layer, 1, &(int32_t){CLF_FASTEST_CHILD}, &plain) &&
           plain.solver == &clf_cpu_winograd_solver;
}

/* For layers on which its estimate is no guide, so that only a timing can choose it. */
static void offer_runner_up(const clf_device *device, const clf_problem *layer,
                            const clf_conv_desc *conv, clf_candidates *candidates) {
    clf_candidates own;
    clf_clear_candidates(&own, candidates->max_workspace);
    own.offering = candidates->offering;
    clf_winograd_offer(device, layer, conv, &own);
    if (!own.count)
        return;
    own.item[0].seconds = clf_fmax(own.item[0].seconds, 1.05 * candidates->item[0].seconds);
    clf_offer(candidates, own.item[0]);
}

static const char *offer_fused(const clf_device *device, const clf_problem *problem,
                               clf_candidates *candidates) {
    const clf_conv_desc *conv = &problem->fused;
    clf_problem layer;
    if (!clf_is_pointwise_fusion(conv) || conv->parts[0] || conv->padding ||
        conv->input_activation == CLF_SNAKE)
        return "takes no parts, other padding, upsampling, factor, image bias or Snake";
    if (clf_plain_problem(conv, &layer) != CLF_OK || clf_problem_sums_nothing(&layer))
        return "the sum is empty";
    if (!candidates->count || spares_memory(device, &layer))
        return clf_winograd_offer(device, &layer, conv, candidates);
    if (!candidates->only_leader)
        offer_runner_up(device, &layer, conv, candidates);
    return NULL;
}

static clf_status build_fused(clf_plan *plan) {
    clf_problem layer;
    CLF_TRY(clf_plain_problem(&plan->problem.fused, &layer));
    return build_layer(plan, &layer, &plan->problem.fused);
}

static clf_status run_fused(const clf_plan *plan, const clf_operands *operands) {
    clf_winograd own = *(const clf_winograd *)plan->state;
    own.scale = clf_address(clf_used_operand(&plan->problem, operands, CLF_SCALE));
    own.shift = clf_address(clf_used_operand(&plan->problem, operands, CLF_SHIFT));
    own.mean = clf_address(clf_used_operand(&plan->problem, operands, CLF_MEAN));
    own.inverse_deviation =
        clf_address(clf_used_operand(&plan->problem, operands, CLF_INVERSE_DEVIATION));
    clf_nest_tensors tensors = clf_nest_tensors_of(&own.nest, &own.nest.problem, operands);
    clf_winograd_run(&own, &tensors, clf_address(operands->workspace));
    return CLF_OK;
}

#define WINOGRAD_SOLVER                                                                            \
    .family = "winograd", .state_bytes = sizeof(clf_winograd),                                     \
    .config_names = {"row_points", "row_taps", "points", "taps", "prepare", "scratch"},            \
    .config_words = {"# points down",                                                              \
                     "# taps down",                                                                \
                     "# points across",                                                            \
                     "# taps across",                                                              \
                     "|weights transformed first",                                                 \
                     "# KiB of scratch"}

const clf_solver clf_cpu_winograd_solver = {
    WINOGRAD_SOLVER, .name = "winograd", .version = 4, .accepts = CLF_CONVOLUTIONS,
    .offer = offer,  .build = build,     .pack = pack, .run = run,
};

const clf_solver clf_cpu_winograd_fused_solver = {
    WINOGRAD_SOLVER,
    .name = "winograd-fused",
    .version = 1,
    .accepts = {CLF_KIND_FUSED, CLF_FLOAT_DTYPES, CLF_FUSED_FEATURES | CLF_FEATURE_SCALING},
    .offer = offer_fused,
    .build = build_fused,
    .run = run_fused,
};
