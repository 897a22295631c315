/* Runs a batch of matrix products: shares out its blocks, or the parts of their sums. */
#include "cpu/matrix/step.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parts.h"

typedef struct run {
    const clf_matrix *plan;
    const void *operand[2];
    clf_output output;
    clf_lifted_operand lifted;
    float *partial_sums; /* [item][part], when sums are split */
} run;

/* Some items that follow each other down a strip, as one block. */
static clf_matrix_block block_of(const run *r, int64_t item, int64_t items) {
    const clf_matrix *m = r->plan;
    const clf_factor *factor = m->shape.factor;
    clf_matrix_block b = {.output = r->output, .lifted = r->lifted};
    int64_t offset[2];
    for (int f = CLF_A; f <= CLF_B; f++) {
        int64_t start = 0;
        if (m->blocks[f] > 1) {
            start = item % m->blocks[f] * m->size[f];
            item /= m->blocks[f];
        }
        offset[f] = start * factor[f].side.from;
        int64_t size = m->size[f] * (f == CLF_A ? items : 1);
        b.operand[f].count =
            start + size == m->blocks[f] * m->size[f] ? factor[f].side.size - start : size;
        b.output = clf_output_at(b.output, &factor[f].side, start);
        b.first_column = start;
    }
    bool shares_b = factor[CLF_B].batch[0] == 0 && factor[CLF_B].batch[1] == 0;
    b.identity = b.first_column + (shares_b ? 0 : item * factor[CLF_B].side.size);
    for (int loop = 0; loop < CLF_BATCH_LOOPS && item > 0; loop++) {
        int64_t index = item % m->shape.batch[loop].size;
        item /= m->shape.batch[loop].size;
        offset[CLF_A] += index * factor[CLF_A].batch[loop];
        offset[CLF_B] += index * factor[CLF_B].batch[loop];
        b.output = clf_output_at(b.output, &m->shape.batch[loop], index);
    }
    for (int f = CLF_A; f <= CLF_B; f++)
        b.operand[f].first = clf_element(factor[f].dtype, r->operand[f], offset[f]);
    return b;
}

static void finish_block(const clf_matrix *m, const clf_matrix_block *b) {
    clf_copy copy;
    copy.count = 0;
    for (int f = CLF_A; f <= CLF_B; f++) {
        clf_dim side = m->shape.factor[f].side;
        side.size = b->operand[f].count;
        side.from = f == CLF_A ? m->sum_pitch : 1;
        clf_copy_add(&copy, side);
    }
    clf_copy_finish(m->cpu->kernels, &copy, b->sums, &b->output);
}

/* After the operands' buffers come a long sum's totals, and then the sums. */
static float *totals_of(const clf_matrix *m, const clf_worker *worker) {
    return (float *)((char *)worker->scratch + m->a_bytes + m->b_bytes);
}

/* What the step after `step` will be the first to read, in this item or in the next. */
static void list_next(const run *r, const clf_matrix_block *b, int64_t next_item, int64_t step,
                      clf_piece next[2]) {
    const clf_matrix *m = r->plan;
    bool ends = step + 1 == b->end_step;
    if (ends && next_item < 0)
        return;
    clf_matrix_block after = ends ? block_of(r, next_item, 1) : *b;
    for (int f = CLF_A; f <= CLF_B; f++)
        next[f] = clf_piece_at(m, &after, f, ends ? b->first_step : step + 1);
    if (ends ? m->keeps_b && after.identity == b->identity : b->has_b)
        next[CLF_B].count = 0;
    if (m->steps == 1 && next[CLF_A].first == b->operand[CLF_A].first)
        next[CLF_A].count = 0;
}

/* `next_item` is negative if the thread's next is not known. */
static void sum_steps(const run *r, const clf_matrix_block *b, int64_t next_item,
                      clf_worker *worker) {
    const clf_matrix *m = r->plan;
    clf_long_sum sum = {.sums = b->sums,
                        .totals = totals_of(m, worker),
                        .floats = m->sum_floats,
                        .depth = m->chain};
    for (int64_t step = b->first_step; step < b->end_step; step++) {
        clf_piece next[2] = {{0}};
        if (clf_matrix_prefetches(m))
            list_next(r, b, next_item, step, next);
        clf_begin_step(&sum, 1);
        clf_matrix_take_step(m, b, step, next, worker->scratch);
    }
    clf_end_steps(&sum);
}

/* A tall first block has arithmetic enough to hide the fetching of b. The short ones after it let
 * the threads end together. */
static void run_items(const void *data, int64_t item, clf_worker *worker) {
    const run *r = data;
    const clf_matrix *m = r->plan;
    /* An unplanned product's plan is fresh from another core, and would come a line at a time. */
    for (size_t at = 0; at < sizeof *m && worker->memo < 0; at += LINE_BYTES)
        __builtin_prefetch((const char *)m + at);
    for (int64_t end = item + worker->count, items; item < end; item += items) {
        items =
            end - item > 1 ? clf_min(end - item, m->blocks[CLF_A] - item % m->blocks[CLF_A]) : 1;
        clf_matrix_block b = block_of(r, item, items);
        b.sums = totals_of(m, worker) + m->is_long_sum * m->sum_floats;
        b.end_step = m->steps;
        b.has_b = m->keeps_b && worker->memo == b.identity;
        worker->memo = b.identity;
        sum_steps(r, &b, item + items < worker->end ? item + items : -1, worker);
        if (m->stages_sums)
            finish_block(m, &b);
    }
}

static void sum_part(const void *data, int64_t index, clf_worker *worker) {
    const run *r = data;
    const clf_matrix *m = r->plan;
    int64_t item = index % m->items;
    int64_t part = index / m->items;
    clf_matrix_block b = block_of(r, item, 1);
    b.first_step = m->steps * part / m->parts;
    b.sums = r->partial_sums + (item * m->parts + part) * m->sum_floats;
    b.end_step = m->steps * (part + 1) / m->parts;
    sum_steps(r, &b, item + 1 < m->items ? item + 1 : -1, worker);
}

static void finish_joined(const void *data, int64_t item, float *totals) {
    const run *r = data;
    clf_matrix_block b = block_of(r, item, 1);
    b.sums = totals;
    finish_block(r->plan, &b);
}

void clf_matrix_run(const clf_matrix *m, const void *a, const void *b, const clf_output *output,
                    bool lifts_b, void *workspace) {
    bool transposes = m->choice.transposes;
    run r = {m, {transposes ? b : a, transposes ? a : b}, *output, CLF_LIFTS_NEITHER, NULL};
    if (lifts_b)
        r.lifted = transposes ? CLF_LIFTS_A : CLF_LIFTS_B;
    clf_job job = {.run = m->parts > 1 ? sum_part : run_items,
                   .data = &r,
                   .kernel = m->kernel,
                   .items = m->items * m->parts,
                   .threads = m->threads,
                   .math = m->shape.math,
                   .scratch_bytes = clf_matrix_scratch_bytes(m),
                   .workspace = workspace,
                   .merges = m->merges};
    if (m->parts > 1)
        r.partial_sums = clf_after_scratch(&job);
    clf_run_job(m->cpu, &job);
    clf_parts parts = {r.partial_sums, m->items, m->parts, m->sum_floats, finish_joined, &r};
    if (m->parts > 1)
        clf_join_parts(m->cpu, &parts, m->threads, job.math);
}
