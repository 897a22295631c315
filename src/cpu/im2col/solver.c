/* Small layers with channels first, as a matrix product with a copy of x that has a row of pixels
 * for each term of the filter. Pixels then lie along the vectors, so neither the weights nor y are
 * transposed. That repays the copy while it stays in the caches. */
#include "core/plan.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/lifting.h"
#include "cpu/shared/nest.h"
#include "cpu/shared/parallel.h"
#include "cpu/solvers.h"

#include <string.h>

#define CLF_COSTS im2col_costs
#define CLF_COSTS_FILE "cpu/im2col/im2col.costs"
#include "core/cost_table.h"

enum { FEWEST_FILTERS = 16, ITEMS_PER_THREAD = 4 };

typedef struct state {
    clf_matrix matrix;
    int64_t pitch, floats;    /* of a term's row, and of one image's and group's rows */
    int64_t channels, blocks; /* that an item copies, and such blocks in a group */
    int threads;
} state;

typedef struct run {
    const clf_problem *problem;
    const state *s;
    const void *x;
    float *rows;
} run;

static void copy_tap(const run *r, int64_t tap, int64_t channels, int64_t from, float *to) {
    const clf_problem *p = r->problem;
    int64_t channel_pitch = p->w.channel * r->s->pitch;
    int64_t pixels = 1, inside = 1, first_pixel = 0;
    clf_copy copy;
    copy.count = 0;
    clf_copy_add(&copy, (clf_dim){channels, p->x.channel, channel_pitch, 0, 0});
    for (int axis = CLF_AXES - 1; axis >= 0; tap /= p->filter[axis], pixels *= p->out[axis--]) {
        int64_t first = tap % p->filter[axis] * p->dilation[axis] - p->pad[axis];
        clf_range kept = clf_range_inside(first, p->stride[axis], p->out[axis], p->in[axis]);
        clf_copy_add(&copy, (clf_dim){kept.end - kept.begin, p->stride[axis] * p->x.axis[axis],
                                      pixels, 0, 0});
        inside *= kept.end - kept.begin;
        from += (first + kept.begin * p->stride[axis]) * p->x.axis[axis];
        first_pixel += kept.begin * pixels;
        to += tap % p->filter[axis] * p->w.axis[axis] * r->s->pitch;
    }
    for (int64_t i = 0; i < channels && inside < pixels; i++)
        memset(to + i * channel_pitch, 0, (size_t)clf_whole_lines(pixels) * sizeof *to);
    if (inside > 0)
        clf_copy_stage(r->s->matrix.cpu->kernels, &copy, p->dtype,
                       clf_element(p->dtype, r->x, from), to + first_pixel);
}

static void copy_channels(const void *data, int64_t item, clf_worker *worker) {
    (void)worker;
    const run *r = data;
    const clf_problem *p = r->problem;
    const state *s = r->s;
    int64_t product = item / s->blocks, first = item % s->blocks * s->channels;
    int64_t from =
        product / p->groups * p->x.outer + product % p->groups * p->x.group + first * p->x.channel;
    float *to = r->rows + product * s->floats + first * p->w.channel * s->pitch;
    for (int64_t tap = 0; tap < clf_volume(p->filter); tap++)
        copy_tap(r, tap, clf_min(s->channels, p->in_channels - first), from, to);
}

static int64_t all_floats(const clf_problem *p, const state *s) {
    return p->batch * p->groups * s->floats;
}

/* The step from pixel to pixel, if all the axes continue each other. */
static bool find_pixel_step(const clf_problem *p, const clf_strides *strides, int64_t *step) {
    int64_t pixels = 1;
    for (int axis = CLF_AXES - 1; axis >= 0; pixels *= p->out[axis--]) {
        *step = pixels == 1 ? strides->axis[axis] : *step;
        if (p->out[axis] > 1 && strides->axis[axis] != *step * pixels)
            return false;
    }
    return true;
}

static void pose_product(state *s, const clf_cpu *cpu, const clf_problem *p) {
    int64_t total[CLF_C], terms = p->in_channels * clf_volume(p->filter);
    clf_dim y[CLF_C], pixels = {clf_volume(p->out), 1, 1, 0, 0};
    clf_list_output_loops(p, total, y);
    find_pixel_step(p, &p->residual, &pixels.residual);
    y[CLF_K].from = p->w.outer;
    s->pitch = pixels.size <= cpu->kernels->outer.columns ? clf_whole_lines(pixels.size)
                                                          : clf_spread_pitch(pixels.size);
    s->floats = terms * s->pitch;
    clf_matrix_shape shape = {
        {{pixels,
          s->pitch,
          {p->groups > 1 ? s->floats : 0, p->batch > 1 ? p->groups * s->floats : 0},
          CLF_FLOAT32},
         {y[CLF_K], 1, {p->w.group, 0}, p->dtype}},
        terms,
        {y[CLF_G], y[CLF_N]},
        p->dtype,
        p->math,
        p->epilogue};
    clf_matrix_choice choice = {.transposes = true,
                                .copies = !clf_matrix_is_compact(cpu, shape.factor, terms)};
    clf_matrix_init(&s->matrix, cpu, &shape, choice);
}

/* Returns the cycles. */
static double set_up(state *s, const clf_cpu *cpu, const clf_problem *p) {
    const im2col_costs *c = im2col_costs_of(&cpu->device);
    pose_product(s, cpu, p);
    int64_t products = p->batch * p->groups;
    s->channels = clf_ceil_div(p->in_channels,
                               clf_ceil_div(ITEMS_PER_THREAD * cpu->device.threads, products));
    s->blocks = clf_ceil_div(p->in_channels, s->channels);
    double row =
        c->row * (double)(p->out[0] * p->out[1]) + c->line * (double)s->pitch / LINE_FLOATS;
    double item = (double)clf_volume(p->filter) * (c->tap + (double)s->channels * row);
    clf_thread_schedule copying = clf_schedule_items(cpu, products * s->blocks, item, item);
    s->threads = copying.threads;
    double read = (double)all_floats(p, s) / LINE_FLOATS /
                  (double)clf_min(s->matrix.threads, products * s->matrix.blocks[CLF_B]);
    return copying.cycles + c->read_line * read + clf_matrix_cycles(&s->matrix);
}

static bool is_pointwise(const clf_problem *p) {
    bool same = clf_volume(p->filter) == 1;
    for (int axis = 0; axis < CLF_AXES; axis++)
        same = same && p->in[axis] == p->out[axis] && p->pad[axis] == 0 && p->stride[axis] == 1;
    return same;
}

static const char *objection(const clf_cpu *cpu, const clf_problem *p) {
    if (p->direction != CLF_FORWARD || is_pointwise(p))
        return "is for forward layers that are not yet a matrix product";
    int64_t step, residual_step;
    if (!find_pixel_step(p, &p->y, &step) || step != 1 ||
        !find_pixel_step(p, &p->residual, &residual_step))
        return "needs each channel of y to be dense";
    if (clf_volume(p->out) < cpu->kernels->lanes || p->out_channels < FEWEST_FILTERS)
        return "there are too few pixels or output channels";
    double floats = (double)(p->batch * p->groups) * (double)p->in_channels *
                    (double)clf_volume(p->filter) * (double)clf_whole_lines(clf_volume(p->out));
    if (floats * FLOAT_BYTES > (double)cpu->level2_bytes * cpu->device.threads / 2)
        return "the copy would not stay in the caches";
    return clf_has_dense_terms(p) ? NULL : "the filters are not dense";
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const char *why_not = objection(clf_cpu_of(device), p);
    if (why_not)
        return why_not;
    state s;
    double cycles = set_up(&s, clf_cpu_of(device), p);
    size_t bytes = (size_t)all_floats(p, &s) * sizeof(float) + clf_matrix_workspace(&s.matrix);
    clf_offer(candidates, (clf_candidate){.seconds = cycles / CLF_HERTZ, .workspace_bytes = bytes});
    return NULL;
}

static clf_status build(clf_plan *plan) {
    set_up(plan->state, clf_cpu_of(plan->device), &plan->problem);
    return CLF_OK;
}

static clf_status run_plan(const clf_plan *plan, const clf_operands *operands) {
    const clf_problem *p = &plan->problem;
    const state *s = plan->state;
    run r = {p, s, clf_address(operands->tensor[CLF_X]), clf_address(operands->workspace)};
    clf_run_job(s->matrix.cpu, &(clf_job){.run = copy_channels,
                                          .data = &r,
                                          .items = p->batch * p->groups * s->blocks,
                                          .threads = s->threads,
                                          .math = p->math});
    clf_output y = clf_output_of(p, operands);
    clf_matrix_run(&s->matrix, r.rows, clf_address(operands->tensor[CLF_W]), &y,
                   clf_is_worth_lifting(plan, operands), r.rows + all_floats(p, s));
    return CLF_OK;
}

const clf_solver clf_cpu_im2col_solver = {
    .name = "im2col",
    .family = "unfold",
    .version = 1,
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run_plan,
};
