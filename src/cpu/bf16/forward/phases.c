/* Strided backward-data as one forward problem, whose phases each take a part of its filter. */
#include "core/phase.h"
#include "cpu/bf16/forward/forward.h"

/* The taps that reach position `start` and every stride's after it, as a forward filter. */
typedef struct sliced_axis {
    int64_t taps, pad, last;
} sliced_axis;

static sliced_axis slice_axis(const clf_problem *p, int axis, int64_t start) {
    int64_t stride = p->stride[axis], reach = p->filter[axis] - 1 - start - p->pad[axis];
    int64_t pad = clf_floor_div(reach, stride), last = pad * stride + start + p->pad[axis];
    return (sliced_axis){last < 0 ? 0 : last / stride + 1, pad, last};
}

/* The forward filter spans those of all the phases. */
static void widen_axis(const clf_problem *backward, int axis, clf_problem *forward) {
    int64_t stride = backward->stride[axis], before = INT64_MIN, after = INT64_MIN;
    for (int64_t start = 0; start < stride; start++) {
        sliced_axis a = slice_axis(backward, axis, start);
        before = a.taps ? clf_max(before, a.pad) : before;
        after = a.taps ? clf_max(after, a.taps - a.pad) : after;
    }
    forward->out[axis] = backward->in[axis] / stride;
    forward->filter[axis] = before + after;
    forward->pad[axis] = before;
    forward->stride[axis] = 1;
    forward->y.axis[axis] *= stride;
    forward->residual.axis[axis] *= stride;
    forward->w.axis[axis] *= -stride;
}

static clf_bf16_phase phase_at(const clf_problem *backward, const clf_problem *forward,
                               int64_t index) {
    clf_bf16_phase phase = {0};
    for (int axis = CLF_AXES - 1; axis >= 0; index /= backward->stride[axis--]) {
        int64_t start = index % backward->stride[axis];
        sliced_axis a = slice_axis(backward, axis, start);
        phase.filter[axis] = a.taps;
        phase.first[axis] = forward->pad[axis] - a.pad;
        phase.w += a.taps ? a.last * backward->w.axis[axis] : 0;
        phase.y += start * backward->x.axis[axis];
        phase.residual += start * backward->residual.axis[axis];
    }
    return phase;
}

const char *clf_bf16_phases_objection(const clf_problem *backward) {
    double phases = 1;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        if (backward->dilation[axis] > 1 || backward->in[axis] % backward->stride[axis])
            return "takes backward-data only in whole strides, without dilation";
        phases *= (double)backward->stride[axis];
    }
    return phases < 2 || phases > CLF_BF16_MOST_PHASES
               ? "takes backward-data only of 2 to 16 phases"
               : NULL;
}

void clf_bf16_pose_phases(clf_bf16 *plan, const clf_problem *backward) {
    clf_problem *forward = &plan->problem;
    *forward = clf_swap_sides(backward);
    for (int axis = 0; axis < CLF_AXES; axis++)
        widen_axis(backward, axis, forward);
    plan->phase_count = clf_volume(backward->stride);
    for (int64_t i = 0; i < plan->phase_count; i++)
        plan->phases[i] = phase_at(backward, forward, i);
}
