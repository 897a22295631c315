#include "gpu/nvidia/pass.h"

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "core/phase.h"
#include "gpu/nvidia/repair.h"

/* Position o and phase f stand for pixel o * stride + f - pad % stride. Every phase then reads the
 * same few pixels of dy, each through its own taps of the filter. Zeros in front of the filter can
 * round the padding up, which saves a position. */
static void fold_axis(const clf_problem *p, int axis, clf_pass *pass) {
    clf_problem *forward = &pass->forward;
    int64_t stride = p->stride[axis];
    int64_t taps = clf_ceil_div(p->filter[axis], stride);
    int64_t shift = (p->pad[axis] % stride + stride) % stride;
    int64_t zeros = p->filter[axis] + stride - shift <= taps * stride ? stride - shift : 0;
    shift = (shift + zeros) % stride;
    forward->out[axis] = clf_ceil_div(p->in[axis] + shift, stride);
    forward->filter[axis] = taps;
    forward->stride[axis] = 1;
    forward->pad[axis] = (taps - 1) * p->dilation[axis] - (p->pad[axis] + zeros - shift) / stride;
    forward->w.axis[axis] = taps > 1 ? -stride * p->w.axis[axis] : 0;
    pass->w_offset += ((taps - 1) * stride - zeros) * p->w.axis[axis];
    pass->phase_stride[axis] = p->w.axis[axis];
    pass->phases.whole.first[axis] = (int32_t)zeros;
    pass->phases.whole.end[axis] = (int32_t)(zeros + p->filter[axis] - (taps - 1) * stride);
    pass->phases.longest_is_last |= zeros > 0;
    pass->phases.order.filter[axis] = clf_tc_divisor_of(stride);
    pass->phases.first[axis] = (int32_t)shift;
    pass->phases.end[axis] = (int32_t)(p->in[axis] + shift - (forward->out[axis] - 1) * stride);
}

static const char *why_not_fold(const clf_problem *p) {
    double channels = (double)p->in_channels;
    bool lacks_taps = false;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        lacks_taps |= p->filter[axis] % p->stride[axis] != 0;
        channels *= (double)p->stride[axis];
        if (p->stride[axis] > 1 && p->dilation[axis] > 1)
            return "an axis has both a stride and a dilation";
    }
    if (lacks_taps && !clf_can_repair(p))
        return "the result has more than 2^31 pixels";
    if (p->epilogue.residual || p->epilogue.beta != 0)
        return "with a stride it takes no residual and no beta";
    return channels > CLF_TC_LARGEST_COUNT ? "the strides make too many phases" : NULL;
}

static void fold_phases(const clf_problem *p, clf_pass *pass) {
    clf_problem *forward = &pass->forward;
    int64_t phases = clf_volume(p->stride);
    bool channels_last = p->x.channel == 1;
    *forward = clf_swap_sides(p);
    forward->out_channels *= phases;
    pass->phases.order.inner_channels = clf_tc_divisor_of(channels_last ? p->in_channels : 1);
    pass->phases.order.length = (int32_t)forward->out_channels;
    pass->phases.inner = clf_tc_divisor_of(channels_last ? 1 : phases);
    pass->phases.channels = clf_tc_divisor_of(p->in_channels);
    for (int axis = 0; axis < CLF_AXES; axis++)
        fold_axis(p, axis, pass);
}

double clf_touched_bytes(const clf_problem *p) {
    if (p->direction == CLF_BACKWARD_DATA)
        return clf_problem_bytes(p);
    return clf_problem_bytes(p) - clf_input_bytes(p, false) + clf_input_bytes(p, true);
}

const char *clf_pass_of(const clf_problem *p, clf_pass *pass) {
    if (clf_written_role(p) == CLF_W)
        return "is only for forward and backward-data";
    *pass = (clf_pass){.forward = *p, .bytes = clf_touched_bytes(p)};
    if (p->direction == CLF_BACKWARD_DATA &&
        (p->stride[0] > 1 || p->stride[1] > 1 || p->stride[2] > 1)) {
        const char *obstacle = why_not_fold(p);
        if (!obstacle)
            fold_phases(p, pass);
        return obstacle;
    }
    if (p->direction == CLF_BACKWARD_DATA) {
        clf_phase only = clf_phase_of(p, 0);
        pass->forward = only.forward;
        pass->w_offset = only.w_offset;
    }
    pass->forward = clf_problem_join_axes(&pass->forward);
    clf_fold_taps_into_channels(&pass->forward);
    pass->phases.inner = clf_tc_divisor_of(1);
    pass->phases.channels = clf_tc_divisor_of(pass->forward.out_channels);
    return NULL;
}

static double share_of_whole_phases(const clf_tc_phases *phases, int axis) {
    return (double)(phases->whole.end[axis] - phases->whole.first[axis]) /
           phases->order.filter[axis].value;
}

double clf_share_of_taps(const clf_pass *pass, const clf_tc_tiling *t, int channels, int splits) {
    const clf_tc_flat *order = &pass->phases.order;
    if (!order->length || order->inner_channels.value % channels || splits > 1 ||
        t->load == CLF_TC_FLAT)
        return 1;
    double share = 1;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        double lacking = 1 - share_of_whole_phases(&pass->phases, axis);
        /* Only the taps within a slab can be skipped. */
        if (lacking > 0 && t->classes[axis] > 1)
            return 1;
        share *= 1 - lacking / (double)pass->forward.filter[axis];
    }
    return share;
}

bool clf_lacks_taps(const clf_pass *pass) {
    bool lacks = false;
    for (int axis = 0; pass->phases.order.length && axis < CLF_AXES; axis++)
        lacks |= share_of_whole_phases(&pass->phases, axis) < 1;
    return lacks;
}

bool clf_multiplies_lacking_taps(const clf_pass *pass, const clf_tc_tiling *t, int channels,
                                 int splits) {
    return clf_lacks_taps(pass) && clf_share_of_taps(pass, t, channels, splits) == 1;
}

bool clf_tiles_read_whole_taps(const clf_pass *pass, const clf_tc_tiling *t, int channels,
                               int splits) {
    const clf_tc_flat *order = &pass->phases.order;
    return !order->length || (order->inner_channels.value % channels == 0 &&
                              !clf_multiplies_lacking_taps(pass, t, channels, splits));
}
