/* These words by their documented arithmetic. Tiles that are not configured stop the program. */
#pragma once

#include <stdlib.h>
#include <string.h>

static _Thread_local struct {
    bool are_configured;
    vec_bits row[8][16];
} tiles;

APART vec_bits *tile_rows(int tile) {
    if (!tiles.are_configured)
        abort();
    return tiles.row[tile];
}

INLINE void tiles_configure(void) { tiles.are_configured = true; }
INLINE void tiles_release(void) { tiles.are_configured = false; }

APART void load_tile(int tile, const void *from, int64_t row_bytes) {
    for (int i = 0; i < 16; i++)
        memcpy(&tile_rows(tile)[i], (const char *)from + i * row_bytes, 64);
}

APART void store_tile(int tile, void *to, int64_t row_bytes) {
    for (int i = 0; i < 16; i++)
        memcpy((char *)to + i * row_bytes, &tile_rows(tile)[i], 64);
}

INLINE vec flushed(vec_bits bits) {
    return (vec)(bits & ((vec_bits)((bits & 0x7f800000) != 0) | 0x80000000));
}

APART void multiply_tiles(vec_bits *sums, const vec_bits *a, const vec_bits *b) {
    vec low[16], high[16];
    for (int k = 0; k < 16; k++) {
        low[k] = flushed(b[k] << 16);
        high[k] = flushed(b[k] & 0xffff0000);
    }
    for (int i = 0; i < 16; i++) {
        vec even = {0}, odd = {0}, first = flushed(a[i] << 16), second = flushed(a[i] & 0xffff0000);
        for (int k = 0; k < 16; k++) {
            even += first[k] * low[k];
            odd += second[k] * high[k];
        }
        vec both = flushed((vec_bits)even) + flushed((vec_bits)odd);
        sums[i] = (vec_bits)flushed((vec_bits)(flushed(sums[i]) + both));
    }
}

#define TILE_ZERO(tile) memset(tile_rows(tile), 0, 1024)
#define TILE_LOAD load_tile
#define TILE_STREAM load_tile
#define TILE_STORE store_tile
#define TILE_MULTIPLY(sums, a, b) multiply_tiles(tile_rows(sums), tile_rows(a), tile_rows(b))

APART vec vec_add_pair_products(vec sum, vec_bits a, vec_bits b) {
    sum = flushed((vec_bits)sum) + flushed(a & 0xffff0000) * flushed(b & 0xffff0000);
    return flushed((vec_bits)(flushed((vec_bits)sum) + flushed(a << 16) * flushed(b << 16)));
}

APART vec_bits vec_load_halves_where(const uint16_t *from, uint32_t mask) {
    vec_bits pairs = {0};
    for (int i = 0; i < 32; i++)
        if (mask >> i & 1)
            pairs[i / 2] |= (uint32_t)from[i] << i % 2 * 16;
    return pairs;
}

APART void vec_store_halves_where(uint16_t *to, vec_bits halves, uint32_t mask) {
    for (int i = 0; i < 32; i++)
        if (mask >> i & 1)
            to[i] = (uint16_t)(halves[i / 2] >> i % 2 * 16);
}

APART vec_bits vec_to_bfloat16_pairs(vec low, vec high) {
    const vec value[] = {flushed((vec_bits)low), flushed((vec_bits)high)};
    vec_bits pairs = {0};
    for (int i = 0; i < 32; i++)
        pairs[i / 2] |= (uint32_t)clf_to_bfloat16(value[i / 16][i % 16]) << i % 2 * 16;
    return pairs;
}
