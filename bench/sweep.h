/* What the CPU's and the GPU's sweeps share: their steps, and what counts as a cliff. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>
#include <stdio.h>

enum { MOST_STEPS = 20 };

static const int batches[MOST_STEPS] = {1, 2, 3, 4, 5, 6, 7, 8};
static const int channels[MOST_STEPS] = {1,  2,  3,   4,   5,   31,  32,  33, 63,
                                         64, 65, 127, 128, 129, 319, 320, 321};
static const int sizes[MOST_STEPS] = {15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65};

/* The value takes the place of each '?'. */
typedef struct sweep {
    const char *pattern;
    const int *values;
} sweep;

/* Returns the text's length. */
static inline size_t fill_in(const char *pattern, int value, char text[CLF_CONV_TEXT_SIZE]) {
    size_t length = 0;
    for (const char *at = pattern; *at; at++)
        length += (size_t)snprintf(text + length, CLF_CONV_TEXT_SIZE - length,
                                   *at == '?' ? "%d" : "%c", *at == '?' ? value : *at);
    return length;
}

typedef struct timing {
    int value;
    double seconds, operations;
} timing;

/* A cliff is a problem that takes 1.25 times as long as a larger one, or one more image, channel or
 * pixel that raises the time for each operation by half. Returns the ratio that passes its limit,
 * or 0. */
static inline double cliff_ratio(timing small, timing large, double shortest_judged_seconds) {
    double fall = small.seconds / large.seconds;
    double rise = large.seconds / large.operations / (small.seconds / small.operations);
    if (small.seconds > shortest_judged_seconds && fall > 1.25)
        return fall;
    bool is_next = large.value == small.value + 1;
    return is_next && large.seconds > shortest_judged_seconds && rise > 1.5 ? rise : 0;
}
