#include "gpu/nvidia/fused/layer.h"

#include "core/dtype.h"
#include "core/fused/fused.h"

#include <string.h>

/* In channels: what a gather takes. */
enum { GATHERED = 32 };

static bool joins_frames(const clf_conv_desc *conv) { return conv->flags & CLF_CONV_JOIN_FRAMES; }

static bool parts_start_on(const clf_conv_desc *conv, int64_t channels) {
    for (int part = 1; part < clf_part_count(conv) && !joins_frames(conv); part++)
        if (clf_part_start(conv, part) % channels != 0)
            return false;
    return true;
}

static const char *why_not_input(const clf_conv_desc *conv) {
    if (conv->dtype == CLF_FLOAT32 && conv->math != CLF_MATH_TF32)
        return "takes float32 only in tf32 math";
    if (!clf_is_pointwise_fusion(conv))
        return "takes no upsampling, factor or image bias, nor Snake last";
    if (conv->input_activation == CLF_GELU ||
        (conv->input_activation == CLF_SNAKE && conv->flags & CLF_PROLOGUE_FLAGS))
        return "takes no GELU first, nor Snake after a scale or a shift";
    if (conv->in_channels / conv->groups * clf_dtype_size(conv->dtype) % 16 != 0)
        return "takes channels in runs of 16 bytes";
    if (conv->parts[0] && (conv->groups > 1 || !parts_start_on(conv, GATHERED)))
        return "joins only frames, or multiples of 32 channels, in one group";
    return (double)conv->batch * (double)conv->in_channels > INT32_MAX ? "its tables are too large"
                                                                       : NULL;
}

const char *clf_fused_pass_of(const clf_problem *problem, clf_pass *pass) {
    const clf_conv_desc *conv = &problem->fused;
    clf_problem plain;
    const char *obstacle = why_not_input(conv);
    if (obstacle)
        return obstacle;
    if (clf_plain_problem(conv, &plain) != CLF_OK || clf_problem_sums_nothing(&plain))
        return "the sum is empty";
    if ((obstacle = clf_pass_of(&plain, pass)))
        return obstacle;
    const clf_problem *p = &pass->forward;
    bool keeps_axes =
        memcmp(p->in + CLF_AXES - conv->rank, conv->input, (size_t)conv->rank * sizeof *p->in) == 0;
    if (p->in_channels * conv->groups != conv->in_channels || (joins_frames(conv) && !keeps_axes))
        return "the plain layer merges the axes that it needs";
    return NULL;
}

clf_tc_load clf_fused_best_load(const clf_problem *problem, const clf_pass *pass) {
    const clf_conv_desc *conv = &problem->fused;
    if (clf_best_load(&pass->forward, false, false) != CLF_TC_COPY ||
        !parts_start_on(conv, clf_row_elements(&pass->forward)))
        return CLF_TC_GATHER;
    return conv->parts[0] || conv->padding ? CLF_TC_COPY : CLF_TC_TMA_ROWS;
}

bool clf_fused_has_prologue(const clf_problem *problem) {
    return problem->kind == CLF_KIND_FUSED && clf_has_prologue(&problem->fused);
}

bool clf_fused_is_smooth(const clf_problem *problem) {
    return problem->fused.input_activation == CLF_SILU ||
           problem->fused.input_activation == CLF_SNAKE;
}

/* The pass may have moved or merged axes, so their strides come from it. */
static clf_fused_part part_of(const clf_problem *problem, const clf_pass *pass, int number) {
    const clf_conv_desc *conv = &problem->fused;
    clf_view view = clf_problem_view(problem, clf_part_role(number));
    clf_fused_part part = {.strides = clf_tc_strides_of(&pass->forward.x),
                           .start = (int32_t)clf_part_start(conv, number)};
    part.strides.outer = view.stride[0];
    part.strides.channel = view.stride[2];
    for (int axis = 0; axis < CLF_AXES && conv->x.layout == CLF_NHWC; axis++)
        part.strides.axis[axis] = part.strides.axis[axis] / conv->in_channels * view.size[2];
    part.origin = -part.start * (joins_frames(conv) ? part.strides.axis[CLF_AXES - conv->rank]
                                                    : part.strides.channel);
    return part;
}

clf_fused clf_fused_input_of(const clf_problem *problem, const clf_pass *pass) {
    const clf_conv_desc *conv = &problem->fused;
    clf_fused k = {.part_count = clf_part_count(conv),
                   .joins_channels = !joins_frames(conv),
                   .padding = conv->padding,
                   .prologue = {.exists = clf_fused_has_prologue(problem),
                                .activation = conv->input_activation,
                                .negative_slope = conv->input_negative_slope,
                                .table_width = conv->flags & CLF_PROLOGUE_FLAGS
                                                   ? (int32_t)conv->in_channels
                                                   : 0}};
    k.joins_axis[CLF_AXES - conv->rank] = joins_frames(conv);
    for (int part = 0; part < k.part_count; part++)
        k.part[part] = part_of(problem, pass, part);
    return k;
}

static const void *address_if_used(const clf_problem *problem, const clf_operands *operands,
                                   clf_role role) {
    return clf_problem_uses(problem, role) ? clf_address(operands->tensor[role]) : NULL;
}

clf_prologue clf_aimed_prologue(const clf_problem *problem, const clf_operands *operands,
                                clf_prologue prologue) {
    prologue.scales = address_if_used(problem, operands, CLF_SCALE);
    prologue.shifts = address_if_used(problem, operands, CLF_SHIFT);
    if (prologue.activation == CLF_SNAKE) {
        prologue.scales = clf_address(operands->tensor[CLF_INPUT_SNAKE]);
        prologue.shifts = prologue.scales + problem->fused.in_channels;
    }
    return prologue;
}

void clf_fused_aim(const clf_problem *problem, const clf_operands *operands, clf_fused *k) {
    k->prologue = clf_aimed_prologue(problem, operands, k->prologue);
    k->forward.unbiases = !k->prologue.exists;
    for (int part = 0; part < k->part_count; part++) {
        clf_buffer x = operands->tensor[clf_part_role(part)];
        k->part[part].x = clf_address(x);
        if (clf_widest_move(x, 16) < 16) {
            k->forward.in.load = CLF_TC_GATHER;
            k->forward.in.copies_words = false;
        }
    }
}
