#include "core/solver.h"

#include <stdio.h>
#include <string.h>

/* The worst candidate, sparing the best one that needs no workspace. */
static int least_useful(const clf_candidates *candidates) {
    int last = candidates->count - 1;
    for (int i = 0; i < last; i++)
        if (candidates->item[i].workspace_bytes == 0)
            return last;
    return candidates->item[last].workspace_bytes == 0 ? last - 1 : last;
}

void clf_offer(clf_candidates *candidates, clf_candidate candidate) {
    if (clf_workspace_to_ask(candidate.workspace_bytes) > candidates->max_workspace)
        return;
    candidate.solver = candidates->offering;
    clf_candidate *item = candidates->item;
    int place = candidates->count++;
    for (; place > 0 && item[place - 1].seconds > candidate.seconds; place--)
        item[place] = item[place - 1];
    item[place] = candidate;
    if (candidates->count == CLF_MOST_CANDIDATES) {
        item[least_useful(candidates)] = item[CLF_MOST_CANDIDATES - 1];
        candidates->count--;
    }
}

const char *clf_ask_solver(const clf_solver *solver, const clf_device *device,
                           const clf_problem *problem, clf_candidates *candidates) {
    if (clf_problem_flops(problem) == 0 && !clf_problem_sums_nothing(problem))
        return "the result is empty";
    if (solver->for_empty_sums != clf_problem_sums_nothing(problem))
        return solver->for_empty_sums ? "is only for empty sums" : "the sum is empty";
    candidates->offering = solver;
    return solver->offer(device, problem, candidates);
}

static clf_status do_nothing(const clf_plan *plan, const clf_operands *operands) {
    (void)plan;
    (void)operands;
    return CLF_OK;
}

static const clf_solver empty_solver = {
    .name = "empty", .family = "empty", .version = 1, .run = do_nothing};

void clf_list_candidates(const clf_device *device, const clf_problem *problem, size_t max_workspace,
                         clf_candidates *candidates) {
    clf_clear_candidates(candidates, max_workspace);
    clf_view written = clf_problem_view(problem, clf_written_role(problem));
    if (clf_view_elements(&written) == 0) {
        candidates->offering = &empty_solver;
        clf_offer(candidates, (clf_candidate){0});
        return;
    }
    for (int i = 0; device->solvers[i]; i++)
        if (!(problem->banned >> i & 1))
            clf_ask_solver(device->solvers[i], device, problem, candidates);
}

void clf_format_config(const clf_candidate *candidate, char *text, size_t capacity) {
    const char *const *names = candidate->solver->config_names;
    text[0] = '\0';
    for (int i = 0; i < CLF_CONFIG_VALUES && names[i]; i++) {
        size_t used = strlen(text);
        snprintf(text + used, capacity - used, "%s%s=%d", i ? " " : "", names[i],
                 candidate->config.value[i]);
    }
}
