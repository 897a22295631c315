/* What all the depthwise kernels share. */
#pragma once

#include "cpu/depthwise/kernels/contracts.h"
#include "cpu/shared/kernels/access.h"

/* To the end of the next line's worth of channels, since a pixel may start inside a line. */
enum { NEXT_CHANNELS = 2 * LINE_BYTES - 1 };

/* Adds input `i` of a depthwise kernel's run to each of the outputs that it reaches. */
INLINE void add_to_outputs(vec *sum, int i, vec value, const vec *weight, int taps, int stride) {
    UNROLLED for (int t = 0; t < taps; t++) {
        int output = (i - t) / stride;
        if (i >= t && (i - t) % stride == 0 && output < CLF_DEPTHWISE_OUTPUTS)
            sum[output] = vec_add_product(sum[output], value, weight[t]);
    }
}

/* Those that fall inside x, when the first falls on row `top`. */
INLINE void find_filter_rows(const clf_depthwise_args *s, int64_t top, int64_t *begin,
                             int64_t *end) {
    *begin = 0;
    *end = s->filter_rows;
    while (*end > 0 && top + (*end - 1) * s->dilation >= s->in_size[0])
        --*end;
    while (*begin < *end && top + *begin * s->dilation < 0)
        ++*begin;
}

INLINE void clamp_sums(const clf_depthwise_args *s, vec *sum, int count) {
    if (!s->clamps)
        return;
    UNROLLED for (int i = 0; i < count; i++) {
        sum[i] = vec_clamp(sum[i], vec_splat(s->bounds.low), vec_splat(s->bounds.high));
    }
}

#define DEPTHWISE_PAIR(body, taps, one, other)                                                     \
    static void taps_##taps##_a(const clf_depthwise_args *s) { body(s, taps, one); }               \
    static void taps_##taps##_b(const clf_depthwise_args *s) { body(s, taps, other); }
#define DEPTHWISE_NAMES(taps) [taps] = {taps_##taps##_a, taps_##taps##_b}

/* Defines by_taps[1 to 7][2]: kernels that run body(args, taps, one or other), with both numbers
 * as constants. */
#define DEPTHWISE_KERNELS(body, one, other)                                                        \
    DEPTHWISE_PAIR(body, 1, one, other)                                                            \
    DEPTHWISE_PAIR(body, 2, one, other)                                                            \
    DEPTHWISE_PAIR(body, 3, one, other)                                                            \
    DEPTHWISE_PAIR(body, 4, one, other)                                                            \
    DEPTHWISE_PAIR(body, 5, one, other)                                                            \
    DEPTHWISE_PAIR(body, 6, one, other)                                                            \
    DEPTHWISE_PAIR(body, 7, one, other)                                                            \
    static clf_depthwise_kernel *const by_taps[][2] = {                                            \
        DEPTHWISE_NAMES(1), DEPTHWISE_NAMES(2), DEPTHWISE_NAMES(3), DEPTHWISE_NAMES(4),            \
        DEPTHWISE_NAMES(5), DEPTHWISE_NAMES(6), DEPTHWISE_NAMES(7)};
