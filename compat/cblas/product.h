/* C = alpha * op(A) * op(B) + beta * C, column-major, with valid arguments and no size 0 but k. It
 * cannot fail. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct product_shape {
    int transpose_a, transpose_b, m, n, k, lda, ldb, ldc;
    float alpha, beta;
    int batch, stride_a, stride_b, stride_c;
} product_shape;

void multiply(const product_shape *shape, const float *a, const float *b, float *c);
