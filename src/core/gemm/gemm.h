/* Matrix products: their checks, their strings, and the clf_conv_desc that users may hold one in.
 */
#pragma once

#include "core/kind.h"

/* Fills in the defaults, spells out every stride, and checks all. */
clf_status clf_gemm_complete(clf_gemm_desc *gemm);

/* A quick test for tiny products, which take less time than clf_gemm_complete(). It passes only
 * single float32 products that the other would accept and leave as they are. */
static inline bool clf_gemm_is_plainly_complete(const clf_gemm_desc *g) {
    const clf_matrix_desc *a = &g->a, *b = &g->b, *c = &g->c;
    uint64_t sizes = ((uint64_t)g->m - 1) | ((uint64_t)g->n - 1) | ((uint64_t)g->k - 1);
    uint64_t strides = (uint64_t)(a->row_stride | a->column_stride | b->row_stride |
                                  b->column_stride | c->row_stride | c->column_stride);
    return g->batch == 1 && sizes < INT16_MAX && strides <= INT32_MAX &&
           a->layout == CLF_BY_STRIDES && b->layout == CLF_BY_STRIDES &&
           c->layout == CLF_BY_STRIDES && g->dtype == CLF_FLOAT32 &&
           (unsigned)g->math <= CLF_MATH_TF32 && __builtin_isnormal(g->alpha) &&
           __builtin_isfinite(g->beta) &&
           ((c->row_stride == 1 && c->column_stride >= g->m) ||
            (c->column_stride == 1 && c->row_stride >= g->n));
}

/* The simplest layout that gives a matrix's strides. */
clf_matrix_layout clf_matrix_layout_of(const clf_matrix_desc *matrix, int64_t rows, int64_t columns,
                                       int64_t batch);

clf_status clf_gemm_read(const char *text, clf_desc *desc);
void clf_gemm_write(const clf_desc *desc, char *text);

/* What clf_gemm_describe() gives for a completed product. */
clf_conv_desc clf_gemm_wrap(const clf_gemm_desc *gemm);

/* For a `desc->conv` with CLF_CONV_GEMM: replaces it with the product that it holds. */
clf_status clf_gemm_unwrap(clf_desc *desc);
