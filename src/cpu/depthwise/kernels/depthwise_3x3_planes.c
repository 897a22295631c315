/* 3x3 filters on small planes, where depthwise_planes.c's tiles cost more to begin and end than to
 * multiply. A window of nine vectors rolls down a strip of the plane. Planes that fill under half
 * a vector go in pairs, one in each half. */
#include "cpu/depthwise/kernels/planes.h"
#include "cpu/depthwise/kernels/strided_row.h"

enum { TAPS = 3, HALF = LANES / 2 };

/* Constants, for which the loops are compiled. */
typedef struct style {
    int stride;
    bool pairs;
} style;

/* Which of a strip's columns exist. All planes share them. */
typedef struct edges {
    vec_ints inside[TAPS], second_inside[TAPS];
    row_bounds bounds;
} edges;

typedef struct strip {
    const float *x; /* the next row, which may not exist */
    int64_t row;    /* its number */
    int64_t second; /* channels from one plane of a pair to the other: 0 if it is the last alone */
    const float *fetched;
    edges edges;
    vec window[TAPS][TAPS];
} strip;

enum { MOST_STRIPS = CLF_WIDEST_ROLLED_PLANE / LANES };

INLINE vec_ints first_half(void) { return vec_lane_numbers() < HALF; }

INLINE vec load_halves(const float *first, int64_t apart, vec_ints low, vec_ints high) {
    return (vec)((vec_bits)vec_load_where(first, low) |
                 (vec_bits)vec_load_where(first + apart - HALF, high));
}

INLINE vec splat_halves(const float *from, int64_t second, style how) {
    return how.pairs ? vec_select(first_half(), vec_splat(*from), vec_splat(from[second]))
                     : vec_splat(*from);
}

INLINE void list_edges(const clf_depthwise_args *s, edges *list, style how) {
    for (int64_t column = 0; column == 0 || column < s->out_size[1]; column += LANES, list++) {
        int32_t position = (int32_t)(s->first[1] + column * how.stride);
        list->bounds = row_bounds_at(position, s->in_size[1]);
        UNROLLED for (int tap = 0; tap < TAPS; tap++) {
            list->inside[tap] = inside_row(s, position + tap);
            if (how.pairs) {
                list->inside[tap] &= first_half();
                list->second_inside[tap] = inside_row(s, position + tap - HALF) & ~first_half();
            }
        }
    }
}

INLINE void load_pair_of_rows(const clf_depthwise_args *s, const strip *at, vec *by_tap,
                              int stride) {
    int64_t apart = at->second * s->x_plane;
    if (stride == 1) {
        UNROLLED for (int tap = 0; tap < TAPS; tap++) {
            by_tap[tap] = load_halves(at->x + tap, apart, at->edges.inside[tap],
                                      at->edges.second_inside[tap]);
        }
        return;
    }
    vec low = vec_load_where(at->x, at->edges.bounds.low);
    vec high = vec_load_where(at->x + apart, at->edges.bounds.low);
    by_tap[0] = vec_evens(low, high);
    by_tap[1] = vec_odds(low, high);
    by_tap[2] = shift_in(by_tap[0], low); /* the last lane of each half has no output */
}

INLINE void load_row(const clf_depthwise_args *s, strip *at, vec *by_tap, style how) {
    if (__builtin_expect((uint64_t)at->row++ >= (uint64_t)s->in_size[0], 0)) {
        UNROLLED for (int tap = 0; tap < TAPS; tap++) { by_tap[tap] = (vec){0}; }
    } else if (how.pairs) {
        load_pair_of_rows(s, at, by_tap, how.stride);
    } else if (how.stride == 2) {
        read_strided_row(at->x, &at->edges.bounds, by_tap, TAPS);
    } else {
        UNROLLED for (int tap = 0; tap < TAPS; tap++) {
            by_tap[tap] = vec_load_where(at->x + tap, at->edges.inside[tap]);
        }
    }
    at->x += s->x_pitch[0];
    fetch_lines(at->fetched, how.stride);
    at->fetched += how.stride * LANES;
}

/* A strip fetches its share of a later plane, as if the rows were adjacent. */
INLINE void begin_strip(const clf_depthwise_args *s, const edges *list, strip *at,
                        const float *plane, int64_t column, style how) {
    int32_t position = (int32_t)(s->first[1] + column * how.stride);
    at->row = s->first[0];
    at->x = plane + at->row * s->x_pitch[0] + position;
    at->fetched =
        plane + clf_max(s->x_plane, LEAST_FLOATS_AHEAD) + column * how.stride * s->in_size[0];
    at->edges = list[(uint64_t)column / LANES];
    UNROLLED for (int i = 0; i < TAPS - how.stride; i++) { load_row(s, at, at->window[i], how); }
}

/* Rows take the window's places in turn, so that none is moved. This is filter row i's. */
INLINE vec *place_of(strip *at, int turn, int i, style how) {
    return at->window[(turn * how.stride + i) % TAPS];
}

INLINE void roll(const clf_depthwise_args *s, strip *at, int turn, style how) {
    if (how.stride == 2)
        load_row(s, at, place_of(at, turn, 1, how), how);
    load_row(s, at, place_of(at, turn, 2, how), how);
}

/* Which lanes have outputs, in a strip from `column`. */
INLINE vec_ints wanted_lanes(const clf_depthwise_args *s, int64_t column, style how) {
    return (vec_lane_numbers() & ((how.pairs ? HALF : LANES) - 1)) <
           (int32_t)(s->out_size[1] - column);
}

INLINE void convolve_strip(const clf_depthwise_args *s, strip *at, const vec *weight, vec bias,
                           float *out, int lanes, style how) {
    const float *fetched = out + clf_max(s->out_plane, LEAST_FLOATS_AHEAD);
    for (int64_t left = s->out_size[0]; left > 0; left -= TAPS) {
        UNROLLED for (int turn = 0; turn < TAPS; turn++, out += s->out_pitch[0]) {
            if (turn >= left)
                continue;
            roll(s, at, turn, how);
            vec sum = bias;
            UNROLLED for (int i = 0; i < TAPS * TAPS; i++) {
                sum = vec_add_product(sum, place_of(at, turn, i / TAPS, how)[i % TAPS], weight[i]);
            }
            clamp_sums(s, &sum, 1);
            vec_store_first(out, sum, lanes);
            if (how.pairs)
                vec_store_first(out + at->second * s->out_plane,
                                vec_permute(sum, vec_lane_numbers() ^ HALF), lanes);
            __builtin_prefetch(fetched, 1);
            fetched += (1 + how.pairs) * s->out_pitch[0];
        }
    }
}

INLINE void convolve_planes(const clf_depthwise_args s, style how) {
    edges list[MOST_STRIPS];
    list_edges(&s, list, how);
    for (int64_t channel = 0; channel < s.channels; channel += 1 + how.pairs) {
        strip at;
        at.second = channel + 1 < s.channels;
        vec weight[TAPS * TAPS];
        const float *from = s.weights + channel;
        UNROLLED for (int i = 0; i < TAPS * TAPS; i++, from += s.weight_pitch) {
            OPAQUE(from);
            weight[i] = splat_halves(from, at.second, how);
        }
        vec bias =
            s.bias ? splat_halves((const float *)s.bias + channel, at.second, how) : (vec){0};
        for (int64_t column = 0; column < (how.pairs ? 1 : s.out_size[1]); column += LANES) {
            begin_strip(&s, list, &at, (const float *)s.x + channel * s.x_plane, column, how);
            convolve_strip(&s, &at, weight, bias, (float *)s.out + channel * s.out_plane + column,
                           (int)clf_min(s.out_size[1] - column, LANES), how);
        }
    }
}

INLINE void add_strip(const clf_depthwise_args *s, strip *at, const float *dy, vec_ints wanted,
                      vec *sum, style how) {
    const float *fetched = dy + clf_max(s->out_plane, LEAST_FLOATS_AHEAD);
    for (int64_t left = s->out_size[0]; left > 0; left -= TAPS) {
        UNROLLED for (int turn = 0; turn < TAPS; turn++, dy += s->out_pitch[0]) {
            if (turn >= left)
                continue;
            roll(s, at, turn, how);
            vec value = how.pairs ? load_halves(dy, at->second * s->out_plane,
                                                wanted & first_half(), wanted & ~first_half())
                                  : vec_load_where(dy, wanted);
            __builtin_prefetch(fetched);
            fetched += (1 + how.pairs) * s->out_pitch[0];
            UNROLLED for (int i = 0; i < TAPS * TAPS; i++) {
                sum[i] =
                    vec_add_product(sum[i], place_of(at, turn, i / TAPS, how)[i % TAPS], value);
            }
        }
    }
}

/* Lanes 2i and 2i + 1 get the totals of the two halves of sum[i]. */
INLINE vec add_halves(const vec *sum, int count) {
    vec level[HALF];
    UNROLLED for (int i = 0; i < HALF; i++) { level[i] = sum[i % count]; }
    UNROLLED for (int left = HALF / 2; left > 0; left /= 2) {
        UNROLLED for (int i = 0; i < left; i++) {
            level[i] = vec_add_neighbours(level[2 * i], level[2 * i + 1]);
        }
    }
    return level[0];
}

INLINE void add_to_gradient(const clf_depthwise_args *s, const vec *sum, float *to, bool has_second,
                            style how) {
    float totals[2 * LANES];
    if (how.pairs) {
        vec_store(totals, add_halves(sum, HALF));
        vec_store(totals + LANES, add_halves(sum + HALF, 1));
    }
    quad whole[] = {vec_sums(sum), vec_sums(sum + 4), {vec_sum(sum[8])}};
    UNROLLED for (int i = 0; i < TAPS * TAPS; i++, to += s->weight_pitch) {
        OPAQUE(to);
        to[0] += how.pairs ? totals[2 * i] : whole[i / 4][i % 4];
        if (how.pairs && has_second)
            to[1] += totals[2 * i + 1];
    }
}

/* The last strip goes first, so that its idle lanes can be cleared of any NaN of x. */
INLINE void add_planes(const clf_depthwise_args s, style how) {
    edges list[MOST_STRIPS];
    list_edges(&s, list, how);
    for (int64_t channel = 0; channel < s.channels; channel += 1 + how.pairs) {
        strip at;
        at.second = channel + 1 < s.channels;
        vec sum[TAPS * TAPS];
        UNROLLED for (int i = 0; i < TAPS * TAPS; i++) { sum[i] = (vec){0}; }
        for (int64_t column = how.pairs ? 0 : (s.out_size[1] - 1) & -LANES; column >= 0;
             column -= LANES) {
            vec_ints wanted = wanted_lanes(&s, column, how);
            begin_strip(&s, list, &at, (const float *)s.x + channel * s.x_plane, column, how);
            add_strip(&s, &at, (const float *)s.out + channel * s.out_plane + column, wanted, sum,
                      how);
            UNROLLED for (int i = 0; i < TAPS * TAPS; i++) {
                sum[i] = vec_select(wanted, sum[i], (vec){0});
            }
        }
        add_to_gradient(&s, sum, s.gradient + channel, at.second, how);
    }
}

/* With narrower vectors these compile to nothing. */
#define IN_EACH_STYLE(name, body)                                                                  \
    void CLF_KERNEL(name)(const clf_depthwise_args *s) {                                           \
        if (LANES / LINE_FLOATS == 0)                                                              \
            return;                                                                                \
        bool pairs = clf_depthwise_goes_in_pairs(s->stride, s->out_size[1], LANES);                \
        if (s->stride == 1 && pairs)                                                               \
            body(*s, (style){1, true});                                                            \
        else if (s->stride == 1)                                                                   \
            body(*s, (style){1, false});                                                           \
        else if (pairs)                                                                            \
            body(*s, (style){2, true});                                                            \
        else                                                                                       \
            body(*s, (style){2, false});                                                           \
    }

IN_EACH_STYLE(depthwise_3x3_planes, convolve_planes)
IN_EACH_STYLE(depthwise_3x3_planes_gradient, add_planes)
