/* Words for AMX and AVX-512 BF16, beside AVX-512's. Tiles are named by literal numbers, and each is
 * 16 rows of 64 bytes. They are assembly, since GCC's intrinsics do not say that they touch memory.
 */
#pragma once

#include <immintrin.h>

INLINE void tiles_configure(void) {
    static const _Alignas(64) struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {1, .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
                .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes));
}

INLINE void tiles_release(void) { __asm__ volatile("tilerelease"); }

#define TILE_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile : :)
#define TILE_READ(word, tile, from, row_bytes)                                                     \
    __asm__ volatile(word " (%0,%1), %%tmm" #tile : : "r"(from), "r"(row_bytes) : "memory")
#define TILE_LOAD(tile, from, row_bytes) TILE_READ("tileloadd", tile, from, row_bytes)
/* For what will not be read again before the level 1 cache has lost it. */
#define TILE_STREAM(tile, from, row_bytes) TILE_READ("tileloaddt1", tile, from, row_bytes)
#define TILE_STORE(tile, to, row_bytes)                                                            \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)" : : "r"(to), "r"(row_bytes) : "memory")
/* sums[i][j] += a[i][2k] * b[k][2j] + a[i][2k + 1] * b[k][2j + 1], with subnormals flushed. */
#define TILE_MULTIPLY(sums, a, b)                                                                  \
    __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums : :)

/* sum[j] + a[2j] * b[2j] + a[2j + 1] * b[2j + 1], with subnormals flushed. */
INLINE vec vec_add_pair_products(vec sum, vec_bits a, vec_bits b) {
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

/* Those of 32 halves whose bit is set, and zeros, touching no other memory. */
INLINE vec_bits vec_load_halves_where(const uint16_t *from, uint32_t mask) {
    return (vec_bits)_mm512_maskz_loadu_epi16(mask, from);
}

INLINE void vec_store_halves_where(uint16_t *to, vec_bits halves, uint32_t mask) {
    _mm512_mask_storeu_epi16(to, mask, (__m512i)halves);
}

/* All of `low` and then all of `high`, rounded to nearest, with subnormals flushed. */
INLINE vec_bits vec_to_bfloat16_pairs(vec low, vec high) {
    vec_bits pairs;
    __asm__("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs) : "v"(low), "v"(high));
    return pairs;
}
