/* One step of one block of a batch of matrix products. */
#pragma once

#include "base/arithmetic.h"
#include "cpu/matrix/lifted.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/parallel.h"

/* The part of one operand that a step reads. */
typedef struct clf_piece {
    const void *first;
    int64_t count, depth;
} clf_piece;

typedef struct clf_matrix_block {
    clf_piece operand[2];
    int64_t first_column;
    int64_t identity; /* the same for items that read the same part of b */
    clf_output output;
    clf_lifted_operand lifted;
    int64_t first_step, end_step;
    bool has_b;  /* from the thread's item before */
    float *sums; /* if they are staged */
} clf_matrix_block;

static inline clf_piece clf_piece_at(const clf_matrix *m, const clf_matrix_block *b, int f,
                                     int64_t step) {
    const clf_factor *factor = &m->shape.factor[f];
    int64_t start = step * m->depth;
    return (clf_piece){clf_element(factor->dtype, b->operand[f].first, start * factor->step),
                       b->operand[f].count, clf_min(m->depth, m->shape.depth - start)};
}

/* `next` is what the thread will probably read in the step after this, and has not read yet. */
void clf_matrix_take_step(const clf_matrix *plan, const clf_matrix_block *b, int64_t step,
                          const clf_piece next[2], void *scratch);
