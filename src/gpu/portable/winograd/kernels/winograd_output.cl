/* Turns each 36 Winograd products into a 4x4 tile of the result, or repairs the tile if
 * they are too large for its bound. If the voters chose a plain product, it adds up its parts. */
#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"
#include "winograd_parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/gate.h"
#include "../../kernels/places.h"
#include "winograd.h"

#include "../../kernels/window.h"
#include "../../kernels/window_store.h"
#include "winograd_tiles.h"

#include "winograd_repair.h"

/* Six values into four, in place. */
FUNCTION void transform(float *line, int step) {
    float near_sum = line[step] + line[2 * step], near_gap = line[step] - line[2 * step];
    float far_sum = line[3 * step] + line[4 * step], far_gap = line[3 * step] - line[4 * step];
    line[0] += near_sum + far_sum;
    line[step] = NEAR * near_gap + FAR * far_gap;
    line[2 * step] = NEAR_SQUARED * near_sum + FAR_SQUARED * far_sum;
    line[3 * step] =
        NEAR * NEAR_SQUARED * near_gap + (FAR * FAR_SQUARED * far_gap + line[5 * step]);
}

/* The transform magnifies the two far points by up to FAR cubed. */
FUNCTION float weighted_sum(const float *line) {
    const float gain = FAR_SQUARED * FAR_SQUARED * FAR_SQUARED;
    return line[0] + line[1] + line[2] + line[5] + gain * (line[3] + line[4]);
}

FUNCTION float sum_of_squares(const float *values) {
    float rows[6], squares[6];
    UNROLLED
    for (int i = 0; i < 6; i++) {
        UNROLLED
        for (int j = 0; j < 6; j++)
            squares[j] = values[6 * i + j] * values[6 * i + j];
        rows[i] = weighted_sum(squares);
    }
    return weighted_sum(rows);
}

FUNCTION place corner_in_result(const clf_winograd_parameters *w, pair p) {
    const clf_operand *out = &w->product.out;
    return joined(place_of(out, 0, tile_of(w, p.item), 0),
                  place_of(out, 1, channel_digits(p.channel), 0));
}

FUNCTION void finish_shares(const clf_winograd_parameters *w, pair p, clf_lanes team,
                            LOCAL const float *shares, GLOBAL char *out, GLOBAL const char *bias,
                            GLOBAL const char *residual) {
    const clf_product *product = &w->product;
    place corner = corner_in_result(w, p);
    corner.bias = load_bias(&product->finishing, bias, p.channel);
    store_shares(product, &w->tiling, team, shares, out, corner,
                 residual + (offset_of(&product->residual, 0, tile_of(w, p.item), 0) +
                             offset_of(&product->residual, 1, channel_digits(p.channel), 0)));
}

FUNCTION void store_tile(const clf_winograd_parameters *w, pair p, place corner, const float *sums,
                         LOCAL float *shares, GLOBAL char *out, GLOBAL const char *bias,
                         GLOBAL const char *residual) {
    clf_lanes alone = {0, 0};
    if (w->product.finishing.is_plain) {
        store_plainly(&w->product, &w->tiling, out, corner, sums);
        return;
    }
    UNROLLED
    for (int i = 0; i < TILE; i++)
        shares[i * (THREADS + 1) + THREAD] = sums[i];
    finish_shares(w, p, alone, shares, out, bias, residual);
}

#define PARTS_AT_ONCE 3

/* A part is the result in float32, dense, with its channels first or last. */
FUNCTION void add_parts(const clf_winograd_parameters *w, pair p, place corner,
                        GLOBAL char *workspace, float *sums) {
    const clf_product *product = &w->product;
    pacing pace = pacing_of(&product->out, 0, w->tiling.tile_spacing);
    unsigned columns = product->columns.count, step = w->channel_is_fastest ? columns : 1;
    unsigned index = tile_of(w, p.item).lead;
    index = w->channel_is_fastest ? index : index * columns + p.channel;
    UNROLLED
    for (int i = 0; i < 3; i++)
        index = index * pace.limit[i] + corner.at[i];
    corner.offset =
        CLF_WINOGRAD_FIRST_PART + 4 * (w->channel_is_fastest ? index * columns + p.channel : index);
    pace.stride[0] = (int)(4 * step * pace.limit[2] * pace.step[0]);
    pace.stride[1] = (int)(4 * step * pace.step[1]);
    UNROLLED
    for (int i = 0; i < TILE; i++)
        sums[i] = 0;
    ROLLED
    for (unsigned first = 0; first < product->parts.size; first += PARTS_AT_ONCE) {
        unsigned terms[PARTS_AT_ONCE * TILE];
        UNROLLED
        for (unsigned i = 0; i < PARTS_AT_ONCE; i++, corner.offset += product->part_stride) {
            corner.at[0] = first + i < product->parts.size ? corner.at[0] : NOWHERE;
            load_members(1, workspace, corner, pace, TILE_HEIGHT, TILE_WIDTH, terms + i * TILE);
        }
        UNROLLED
        for (int i = 0; i < PARTS_AT_ONCE * TILE; i++)
            sums[i % TILE] += float_of(terms[i]);
    }
}

KERNEL(THREADS, 5) winograd_output(TENSORS, const clf_winograd_parameters parameters) {
    SHARED float shares[TILE * (THREADS + 1)];
    SHARED unsigned has_failed[THREADS], failures[THREADS], any_failed[1];
    const clf_winograd_parameters *w = &parameters;
    const clf_product *product = &w->product;
    RELEASE_NEXT_KERNEL();
    pair p = pair_of(w, THREAD);
    place corner = corner_in_result(w, p);
    if (THREAD == 0)
        any_failed[0] = 0;
    AWAIT_INPUTS();
    float values[POINTS], sums[TILE];
    if (is_shut(CLF_FIRST_WAY, ADDRESS(workspace))) {
        if (w->item_step == 0 || is_spare(w))
            return;
        ROLLED
        for (; p.item < product->rows.count; p.item += w->item_step) {
            corner = corner_in_result(w, p);
            corner.bias = load_bias(&product->finishing, ADDRESS(bias), p.channel);
            add_parts(w, p, corner, ADDRESS(workspace), sums);
            store_tile(w, p, corner, sums, shares, ADDRESS(out), ADDRESS(bias), ADDRESS(residual));
        }
        return;
    }
    BARRIER();
    UNROLLED
    for (int i = 0; i < POINTS; i++)
        values[i] = *point(w, ADDRESS(workspace), p, i);
    float bound = *point(w, ADDRESS(workspace), p, BOUND);
    corner.bias = load_bias(&product->finishing, ADDRESS(bias), p.channel);
    bool passes = is_within(sum_of_squares(values), bound, w->limit), is_own = !is_spare(w);
    has_failed[THREAD] = is_own & !passes;
    if (is_own & !passes)
        any_failed[0] = 1;
    UNROLLED
    for (int i = 0; i < 6; i++)
        transform(values + i, 6);
    UNROLLED
    for (int i = 0; i < 4; i++)
        transform(values + 6 * i, 1);
    UNROLLED
    for (int i = 0; i < TILE; i++)
        sums[i] = values[i / 4 * 6 + i % 4];
    if (is_own & passes)
        store_tile(w, p, corner, sums, shares, ADDRESS(out), ADDRESS(bias), ADDRESS(residual));
    BARRIER();
    if (!any_failed[0])
        return;

    unsigned count = list_failures(has_failed, failures), bits = team_bits_for(count);
    clf_lanes team = {0, (1U << bits) - 1};
    ROLLED
    for (unsigned first = 0; first < count; first += THREADS >> bits) {
        BARRIER();
        unsigned index = first + (THREAD >> bits);
        p = pair_of(w, failures[smaller(index, count - 1)]);
        if (index < count)
            sum_share(w, ADDRESS(data), ADDRESS(filter), p, team, shares);
        BARRIER();
        if (index < count)
            finish_shares(w, p, team, shares, ADDRESS(out), ADDRESS(bias), ADDRESS(residual));
    }
}
