#include "draw.h"

#include "core/describe.h"

#include <math.h>

static bool one_in(clf_random *random, int odds) {
    return clf_random_between(random, 1, odds) == 1;
}

/* Small values are as likely as large ones, and round ones likelier than others. */
static int64_t draw_size(clf_random *random, int64_t low, int64_t high) {
    double share = (double)clf_random_between(random, 0, 9999) / 10000;
    int64_t size = (int64_t)((double)low * pow((double)(high + 1) / (double)low, share));
    return size >= 8 && low <= 8 && one_in(random, 2) ? size / 8 * 8 : size;
}

static void draw_any_window(clf_random *random, clf_conv_desc *conv) {
    for (int axis = 0; axis < conv->rank; axis++) {
        conv->filter[axis] = draw_size(random, 1, conv->rank == 3 ? 4 : 11);
        conv->stride[axis] = one_in(random, 2) ? 1 : clf_random_between(random, 1, 4);
        conv->dilation[axis] = one_in(random, 3) ? clf_random_between(random, 1, 4) : 1;
        conv->pad_before[axis] = clf_random_between(random, 0, conv->filter[axis] + 1);
        conv->pad_after[axis] =
            one_in(random, 3) ? clf_random_between(random, 0, 5) : conv->pad_before[axis];
    }
}

static void set_square_window(clf_random *random, clf_conv_desc *conv, int64_t filter) {
    int64_t stride = one_in(random, 4) ? 2 : 1;
    int64_t dilation = one_in(random, 6) ? clf_random_between(random, 2, 3) : 1;
    int64_t pad = one_in(random, 4) ? 0 : filter / 2 * dilation;
    for (int axis = 0; axis < conv->rank; axis++) {
        conv->filter[axis] = filter;
        conv->stride[axis] = stride;
        conv->dilation[axis] = dilation;
        conv->pad_before[axis] = conv->pad_after[axis] = pad;
    }
}

static void set_patch_window(clf_random *random, clf_conv_desc *conv) {
    bool whole = one_in(random, 2);
    for (int axis = 0; axis < conv->rank; axis++) {
        conv->filter[axis] = conv->stride[axis] = draw_size(random, 1, 16);
        conv->dilation[axis] = 1;
        conv->input[axis] = conv->filter[axis] * (whole ? 1 : draw_size(random, 1, 6));
    }
    conv->batch = draw_size(random, 1, 70);
}

static void set_long_window(clf_random *random, clf_conv_desc *conv) {
    conv->rank = 1;
    conv->filter[0] = draw_size(random, 8, 600);
    conv->stride[0] = draw_size(random, 1, conv->filter[0]);
    conv->dilation[0] = 1;
    conv->input[0] = draw_size(random, 4, 3000);
    conv->pad_before[0] = conv->pad_after[0] = one_in(random, 2) ? conv->filter[0] / 2 : 0;
}

static void draw_window(clf_random *random, clf_conv_desc *conv) {
    int64_t kind = clf_random_between(random, 0, 15);
    if (kind < 5)
        set_square_window(random, conv, 3);
    else if (kind < 8)
        set_square_window(random, conv, 1);
    else if (kind < 10)
        set_square_window(random, conv, one_in(random, 2) ? 5 : 7);
    else if (kind == 10)
        set_patch_window(random, conv);
    else if (kind == 11)
        set_long_window(random, conv);
    else
        draw_any_window(random, conv);
}

static void draw_channels(clf_random *random, clf_conv_desc *conv) {
    int64_t kind = clf_random_between(random, 0, 9);
    int64_t in = draw_size(random, kind < 8 ? 1 : 8, 400);
    int64_t out = draw_size(random, kind < 8 ? 1 : 8, 400);
    conv->groups = 1;
    if (kind < 2) {
        conv->groups = draw_size(random, 2, 150);
        in = 1;
        out = one_in(random, 4) ? clf_random_between(random, 2, 4) : 1;
    } else if (kind < 4) {
        conv->groups = draw_size(random, 2, 12);
        in = draw_size(random, 1, 72);
        out = one_in(random, 2) ? in : draw_size(random, 1, 72);
    } else if (kind == 4) {
        in = clf_random_between(random, 1, 4);
    } else if (kind == 5) {
        out = clf_random_between(random, 1, 4);
    }
    conv->in_channels = in * conv->groups;
    conv->out_channels = out * conv->groups;
}

static void draw_shape(clf_random *random, clf_conv_desc *conv) {
    static const int64_t longest_axis[] = {0, 1500, 90, 18};
    conv->rank = one_in(random, 2) ? 2 : (int32_t)clf_random_between(random, 1, 3);
    conv->batch = one_in(random, 60) ? 0 : draw_size(random, 1, 9);
    for (int axis = 0; axis < conv->rank; axis++)
        conv->input[axis] = draw_size(random, one_in(random, 4) ? 1 : 5, longest_axis[conv->rank]);
    draw_window(random, conv);
    draw_channels(random, conv);
    if (!one_in(random, 6))
        return;
    conv->flags |= CLF_CONV_TRANSPOSED;
    for (int axis = 0; axis < conv->rank; axis++) {
        int64_t limit =
            conv->stride[axis] > conv->dilation[axis] ? conv->stride[axis] : conv->dilation[axis];
        conv->output_padding[axis] = clf_random_between(random, 0, limit - 1);
    }
}

/* The commonest layer of all, which chance alone seldom makes both wide and affordable. */
static void draw_plain_layer(clf_random *random, clf_conv_desc *conv) {
    conv->rank = 2;
    conv->batch = conv->groups = 1;
    conv->in_channels = draw_size(random, 16, 72);
    conv->out_channels = draw_size(random, 16, 72);
    for (int axis = 0; axis < conv->rank; axis++)
        conv->input[axis] = draw_size(random, 4, 24);
    set_square_window(random, conv, 3);
}

/* A depthwise layer as mobile networks train it, in a 16-bit type with its channels last. */
static void draw_mobile_layer(clf_random *random, clf_conv_desc *conv) {
    draw_plain_layer(random, conv);
    conv->batch = draw_size(random, 1, 4);
    conv->in_channels = conv->out_channels = conv->groups = 2 * draw_size(random, 1, 48);
    if (one_in(random, 3))
        set_square_window(random, conv, 5);
}

/* A permuted, sliced, reversed or broadcast view. Size-1 dimensions get nonsense strides. */
static void draw_strides(clf_random *random, const int64_t *size, int count, bool written,
                         clf_tensor_desc *tensor) {
    int order[2 + CLF_MAX_RANK];
    int64_t style = clf_random_between(random, 0, 2);
    for (int i = 0; i < count; i++) {
        order[i] = style == 1 && i > 0 ? i % (count - 1) + 1 : i;
        int other = style == 2 ? (int)clf_random_between(random, 0, i) : i;
        int moved = order[other];
        order[other] = order[i];
        order[i] = moved;
    }
    tensor->layout = CLF_STRIDED;
    int64_t step = one_in(random, 6) ? 2 : 1;
    for (int i = count - 1; i >= 0; i--) {
        int64_t *stride = &tensor->strides[order[i]];
        *stride = one_in(random, 10) ? -step : step;
        if (size[order[i]] <= 1)
            *stride = clf_random_between(random, -99, 99);
        else if (!written && one_in(random, 14))
            *stride = 0;
        else
            step *= size[order[i]] + (one_in(random, 3) ? draw_size(random, 1, 9) : 0);
    }
}

static void draw_layouts(clf_random *random, clf_conv_desc *conv) {
    conv->layout = one_in(random, 2) ? CLF_NCHW : CLF_NHWC;
    if (one_in(random, 5))
        conv->flags |= CLF_CONV_UNALIGNED;
    if (!one_in(random, 3))
        return;
    bool transposed = conv->flags & CLF_CONV_TRANSPOSED;
    int64_t x[2 + CLF_MAX_RANK] = {conv->batch, conv->in_channels};
    int64_t y[2 + CLF_MAX_RANK] = {conv->batch, conv->out_channels};
    int64_t w[2 + CLF_MAX_RANK] = {transposed ? x[1] : y[1],
                                   (transposed ? y[1] : x[1]) / conv->groups};
    for (int axis = 0; axis < conv->rank; axis++) {
        x[2 + axis] = conv->input[axis];
        y[2 + axis] = clf_conv_output(conv, axis);
        w[2 + axis] = conv->filter[axis];
    }
    /* In the order of the directions that write them. */
    clf_tensor_desc *tensors[] = {&conv->y, &conv->x, &conv->w, &conv->residual};
    const int64_t *sizes[] = {y, x, w, conv->direction == CLF_FORWARD ? y : x};
    for (int i = 0; i < 4; i++) {
        if (one_in(random, 2))
            draw_strides(random, sizes[i], 2 + conv->rank, i == (int)conv->direction, tensors[i]);
        else
            tensors[i]->layout = (clf_layout)clf_random_between(random, 0, 2);
    }
}

static void draw_epilogue(clf_random *random, clf_conv_desc *conv) {
    bool fusable = conv->direction == CLF_FORWARD || conv->direction == CLF_BACKWARD_DATA;
    if (fusable && one_in(random, 2))
        conv->flags |= CLF_CONV_BIAS;
    if (!one_in(random, 3))
        return;
    conv->alpha = one_in(random, 2) ? 1 : -2;
    conv->beta = one_in(random, 2) ? 0 : 0.5F;
    if (!fusable)
        return;
    if (one_in(random, 2))
        conv->flags |= CLF_CONV_RESIDUAL;
    conv->residual_scale = one_in(random, 2) ? 1 : -0.25F;
    conv->activation = (clf_activation)clf_random_between(random, 0, CLF_LEAKY_RELU);
    conv->negative_slope = 0.25F;
    conv->clamp_min = -1.5F;
    conv->clamp_max = 3;
}

static bool is_affordable(const clf_conv_desc *conv, double most_work) {
    clf_problem problem;
    if (clf_problem_from_conv(conv, &problem) != CLF_OK)
        return false;
    problem.batch = problem.batch ? problem.batch : 1;
    return clf_problem_flops(&problem) / 2 <= most_work &&
           clf_problem_bytes(&problem) <= 262144 + most_work / 4;
}

clf_conv_desc draw_conv(clf_random *random, double most_work) {
    static const clf_direction directions[] = {
        CLF_FORWARD,       CLF_FORWARD,          CLF_FORWARD,          CLF_FORWARD,
        CLF_FORWARD,       CLF_BACKWARD_DATA,    CLF_BACKWARD_DATA,    CLF_BACKWARD_DATA,
        CLF_BACKWARD_BIAS, CLF_BACKWARD_WEIGHTS, CLF_BACKWARD_WEIGHTS, CLF_BACKWARD_WEIGHTS};
    enum { PLAIN = 1, MOBILE, KINDS = 30 };
    clf_conv_desc conv;
    int64_t kind;
    do {
        conv = (clf_conv_desc){.size = sizeof conv};
        kind = clf_random_between(random, 1, KINDS);
        (kind == PLAIN    ? draw_plain_layer
         : kind == MOBILE ? draw_mobile_layer
                          : draw_shape)(random, &conv);
    } while (!is_affordable(&conv, most_work));
    conv.direction = directions[clf_random_between(random, 0, 11)];
    conv.dtype = one_in(random, 2) ? CLF_FLOAT32 : (clf_dtype)clf_random_between(random, 1, 2);
    conv.math = one_in(random, 3) ? CLF_MATH_DEFAULT : (clf_math)clf_random_between(random, 0, 2);
    if (conv.direction == CLF_BACKWARD_BIAS && one_in(random, 5))
        conv.batch = 0; /* a sum without terms */
    draw_layouts(random, &conv);
    if (kind == MOBILE) {
        conv.dtype = one_in(random, 2) ? CLF_FLOAT16 : CLF_BFLOAT16;
        conv.layout = CLF_NHWC;
    }
    draw_epilogue(random, &conv);
    return conv;
}
