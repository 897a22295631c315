/* Winograd's output transform, and the check of the sums that it takes. */
#include "core/winograd.h"
#include "cpu/shared/kernels/activation.h"
#include "cpu/winograd/kernels/tile.h"

INLINE vec_ints is_within_limit(int points, const clf_certificate *c, const float *from) {
    vec bound = vec_load(from);
    vec inverse = 1 / bound;
    vec scale[CLF_MOST_POINTS];
    UNROLLED for (int j = 0; j < points; j++) { scale[j] = inverse * c->gain[1][j]; }
    vec total = {0};
    for (int i = 0; i < c->points[0]; i++) {
        vec row = {0};
        UNROLLED for (int j = 0; j < points; j++) {
            from += c->point_pitch;
            vec value = vec_load(from) * scale[j];
            __builtin_prefetch(from + 2 * LINE_FLOATS);
            row += value * value;
        }
        total += row * (c->gain[0][i] * c->gain[0][i]);
    }
    return (bound >= CLF_WINOGRAD_LEAST_BOUND) & (total <= c->limit * c->limit);
}

INLINE bool certify_columns(int points, const clf_certificate *c, const float *sums,
                            int64_t columns) {
    vec_ints fails = {0};
    for (int column = 0; column < columns; column += LANES)
        fails |= ~is_within_limit(points, c, sums + column) &
                 (vec_lane_numbers() < (int)columns - column);
    return vec_sum((vec)(fails & (vec_ints)vec_splat(1))) == 0;
}

bool CLF_KERNEL(certify)(const clf_certificate *terms, const float *sums, int64_t columns) {
    return WITH_POINTS(terms->points[1], certify_columns, terms, sums, columns);
}

INLINE void load_folded(int points, const float *from, int64_t pitch, vec *value) {
    UNROLLED for (int i = 0; i < points; i++, from += pitch) {
        OPAQUE(from);
        value[i] = vec_load(from);
        __builtin_prefetch(from + 2 * LINE_FLOATS);
    }
    fold_pairs(points, value);
}

INLINE void read_points(int points, const clf_strip *s, const float *from, square half) {
    for (int j = 0; j < s->points[1]; j++) {
        vec value[CLF_MOST_POINTS];
        load_folded(points, from + j * s->point_pitch, s->points[1] * s->point_pitch, value);
        UNROLLED for (int i = 0; i < clf_max(points - 1, 1); i++) {
            if (i < s->end_row)
                half[i][j] = output_at(points, s->size[0], value, i);
        }
    }
}

APART void read_sums(const clf_strip *s, const float *from, square half) {
    WITH_POINTS(s->points[0], read_points, s, from, half);
}

INLINE void store_output(bool is_simple, const clf_strip *s, float *to, vec value, int64_t lanes) {
    if (!is_simple && s->residual) {
        const float *residual = s->residual + (to - (float *)s->spatial);
        value += s->epilogue->residual_scale * vec_load_up_to(residual, lanes);
        __builtin_prefetch(residual + 2 * LINE_FLOATS);
    }
    vec_store_up_to(to,
                    is_simple
                        ? vec_clamp(value, vec_splat(s->bounds.low), vec_splat(s->bounds.high))
                        : activate(s->epilogue, value),
                    lanes);
}

INLINE void write_row(int points, bool is_simple, const clf_strip *s, const tile *t, int row,
                      int64_t channel, const vec *folded) {
    int64_t lanes = s->channels - channel;
    vec bias = s->bias ? vec_load_up_to(s->bias + channel, lanes) : (vec){0};
    float *to = (float *)s->spatial + t->spatial + row * s->row_pitch + channel;
    UNROLLED for (int j = 0; j < clf_max(points - 1, 1); j++, to += s->spacing * s->pixel_pitch) {
        if (j >= t->end_column)
            break;
        OPAQUE(to);
        store_output(is_simple, s, to, output_at(points, s->size[1], folded, j) + bias, lanes);
        __builtin_prefetch(to + 2 * LINE_FLOATS, 1);
    }
}

APART void write_repaired(const clf_strip *s, const tile *t, int64_t channel) {
    int64_t lanes = s->channels - channel;
    vec bias = s->bias ? vec_load_up_to(s->bias + channel, lanes) : (vec){0};
    for (int i = 0; i < s->end_row; i++) {
        const float *from = t->transformed + (1 + i * s->points[1]) * s->point_pitch + channel;
        float *to = (float *)s->spatial + t->spatial + i * s->row_pitch + channel;
        for (int j = 0; j < t->end_column; j++)
            store_output(!s->epilogue, s, to + j * s->spacing * s->pixel_pitch,
                         vec_load(from + j * s->point_pitch) + bias, lanes);
    }
}

INLINE void write_tiles(int points, bool is_simple, const clf_strip *s) {
    tile t = first_tile(s);
    for (int64_t index = 0; index < s->tiles; index++, next_tile_of(s, &t)) {
        find_columns(s, &t, s->size[1]);
        for (int64_t channel = 0; channel < s->channels; channel += LANES) {
            const float *sums = t.transformed + s->point_pitch + channel;
            vec value[CLF_MOST_POINTS];
            if (t.transformed[channel] == CLF_REPAIRED) {
                write_repaired(s, &t, channel);
                continue;
            }
            if (s->points[0] == 1) {
                load_folded(points, sums, s->point_pitch, value);
                write_row(points, is_simple, s, &t, 0, channel, value);
                continue;
            }
            square half;
            read_sums(s, sums, half);
            for (int row = 0; row < s->end_row; row++) {
                UNROLLED for (int j = 0; j < points; j++) { value[j] = half[row][j]; }
                fold_pairs(points, value);
                write_row(points, is_simple, s, &t, row, channel, value);
            }
        }
    }
}

void CLF_KERNEL(transform_output)(const clf_strip *strip) {
    const clf_strip copy = *strip;
    if (copy.epilogue)
        WITH_POINTS(copy.points[1], write_tiles, false, &copy);
    else
        WITH_POINTS(copy.points[1], write_tiles, true, &copy);
}
