/* Checks the arguments as the reference BLAS does, and makes every call column-major. */
#include "blas.h"

#include "product.h"

#include <stdbool.h>
#include <stdio.h>

typedef struct product_shape {
    int transpose_a, transpose_b, m, n, k, lda, ldb, ldc;
    float alpha, beta;
    int batch, stride_a, stride_b, stride_c;
} product_shape;

/* The program's or its BLAS's error handler, if there is one. */
extern void xerbla_(const char *name, const int *argument, size_t name_length)
    __attribute__((weak, visibility("default")));

/* Arguments are numbered as SGEMM's. Layout has no number there, and the batch follows the rest. */
enum { ALL_VALID = -1, LAYOUT = 0, BATCH = 14 };

static void complain(int argument) {
    if (xerbla_)
        xerbla_("SGEMM ", &argument, 6);
    else
        fprintf(stderr, "SGEMM: argument %d has an illegal value\n", argument);
}

static bool is_transposition(int code) {
    return code >= NO_TRANSPOSE && code <= CONJUGATE_TRANSPOSE;
}

static bool is_too_short(int leading, int rows) { return leading < 1 || leading < rows; }

static inline int first_bad_argument(const product_shape *s) {
    if (!is_transposition(s->transpose_a))
        return 1;
    if (!is_transposition(s->transpose_b))
        return 2;
    if (s->m < 0 || s->n < 0 || s->k < 0)
        return s->m < 0 ? 3 : s->n < 0 ? 4 : 5;
    if (is_too_short(s->lda, s->transpose_a == NO_TRANSPOSE ? s->m : s->k))
        return 8;
    if (is_too_short(s->ldb, s->transpose_b == NO_TRANSPOSE ? s->k : s->n))
        return 10;
    return is_too_short(s->ldc, s->m) ? 13 : ALL_VALID;
}

static product_shape with_operands_exchanged(const product_shape *s) {
    return (product_shape){s->transpose_b, s->transpose_a, s->n,        s->m,       s->k,
                           s->ldb,         s->lda,         s->ldc,      s->alpha,   s->beta,
                           s->batch,       s->stride_b,    s->stride_a, s->stride_c};
}

static clf_matrix_desc matrix_of(int transpose, int leading, int batch_stride) {
    return (clf_matrix_desc){CLF_BY_STRIDES, transpose == NO_TRANSPOSE ? 1 : leading,
                             transpose == NO_TRANSPOSE ? leading : 1, batch_stride};
}

static inline clf_gemm_desc describe(const product_shape *s) {
    return (clf_gemm_desc){.size = sizeof(clf_gemm_desc),
                           .m = s->m,
                           .n = s->n,
                           .k = s->k,
                           .batch = s->batch,
                           .a = matrix_of(s->transpose_a, s->lda, s->stride_a),
                           .b = matrix_of(s->transpose_b, s->ldb, s->stride_b),
                           .c = matrix_of(NO_TRANSPOSE, s->ldc, s->stride_c),
                           .dtype = CLF_FLOAT32,
                           .math = CLF_MATH_STRICT,
                           .alpha = s->alpha,
                           .beta = s->beta};
}

/* A row-major product is the column-major one of the operands exchanged. */
static inline __attribute__((always_inline)) void
check_and_multiply(int layout, product_shape s, const float *a, const float *b, float *c) {
    if (layout == ROW_MAJOR)
        s = with_operands_exchanged(&s);
    int bad = layout != ROW_MAJOR && layout != COLUMN_MAJOR ? LAYOUT
              : s.batch < 0                                 ? BATCH
                                                            : first_bad_argument(&s);
    if (bad != ALL_VALID) {
        complain(bad);
    } else if (s.m > 0 && s.n > 0 && s.batch > 0) {
        clf_gemm_desc gemm = describe(&s);
        multiply(&gemm, layout == ROW_MAJOR ? b : a, layout == ROW_MAJOR ? a : b, c);
    }
}

void cblas_sgemm_batch_strided(int layout, int transpose_a, int transpose_b, int m, int n, int k,
                               float alpha, const float *a, int lda, int stride_a, const float *b,
                               int ldb, int stride_b, float beta, float *c, int ldc, int stride_c,
                               int batch) {
    product_shape shape = {transpose_a, transpose_b, m,    n,     k,        lda,      ldb,
                           ldc,         alpha,       beta, batch, stride_a, stride_b, stride_c};
    check_and_multiply(layout, shape, a, b, c);
}

void cblas_sgemm(int layout, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                 const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    product_shape shape = {transpose_a, transpose_b, m,    n, k, lda, ldb,
                           ldc,         alpha,       beta, 1, 0, 0,   0};
    check_and_multiply(layout, shape, a, b, c);
}

static int transposition_of(char letter) {
    int lower = letter | ('a' - 'A');
    return lower == 'n' ? NO_TRANSPOSE : lower == 't' || lower == 'c' ? TRANSPOSE : 0;
}

void sgemm_(const char *transpose_a, const char *transpose_b, const int *m, const int *n,
            const int *k, const float *alpha, const float *a, const int *lda, const float *b,
            const int *ldb, const float *beta, float *c, const int *ldc) {
    product_shape shape = {transposition_of(*transpose_a),
                           transposition_of(*transpose_b),
                           *m,
                           *n,
                           *k,
                           *lda,
                           *ldb,
                           *ldc,
                           *alpha,
                           *beta,
                           1,
                           0,
                           0,
                           0};
    check_and_multiply(COLUMN_MAJOR, shape, a, b, c);
}
