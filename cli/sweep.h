/* One problem measured over a range of one of its sizes. */
#pragma once

#include "session.h"

#include <stdio.h>

enum { SWEEP_MOST_STEPS = 4096 };

typedef struct sweep_step {
    int64_t value;
    clf_conv_desc conv;
    char problem[CLF_CONV_TEXT_SIZE];
    measurement result;
    char cliff[96]; /* in words; empty if there is none */
} sweep_step;

typedef struct sweep {
    const char *problem, *device, *dimension;
    bool nested; /* each step's problem contains those before it */
    sweep_step *steps;
    size_t count;
} sweep;

/* Lays out the steps that --vary asks for, or reports why not. Free `steps` afterwards. */
bool sweep_plan(sweep *series, const clf_conv_desc *base, const char *vary);

/* Returns how many there are. */
size_t sweep_mark_cliffs(sweep *series);

void sweep_write_svg(const sweep *series, FILE *file);
