/* A transposed depthwise filter at stride 2, with a row's pixels along the vectors. A tile sums its
 * even and its odd columns apart, and zips them as it stores them. A row that fits
 * one vector is summed as it lies. */
#include "cpu/depthwise/kernels/backward_data.h"
#include "cpu/depthwise/kernels/planes.h"

enum { ROWS = REGISTERS / 4, COLUMNS = 2 * LANES };

INLINE void add_filter_column(const clf_depthwise_args *s, const band *at, vec *sum,
                              int32_t position, const float *weights, int filter_rows, int lead) {
    vec weight[CLF_MOST_DEPTHWISE_TAPS];
    load_filter_column(s, weights, weight, filter_rows);
    vec_ints inside = inside_row(s, position);
    const float *x = at->x + position;
    UNROLLED for (int i = 0; i < inputs_read(ROWS, filter_rows, lead); i++, x += s->x_pitch[0]) {
        OPAQUE(x);
        if (__builtin_expect(!(at->exists >> i & 1), 0))
            continue;
        vec value = vec_load_where(x, inside);
        add_transposed(sum, ROWS, i, value, weight, filter_rows, lead);
    }
}

INLINE void store_rows(const clf_depthwise_args *s, const band *at, vec sum[2][ROWS], int64_t out,
                       clf_dtype dtype, int first_lanes, int second_lanes) {
    UNROLLED for (int i = 0; i < ROWS; i++, out += s->out_pitch[0]) {
        OPAQUE(out);
        if (i >= at->rows)
            break;
        vec zipped[2];
        vec_zip(sum[0][i], sum[1][i], zipped);
        store_strided(dtype, s->out, out, 1, zipped[0], first_lanes);
        if (second_lanes > 0)
            store_strided(dtype, s->out, out + LANES, 1, zipped[1], second_lanes);
    }
}

/* One copy serves every height of filter, since unrolled conversions are long. */
APART void store_halves(const clf_depthwise_args *s, const band *at, vec sum[2][ROWS], int64_t out,
                        int columns) {
    store_rows(s, at, sum, out, s->dtype, (int)clf_min(columns, LANES), columns - LANES);
}

INLINE void store_columns(const clf_depthwise_args *s, const band *at, vec sum[2][ROWS],
                          int64_t column) {
    int columns = (int)clf_min(s->out_size[1] - column, COLUMNS);
    int64_t out = at->out + column;
    if (s->dtype != CLF_FLOAT32) {
        vec in_memory[2][ROWS];
        UNROLLED for (int i = 0; i < 2 * ROWS; i++) { in_memory[i % 2][i / 2] = sum[i % 2][i / 2]; }
        store_halves(s, at, in_memory, out, columns);
    } else if (columns == COLUMNS) {
        store_rows(s, at, sum, out, CLF_FLOAT32, LANES, LANES);
    } else if (columns >= LANES) {
        store_rows(s, at, sum, out, CLF_FLOAT32, LANES, columns % LANES);
    } else {
        store_rows(s, at, sum, out, CLF_FLOAT32, columns % LANES, 0);
    }
}

INLINE void backward_tile(const clf_depthwise_args *s, const band *at, int64_t column,
                          int filter_rows, int lead) {
    vec sum[2][ROWS];
    UNROLLED for (int phase = 0; phase < 2; phase++) {
        UNROLLED for (int i = 0; i < ROWS; i++) { sum[phase][i] = vec_splat(at->bias); }
        int32_t first = (int32_t)(s->first[1] + column + phase);
        for (int tap = first & 1; tap < s->taps; tap += 2)
            add_filter_column(s, at, sum[phase], (first - tap) >> 1,
                              at->weights + tap * s->weight_pitch, filter_rows, lead);
    }
    clamp_sums(s, sum[0], ROWS);
    clamp_sums(s, sum[1], ROWS);
    store_columns(s, at, sum, column);
}

/* Each lane takes every other tap of a filter row, starting with the first or the second. */
INLINE void backward_narrow_tile(const clf_depthwise_args *s, const band *at, int filter_rows,
                                 int lead) {
    vec sum[ROWS];
    UNROLLED for (int i = 0; i < ROWS; i++) { sum[i] = vec_splat(at->bias); }
    vec_ints position = vec_lane_numbers() + (int32_t)s->first[1];
    vec_ints is_odd = (position & 1) != 0;
    for (int tap = 0; tap < s->taps; tap += 2) {
        int32_t first = ((int32_t)s->first[1] - tap) >> 1;
        vec_ints source = ((position - tap) >> 1) - first, inside = inside_row(s, first);
        vec_ints has_tap = (position & 1) + tap < s->taps;
        vec even[CLF_MOST_DEPTHWISE_TAPS], weight[CLF_MOST_DEPTHWISE_TAPS];
        const float *weights = at->weights + tap * s->weight_pitch;
        load_filter_column(s, weights, even, filter_rows);
        load_filter_column(s, weights + (tap + 1 < s->taps) * s->weight_pitch, weight, filter_rows);
        UNROLLED for (int r = 0; r < filter_rows; r++) {
            weight[r] = vec_select(is_odd, vec_select(has_tap, weight[r], (vec){0}), even[r]);
        }
        const float *x = at->x + first;
        UNROLLED for (int i = 0; i < inputs_read(ROWS, filter_rows, lead);
                      i++, x += s->x_pitch[0]) {
            OPAQUE(x);
            if (__builtin_expect(!(at->exists >> i & 1), 0))
                continue;
            vec value =
                vec_select(has_tap, vec_permute(vec_load_where(x, inside), source), (vec){0});
            add_transposed(sum, ROWS, i, value, weight, filter_rows, lead);
        }
    }
    clamp_sums(s, sum, ROWS);
    float *out = (float *)s->out + at->out;
    UNROLLED for (int i = 0; i < ROWS; i++, out += s->out_pitch[0]) {
        OPAQUE(out);
        if (i >= at->rows)
            break;
        vec_store_up_to(out, sum[i], s->out_size[1]);
    }
}

/* Each tile fetches its share of what lies further on, as if the rows were adjacent. */
INLINE void backward_band(const clf_depthwise_args *s, const band *at, int filter_rows, int lead) {
    const float *next_x =
        at->x + clf_max(inputs_read(ROWS, filter_rows, lead) * s->x_pitch[0], LEAST_FLOATS_AHEAD);
    int64_t next_out = at->out + clf_max(ROWS * s->out_pitch[0], LEAST_FLOATS_AHEAD);
    if (s->out_size[1] <= LANES && s->dtype == CLF_FLOAT32) {
        fetch_lines(next_x, (ROWS * LANES / 4 - 1) / LINE_FLOATS + 1);
        fetch_lines((float *)s->out + next_out, ROWS * LANES / LINE_FLOATS);
        backward_narrow_tile(s, at, filter_rows, lead);
        return;
    }
    for (int64_t column = 0; column < s->out_size[1]; column += COLUMNS) {
        const void *out = clf_element(s->dtype, s->out, next_out + column * ROWS);
        if (s->prefetches)
            fetch_lines(next_x + column * ROWS / 4, (ROWS * COLUMNS / 4 - 1) / LINE_FLOATS + 1);
        fetch_lines(out, ROWS * COLUMNS / LINE_FLOATS);
        backward_tile(s, at, column, filter_rows, lead);
    }
}

INLINE void depthwise_backward_planes(const clf_depthwise_args *given, int filter_rows, int lead) {
    const clf_depthwise_args s = *given;
    for (int64_t channel = 0; channel < s.channels; channel++) {
        for (int64_t row = 0; row < s.out_size[0]; row += ROWS) {
            int64_t top = ((s.first[0] + row) >> 1) - inputs_before(filter_rows, lead);
            band at = band_at(&s, channel, row, (int)clf_min(ROWS, s.out_size[0] - row), top,
                              inputs_read(ROWS, filter_rows, lead));
            backward_band(&s, &at, filter_rows, lead);
        }
    }
}

DEPTHWISE_KERNELS(depthwise_backward_planes, 0, 1)

void CLF_KERNEL(depthwise_backward_planes)(const clf_depthwise_args *s) {
    by_taps[s->filter_rows][s->first[0] & 1](s);
}
