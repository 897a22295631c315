/* What the kernels share. Only AVX-512's builds include it. */
#pragma once

#include "cpu/shared/kernels/common.h"

#include "cpu/simd/bfloat16.h"

INLINE uint32_t first_halves(int64_t count) { return (uint32_t)((UINT64_C(1) << count) - 1); }

/* Up to 32 halves, two in each lane. */
INLINE vec_bits load_pairs(const uint16_t *from, int count) {
    if (__builtin_constant_p(count) && count == 2 * LANES) {
        vec_bits pairs;
        memcpy(&pairs, from, sizeof pairs);
        return pairs;
    }
    return vec_load_halves_where(from, first_halves(count));
}

INLINE void store_pairs(uint16_t *to, vec_bits pairs, int lanes) {
    if (__builtin_constant_p(lanes) && lanes == LANES)
        memcpy(to, &pairs, sizeof pairs);
    else
        vec_store_first((float *)to, (vec)pairs, lanes);
}

APART vec_bits gather_lanes(const uint16_t *from, int64_t stride, int lanes) {
    vec_bits halves = {0};
    for (int i = 0; i < lanes; i++)
        halves[i] = from[i * stride];
    return halves;
}

/* One term, in the low halves. */
INLINE vec_bits load_lanes(const uint16_t *from, int64_t stride, int lanes) {
    if (stride == 1 && __builtin_constant_p(lanes) && lanes == LANES) {
        vec_halves halves;
        memcpy(&halves, from, sizeof halves);
        return vec_widen(halves);
    }
    return stride == 1   ? vec_widen(vec_load_first_halves(from, lanes))
           : stride == 2 ? load_pairs(from, 2 * lanes - 1) & 0xffff
                         : gather_lanes(from, stride, lanes);
}
