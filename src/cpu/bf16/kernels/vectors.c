/* Multiplies tiles with AVX-512 BF16: a few rows of the left ones at a time, by the right ones. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"

enum { MOST_ROWS = 8 };

/* The right tiles of so many steps stay in the level 1 cache while the rows take their turns. */
enum { STEPS_AT_ONCE = 16 };

/* Rows that multiply together, for some steps. Each lies at its offsets from the two bases. */
typedef struct turn {
    int64_t first_step, end_step;
    const uint16_t *left;
    float *sums;
    int64_t left_offset[MOST_ROWS], sum_offset[MOST_ROWS];
} turn;

INLINE void add_step(const clf_tile_product *p, const turn *t, int64_t step, int rows, int width,
                     vec sum[MOST_ROWS][2]) {
    const uint16_t *pairs = t->left + p->left.offsets[step];
    const uint16_t *end =
        pairs + 2 * (LANES - (step + p->short_steps >= p->steps ? p->empty_lines : 0));
    const clf_tile_operand right = p->right;
    for (int64_t offset = right.offsets[step]; pairs < end; offset += right.line_pitch) {
        vec_bits lines[2];
        UNROLLED for (int i = 0; i < width; i++) {
            lines[i] = load_pairs(right.tile[i] + offset, 2 * LANES);
        }
        UNROLLED for (int row = 0; row < rows; row++) {
            uint32_t pair;
            memcpy(&pair, pairs + t->left_offset[row], sizeof pair);
            UNROLLED for (int i = 0; i < width; i++) {
                sum[row][i] = vec_add_pair_products(sum[row][i], pair + (vec_bits){0}, lines[i]);
            }
        }
        pairs += 2;
        OPAQUE(pairs);
    }
}

INLINE void take_turn(const clf_tile_product *p, const turn *t, int rows, int width) {
    vec sum[MOST_ROWS][2] = {0};
    if (p->adds || t->first_step) {
        UNROLLED for (int i = 0; i < rows * width; i++) {
            sum[i / width][i % width] =
                vec_load(t->sums + t->sum_offset[i / width] + i % width * LANES);
        }
    }
    for (int64_t step = t->first_step; step < t->end_step; step++)
        add_step(p, t, step, rows, width, sum);
    UNROLLED for (int i = 0; i < rows * width; i++) {
        vec_store(t->sums + t->sum_offset[i / width] + i % width * LANES,
                  sum[i / width][i % width]);
    }
}

/* Half a tile, of neighbouring rows. */
APART void multiply_half(const clf_tile_product *p, int64_t first_step, int64_t end_step,
                         int half) {
    int64_t first = half % 2 * MOST_ROWS;
    turn t = {.first_step = first_step,
              .end_step = end_step,
              .left = p->left.tile[half / 2] + first * p->left.line_pitch,
              .sums = p->sums[half / 2] + first * p->pitch};
    UNROLLED for (int row = 0; row < MOST_ROWS; row++) {
        t.left_offset[row] = row * p->left.line_pitch;
        t.sum_offset[row] = row * p->pitch;
    }
    if (p->right.tile[1])
        take_turn(p, &t, MOST_ROWS, 2);
    else
        take_turn(p, &t, MOST_ROWS, 1);
}

/* The first `count` of the rows in `busy`. Returns the others. Fewer than six would only wait for
 * their sums, so the last is repeated. */
APART uint32_t multiply_some(const clf_tile_product *p, int64_t first_step, int64_t end_step,
                             uint32_t busy, int count) {
    turn t = {.first_step = first_step,
              .end_step = end_step,
              .left = p->left.tile[0],
              .sums = p->sums[0]};
    unsigned lane = 0;
    UNROLLED for (int row = 0; row < MOST_ROWS; row++) {
        if (row < count) {
            lane = (unsigned)__builtin_ctz(busy);
            busy &= busy - 1;
        }
        t.left_offset[row] =
            p->left.tile[lane / LANES] - t.left + lane % LANES * p->left.line_pitch;
        t.sum_offset[row] = p->sums[lane / LANES] - t.sums + lane % LANES * p->pitch;
    }
    if (!p->right.tile[1])
        take_turn(p, &t, MOST_ROWS, 1);
    else if (count == 8)
        take_turn(p, &t, 8, 2);
    else if (count == 7)
        take_turn(p, &t, 7, 2);
    else
        take_turn(p, &t, 6, 2);
    return busy;
}

static void multiply(const clf_tile_product *p) {
    uint32_t busy = ~p->idle_rows & (p->left.tile[1] ? ~0U : (1U << LANES) - 1);
    int rows = __builtin_popcount(busy), turns = (rows + MOST_ROWS - 1) / MOST_ROWS;
    bool has_whole_halves = busy == first_halves(turns * MOST_ROWS);
    for (int64_t step = 0; !step || step < p->steps; step += STEPS_AT_ONCE) {
        int64_t end = clf_min(step + STEPS_AT_ONCE, p->steps);
        int64_t chores = clf_chores_in(end - step), done = 0;
        uint32_t waiting = busy;
        for (int i = 0; i < turns; i++) {
            for (; done * turns < chores * (i + 1); done++)
                p->chore(p->chore_data);
            if (has_whole_halves)
                multiply_half(p, step, end, i);
            else
                waiting = multiply_some(p, step, end, waiting, (rows + i) / turns);
        }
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
