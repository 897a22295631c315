/* Depthwise layers of 16-bit types with their channels last. A thread owns one tile of two
 * neighbouring channels, which it moves as words: half the loads and stores of stencil.cl. The
 * filter is one chunk, and a unit is a pair of groups. */
#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/places.h"
#include "../../kernels/stencil_shape.h"
#include "../../kernels/window.h"

#define ROW (2 * TILE_WIDTH) /* sums in a row of the tile */
#define MOST_UNITS (1 << CLF_PAIRS_UNIT_BITS)

/* A thread for each of the block's groups fills a column of weights[tap][which][unit]. */
FUNCTION void stage_weights(const clf_stencil_parameters *s, unsigned first_unit,
                            GLOBAL char *filter, LOCAL float *weights) {
    const clf_product *p = &s->product;
    if (THREAD / 2 > s->tiling.unit.mask)
        return;
    unsigned group = smaller(2 * first_unit + THREAD, 2 * s->tiling.units - 1), taps[CHUNK];
    load_rectangle(p->dtype, filter, place_of(&p->filter, 0, channel_digits(0), group),
                   pacing_of(&p->filter, 1, s->tiling.chunk_spacing), CHUNK_HEIGHT, CHUNK_WIDTH,
                   taps);
    UNROLLED
    for (int i = 0; i < CHUNK; i++)
        weights[(2 * i + THREAD % 2) * MOST_UNITS + THREAD / 2] = float_of(taps[i]);
}

/* One row of the window, for one of the two channels. Sums are at [2 * output + which]. */
FUNCTION void multiply_row(bool is_bfloat16, int which, int row, const unsigned *pairs,
                           LOCAL const float *weights, float *sums) {
    float values[WINDOW_WIDTH];
    UNROLLED
    for (int i = 0; i < WINDOW_WIDTH; i++) {
        unsigned pair = pairs[row * WINDOW_WIDTH + i];
        values[i] = is_bfloat16 ? float_of(which ? pair & 0xffff0000U : pair << 16)
                                : from_half(pair >> 16 * which);
    }
    UNROLLED
    for (int line = 0; line < TILE_HEIGHT; line++) {
        int down = row - line * STRIDE;
        if (down < 0 || down >= CHUNK_HEIGHT)
            continue;
        UNROLLED
        for (int i = 0; i < CHUNK_WIDTH * TILE_WIDTH; i++) {
            int right = i / TILE_WIDTH, column = i % TILE_WIDTH;
            sums[2 * (line * TILE_WIDTH + column) + which] +=
                values[column * STRIDE + right] *
                weights[(2 * (down * CHUNK_WIDTH + right) + which) * MOST_UNITS];
        }
    }
}

FUNCTION void multiply(bool is_bfloat16, const unsigned *pairs, LOCAL const float *weights,
                       float *sums) {
    UNROLLED
    for (int row = 0; row < WINDOW_HEIGHT; row++)
        multiply_row(is_bfloat16, 0, row, pairs, weights, sums);
    UNROLLED
    for (int row = 0; row < WINDOW_HEIGHT; row++)
        multiply_row(is_bfloat16, 1, row, pairs, weights, sums);
#if defined(__HIP__) /* or clang does both channels at once, in too many registers for CDNA */
    UNROLLED
    for (int i = 0; i < 2 * TILE; i++)
        COMPUTE_FROM_HERE(sums[i]);
#endif
}

/* The same sums, a tap at a time, for data that does not start on a word. */
FUNCTION void multiply_halves(int dtype, GLOBAL char *data, place origin, pacing window,
                              LOCAL const float *weights, float *sums) {
    pacing tile = window;
    UNROLLED
    for (int i = 0; i < 2; i++)
        tile.step[i] *= STRIDE, tile.stride[i] *= STRIDE;
    ROLLED
    for (int tap = 0; tap < CHUNK; tap++) {
        place corner = origin;
        corner.at[1] += tap / CHUNK_WIDTH * window.step[0];
        corner.at[2] += tap % CHUNK_WIDTH * window.step[1];
        GLOBAL char *first = member(data, window, tap / CHUNK_WIDTH, tap % CHUNK_WIDTH);
        UNROLLED
        for (int which = 0; which < 2; which++) {
            unsigned bits[TILE];
            load_members(0, first + 2 * which, corner, tile, TILE_HEIGHT, TILE_WIDTH, bits);
            widen(bits, TILE, dtype);
            UNROLLED
            for (int i = 0; i < TILE; i++)
                sums[2 * i + which] += float_of(bits[i]) * weights[(2 * tap + which) * MOST_UNITS];
        }
    }
}

FUNCTION void store_pairs(const clf_finishing *how, GLOBAL char *out, place corner, pacing pace,
                          const float *biases, const float *sums) {
    unsigned bits[2 * TILE];
    UNROLLED
    for (int i = 0; i < 2 * TILE; i++)
        bits[i] = finish_plainly(how, sums[i], biases[i % 2]);
    narrow_in_pairs(bits, TILE, how->dtype);
    UNROLLED
    for (int i = 0; i < TILE; i++)
        store_if_below(column_position(corner, pace, i % TILE_WIDTH),
                       row_limit(corner, pace, i / TILE_WIDTH),
                       member(out, pace, i / TILE_WIDTH, i % TILE_WIDTH), 1, bits[i]);
}

/* Adds a multiple of one row of a tile, whose pixels and channels are so many bytes apart. */
FUNCTION void add_row(float scale, GLOBAL const char *first, clf_offset pixel, clf_offset channel,
                      const unsigned *positions, unsigned limit, int dtype, float *values) {
    unsigned bits[ROW];
    UNROLLED
    for (int i = 0; i < ROW; i++)
        bits[i] =
            load_if_below(positions[i / 2], limit, first + (i / 2 * pixel + i % 2 * channel), 0);
    widen(bits, ROW, dtype);
    UNROLLED
    for (int i = 0; i < ROW; i++)
        values[i] += scale * float_of(bits[i]);
}

/* As a constant, the activation leaves no branches between the values. */
FUNCTION void activate_row(clf_finishing how, int activation, const float *values, unsigned *bits) {
    how.activation = activation;
    UNROLLED
    for (int i = 0; i < ROW; i++)
        bits[i] = bits_of(after_activation(&how, values[i]));
}

/* Any epilogue, at any address. Each turn takes the first row of sums, and moves the others up. */
FUNCTION void store_rows(const clf_stencil_parameters *s, GLOBAL char *out,
                         GLOBAL const char *residual, place corner, pacing pace,
                         const float *biases, float *sums) {
    const clf_finishing *how = &s->product.finishing;
    const clf_addressing *added = &s->product.residual;
    const clf_divisor *spacing = s->tiling.tile_spacing;
    unsigned positions[TILE_WIDTH];
    UNROLLED
    for (int i = 0; i < TILE_WIDTH; i++)
        positions[i] = column_position(corner, pace, i);
    ROLLED
    for (int row = 0; row < TILE_HEIGHT; row++) {
        unsigned limit = row_limit(corner, pace, row), bits[ROW];
        float values[ROW];
        UNROLLED
        for (int i = 0; i < ROW; i++)
            values[i] = how->alpha * sums[i] + biases[i % 2];
        if (how->has_residual)
            add_row(how->residual_scale, residual, spacing[1].size * added->stride[0][3],
                    added->group, positions, limit, how->dtype, values);
        if (how->beta != 0)
            add_row(how->beta, out, (clf_offset)pace.stride[1], 2, positions, limit, how->dtype,
                    values);
        if (how->activation == CLF_KERNEL_SILU)
            activate_row(*how, CLF_KERNEL_SILU, values, bits);
        else if (how->activation == CLF_KERNEL_GELU)
            activate_row(*how, CLF_KERNEL_GELU, values, bits);
        else if (how->activation == CLF_KERNEL_LEAKY_RELU)
            activate_row(*how, CLF_KERNEL_LEAKY_RELU, values, bits);
        else
            activate_row(*how, CLF_KERNEL_IDENTITY, values, bits);
        narrow(bits, ROW, how->dtype);
        UNROLLED
        for (int i = 0; i < ROW; i++)
            store_if_below(positions[i / 2], limit, stepped(out, pace.stride[1], i / 2) + i % 2 * 2,
                           0, bits[i]);
        out += pace.stride[0];
        residual += spacing[0].size * added->stride[0][2];
        UNROLLED
        for (int i = ROW; i < 2 * TILE; i++)
            sums[i - ROW] = sums[i];
    }
}

KERNEL(THREADS, BLOCKS) stencil_pairs(TENSORS, const clf_stencil_parameters parameters) {
    SHARED float weights[CHUNK * 2 * MOST_UNITS];
    const clf_stencil_parameters *s = &parameters;
    const clf_product *p = &s->product;
    const clf_stencil_tiling *tiling = &s->tiling;
    RELEASE_NEXT_KERNEL();
    unsigned index = BLOCK, own_unit = THREAD & tiling->unit.mask;
    unsigned first_unit = take(&index, tiling->unit_blocks) * (tiling->unit.mask + 1);
    index = index * (tiling->tile.mask + 1) + lane(tiling->tile);
    unsigned group = 2 * smaller(first_unit + own_unit, tiling->units - 1);
    digits tile = corner_of(&p->rows, smaller(index, p->rows.count - 1), tiling->tile_spacing,
                            TILE_HEIGHT, TILE_WIDTH);
    place origin = place_of(&p->data, 0, tile, group);
    unsigned pairs[WINDOW];
    pacing window = window_pacing(&p->data, tiling);
    bool has_words = (clf_offset)ADDRESS(data) % 4 == 0;
    place corner = origin;
    corner.at[0] = has_words ? corner.at[0] : NOWHERE;
    AWAIT_INPUTS();
    load_members(1, ADDRESS(data), corner, window, WINDOW_HEIGHT, WINDOW_WIDTH, pairs);
    const float biases[2] = {load_bias(&p->finishing, ADDRESS(bias), group),
                             load_bias(&p->finishing, ADDRESS(bias), group + 1)};
    stage_weights(s, first_unit, ADDRESS(filter), weights);
    BARRIER();
    if (first_unit + own_unit >= tiling->units || index >= p->rows.count)
        return;

    float sums[2 * TILE];
    UNROLLED
    for (int i = 0; i < 2 * TILE; i++)
        sums[i] = 0;
    if (!has_words)
        multiply_halves(p->dtype, ADDRESS(data), origin, window, weights + own_unit, sums);
    else if (p->dtype == CLF_KERNEL_BFLOAT16)
        multiply(true, pairs, weights + own_unit, sums);
    else
        multiply(false, pairs, weights + own_unit, sums);
    corner = place_of(&p->out, 0, tile, group);
    pacing pace = pacing_of(&p->out, 0, tiling->tile_spacing);
    GLOBAL char *out = ADDRESS(out) + corner.offset;
    if (p->finishing.is_plain && (clf_offset)ADDRESS(out) % 4 == 0)
        store_pairs(&p->finishing, out, corner, pace, biases, sums);
    else
        store_rows(s, out, ADDRESS(residual) + offset_of(&p->residual, 0, tile, group), corner,
                   pace, biases, sums);
}
