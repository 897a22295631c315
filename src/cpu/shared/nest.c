#include "cpu/shared/nest.h"

#include "base/arithmetic.h"

static clf_problem as_forward(const clf_problem *p) {
    clf_problem forward = *p;
    if (p->direction == CLF_FORWARD)
        return forward;
    forward.direction = CLF_FORWARD;
    forward.batch = p->in_channels;
    forward.in_channels = p->batch;
    forward.x.outer = p->x.channel;
    forward.x.channel = p->x.outer;
    forward.w = p->y;
    forward.w.outer = p->y.channel;
    forward.w.channel = p->y.outer;
    forward.y = p->w;
    forward.y.outer = p->w.channel;
    forward.y.channel = p->w.outer;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        forward.out[axis] = p->filter[axis];
        forward.filter[axis] = p->out[axis];
        forward.stride[axis] = p->dilation[axis];
        forward.dilation[axis] = p->stride[axis];
        if (p->direction == CLF_BACKWARD_BIAS) {
            forward.in[axis] = p->out[axis];
            forward.dilation[axis] = 1;
            forward.pad[axis] = 0;
        }
    }
    return forward;
}

void clf_list_output_loops(const clf_problem *p, int64_t *total, clf_dim *y) {
    clf_view written = clf_problem_view(p, clf_written_role(p));
    clf_view residual = clf_problem_view(p, CLF_RESIDUAL);
    clf_view bias = clf_problem_view(p, CLF_BIAS);
    for (int i = 0; i < CLF_C; i++) {
        total[i] = written.size[i];
        y[i] = (clf_dim){written.size[i], 0, written.stride[i], residual.stride[i],
                         p->epilogue.bias ? bias.stride[i] : 0};
    }
}

static void list_loops(clf_nest *nest) {
    const clf_problem *p = &nest->problem;
    clf_list_output_loops(p, nest->total, nest->y);
    nest->total[CLF_C] = p->in_channels;
    nest->x[CLF_N] = p->x.outer;
    nest->x[CLF_G] = p->x.group;
    nest->x[CLF_C] = p->x.channel;
    nest->w[CLF_K] = p->w.outer;
    nest->w[CLF_G] = p->w.group;
    nest->w[CLF_C] = p->w.channel;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        nest->total[CLF_T + axis] = p->filter[axis];
        nest->x[CLF_O + axis] = p->x.axis[axis] * p->stride[axis];
        nest->x[CLF_T + axis] = p->x.axis[axis] * p->dilation[axis];
        nest->w[CLF_T + axis] = p->w.axis[axis];
    }
}

void clf_nest_init(clf_nest *nest, const clf_problem *problem) {
    clf_problem joined = clf_problem_join_axes(problem);
    *nest = (clf_nest){.problem = as_forward(&joined),
                       .is_gradient = problem->direction != CLF_FORWARD};
    list_loops(nest);
}

bool clf_axis_is_padded(const clf_problem *p, int axis) {
    return p->pad[axis] > 0 || clf_reach(p, axis, p->out[axis]) - p->pad[axis] > p->in[axis];
}

bool clf_has_dense_terms(const clf_problem *p) {
    int64_t size[CLF_LOOPS] = {[CLF_C] = p->in_channels, p->filter[0], p->filter[1], p->filter[2]};
    int64_t stride[CLF_LOOPS] = {[CLF_C] = p->w.channel, p->w.axis[0], p->w.axis[1], p->w.axis[2]};
    int loops[] = {CLF_C, CLF_T, CLF_T + 1, CLF_T + 2};
    clf_order_loops(loops, CLF_COUNT(loops), stride);
    int64_t run = 1;
    for (size_t i = 0; i < CLF_COUNT(loops); run *= size[loops[i++]])
        if (size[loops[i]] > 1 && stride[loops[i]] != run)
            return false;
    return true;
}

bool clf_nest_exchange(clf_nest *nest) {
    const clf_nest was = *nest;
    clf_problem *p = &nest->problem;
    int columns = p->out[2] > 1 ? CLF_O + 2 : CLF_N;
    int groups = columns != CLF_N && p->batch > 1 ? CLF_N : CLF_G;
    if (p->out[0] * p->out[1] > 1 || (groups == CLF_N && p->groups > 1))
        return false;
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (p->pad[axis] != 0 || clf_axis_is_padded(p, axis))
            return false;
    p->batch = was.total[CLF_K];
    p->groups = was.total[groups];
    p->out_channels = was.total[columns];
    p->x = was.problem.w;
    p->x.group = was.w[groups];
    p->w = (clf_strides){was.x[columns], was.x[groups], was.x[CLF_C], {0}};
    p->y = (clf_strides){was.y[CLF_K].to, was.y[groups].to, was.y[columns].to, {0}};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        p->in[axis] = p->filter[axis];
        p->out[axis] = p->stride[axis] = p->dilation[axis] = 1;
        p->w.axis[axis] = p->filter[axis] > 1 ? was.x[CLF_T + axis] : 0;
    }
    p->packed = false;
    list_loops(nest);
    nest->y[CLF_N] = was.y[CLF_K];
    nest->y[CLF_G] = was.y[groups];
    nest->y[CLF_K] = was.y[columns];
    nest->is_exchanged = true;
    return true;
}

static const void *one_of_type(clf_dtype dtype) {
    static const float one = 1;
    static const uint16_t half_ones[] = {[CLF_FLOAT16] = 0x3c00, [CLF_BFLOAT16] = 0x3f80};
    return dtype == CLF_FLOAT32 ? (const void *)&one : &half_ones[dtype];
}

clf_nest_tensors clf_nest_tensors_of(const clf_nest *nest, const clf_problem *problem,
                                     const clf_operands *operands) {
    bool has_x = problem->direction != CLF_BACKWARD_BIAS;
    const void *x = has_x ? clf_address(operands->tensor[CLF_X]) : one_of_type(problem->dtype);
    const void *w = clf_address(operands->tensor[nest->is_gradient ? CLF_Y : CLF_W]);
    return (clf_nest_tensors){nest->is_exchanged ? w : x, nest->is_exchanged ? x : w,
                              clf_output_of(problem, operands)};
}

clf_output clf_output_of_block(const clf_dim *y, const clf_block *block, clf_output whole) {
    for (int loop = 0; loop < CLF_C; loop++)
        whole = clf_output_at(whole, &y[loop], block->start[loop]);
    return whole;
}

void clf_finish_block(const clf_kernels *kernels, const clf_dim *y, const clf_block *block,
                      const int64_t *pitch, const float *sums, const clf_output *output) {
    clf_copy copy;
    copy.count = 0;
    for (int loop = 0; loop < CLF_C; loop++)
        clf_copy_add(&copy, (clf_dim){block->count[loop], pitch[loop], y[loop].to, y[loop].residual,
                                      y[loop].bias});
    clf_copy_finish(kernels, &copy, sums, output);
}

void clf_order_loops(int *loop, int count, const int64_t stride[CLF_LOOPS]) {
    for (int i = 1; i < count; i++) {
        int next = loop[i];
        int place = i;
        uint64_t key = (uint64_t)clf_abs(stride[next]) - 1;
        for (; place > 0 && (uint64_t)clf_abs(stride[loop[place - 1]]) - 1 > key; place--)
            loop[place] = loop[place - 1];
        loop[place] = next;
    }
}

void clf_cut_block(const int64_t total[CLF_LOOPS], const int64_t size[CLF_LOOPS], const int *loop,
                   int count, int64_t index, clf_block *block) {
    for (int i = 0; i < count; i++) {
        int at = loop[i];
        block->start[at] = 0;
        if (size[at] < total[at]) {
            int64_t blocks = clf_ceil_div(total[at], size[at]);
            block->start[at] = index % blocks * size[at];
            index /= blocks;
        }
        block->count[at] = clf_min(size[at], total[at] - block->start[at]);
    }
}

clf_range clf_range_inside(int64_t first, int64_t step, int64_t count, int64_t size) {
    if (first >= 0 && first + (count - 1) * step < size)
        return (clf_range){0, count};
    int64_t end = first >= size ? 0 : clf_min(count, clf_ceil_div(size - first, step));
    return (clf_range){first >= 0 ? 0 : clf_min(end, clf_ceil_div(-first, step)), end};
}
