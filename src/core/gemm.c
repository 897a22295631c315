#include "core/gemm.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>

/* As for a layer's tensors. */
static const int64_t MOST_ELEMENTS = (int64_t)1 << 48;

static clf_matrix_desc dense_matrix(clf_matrix_layout layout, int64_t rows, int64_t columns) {
    return (clf_matrix_desc){CLF_BY_STRIDES, layout == CLF_BY_ROWS ? columns : 1,
                             layout == CLF_BY_ROWS ? 1 : rows, rows * columns};
}

clf_matrix_layout clf_matrix_layout_of(const clf_matrix_desc *matrix, int64_t rows, int64_t columns,
                                       int64_t batch) {
    for (clf_matrix_layout layout = CLF_BY_ROWS; layout < CLF_BY_STRIDES; layout++) {
        clf_matrix_desc dense = dense_matrix(layout, rows, columns);
        if ((rows <= 1 || matrix->row_stride == dense.row_stride) &&
            (columns <= 1 || matrix->column_stride == dense.column_stride) &&
            (batch <= 1 || matrix->batch_stride == dense.batch_stride))
            return layout;
    }
    return CLF_BY_STRIDES;
}

static inline bool is_within(int64_t size, int64_t step) {
    int64_t reach;
    return size <= 1 || (!__builtin_mul_overflow(size, step, &reach) && reach <= MOST_ELEMENTS &&
                         reach >= -MOST_ELEMENTS);
}

static inline clf_status complete_matrix(char name, clf_matrix_desc *matrix, int64_t rows,
                                         int64_t columns, int64_t batch) {
    if ((unsigned)matrix->layout > CLF_BY_STRIDES)
        return clf_fail(CLF_INVALID_ARGUMENT, "%c.layout is %d, which is none of its values", name,
                        matrix->layout);
    if (matrix->layout != CLF_BY_STRIDES)
        *matrix = dense_matrix(matrix->layout, rows, columns);
    if (rows * columns > MOST_ELEMENTS || !is_within(batch, rows * columns) ||
        !is_within(rows, matrix->row_stride) || !is_within(columns, matrix->column_stride) ||
        !is_within(batch, matrix->batch_stride))
        return clf_fail(CLF_INVALID_ARGUMENT,
                        "%c is too large: its sizes or strides pass the limit of 2^48 elements",
                        name);
    return CLF_OK;
}

/* Each dimension must step past all those with smaller steps. */
static bool overlaps_itself(const clf_gemm_desc *g) {
    const int64_t size[] = {g->m, g->n, g->batch};
    const int64_t step[] = {g->m > 1 ? clf_abs(g->c.row_stride) : 0,
                            g->n > 1 ? clf_abs(g->c.column_stride) : 0,
                            g->batch > 1 ? clf_abs(g->c.batch_stride) : 0};
    for (int i = 0; i < 3; i++) {
        int64_t inner_reach = 0;
        for (int j = 0; j < 3; j++)
            inner_reach += j != i && step[j] <= step[i] ? step[j] * (size[j] - 1) : 0;
        if (size[i] > 1 && step[i] <= inner_reach)
            return true;
    }
    return false;
}

static inline clf_status check_range(const char *name, int64_t value, int64_t least, int64_t most) {
    if (value < least || value > most)
        return clf_fail(CLF_INVALID_ARGUMENT,
                        "%s is %" PRId64 ", but must be from %" PRId64 " to %" PRId64, name, value,
                        least, most);
    return CLF_OK;
}

clf_status clf_gemm_complete(clf_gemm_desc *g) {
    if (g->batch == 0)
        g->batch = 1;
    if (g->alpha == 0)
        g->alpha = 1;
    CLF_TRY(check_range("m", g->m, 0, INT32_MAX));
    CLF_TRY(check_range("n", g->n, 1, INT32_MAX));
    CLF_TRY(check_range("k", g->k, 1, INT32_MAX));
    CLF_TRY(check_range("batch", g->batch, 1, INT32_MAX));
    CLF_TRY(check_range("batch times n or k", g->batch * clf_max(g->n, g->k), 1, INT32_MAX));
    CLF_TRY(check_range("dtype", g->dtype, CLF_FLOAT32, CLF_BFLOAT16));
    CLF_TRY(check_range("math", g->math, CLF_MATH_DEFAULT, CLF_MATH_TF32));
    if (!isfinite(g->alpha) || !isfinite(g->beta))
        return clf_fail(CLF_INVALID_ARGUMENT, "alpha and beta must be finite");
    CLF_TRY(complete_matrix('a', &g->a, g->m, g->k, g->batch));
    CLF_TRY(complete_matrix('b', &g->b, g->k, g->n, g->batch));
    CLF_TRY(complete_matrix('c', &g->c, g->m, g->n, g->batch));
    if (g->m > 0 && overlaps_itself(g))
        return clf_fail(CLF_INVALID_ARGUMENT,
                        "c's strides make its elements overlap or interleave");
    return CLF_OK;
}

clf_conv_desc clf_gemm_as_conv(const clf_gemm_desc *g) {
    return (clf_conv_desc){
        .size = sizeof(clf_conv_desc),
        .rank = 1,
        .flags = CLF_CONV_GEMM,
        .batch = g->m,
        .in_channels = g->batch * g->k,
        .out_channels = g->batch * g->n,
        .groups = g->batch,
        .input = {1},
        .filter = {1},
        .dtype = g->dtype,
        .math = g->math,
        .x = {CLF_STRIDED, {g->a.row_stride, g->a.column_stride, g->a.batch_stride}},
        .w = {CLF_STRIDED, {g->b.column_stride, g->b.row_stride, g->b.batch_stride}},
        .y = {CLF_STRIDED, {g->c.row_stride, g->c.column_stride, g->c.batch_stride}},
        .alpha = g->alpha,
        .beta = g->beta};
}

clf_gemm_desc clf_gemm_of_conv(const clf_conv_desc *conv) {
    const int64_t *x = conv->x.strides;
    const int64_t *w = conv->w.strides;
    const int64_t *y = conv->y.strides;
    return (clf_gemm_desc){.size = sizeof(clf_gemm_desc),
                           .m = conv->batch,
                           .n = conv->out_channels / conv->groups,
                           .k = conv->in_channels / conv->groups,
                           .batch = conv->groups,
                           .a = {CLF_BY_STRIDES, x[0], x[1], x[2]},
                           .b = {CLF_BY_STRIDES, w[1], w[0], w[2]},
                           .c = {CLF_BY_STRIDES, y[0], y[1], y[2]},
                           .dtype = conv->dtype,
                           .math = conv->math,
                           .alpha = conv->alpha,
                           .beta = conv->beta};
}

clf_status clf_gemm_check_conv(const clf_conv_desc *conv) {
    if (conv->flags != CLF_CONV_GEMM || conv->rank != 1 || conv->input[0] != 1 ||
        conv->filter[0] != 1 || conv->pad_before[0] || conv->pad_after[0] ||
        conv->direction != CLF_FORWARD || conv->activation || conv->x.layout != CLF_STRIDED ||
        conv->w.layout != CLF_STRIDED || conv->y.layout != CLF_STRIDED)
        return clf_fail(
            CLF_INVALID_ARGUMENT,
            "flags has CLF_CONV_GEMM, but the rest is not what clf_gemm_describe() writes");
    clf_gemm_desc gemm = clf_gemm_of_conv(conv);
    return clf_gemm_complete(&gemm);
}
