/* Chooses a depthwise kernel, and lays out its buffers. */
#include "cpu/depthwise/depthwise.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/sums.h"

enum { ALIASING_BYTES = 1024, MOST_USES = 4 };
enum { MOST_PHASES = 4 };      /* with channels first */
enum { MOST_DILATION = 1024 }; /* keeps positions within 32 bits */

/* What a buffer holds for each pixel. */
static int64_t pixel_floats(const clf_depthwise *s) {
    if (s->choice.by_planes)
        return s->size[CLF_G];
    int64_t floats = clf_round_up(s->size[CLF_G], LINE_FLOATS);
    return floats * (int64_t)sizeof(float) % ALIASING_BYTES ? floats : floats + LINE_FLOATS;
}

clf_strides clf_depthwise_buffer(const clf_depthwise *s, int64_t rows, int64_t columns) {
    int64_t lanes = pixel_floats(s);
    if (s->choice.by_planes)
        return (clf_strides){.group = rows * columns, .axis = {rows * columns * lanes, columns, 1}};
    return (clf_strides){.group = 1, .axis = {rows * columns * lanes, columns * lanes, lanes}};
}

size_t clf_depthwise_workspace(const clf_depthwise *s) {
    int64_t partial_sums =
        s->is_gradient ? clf_depthwise_channel_blocks(s) * s->parts * clf_depthwise_block_weights(s)
                       : 0;
    return clf_scratch_workspace(s->threads, clf_depthwise_scratch_bytes(s)) +
           (size_t)partial_sums * sizeof(float);
}

/* Pixels a large power of two apart compete for the same few sets of the nearest cache. */
static bool taps_alias(const clf_problem *p) {
    return p->x.axis[2] * p->dilation[2] * clf_dtype_size(p->dtype) % ALIASING_BYTES == 0;
}

/* Such lines are gone before a second vector can read its half of them. Where inputs are read many
 * times, a copy that spreads them out costs less. */
static bool is_worth_spreading(const clf_depthwise *s) {
    const clf_problem *p = &s->nest.problem;
    return !s->choice.by_planes && s->cpu->kernels->lanes < LINE_FLOATS && taps_alias(p) &&
           p->filter[1] >= 3 && p->filter[2] >= 3 && p->stride[2] == 1 && p->dilation[2] == 1;
}

static bool rolls_down_planes(const clf_depthwise *s, bool writes) {
    const clf_problem *p = &s->nest.problem;
    bool has_sums = s->is_gradient || (p->filter[0] == 1 && (p->dtype == CLF_FLOAT32 || !writes));
    bool takes_dilation = p->dilation[2] == 1 ||
                          (clf_depthwise_rolls_strips(s->cpu->kernels->lanes) && s->stride == 1);
    return s->choice.by_planes && s->cpu->kernels->depthwise_3x3_planes && has_sums &&
           !s->is_backward_data && p->filter[1] == 3 && p->filter[2] == 3 && takes_dilation &&
           clf_max(p->in[2], p->out[2]) <= CLF_WIDEST_ROLLED_PLANE;
}

/* Where an input meets few taps, keeping it in a register saves less than going in order does. */
static bool goes_by_pixels(const clf_depthwise *s) {
    const clf_problem *p = &s->nest.problem;
    int64_t taps = clf_volume(p->filter);
    return s->cpu->kernels->depthwise_pixels && !s->choice.by_planes && s->members == 1 &&
           !s->is_backward_data && p->x.group == 1 && p->y.group == 1 && p->dtype == CLF_FLOAT32 &&
           p->groups >= CLF_DEPTHWISE_OUTPUTS * s->cpu->kernels->lanes &&
           taps <= MOST_USES * p->stride[1] * s->stride;
}

/* Chooses, too, which tensors it uses in place. */
static void choose_kernel(clf_depthwise *s) {
    const clf_kernels *kernels = s->cpu->kernels;
    const clf_problem *p = &s->nest.problem;
    bool is_float32 = p->dtype == CLF_FLOAT32;
    bool reads = (s->choice.by_planes ? p->x.axis[2] : p->x.group) == 1 && !is_worth_spreading(s);
    bool writes = (s->choice.by_planes ? p->y.axis[2] : p->y.group) == 1 &&
                  clf_is_simple(&p->epilogue) && p->epilogue.alpha == 1 && !s->choice.lifts;
    bool rolls = !s->choice.by_planes && s->members == 1 && !s->is_backward_data &&
                 (p->filter[0] == 1 || s->is_gradient) && p->filter[1] == 3 && p->filter[2] == 3 &&
                 (!reads || !taps_alias(p));
    s->rolls_down = rolls_down_planes(s, writes);
    if (s->is_gradient) {
        s->kernel = s->rolls_down         ? kernels->depthwise_3x3_planes_gradient
                    : s->choice.by_planes ? kernels->depthwise_planes_gradient
                    : s->members > 1      ? kernels->depthwise_groups_gradient
                    : rolls               ? kernels->depthwise_3x3_gradient
                                          : kernels->depthwise_gradient;
        s->x_in_place = reads && is_float32;
        s->y_in_place = writes && is_float32;
        return;
    }
    if (s->is_backward_data)
        s->kernel =
            s->choice.by_planes ? kernels->depthwise_backward_planes : kernels->depthwise_backward;
    else
        s->kernel = s->rolls_down         ? kernels->depthwise_3x3_planes
                    : s->choice.by_planes ? kernels->depthwise_planes
                    : s->members > 1      ? kernels->depthwise_groups
                    : rolls               ? kernels->depthwise_3x3
                    : goes_by_pixels(s)   ? kernels->depthwise_pixels
                                          : kernels->depthwise;
    s->x_in_place = reads && (is_float32 || (rolls && writes));
    s->y_in_place = writes && (is_float32 || (rolls && reads) || s->choice.by_planes);
}

static clf_problem forward_pass(const clf_problem *p) {
    clf_problem forward = *p;
    forward.direction = CLF_FORWARD;
    if (p->direction == CLF_BACKWARD_WEIGHTS)
        forward.epilogue = (clf_epilogue){.alpha = 1};
    if (p->direction == CLF_BACKWARD_DATA) {
        forward.x = p->y;
        forward.y = p->x;
        memcpy(forward.in, p->out, sizeof forward.in);
        memcpy(forward.out, p->in, sizeof forward.out);
    }
    return clf_problem_join_axes(&forward);
}

static int sliding_axis(clf_depthwise_choice choice) { return choice.by_planes ? 1 : 2; }

static int64_t stride_in_a_phase(const clf_problem *p, int axis) {
    return p->stride[axis] / clf_gcd(p->stride[axis], p->dilation[axis]);
}

static bool takes_backward_data(const clf_problem *p) {
    for (int axis = 1; axis < CLF_AXES; axis++)
        if (p->stride[axis] != 2 || p->dilation[axis] != 1)
            return false;
    return p->filter[0] == 1 && p->stride[0] == 1 && p->pad[0] == 0;
}

static bool are_evenly_spaced(const clf_strides *strides, int64_t members) {
    return strides->group == strides->channel * members;
}

static const char *objection_to_groups(const clf_problem *p, const clf_kernels *kernels) {
    int64_t members = p->in_channels;
    if (!kernels->depthwise_groups || kernels->lanes % members != 0)
        return "needs whole groups in vectors of 8 lanes or more";
    if (!are_evenly_spaced(&p->x, members) || !are_evenly_spaced(&p->y, members) ||
        !are_evenly_spaced(&p->residual, members))
        return "the channels are not evenly spaced";
    return NULL;
}

static void count_members_as_groups(clf_problem *p) {
    if (p->in_channels == 1)
        return;
    p->groups *= p->in_channels;
    p->in_channels = p->out_channels = 1;
    p->x.group = p->x.channel;
    p->y.group = p->y.channel;
    p->residual.group = p->residual.channel;
}

const char *clf_depthwise_objection(const clf_cpu *cpu, const clf_problem *problem,
                                    clf_depthwise_choice choice) {
    clf_problem p = forward_pass(problem);
    if (p.in_channels > 1) {
        if (choice.by_planes || problem->direction == CLF_BACKWARD_DATA)
            return "takes groups of several channels neither by planes nor backward-data";
        const char *why_not = objection_to_groups(&p, cpu->kernels);
        if (why_not)
            return why_not;
        count_members_as_groups(&p);
    }
    if (problem->direction == CLF_BACKWARD_DATA && !takes_backward_data(&p))
        return "takes backward-data only in 2-D, at stride 2 without dilation";
    int64_t taps = p.filter[sliding_axis(choice)];
    int64_t stride = stride_in_a_phase(&p, sliding_axis(choice));
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (p.filter[axis] > CLF_LONGEST_DEPTHWISE_FILTER || p.dilation[axis] > MOST_DILATION)
            return "the filter is too long";
    if (problem->direction != CLF_BACKWARD_WEIGHTS &&
        clf_volume(p.filter) * problem->in_channels > CLF_LONGEST_CHAIN)
        return "the sum is too long for one chain of additions";
    if (taps > CLF_MOST_DEPTHWISE_TAPS || stride > 2)
        return "needs at most 7 taps along an axis, at stride 1 or 2";
    if (p.dilation[sliding_axis(choice)] > MOST_PHASES && (choice.by_planes || p.x.group != 1))
        return "with channels first, the phases of so wide a dilation would be too short";
    if (choice.by_planes && stride != p.stride[2])
        return "needs the same stride both ways";
    return choice.by_planes && p.x.group == 1 && p.y.group == 1 ? "the channels are innermost"
                                                                : NULL;
}

double clf_depthwise_init(clf_depthwise *s, const clf_cpu *cpu, const clf_problem *p,
                          clf_depthwise_choice choice) {
    s->cpu = cpu;
    s->choice = choice;
    s->is_gradient = p->direction == CLF_BACKWARD_WEIGHTS;
    s->is_backward_data = p->direction == CLF_BACKWARD_DATA;
    clf_problem forward = forward_pass(p);
    s->members = forward.in_channels;
    s->w = forward.w;
    count_members_as_groups(&forward);
    clf_nest_init(&s->nest, &forward);
    int axis = s->sliding_axis = sliding_axis(choice);
    p = &s->nest.problem;
    s->stride = stride_in_a_phase(p, axis);
    s->phases = p->dilation[axis] * s->stride / p->stride[axis];
    choose_kernel(s);
    return clf_depthwise_search(s);
}
