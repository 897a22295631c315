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

/* What a problem asks of any solver. */
typedef struct demands {
    clf_scope scope;
    bool is_empty, sums_nothing;
} demands;

static demands demands_of(const clf_problem *problem) {
    return (demands){{problem->kind, clf_problem_dtypes(problem), clf_problem_features(problem)},
                     clf_problem_is_empty(problem),
                     problem->kind == CLF_KIND_CONV && clf_problem_sums_nothing(problem)};
}

static const char *ask(const clf_solver *solver, const clf_device *device,
                       const clf_problem *problem, const demands *wanted,
                       clf_candidates *candidates) {
    if (solver->accepts.kind != wanted->scope.kind)
        return "is for another kind of problem";
    if (wanted->scope.dtypes & ~solver->accepts.dtypes)
        return "does not take the tensors' types";
    if (wanted->scope.features & ~solver->accepts.features)
        return "lacks a feature that the problem asks for";
    if (wanted->is_empty)
        return "the result is empty";
    if (solver->for_empty_sums != wanted->sums_nothing)
        return solver->for_empty_sums ? "is only for empty sums" : "the sum is empty";
    candidates->offering = solver;
    return solver->offer(device, problem, candidates);
}

const char *clf_ask_solver(const clf_solver *solver, const clf_device *device,
                           const clf_problem *problem, clf_candidates *candidates) {
    demands wanted = demands_of(problem);
    return ask(solver, device, problem, &wanted, candidates);
}

static bool spells(const char *name, const char *word, size_t length) {
    return name && strlen(name) == length && memcmp(name, word, length) == 0;
}

bool clf_solver_is_called(const clf_solver *solver, const char *word, size_t length) {
    return spells(solver->name, word, length) || spells(solver->family, word, length);
}

static bool is_listed(const clf_solver *solver, const char *list, bool off) {
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if ((*list == '-') == off && clf_solver_is_called(solver, list + off, length - off))
            return true;
    }
    return false;
}

bool clf_is_named(const clf_solver *solver, const char *list) {
    const clf_solver alone = {.name = solver->name, .family = solver->name};
    return list && is_listed(&alone, list, false);
}

bool clf_is_excluded(const clf_solver *solver, const clf_device *device, const char *list) {
    if (!list || is_listed(solver, list, true))
        return list != NULL;
    if (is_listed(solver, list, false))
        return false;
    /* A family's fused kernel takes few problems, so only its own name bars the general solver. */
    bool needs_name = solver->accepts.kind == CLF_KIND_FUSED;
    for (const clf_solver *const *other = device->solvers; *other; other++)
        if ((*other)->accepts.kind == solver->accepts.kind &&
            (needs_name ? clf_is_named(*other, list) : is_listed(*other, list, false)))
            return true;
    return false;
}

static clf_status do_nothing(const clf_plan *plan, const clf_operands *operands) {
    (void)plan;
    (void)operands;
    return CLF_OK;
}

static const clf_solver empty_solver = {
    .name = "empty", .family = "empty", .version = 1, .run = do_nothing};

void clf_ask_solvers(const clf_device *device, const clf_problem *problem, bool is_child,
                     clf_candidates *candidates) {
    demands wanted = demands_of(problem);
    if (wanted.is_empty) {
        candidates->offering = &empty_solver;
        clf_offer(candidates, (clf_candidate){0});
        return;
    }
    const char *list = problem->solvers;
    for (const clf_solver *const *solver = device->solvers; *solver; solver++) {
        bool barred = is_child || wanted.sums_nothing ? list && is_listed(*solver, list, true)
                                                      : clf_is_excluded(*solver, device, list);
        if (!barred)
            ask(*solver, device, problem, &wanted, candidates);
    }
}

void clf_list_candidates(const clf_device *device, const clf_problem *problem, size_t max_workspace,
                         clf_candidates *candidates) {
    clf_clear_candidates(candidates, max_workspace);
    clf_ask_solvers(device, problem, true, candidates);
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
