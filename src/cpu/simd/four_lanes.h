/* The words of simd.h that the compiler finds by itself for vectors of four floats. */
#pragma once

#include "cpu/simd/lanewise.h"

APART vec vec_load_first(const float *from, int count) {
    return (vec){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

APART vec load_some_lanes(const float *from, vec_ints mask) {
    return (vec){mask[0] ? from[0] : 0, mask[1] ? from[1] : 0, mask[2] ? from[2] : 0,
                 mask[3] ? from[3] : 0};
}

INLINE vec vec_load_where(const float *from, vec_ints mask) {
    return mask[0] & mask[1] & mask[2] & mask[3] ? vec_load(from) : load_some_lanes(from, mask);
}

APART void vec_store_first(float *to, vec value, int count) {
    UNROLLED for (int i = 0; i < LANES - 1; i++) {
        if (i < count)
            to[i] = value[i];
    }
}

INLINE vec_bits vec_widen(vec_halves halves) { return __builtin_convertvector(halves, vec_bits); }
INLINE vec_halves vec_high_halves(vec_bits bits) {
    return __builtin_convertvector(bits >> 16, vec_halves);
}
INLINE float vec_sum(vec value) { return (value[0] + value[2]) + (value[1] + value[3]); }
INLINE vec vec_evens(vec low, vec high) { return __builtin_shufflevector(low, high, 0, 2, 4, 6); }
INLINE vec vec_odds(vec low, vec high) { return __builtin_shufflevector(low, high, 1, 3, 5, 7); }
INLINE vec vec_evens_shuffled(vec low, vec high) { return vec_evens(low, high); }
INLINE vec vec_unshuffle(vec value) { return value; }

INLINE vec vec_repeat_quarter(const float *from) { return vec_splat(*from); }

INLINE vec vec_add_neighbours(vec low, vec high) {
    return vec_evens(low, high) + vec_odds(low, high);
}

INLINE vec vec_permute(vec value, vec_ints index) {
    return (vec){value[index[0]], value[index[1]], value[index[2]], value[index[3]]};
}

INLINE void vec_zip(vec a, vec b, vec zipped[2]) {
    zipped[0] = __builtin_shufflevector(a, b, 0, 4, 1, 5);
    zipped[1] = __builtin_shufflevector(a, b, 2, 6, 3, 7);
}

INLINE void vec_transpose(vec row[LANES]) {
    UNROLLED for (int round = 0; round < 2; round++) {
        vec a = row[0], b = row[1], c = row[2], d = row[3];
        vec_zip(a, c, row);
        vec_zip(b, d, row + 2);
    }
}

INLINE quad vec_sums(const vec value[4]) {
    vec row[LANES] = {value[0], value[1], value[2], value[3]};
    vec_transpose(row);
    return (row[0] + row[1]) + (row[2] + row[3]);
}
