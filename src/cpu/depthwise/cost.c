/* Estimates a depthwise plan's time, and grows its blocks. */
#include "cpu/shared/cost.h"
#include "cpu/depthwise/depthwise.h"
#include "cpu/shared/blocking.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/parts.h"
#include "cpu/shared/sums.h"

#define CLF_COSTS depthwise_costs
#define CLF_COSTS_FILE "cpu/depthwise/depthwise.costs"
#include "core/cost_table.h"

enum { LEVEL1_FLOATS = 8192, LONGEST_ROW = 1 << 20 };
/* To a gradient's sums. Its kernels add up to 28 terms before that. */
enum { MOST_ADDITIONS = CLF_LONGEST_CHAIN - 28 };

static int64_t buffer_floats(const clf_depthwise *s, int64_t rows, int64_t columns) {
    return clf_round_up(clf_depthwise_buffer(s, rows, columns).axis[0], LINE_FLOATS);
}

/* How many of a block's elements lie side by side in a tensor. */
static int64_t dense_run(const clf_strides *strides, int64_t channels, int64_t rows,
                         int64_t width) {
    int64_t run = strides->group == 1 ? channels : 1;
    if (clf_abs(strides->axis[2]) == run)
        run *= width;
    if (clf_abs(strides->axis[1]) == run)
        run *= rows;
    return strides->group == run && run > 1 ? run * channels : run;
}

static double move_cycles(const clf_depthwise *s, clf_role role, int64_t rows, int64_t width) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    const clf_strides *strides = role == CLF_X ? &p->x : &p->y;
    const int64_t *whole = role == CLF_X ? p->in : p->out;
    const int64_t *total = s->nest.total;
    bool in_place = role == CLF_X ? s->x_in_place : s->y_in_place;
    bool channels_last = strides->group == 1;
    int64_t channels = s->size[CLF_G];
    int64_t pixels = width == whole[2] ? rows * width : width;
    int64_t run = dense_run(strides, channels, rows, width);
    double line =
        clf_line_cycles(s->cpu, 4.0 * (double)(total[CLF_N] * total[CLF_G] * clf_volume(whole)));
    int64_t across = channels_last != s->choice.by_planes ? 0
                     : s->choice.by_planes                ? pixels
                                                          : channels;
    double cycles = clf_move_cycles(s->cpu, p->dtype, line, rows * width * channels, run, across);
    if (role == CLF_Y && !s->is_gradient)
        cycles += clf_sharing_cycles(s->cpu, s->items, rows * width * channels / run);
    return in_place ? cycles * c->in_place : cycles + c->staging;
}

/* How many tiles of outputs a block has along the axis that the kernel slides on. */
static int64_t tiles_along(const clf_depthwise *s) {
    int64_t outputs = s->size[CLF_O + s->sliding_axis];
    int64_t phases = clf_min(s->phases, outputs);
    return phases * clf_ceil_div(clf_ceil_div(outputs, phases), CLF_DEPTHWISE_OUTPUTS);
}

/* Beginning and ending those tiles, each of which loads so many rows or columns of the filter. */
static double tile_cycles(const clf_depthwise *s, int64_t filter_rows) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    return (double)tiles_along(s) * (c->tile + c->tile_row * (double)filter_rows);
}

/* Each output meets a quarter of the taps. A plane's tiles are two vectors wide. */
static double backward_data_cycles(const clf_depthwise *s) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    const int64_t *size = s->size;
    int64_t lanes = s->cpu->kernels->lanes;
    double vector = 0.25 * (double)clf_volume(p->filter) * s->cpu->fma_cycles + c->backward_store;
    if (!s->choice.by_planes)
        return (double)(clf_ceil_div(size[CLF_G], lanes) * size[CLF_ROW]) *
               ((double)size[CLF_COLUMN] * vector +
                (double)tiles_along(s) * (c->tile + c->backward_tile_row * (double)p->filter[1]));
    if (size[CLF_COLUMN] <= lanes)
        return (double)size[CLF_G] * (c->plane + 2 * vector * (double)size[CLF_ROW]);
    double across =
        (double)clf_ceil_div(size[CLF_COLUMN], 2 * lanes) + (lanes > 4 ? 0 : c->unmasked_edges);
    double down = 2 * vector * (double)size[CLF_ROW] + tile_cycles(s, p->filter[2]);
    return (double)size[CLF_G] * (c->plane + across * down);
}

/* Each member takes a shuffle of every vector that a filter row reads. */
static double grouped_cycles(const clf_depthwise *s) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    int64_t lanes = s->cpu->kernels->lanes;
    double shuffle = s->is_gradient ? c->gradient_shuffle
                                    : c->shuffle + c->shuffle_for_stride * (double)s->stride;
    double pixel = ((double)p->filter[2] + shuffle) * s->cpu->fma_cycles +
                   (lanes < LINE_FLOATS ? c->spilled_row : 0);
    double member = (double)s->size[CLF_COLUMN] * pixel + (double)(tiles_along(s) * p->filter[2]);
    double filter_row =
        (double)s->members * member + c->group_row * (double)(tiles_along(s) * s->stride);
    double share = !s->x_in_place   ? 1
                   : s->is_gradient ? c->groups_gradient_in_place
                                    : c->groups_in_place;
    return share * (double)(clf_ceil_div(s->size[CLF_G], lanes) * s->size[CLF_ROW]) *
           ((double)(p->filter[0] * p->filter[1]) * filter_row + c->tile * (double)tiles_along(s));
}

/* For one filter row. A tile steps past every input, even where it has hardly any outputs. */
static double idling_cycles(const clf_depthwise *s) {
    int64_t missing = tiles_along(s) * CLF_DEPTHWISE_OUTPUTS / 2 - s->size[CLF_COLUMN];
    return depthwise_costs_of(&s->cpu->device)->idle_input *
           (double)(s->stride * clf_max(missing, 0));
}

static double rolling_cycles(const clf_depthwise *s, double strips) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    double phases = (double)clf_min(s->phases, s->size[CLF_ROW]);
    double rows =
        (double)s->size[CLF_ROW] * (s->stride == 1 ? c->rolled_row : c->rolled_strided_row);
    bool pairs =
        clf_depthwise_goes_in_pairs(s->stride, s->size[CLF_COLUMN], s->cpu->kernels->lanes);
    double planes =
        pairs ? c->rolled_pair * (double)clf_ceil_div(s->size[CLF_G], 2) : (double)s->size[CLF_G];
    if (clf_depthwise_rolls_strips(s->cpu->kernels->lanes))
        planes *= s->is_gradient ? c->strips_gradient : c->strips;
    return planes * (double)s->nest.problem.filter[0] *
           (strips * (rows + phases * c->strip) + phases * s->is_gradient * c->rolled_sums);
}

static double kernel_cycles(const clf_depthwise *s) {
    if (s->members > 1)
        return grouped_cycles(s);
    if (s->is_backward_data)
        return backward_data_cycles(s);
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    const int64_t *size = s->size;
    int64_t lanes = s->cpu->kernels->lanes;
    double arithmetic = (double)clf_volume(p->filter) * s->cpu->fma_cycles;
    if (!s->choice.by_planes)
        return (double)(clf_ceil_div(size[CLF_G], lanes) * size[CLF_ROW]) *
               ((double)size[CLF_COLUMN] * arithmetic +
                (double)(p->filter[0] * p->filter[1]) * idling_cycles(s) +
                tile_cycles(s, p->filter[0] * p->filter[1]));
    double vectors =
        (double)clf_ceil_div(size[CLF_COLUMN], lanes) + (lanes > 4 ? 0 : c->unmasked_edges);
    if (!s->is_gradient &&
        clf_depthwise_goes_by_lines(p->filter[1], s->stride, size[CLF_COLUMN], lanes))
        return (double)(size[CLF_G] * size[CLF_ROW]) *
               (c->line + vectors * (c->line_vector + c->line_tap * (double)clf_volume(p->filter)));
    if (s->rolls_down)
        return rolling_cycles(s, vectors);
    int64_t filter_columns = p->filter[0] * p->filter[2];
    int64_t phases = clf_min(s->phases, size[CLF_ROW]);
    int64_t rows = (size[CLF_ROW] - phases) * s->stride + phases * p->filter[1];
    double loads = (double)(filter_columns * rows * s->stride);
    double plane = vectors * (clf_overlap(s->cpu, (double)size[CLF_ROW] * arithmetic, loads) +
                              tile_cycles(s, filter_columns));
    double adding_lanes = s->is_gradient ? c->added_lanes * (double)clf_volume(p->filter) : 0;
    return (double)size[CLF_G] * ((double)phases * (c->plane + adding_lanes) + plane);
}

/* The kernels add to a gradient's sums after every few outputs. */
static int64_t additions_in_a_block(const clf_depthwise *s) {
    if (s->choice.by_planes)
        return (s->rolls_down ? s->size[CLF_ROW] : tiles_along(s)) *
               clf_ceil_div(s->size[CLF_COLUMN], s->cpu->kernels->lanes);
    return s->size[CLF_ROW] * tiles_along(s);
}

/* Cuts a gradient's sums into enough parts to keep the threads busy, and the error small. */
static double schedule_gradient(clf_depthwise *s, double mean, double longest) {
    int64_t channel_blocks = clf_depthwise_channel_blocks(s);
    int64_t blocks = s->items / channel_blocks;
    /* A plane has sums of its own, and adds them to the part's once for each phase. */
    int64_t additions = additions_in_a_block(s);
    int64_t most_blocks =
        s->choice.by_planes ? (MOST_ADDITIONS - additions) / s->phases : MOST_ADDITIONS / additions;
    int64_t threads = s->cpu->device.threads;
    int64_t wanted = clf_ceil_div(4 * threads, channel_blocks);
    int64_t needed = clf_ceil_div(blocks, most_blocks);
    s->parts = clf_min(blocks, needed > wanted ? clf_round_up(needed, threads) : wanted);
    int64_t floats = clf_depthwise_block_weights(s);
    double own = clf_adding_cycles(s->cpu, floats, 1);
    clf_thread_schedule summing = clf_schedule_items(
        s->cpu, channel_blocks * s->parts, own + mean * (double)blocks / (double)s->parts,
        own + longest * (double)clf_ceil_div(blocks, s->parts));
    s->threads = summing.threads;
    return summing.cycles + clf_joining_cycles(s->cpu, channel_blocks, s->parts, floats,
                                               depthwise_costs_of(&s->cpu->device)->item + own);
}

/* The next item reads most of the same layers, and finds them in the cache if they are small. */
static double layers_read(const clf_depthwise *s, int64_t rows, int64_t width) {
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    int64_t layers = clf_min(p->filter[0], p->in[0]);
    double bytes = 4.0 * (double)(layers + 1) * (double)buffer_floats(s, rows, width);
    bool stay = s->x_in_place && p->dilation[0] == 1 && bytes <= (double)s->cpu->level2_bytes / 2;
    int64_t fresh = stay ? clf_min(layers, p->stride[0]) : layers;
    return (double)fresh + c->cached_layer * (double)(layers - fresh);
}

static double estimate(void *data, const int64_t size[CLF_LOOPS]) {
    clf_depthwise *s = data;
    const depthwise_costs *c = depthwise_costs_of(&s->cpu->device);
    const clf_problem *p = &s->nest.problem;
    int64_t rows = clf_depthwise_reach(s, 1, size[CLF_ROW]);
    int64_t width = clf_depthwise_reach(s, 2, size[CLF_COLUMN]);
    memcpy(s->size, size, sizeof s->size);
    s->weight_floats =
        (p->packed && !s->choice.lifts) || s->is_gradient ? 0 : clf_depthwise_block_weights(s);
    s->x_floats = s->x_in_place ? 0 : p->filter[0] * buffer_floats(s, rows, width);
    s->sum_floats = s->y_in_place ? 0 : buffer_floats(s, size[CLF_ROW], size[CLF_COLUMN]);
    int64_t room = s->choice.on_stack ? CLF_STACK_SCRATCH_BYTES : s->cpu->level2_bytes / 2;
    if (s->is_gradient && additions_in_a_block(s) > CLF_DEEPEST)
        return -1;
    if (size[CLF_N] > 1 || size[CLF_COLUMN] > LONGEST_ROW || clf_depthwise_scratch_bytes(s) > room)
        return -1;
    double fill = 1;
    s->items = 1;
    for (int loop = 0; loop < CLF_C; loop++) {
        int64_t blocks = clf_ceil_div(s->nest.total[loop], size[loop]);
        s->items *= blocks;
        /* A partial vector takes as long as a whole one. */
        int64_t unit =
            loop == (s->choice.by_planes ? CLF_COLUMN : CLF_G) ? s->cpu->kernels->lanes : 1;
        fill *= (double)clf_round_up(s->nest.total[loop], unit) /
                (double)(blocks * clf_round_up(size[loop], unit));
    }
    double item =
        kernel_cycles(s) + layers_read(s, rows, width) * move_cycles(s, CLF_X, rows, width) +
        move_cycles(s, CLF_Y, size[CLF_ROW], size[CLF_COLUMN]) + c->item +
        (s->members > 1 ? c->group_weight : c->staged_weight) * (double)s->weight_floats +
        c->spilled_float *
            clf_fmax(0, (double)clf_depthwise_scratch_bytes(s) / FLOAT_BYTES - LEVEL1_FLOATS);
    if (s->is_gradient)
        return schedule_gradient(s, item * fill, item);
    clf_thread_schedule schedule = clf_schedule_items(s->cpu, s->items, item * fill, item);
    s->threads = schedule.threads;
    return schedule.cycles;
}

double clf_depthwise_search(clf_depthwise *s) {
    int64_t total[CLF_LOOPS];
    for (int loop = 0; loop < CLF_LOOPS; loop++)
        total[loop] = loop < CLF_C && loop != CLF_LAYER ? s->nest.total[loop] : 1;
    clf_blocking blocking = {.total = total, .estimate = estimate, .data = s};
    blocking.unit[s->choice.by_planes ? CLF_COLUMN : CLF_G] =
        (s->is_backward_data && s->choice.by_planes ? 2 : 1) * LINE_FLOATS;
    blocking.unit[CLF_O + s->sliding_axis] = CLF_DEPTHWISE_OUTPUTS * s->phases;
    blocking.least[CLF_COLUMN] = 64;
    int64_t size[CLF_LOOPS];
    double cycles = clf_grow_blocks(&blocking, size);
    if (cycles < 0 || s->nest.problem.x.group != 1 || size[CLF_G] == total[CLF_G])
        return cycles;
    /* Whole pixels stream far better than parts of them, but the sizes on the way there can be
     * uneven enough to stop the blocks growing. */
    int64_t whole[CLF_LOOPS];
    blocking.least[CLF_G] = total[CLF_G];
    double whole_cycles = clf_grow_blocks(&blocking, whole);
    return whole_cycles >= 0 && whole_cycles < cycles ? whole_cycles : estimate(s, size);
}
