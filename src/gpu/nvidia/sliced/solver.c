/* The weight gradient of tensors that load slowly, and are too large to copy whole. A slice of x
 * and of dy at a time is copied to channels-last, and a child plan adds its gradient to running
 * sums in float32. Where those would fill the workspace, the filters take turns as well. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/plan.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/im2col.h"
#include "gpu/nvidia/solvers.h"

#define CLF_COSTS sliced_costs
#define CLF_COSTS_FILE "gpu/nvidia/sliced/sliced.costs"
#include "core/cost_table.h"

/* A slice is some whole images, or else a length of one image's outputs along an axis. */
enum { TURNS, IMAGES, AXIS, LENGTH };

/* The children of the first slice, of later whole ones, and of those that the end cuts short. */
enum { FIRST, LATER, SHORT, KINDS };

enum { MOST_TURNS = 4, MOST_SLICES = 256 };

typedef struct copy {
    clf_problem source;
    clf_tc_tiling tiling;
    int64_t bytes;
} copy;

typedef struct layout {
    clf_problem turn;  /* the layer with one turn's filters */
    copy of[2];        /* x, and dy */
    int64_t own_bytes; /* of workspace, before the child's */
    clf_problem child[KINDS];
    int64_t count[KINDS]; /* in a turn */
} layout;

typedef struct state {
    clf_im2col copier[2];
    int64_t copied_bytes[2], own_bytes;
    clf_plan *child[KINDS];
    clf_adder adder;
} state;

static int64_t inputs_along(const clf_problem *p, int axis, int64_t outputs) {
    return (outputs - 1) * p->stride[axis] + (p->filter[axis] - 1) * p->dilation[axis] + 1;
}

/* Along the axis, the copy holds the padding too. */
static copy copy_of(const clf_problem *p, const int32_t *value, bool is_dy) {
    copy c = {.source = *p};
    clf_problem *s = &c.source;
    s->batch = value[IMAGES];
    s->x = is_dy ? p->y : p->x;
    s->in_channels = is_dy ? p->out_channels : p->in_channels;
    clf_make_pointwise(s, is_dy ? p->out : p->in);
    s->out[value[AXIS]] = is_dy ? value[LENGTH] : inputs_along(p, value[AXIS], value[LENGTH]);
    c.tiling = clf_tc_tiling_of(s, clf_likeliest_load(s, false, false), 0, s->out[2]);
    c.bytes = (int64_t)clf_fmin(clf_im2col_bytes(s, &c.tiling), 0x1p60);
    return c;
}

static clf_problem child_of(const layout *l, int axis, int64_t images, int64_t length) {
    clf_problem child = l->turn;
    child.batch = images;
    child.in[axis] = inputs_along(&child, axis, length);
    child.out[axis] = length;
    child.pad[axis] = 0;
    child.x = clf_im2col_strides(&l->of[0].source, &l->of[0].tiling);
    child.y = clf_im2col_strides(&l->of[1].source, &l->of[1].tiling);
    int64_t row = child.in_channels * child.filter[2];
    child.w = (clf_strides){.outer = child.in_channels * clf_volume(child.filter),
                            .channel = 1,
                            .axis = {row * child.filter[1], row, child.in_channels}};
    child.epilogue = (clf_epilogue){.alpha = 1, .beta = 1};
    child.unaligned = false;
    child.writes_float32 = true;
    clf_problem_normalize(&child);
    return child;
}

static int64_t sum_bytes_of(const clf_problem *p, int64_t turns) {
    return clf_round_up(p->out_channels / turns * p->in_channels * clf_volume(p->filter) * 4,
                        CLF_WORKSPACE_ALIGNMENT);
}

static void lay_out(const clf_problem *p, const int32_t *value, layout *l) {
    int axis = value[AXIS];
    l->turn = *p;
    l->turn.out_channels /= value[TURNS];
    l->of[0] = copy_of(&l->turn, value, false);
    l->of[1] = copy_of(&l->turn, value, true);
    l->own_bytes = l->of[0].bytes + l->of[1].bytes + sum_bytes_of(p, value[TURNS]);
    int64_t images = p->batch % value[IMAGES], length = p->out[axis] % value[LENGTH];
    l->child[FIRST] = l->child[LATER] = child_of(l, axis, value[IMAGES], value[LENGTH]);
    l->child[FIRST].epilogue.beta = 0;
    l->child[SHORT] =
        child_of(l, axis, images ? images : value[IMAGES], length ? length : value[LENGTH]);
    l->count[FIRST] = 1;
    l->count[LATER] = p->batch / value[IMAGES] * (p->out[axis] / value[LENGTH]) - 1;
    l->count[SHORT] = images ? 1 : length ? p->batch : 0;
}

/* False if no child fits the workspace that is left. */
static bool pick_child(const clf_device *device, const clf_problem *p, const layout *l, int kind,
                       clf_candidate *best) {
    static const clf_solver *const solvers[] = {&clf_wgmma_gradient_solver,
                                                &clf_wgmma_band_gradient_solver};
    double room = clf_modest_workspace(p) - (double)l->own_bytes;
    clf_candidates list;
    clf_clear_candidates(&list, (size_t)clf_fmax(room, 0));
    for (size_t i = 0; i < CLF_COUNT(solvers); i++)
        clf_ask_solver(solvers[i], device, &l->child[kind], &list);
    if (list.count)
        *best = *list.item;
    return list.count;
}

static void offer_slices(const clf_gpu *gpu, const clf_problem *p, clf_config config,
                         clf_candidates *candidates) {
    const sliced_costs *c = sliced_costs_of(&gpu->device);
    layout l;
    lay_out(p, config.value, &l);
    if (l.count[LATER] > MOST_SLICES)
        return;
    double each = c->slice, seconds = clf_adder_seconds(gpu, &l.turn, l.child->w.outer, false, 1);
    for (int i = 0; i < 2; i++)
        each += c->copying * clf_im2col_seconds(gpu, &l.of[i].source, &l.of[i].tiling);
    size_t workspace = 0;
    clf_candidate child = {0};
    for (int kind = 0; kind < KINDS; kind++) {
        /* beta changes no offer. */
        if (kind != LATER && l.count[kind] && !pick_child(&gpu->device, p, &l, kind, &child))
            return;
        seconds += (double)l.count[kind] * (each + c->summing * child.seconds);
        workspace = child.workspace_bytes > workspace ? child.workspace_bytes : workspace;
    }
    clf_offer(candidates, (clf_candidate){.config = config,
                                          .seconds = seconds * config.value[TURNS],
                                          .workspace_bytes = (size_t)l.own_bytes + workspace});
}

static double copied_bytes(const clf_problem *p, int32_t turns) {
    int64_t row = clf_row_elements(p);
    return (double)(p->batch * clf_dtype_size(p->dtype)) *
           ((double)clf_volume(p->in) * (double)clf_round_up(p->in_channels, row) +
            (double)clf_volume(p->out) * (double)clf_round_up(p->out_channels / turns, row));
}

/* Into about that many slices. Rows are cut before depth, which has fewer to bear a halo, and
 * before columns, which are neighbours. */
static clf_config cut(const clf_problem *p, int32_t turns, int64_t slices) {
    int axis = p->out[1] > 1 ? 1 : 2;
    int64_t cuts = clf_ceil_div(slices, p->batch);
    int64_t images = cuts > 1 ? 1 : clf_even_size(p->batch, p->batch / slices);
    return (clf_config){{turns, (int32_t)images, axis, (int32_t)clf_ceil_div(p->out[axis], cuts)}};
}

static bool loads_slowly(const clf_problem *p) {
    return p->unaligned || !clf_strides_align(p, &p->x, &p->x.channel, 16) ||
           !clf_strides_align(p, &p->y, &p->y.channel, 16);
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    /* Of the workspace that the sums leave, for the copies. The child has the rest. */
    static const double shares[] = {0.7, 0.45};
    const clf_gpu *gpu = clf_gpu_of(device);
    if (p->direction != CLF_BACKWARD_WEIGHTS)
        return "is only for the weight gradient";
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, p);
    if (obstacle)
        return obstacle;
    if (p->groups > 1 || clf_tc_math_of(p) == CLF_TC_SPLIT || !loads_slowly(p))
        return "takes one group that is not aligned with channels last, and float32 only as TF32";
    double room = clf_modest_workspace(p), bytes = copied_bytes(p, 1);
    if (bytes < room / 2 && !clf_is_named(&clf_sliced_gradient_solver, p->solvers))
        return "is for larger tensors, unless it is asked for by name";
    if (bytes > MOST_SLICES * room || clf_max(p->in_channels, p->out_channels) > 1 << 16 ||
        clf_volume(p->filter) > 1 << 16)
        return "the layer is too large";
    for (int32_t turns = 1, tried = 0; turns <= MOST_TURNS && tried < 2; turns *= 2) {
        double left = room - (double)sum_bytes_of(p, turns);
        if (p->out_channels % turns != 0 || left < room / 2)
            continue;
        tried++;
        for (size_t i = 0; i < CLF_COUNT(shares); i++) {
            int64_t slices = (int64_t)(copied_bytes(p, turns) / (shares[i] * left)) + 1;
            offer_slices(gpu, p, cut(p, turns, clf_max(slices, 2 + (int64_t)i)), candidates);
        }
    }
    return NULL;
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    layout l;
    lay_out(&plan->problem, plan->candidate.config.value, &l);
    self->own_bytes = l.own_bytes;
    for (int i = 0; i < 2; i++) {
        self->copied_bytes[i] = l.of[i].bytes;
        CLF_TRY(clf_im2col_build(gpu, &l.of[i].source, &l.of[i].tiling, &self->copier[i]));
    }
    for (int kind = 0; kind < KINDS; kind++) {
        clf_candidate child;
        if (!l.count[kind])
            continue;
        if (!pick_child(plan->device, &plan->problem, &l, kind, &child))
            return clf_fail(CLF_UNSUPPORTED, "no solver takes a slice");
        CLF_TRY(clf_plan_build(plan->device, &l.child[kind], &child, &self->child[kind]));
    }
    int32_t channels = (int32_t)l.turn.in_channels;
    return clf_adder_build(gpu, &l.turn, channels * (int32_t)clf_volume(l.turn.filter), channels, 1,
                           &self->adder);
}

static void destroy(clf_plan *plan) {
    state *self = plan->state;
    for (int kind = 0; kind < KINDS; kind++)
        clf_plan_release(self->child[kind]);
}

/* The slice starts at `image` and at output `start`. */
static clf_status add_slice(const clf_plan *plan, const clf_operands *whole, clf_operands *slice,
                            int64_t image, int64_t start) {
    const state *self = plan->state;
    const clf_problem *p = &plan->problem;
    const int32_t *value = plan->candidate.config.value;
    int axis = value[AXIS];
    int64_t images = clf_min(p->batch - image, value[IMAGES]);
    for (int is_dy = 0; is_dy < 2; is_dy++) {
        clf_role role = is_dy ? CLF_Y : CLF_X;
        clf_im2col copier = self->copier[is_dy];
        clf_tc_input *in = &copier.parameters.in;
        in->batch = (int32_t)images;
        in->axis[axis].pad = (int32_t)(is_dy ? -start : p->pad[axis] - start * p->stride[axis]);
        clf_buffer from =
            clf_buffer_at(whole->tensor[role], image * in->x.outer * clf_dtype_size(p->dtype));
        CLF_TRY(clf_im2col_run((clf_gpu *)plan->device, &copier, from, slice->tensor[role],
                               whole->stream));
    }
    bool is_short = images < value[IMAGES] || start + value[LENGTH] > p->out[axis];
    return clf_plan_execute(self->child[is_short ? SHORT : image || start ? LATER : FIRST], slice);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    const clf_problem *p = &plan->problem;
    const int32_t *value = plan->candidate.config.value;
    clf_operands whole = *operands, slice = *operands;
    slice.tensor[CLF_X] = operands->workspace;
    slice.tensor[CLF_Y] = clf_buffer_at(slice.tensor[CLF_X], self->copied_bytes[0]);
    slice.tensor[CLF_W] = clf_buffer_at(slice.tensor[CLF_Y], self->copied_bytes[1]);
    slice.workspace = clf_buffer_at(operands->workspace, self->own_bytes);
    int64_t step = p->out_channels / value[TURNS] * clf_dtype_size(p->dtype);
    for (int turn = 0; turn < value[TURNS]; turn++) {
        for (int64_t image = 0; image < p->batch; image += value[IMAGES])
            for (int64_t start = 0; start < p->out[value[AXIS]]; start += value[LENGTH])
                CLF_TRY(add_slice(plan, &whole, &slice, image, start));
        CLF_TRY(clf_adder_run((clf_gpu *)plan->device, &self->adder, slice.tensor[CLF_W],
                              whole.tensor[CLF_W], operands->stream));
        whole.tensor[CLF_Y].offset += step * p->y.channel;
        whole.tensor[CLF_W].offset += step * p->w.outer;
    }
    return CLF_OK;
}

const clf_solver clf_sliced_gradient_solver = {
    .name = "sliced-gradient",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"turns", "images", "axis", "length"},
    .config_words = {"||the filters in # turns", "|single images|slices of # images",
                     "|cut by rows|cut by columns", "# at a time"},
    .accepts = {CLF_KIND_CONV, CLF_FLOAT_DTYPES, CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .destroy = destroy,
    .state_bytes = sizeof(state),
    .run = run,
};
