/* What both of the estimates need. */
#pragma once

#include "cpu/matrix/matrix.h"
#include "cpu/shared/cost.h"

#define CLF_COSTS matrix_costs
#define CLF_COSTS_FILE "cpu/matrix/matrix.costs"
#include "core/cost_table.h"

/* Every thread waits for its first block of b, and the longer the more of them there are. */
static inline double clf_matrix_waiting_cycles(const clf_matrix *m, int64_t columns) {
    const matrix_costs *c = matrix_costs_of(&m->cpu->device);
    int64_t depth = m->parts == 1 && clf_matrix_can_keep(m, columns) ? m->shape.depth : m->depth;
    bool transposes = m->stages[CLF_B] && m->shape.factor[CLF_B].side.from != 1 && !m->choice.inner;
    return (double)(columns * depth) / LINE_FLOATS *
           (transposes ? c->first_transposed_line : c->first_line) *
           clf_fmin(1, (m->threads - 1) / c->waiting_threads);
}

/* A block that is narrower than it need be loads more for each multiplication. */
static inline double clf_matrix_narrowness(const clf_matrix *m, int64_t columns) {
    return !m->choice.inner && columns < clf_min(m->kernel->columns, clf_matrix_cut_columns(m))
               ? matrix_costs_of(&m->cpu->device)->half_panel
               : 1;
}

/* Each of a step's terms begins a run of its own in a transposed a, however few the rows. */
static inline double clf_matrix_run_cycles(const clf_matrix *m) {
    return m->stages[CLF_A] && m->shape.factor[CLF_A].step != 1
               ? matrix_costs_of(&m->cpu->device)->short_run * (double)m->depth
               : 0;
}
