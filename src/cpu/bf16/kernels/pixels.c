/* Makes tiles whose terms are pixels. */
#include "cpu/bf16/kernels/contracts.h"

#ifdef CLF_ISA_avx512

#include "cpu/bf16/kernels/loads.h"

typedef uint16_t halves __attribute__((vector_size(4 * LANES)));

INLINE vec_bits even_halves(vec_bits low, vec_bits high) {
    return (vec_bits)__builtin_shufflevector((halves)low, (halves)high, 0, 2, 4, 6, 8, 10, 12, 14,
                                             16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42,
                                             44, 46, 48, 50, 52, 54, 56, 58, 60, 62);
}

/* A run of pixels that lie one or two apart, for each lane. Lanes that lack repeat the last. */
INLINE void add_run(const struct clf_pixel_run *run, const uint16_t *from, int64_t lane_stride,
                    int lanes, int stride, bool is_first, vec *line) {
    uint64_t mask = ((UINT64_C(2) << (run->count - 1) * stride) - 1) << run->first * stride;
    from += run->from - run->first * stride;
    UNROLLED for (int i = 0; i < LANES; i++) {
        vec_bits pixels = vec_load_halves_where(from, (uint32_t)mask);
        if (stride == 2)
            pixels = even_halves(pixels, vec_load_halves_where(from + 2 * LANES, mask >> 32));
        line[i] = (vec)(is_first ? pixels : (vec_bits)line[i] | pixels);
        from += i + 1 < lanes ? lane_stride : 0;
        OPAQUE(from);
    }
}

/* A line for each lane. */
INLINE void load_along_pixels(const clf_pixel_runs *runs, const uint16_t *from, int64_t lane_stride,
                              int lanes, int stride, vec *line) {
    if (!runs->count) {
        UNROLLED for (int i = 0; i < LANES; i++) { line[i] = (vec){0}; }
        return;
    }
    add_run(runs->run, from, lane_stride, lanes, stride, true, line);
    for (int64_t r = 1; r < runs->count; r++)
        add_run(&runs->run[r], from, lane_stride, lanes, stride, false, line);
}

/* A pixel that is zero reads another, and drops it. */
typedef struct pixel_list {
    int64_t at[CLF_TILE_CHANNELS];
    uint32_t kept[LANES];
} pixel_list;

static void list_pixels(const clf_pixel_runs *runs, int64_t stride, pixel_list *list) {
    uint16_t kept[CLF_TILE_CHANNELS] = {0};
    for (int i = 0; i < CLF_TILE_CHANNELS; i++)
        list->at[i] = runs->count ? runs->run->from : 0;
    for (const struct clf_pixel_run *r = runs->run; r < runs->run + runs->count; r++) {
        for (int64_t i = r->first, at = r->from; i < r->first + r->count; i++, at += stride) {
            list->at[i] = at;
            kept[i] = 0xffff;
        }
    }
    memcpy(list->kept, kept, sizeof kept);
}

/* A line for each pair of pixels. */
INLINE void load_along_lanes(const pixel_list *list, const uint16_t *from, int64_t stride,
                             int lanes, vec *line) {
    UNROLLED for (int i = 0; i < LANES; i++) {
        vec_bits low = load_lanes(from + list->at[2 * i], stride, lanes);
        vec_bits high = load_lanes(from + list->at[2 * i + 1], stride, lanes);
        line[i] = (vec)((low | high << 16) & list->kept[i]);
    }
}

enum way { DENSE_LANES, DENSE_PIXELS, EVERY_OTHER_PIXEL, ELEMENTS };

/* Returns the carries out of exponents of all ones, if it checks. */
INLINE vec_bits make_tile(const clf_pixel_tiling *t, enum way way, const clf_pixel_runs *runs,
                          const pixel_list *list, int64_t first, int lanes, clf_tile_line *to) {
    bool along_lanes = way == DENSE_LANES || way == ELEMENTS;
    int64_t lane_stride = way == DENSE_LANES ? 1 : t->lane_stride;
    const uint16_t *from = t->from + first * lane_stride;
    vec line[LANES];
    if (along_lanes)
        load_along_lanes(list, from, lane_stride, lanes, line);
    else
        load_along_pixels(runs, from, lane_stride, lanes, way == DENSE_PIXELS ? 1 : 2, line);
    if (t->turns != along_lanes)
        vec_transpose(line);
    to += first / (2 * LANES) * t->panel_pitch + first / LANES % 2 * LANES * t->line_pitch;
    UNROLLED for (int i = 0; i < LANES; i++) {
        store_pairs(to->half, (vec_bits)line[i], LANES);
        to += t->line_pitch;
        OPAQUE(to);
    }
    vec_bits carries = {0};
    if (t->checks) {
        UNROLLED for (int i = 0; i < LANES; i++) {
            carries |= ((vec_bits)line[i] & 0x7f807f80) + 0x00800080;
        }
    }
    return carries;
}

INLINE vec_bits make_tiles(const clf_pixel_tiling *t, enum way way, int64_t step, int64_t first,
                           int64_t end) {
    const clf_pixel_runs *runs = &t->runs[step];
    clf_tile_line *to = t->to + step * t->step_pitch;
    pixel_list list;
    if (way == DENSE_LANES || way == ELEMENTS)
        list_pixels(runs, t->pixel_stride, &list);
    vec_bits carries = {0};
    for (; way != ELEMENTS && first + LANES <= end; first += LANES)
        carries |= make_tile(t, way, runs, &list, first, LANES, to);
    for (; first < end; first += LANES)
        carries |= make_tile(t, way, runs, &list, first, (int)clf_min(LANES, end - first), to);
    return carries;
}

/* With channels first it takes a tile's lanes at a time, so that few rows are read at once. */
INLINE bool tile_by(const clf_pixel_tiling *given, enum way way) {
    const clf_pixel_tiling t = *given;
    int64_t at_once = way == DENSE_LANES ? t.lanes : LANES;
    vec_bits carries = {0};
    for (int64_t first = 0; first < t.lanes; first += at_once)
        for (int64_t step = 0; step < t.steps; step++)
            carries |= make_tiles(&t, way, step, first, clf_min(first + at_once, t.lanes));
    return vec_sum((vec)((vec_bits)((carries & 0x80008000) != 0) & 0x3f800000)) == 0;
}

bool clf_tile_pixels(const clf_pixel_tiling *t) {
    return t->lane_stride == 1    ? tile_by(t, DENSE_LANES)
           : t->pixel_stride == 1 ? tile_by(t, DENSE_PIXELS)
           : t->pixel_stride == 2 ? tile_by(t, EVERY_OTHER_PIXEL)
                                  : tile_by(t, ELEMENTS);
}

#endif
