#include "core/phase.h"

#include "base/arithmetic.h"

clf_problem clf_swap_sides(const clf_problem *backward) {
    clf_problem forward = *backward;
    forward.direction = CLF_FORWARD;
    forward.in_channels = backward->out_channels;
    forward.out_channels = backward->in_channels;
    forward.x = backward->y;
    forward.y = backward->x;
    forward.w.outer = backward->w.channel;
    forward.w.channel = backward->w.outer;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        forward.in[axis] = backward->out[axis];
        forward.out[axis] = backward->in[axis];
    }
    return forward;
}

static int64_t phases_along(const clf_problem *p, int axis) {
    return clf_min(p->stride[axis], p->in[axis]);
}

int64_t clf_phase_count(const clf_problem *backward) {
    return phases_along(backward, 0) * phases_along(backward, 1) * phases_along(backward, 2);
}

/* Returns whether any tap reaches the positions start, start + stride, ... along this axis. */
static bool slice_axis(const clf_problem *p, int axis, int64_t start, clf_phase *phase) {
    clf_problem *forward = &phase->forward;
    int64_t stride = p->stride[axis];
    int64_t dilation = p->dilation[axis];
    int64_t tap_step = stride / clf_gcd(stride, dilation);

    forward->out[axis] = clf_ceil_div(p->in[axis] - start, stride);
    forward->stride[axis] = 1;
    forward->y.axis[axis] = p->x.axis[axis] * stride;
    forward->residual.axis[axis] = p->residual.axis[axis] * stride;
    phase->out_offset += start * p->x.axis[axis];
    phase->residual_offset += start * p->residual.axis[axis];

    int64_t last = p->filter[axis] - 1;
    for (int64_t tap = last; tap >= 0 && tap > last - tap_step; tap--) {
        int64_t distance = tap * dilation - start - p->pad[axis];
        if (distance % stride != 0)
            continue;
        forward->filter[axis] = tap / tap_step + 1;
        forward->dilation[axis] = dilation * tap_step / stride;
        forward->pad[axis] = distance / stride;
        forward->w.axis[axis] = tap < tap_step ? 0 : -tap_step * p->w.axis[axis];
        phase->w_offset += tap * p->w.axis[axis];
        return true;
    }
    return false;
}

clf_phase clf_phase_of(const clf_problem *backward, int64_t index) {
    clf_phase phase = {.forward = clf_swap_sides(backward)};
    clf_problem *forward = &phase.forward;
    for (int axis = CLF_AXES - 1; axis >= 0; axis--) {
        if (!slice_axis(backward, axis, index % phases_along(backward, axis), &phase))
            forward->in_channels = 0;
        index /= phases_along(backward, axis);
    }
    clf_problem_normalize(forward);
    return phase;
}
