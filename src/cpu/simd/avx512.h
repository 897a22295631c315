/* AVX-512 words for simd.h. */
#pragma once

#include <immintrin.h>

INLINE __mmask16 first_lanes(int count) { return (__mmask16)((1U << count) - 1); }

INLINE vec vec_load_first(const float *from, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}

INLINE vec vec_load_where(const float *from, vec_ints mask) {
    return _mm512_maskz_loadu_ps(_mm512_movepi32_mask((__m512i)mask), from);
}

INLINE void vec_store_first(float *to, vec value, int count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

INLINE vec_halves vec_load_first_halves(const uint16_t *from, int count) {
    return (vec_halves)_mm256_maskz_loadu_epi16(first_lanes(count), from);
}

INLINE void vec_store_first_halves(uint16_t *to, vec_halves value, int count) {
    _mm256_mask_storeu_epi16(to, first_lanes(count), (__m256i)value);
}

INLINE vec_bits vec_widen(vec_halves halves) {
    return (vec_bits)_mm512_cvtepu16_epi32((__m256i)halves);
}

INLINE vec_halves vec_high_halves(vec_bits bits) {
    return __builtin_convertvector(bits >> 16, vec_halves);
}

INLINE vec vec_from_half(vec_halves halves) { return _mm512_cvtph_ps((__m256i)halves); }

INLINE vec_halves vec_to_half(vec value) {
    return (vec_halves)_mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT);
}

INLINE vec vec_max(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec vec_min(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE float vec_sum(vec value) { return _mm512_reduce_add_ps(value); }

INLINE quad vec_sums(const vec value[4]) {
    vec low = _mm512_unpacklo_ps(value[0], value[1]) + _mm512_unpackhi_ps(value[0], value[1]);
    vec high = _mm512_unpacklo_ps(value[2], value[3]) + _mm512_unpackhi_ps(value[2], value[3]);
    vec quarters = _mm512_shuffle_ps(low, high, 0x44) + _mm512_shuffle_ps(low, high, 0xee);
    __m256 halves = _mm512_castps512_ps256(quarters) + _mm512_extractf32x8_ps(quarters, 1);
    return _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1);
}

INLINE vec vec_evens(vec low, vec high) {
    return __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28,
                                   30);
}

INLINE vec vec_evens_shuffled(vec low, vec high) { return vec_evens(low, high); }
INLINE vec vec_unshuffle(vec value) { return value; }

INLINE vec vec_odds(vec low, vec high) {
    return __builtin_shufflevector(low, high, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29,
                                   31);
}

INLINE vec vec_add_neighbours(vec low, vec high) {
    return vec_evens(low, high) + vec_odds(low, high);
}

INLINE vec vec_repeat_quarter(const float *from) {
    return _mm512_broadcast_f32x4(_mm_loadu_ps(from));
}

INLINE vec vec_permute(vec value, vec_ints index) {
    return _mm512_permutexvar_ps((__m512i)index, value);
}

INLINE void vec_zip(vec a, vec b, vec zipped[2]) {
    zipped[0] =
        __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    zipped[1] =
        __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

INLINE void vec_transpose(vec row[LANES]) {
    vec t[LANES];
    UNROLLED for (int i = 0; i < LANES; i += 2) {
        t[i] = _mm512_unpacklo_ps(row[i], row[i + 1]);
        t[i + 1] = _mm512_unpackhi_ps(row[i], row[i + 1]);
    }
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        int from = i / 2 * 4 + i % 2;
        row[2 * i] = _mm512_shuffle_ps(t[from], t[from + 2], 0x44);
        row[2 * i + 1] = _mm512_shuffle_ps(t[from], t[from + 2], 0xee);
    }
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        int from = i / 4 * 8 + i % 4;
        t[from] = _mm512_shuffle_f32x4(row[from], row[from + 4], 0x88);
        t[from + 4] = _mm512_shuffle_f32x4(row[from], row[from + 4], 0xdd);
    }
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
        row[i] = _mm512_shuffle_f32x4(t[i], t[i + 8], 0x88);
        row[i + 8] = _mm512_shuffle_f32x4(t[i], t[i + 8], 0xdd);
    }
}
