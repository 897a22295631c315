/* The words of simd.h for any processor. */
#pragma once

#include "cpu/simd/four_lanes.h"

APART vec vec_from_half(vec_halves halves) {
    vec value = {0};
    for (int i = 0; i < LANES; i++)
        value[i] = clf_from_float16(halves[i]);
    return value;
}

APART vec_halves vec_to_half(vec value) {
    vec_halves halves = {0};
    for (int i = 0; i < LANES; i++)
        halves[i] = clf_to_float16(value[i]);
    return halves;
}

INLINE vec vec_max(vec a, vec b) { return vec_select(a > b, a, b); }
INLINE vec vec_min(vec a, vec b) { return vec_select(a < b, a, b); }
