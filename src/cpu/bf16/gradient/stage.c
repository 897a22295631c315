/* Lays x and dy out as tiles of pixels. dy is [panel][step][two tiles]. */
#include "cpu/bf16/gradient/gradient.h"

enum { PIXELS = CLF_TILE_CHANNELS };

/* Adds pixels that start at `position` of a plane to the lines that hold them. */
static void list_x_row(clf_pixel_runs *line, int64_t position, int64_t count, int64_t from,
                       int64_t stride) {
    for (int64_t done = 0, taken; done < count; done += taken) {
        clf_pixel_runs *runs = &line[(position + done) / PIXELS];
        int64_t first = (position + done) % PIXELS;
        taken = clf_min(count - done, PIXELS - first);
        runs->run[runs->count++] =
            (struct clf_pixel_run){from + done * stride, (int32_t)first, (int32_t)taken};
    }
}

static void list_x_plane(const clf_bf16_gradient *plan, const clf_gradient_box *box, int64_t plane,
                         int64_t folded_tap, clf_pixel_runs *line) {
    const clf_problem *p = &plan->problem;
    for (int64_t i = 0; i < box->lines; i++)
        line[i].count = 0;
    for (int64_t i = 0; i < box->count[CLF_SLICES]; i++) {
        int64_t slice = box->start[CLF_SLICES] + i;
        int64_t output[] = {slice % p->out[0], box->start[CLF_ROWS], box->start[CLF_COLUMNS]};
        int64_t first[CLF_AXES];
        clf_bf16_first_input(p, &plan->planes, plane, output, first);
        first[2] += folded_tap * p->dilation[2];
        if (first[0] < 0 || first[0] >= p->in[0])
            continue;
        clf_range rows =
            clf_range_inside(first[1], p->stride[1], box->slice_pitch / box->row_pitch, p->in[1]);
        clf_range columns = clf_range_inside(first[2], p->stride[2], box->row_pitch, p->in[2]);
        int64_t from = slice / p->out[0] * p->x.outer + first[0] * p->x.axis[0] +
                       (first[2] + columns.begin * p->stride[2]) * p->x.axis[2];
        for (int64_t row = rows.begin; row < rows.end; row++)
            list_x_row(line, i * box->slice_pitch + row * box->row_pitch + columns.begin,
                       columns.end - columns.begin,
                       from + (first[1] + row * p->stride[1]) * p->x.axis[1],
                       p->stride[2] * p->x.axis[2]);
    }
}

bool clf_bf16_stage_x(const clf_bf16_gradient *plan, const clf_gradient_block *block,
                      const clf_gradient_box *box, const uint16_t *x,
                      const clf_gradient_scratch *s) {
    const clf_problem *p = &plan->problem;
    clf_pixel_tiling t = {.from =
                              x + block->group * p->x.group + block->first_channel * p->x.channel,
                          .runs = s->x_runs,
                          .steps = box->lines,
                          .lanes = block->channels / plan->folded_taps,
                          .lane_stride = p->x.channel,
                          .pixel_stride = p->stride[2] * p->x.axis[2],
                          .checks = plan->planes.axis[1].halo || plan->planes.axis[2].halo,
                          .line_pitch = clf_bf16_row_lines(plan),
                          .step_pitch = 1,
                          .panel_pitch = clf_bf16_row_lines(plan) * CLF_BF16_PANEL};
    clf_bf16_list_taps(&plan->planes, (int64_t[CLF_AXES]){0}, p->filter, box->row_pitch,
                       plan->plane_lines * PIXELS, s->taps);
    bool is_finite = true;
    for (int64_t plane = 0; plane < plan->planes.count; plane++) {
        for (int64_t tap = 0; tap < plan->folded_taps; tap++) {
            list_x_plane(plan, box, plane, tap, s->x_runs);
            t.to = s->x + tap * t.lanes * t.line_pitch + plane * plan->plane_lines;
            is_finite &= plan->cpu->bf16->tile_pixels(&t);
        }
    }
    return is_finite;
}

/* Each step starts at the first output that those before it leave. */
static int64_t list_steps(const clf_bf16_gradient *plan, const clf_gradient_box *box,
                          const clf_gradient_scratch *s) {
    const clf_problem *p = &plan->problem;
    int64_t steps = 0, end = 0;
    for (int64_t i = 0; i < box->count[CLF_SLICES]; i++) {
        int64_t from = clf_bf16_slice_offset(p, &p->y, box->start[CLF_SLICES] + i) +
                       box->start[CLF_ROWS] * p->y.axis[1] + box->start[CLF_COLUMNS] * p->y.axis[2];
        for (int64_t row = 0; row < box->count[CLF_ROWS]; row++, from += p->y.axis[1]) {
            for (int64_t done = 0, taken; done < box->count[CLF_COLUMNS]; done += taken) {
                int64_t position = i * box->slice_pitch + row * box->row_pitch + done;
                if (position >= end) {
                    s->dy_runs[steps].count = 0;
                    s->dy_steps[steps] = (int32_t)steps * CLF_BF16_PANEL * PIXELS;
                    s->steps[steps++] = (int32_t)position;
                    end = position + PIXELS;
                }
                clf_pixel_runs *runs = &s->dy_runs[steps - 1];
                taken = clf_min(box->count[CLF_COLUMNS] - done, end - position);
                runs->run[runs->count++] = (struct clf_pixel_run){
                    from + done * p->y.axis[2], (int32_t)(position + PIXELS - end), (int32_t)taken};
            }
        }
    }
    return steps;
}

int64_t clf_bf16_stage_dy(const clf_bf16_gradient *plan, const clf_gradient_block *block,
                          const clf_gradient_box *box, const uint16_t *dy,
                          const clf_gradient_scratch *s) {
    const clf_problem *p = &plan->problem;
    int64_t steps = list_steps(plan, box, s);
    plan->cpu->bf16->tile_pixels(&(clf_pixel_tiling){.from = dy + block->group * p->y.group +
                                                             block->first_filter * p->y.channel,
                                                     .runs = s->dy_runs,
                                                     .steps = steps,
                                                     .lanes = block->filters,
                                                     .lane_stride = p->y.channel,
                                                     .pixel_stride = p->y.axis[2],
                                                     .turns = true,
                                                     .to = s->dy,
                                                     .line_pitch = 1,
                                                     .step_pitch = CLF_BF16_PANEL,
                                                     .panel_pitch = steps * CLF_BF16_PANEL});
    return steps;
}
