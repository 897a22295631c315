/* Times a list of problems as passes through a model: each line has weights of its own, and all
 * share the activations' buffers. The sides take turns, a pass each. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

/* Cliffless's sides are numbered as its layouts. */
enum { PEER, SIDES = CLF_NHWC + 1 };
enum { DTYPES = CLF_BFLOAT16 + 1 };

typedef struct rules {
    clf_device *device;
    unsigned sides; /* a bit for each */
    int rounds;
    bool raw_weights;
    bool distinct; /* times a problem's repeated lines once */
    bool unchecked;
} rules;

typedef struct entry {
    clf_conv_desc conv;
    long count;
    double seconds[SIDES]; /* the mean over its lines of the best time; 0 if the side did not run */
    char kernel[SIDES][40];
    size_t workspace_bytes; /* the most that Cliffless asked for */
    bool wrong;
} entry;

void run_contest(const rules *r, entry *entries, size_t count);

/* Whether oneDNN has more for the problem than its reference loop. */
bool peer_is_optimised(const clf_conv_desc *conv);
