/* Takes a block of sums through the epilogue, a row of 32 at a time. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"
#include "cpu/shared/kernels/activation.h"

enum { ROW = CLF_BF16_PANEL };

/* How much of an epilogue there is. */
typedef enum effort { BIAS, CLAMPED, GENERAL } effort;

typedef struct row {
    vec low, high;
} row;

INLINE row widened(vec_bits pairs) {
    vec zipped[2];
    vec_zip((vec)(pairs << 16), (vec)(pairs & 0xffff0000), zipped);
    return (row){zipped[0], zipped[1]};
}

/* A run's lanes, from elements that lie `stride` apart. The others are zeros. */
INLINE vec_bits load_run(const uint16_t *from, int64_t stride, int first, int count) {
    if (stride == 1)
        return vec_load_halves_where(from - first, first_halves(count) << first);
    uint16_t half[ROW] = {0};
    for (int i = 0; i < count; i++)
        half[first + i] = from[i * stride];
    return load_pairs(half, ROW);
}

INLINE void store_run(uint16_t *to, int64_t stride, vec_bits pairs, int first, int count) {
    if (stride == 1) {
        vec_store_halves_where(to - first, pairs, first_halves(count) << first);
    } else if (stride == 2) {
        uint64_t mask = (UINT64_MAX / 3 >> 2 * (ROW - count)) << 2 * first;
        vec spread[2];
        vec_zip((vec)pairs, (vec)(pairs >> 16), spread);
        vec_store_halves_where(to - 2 * first, (vec_bits)spread[0], (uint32_t)mask);
        vec_store_halves_where(to - 2 * first + ROW, (vec_bits)spread[1], (uint32_t)(mask >> 32));
    } else {
        uint16_t half[ROW];
        memcpy(half, &pairs, sizeof half);
        for (int i = 0; i < count; i++)
            to[i * stride] = half[first + i];
    }
}

/* Where a row goes: each of its runs lies at its own offset from there. */
typedef struct place {
    const clf_output_run *runs, *end;
    const clf_dim *along;
    int64_t to, residual;
} place;

INLINE row add_tensor(row value, float scale, const clf_finishing *f, place at, bool is_residual) {
    vec_bits pairs = {0};
    for (const clf_output_run *r = at.runs; r < at.end; r++) {
        const uint16_t *from =
            is_residual ? f->residual + at.residual + r->residual : f->out + at.to + r->to;
        pairs |=
            load_run(from, is_residual ? at.along->residual : at.along->to, r->first, r->count);
        if (is_residual)
            __builtin_prefetch(from + f->ahead, 0, 2);
    }
    row added = widened(pairs);
    return (row){value.low + scale * added.low, value.high + scale * added.high};
}

typedef struct constants {
    vec alpha, low, high;
} constants;

INLINE vec_bits finished_row(const clf_finishing *f, const constants *c, effort kind, int index,
                             row bias, place at) {
    const float *sums = f->sums + index * ROW;
    row v = {vec_load(sums) * c->alpha + bias.low, vec_load(sums + LANES) * c->alpha + bias.high};
    if (kind == CLAMPED)
        v = (row){vec_clamp(v.low, c->low, c->high), vec_clamp(v.high, c->low, c->high)};
    if (kind == GENERAL) {
        if (f->residual)
            v = add_tensor(v, f->epilogue->residual_scale, f, at, true);
        if (f->epilogue->beta != 0)
            v = add_tensor(v, f->epilogue->beta, f, at, false);
        v = (row){activate(f->epilogue, v.low), activate(f->epilogue, v.high)};
    }
    return vec_to_bfloat16_pairs(v.low, v.high);
}

/* Adding -0 changes no value. */
INLINE row bias_of_filter(const clf_finishing *f, int filter) {
    vec bias = vec_splat(f->bias ? clf_load(CLF_BFLOAT16, f->bias, filter) : -0.0F);
    return (row){bias, bias};
}

INLINE void store_filters(const clf_finishing *f, const vec_bits *pairs, int first, int count,
                          int64_t stride) {
    for (const clf_output_run *r = f->runs; r < f->runs + f->run_count; r++) {
        const clf_output_run run = *r;
        uint16_t *to = f->out + first * f->filter.to + run.to;
        _Pragma("GCC unroll 4") for (int i = 0; i < count; i++, to += f->filter.to)
            store_run(to, stride, pairs[i], run.first, run.count);
    }
}

/* All the rows share each run's mask. */
INLINE void finish_filters(const clf_finishing *f, const constants *c, effort kind, int first,
                           int end) {
    vec_bits pairs[ROW];
    int count = (int)clf_min(end, f->filters) - first;
    const uint16_t *ahead = f->out + f->runs->to + f->ahead + first * f->filter.to;
    _Pragma("GCC unroll 2") for (int i = first; i < first + count; i++, ahead += f->filter.to) {
        place at = {f->runs, f->runs + f->run_count, &f->pixel, i * f->filter.to,
                    i * f->filter.residual};
        pairs[i - first] = finished_row(f, c, kind, i, bias_of_filter(f, i), at);
        __builtin_prefetch(ahead, 0, 2);
    }
    if (f->pixel.to == 1)
        store_filters(f, pairs, first, count, 1);
    else if (f->pixel.to == 2)
        store_filters(f, pairs, first, count, 2);
    else
        store_filters(f, pairs, first, count, f->pixel.to);
}

INLINE void finish_pixels(const clf_finishing *f, const constants *c, effort kind, int first,
                          int end) {
    row bias = f->bias ? widened(load_pairs(f->bias, f->filters)) : bias_of_filter(f, 0);
    const clf_output_run filters = {.count = f->filters};
    for (const clf_output_run *r = f->runs; r < f->runs + f->run_count; r++) {
        const clf_output_run run = *r;
        int64_t i = clf_max(first - run.first, 0), last = clf_min(end - run.first, run.count);
        for (; i < last; i++) {
            place at = {&filters, &filters + 1, &f->filter, run.to + i * f->pixel.to,
                        run.residual + i * f->pixel.residual};
            store_run(f->out + at.to, 1, finished_row(f, c, kind, run.first + (int)i, bias, at), 0,
                      f->filters);
            __builtin_prefetch(f->out + at.to + f->ahead, 0, 2);
        }
    }
}

INLINE void finish_as(const clf_finishing *given, effort kind, int first, int end) {
    const clf_finishing f = *given;
    clf_bounds bounds = clf_bounds_of(f.epilogue);
    constants c = {vec_splat(f.epilogue->alpha), vec_splat(bounds.low), vec_splat(bounds.high)};
    if (f.by_filter)
        finish_filters(&f, &c, kind, first, end);
    else
        finish_pixels(&f, &c, kind, first, end);
}

APART void transpose_square(const float *from, float *to) {
    vec square[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) { square[i] = vec_load(from + i * ROW); }
    vec_transpose(square);
    UNROLLED for (int i = 0; i < LANES; i++) { vec_store(to + i * ROW, square[i]); }
}

INLINE void finish_rows(const clf_finishing *f, int first, int end) {
    if (!clf_is_simple(f->epilogue))
        finish_as(f, GENERAL, first, end);
    else if (f->epilogue->activation)
        finish_as(f, CLAMPED, first, end);
    else
        finish_as(f, BIAS, first, end);
}

void clf_finish_tiles(const clf_finishing *f, int first, int count) {
    const clf_output_run *last = &f->runs[f->run_count - 1];
    int pixels = last->first + last->count;
    int rows = f->by_filter ? f->filters : pixels, columns = f->by_filter ? pixels : f->filters;
    for (int i = first; f->given != f->sums && i < first + count && i < rows; i += LANES)
        for (int j = 0; i % LANES == 0 && j < columns; j += LANES)
            transpose_square(f->given + j * ROW + i, f->sums + i * ROW + j);
    finish_rows(f, first, first + count);
}

#endif
