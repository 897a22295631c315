/* Multiplies tiles on AMX. Registers 0 to 3 hold the sums, 4 and 5 the left tiles, and 6 and 7 the
 * right ones. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"

#define LOAD(tile, from, row_bytes, streams)                                                       \
    do {                                                                                           \
        if (streams)                                                                               \
            TILE_STREAM(tile, from, row_bytes);                                                    \
        else                                                                                       \
            TILE_LOAD(tile, from, row_bytes);                                                      \
    } while (0)

#define START(tile, from, row_bytes, adds)                                                         \
    do {                                                                                           \
        if (adds)                                                                                  \
            TILE_LOAD(tile, from, row_bytes);                                                      \
        else                                                                                       \
            TILE_ZERO(tile);                                                                       \
    } while (0)

INLINE void start_sums(const clf_tile_product *p, bool two_left, bool two_right) {
    int64_t row_bytes = p->pitch * (int64_t)sizeof(float);
    START(0, p->sums[0], row_bytes, p->adds);
    if (two_right)
        START(1, p->sums[0] + LANES, row_bytes, p->adds);
    if (two_left)
        START(2, p->sums[1], row_bytes, p->adds);
    if (two_left && two_right)
        START(3, p->sums[1] + LANES, row_bytes, p->adds);
}

INLINE void store_sums(const clf_tile_product *p, bool two_left, bool two_right) {
    int64_t row_bytes = p->pitch * (int64_t)sizeof(float);
    TILE_STORE(0, p->sums[0], row_bytes);
    if (two_right)
        TILE_STORE(1, p->sums[0] + LANES, row_bytes);
    if (two_left)
        TILE_STORE(2, p->sums[1], row_bytes);
    if (two_left && two_right)
        TILE_STORE(3, p->sums[1] + LANES, row_bytes);
}

INLINE void add_steps(const clf_tile_product *p, int64_t step, int64_t end, bool two_left,
                      bool two_right, clf_streamed streamed) {
    const clf_tile_operand a = p->left, b = p->right;
    int64_t a_bytes = a.line_pitch * (int64_t)sizeof(uint16_t);
    int64_t b_bytes = b.line_pitch * (int64_t)sizeof(uint16_t);
    for (; step < end; step++) {
        int64_t i = a.offsets[step], j = b.offsets[step];
        LOAD(4, a.tile[0] + i, a_bytes, streamed == CLF_STREAMS_LEFT);
        LOAD(6, b.tile[0] + j, b_bytes, streamed == CLF_STREAMS_RIGHT);
        TILE_MULTIPLY(0, 4, 6);
        if (two_right) {
            LOAD(7, b.tile[1] + j, b_bytes, streamed == CLF_STREAMS_RIGHT);
            TILE_MULTIPLY(1, 4, 7);
        }
        if (two_left) {
            LOAD(5, a.tile[1] + i, a_bytes, streamed == CLF_STREAMS_LEFT);
            TILE_MULTIPLY(2, 5, 6);
        }
        if (two_left && two_right)
            TILE_MULTIPLY(3, 5, 7);
    }
}

INLINE void multiply_as(const clf_tile_product *p, bool two_left, bool two_right,
                        clf_streamed streamed) {
    start_sums(p, two_left, two_right);
    for (int64_t step = 0; !step || step < p->steps; step += CLF_STEPS_PER_CHORE) {
        add_steps(p, step, clf_min(step + CLF_STEPS_PER_CHORE, p->steps), two_left, two_right,
                  streamed);
        p->chore(p->chore_data);
    }
    store_sums(p, two_left, two_right);
}

static void multiply(const clf_tile_product *p) {
    if (!p->left.tile[1] || !p->right.tile[1])
        multiply_as(p, p->left.tile[1], p->right.tile[1], CLF_STREAMS_NEITHER);
    else if (p->streamed == CLF_STREAMS_LEFT)
        multiply_as(p, true, true, CLF_STREAMS_LEFT);
    else if (p->streamed == CLF_STREAMS_RIGHT)
        multiply_as(p, true, true, CLF_STREAMS_RIGHT);
    else
        multiply_as(p, true, true, CLF_STREAMS_NEITHER);
}

static clf_float_state enter(bool flush_subnormals) {
    tiles_configure();
    return clf_float_state_enter(flush_subnormals);
}

static void leave(clf_float_state callers) {
    tiles_release();
    clf_float_state_restore(callers);
}

const clf_bf16_kernels clf_amx_kernels = {.has_tile_registers = true,
                                          .multiply = multiply,
                                          .unit = {.enter = enter, .leave = leave},
                                          .tile = clf_tile_channels,
                                          .clear = clf_clear_tiles,
                                          .tile_filters = clf_tile_filters,
                                          .tile_pixels = clf_tile_pixels,
                                          .finish = clf_finish_tiles};

#endif
