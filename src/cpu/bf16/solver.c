/* Multiplies in bfloat16, with AMX or AVX-512 BF16: forward/forward.h and gradient/gradient.h. */
#include "core/plan.h"
#include "cpu/bf16/forward/forward.h"
#include "cpu/bf16/gradient/gradient.h"
#include "cpu/shared/cost.h"
#include "cpu/solvers.h"

enum { TURNS_PIXELS, PREPARES, BOX_PIXELS, IN_PLACE, FOLDS };

typedef union state {
    clf_bf16 forward;
    clf_bf16_gradient gradient;
} state;

static clf_bf16_choice choice_of(const clf_config *config) {
    const int32_t *value = config->value;
    return (clf_bf16_choice){value[TURNS_PIXELS], value[PREPARES], value[IN_PLACE], value[FOLDS]};
}

static const char *offer_forward(const clf_device *device, const clf_problem *p,
                                 clf_candidates *candidates) {
    bool is_forward = p->direction == CLF_FORWARD;
    int64_t channels = is_forward ? p->in_channels : p->out_channels;
    if ((double)channels * (double)clf_volume(p->filter) > CLF_BF16_MOST_TERMS)
        return "the sum is too long";
    const char *refusal = "the filter reaches too far";
    for (int bits = 0; bits < 16; bits++) {
        clf_config config = {{bits & 1, bits >> 1 & 1, 0, bits >> 2 & 1, bits >> 3}};
        clf_bf16_choice choice = choice_of(&config);
        if ((choice.prepares && p->packed) ||
            (choice.turns_pixels && (is_forward ? p->x : p->y).channel == 1))
            continue;
        clf_bf16 plan;
        double cycles = clf_bf16_init(&plan, clf_cpu_of(device), p, choice);
        if (cycles < 0)
            continue;
        refusal = NULL;
        clf_offer(candidates,
                  (clf_candidate){.config = config,
                                  .seconds = cycles / CLF_HERTZ,
                                  .workspace_bytes = clf_bf16_workspace(&plan),
                                  .packed_bytes = p->packed ? clf_bf16_weight_bytes(&plan) : 0});
    }
    return refusal;
}

static const char *offer_gradient(const clf_device *device, const clf_problem *p,
                                  clf_candidates *candidates) {
    const char *refusal = "the filter reaches too far";
    for (int folds = 0; folds <= 1; folds++) {
        for (int32_t pixels = 512; pixels <= 2048; pixels *= 2) {
            clf_bf16_gradient plan;
            double cycles = clf_bf16_gradient_init(&plan, clf_cpu_of(device), p, pixels, folds);
            if (cycles < 0)
                break;
            refusal = NULL;
            clf_offer(candidates,
                      (clf_candidate){.config.value = {[BOX_PIXELS] = pixels, [FOLDS] = folds},
                                      .seconds = cycles / CLF_HERTZ,
                                      .workspace_bytes = clf_bf16_gradient_workspace(&plan)});
            if (plan.boxes == 1)
                break;
        }
    }
    return refusal;
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    if (p->math == CLF_MATH_STRICT)
        return "flushes subnormals, which strict math does not allow";
    if (p->direction == CLF_FORWARD)
        return offer_forward(device, p, candidates);
    if (p->direction == CLF_BACKWARD_WEIGHTS)
        return offer_gradient(device, p, candidates);
    if (p->direction == CLF_BACKWARD_BIAS)
        return "takes no bias gradient";
    const char *why_not = clf_bf16_phases_objection(p);
    return why_not ? why_not : offer_forward(device, p, candidates);
}

static clf_status build(clf_plan *plan) {
    const int32_t *value = plan->candidate.config.value;
    const clf_cpu *cpu = clf_cpu_of(plan->device);
    state *s = plan->state;
    if (plan->problem.direction != CLF_BACKWARD_WEIGHTS)
        clf_bf16_init(&s->forward, cpu, &plan->problem, choice_of(&plan->candidate.config));
    else
        clf_bf16_gradient_init(&s->gradient, cpu, &plan->problem, value[BOX_PIXELS], value[FOLDS]);
    return CLF_OK;
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    (void)stream;
    clf_bf16_pack(plan->state, clf_address(raw), clf_address(packed));
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *s = plan->state;
    clf_direction direction = plan->problem.direction;
    bool is_gradient = direction == CLF_BACKWARD_WEIGHTS;
    clf_nest_tensors tensors = {
        clf_address(operands->tensor[direction == CLF_BACKWARD_DATA ? CLF_Y : CLF_X]),
        clf_address(operands->tensor[is_gradient ? CLF_Y : CLF_W]),
        clf_output_of(&plan->problem, operands)};
    if (is_gradient)
        clf_bf16_gradient_run(&s->gradient, &tensors, clf_address(operands->workspace));
    else
        clf_bf16_run(&s->forward, &tensors, clf_address(operands->workspace));
    return CLF_OK;
}

const clf_solver clf_cpu_bf16_solver = {
    .name = "bf16",
    .family = "bf16",
    .version = 3,
    .config_names = {"exchange", "prepare", "pixels", "in_place", "fold"},
    .config_words = {"|pixels along the tiles' rows", "|weights tiled first", "|boxes of # pixels",
                     "|one operand read in place", "|a row's taps as channels"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_BFLOAT16,
                CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .pack = pack,
    .run = run,
};
