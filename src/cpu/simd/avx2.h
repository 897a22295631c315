/* AVX2 words for simd.h. */
#pragma once

#include "cpu/simd/lanewise.h"

#include <immintrin.h>

INLINE vec vec_load_where(const float *from, vec_ints mask) {
    return _mm256_maskload_ps(from, (__m256i)mask);
}

INLINE vec vec_load_first(const float *from, int count) {
    return vec_load_where(from, (vec_ints){0, 1, 2, 3, 4, 5, 6, 7} < count);
}

/* In pieces, since some processors take tens of cycles over a masked store. */
INLINE void vec_store_first(float *to, vec value, int count) {
    __m128 part = _mm256_castps256_ps128(value);
    if (count & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(value, 1);
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &part, 2 * sizeof(float));
        part = _mm_movehl_ps(part, part);
        to += 2;
    }
    if (count & 1)
        *to = part[0];
}

INLINE vec_bits vec_widen(vec_halves halves) {
    return (vec_bits)_mm256_cvtepu16_epi32((__m128i)halves);
}

INLINE vec_halves vec_high_halves(vec_bits bits) {
    __m256i paired = _mm256_shuffle_epi8((__m256i)bits, _mm256_set1_epi64x(0x0f0e0b0a07060302));
    return (vec_halves)_mm256_castsi256_si128(_mm256_permute4x64_epi64(paired, 0x08));
}

INLINE vec vec_from_half(vec_halves halves) { return _mm256_cvtph_ps((__m128i)halves); }

INLINE vec_halves vec_to_half(vec value) {
    return (vec_halves)_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE vec vec_max(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec vec_min(vec a, vec b) { return _mm256_min_ps(a, b); }

INLINE float vec_sum(vec value) {
    __m128 four = _mm256_castps256_ps128(value) + _mm256_extractf128_ps(value, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

INLINE quad vec_sums(const vec value[4]) {
    vec halves =
        _mm256_hadd_ps(_mm256_hadd_ps(value[0], value[1]), _mm256_hadd_ps(value[2], value[3]));
    return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
}

INLINE vec vec_evens_shuffled(vec low, vec high) { return _mm256_shuffle_ps(low, high, 0x88); }
INLINE vec vec_unshuffle(vec value) { return (vec)_mm256_permute4x64_pd((__m256d)value, 0xd8); }
INLINE vec vec_evens(vec low, vec high) { return vec_unshuffle(vec_evens_shuffled(low, high)); }
INLINE vec vec_odds(vec low, vec high) { return vec_unshuffle(_mm256_shuffle_ps(low, high, 0xdd)); }

INLINE vec vec_add_neighbours(vec low, vec high) {
    return vec_unshuffle(vec_evens_shuffled(low, high) + _mm256_shuffle_ps(low, high, 0xdd));
}

INLINE vec vec_repeat_quarter(const float *from) {
    double pair;
    memcpy(&pair, from, sizeof pair);
    return (vec)_mm256_set1_pd(pair);
}

INLINE vec vec_permute(vec value, vec_ints index) {
    return _mm256_permutevar8x32_ps(value, (__m256i)index);
}

INLINE void vec_zip(vec a, vec b, vec zipped[2]) {
    zipped[0] = __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    zipped[1] = __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

INLINE void vec_transpose(vec row[LANES]) {
    vec pairs[LANES];
    vec fours[LANES];
    UNROLLED for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(row[i], row[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(row[i], row[i + 1]);
    }
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        fours[2 * i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
    }
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        row[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
        row[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
    }
}
