/* A heat runs a search's candidates on a rig, one at a time, and keeps the clock. */
#pragma once

#include "find/rig.h"
#include "find/search.h"

typedef struct clf_heat {
    clf_search *search;
    clf_rig rig;
    clf_plan *plan;
    int mounted; /* the entry that `plan` is of, or -1 */
    double start, device_seconds;
    /* Not counted: a GPU kernel is loaded only once, and must not crowd out the first search. */
    double building_seconds;
    /* What it cost to pack each entry, and to compare a result. */
    double mount_seconds[CLF_MOST_CANDIDATES];
    double check_seconds;
} clf_heat;

clf_status clf_heat_open(clf_heat *heat, clf_search *search);
void clf_heat_close(clf_heat *heat);
double clf_heat_elapsed(const clf_heat *heat);

/* These two keep the entry's best time. If it cannot run or is wrong, they mark it as failed and
 * return false. `to_beat` spares a clear loser its repeats. */
bool clf_heat_time(clf_heat *heat, int index, double to_beat);
bool clf_heat_check(clf_heat *heat, int index);

/* Runs the entry on a thin slice of the problem, and gives its time there over its estimate
 * there. Gives 0 if the problem has no slice that is much cheaper. */
double clf_heat_probe(clf_heat *heat, int index);
