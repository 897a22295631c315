/* The microkernels for matrices with strides. scatter multiplies with them too. */
#pragma once

#include "cpu/shared/cache_line.h"
#include "cpu/shared/copy.h"
#include "cpu/shared/kernels/table.h"

/* c = clamp(alpha * a b + beta * c + bias), for matrices with strides. With beta 0, c is not read.
 *
 *     outer   vectors lie along the rows of b and c. A row of b is dense within a panel of the
 *             descriptor's `columns`, and column_pitch goes from one panel to the next.
 *     inner   vectors lie along the sum, so a_step and b_step are 1. column_pitch goes from one
 *             column of b to the next.
 *
 * Neither touches anything that the formula does not name. */
typedef struct clf_matrices {
    int64_t rows, columns, depth;
    const float *a, *b;
    float *c;
    int64_t a_row, a_step, b_step, column_pitch, c_row, c_column;
    float alpha, beta;
    const float *bias; /* or NULL */
    bool bias_by_row, clamps;
    clf_bounds bounds;
    /* If not NULL, outer also copies b here, as panels copy_pitch apart. The product must then have
     * the descriptor's `rows`, and whole panels. */
    float *copy;
    int64_t copy_pitch;
    /* Places for outer to fetch, evenly, while it multiplies: clf_fetched_bytes() from each. */
    const void *const *upcoming;
    int64_t upcoming_count;
    bool fetches_c; /* each tile's lines, as it begins */
} clf_matrices;

static inline int64_t clf_fetched_bytes(const clf_microkernel *outer) {
    return clf_whole_lines(outer->columns) * FLOAT_BYTES;
}

/* Up to this depth, outer is quickest when the rows of b are dense throughout. */
enum { CLF_SWEEP_DEPTH = 4 };

typedef void clf_matrix_kernel(const clf_matrices *matrices);

clf_matrix_kernel CLF_KERNEL(outer), CLF_KERNEL(inner), CLF_KERNEL(sweep);
