#include "gpu/nvidia/tiling.h"

#include "base/arithmetic.h"
#include "core/dtype.h"

#include <stdio.h>

/* The flat gather tests each tap along each axis against the padding. */
enum { MOST_MASKED_TAPS = 40 };

clf_tc_math clf_tc_math_of(const clf_problem *problem) {
    if (problem->dtype == CLF_FLOAT32)
        return problem->math == CLF_MATH_TF32 ? CLF_TC_TF32 : CLF_TC_SPLIT;
    return problem->dtype == CLF_FLOAT16 ? CLF_TC_FLOAT16 : CLF_TC_BFLOAT16;
}

const char *clf_tc_math_name(clf_tc_math math) {
    static const char *const names[] = {"float16", "bfloat16", "tf32", "split"};
    return names[math];
}

const char *clf_tc_type_name(const clf_problem *problem) {
    return clf_tc_math_name(problem->dtype == CLF_FLOAT32 ? CLF_TC_TF32 : clf_tc_math_of(problem));
}

clf_status clf_tc_kernel(clf_gpu *gpu, const char *family, const char *variant, const char *name,
                         clf_gpu_kernel **kernel) {
    char module[40];
    snprintf(module, sizeof module, "%s.%s", family, variant);
    return gpu->ops->kernel(gpu, module, name, kernel);
}

int64_t clf_row_elements(const clf_problem *problem) {
    return CLF_TC_ROW_BYTES / clf_dtype_size(problem->dtype);
}

bool clf_strides_align(const clf_problem *problem, const clf_strides *s, const int64_t *unit,
                       int64_t bytes) {
    const int64_t *all[] = {&s->outer,   &s->group,   &s->channel,
                            &s->axis[0], &s->axis[1], &s->axis[2]};
    int64_t bits = 0;
    for (size_t i = 0; i < CLF_COUNT(all); i++)
        bits |= all[i] == unit ? 0 : *all[i];
    return *unit == 1 && (bits & (bytes / clf_dtype_size(problem->dtype) - 1)) == 0;
}

bool clf_is_one_pointwise_row(const clf_problem *p) {
    return clf_volume(p->filter) == 1 && clf_volume(p->in) == p->in[2] && p->stride[2] == 1 &&
           clf_volume(p->out) == p->in[2] && p->out[2] == p->in[2] && p->pad[0] == 0 &&
           p->pad[1] == 0 && p->pad[2] == 0;
}

static bool can_map_x(const clf_problem *p) {
    const int64_t size[] = {p->batch, p->groups, p->in_channels, p->in[2]};
    const int64_t stride[] = {p->x.outer, p->x.group, p->x.channel, p->x.axis[2]};
    for (size_t i = 0; i < CLF_COUNT(size); i++)
        if (!clf_tma_takes(size[i], stride[i]))
            return false;
    return clf_is_one_pointwise_row(p);
}

clf_tc_load clf_best_load(const clf_problem *p, bool has_tma, bool takes_planes) {
    if (p->unaligned)
        return CLF_TC_GATHER;
    if (clf_strides_align(p, &p->x, &p->x.channel, 16)) {
        bool one_row = p->batch == 1 || (p->in[2] > 1 && p->x.outer == p->in[2] * p->x.axis[2]);
        return has_tma && one_row && can_map_x(p) ? CLF_TC_TMA_PIXELS : CLF_TC_COPY;
    }
    return takes_planes && can_map_x(p) && clf_strides_align(p, &p->x, &p->x.axis[2], 16)
               ? CLF_TC_PLANES
               : CLF_TC_GATHER;
}

bool clf_words_reach(const clf_problem *p) {
    clf_view view = clf_problem_view(p, CLF_X);
    return clf_view_span(&view).count <
           (int64_t)CLF_TC_LARGEST_COUNT * 4 / clf_dtype_size(p->dtype);
}

clf_tc_load clf_word_load(const clf_problem *p) {
    bool has_planes = clf_is_one_pointwise_row(p) && p->x.axis[2] == 1;
    if ((p->x.channel != 1 && !has_planes) || !clf_words_reach(p))
        return CLF_TC_GATHER;
    return p->x.channel == 1 ? CLF_TC_COPY : CLF_TC_PLANES;
}

clf_tc_load clf_likeliest_load(const clf_problem *p, bool has_tma, bool takes_planes) {
    /* Shorter rows leave most lanes of a word copy idle. */
    enum { FEWEST_CHANNELS = 9, FEWEST_PIXELS = 24 };
    clf_tc_load load = clf_best_load(p, has_tma, takes_planes);
    if (load != CLF_TC_GATHER)
        return load;
    load = clf_word_load(p);
    bool pays = load == CLF_TC_COPY ? p->in_channels >= FEWEST_CHANNELS
                                    : takes_planes && p->in[2] >= FEWEST_PIXELS;
    return pays ? load : CLF_TC_GATHER;
}

static bool has_split_words(const clf_problem *p, clf_tc_load load) {
    bool planes = load == CLF_TC_PLANES;
    return p->dtype != CLF_FLOAT32 &&
           (p->unaligned || (planes ? p->in[2] : p->in_channels) % 2 != 0 ||
            !clf_strides_align(p, &p->x, planes ? &p->x.axis[2] : &p->x.channel, 4));
}

static bool copies_words(const clf_problem *p, clf_tc_load load) {
    const int64_t *unit = load == CLF_TC_COPY ? &p->x.channel : &p->x.axis[2];
    return (load == CLF_TC_COPY || load == CLF_TC_PLANES) &&
           (p->unaligned || !clf_strides_align(p, &p->x, unit, 16) ||
            (load == CLF_TC_PLANES && !can_map_x(p)));
}

static int64_t last_input(const clf_problem *p, int axis) {
    return (p->out[axis] - 1) * p->stride[axis] + (p->filter[axis] - 1) * p->dilation[axis] -
           p->pad[axis];
}

static int64_t masked_taps(const clf_problem *p, int axis) {
    return p->pad[axis] > 0 || last_input(p, axis) >= p->in[axis] ? p->filter[axis] : 0;
}

void clf_make_pointwise(clf_problem *p, const int64_t size[CLF_AXES]) {
    for (int axis = 0; axis < CLF_AXES; axis++) {
        p->in[axis] = p->out[axis] = size[axis];
        p->filter[axis] = p->stride[axis] = p->dilation[axis] = 1;
        p->pad[axis] = 0;
    }
}

void clf_fold_taps_into_channels(clf_problem *p) {
    int64_t channels = p->in_channels, taps = p->filter[2];
    int64_t most_bytes = taps == 2 ? CLF_TC_ROW_BYTES / 2 : CLF_TC_ROW_BYTES / 4;
    if (taps == 1 || channels * clf_dtype_size(p->dtype) > most_bytes ||
        clf_best_load(p, false, false) != CLF_TC_COPY || p->x.axis[2] != channels ||
        p->dilation[2] != 1 || p->w.channel != 1 || p->w.axis[2] != channels || p->pad[2] != 0 ||
        (p->out[2] - 1) * p->stride[2] + taps > p->in[2] || channels * taps > CLF_TC_LARGEST_COUNT)
        return;
    p->in_channels *= taps;
    p->in[2] -= taps - 1;
    p->filter[2] = 1;
    p->w.axis[2] = 0;
}

bool clf_can_flatten(const clf_problem *p) {
    double reach = (double)p->in_channels * (double)clf_abs(p->x.channel);
    for (int axis = 0; axis < CLF_AXES; axis++)
        reach += (double)(p->filter[axis] * p->dilation[axis]) * (double)clf_abs(p->x.axis[axis]);
    return clf_volume(p->filter) > 1 && reach < INT32_MAX &&
           p->in_channels * clf_volume(p->filter) < INT32_MAX / 2 &&
           masked_taps(p, 0) + masked_taps(p, 1) + masked_taps(p, 2) <= MOST_MASKED_TAPS;
}

clf_tc_tiling clf_tc_tiling_of(const clf_problem *p, clf_tc_load load, int halos,
                               int64_t strip_width) {
    bool flat = load == CLF_TC_FLAT;
    clf_tc_tiling t = {.load = load,
                       .copies_words = copies_words(p, load),
                       .strip_width = strip_width,
                       .strips = clf_ceil_div(p->out[2], strip_width),
                       .channels = p->in_channels * (flat ? clf_volume(p->filter) : 1),
                       .taps = flat ? 1 : clf_volume(p->filter)};
    t.mends_rows = t.copies_words && has_split_words(p, load);
    const bool haloed[CLF_AXES] = {false, halos & CLF_HALO_DOWN, halos & CLF_HALO_ACROSS};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        t.classes[axis] = flat ? 1 : p->filter[axis];
        if (flat || !haloed[axis])
            continue;
        int64_t common = clf_gcd(p->stride[axis], p->dilation[axis]);
        t.classes[axis] = clf_min(p->stride[axis] / common, p->filter[axis]);
        t.slot_step[axis] = p->dilation[axis] / common;
        t.halo[axis] = (p->filter[axis] - 1) / t.classes[axis] * t.slot_step[axis];
    }
    int64_t planes = p->batch * t.strips * p->out[0];
    double slots =
        (double)planes * (double)(p->out[1] + t.halo[1]) * (double)(strip_width + t.halo[2]);
    t.all_slots = (int64_t)clf_fmin(slots, 0x1p62);
    t.positions = planes * p->out[1] * strip_width;
    t.channel_blocks = clf_ceil_div(t.channels, clf_row_elements(p));
    t.slabs = t.channel_blocks * clf_volume(t.classes);
    return t;
}

/* How many multiples of `period` can fall inside a tile, after its first position. */
static int64_t crossings(int64_t tile, int64_t period, int64_t total) {
    return clf_min((tile - 1 + period - clf_gcd(tile, period)) / period, total / period - 1);
}

int64_t clf_slab_slots(const clf_problem *p, const clf_tc_tiling *t, int64_t positions) {
    int64_t rows = 1 + crossings(positions, t->strip_width, t->positions);
    int64_t planes = 1 + crossings(positions, t->strip_width * p->out[1], t->positions);
    /* A misaligned x is copied instead, and then even positions past the end have slots. */
    if (t->load == CLF_TC_TMA_ROWS)
        positions = clf_max(rows * t->strip_width, positions);
    return positions + rows * t->halo[2] + planes * t->halo[1] * (t->strip_width + t->halo[2]);
}

double clf_input_bytes(const clf_problem *p, bool as_read) {
    int64_t element = clf_dtype_size(p->dtype);
    clf_view view = clf_problem_view(p, CLF_X);
    double bytes =
        (double)(clf_min(clf_view_elements(&view), clf_view_span(&view).count) * element);
    for (int axis = 0; as_read && axis < CLF_AXES; axis++)
        if (clf_abs(p->x.axis[axis]) * element >= CLF_SECTOR_BYTES)
            bytes *= clf_fmin((double)p->filter[axis] / (double)p->stride[axis], 1);
    return bytes;
}

clf_tc_flat clf_flat_order(const clf_problem *p) {
    clf_tc_flat flat = {.inner_channels = clf_tc_divisor_of(p->w.channel == 1 ? p->in_channels : 1),
                        .length = (int32_t)(p->in_channels * clf_volume(p->filter))};
    for (int axis = 0; axis < CLF_AXES; axis++)
        flat.filter[axis] = clf_tc_divisor_of(p->filter[axis]);
    return flat;
}

clf_tc_strides clf_tc_strides_of(const clf_strides *s) {
    return (clf_tc_strides){s->outer, s->group, s->channel, {s->axis[0], s->axis[1], s->axis[2]}};
}

static clf_tc_pixel_order pixel_order_of(const clf_problem *p, const clf_tc_tiling *t) {
    int64_t pitch = t->strip_width + t->halo[2];
    return (clf_tc_pixel_order){.strip_width = clf_tc_divisor_of(t->strip_width),
                                .rows = clf_tc_divisor_of(p->out[1]),
                                .depth = clf_tc_divisor_of(p->out[0]),
                                .strips = clf_tc_divisor_of(t->strips),
                                .pitch = clf_tc_divisor_of(pitch),
                                .padded_rows = clf_tc_divisor_of(p->out[1] + t->halo[1]),
                                .positions = (int32_t)t->positions,
                                .out_width = (int32_t)p->out[2],
                                .reach = (int32_t)(t->halo[1] * pitch + t->halo[2])};
}

clf_tc_input clf_input_of(const clf_problem *p, const clf_tc_tiling *t) {
    bool flat = t->load == CLF_TC_FLAT;
    clf_tc_input in = {.x = clf_tc_strides_of(&p->x),
                       .order = pixel_order_of(p, t),
                       .channel_blocks = clf_tc_divisor_of(t->channel_blocks),
                       .batch = (int32_t)p->batch,
                       .channels = (int32_t)t->channels,
                       .slabs = (int32_t)t->slabs,
                       .whole_blocks = (int32_t)((t->channels + clf_row_elements(p) / 2 - 1) /
                                                 clf_row_elements(p)),
                       .load = t->load,
                       .copies_words = t->copies_words,
                       .mends_rows = has_split_words(p, t->load)};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        in.masked_taps[axis] = flat ? (int32_t)masked_taps(p, axis) : 0;
        int64_t slots = t->slot_step[axis] * (axis == 1 ? in.order.pitch.value : 1);
        in.axis[axis] = (clf_tc_axis){(int32_t)p->in[axis],
                                      (int32_t)p->stride[axis],
                                      (int32_t)p->dilation[axis],
                                      (int32_t)p->pad[axis],
                                      clf_tc_divisor_of(flat ? 1 : p->filter[axis]),
                                      clf_tc_divisor_of(t->classes[axis]),
                                      t->halo[axis] ? (int32_t)slots * CLF_TC_ROW_BYTES : 0};
    }
    if (flat)
        in.flat = clf_flat_order(p);
    return in;
}
