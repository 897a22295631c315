/* One problem's tensors on a device, and what its output must become. */
#pragma once

#include "base/random.h"
#include "core/plan.h"
#include "guarded.h"
#include "reference/reference.h"

typedef enum data_kind {
    NORMAL_DATA,
    SMALL_INTEGERS, /* strict mode must be exact */
    ONE_NOT_FINITE, /* no mode may hide it, and strict mode must not spread it */
    EXTREME_SCALE,  /* near the limits of the type */
    DATA_KINDS
} data_kind;

extern const char *const data_kind_names[DATA_KINDS];

typedef struct fixture {
    clf_device *device;
    clf_problem problem;
    data_kind kind;
    guard_edge edge;
    guarded tensor[CLF_ROLES];
    clf_reference_tensor values[CLF_ROLES];
    int64_t outputs;
    int64_t *output_offset; /* in elements, from the start of the tensor's span */
    clf_expected *expected;
} fixture;

/* `kind` becomes NORMAL_DATA where the contract says nothing about it. */
fixture fixture_create(clf_device *device, const clf_problem *problem, data_kind kind,
                       clf_random *random);
void fixture_destroy(fixture *fixture);

/* Runs the candidate twice. Returns NULL if all is well, or says what is wrong. */
const char *fixture_verify(fixture *fixture, const clf_problem *problem,
                           const clf_candidate *candidate);
