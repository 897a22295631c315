/* A fused convolution's tensors. Each view has one group, and the weights' is as PyTorch has it. */
#include "base/error.h"
#include "core/conv/conv.h"
#include "core/fused/fused.h"

#include <string.h>

clf_conv_desc clf_plain_layer(const clf_conv_desc *conv) {
    clf_conv_desc plain = {0};
    memcpy(&plain, conv, offsetof(clf_conv_desc, input_activation));
    plain.flags &= ~(uint32_t)CLF_FUSION_FLAGS;
    plain.activation = conv->activation == CLF_SNAKE ? CLF_ACTIVATION_NONE : conv->activation;
    for (int axis = 0; axis < conv->rank; axis++) {
        plain.input[axis] *= conv->upsample[axis];
        plain.upsample[axis] = 1;
    }
    return plain;
}

clf_status clf_plain_problem(const clf_conv_desc *conv, clf_problem *layer) {
    *layer = (clf_problem){0};
    return clf_conv_pose(&(clf_desc){.conv = clf_plain_layer(conv)}, layer);
}

bool clf_is_pointwise_fusion(const clf_conv_desc *conv) {
    return !(conv->flags & (CLF_CONV_FACTOR | CLF_CONV_IMAGE_BIAS)) &&
           conv->activation != CLF_SNAKE && !clf_is_upsampled(conv);
}

clf_status clf_fused_pose(const clf_conv_desc *conv, clf_problem *problem) {
    clf_problem layer;
    CLF_TRY(clf_plain_problem(conv, &layer)); /* which checks the tensors' sizes and strides */
    problem->kind = CLF_KIND_FUSED;
    problem->fused = *conv;
    problem->dtype = layer.dtype;
    problem->math = problem->fused.math = layer.math;
    problem->epilogue = layer.epilogue;
    problem->epilogue.activation = conv->activation;
    return CLF_OK;
}

static clf_view view_of(const clf_conv_desc *conv, const clf_tensor_desc *tensor, int64_t outer,
                        int64_t channels, const int64_t *spatial) {
    int64_t size[CLF_AXES] = {1, 1, 1};
    memcpy(size + CLF_AXES - conv->rank, spatial, (size_t)conv->rank * sizeof *size);
    clf_view view = clf_dense_view(outer, 1, channels, size, tensor->layout == CLF_NHWC);
    if (tensor->layout == CLF_STRIDED) {
        view.stride[0] = tensor->strides[0];
        view.stride[2] = tensor->strides[1];
        memcpy(view.stride + CLF_DIMENSIONS - conv->rank, tensor->strides + 2,
               (size_t)conv->rank * sizeof *size);
    }
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        view.stride[i] *= view.size[i] > 1;
    return view;
}

static clf_tensor part_of(const clf_conv_desc *conv, int part) {
    if (part >= clf_part_count(conv))
        return (clf_tensor){0};
    int64_t channels = conv->in_channels, size[CLF_MAX_RANK];
    memcpy(size, conv->input, sizeof size);
    if (conv->parts[0])
        *(conv->flags & CLF_CONV_JOIN_FRAMES ? size : &channels) = conv->parts[part];
    return (clf_tensor){view_of(conv, &conv->x, conv->batch, channels, size), conv->dtype, CLF_READ,
                        0};
}

static clf_tensor like_y(const clf_conv_desc *conv, const clf_tensor_desc *tensor, int access) {
    int64_t size[CLF_MAX_RANK];
    for (int axis = 0; axis < conv->rank; axis++)
        size[axis] = clf_conv_output(conv, axis);
    return (clf_tensor){view_of(conv, tensor, conv->batch, conv->out_channels, size), conv->dtype,
                        access, 1U << CLF_RESIDUAL};
}

static clf_tensor table_of(int64_t rows, int64_t columns, clf_dtype dtype, int access) {
    const int64_t one[CLF_AXES] = {1, 1, 1};
    return (clf_tensor){clf_dense_view(rows, 1, columns, one, false), dtype, access, 0};
}

static int read_if(bool is_used) { return is_used ? CLF_READ : 0; }

static clf_tensor tensor(const clf_problem *problem, clf_role role) {
    const clf_conv_desc *c = &problem->fused;
    bool transposed = c->flags & CLF_CONV_TRANSPOSED;
    switch (role) {
    case CLF_X:
        return part_of(c, 0);
    case CLF_W:
        return (clf_tensor){view_of(c, &c->w, transposed ? c->in_channels : c->out_channels,
                                    (transposed ? c->out_channels : c->in_channels) / c->groups,
                                    c->filter),
                            c->dtype, CLF_READ, 0};
    case CLF_Y:
        return like_y(c, &c->y, CLF_WRITTEN | read_if(c->beta != 0));
    case CLF_RESIDUAL:
        return like_y(c, &c->residual, read_if(c->flags & CLF_CONV_RESIDUAL));
    case CLF_BIAS:
        return table_of(1, c->out_channels, c->dtype, read_if(c->flags & CLF_CONV_BIAS));
    case CLF_IMAGE_BIAS:
        return table_of(c->batch, c->out_channels, c->dtype,
                        read_if(c->flags & CLF_CONV_IMAGE_BIAS));
    case CLF_SCALE:
    case CLF_SHIFT:
        return table_of(c->batch, c->in_channels, CLF_FLOAT32,
                        read_if(c->flags & (role == CLF_SCALE ? CLF_CONV_SCALE : CLF_CONV_SHIFT)));
    case CLF_FACTOR:
        return (clf_tensor){view_of(c, &(clf_tensor_desc){CLF_NCHW, {0}}, c->batch, 1, c->input),
                            CLF_FLOAT32, read_if(c->flags & CLF_CONV_FACTOR), 0};
    case CLF_INPUT_SNAKE:
        return table_of(2, c->in_channels, CLF_FLOAT32, read_if(c->input_activation == CLF_SNAKE));
    case CLF_OUTPUT_SNAKE:
        return table_of(2, c->out_channels, CLF_FLOAT32, read_if(c->activation == CLF_SNAKE));
    case CLF_MEAN:
    case CLF_INVERSE_DEVIATION:
        return table_of(c->batch, c->statistics_groups, CLF_FLOAT32,
                        c->statistics_groups ? CLF_WRITTEN : 0);
    default:
        return role >= CLF_SECOND_PART ? part_of(c, (int)role - CLF_SECOND_PART + 1)
                                       : (clf_tensor){0};
    }
}

static double flops(const clf_problem *problem) {
    const clf_conv_desc *c = &problem->fused;
    int64_t members = c->in_channels / c->groups;
    double products = (double)c->batch * (double)(c->out_channels * members);
    for (int axis = 0; axis < c->rank; axis++)
        products *= (double)c->filter[axis] * (double)(c->flags & CLF_CONV_TRANSPOSED
                                                           ? c->input[axis] * c->upsample[axis]
                                                           : clf_conv_output(c, axis));
    return 2 * products;
}

const clf_kind_row clf_fused_kind = {
    .name = "fused",
    .first_words = (const char *const[]){NULL},
    .tensor = tensor,
    .flops = flops,
};
