/* Defaults and checks for what a convolution has fused. Each message names the field at fault. */
#include "core/checks.h"
#include "core/fused/fused.h"

#include <inttypes.h>

bool clf_is_fused(const clf_conv_desc *conv) {
    bool is_fused = conv->flags & CLF_FUSION_FLAGS || conv->activation == CLF_SNAKE ||
                    conv->input_activation || conv->padding || conv->statistics_groups;
    for (int i = 0; i < CLF_MAX_PARTS; i++)
        is_fused |= conv->parts[i] != 0;
    for (int axis = 0; axis < CLF_MAX_RANK; axis++)
        is_fused |= conv->upsample[axis] != 0 && conv->upsample[axis] != 1;
    return is_fused;
}

static clf_status complete_parts(const clf_conv_desc *conv) {
    bool joins_frames = conv->flags & CLF_CONV_JOIN_FRAMES;
    int count = clf_part_count(conv);
    for (int i = count; i < CLF_MAX_PARTS; i++)
        CLF_REQUIRE(!conv->parts[i], "parts[%d] follows a part of size 0", i);
    if (count == 1 && !conv->parts[0] && !joins_frames)
        return CLF_OK;
    CLF_REQUIRE(count > 1, "parts must give two sizes or more");
    for (int i = 0; i < count; i++)
        CLF_TRY(clf_check_size("parts", i, conv->parts[i], 1));
    int64_t whole = joins_frames ? conv->input[0] : conv->in_channels;
    CLF_REQUIRE(clf_part_start(conv, count) == whole,
                "parts add up to %" PRId64 ", but %s is %" PRId64, clf_part_start(conv, count),
                joins_frames ? "input[0]" : "in_channels", whole);
    return CLF_OK;
}

static clf_status check_padding(const clf_conv_desc *conv) {
    CLF_TRY(clf_check_choice("padding", (int)conv->padding, CLF_REFLECT));
    CLF_REQUIRE(!conv->padding || !(conv->flags & CLF_CONV_TRANSPOSED),
                "padding must be zeros in a transposed layer");
    for (int axis = 0; axis < conv->rank && conv->padding == CLF_REFLECT; axis++) {
        int64_t size = conv->input[axis] * conv->upsample[axis];
        CLF_REQUIRE(conv->pad_before[axis] < size && conv->pad_after[axis] < size,
                    "pad_before[%d] and pad_after[%d] must be below the input's size to reflect it",
                    axis, axis);
    }
    return CLF_OK;
}

static clf_status complete_statistics(clf_conv_desc *conv) {
    CLF_TRY(clf_check_size("statistics_groups", -1, conv->statistics_groups, 0));
    if (!conv->statistics_groups) {
        conv->epsilon = 0;
        return CLF_OK;
    }
    CLF_REQUIRE(conv->out_channels % conv->statistics_groups == 0,
                "statistics_groups is %" PRId64 ", but must divide out_channels (%" PRId64 ")",
                conv->statistics_groups, conv->out_channels);
    CLF_REQUIRE(conv->y.layout != CLF_STRIDED, "y.layout must be dense for its statistics");
    return clf_complete_epsilon(&conv->epsilon, false);
}

clf_status clf_complete_fusion(clf_conv_desc *conv) {
    CLF_REQUIRE(conv->direction == CLF_FORWARD,
                "direction must be forward: only that pass has a prologue, parts, upsampling, "
                "other padding than zeros, Snake, a bias for each image or statistics");
    CLF_TRY(clf_check_choice("input_activation", (int)conv->input_activation, CLF_SNAKE));
    CLF_REQUIRE(conv->input_activation != CLF_CLAMP, "input_activation cannot be a clamp");
    CLF_TRY(clf_complete_slope("input_negative_slope", conv->input_activation,
                               &conv->input_negative_slope));
    CLF_TRY(complete_parts(conv));
    CLF_TRY(check_padding(conv));
    return complete_statistics(conv);
}
