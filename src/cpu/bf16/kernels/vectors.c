/* Multiplies tiles with AVX-512 BF16: half a left tile at a time, by the right ones. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"

enum { ROWS = LANES / 2 };

INLINE void add_step(vec sum[ROWS][2], const uint16_t *left, int64_t left_pitch,
                     const clf_tile_operand *right, int64_t offset, int width) {
    for (int line = 0; line < LANES; line++, left += 2, offset += right->line_pitch) {
        vec_bits lines[2];
        UNROLLED for (int i = 0; i < width; i++) {
            lines[i] = load_pairs(right->tile[i] + offset, 2 * LANES);
        }
        UNROLLED for (int row = 0; row < ROWS; row++) {
            uint32_t pair;
            memcpy(&pair, left + row * left_pitch, sizeof pair);
            UNROLLED for (int i = 0; i < width; i++) {
                sum[row][i] = vec_add_pair_products(sum[row][i], pair + (vec_bits){0}, lines[i]);
            }
        }
    }
}

INLINE void multiply_rows(const clf_tile_product *p, int first, int width) {
    const clf_tile_operand a = p->left, b = p->right;
    const uint16_t *left = a.tile[first / LANES] + first % LANES * a.line_pitch;
    float *sums = p->sums[first / LANES] + first % LANES * p->pitch;
    vec sum[ROWS][2];
    UNROLLED for (int i = 0; i < ROWS * width; i++) {
        sum[i / width][i % width] =
            p->adds ? vec_load(sums + i / width * p->pitch + i % width * LANES) : (vec){0};
    }
    for (int64_t step = 0; step < p->steps; step++)
        add_step(sum, left + a.offsets[step], a.line_pitch, &b, b.offsets[step], width);
    UNROLLED for (int i = 0; i < ROWS * width; i++) {
        vec_store(sums + i / width * p->pitch + i % width * LANES, sum[i / width][i % width]);
    }
}

/* The chores come first, since they would need the registers that hold the sums. */
static void multiply(const clf_tile_product *p) {
    for (int64_t left = clf_chores_in(p->steps); left > 0; left--)
        p->chore(p->chore_data);
    for (int row = 0; row < (p->left.tile[1] ? 2 : 1) * LANES; row += ROWS) {
        if (p->right.tile[1])
            multiply_rows(p, row, 2);
        else
            multiply_rows(p, row, 1);
    }
}

const clf_bf16_kernels clf_avx512_bf16_kernels = {
    .multiply = multiply,
    .unit = {.enter = clf_float_state_enter, .leave = clf_float_state_restore},
    .tile = clf_tile_channels,
    .clear = clf_clear_tiles,
    .tile_filters = clf_tile_filters,
    .tile_pixels = clf_tile_pixels,
    .finish = clf_finish_tiles};

#endif
