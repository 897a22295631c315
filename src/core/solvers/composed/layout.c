/* Which child layer a composition has, and how its input is cut into pieces. */
#include "base/arithmetic.h"
#include "core/describe.h"
#include "core/dtype.h"
#include "core/solvers/composed/composed.h"

/* A band along the last axis keeps rows aligned. */
enum { BAND_UNIT = 64, FEWEST_ROWS = 4 };

bool clf_needs_staging(const clf_conv_desc *conv, bool folds) {
    return clf_has_prologue(conv) || conv->parts[0] || conv->padding ||
           (!folds && clf_is_upsampled(conv));
}

static void set_strides(clf_tensor_desc *tensor, int rank, const clf_view *view) {
    *tensor = (clf_tensor_desc){CLF_STRIDED, {view->stride[0], view->stride[2]}};
    for (int axis = 0; axis < rank; axis++)
        tensor->strides[2 + axis] = view->stride[CLF_DIMENSIONS - rank + axis];
}

/* Strict math multiplies only the actual weights. */
static bool can_fold(const clf_conv_desc *conv) {
    bool can = clf_is_upsampled(conv) && conv->math != CLF_MATH_STRICT && !conv->padding &&
               !(conv->flags & CLF_CONV_TRANSPOSED);
    for (int axis = 0; axis < conv->rank; axis++)
        can &= conv->stride[axis] == 1 && conv->dilation[axis] == 1 &&
               clf_max(conv->pad_before[axis], conv->pad_after[axis]) < conv->filter[axis];
    return can;
}

static void fold(clf_composition *c) {
    const clf_conv_desc *conv = &c->problem->fused;
    clf_view w = clf_problem_view(c->problem, CLF_W);
    c->folding = (clf_folding){.groups = conv->groups,
                               .inputs = w.size[2],
                               .outputs = w.size[0] / conv->groups,
                               .taps = {w.size[3], w.size[4], w.size[5]},
                               .from_output = w.stride[0],
                               .from_input = w.stride[2],
                               .from_tap = {w.stride[3], w.stride[4], w.stride[5]},
                               .dtype = conv->dtype};
    c->layer.flags |= CLF_CONV_TRANSPOSED;
    c->layer.w.layout = CLF_NHWC;
    for (int axis = 0; axis < conv->rank; axis++) {
        c->folding.is_upsampled[CLF_AXES - conv->rank + axis] = conv->upsample[axis] > 1;
        c->layer.input[axis] = conv->input[axis];
        c->layer.stride[axis] = conv->upsample[axis];
        c->layer.filter[axis] += conv->upsample[axis] - 1;
        c->layer.pad_before[axis] = conv->filter[axis] - 1 - conv->pad_before[axis];
        c->layer.pad_after[axis] = conv->filter[axis] - 1 - conv->pad_after[axis];
    }
    c->folded_bytes = clf_round_up(clf_folded_elements(&c->folding) * clf_dtype_size(conv->dtype),
                                   CLF_WORKSPACE_ALIGNMENT);
}

static void share_epilogue(clf_composition *c) {
    const clf_conv_desc *conv = &c->problem->fused;
    bool has_image_bias = conv->flags & CLF_CONV_IMAGE_BIAS;
    c->finishes =
        conv->activation == CLF_SNAKE || (has_image_bias && conv->flags & CLF_CONV_RESIDUAL);
    c->broadcasts = has_image_bias && !c->finishes;
    clf_view y = clf_problem_view(c->problem, CLF_Y);
    clf_view residual = clf_problem_view(c->problem, c->broadcasts ? CLF_IMAGE_BIAS : CLF_RESIDUAL);
    set_strides(&c->layer.y, conv->rank, &y);
    set_strides(&c->layer.residual, conv->rank, &residual);
    for (int axis = 0; axis < conv->rank && c->broadcasts; axis++)
        c->layer.residual.strides[2 + axis] = 0;
    if (c->broadcasts)
        c->layer.flags |= CLF_CONV_RESIDUAL;
    if (c->finishes)
        c->layer.activation = CLF_ACTIVATION_NONE;
}

static int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }

/* Makes the layer's input along an axis all that some outputs read, padding and all. Returns its
 * start. */
static int64_t narrow_axis(clf_conv_desc *layer, int axis, int64_t output, int64_t outputs) {
    int64_t stride = layer->stride[axis], pad = layer->pad_before[axis];
    int64_t reach = (layer->filter[axis] - 1) * layer->dilation[axis] + 1;
    if (!(layer->flags & CLF_CONV_TRANSPOSED)) {
        layer->input[axis] = (outputs - 1) * stride + reach;
        layer->pad_before[axis] = layer->pad_after[axis] = 0;
        return output * stride - pad;
    }
    int64_t low = output + pad, end = low + outputs;
    int64_t first = clf_min(floor_div(low - reach, stride) + 1, low / stride);
    int64_t last = clf_max((end - 1) / stride, floor_div(end - reach - 1, stride) + 1);
    layer->input[axis] = last - first + 1;
    layer->pad_before[axis] = low - first * stride;
    layer->pad_after[axis] = last * stride + reach - end;
    layer->output_padding[axis] = 0;
    return first;
}

clf_conv_desc clf_child_layer(const clf_composition *c, clf_piece piece,
                              int64_t start[CLF_MAX_RANK]) {
    clf_conv_desc layer = c->layer;
    layer.batch = piece.images;
    for (int axis = 0; axis < layer.rank; axis++) {
        start[axis] = 0;
        if (axis == c->band_axis)
            start[axis] = narrow_axis(&layer, axis, piece.output, piece.outputs);
        else if (c->problem->fused.padding && !c->delegates)
            start[axis] = narrow_axis(&layer, axis, 0, clf_conv_output(&c->layer, axis));
    }
    return layer;
}

int64_t clf_piece_count(const clf_composition *c) {
    return clf_ceil_div(c->layer.batch, c->images) * clf_ceil_div(c->outputs, c->band);
}

clf_piece clf_piece_at(const clf_composition *c, int64_t number) {
    int64_t bands = clf_ceil_div(c->outputs, c->band);
    int64_t image = number / bands * c->images, output = number % bands * c->band;
    return (clf_piece){image, clf_min(c->images, c->layer.batch - image), output,
                       clf_min(c->band, c->outputs - output)};
}

static double first_piece_bytes(const clf_composition *c) {
    clf_conv_desc layer = clf_child_layer(c, clf_piece_at(c, 0), (int64_t[CLF_MAX_RANK]){0});
    double bytes = (double)(layer.batch * layer.in_channels) * (double)clf_dtype_size(layer.dtype);
    for (int axis = 0; axis < layer.rank; axis++)
        bytes *= (double)layer.input[axis];
    return bytes;
}

/* The longest outer axis, if that is long enough. */
static int band_axis_for(const clf_conv_desc *layer, int64_t bands) {
    int last = layer->rank - 1;
    int outer = last == 2 && clf_conv_output(layer, 1) > clf_conv_output(layer, 0);
    int64_t rows = clf_conv_output(layer, outer);
    return rows >= FEWEST_ROWS * bands || rows >= clf_conv_output(layer, last) ? outer : last;
}

static void cut(clf_composition *c) {
    const clf_conv_desc *layer = &c->layer;
    double budget = (double)c->choice.budget;
    c->images = 1;
    double image_bytes = first_piece_bytes(c);
    if (image_bytes <= budget) {
        c->images = clf_even_size(layer->batch, (int64_t)(budget / image_bytes));
        return;
    }
    int64_t bands = (int64_t)((image_bytes - 1) / budget) + 1;
    c->band_axis = band_axis_for(layer, bands);
    c->outputs = clf_conv_output(layer, c->band_axis);
    int64_t unit = layer->flags & CLF_CONV_TRANSPOSED ? layer->stride[c->band_axis] : 1;
    if (c->band_axis == layer->rank - 1 && c->outputs >= FEWEST_ROWS * BAND_UNIT * bands)
        unit *= BAND_UNIT;
    c->band = clf_min(clf_round_up(clf_ceil_div(c->outputs, bands), unit), c->outputs);
}

/* Gives the child the prologue. False if no fused kernel could take that, or nothing would be left.
 */
static bool delegate(clf_composition *c) {
    const clf_conv_desc *conv = &c->problem->fused;
    clf_conv_desc child = *conv;
    child.flags = (conv->flags & ~(uint32_t)CLF_CONV_IMAGE_BIAS) | c->layer.flags;
    child.activation = c->layer.activation;
    child.y = c->layer.y;
    child.residual = c->layer.residual;
    child.statistics_groups = 0;
    c->layer = child;
    c->delegates = true;
    return clf_is_pointwise_fusion(&child) &&
           (c->finishes || c->broadcasts || conv->statistics_groups);
}

bool clf_compose(const clf_problem *problem, clf_composed_choice choice, clf_composition *c) {
    const clf_conv_desc *conv = &problem->fused;
    if (choice.folds && !can_fold(conv))
        return false;
    *c = (clf_composition){problem,         choice,    clf_plain_layer(conv), .images = conv->batch,
                           .band_axis = -1, .band = 1, .outputs = 1};
    share_epilogue(c);
    if (choice.folds)
        fold(c);
    if (!choice.stages)
        return !clf_needs_staging(conv, choice.folds) || delegate(c);
    c->layer.x.layout = choice.has_channels_last ? CLF_NHWC : CLF_NCHW;
    cut(c);
    /* A band's halo may take it past the budget, but not far. */
    double bytes = first_piece_bytes(c);
    c->staged_bytes = clf_round_up((int64_t)clf_fmin(bytes, 0x1p40), CLF_WORKSPACE_ALIGNMENT);
    return bytes < 0x1p32;
}
