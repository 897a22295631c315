/* Lays out the scatter method's buffers, estimates its time, and grows its blocks. */
#include "cpu/cost.h"
#include "cpu/growth.h"
#include "cpu/parallel.h"
#include "cpu/scatter.h"

enum { LINE_FLOATS = 16, STEP_CYCLES = 700, DEEPEST = 1280 };

static void lay_out(clf_scatter *s, const int64_t size[CLF_LOOPS]) {
    const clf_problem *p = &s->problem;
    s->items = s->tap_blocks = s->channel_blocks = 1;
    for (int loop = 0; loop < CLF_LOOPS; loop++) {
        s->size[loop] = size[loop];
        *(loop < CLF_C    ? &s->items
          : loop == CLF_C ? &s->channel_blocks
                          : &s->tap_blocks) *= clf_ceil_div(s->total[loop], size[loop]);
    }
    int64_t pitch = 1;
    s->rows = size[CLF_N];
    s->sum_origin = 0;
    for (int i = 0; i < CLF_C; i++) {
        int loop = s->dx_loops[i];
        int axis = loop - CLF_O;
        int64_t margin = 0;
        s->sum_pitch[loop] = pitch;
        s->map[loop] = (clf_index_map){1, 0, pitch};
        if (axis >= 0) {
            margin = (size[CLF_T + axis] - 1) * p->dilation[axis];
            s->map[loop].pitch *= p->stride[axis];
            s->map[CLF_T + axis] = (clf_index_map){1, 0, pitch * p->dilation[axis]};
            s->rows *= clf_min(p->out[axis], (size[loop] + margin - 1) / p->stride[axis] + 1);
            int64_t reach =
                (p->out[axis] - 1) * p->stride[axis] + (p->filter[axis] - 1) * p->dilation[axis];
            if (size[loop] == p->in[axis]) /* then only the padding lies outside */
                margin = clf_min(margin, clf_max(0, clf_max(p->pad[axis], reach - p->pad[axis] -
                                                                              p->in[axis] + 1)));
        }
        s->sum_origin += margin * pitch;
        pitch *= size[loop] + 2 * margin;
    }
    s->columns = size[CLF_K] * clf_volume(size + CLF_T);
    s->column_pitch = clf_whole_lines(s->columns) | (s->columns > 64 ? LINE_FLOATS : 0);
    s->table_floats = clf_whole_lines(s->rows + s->columns + size[CLF_C]);
    s->sum_floats = clf_whole_lines(pitch);
    s->dy_floats = clf_whole_lines(s->rows * size[CLF_C]);
    s->weight_floats = size[CLF_C] * s->column_pitch;
    s->product_floats = s->rows * s->column_pitch;
}

int clf_scatter_dense_loops(const clf_scatter *s, const int64_t *count, int64_t *length) {
    int dense = 0;
    for (*length = 1; dense < 1 + CLF_AXES; dense++) {
        int loop = s->column_loops[dense];
        if (count[loop] > 1 && s->map[loop].pitch != *length)
            break;
        *length *= count[loop];
    }
    return dense;
}

static double estimate(void *data, const int64_t size[CLF_LOOPS]) {
    clf_scatter *s = data;
    const clf_cpu *cpu = s->cpu;
    clf_dtype dtype = s->problem.dtype;
    lay_out(s, size);
    int64_t room = s->on_stack ? CLF_STACK_SCRATCH_BYTES : cpu->level2_bytes * 3 / 4;
    if (clf_scatter_scratch_floats(s) * 4 > room || size[CLF_C] > DEEPEST)
        return -1;
    int64_t run;
    clf_scatter_dense_loops(s, size, &run);
    int64_t depth = size[CLF_C];
    bool dense_dy = s->dy[CLF_C] == 1;
    double weights = clf_move_cycles(
        cpu, dtype, clf_tensor_line_cycles(cpu, &s->problem, CLF_W), depth * s->columns,
        clf_abs(s->w[s->column_loops[0]]) == 1 ? s->columns : clf_volume(size + CLF_T), 0);
    double step =
        STEP_CYCLES + 1.1 * clf_gemm_cycles(cpu, s->rows, s->columns, depth) +
        (s->tap_blocks * s->channel_blocks * s->total[CLF_G] > 1 || size[CLF_K] < s->total[CLF_K]
             ? weights
             : 0) +
        clf_move_cycles(cpu, dtype, clf_tensor_line_cycles(cpu, &s->problem, CLF_Y),
                        depth * s->rows, dense_dy ? depth : clf_min(s->rows, size[CLF_O + 2]),
                        dense_dy ? 0 : depth);
    /* A partial vector is stored in pieces, and the next row's load of it must wait for them. */
    double per_run = run % cpu->kernels->lanes > 1 ? 20 : 9;
    double spread = (double)(s->rows * s->columns) * (run == 1 ? 4 : 0.2 + per_run / (double)run);
    int64_t elements = size[CLF_N] * size[CLF_G] * size[CLF_K] * clf_volume(size + CLF_O);
    clf_fill fill = clf_fill_of(s->total, size, 1);
    double item =
        (double)size[CLF_G] * (double)s->tap_blocks * (step * (double)s->channel_blocks + spread) +
        0.1 * (double)s->sum_floats +
        clf_move_cycles(cpu, dtype, clf_tensor_line_cycles(cpu, &s->problem, CLF_X), elements,
                        size[s->dx_loops[0]], 0);
    clf_schedule schedule =
        clf_schedule_items(cpu, s->items, item * (0.7 * fill.rows * fill.columns + 0.3), item);
    s->threads = schedule.threads;
    s->cycles = schedule.cycles;
    return s->cycles;
}

/* Growth from a few taps may never reach the whole filter, since each step on the way lengthens a
 * small block's margin. Where channels cannot fill the vectors, it starts from there too. */
static void try_whole_filter(clf_scatter *s, clf_growth growth, int64_t *size, double to_beat) {
    const clf_problem *p = &s->problem;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        growth.least[CLF_T + axis] = p->filter[axis];
        growth.least[CLF_O + axis] = (p->filter[axis] - 1) * p->dilation[axis] + 1;
    }
    int64_t whole[CLF_LOOPS];
    double cycles = clf_grow_blocks(&growth, whole);
    if (cycles < 0 || cycles > to_beat)
        estimate(s, size);
}

static void choose_block(clf_scatter *s) {
    const clf_problem *p = &s->problem;
    clf_growth growth = {.total = s->total, .estimate = estimate, .data = s};
    growth.least[CLF_C] = 16;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        growth.unit[CLF_O + axis] = p->stride[axis] <= 16 ? p->stride[axis] : 1;
        growth.least[CLF_O + axis] = growth.least[CLF_T + axis] =
            clf_min(p->stride[axis], p->filter[axis]);
    }
    int64_t size[CLF_LOOPS];
    double cycles = clf_grow_blocks(&growth, size);
    if (cycles < 0) {
        memset(growth.unit, 0, sizeof growth.unit);
        clf_grow_blocks(&growth, size);
    } else if (s->tap_blocks > 1 && p->in_channels < LINE_FLOATS) {
        try_whole_filter(s, growth, size, cycles);
    }
}

void clf_scatter_init(clf_scatter *s, const clf_cpu *cpu, const clf_problem *p, bool on_stack) {
    *s = (clf_scatter){.cpu = cpu, .problem = *p, .on_stack = on_stack};
    clf_list_output_loops(p, s->total, s->dx);
    int64_t stride[CLF_LOOPS] = {0};
    for (int loop = 0; loop < CLF_C; loop++) {
        s->dx_loops[loop] = loop;
        stride[loop] = s->dx[loop].to;
    }
    clf_order_loops(s->dx_loops, CLF_C, stride);
    for (int i = 0, columns = 0; i < CLF_C; i++)
        if (s->dx_loops[i] >= CLF_K)
            s->column_loops[columns++] =
                s->dx_loops[i] + (s->dx_loops[i] == CLF_K ? 0 : CLF_T - CLF_O);
    s->total[CLF_C] = p->out_channels;
    memcpy(s->total + CLF_T, p->filter, sizeof p->filter);
    s->w[CLF_G] = p->w.group;
    s->w[CLF_K] = p->w.channel;
    s->w[CLF_C] = p->w.outer;
    memcpy(s->w + CLF_T, p->w.axis, sizeof p->w.axis);
    s->dy[CLF_N] = p->y.outer;
    s->dy[CLF_G] = p->y.group;
    s->dy[CLF_C] = p->y.channel;
    memcpy(s->dy + CLF_O, p->y.axis, sizeof p->y.axis);

    choose_block(s);
}
