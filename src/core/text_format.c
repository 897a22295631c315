#include "base/error.h"
#include "core/gemm.h"
#include "core/text.h"

#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const clf_dtype_words[] = {"fp32", "fp16", "bf16", NULL};
const char *const clf_math_words[] = {"default", "strict", "tf32", NULL};
const char *const clf_direction_words[] = {"fwd", "bwd-data", "bwd-weights", "bwd-bias", NULL};
const char *const clf_activation_words[] = {"none", "relu", "clamp", "silu", "gelu", NULL};

CLF_PRINTF(2, 3) static void append(char *text, const char *format, ...) {
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, CLF_CONV_TEXT_SIZE - used, format, arguments);
    va_end(arguments);
}

/* The fewest digits that read back as the same number. */
static void append_float(char *text, const char *prefix, float value) {
    char digits[32];
    for (int precision = 6; precision <= 9; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, (double)value);
        if (strtof(digits, NULL) == value)
            break;
    }
    char *point = strchr(digits, localeconv()->decimal_point[0]);
    if (point)
        *point = '.';
    append(text, "%s%s", prefix, digits);
}

static bool all_equal(const int64_t *values, int rank, int64_t value) {
    for (int axis = 0; axis < rank; axis++)
        if (values[axis] != value)
            return false;
    return true;
}

static void append_axes(char *text, const char *prefix, const int64_t *values, int rank) {
    for (int axis = 0; axis < rank; axis++)
        append(text, "%s%" PRId64, axis ? "x" : prefix, values[axis]);
}

static void append_setting(char *text, const char *prefix, const int64_t *values, int rank,
                           int64_t unspoken) {
    if (!all_equal(values, rank, unspoken))
        append_axes(text, prefix, values, all_equal(values, rank, values[0]) ? 1 : rank);
}

static void append_padding(char *text, const clf_conv_desc *conv) {
    if (!memcmp(conv->pad_before, conv->pad_after, (size_t)conv->rank * sizeof(int64_t))) {
        append_setting(text, ",p", conv->pad_before, conv->rank, 0);
        return;
    }
    for (int axis = 0; axis < conv->rank; axis++) {
        append(text, "%s%" PRId64, axis ? "x" : ",p", conv->pad_before[axis]);
        if (conv->pad_after[axis] != conv->pad_before[axis])
            append(text, ":%" PRId64, conv->pad_after[axis]);
    }
}

static const char *layout_word(clf_layout layout) { return layout == CLF_NHWC ? "nhwc" : "nchw"; }

static void append_tensor(char *text, const char *prefix, const clf_tensor_desc *tensor, int rank,
                          clf_layout unspoken) {
    if (tensor->layout == CLF_STRIDED) {
        for (int i = 0; i < 2 + rank; i++)
            append(text, "%s%" PRId64, i ? ":" : prefix, tensor->strides[i]);
    } else if (tensor->layout != unspoken) {
        append(text, "%s%s", prefix, layout_word(tensor->layout));
    }
}

static void append_layouts(char *text, const clf_conv_desc *conv) {
    clf_layout common = conv->x.layout == CLF_STRIDED ? conv->layout : conv->x.layout;
    append(text, ",%s", layout_word(common));
    append_tensor(text, ",x=", &conv->x, conv->rank, common);
    append_tensor(text, ",w=", &conv->w, conv->rank, common);
    append_tensor(text, ",y=", &conv->y, conv->rank, common);
    if (conv->flags & CLF_CONV_RESIDUAL)
        append_tensor(text, ",r=", &conv->residual, conv->rank,
                      conv->direction == CLF_FORWARD ? conv->y.layout : conv->x.layout);
    if (conv->flags & CLF_CONV_UNALIGNED)
        append(text, ",unaligned");
}

static void append_epilogue(char *text, const clf_conv_desc *conv) {
    if (conv->alpha != 1)
        append_float(text, ",alpha=", conv->alpha);
    if (conv->beta != 0)
        append_float(text, ",beta=", conv->beta);
    if (conv->flags & CLF_CONV_BIAS)
        append(text, ",bias");
    if (conv->flags & CLF_CONV_RESIDUAL) {
        append(text, ",residual");
        if (conv->residual_scale != 1)
            append_float(text, "=", conv->residual_scale);
    }
    if (conv->activation != CLF_ACTIVATION_NONE)
        append(text, ",%s", clf_activation_words[conv->activation]);
    if (conv->activation == CLF_CLAMP) {
        append_float(text, "=", conv->clamp_min);
        append_float(text, ":", conv->clamp_max);
    }
}

static void append_type(char *text, const clf_conv_desc *conv) {
    append(text, ",%s", clf_dtype_words[conv->dtype]);
    if (conv->math != CLF_MATH_DEFAULT)
        append(text, ",%s", clf_math_words[conv->math]);
}

static void append_matrix(char *text, char name, const clf_matrix_desc *matrix, int64_t rows,
                          int64_t columns, int64_t batch) {
    clf_matrix_layout layout = clf_matrix_layout_of(matrix, rows, columns, batch);
    if (layout == CLF_BY_COLUMNS)
        append(text, ",%c=columns", name);
    if (layout == CLF_BY_STRIDES)
        append(text, ",%c=%" PRId64 ":%" PRId64, name, matrix->row_stride, matrix->column_stride);
    if (layout == CLF_BY_STRIDES && batch > 1)
        append(text, ":%" PRId64, matrix->batch_stride);
}

static void append_product(char *text, const clf_conv_desc *conv) {
    clf_gemm_desc g = clf_gemm_of_conv(conv);
    append(text, "gemm,m%" PRId64 ",n%" PRId64 ",k%" PRId64, g.m, g.n, g.k);
    append_setting(text, ",batch", &g.batch, 1, 1);
    append_type(text, conv);
    append_matrix(text, 'a', &g.a, g.m, g.k, g.batch);
    append_matrix(text, 'b', &g.b, g.k, g.n, g.batch);
    append_matrix(text, 'c', &g.c, g.m, g.n, g.batch);
    append_epilogue(text, conv);
}

void clf_text_format(const clf_conv_desc *conv, char text[CLF_CONV_TEXT_SIZE]) {
    text[0] = '\0';
    if (conv->flags & CLF_CONV_GEMM) {
        append_product(text, conv);
        return;
    }
    append(text, "n%" PRId64 ",c%" PRId64, conv->batch, conv->in_channels);
    append_axes(text, ",", conv->input, conv->rank);
    append(text, ",k%" PRId64, conv->out_channels);
    append_setting(text, ",f", conv->filter, conv->rank, 0);
    append_setting(text, ",s", conv->stride, conv->rank, 1);
    append_padding(text, conv);
    append_setting(text, ",d", conv->dilation, conv->rank, 1);
    append_setting(text, ",g", &conv->groups, 1, 1);
    if (conv->flags & CLF_CONV_TRANSPOSED)
        append(text, ",transposed");
    append_setting(text, ",op", conv->output_padding, conv->rank, 0);
    append_type(text, conv);
    append_layouts(text, conv);
    if (conv->direction != CLF_FORWARD)
        append(text, ",%s", clf_direction_words[conv->direction]);
    append_epilogue(text, conv);
}
