#include "gpu/nvidia/store.h"

#include "base/arithmetic.h"
#include "core/dtype.h"

#include <math.h>
#include <string.h>

clf_tc_epilogue clf_tc_epilogue_of(const clf_epilogue *e) {
    clf_tc_epilogue own = {
        e->alpha,          e->beta,
        e->residual_scale, -INFINITY,
        INFINITY,          e->negative_slope,
        e->activation,     e->beta != 0 || e->residual || e->activation != CLF_ACTIVATION_NONE};
    if (e->activation == CLF_RELU || e->activation == CLF_CLAMP)
        own.clamp_min = e->clamp_min;
    if (e->activation == CLF_CLAMP)
        own.clamp_max = e->clamp_max;
    return own;
}

bool clf_residual_is_like_result(const clf_problem *p) {
    return memcmp(&p->residual, clf_written_role(p) == CLF_Y ? &p->y : &p->x, sizeof p->y) == 0;
}

/* `sizes` has a bit for each size that a run must divide. */
static int32_t widest_run(const clf_problem *p, const clf_strides *y, const int64_t *unit,
                          int64_t sizes) {
    int64_t element = clf_dtype_size(p->dtype);
    int32_t bytes = p->unaligned ? (int32_t)element : 16;
    while (bytes > element &&
           ((sizes & (bytes / element - 1)) || !clf_strides_align(p, y, unit, bytes)))
        bytes /= 2;
    return bytes;
}

clf_tc_store clf_best_store(const clf_pass *pass, const clf_tc_tiling *t) {
    /* Fewer single channels than this would leave most of a warp idle. */
    enum { FEWEST_CHANNELS = 12 };
    const clf_problem *p = &pass->forward;
    clf_strides y = p->y;
    int32_t bytes = widest_run(p, &y, &y.channel, pass->phases.channels.value);
    if (y.channel == 1 && (bytes >= 8 || p->out_channels >= FEWEST_CHANNELS))
        return (clf_tc_store){true, bytes};
    if (pass->phases.order.length)
        return (clf_tc_store){false, (int32_t)clf_dtype_size(p->dtype)};
    /* Where a strip is the whole width and rows follow one another, a run may cross rows. */
    int64_t sizes = p->out[2] | t->strip_width;
    if (t->strip_width == p->out[2] && y.axis[1] == p->out[2]) {
        sizes = p->out[1] * p->out[2];
        y.axis[1] = 0;
    }
    return (clf_tc_store){false, widest_run(p, &y, &y.axis[2], sizes)};
}

bool clf_splits_sectors(const clf_pass *pass, clf_tc_store store) {
    const clf_problem *p = &pass->forward;
    int64_t line_stride = store.by_channel ? p->y.axis[2] : p->y.channel;
    return p->unaligned || line_stride * clf_dtype_size(p->dtype) % CLF_SECTOR_BYTES != 0;
}

/* y with its rows and images joined as far as consecutive positions are evenly spaced. Planes
 * count as rows, unless y is a band of each. */
typedef struct lines {
    int64_t line, width, rows, row_stride, planes, images;
} lines;

static lines lines_of(const clf_problem *p, const clf_tc_tiling *t) {
    bool is_band = p->out[1] > 1 && p->y.axis[0] != p->out[1] * p->y.axis[1];
    int64_t planes = is_band ? p->out[0] : 1;
    lines l = {t->strip_width,           p->out[2], p->out[0] / planes * p->out[1],
               p->y.axis[p->out[1] > 1], planes,    p->batch};
    if (l.line != l.width || (l.rows > 1 && l.row_stride != l.width * p->y.axis[2]))
        return l;
    l.line = l.width *= l.rows;
    l.rows = 1;
    if (planes == 1 && p->y.outer == l.width * p->y.axis[2]) {
        l.line = l.width *= l.images;
        l.images = 1;
    }
    return l;
}

static bool boxes_take_epilogue(const clf_problem *p) {
    const clf_epilogue *e = &p->epilogue;
    return e->beta == 0 && e->activation != CLF_GELU &&
           (!e->residual || clf_residual_is_like_result(p));
}

/* TMA takes phases if every position has them all, and no piece spans two. */
static bool boxes_take_phases(const clf_pass *pass) {
    const clf_problem *p = &pass->forward;
    const clf_tc_phases *phases = &pass->phases;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        int64_t stride = phases->order.filter[axis].value;
        if (phases->first[axis] != 0 || phases->end[axis] != stride || p->y.axis[2] <= 0 ||
            p->y.axis[axis] < 0 || p->y.axis[axis] % p->y.axis[2] != 0 ||
            p->y.axis[axis] / p->y.axis[2] > INT32_MAX / 4 / stride)
            return false;
    }
    return p->groups == 1 && p->y.channel == 1 &&
           phases->channels.value * clf_dtype_size(p->dtype) % CLF_TC_PIECE_BYTES == 0;
}

/* With phases, y as the positions see it, its groups being the pixels on from a position's first.
 */
static clf_problem boxed_output(const clf_pass *pass, int32_t phase_step[CLF_AXES]) {
    clf_problem p = pass->forward;
    if (!pass->phases.order.length)
        return p;
    p.out_channels = pass->phases.channels.value;
    p.y.group = p.y.axis[2];
    for (int axis = 0; axis < CLF_AXES; axis++) {
        int64_t stride = pass->phases.order.filter[axis].value;
        phase_step[axis] = (int32_t)(p.y.axis[axis] / p.y.group);
        p.groups += (stride - 1) * phase_step[axis];
        p.y.axis[axis] *= stride;
    }
    return p;
}

static int box_pixels(const clf_problem *p, const clf_tc_tiling *t, bool by_channel,
                      int positions) {
    enum { FEWEST_ROWS = 8 };
    lines l = lines_of(p, t);
    if (l.planes > 1 && (p->groups > 1 || !clf_tma_takes(l.planes, p->y.axis[0])))
        return 0;
    if (!clf_tma_takes(p->out_channels, p->y.channel) || !clf_tma_takes(l.width, p->y.axis[2]) ||
        !clf_tma_takes(l.rows, l.row_stride) || !clf_tma_takes(l.images, p->y.outer) ||
        !clf_tma_takes(p->groups, p->y.group))
        return 0;
    int64_t pixels = positions / CLF_TC_CONSUMER_WARPS;
    if (l.line < t->positions)
        pixels = clf_gcd(pixels, l.line);
    int64_t fewest = by_channel ? FEWEST_ROWS : CLF_SECTOR_BYTES / clf_dtype_size(p->dtype);
    return pixels < fewest ? 0 : (int)pixels;
}

int clf_box_pixels(const clf_pass *pass, const clf_tc_tiling *t, int positions) {
    clf_tc_store store = clf_best_store(pass, t);
    if (store.run_bytes < 16 || !boxes_take_epilogue(&pass->forward))
        return 0;
    if (!pass->phases.order.length)
        return box_pixels(&pass->forward, t, store.by_channel, positions);
    if (!boxes_take_phases(pass))
        return 0;
    clf_problem p = boxed_output(pass, (int32_t[CLF_AXES]){0});
    return box_pixels(&p, t, true, positions);
}

clf_tc_boxes clf_boxes_of(const clf_pass *pass, const clf_tc_tiling *t, int positions, int batch,
                          clf_mapping *mapping) {
    int pixels = clf_box_pixels(pass, t, positions);
    clf_tc_boxes boxes = {.pixels_log2 = __builtin_ctz((unsigned)pixels), .batch = batch};
    clf_problem p = boxed_output(pass, boxes.phase_step);
    lines l = lines_of(&p, t);
    int64_t element = clf_dtype_size(p.dtype);
    bool by_channel = clf_best_store(pass, t).by_channel;
    clf_map_axis across = {l.width, p.y.axis[2], pixels};
    clf_map_axis channels = {p.out_channels, p.y.channel, CLF_TC_PIECE_BYTES / element};
    const clf_map_axis axes[] = {by_channel ? channels : across,
                                 by_channel ? across : channels,
                                 {l.rows, l.row_stride, 1},
                                 {l.images, p.y.outer, 1},
                                 {p.groups * l.planes, l.planes > 1 ? p.y.axis[0] : p.y.group, 1}};
    *mapping = clf_exact_mapping(element, CLF_COUNT(axes), axes);
    boxes.line = clf_tc_divisor_of(l.line);
    boxes.rows = clf_tc_divisor_of(l.rows * l.planes);
    boxes.plane_rows = clf_tc_divisor_of(l.rows);
    boxes.strips = clf_tc_divisor_of(t->strips);
    return boxes;
}
