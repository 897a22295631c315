#include "core/problem.h"

#include "base/arithmetic.h"
#include "core/dtype.h"

bool clf_problem_uses(const clf_problem *problem, clf_role role) {
    switch (role) {
    case CLF_X:
        return problem->direction != CLF_BACKWARD_BIAS;
    case CLF_BIAS:
        return problem->epilogue.bias;
    case CLF_RESIDUAL:
        return problem->epilogue.residual;
    default:
        return true;
    }
}

static clf_view view_of(int64_t outer, int64_t groups, int64_t channels,
                        const int64_t size[CLF_AXES], const clf_strides *strides) {
    return (clf_view){{outer, groups, channels, size[0], size[1], size[2]},
                      {strides->outer, strides->group, strides->channel, strides->axis[0],
                       strides->axis[1], strides->axis[2]}};
}

clf_view clf_problem_view(const clf_problem *p, clf_role role) {
    bool like_y = role == CLF_Y || (role != CLF_X && p->direction == CLF_FORWARD);
    int64_t channels = like_y ? p->out_channels : p->in_channels;
    const clf_strides *strides = like_y ? &p->y : &p->x;
    if (role == CLF_W)
        return view_of(p->out_channels, p->groups, p->in_channels, p->filter, &p->w);
    if (role == CLF_BIAS)
        return (clf_view){{1, p->groups, channels, 1, 1, 1}, {0, channels, 1, 0, 0, 0}};
    return view_of(p->batch, p->groups, channels, like_y ? p->out : p->in,
                   role == CLF_RESIDUAL ? &p->residual : strides);
}

int64_t clf_view_elements(const clf_view *view) {
    int64_t elements = 1;
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        elements *= view->size[i];
    return elements;
}

clf_span clf_view_span(const clf_view *view) {
    if (clf_view_elements(view) == 0)
        return (clf_span){0, 0};
    clf_span span = {0, 1};
    for (int i = 0; i < CLF_DIMENSIONS; i++) {
        int64_t reach = (view->size[i] - 1) * view->stride[i];
        span.first += clf_min(reach, 0);
        span.count += clf_abs(reach);
    }
    return span;
}

bool clf_problem_sums_nothing(const clf_problem *problem) {
    clf_view written = clf_problem_view(problem, clf_written_role(problem));
    return clf_view_elements(&written) > 0 && clf_problem_flops(problem) == 0;
}

double clf_problem_flops(const clf_problem *p) {
    return 2.0 * (double)(p->batch * p->groups * p->out_channels * clf_volume(p->out)) *
           (double)(p->in_channels * clf_volume(p->filter));
}

double clf_problem_bytes(const clf_problem *problem) {
    double elements = 0;
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        if (!clf_problem_uses(problem, role))
            continue;
        clf_view view = clf_problem_view(problem, role);
        elements += (double)clf_min(clf_view_elements(&view), clf_view_span(&view).count);
    }
    return elements * (double)clf_dtype_size(problem->dtype);
}

static void zero_idle_strides(const clf_problem *problem, clf_role role, clf_strides *strides) {
    clf_view view = clf_problem_view(problem, role);
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        if (view.size[i] <= 1 || !clf_problem_uses(problem, role))
            view.stride[i] = 0;
    const int64_t *kept = view.stride;
    *strides = (clf_strides){kept[0], kept[1], kept[2], {kept[3], kept[4], kept[5]}};
}

static bool is_pointwise(const clf_problem *p, int axis) {
    return p->filter[axis] == 1 && p->stride[axis] == 1 && p->pad[axis] == 0 &&
           p->in[axis] == p->out[axis];
}

static bool is_idle(const clf_problem *p, int axis) {
    return is_pointwise(p, axis) && p->in[axis] == 1;
}

static void exchange_with_next_axis(clf_problem *p, int axis) {
    int64_t *fields[] = {p->in,  p->out,    p->filter, p->stride, p->dilation,
                         p->pad, p->x.axis, p->w.axis, p->y.axis, p->residual.axis};
    for (size_t i = 0; i < CLF_COUNT(fields); i++) {
        int64_t outer = fields[i][axis];
        fields[i][axis] = fields[i][axis + 1];
        fields[i][axis + 1] = outer;
    }
}

void clf_problem_normalize(clf_problem *p) {
    for (int axis = 0; axis < CLF_AXES; axis++) {
        if (p->filter[axis] == 1)
            p->dilation[axis] = 1;
        if (p->out[axis] == 1)
            p->stride[axis] = 1;
    }
    for (int pass = 1; pass < CLF_AXES; pass++)
        for (int axis = 0; axis + 1 < CLF_AXES; axis++)
            if (is_idle(p, axis + 1))
                exchange_with_next_axis(p, axis);
    zero_idle_strides(p, CLF_X, &p->x);
    zero_idle_strides(p, CLF_W, &p->w);
    zero_idle_strides(p, CLF_Y, &p->y);
    zero_idle_strides(p, CLF_RESIDUAL, &p->residual);
    if (p->dtype != CLF_FLOAT32 && p->math == CLF_MATH_TF32)
        p->math = CLF_MATH_DEFAULT;
}

static bool continues(const clf_strides *strides, int axis, int64_t inner_size) {
    return strides->axis[axis] == strides->axis[axis + 1] * inner_size;
}

clf_problem clf_problem_join_axes(const clf_problem *problem) {
    clf_problem p = *problem;
    for (int axis = 0; axis + 1 < CLF_AXES; axis++) {
        int64_t inner = p.in[axis + 1];
        if (!is_pointwise(&p, axis) || !is_pointwise(&p, axis + 1) ||
            !continues(&p.x, axis, inner) || !continues(&p.y, axis, inner) ||
            !continues(&p.residual, axis, inner))
            continue;
        p.in[axis + 1] = p.out[axis + 1] = inner * p.in[axis];
        p.in[axis] = p.out[axis] = 1;
    }
    clf_problem_normalize(&p);
    return p;
}
