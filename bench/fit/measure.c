#include "measure.h"

#include "base/error.h"
#include "find/test_tensors.h"
#include "reference/accuracy.h"

#include <math.h>
#include <string.h>

#define HOPELESS 3 /* times the best estimate */

enum { MOST_REPEATS = 50 };

static const clf_scrutiny scrutiny = {
    .multiply_adds = 100000, .fewest_samples = 16, .most_samples = 64, .scanned_bytes = 16384};

void ask_alone(const clf_device *device, const clf_problem *problem, const clf_solver *solver,
               clf_candidates *list) {
    clf_clear_candidates(list, SIZE_MAX);
    clf_problem by_name = *problem;
    by_name.solvers = solver->name;
    clf_ask_solver(solver, device, &by_name, list);
}

const clf_candidate *candidate_of(const clf_candidates *list, const timing *t) {
    for (const clf_candidate *c = list->item; c < list->item + list->count; c++)
        if (memcmp(&c->config, &t->config, sizeof c->config) == 0)
            return c;
    return NULL;
}

/* When the sample is full, its slowest makes room. */
static void admit(sample *s, timing t) {
    if (s->count == MOST_TIMINGS) {
        timing *slowest = s->timings;
        for (timing *other = s->timings; other < s->timings + s->count; other++)
            slowest = other->seconds > slowest->seconds ? other : slowest;
        if (slowest->seconds <= t.seconds)
            return;
        memmove(slowest, slowest + 1, (size_t)(s->timings + --s->count - slowest) * sizeof t);
    }
    s->timings[s->count++] = t;
}

void list_contenders(const clf_device *device, int most_of_a_solver, sample *s) {
    clf_candidates list;
    clf_clear_candidates(&list, SIZE_MAX);
    clf_ask_solvers(device, &s->problem, false, &list);
    double limit = list.count ? HOPELESS * list.item[0].seconds : 0;
    s->count = 0;
    for (const clf_solver *const *solver = device->solvers; *solver; solver++) {
        if (clf_is_excluded(*solver, device, s->problem.solvers))
            continue;
        ask_alone(device, &s->problem, *solver, &list);
        for (int i = 0; i < list.count && i < most_of_a_solver && list.item[i].seconds <= limit;
             i++)
            admit(s, (timing){*solver, list.item[i].config, list.item[i].seconds});
    }
    s->problem.solvers = NULL; /* child plans choose among all, as they do in the fit */
}

/* The best of a few rounds, since whatever else the machine does only adds time. */
static clf_status time_plan(clf_test_tensors *test, const clf_plan *plan, double *best) {
    double error;
    CLF_TRY(clf_test_mount(test, plan));
    CLF_TRY(clf_test_reset_output(test));
    CLF_TRY(clf_test_time(test, 1, best));
    CLF_TRY(clf_test_error(test, &scrutiny, &error));
    /* So few samples can put a right result just past the bound. */
    if (!(error <= 3 * clf_error_bound(&test->problem)))
        return clf_fail(CLF_DEVICE_ERROR, "%s %s gives a wrong result",
                        plan->candidate.solver->name, plan->config_text);
    /* A GPU has nothing else to do. */
    bool is_steady = test->device->solvers == clf_gpu_solvers;
    double round_seconds = is_steady ? 2e-4 : 1e-3;
    *best = INFINITY;
    for (int round = 0, repeats = 1; round <= (is_steady ? 1 : 3); round++) {
        double seconds;
        CLF_TRY(clf_test_time(test, repeats, &seconds));
        *best = fmin(*best, seconds);
        repeats = (int)fmin(ceil(round_seconds / *best), MOST_REPEATS);
    }
    return CLF_OK;
}

clf_status time_contenders(clf_device *device, sample *s) {
    clf_test_tensors test;
    CLF_TRY(clf_test_open(&test, device, &s->problem));
    clf_status status = CLF_OK;
    for (timing *t = s->timings; t < s->timings + s->count && status == CLF_OK; t++) {
        clf_candidates list;
        clf_plan *plan = NULL;
        ask_alone(device, &s->problem, t->solver, &list);
        const clf_candidate *candidate = candidate_of(&list, t);
        status = candidate ? clf_plan_build(device, &s->problem, candidate, &plan)
                           : clf_fail(CLF_DEVICE_ERROR, "%s was set aside", t->solver->name);
        if (status == CLF_OK)
            status = time_plan(&test, plan, &t->seconds);
        clf_plan_release(plan);
    }
    clf_test_close(&test);
    return status;
}
