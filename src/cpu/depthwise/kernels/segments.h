/* Goes through a depthwise layer with channels along the vectors, a few neighbours in a row at a
 * time. Padding is skipped, never read. The file that includes this defines convolve_vector(). */
#pragma once

#include "cpu/depthwise/kernels/neighbours.h"

/* A few segments take turns, so that they share weights in the nearest cache. */
enum { SEGMENTS = 2 };

/* So little arithmetic cannot hide a load from the level 2 cache. The nearest cache is then kept
 * for the next channels' lines. */
enum { FEW_TAPS = 4 };

/* OUTPUTS neighbours in a row. */
typedef struct segment {
    int64_t x;       /* the offset of its first input, which may not exist */
    int64_t weights; /* the offset of the first filter row that lies inside x */
    int64_t filter_rows;
    unsigned exists; /* a bit for each input that a wanted output reads */
    int outputs;
    float *out;
} segment;

INLINE void convolve_vector(const clf_depthwise_args *s, const segment *at, int64_t channel,
                            int taps, int stride, int lanes);

/* How far on a tensor is fetched: in the next row, or in the next turn if rows do not follow. */
INLINE int64_t distance_ahead(const int64_t pitch[2], int64_t row_stride, int stride) {
    return pitch[0] ? row_stride * pitch[0] : SEGMENTS * OUTPUTS * stride * pitch[1];
}

/* What later outputs will be the first to read, beyond the row of x at `offset`. */
INLINE void fetch_ahead(const clf_depthwise_args *s, const segment *at, int64_t row, int64_t offset,
                        int taps, int stride) {
    if (!s->prefetches || row + s->row_stride < at->filter_rows)
        return;
    const float *next = (const float *)s->x + offset +
                        distance_ahead(s->x_pitch, s->row_stride, stride) +
                        taps / 2 * s->x_pitch[1];
    UNROLLED for (int i = 0; i < OUTPUTS * stride; i++, next += s->x_pitch[1]) {
        OPAQUE(next);
        if (taps <= FEW_TAPS)
            __builtin_prefetch(next, 0, 2);
        else
            __builtin_prefetch(next);
    }
}

INLINE vec load_input(const float *x, int taps, int lanes) {
    if (taps <= FEW_TAPS)
        __builtin_prefetch((const char *)x + NEXT_CHANNELS);
    return vec_load_up_to(x, lanes);
}

INLINE void convolve_row(const clf_depthwise_args *s, segment row, int taps, int stride) {
    segment at[SEGMENTS];
    for (int64_t column = 0; column < s->out_size[1];) {
        int count = 0;
        for (; count < SEGMENTS && column < s->out_size[1]; count++, column += OUTPUTS) {
            int64_t position = s->first[1] + column * stride;
            int outputs = (int)clf_min(OUTPUTS, s->out_size[1] - column);
            at[count] =
                (segment){row.x + position * s->x_pitch[1],
                          row.weights,
                          row.filter_rows,
                          bits_inside(position, (outputs - 1) * stride + taps, s->in_size[1]),
                          outputs,
                          row.out + column * s->out_pitch[1]};
        }
        for (int64_t channel = 0; channel < s->channels; channel += LANES) {
            for (int i = 0; i < count; i++) {
                if (channel + LANES <= s->channels)
                    convolve_vector(s, &at[i], channel, taps, stride, LANES);
                else
                    convolve_vector(s, &at[i], channel, taps, stride, (int)(s->channels % LANES));
            }
        }
    }
}

INLINE void convolve_plane(const clf_depthwise_args *given, int taps, int stride) {
    const clf_depthwise_args s = *given;
    for (int64_t row = 0; row < s.out_size[0]; row++) {
        int64_t top = s.first[0] + row * s.row_stride;
        int64_t begin, end;
        find_filter_rows(&s, top, &begin, &end);
        convolve_row(&s,
                     (segment){.x = (top + begin * s.dilation) * s.x_pitch[0],
                               .weights = begin * taps * s.weight_pitch,
                               .filter_rows = end - begin,
                               .out = (float *)s.out + row * s.out_pitch[0]},
                     taps, stride);
    }
}

DEPTHWISE_KERNELS(convolve_plane, 1, 2)

static void convolve_segments(const clf_depthwise_args *s) { by_taps[s->taps][s->stride - 1](s); }
