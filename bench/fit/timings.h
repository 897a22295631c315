/* Measured times of candidates, and the text file that keeps them. */
#pragma once

#include "machine.h"

enum { MOST_TIMINGS = 32 };

typedef struct timing {
    const clf_solver *solver;
    clf_config config;
    double seconds;
} timing;

/* One problem. A solver's timings lie together. */
typedef struct sample {
    char text[CLF_CONV_TEXT_SIZE];
    clf_problem problem;
    int count;
    timing timings[MOST_TIMINGS];
} sample;

typedef struct timings {
    stand_in device;
    sample *samples;
    size_t count;
    long stale; /* left out, since their solver is gone or has another version */
} timings;

/* Begins a sample, without timings. */
clf_status sample_pose(sample *s, const char *text, bool packed);

/* A file holds a machine's lines, and then samples. */
void sample_write(const sample *s, FILE *file);

/* Free them even after a failure. */
clf_status timings_read(const char *path, timings *t);
void timings_free(timings *t);
