#include "cpu/bf16/box.h"

void clf_bf16_list_loops(const clf_problem *p, int64_t total[CLF_BF16_LOOPS]) {
    total[CLF_PANELS] = clf_ceil_div(p->out_channels, CLF_BF16_PANEL);
    total[CLF_COLUMNS] = p->out[2];
    total[CLF_ROWS] = p->out[1];
    total[CLF_SLICES] = p->batch * p->out[0];
}

int64_t clf_bf16_cut(const int64_t *total, const int64_t *size, int first, int64_t number,
                     int64_t *start, int64_t *count) {
    for (int i = first; i < CLF_BF16_LOOPS; i++) {
        int64_t cuts = clf_ceil_div(total[i], size[i]);
        start[i] = number % cuts * size[i];
        count[i] = clf_min(size[i], total[i] - start[i]);
        number /= cuts;
    }
    return number;
}

static clf_bf16_axis axis_of(const clf_problem *p, int axis) {
    int64_t common = clf_gcd(p->stride[axis], p->dilation[axis]);
    clf_bf16_axis a = {.period = axis ? p->stride[axis] / common : p->filter[axis],
                       .shift = p->dilation[axis] / common};
    a.planes = clf_min(p->filter[axis], a.period);
    a.halo = (p->filter[axis] - 1) / a.period * a.shift;
    return a;
}

clf_bf16_planes clf_bf16_planes_of(const clf_problem *problem) {
    clf_bf16_planes planes = {.count = 1};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        planes.axis[axis] = axis_of(problem, axis);
        planes.count *= planes.axis[axis].planes;
    }
    return planes;
}

void clf_bf16_first_input(const clf_problem *p, const clf_bf16_planes *planes, int64_t plane,
                          const int64_t output[CLF_AXES], int64_t input[CLF_AXES]) {
    for (int axis = CLF_AXES - 1; axis >= 0; plane /= planes->axis[axis--].planes)
        input[axis] = output[axis] * p->stride[axis] +
                      plane % planes->axis[axis].planes * p->dilation[axis] - p->pad[axis];
}

void clf_bf16_list_taps(const clf_bf16_planes *planes, const int64_t first[CLF_AXES],
                        const int64_t count[CLF_AXES], int64_t row_pitch, int64_t plane_pitch,
                        int32_t *offsets) {
    const clf_bf16_axis *a = planes->axis;
    for (int64_t depth = first[0]; depth < first[0] + count[0]; depth++) {
        for (int64_t row = first[1]; row < first[1] + count[1]; row++) {
            int64_t plane = (depth * a[1].planes + row % a[1].period) * a[2].planes;
            int64_t start = plane * plane_pitch + row / a[1].period * a[1].shift * row_pitch;
            for (int64_t column = first[2]; column < first[2] + count[2]; column++)
                *offsets++ = (int32_t)(start + column % a[2].period * plane_pitch +
                                       column / a[2].period * a[2].shift);
        }
    }
}

/* The positions of x that some outputs read along an axis, or all between those. */
static clf_extent inputs_along(const clf_problem *p, int axis, int64_t taps, int64_t start,
                               int64_t count, int64_t *offset) {
    int64_t first = start * p->stride[axis] - p->pad[axis], step = taps > 1 ? 1 : p->stride[axis];
    if (taps > 1)
        count = (count - 1) * p->stride[axis] + (taps - 1) * p->dilation[axis] + 1;
    clf_range inside = clf_range_inside(first, step, count, p->in[axis]);
    *offset += (first + inside.begin * step) * p->x.axis[axis];
    return (clf_extent){clf_max(1, inside.end - inside.begin), step * p->x.axis[axis]};
}

/* Of slices with depth, it takes those in the first image. */
void clf_bf16_fetch_inputs(const clf_problem *p, int64_t columns, clf_bf16_region r,
                           const uint16_t *x, int64_t calls, clf_fetcher *fetcher) {
    int64_t slices = r.count[CLF_SLICES], depth = r.start[CLF_SLICES] % p->out[0];
    int64_t offset = r.offset + r.start[CLF_SLICES] / p->out[0] * p->x.outer;
    clf_extent dim[CLF_FETCHED_DIMS] = {{r.channels, p->x.channel},
                                        {p->out[0] > 1 ? 1 : slices, p->x.outer}};
    dim[2] = inputs_along(p, 0, p->filter[0], depth, clf_min(slices, p->out[0] - depth), &offset);
    dim[3] = inputs_along(p, 1, p->filter[1], r.start[CLF_ROWS], r.count[CLF_ROWS], &offset);
    dim[4] = inputs_along(p, 2, columns, r.start[CLF_COLUMNS], r.count[CLF_COLUMNS], &offset);
    clf_fetcher_start(fetcher, x, offset, dim, CLF_COUNT(dim), calls);
}

void clf_bf16_fetch_outputs(const clf_problem *p, clf_bf16_region r, const uint16_t *y,
                            int64_t calls, clf_fetcher *fetcher) {
    const clf_strides *s = &p->y;
    clf_extent dim[] = {{r.channels, s->channel},
                        {r.count[CLF_SLICES], p->out[0] > 1 ? s->axis[0] : s->outer},
                        {r.count[CLF_ROWS], s->axis[1]},
                        {r.count[CLF_COLUMNS], s->axis[2]}};
    clf_fetcher_start(fetcher, y, r.offset + clf_bf16_box_offset(p, s, r.start), dim,
                      CLF_COUNT(dim), calls);
}
