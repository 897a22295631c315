/* Estimates the time of a batch of matrix products. */
#include "cpu/matrix/costs.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parts.h"

static double inner_cycles(const clf_matrix *m, int64_t rows, int64_t columns) {
    const matrix_costs *c = matrix_costs_of(&m->cpu->device);
    double tiles = (double)clf_ceil_div(rows, m->cpu->kernels->inner.rows);
    double vectors = (double)clf_ceil_div(m->depth, m->cpu->kernels->lanes);
    double step = clf_fmax(c->inner_column * (double)columns * m->cpu->fma_cycles, CLF_FMA_LATENCY);
    return columns ? tiles * (vectors * step + c->inner_result * (double)columns + c->inner_tile)
                   : 0;
}

static double line_cycles(const clf_matrix *m, int64_t rows, int64_t columns) {
    double elements = (double)rows * (double)columns * (double)clf_matrix_batch(&m->shape);
    return clf_line_cycles(m->cpu, elements * (double)clf_dtype_size(m->shape.dtype));
}

/* Bringing in a step's piece of an operand. Most of what is fetched ahead is hidden. */
static double operand_cycles(const clf_matrix *m, int f) {
    const matrix_costs *c = matrix_costs_of(&m->cpu->device);
    const clf_factor *factor = &m->shape.factor[f];
    int64_t count = f == CLF_A && m->stages[f] ? clf_min(m->size[f], m->strip) : m->size[f];
    double line = line_cycles(m, factor->side.size, m->shape.depth);
    int64_t run = factor->step == 1 ? m->depth : factor->side.from == 1 ? count : 1;
    int64_t elements = m->size[f] * m->depth;
    if (!m->stages[f] || (f == CLF_B && m->copies_in_passing))
        return (double)elements / LINE_FLOATS *
               (line * (m->prefetches[f] ? c->prefetched_in_place : c->read_in_place) +
                m->stages[f] * c->staged_line) *
               (1 + (double)LINE_FLOATS / (double)run);
    bool as_lines = f == CLF_A || m->choice.inner;
    int64_t across = as_lines == (factor->step == 1) ? 0 : as_lines ? m->depth : count;
    if (m->prefetches[f] &&
        m->shape.factor[!f].side.size > LINE_FLOATS) /* else too little hides it */
        line = c->staged_line + line * c->prefetched_for_staging;
    return c->staging + clf_move_cycles(m->cpu, factor->dtype, line, elements, run, across);
}

static double output_cycles(const clf_matrix *m) {
    const clf_factor *factor = m->shape.factor;
    int64_t elements = m->size[CLF_A] * m->size[CLF_B];
    double line = line_cycles(m, factor[CLF_A].side.size, factor[CLF_B].side.size);
    bool by_rows = factor[CLF_B].side.to == 1;
    int64_t run = by_rows ? m->size[CLF_B] : factor[CLF_A].side.to == 1 ? m->size[CLF_A] : 1;
    if (m->blocks[CLF_B] == 1 && by_rows && factor[CLF_A].side.to == factor[CLF_B].side.size)
        run = elements;
    double cycles = clf_move_cycles(m->cpu, m->shape.dtype, line, elements, run,
                                    by_rows || !m->stages_sums ? 0 : m->size[CLF_B]);
    return (m->stages_sums ? cycles : cycles * matrix_costs_of(&m->cpu->device)->written_in_place) +
           clf_sharing_cycles(m->cpu, m->items, elements / run);
}

/* Every tile fetches a scattered b afresh, and from further away if its rows share cache sets. */
static double in_place_penalty(const clf_matrix *m) {
    const clf_factor *b = &m->shape.factor[CLF_B];
    if (m->stages[CLF_B] || m->size[CLF_A] <= m->cpu->kernels->outer.rows ||
        clf_matrix_is_compact(m->cpu, b, m->shape.depth))
        return 1;
    const matrix_costs *c = matrix_costs_of(&m->cpu->device);
    return b->step % 256 == 0 ? c->aliased_b : c->scattered_b;
}

/* The share of a thread's items that bring in b afresh. */
static double fresh_share(const clf_matrix *m) {
    if (!m->keeps_b)
        return 1;
    double strips = (double)m->items / (double)m->blocks[CLF_A];
    double further = matrix_costs_of(&m->cpu->device)->further_strips * (m->threads - 1);
    return clf_fmin(1, (strips + further) / (double)m->items);
}

double clf_matrix_cycles(const clf_matrix *m) {
    const matrix_costs *c = matrix_costs_of(&m->cpu->device);
    const clf_matrix_shape *s = &m->shape;
    int64_t rows = m->size[CLF_A];
    bool is_thin = m->choice.inner || m->tail == s->factor[CLF_B].side.size;
    int64_t wide = is_thin ? 0 : m->size[CLF_B];
    double step = c->step + clf_matrix_run_cycles(m) + operand_cycles(m, CLF_A) +
                  fresh_share(m) * operand_cycles(m, CLF_B) +
                  (is_thin ? inner_cycles(m, rows, m->size[CLF_B])
                           : inner_cycles(m, rows, m->tail) / (double)m->blocks[CLF_B]);
    if (!is_thin)
        step += clf_gemm_cycles(m->cpu, rows, wide, m->depth) * in_place_penalty(m) *
                clf_matrix_narrowness(m, wide);
    step -= c->lighter_tile * (double)(rows * wide) /
            (double)(m->cpu->kernels->outer.rows * m->cpu->kernels->outer.columns);
    double summing = step * (double)s->depth / (double)m->depth + c->item;
    double item = summing + output_cycles(m);
    double fill = (double)s->factor[CLF_A].side.size / (double)(m->blocks[CLF_A] * rows) *
                  (double)clf_matrix_cut_columns(m) / (double)(m->blocks[CLF_B] * m->size[CLF_B]);
    if (m->parts > 1) {
        double part = summing * (double)clf_ceil_div(m->steps, m->parts) / (double)m->steps;
        return clf_schedule_items(m->cpu, m->items * m->parts, summing * fill / (double)m->parts,
                                  part)
                   .cycles +
               clf_joining_cycles(m->cpu, m->items, m->parts, m->sum_floats, output_cycles(m));
    }
    if (m->threads == 1)
        return (double)m->items * item * fill;
    return clf_schedule_items(m->cpu, m->items, item * fill + c->shared_item, item).cycles +
           clf_matrix_waiting_cycles(m, m->size[CLF_B]);
}
