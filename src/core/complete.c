/* Defaults and checks for a layer's sizes and options. Each message names the field at fault. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/describe.h"
#include "core/gemm.h"

#include <inttypes.h>
#include <math.h>

/* Small enough that the product of two sizes, plus a few more, fits in 64 bits. */
#define LARGEST_SIZE ((int64_t)INT32_MAX)

#define KNOWN_FLAGS                                                                                \
    ((uint32_t)(CLF_CONV_TRANSPOSED | CLF_CONV_BIAS | CLF_CONV_RESIDUAL | CLF_CONV_EXACT_ALPHA |   \
                CLF_CONV_UNALIGNED | CLF_CONV_GEMM))

#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return clf_fail(CLF_INVALID_ARGUMENT, __VA_ARGS__);                                    \
    } while (0)

static clf_status check_size(const char *name, int axis, int64_t value, int64_t least) {
    static const char *const subscripts[] = {"", "[0]", "[1]", "[2]"};
    REQUIRE(value >= least, "%s%s is %" PRId64 ", but must be at least %" PRId64, name,
            subscripts[axis + 1], value, least);
    REQUIRE(value <= LARGEST_SIZE, "%s%s is %" PRId64 ", which is too large: the most is %" PRId64,
            name, subscripts[axis + 1], value, LARGEST_SIZE);
    return CLF_OK;
}

static clf_status check_choice(const char *name, int value, int last) {
    REQUIRE(value >= 0 && value <= last, "%s is %d, which is none of its values", name, value);
    return CLF_OK;
}

static int64_t filter_reach(const clf_conv_desc *conv, int axis) {
    return (conv->filter[axis] - 1) * conv->dilation[axis] + 1;
}

int64_t clf_conv_output(const clf_conv_desc *conv, int axis) {
    int64_t padding = conv->pad_before[axis] + conv->pad_after[axis];
    if (conv->flags & CLF_CONV_TRANSPOSED)
        return (conv->input[axis] - 1) * conv->stride[axis] + filter_reach(conv, axis) - padding +
               conv->output_padding[axis];
    return (conv->input[axis] + padding - filter_reach(conv, axis)) / conv->stride[axis] + 1;
}

static clf_status complete_axis(clf_conv_desc *conv, int axis) {
    if (conv->stride[axis] == 0)
        conv->stride[axis] = 1;
    if (conv->dilation[axis] == 0)
        conv->dilation[axis] = 1;
    CLF_TRY(check_size("input", axis, conv->input[axis], 1));
    CLF_TRY(check_size("filter", axis, conv->filter[axis], 1));
    CLF_TRY(check_size("stride", axis, conv->stride[axis], 1));
    CLF_TRY(check_size("dilation", axis, conv->dilation[axis], 1));
    CLF_TRY(check_size("pad_before", axis, conv->pad_before[axis], 0));
    CLF_TRY(check_size("pad_after", axis, conv->pad_after[axis], 0));
    CLF_TRY(check_size("output_padding", axis, conv->output_padding[axis], 0));
    int64_t padded = conv->input[axis] + conv->pad_before[axis] + conv->pad_after[axis];
    if (conv->flags & CLF_CONV_TRANSPOSED) {
        REQUIRE(conv->output_padding[axis] < clf_max(conv->stride[axis], conv->dilation[axis]),
                "output_padding[%d] is %" PRId64 ", but must be below the stride or the dilation",
                axis, conv->output_padding[axis]);
        REQUIRE(clf_conv_output(conv, axis) > 0,
                "pad_before[%d] and pad_after[%d] leave the transposed layer no output", axis,
                axis);
        padded = clf_conv_output(conv, axis) + conv->pad_before[axis] + conv->pad_after[axis];
    } else {
        REQUIRE(conv->output_padding[axis] == 0,
                "output_padding[%d] applies only to a transposed layer", axis);
        REQUIRE(filter_reach(conv, axis) <= padded,
                "filter[%d] spans %" PRId64 ", which is larger than the padded input of %" PRId64,
                axis, filter_reach(conv, axis), padded);
    }
    /* So kernels may keep positions along an axis in 32 bits. */
    return check_size("the padded size of axis", axis, padded, 1);
}

static clf_status complete_epilogue(clf_conv_desc *conv) {
    CLF_TRY(check_choice("activation", (int)conv->activation, CLF_GELU));
    REQUIRE(isfinite(conv->alpha), "alpha must be finite");
    REQUIRE(isfinite(conv->beta), "beta must be finite");
    REQUIRE(isfinite(conv->residual_scale), "residual_scale must be finite");
    if (conv->alpha == 0 && !(conv->flags & CLF_CONV_EXACT_ALPHA))
        conv->alpha = 1;
    if (!(conv->flags & CLF_CONV_RESIDUAL))
        conv->residual_scale = 0;
    else if (conv->residual_scale == 0)
        conv->residual_scale = 1;
    if (conv->activation != CLF_CLAMP)
        conv->clamp_min = conv->clamp_max = 0;
    REQUIRE(conv->clamp_min <= conv->clamp_max, "clamp_min must not exceed clamp_max");
    bool fused = (conv->flags & (CLF_CONV_BIAS | CLF_CONV_RESIDUAL)) || conv->activation;
    REQUIRE(!fused || conv->direction == CLF_FORWARD || conv->direction == CLF_BACKWARD_DATA,
            "the gradients of weights and bias take no bias, residual or activation");
    return CLF_OK;
}

static clf_status complete_layouts(clf_conv_desc *conv) {
    CLF_TRY(check_choice("layout", (int)conv->layout, CLF_NHWC));
    CLF_TRY(check_choice("x.layout", (int)conv->x.layout, CLF_STRIDED));
    CLF_TRY(check_choice("w.layout", (int)conv->w.layout, CLF_STRIDED));
    CLF_TRY(check_choice("y.layout", (int)conv->y.layout, CLF_STRIDED));
    CLF_TRY(check_choice("residual.layout", (int)conv->residual.layout, CLF_STRIDED));
    if (conv->layout == CLF_LAYOUT_DEFAULT)
        conv->layout = CLF_NCHW;
    clf_tensor_desc *tensors[] = {&conv->x, &conv->w, &conv->y};
    for (size_t i = 0; i < CLF_COUNT(tensors); i++)
        if (tensors[i]->layout == CLF_LAYOUT_DEFAULT)
            tensors[i]->layout = conv->layout;
    if (conv->residual.layout == CLF_LAYOUT_DEFAULT || !(conv->flags & CLF_CONV_RESIDUAL))
        conv->residual = conv->direction == CLF_FORWARD ? conv->y : conv->x;
    return CLF_OK;
}

clf_status clf_conv_complete(clf_conv_desc *conv) {
    if (conv->rank == 0)
        conv->rank = 2;
    if (conv->groups == 0)
        conv->groups = 1;
    REQUIRE(conv->rank >= 1 && conv->rank <= CLF_MAX_RANK, "rank is %d, but must be 1, 2 or 3",
            conv->rank);
    REQUIRE(!(conv->flags & ~KNOWN_FLAGS), "flags holds the unknown bits %#x",
            conv->flags & ~KNOWN_FLAGS);
    CLF_TRY(check_choice("direction", (int)conv->direction, CLF_BACKWARD_BIAS));
    CLF_TRY(check_choice("dtype", (int)conv->dtype, CLF_BFLOAT16));
    CLF_TRY(check_choice("math", (int)conv->math, CLF_MATH_TF32));
    CLF_TRY(check_size("batch", -1, conv->batch, 0));
    CLF_TRY(check_size("in_channels", -1, conv->in_channels, 1));
    CLF_TRY(check_size("out_channels", -1, conv->out_channels, 1));
    CLF_TRY(check_size("groups", -1, conv->groups, 1));
    REQUIRE(conv->in_channels % conv->groups == 0 && conv->out_channels % conv->groups == 0,
            "groups is %" PRId64 ", but must divide in_channels (%" PRId64
            ") and out_channels (%" PRId64 ")",
            conv->groups, conv->in_channels, conv->out_channels);
    for (int axis = 0; axis < conv->rank; axis++)
        CLF_TRY(complete_axis(conv, axis));
    CLF_TRY(complete_epilogue(conv));
    CLF_TRY(complete_layouts(conv));
    return conv->flags & CLF_CONV_GEMM ? clf_gemm_check_conv(conv) : CLF_OK;
}
