#pragma once

#include "timings.h"

/* Lists the candidates that could be the first choice, with their estimates for seconds: each
 * solver's best few, unless they are far behind. */
void list_contenders(const clf_device *device, int most_of_a_solver, sample *s);

/* Replaces those estimates with measured times. A wrong result is a failure. */
clf_status time_contenders(clf_device *device, sample *s);

/* Asks one solver alone and by name, so that what it offers does not depend on the others. */
void ask_alone(const clf_device *device, const clf_problem *problem, const clf_solver *solver,
               clf_candidates *list);

/* The candidate that a timing is of, or NULL. */
const clf_candidate *candidate_of(const clf_candidates *list, const timing *t);
