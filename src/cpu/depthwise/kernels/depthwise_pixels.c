/* A depthwise filter of few taps takes one whole pixel after another, as they lie in memory, where
 * the processor's prefetcher can follow. */
#include "cpu/depthwise/kernels/common.h"

#if defined(CLF_ISA_avx2) || defined(CLF_ISA_avx512)

enum { MOST_VECTORS = 8 };

/* The part of the filter that falls inside x. */
typedef struct window {
    const float *x, *weights;
    int64_t rows, taps;
    float *out;
} window;

INLINE void convolve_channels(const clf_depthwise_args *s, const window *at, int64_t channel,
                              int vectors, int lanes) {
    vec sum[MOST_VECTORS];
    UNROLLED for (int i = 0; i < vectors; i++) {
        sum[i] = s->bias ? vec_load_up_to((const float *)s->bias + channel + i * LANES, lanes)
                         : (vec){0};
    }
    for (int64_t layer = 0; layer < s->layers; layer++) {
        for (int64_t row = 0; row < at->rows; row++) {
            const float *x =
                at->x + layer * s->x_layer + row * s->dilation * s->x_pitch[0] + channel;
            const float *weights =
                at->weights + (layer * s->filter_rows + row) * s->taps * s->weight_pitch + channel;
            for (int64_t left = at->taps; left > 0;
                 left--, x += s->x_pitch[1], weights += s->weight_pitch) {
                UNROLLED for (int i = 0; i < vectors; i++) {
                    sum[i] = vec_add_product(sum[i], vec_load_up_to(x + i * LANES, lanes),
                                             vec_load(weights + i * LANES));
                }
            }
        }
    }
    clamp_sums(s, sum, vectors);
    UNROLLED for (int i = 0; i < vectors; i++) {
        vec_store_up_to(at->out + channel + i * LANES, sum[i], lanes);
    }
}

INLINE void convolve_pixel(const clf_depthwise_args *s, const window *at) {
    int64_t channel = 0;
    for (; channel + MOST_VECTORS * LANES <= s->channels; channel += MOST_VECTORS * LANES)
        convolve_channels(s, at, channel, MOST_VECTORS, LANES);
    for (; channel + 2 * LANES <= s->channels; channel += 2 * LANES)
        convolve_channels(s, at, channel, 2, LANES);
    for (; channel < s->channels; channel += LANES)
        convolve_channels(s, at, channel, 1, (int)clf_min(s->channels - channel, LANES));
}

void CLF_KERNEL(depthwise_pixels)(const clf_depthwise_args *given) {
    const clf_depthwise_args s = *given;
    for (int64_t row = 0; row < s.out_size[0]; row++) {
        int64_t top = s.first[0] + row * s.row_stride;
        int64_t begin, end;
        find_filter_rows(&s, top, &begin, &end);
        for (int64_t column = 0; column < s.out_size[1]; column++) {
            int64_t left = s.first[1] + column * s.stride, skipped = clf_max(-left, 0);
            window at = {(const float *)s.x + (top + begin * s.dilation) * s.x_pitch[0] +
                             (left + skipped) * s.x_pitch[1],
                         s.weights + (begin * s.taps + skipped) * s.weight_pitch, end - begin,
                         clf_min(s.taps, s.in_size[1] - left) - skipped,
                         (float *)s.out + row * s.out_pitch[0] + column * s.out_pitch[1]};
            convolve_pixel(&s, &at);
        }
    }
}

#endif
