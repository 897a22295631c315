#include "find/heat.h"

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/log.h"
#include "reference/accuracy.h"

#include <string.h>

/* A run shorter than this is timed again in a batch, since launching or waking threads blurs it. */
#define SHORT_RUN_SECONDS 400e-6
#define BATCH_SECONDS 200e-6
#define LAUNCH_SECONDS 30e-6
enum { MOST_REPEATS = 24, SLICES = 16 };

/* The sample is small, so its error scatters about the contract's. Faults are far larger. */
enum { ERROR_ALLOWANCE = 4 };
static const clf_scrutiny quick_look = {
    .multiply_adds = 150000, .fewest_samples = 4, .most_samples = 48, .scanned_bytes = 256 << 10};

clf_status clf_heat_open(clf_heat *heat, clf_search *search) {
    *heat = (clf_heat){.search = search, .mounted = -1, .start = clf_now()};
    return clf_rig_open(&heat->rig, search->device, &search->problem);
}

static void dismount(clf_heat *heat) {
    clf_plan_release(heat->plan);
    heat->plan = NULL;
    heat->mounted = -1;
}

void clf_heat_close(clf_heat *heat) {
    clf_rig_close(&heat->rig);
    dismount(heat);
}

double clf_heat_elapsed(const clf_heat *heat) {
    return clf_fmax(clf_now() - heat->start - heat->building_seconds, heat->device_seconds);
}

static clf_status mount(clf_heat *heat, const clf_problem *problem,
                        const clf_candidate *candidate) {
    dismount(heat);
    double start = clf_now();
    clf_status status = clf_plan_build(heat->search->device, problem, candidate, &heat->plan);
    heat->building_seconds += clf_now() - start;
    CLF_TRY(status);
    return clf_rig_mount(&heat->rig, heat->plan);
}

static clf_status mount_entry(clf_heat *heat, int index) {
    if (heat->mounted == index)
        return CLF_OK;
    double start = clf_now() - heat->building_seconds;
    CLF_TRY(mount(heat, &heat->search->problem, &heat->search->entry[index].candidate));
    heat->mounted = index;
    heat->mount_seconds[index] = clf_now() - heat->building_seconds - start;
    return CLF_OK;
}

static clf_status run(clf_heat *heat, int repeats, double *seconds) {
    CLF_TRY(clf_rig_time(&heat->rig, repeats, seconds));
    *seconds = clf_fmax(*seconds, 1e-9);
    heat->device_seconds += repeats * *seconds;
    return CLF_OK;
}

static clf_status run_entry(clf_heat *heat, int index, int repeats) {
    clf_entry *entry = &heat->search->entry[index];
    double seconds;
    CLF_TRY(mount_entry(heat, index));
    entry->runs += repeats;
    CLF_TRY(run(heat, repeats, &seconds));
    if (entry->measured == 0 || seconds < entry->measured)
        entry->measured = seconds;
    return CLF_OK;
}

static bool disqualify(clf_heat *heat, int index, const char *reason) {
    clf_entry *entry = &heat->search->entry[index];
    entry->verdict = CLF_VERDICT_FAILED;
    entry->reason = reason;
    return false;
}

/* Lack of memory here says nothing against the candidate: the user may bring the memory. */
static bool survives(clf_heat *heat, int index, clf_status status) {
    clf_entry *entry = &heat->search->entry[index];
    if (status == CLF_OUT_OF_MEMORY)
        entry->reason = "there was no memory to try it";
    else if (status != CLF_OK)
        disqualify(heat, index, "could not be built or run");
    if (status != CLF_OK)
        entry->measured = 0;
    return status == CLF_OK;
}

static clf_status time_entry(clf_heat *heat, int index, double to_beat) {
    const clf_entry *entry = &heat->search->entry[index];
    if (entry->measured == 0 || entry->measured > SHORT_RUN_SECONDS)
        CLF_TRY(run_entry(heat, index, 1));
    if (entry->measured > SHORT_RUN_SECONDS || entry->measured > 3 * to_beat + LAUNCH_SECONDS)
        return CLF_OK;
    return run_entry(heat, index, (int)clf_fmin(2 + BATCH_SECONDS / entry->measured, MOST_REPEATS));
}

bool clf_heat_time(clf_heat *heat, int index, double to_beat) {
    return survives(heat, index, time_entry(heat, index, to_beat));
}

static clf_status find_error(clf_heat *heat, int index, double *error) {
    double start = clf_now();
    CLF_TRY(clf_rig_reset_output(&heat->rig));
    double reset_seconds = clf_now() - start;
    CLF_TRY(run_entry(heat, index, 1));
    start = clf_now();
    CLF_TRY(clf_rig_error(&heat->rig, &quick_look, error));
    heat->check_seconds = reset_seconds + clf_now() - start;
    return CLF_OK;
}

bool clf_heat_check(clf_heat *heat, int index) {
    double error = 0;
    if (!survives(heat, index, find_error(heat, index, &error)))
        return false;
    if (error <= ERROR_ALLOWANCE * clf_error_bound(&heat->search->problem))
        return true;
    clf_warn("%s (%s) gave a wrong result for %s; please report it",
             heat->plan->candidate.solver->name, heat->plan->config_text,
             clf_search_text(heat->search));
    return disqualify(heat, index, "gave a wrong result");
}

/* Fewer images, then fewer rows, in the same memory. */
static clf_problem slice_of(const clf_problem *whole) {
    clf_problem slice = *whole;
    slice.batch = clf_ceil_div(whole->batch, SLICES);
    int64_t parts = SLICES * slice.batch / clf_max(whole->batch, 1);
    for (int axis = 0; axis < CLF_AXES && parts > 1; axis++) {
        slice.out[axis] = clf_ceil_div(whole->out[axis], parts);
        int64_t cut = (whole->out[axis] - slice.out[axis]) * whole->stride[axis];
        slice.in[axis] = clf_max(whole->in[axis] - cut, 1);
        parts = parts * slice.out[axis] / whole->out[axis];
    }
    clf_problem_normalize(&slice);
    return slice;
}

double clf_heat_probe(clf_heat *heat, int index) {
    const clf_search *search = heat->search;
    const clf_candidate *whole = &search->entry[index].candidate;
    clf_problem slice = slice_of(&search->problem);
    clf_candidates offers = {.max_workspace = search->request.max_workspace};
    clf_ask_solver(whole->solver, search->device, &slice, &offers);
    int alike = 0;
    for (int i = 0; i < offers.count; i++)
        if (!memcmp(&offers.item[i].config, &whole->config, sizeof whole->config))
            alike = i;
    const clf_candidate *thin = &offers.item[alike];
    double seconds;
    if (offers.count == 0 || !(thin->seconds > 0) || 4 * thin->seconds > whole->seconds ||
        mount(heat, &slice, thin) != CLF_OK || run(heat, 1, &seconds) != CLF_OK)
        return 0;
    return seconds / thin->seconds;
}
