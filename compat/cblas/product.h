/* C = alpha * A B + beta * C for a batch of float32 matrices with strides. Arguments are valid, and
 * no size is 0 but k. An alpha of 0 means 0. It cannot fail. */
#pragma once

#include "cliffless.h"

void multiply(const clf_gemm_desc *gemm, const float *a, const float *b, float *c);
