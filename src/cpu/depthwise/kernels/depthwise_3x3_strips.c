/* depthwise_3x3_planes for AVX2, which has too few registers for a window of inputs.
 * Three rows of outputs roll down a strip of the plane instead, and meet one row of x at a time. */
#include "cpu/depthwise/kernels/planes.h"

#ifdef CLF_ISA_avx2

enum { TAPS = 3, MOST_LOADS = 4, MOST_STRIPS = CLF_WIDEST_ROLLED_PLANE / LANES };

/* Which lanes exist in each load from a row. All planes share them. */
typedef struct edges {
    vec_ints inside[MOST_LOADS], wanted;
} edges;

typedef struct strip {
    const float *x; /* the next row, which may not exist */
    int64_t row;    /* its number */
    int64_t ahead;  /* to a later plane, which is fetched meanwhile */
    const edges *edges;
    vec tap[TAPS * TAPS]; /* the weights, or their gradients */
} strip;

/* At stride 2, two loads hold the first two taps, and two more the third. */
INLINE int64_t offset_of_load(const clf_depthwise_args *s, int i, int stride) {
    return stride == 1 ? i * s->dilation : i / 2 * 2 + i % 2 * LANES;
}

INLINE void list_edges(const clf_depthwise_args *s, edges *list, int stride) {
    for (int64_t column = 0; column < s->out_size[1]; column += LANES, list++) {
        UNROLLED for (int i = 0; i < MOST_LOADS; i++) {
            list->inside[i] = inside_row(
                s, (int32_t)(s->first[1] + column * stride + offset_of_load(s, i, stride)));
        }
        list->wanted = vec_lane_numbers() < (int32_t)(s->out_size[1] - column);
    }
}

INLINE void begin_strip(const clf_depthwise_args *s, const edges *list, strip *at, int64_t channel,
                        int64_t column, int stride) {
    at->row = s->first[0];
    at->x = (const float *)s->x + channel * s->x_plane + at->row * s->x_pitch[0] + s->first[1] +
            column * stride;
    at->ahead = clf_max(s->x_plane, LEAST_FLOATS_AHEAD);
    at->edges = &list[(uint64_t)column / LANES];
}

INLINE vec load_part(const clf_depthwise_args *s, const strip *at, int i, int stride) {
    return vec_load_where(at->x + offset_of_load(s, i, stride), at->edges->inside[i]);
}

/* At stride 2 the taps' lanes are shuffled. This shuffles others alike, or back again. */
INLINE vec in_order_of_taps(vec value, int stride) {
    return stride == 2 ? vec_unshuffle(value) : value;
}

INLINE vec load_tap(const clf_depthwise_args *s, const strip *at, int tap, int stride) {
    if (stride == 1)
        return load_part(s, at, tap, 1);
    vec low = load_part(s, at, tap & 2, 2), high = load_part(s, at, (tap & 2) + 1, 2);
    return tap == 1 ? (vec)_mm256_shuffle_ps(low, high, 0xdd) : vec_evens_shuffled(low, high);
}

/* The next row of x, if it exists, meets those rows of outputs that have it under filter rows 0, 1
 * and 2. Zeros in place of the missing ones would spread a NaN of x to other gradients. */
INLINE void take_row(const clf_depthwise_args *s, strip *at, vec *first, vec *second, vec *third,
                     int stride, bool is_gradient) {
    vec *out[TAPS] = {first, second, third};
    if (__builtin_expect((uint64_t)at->row++ < (uint64_t)s->in_size[0], 1)) {
        OPAQUE(at->edges);
        __builtin_prefetch(at->x + at->ahead);
        UNROLLED for (int tap = 0; tap < TAPS; tap++) {
            vec value = load_tap(s, at, tap, stride);
            UNROLLED for (int i = 0; i < TAPS; i++) {
                if (out[i] && is_gradient)
                    at->tap[i * TAPS + tap] =
                        vec_add_product(at->tap[i * TAPS + tap], value, *out[i]);
                else if (out[i])
                    *out[i] = vec_add_product(*out[i], value, at->tap[i * TAPS + tap]);
            }
        }
    }
    at->x += s->x_pitch[0];
}

INLINE void convolve_strip(const clf_depthwise_args *s, strip *at, const float *bias, float *out,
                           int lanes, int stride) {
    vec oldest = vec_splat(*bias), newer = oldest;
    take_row(s, at, &oldest, NULL, NULL, stride, false);
    if (stride == 1)
        take_row(s, at, &newer, &oldest, NULL, stride, false);
    for (int64_t left = s->out_size[0]; left > 0; left--, out += s->out_pitch[0]) {
        if (stride == 2)
            take_row(s, at, NULL, &oldest, NULL, stride, false);
        OPAQUE(bias);
        vec newest = vec_splat(*bias);
        take_row(s, at, &newest, stride == 1 ? &newer : NULL, &oldest, stride, false);
        clamp_sums(s, &oldest, 1);
        vec_store_up_to(out, in_order_of_taps(oldest, stride), lanes);
        __builtin_prefetch(out + at->ahead, 1);
        oldest = stride == 1 ? newer : newest;
        newer = newest;
    }
}

INLINE void convolve_planes(const clf_depthwise_args s, int stride) {
    static const float no_bias;
    edges list[MOST_STRIPS];
    list_edges(&s, list, stride);
    for (int64_t channel = 0; channel < s.channels; channel++) {
        strip at;
        const float *from = s.weights + channel;
        UNROLLED for (int i = 0; i < TAPS * TAPS; i++, from += s.weight_pitch) {
            OPAQUE(from);
            at.tap[i] = vec_splat(*from);
        }
        const float *bias = s.bias ? (const float *)s.bias + channel : &no_bias;
        for (int64_t column = 0; column < s.out_size[1]; column += LANES) {
            float *out = (float *)s.out + channel * s.out_plane + column;
            begin_strip(&s, list, &at, channel, column, stride);
            if (column + LANES <= s.out_size[1])
                convolve_strip(&s, &at, bias, out, LANES, stride);
            else
                convolve_strip(&s, &at, bias, out, (int)(s.out_size[1] & (LANES - 1)), stride);
        }
    }
}

INLINE vec next_dy(const clf_depthwise_args *s, const strip *at, const float **dy, int stride) {
    vec value = vec_load_where(*dy, at->edges->wanted);
    __builtin_prefetch(*dy + at->ahead);
    *dy += s->out_pitch[0];
    return in_order_of_taps(value, stride);
}

INLINE void add_strip(const clf_depthwise_args *s, strip *at, const float *dy, int stride) {
    vec newer = next_dy(s, at, &dy, stride);
    take_row(s, at, &newer, NULL, NULL, stride, true);
    int64_t left = s->out_size[0] - 1;
    for (; stride == 2 && left > 0; left--) {
        vec older = newer;
        take_row(s, at, NULL, &older, NULL, stride, true);
        newer = next_dy(s, at, &dy, stride);
        take_row(s, at, &newer, NULL, &older, stride, true);
    }
    if (left == 0) {
        take_row(s, at, NULL, &newer, NULL, stride, true);
    } else {
        vec oldest = newer;
        newer = next_dy(s, at, &dy, stride);
        take_row(s, at, &newer, &oldest, NULL, stride, true);
        while (--left > 0) {
            vec newest = next_dy(s, at, &dy, stride);
            take_row(s, at, &newest, &newer, &oldest, stride, true);
            oldest = newer;
            newer = newest;
        }
        take_row(s, at, NULL, &newer, &oldest, stride, true);
    }
    take_row(s, at, NULL, NULL, &newer, stride, true);
}

/* The last strip goes first, so that its idle lanes can be cleared of any NaN of x. */
INLINE void add_planes(const clf_depthwise_args s, int stride) {
    edges list[MOST_STRIPS];
    list_edges(&s, list, stride);
    for (int64_t channel = 0; channel < s.channels; channel++) {
        strip at;
        UNROLLED for (int i = 0; i < TAPS * TAPS; i++) { at.tap[i] = (vec){0}; }
        for (int64_t column = (s.out_size[1] - 1) & -LANES; column >= 0; column -= LANES) {
            begin_strip(&s, list, &at, channel, column, stride);
            add_strip(&s, &at, (const float *)s.out + channel * s.out_plane + column, stride);
            vec wanted = in_order_of_taps((vec)at.edges->wanted, stride);
            UNROLLED for (int i = 0; i < TAPS * TAPS; i++) {
                at.tap[i] = (vec)((vec_bits)at.tap[i] & (vec_bits)wanted);
            }
        }
        quad whole[] = {vec_sums(at.tap), vec_sums(at.tap + 4), {vec_sum(at.tap[8])}};
        float *to = s.gradient + channel;
        UNROLLED for (int i = 0; i < TAPS * TAPS; i++, to += s.weight_pitch) {
            OPAQUE(to);
            *to += whole[i / 4][i % 4];
        }
    }
}

void CLF_KERNEL(depthwise_3x3_strips)(const clf_depthwise_args *s) {
    if (s->stride == 1)
        convolve_planes(*s, 1);
    else
        convolve_planes(*s, 2);
}

void CLF_KERNEL(depthwise_3x3_strips_gradient)(const clf_depthwise_args *s) {
    if (s->stride == 1)
        add_planes(*s, 1);
    else
        add_planes(*s, 2);
}

#endif
