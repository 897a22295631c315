/* Keeps long float32 sums from drifting or stalling. Each addition may be off by 2^-24 of the sum
 * so far, and always the same way, so the error grows with the longest chain of additions that a
 * term goes through. A bound of 3e-5 allows 503. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A kernel's own chain, and that together with the steps which add up its results. The rest is left
 * for lanes, parts and the epilogue. */
enum { CLF_DEEPEST = 384, CLF_LONGEST_CHAIN = 448 };

/* Whether so many steps, of a kernel whose chain is `depth`, need a clf_long_sum's totals. */
static inline bool clf_is_long_sum(int64_t depth, int64_t steps) {
    return depth + steps > CLF_LONGEST_CHAIN;
}

/* Sums that are moved to their totals every so often. What that rounds away stays in the sums, so
 * any number of steps is as accurate as a few. */
typedef struct clf_long_sum {
    float *sums, *totals;
    int64_t floats;
    int64_t depth; /* of the chain that each step brings */
    int64_t additions;
    bool has_totals;
} clf_long_sum;

void clf_carry_sums(clf_long_sum *sum);
void clf_add_floats(float *restrict to, const float *restrict from, int64_t floats);

/* Call it before a step that adds to each sum up to `additions` times. */
static inline void clf_begin_step(clf_long_sum *sum, int64_t additions) {
    if (clf_is_long_sum(sum->depth, sum->additions + additions))
        clf_carry_sums(sum);
    sum->additions += additions;
}

/* Leaves the results in the sums. */
static inline void clf_end_steps(const clf_long_sum *sum) {
    if (sum->has_totals)
        clf_add_floats(sum->sums, sum->totals, sum->floats);
}
