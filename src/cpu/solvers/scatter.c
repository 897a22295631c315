/* The scatter method (cpu/scatter.h). It takes every backward-data problem, with no workspace if
 * need be. */
#include "cpu/scatter.h"
#include "core/plan.h"
#include "cpu/cost.h"
#include "cpu/parallel.h"
#include "cpu/solvers/solvers.h"

enum { ON_STACK };

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    if (problem->direction != CLF_BACKWARD_DATA)
        return "is only for backward-data and transposed layers";
    size_t workspace = 1;
    for (int on_stack = 0; on_stack <= 1 && workspace > 0; on_stack++) {
        clf_scatter plan;
        clf_scatter_init(&plan, clf_cpu_of(device), problem, on_stack);
        workspace = clf_scratch_workspace(plan.threads, clf_scatter_scratch_floats(&plan));
        clf_offer(candidates, (clf_candidate){.config.value[ON_STACK] = on_stack,
                                              .seconds = plan.cycles / CLF_HERTZ,
                                              .workspace_bytes = workspace});
    }
    return NULL;
}

static clf_status build(clf_plan *plan) {
    clf_scatter_init(plan->state, clf_cpu_of(plan->device), &plan->problem,
                     plan->candidate.config.value[ON_STACK]);
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    clf_scatter_run(plan->state, operands);
    return CLF_OK;
}

const clf_solver clf_cpu_scatter_solver = {
    .name = "scatter",
    .family = "scatter",
    .version = 3,
    .config_names = {"stack"},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(clf_scatter),
    .run = run,
};
