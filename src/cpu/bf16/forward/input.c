/* Lays a box of the input out as tiles. */
#include "cpu/bf16/forward/forward.h"

#include <string.h>

/* Zeros for some rows and columns of a plane. */
static void clear(const clf_bf16 *plan, clf_tiling t, clf_range rows, clf_range columns) {
    t.to += rows.begin * t.row_pitch + columns.begin * clf_lane_pitch(t.turns);
    t.rows = rows.end - rows.begin;
    t.lanes = columns.end - columns.begin;
    if (t.rows > 0 && t.lanes > 0)
        plan->cpu->bf16->clear(&t);
}

static void pad_row(const uint16_t *from, int64_t stride, clf_range inside, int64_t length,
                    uint16_t *to) {
    for (int64_t i = 0; i < inside.begin; i++)
        to[i] = 0;
    if (stride == 1 && inside.end > inside.begin)
        memcpy(to + inside.begin, from, (size_t)(inside.end - inside.begin) * sizeof *to);
    else
        for (int64_t i = inside.begin; i < inside.end; i++)
            to[i] = from[(i - inside.begin) * stride];
    for (int64_t i = inside.end; i < length; i++)
        to[i] = 0;
}

/* Copies the rows with their padding, so that each folded channel is an offset in the copy. */
static void tile_folded(const clf_bf16 *plan, clf_tiling t, int64_t left, uint16_t *padded) {
    const clf_problem *p = &plan->problem;
    int64_t reach = clf_bf16_folded_reach(plan, t.lanes), channels = plan->channels;
    clf_range inside = clf_range_inside(left, 1, reach, p->in[2]);
    const uint16_t *from =
        t.from + (inside.end > inside.begin ? left + inside.begin : 0) * p->x.axis[2];
    bool is_dense = clf_bf16_folds_densely(plan);
    for (int64_t row = 0; row < t.rows; row++) {
        uint16_t *to = padded + row * channels * reach;
        if (is_dense)
            pad_row(from + row * t.row_stride, 1,
                    (clf_range){inside.begin * channels, inside.end * channels}, reach * channels,
                    to);
        for (int64_t c = 0; c < channels && !is_dense; c++)
            pad_row(from + row * t.row_stride + c * p->x.channel, p->x.axis[2], inside, reach,
                    to + c * reach);
    }
    int64_t offsets[CLF_BF16_MOST_FOLDED];
    for (int64_t tap = 0; tap < plan->folded_taps; tap++)
        for (int64_t c = 0; c < channels; c++)
            offsets[tap * channels + c] = c * reach + tap * p->dilation[2];
    t.from = padded;
    t.row_stride = channels * reach;
    t.lane_stride = p->stride[2] * (is_dense ? channels : 1);
    t.channel_stride = 1;
    t.channel_offsets = is_dense ? NULL : offsets;
    plan->cpu->bf16->tile(&t);
}

static void stage_plane(const clf_bf16 *plan, const clf_bf16_item *item, int64_t slice,
                        int64_t plane, clf_tiling t, uint16_t *padded) {
    const clf_problem *p = &plan->problem;
    int64_t output[] = {slice % p->out[0], item->start[CLF_ROWS], item->start[CLF_COLUMNS]};
    int64_t first[CLF_AXES];
    clf_bf16_first_input(p, &plan->planes, plane, output, first);
    int64_t height = item->count[CLF_ROWS] + plan->planes.axis[1].halo;
    int64_t width = item->count[CLF_COLUMNS] + plan->planes.axis[2].halo;
    clf_range all = {0, width}, rows = clf_range_inside(first[1], p->stride[1], height, p->in[1]);
    clf_range columns =
        plan->choice.folds ? all : clf_range_inside(first[2], p->stride[2], width, p->in[2]);
    if (first[0] < 0 || first[0] >= p->in[0] || columns.end == columns.begin)
        rows = (clf_range){0, 0};
    clear(plan, t, (clf_range){0, rows.begin}, all);
    clear(plan, t, rows, (clf_range){0, columns.begin});
    clear(plan, t, rows, (clf_range){columns.end, width});
    clear(plan, t, (clf_range){rows.end, height}, all);
    if (rows.end == rows.begin)
        return;
    t.from += slice / p->out[0] * p->x.outer + first[0] * p->x.axis[0] +
              (first[1] + rows.begin * p->stride[1]) * p->x.axis[1];
    t.to += rows.begin * t.row_pitch + columns.begin * clf_lane_pitch(t.turns);
    t.rows = rows.end - rows.begin;
    t.lanes = columns.end - columns.begin;
    if (plan->choice.folds) {
        tile_folded(plan, t, first[2], padded);
        return;
    }
    t.from += (first[2] + columns.begin * p->stride[2]) * p->x.axis[2];
    plan->cpu->bf16->tile(&t);
}

void clf_bf16_stage_box(const clf_bf16 *plan, const clf_bf16_item *item, const uint16_t *x,
                        const clf_bf16_scratch *s) {
    const clf_problem *p = &plan->problem;
    int64_t lane_pitch = clf_lane_pitch(plan->choice.turns_pixels);
    clf_tiling t = {.from = x + item->group * p->x.group,
                    .channels = p->in_channels,
                    .lane_stride = p->stride[2] * p->x.axis[2],
                    .row_stride = p->stride[1] * p->x.axis[1],
                    .channel_stride = p->x.channel,
                    .turns = plan->choice.turns_pixels,
                    .row_pitch = plan->row_pitch * lane_pitch,
                    .block_pitch = plan->block_pitch,
                    .line_pitch = plan->line_pitch};
    for (int64_t slice = 0; slice < item->count[CLF_SLICES]; slice++) {
        for (int64_t plane = 0; plane < plan->planes.count; plane++) {
            t.to = s->box + (plane * plan->plane_pitch + slice * plan->slice_pitch) * lane_pitch;
            stage_plane(plan, item, item->start[CLF_SLICES] + slice, plane, t, s->padded);
        }
    }
}
