/* Seeded random numbers (SplitMix64), the same on every platform. */
#pragma once

#include <stdint.h>

typedef struct clf_random {
    uint64_t state;
} clf_random;

static inline uint64_t clf_random_bits(clf_random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* From `low` to `high`, both included. */
static inline int64_t clf_random_between(clf_random *random, int64_t low, int64_t high) {
    return low + (int64_t)(clf_random_bits(random) % (uint64_t)(high - low + 1));
}

/* Close to normal with variance 1: a sum of four uniform numbers. */
static inline float clf_random_normal(clf_random *random) {
    uint64_t bits = clf_random_bits(random);
    int64_t sum =
        (int64_t)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    return (float)((double)(sum - 131070) * 2.6429e-5);
}
