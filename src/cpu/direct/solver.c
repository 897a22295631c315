/* The five solvers of the direct method (cpu/direct/direct.h), for every direction but
 * backward-data. gemm takes every problem, with no workspace if need be. The others keep their
 * lanes full where it would not. */
#include "core/plan.h"
#include "cpu/direct/direct.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/lifting.h"
#include "cpu/solvers.h"

enum { CACHE_SHARE, ON_STACK, CLIPS, EXCHANGES };
enum { SMALL_SHARE = 50, LARGE_SHARE = 80 };

static clf_form form_of(const clf_solver *solver) {
    return solver == &clf_cpu_gemm_solver       ? CLF_FORM_GEMM
           : solver == &clf_cpu_narrow_solver   ? CLF_FORM_NARROW
           : solver == &clf_cpu_lanewise_solver ? CLF_FORM_LANEWISE
           : solver == &clf_cpu_planar_solver   ? CLF_FORM_PLANAR
                                                : CLF_FORM_DOT;
}

static const char *objection(clf_form form, const clf_nest *nest, const clf_kernels *kernels) {
    int64_t lanes = kernels->lanes;
    const int64_t *total = nest->total;
    int64_t rows = total[CLF_N] * clf_volume(nest->problem.out);
    switch (form) {
    case CLF_FORM_NARROW:
        if (!kernels->narrow.run.direct)
            return "the vectors are narrow enough for gemm";
        if (total[CLF_C] == 1)
            return "needs a sum over input channels";
        if (total[CLF_K] == 1)
            return "one output channel would leave most lanes empty";
        return total[CLF_K] > 3 * lanes || (total[CLF_K] > lanes && total[CLF_K] % lanes == 0)
                   ? "there are enough output channels for gemm"
                   : NULL;
    case CLF_FORM_LANEWISE:
        if (total[CLF_G] < 2)
            return "there is one group";
        return total[CLF_K] >= 2 * lanes ? "the groups are wide enough for gemm" : NULL;
    case CLF_FORM_PLANAR:
        if (total[CLF_O + 2] < 4)
            return "the output's rows are too short";
        return total[CLF_K] >= 32 && nest->y[CLF_K].to == 1 ? "many channels are innermost" : NULL;
    case CLF_FORM_DOT:
        return total[CLF_K] >= 16 && rows > 8 ? "there are enough output channels for gemm" : NULL;
    default:
        return NULL;
    }
}

static clf_candidate candidate_for(const clf_cpu *cpu, const clf_nest *nest,
                                   clf_direct_choice choice) {
    clf_direct plan;
    clf_direct_init(&plan, cpu, nest, choice);
    clf_direct_search(&plan);
    return (clf_candidate){.config.value = {[CACHE_SHARE] = choice.cache_share,
                                            [ON_STACK] = choice.on_stack,
                                            [CLIPS] = choice.clips,
                                            [EXCHANGES] = nest->is_exchanged},
                           .seconds = plan.cycles / CLF_HERTZ,
                           .workspace_bytes = clf_direct_workspace(&plan),
                           .packed_bytes = clf_direct_packed_bytes(&plan)};
}

static void offer_choices(const clf_cpu *cpu, const clf_nest *nest, clf_form form,
                          clf_candidates *candidates) {
    /* A gradient stages both operands, so it gains more from large blocks. */
    int usual_share = nest->is_gradient ? LARGE_SHARE : SMALL_SHARE;
    bool much_padding = clf_nest_useful_share(nest) < 0.85;
    for (int clips = 0; clips <= much_padding; clips++) {
        clf_direct_choice choice = {form, candidates->max_workspace == 0, clips, usual_share};
        clf_candidate usual = candidate_for(cpu, nest, choice);
        clf_offer(candidates, usual);
        if (usual.workspace_bytes > 0)
            clf_offer(
                candidates,
                candidate_for(cpu, nest, (clf_direct_choice){form, true, clips, usual_share}));
        if (!clf_is_worth_variants(candidates, usual.seconds))
            continue;
        /* The estimate cannot tell which share is better, so this one is left to tuning. */
        choice.cache_share = LARGE_SHARE + SMALL_SHARE - usual_share;
        clf_candidate other = candidate_for(cpu, nest, choice);
        if (other.seconds != usual.seconds) {
            other.seconds = clf_fmax(other.seconds, 1.02 * usual.seconds);
            clf_offer(candidates, other);
        }
    }
}

/* What remains if the better candidates fail. Only packed weights need its blocks to be known. */
static clf_candidate last_resort(const clf_cpu *cpu, const clf_nest *nest) {
    if (nest->problem.packed)
        return candidate_for(cpu, nest,
                             (clf_direct_choice){CLF_FORM_GEMM, true, false, SMALL_SHARE});
    return (clf_candidate){.config.value = {[CACHE_SHARE] = SMALL_SHARE, [ON_STACK] = true},
                           .seconds =
                               1.5 * clf_problem_flops(&nest->problem) / cpu->device.peak_flops};
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    if (problem->direction == CLF_BACKWARD_DATA)
        return "takes backward-data only through its phases";
    const clf_cpu *cpu = clf_cpu_of(device);
    clf_nest nest;
    clf_nest_init(&nest, problem);
    clf_form form = form_of(candidates->offering);
    const char *why_not = objection(form, &nest, cpu->kernels);
    if (why_not)
        return why_not;
    if (clf_is_outclassed(device, problem, clf_nest_useful_share(&nest), candidates)) {
        if (form != CLF_FORM_GEMM)
            return "would lose even at the processor's peak rate";
        clf_offer(candidates, last_resort(cpu, &nest));
        return NULL;
    }
    offer_choices(cpu, &nest, form, candidates);
    /* Worth a look when the output's channels are not innermost, or are few. */
    if (form == CLF_FORM_GEMM && (nest.y[CLF_K].to != 1 || nest.total[CLF_K] < 32) &&
        clf_nest_exchange(&nest))
        offer_choices(cpu, &nest, form, candidates);
    return NULL;
}

static clf_status build(clf_plan *plan) {
    const int32_t *config = plan->candidate.config.value;
    clf_direct_choice choice = {form_of(plan->candidate.solver), config[ON_STACK], config[CLIPS],
                                config[CACHE_SHARE]};
    clf_nest nest;
    clf_nest_init(&nest, &plan->problem);
    if (config[EXCHANGES])
        clf_nest_exchange(&nest);
    clf_direct_init(plan->state, clf_cpu_of(plan->device), &nest, choice);
    clf_direct_search(plan->state);
    return CLF_OK;
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    (void)stream;
    clf_direct_pack(plan->state, clf_address(raw), clf_address(packed));
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const clf_direct *self = plan->state;
    clf_nest_tensors tensors = clf_nest_tensors_of(&self->nest, &plan->problem, operands);
    clf_direct_run(self, &tensors, clf_is_worth_lifting(plan, operands),
                   clf_address(operands->workspace));
    return CLF_OK;
}

#define DIRECT_SOLVER(solver_name)                                                                 \
    {                                                                                              \
        .name = (solver_name), .family = "direct", .version = 6,                                   \
        .config_names = {"cache", "stack", "clip", "exchange"},                                    \
        .config_words = {"#% of the L2 cache", "|blocks on the stack", "|padding skipped",         \
                         "|input and weights exchanged"},                                          \
        .accepts = CLF_CONVOLUTIONS, .offer = offer, .build = build,                               \
        .state_bytes = sizeof(clf_direct), .pack = pack, .run = run                                \
    }

const clf_solver clf_cpu_gemm_solver = DIRECT_SOLVER("gemm");
const clf_solver clf_cpu_narrow_solver = DIRECT_SOLVER("narrow");
const clf_solver clf_cpu_lanewise_solver = DIRECT_SOLVER("lanewise");
const clf_solver clf_cpu_planar_solver = DIRECT_SOLVER("planar");
const clf_solver clf_cpu_dot_solver = DIRECT_SOLVER("dot");
