/* What both directions share: how a box of x is staged so that every tap is one offset. */
#pragma once

#include "base/arithmetic.h"
#include "cpu/bf16/fetcher.h"
#include "cpu/bf16/kernels/contracts.h"
#include "cpu/device.h"
#include "cpu/shared/nest.h"

enum { CLF_BF16_MOST_SCRATCH_BYTES = 8 << 20 };

/* One float32 sum of so many equal terms keeps well within bfloat16's contract. */
enum { CLF_BF16_MOST_TERMS = 1 << 16 };

/* Channels that a row of taps may be folded into. */
enum { CLF_BF16_MOST_FOLDED = 256 };

/* A slice is one image's outputs at one depth. */
enum { CLF_PANELS, CLF_COLUMNS, CLF_ROWS, CLF_SLICES, CLF_BF16_LOOPS };

/* Tap t is in plane t % period, shifted by t / period * shift. */
typedef struct clf_bf16_axis {
    int64_t planes, period, shift, halo;
} clf_bf16_axis;

/* Each stride phase and each tap in depth has a plane of its own. */
typedef struct clf_bf16_planes {
    clf_bf16_axis axis[CLF_AXES];
    int64_t count;
} clf_bf16_planes;

void clf_bf16_list_loops(const clf_problem *problem, int64_t total[CLF_BF16_LOOPS]);
clf_bf16_planes clf_bf16_planes_of(const clf_problem *problem);

/* The position in x, along each axis, of what `plane` holds for an output. */
void clf_bf16_first_input(const clf_problem *problem, const clf_bf16_planes *planes, int64_t plane,
                          const int64_t output[CLF_AXES], int64_t input[CLF_AXES]);

/* The positions of a part of the filter's taps. */
void clf_bf16_list_taps(const clf_bf16_planes *planes, const int64_t first[CLF_AXES],
                        const int64_t count[CLF_AXES], int64_t row_pitch, int64_t plane_pitch,
                        int32_t *offsets);

/* Cuts out box `number` along the loops from `first` on. Returns what is left of the number. */
int64_t clf_bf16_cut(const int64_t *total, const int64_t *size, int first, int64_t number,
                     int64_t *start, int64_t *count);

/* Where a slice starts in y, or in a tensor of its shape. */
static inline int64_t clf_bf16_slice_offset(const clf_problem *p, const clf_strides *s,
                                            int64_t slice) {
    return p->out[0] == 1 ? slice * s->outer
                          : slice / p->out[0] * s->outer + slice % p->out[0] * s->axis[0];
}

static inline int64_t clf_bf16_box_offset(const clf_problem *p, const clf_strides *s,
                                          const int64_t start[CLF_BF16_LOOPS]) {
    return clf_bf16_slice_offset(p, s, start[CLF_SLICES]) + start[CLF_ROWS] * s->axis[1] +
           start[CLF_COLUMNS] * s->axis[2];
}

/* A box of some channels, which start at `offset` of their tensor. */
typedef struct clf_bf16_region {
    const int64_t *start, *count;
    int64_t offset, channels;
} clf_bf16_region;

/* Starts on what the region's outputs read of x, through a filter of so many columns. */
void clf_bf16_fetch_inputs(const clf_problem *problem, int64_t columns, clf_bf16_region region,
                           const uint16_t *x, int64_t calls, clf_fetcher *fetcher);
void clf_bf16_fetch_outputs(const clf_problem *problem, clf_bf16_region region, const uint16_t *y,
                            int64_t calls, clf_fetcher *fetcher);

/* Takes whole lines from a thread's scratch. Without memory, it only counts the bytes. */
static inline void *clf_bf16_take(void *memory, int64_t *used, int64_t count, size_t size) {
    void *taken = memory ? (char *)memory + *used : NULL;
    *used += clf_round_up(count * (int64_t)size, sizeof(clf_tile_line));
    return taken;
}

/* The next smaller size that cuts `total` evenly, in about twice as many parts; 0 at the end. */
static inline int64_t clf_bf16_halved(int64_t total, int64_t size, int64_t unit) {
    int64_t next = clf_round_up(clf_ceil_div(total, 2 * clf_ceil_div(total, size)), unit);
    return next < size ? next : 0;
}

/* The same, for a size that is about a fifth smaller. */
static inline int64_t clf_bf16_smaller(int64_t total, int64_t size, int64_t unit) {
    int64_t units = clf_ceil_div(size, unit);
    return units > 1 ? unit * clf_even_size(clf_ceil_div(total, unit), units - 1 - units / 8) : 0;
}
