/* Backward-data in one pass, whatever the stride. For a block of dx, each pixel of dy that reaches
 * it is multiplied by all taps and channels at once, and the products are added where they fall.
 * The taps fill the vectors when channels are few, and phases cost nothing.
 *
 * The loops are named as in a forward nest: K and O run over dx, and C over dy's channels. */
#pragma once

#include "cpu/device.h"
#include "cpu/window.h"

typedef struct clf_scatter {
    const clf_cpu *cpu;
    clf_problem problem;
    bool on_stack;
    int64_t total[CLF_LOOPS], w[CLF_LOOPS], dy[CLF_LOOPS];
    clf_dim dx[CLF_C];
    int dx_loops[CLF_C];            /* innermost first, as in the buffer of sums */
    int column_loops[1 + CLF_AXES]; /* K and the taps, in the same order */

    int64_t size[CLF_LOOPS];
    int64_t items, tap_blocks, channel_blocks;
    int64_t rows, columns, column_pitch; /* of the products */
    /* The buffer of sums has a margin around the block, so that no tap needs a test. */
    int64_t sum_pitch[CLF_C], sum_origin;
    clf_index_map map[CLF_LOOPS]; /* from dy's pixels and the columns into that buffer */
    int64_t table_floats, sum_floats, dy_floats, weight_floats, product_floats;
    int threads;
    double cycles;
} clf_scatter;

void clf_scatter_init(clf_scatter *plan, const clf_cpu *cpu, const clf_problem *backward,
                      bool on_stack);

static inline int64_t clf_scatter_scratch_floats(const clf_scatter *s) {
    return s->table_floats + s->sum_floats + s->dy_floats + s->weight_floats + s->product_floats;
}

/* How many column loops, from the first, form one dense run in the buffer of sums. */
int clf_scatter_dense_loops(const clf_scatter *plan, const int64_t *count, int64_t *length);

void clf_scatter_run(const clf_scatter *plan, const clf_operands *operands);
