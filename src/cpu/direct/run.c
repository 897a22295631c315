/* Runs a direct plan. */
#include "base/arithmetic.h"
#include "cpu/direct/direct.h"
#include "cpu/direct/lifted.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/parts.h"
#include "cpu/shared/prefetch.h"

typedef struct run {
    const clf_direct *plan;
    clf_nest_tensors tensors;
    bool lifts;
    float *partial_sums; /* [item][split], when sums are split */
} run;

/* One thread's work on one item. */
typedef struct task {
    const clf_direct *plan;
    const run *run;
    clf_worker *worker;
    int64_t item;
    clf_block block;
    clf_output output;    /* at the block's first output */
    clf_margins *margins; /* outlives the item */
    int32_t *tables;
    float *window, *weights, *totals, *sums;
} task;

static void begin_item(task *k, int64_t item) {
    const clf_direct *t = k->plan;
    clf_cut_block(t->nest.total, t->size, t->item_loops, CLF_C, item, &k->block);
    k->item = item;
    k->output = clf_output_of_block(t->nest.y, &k->block, k->run->tensors.y);
}

static void carve_scratch(task *k) {
    const clf_direct *t = k->plan;
    k->margins = (clf_margins *)k->worker->scratch;
    if (k->worker->memo < 0) /* no step has used this scratch yet */
        *k->margins = (clf_margins){0};
    k->tables = (int32_t *)(k->margins + 1);
    char *window = (char *)k->worker->scratch + t->table_entries * (int64_t)sizeof(int32_t);
    char *weights = window + clf_direct_bytes(t, t->reads_in_place ? 0 : t->window_elements);
    k->window = (float *)window;
    k->weights = (float *)weights;
    /* planar multiplies what lies between rows too, and stray subnormals would slow it. */
    if (k->worker->memo < 0 && t->choice.form == CLF_FORM_PLANAR)
        memset(window, 0, (size_t)(weights - window));
    k->totals =
        (float *)(weights + clf_direct_bytes(t, t->nest.problem.packed ? 0 : t->weight_elements));
    k->sums = k->totals + t->is_long_sum * t->sum_floats;
}

/* Narrows `loop` to the indices that reach x through some index of `other`. */
static bool clip_loop(clf_block *block, const clf_problem *p, int axis, int loop, int other) {
    int64_t spacing = loop < CLF_C ? p->stride[axis] : p->dilation[axis];
    int64_t other_spacing = loop < CLF_C ? p->dilation[axis] : p->stride[axis];
    int64_t reach = (block->count[other] - 1) * other_spacing;
    int64_t first =
        block->start[loop] * spacing + block->start[other] * other_spacing - p->pad[axis];
    clf_range kept =
        clf_range_inside(first + reach, spacing, block->count[loop], p->in[axis] + reach);
    block->start[loop] += kept.begin;
    block->count[loop] = kept.end - kept.begin;
    return kept.end > kept.begin;
}

/* Returns whether anything is left. Packed weights and planar's whole vectors cannot be cut. */
static bool clip(const clf_direct *t, clf_block *block) {
    const clf_problem *p = &t->nest.problem;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        if (t->vector_loop != CLF_O + axis &&
            !clip_loop(block, p, axis, CLF_O + axis, CLF_T + axis))
            return false;
        if (!p->packed && !clip_loop(block, p, axis, CLF_T + axis, CLF_O + axis))
            return false;
    }
    return true;
}

static const float *fetch_window(const task *k, const clf_block *block) {
    const clf_direct *t = k->plan;
    const clf_problem *p = &t->nest.problem;
    if (!t->reads_in_place) {
        clf_window_fill(t->cpu->kernels, &t->window, &t->nest, block, t->terms, k->run->tensors.x,
                        k->window, k->margins);
        return k->window;
    }
    int64_t offset = clf_padding_offset(p);
    for (int loop = 0; loop < CLF_LOOPS; loop++)
        offset += block->start[loop] * t->nest.x[loop];

    return (const float *)k->run->tensors.x + offset;
}

static const float *fetch_weights(const task *k, const clf_block *block, int64_t step) {
    const clf_direct *t = k->plan;
    int64_t slot = clf_direct_weight_slot(t, block, step);
    bool is_new = slot != k->worker->memo;
    k->worker->memo = slot;
    if (t->nest.problem.packed)
        return (const float *)k->run->tensors.w + slot * t->weight_elements;
    if (is_new || t->choice.clips)
        clf_direct_stage_weights(t, block, k->run->tensors.w, k->weights);
    return k->weights;
}

static clf_prefetch upcoming_weights(const task *k, const clf_block *next, int64_t step) {
    const clf_direct *t = k->plan;
    if (!t->nest.problem.packed)
        return clf_prefetch_block(t->nest.problem.dtype, k->run->tensors.w, 0, t->nest.w, next);
    const float *packed = k->run->tensors.w;
    return clf_prefetch_floats(packed + clf_direct_weight_slot(t, next, step) * t->weight_elements,
                               t->weight_elements);
}

/* Lists the operand that the next step changes, or the larger if it changes both. A gradient
 * streams both from memory, so it lists both. Returns how many there are. */
static int upcoming_operands(const task *k, int64_t step, clf_prefetch operand[2]) {
    const clf_direct *t = k->plan;
    const clf_nest *nest = &t->nest;
    clf_block next = k->block;
    step = (step + 1) % t->steps;
    if (step == 0)
        clf_cut_block(nest->total, t->size, t->item_loops, CLF_C, k->item + 1, &next);
    clf_cut_block(nest->total, t->size, t->sum_loops, CLF_SUM_LOOPS, step, &next);
    bool x_is_larger = t->item_loops[0] == CLF_K;
    bool same_group = next.start[CLF_G] == k->block.start[CLF_G];
    bool same_weights = t->steps == 1 && same_group && next.start[CLF_K] == k->block.start[CLF_K];
    bool same_x = t->steps == 1 && same_group &&
                  !memcmp(next.start + CLF_O, k->block.start + CLF_O, CLF_AXES * sizeof(int64_t)) &&
                  next.start[CLF_N] == k->block.start[CLF_N];
    bool both = nest->is_gradient && !same_x && !same_weights;
    bool wants_x = same_weights || (x_is_larger && !same_x);
    int count = 0;
    if (wants_x || both)
        operand[count++] = clf_prefetch_block(nest->problem.dtype, k->run->tensors.x,
                                              clf_padding_offset(&nest->problem), nest->x, &next);
    if (!wants_x || both)
        operand[count++] = upcoming_weights(k, &next, step);
    return count;
}

static int64_t list_steps(const clf_direct *t, const clf_block *block, int32_t *x_steps) {
    int in_vectors = t->choice.form == CLF_FORM_DOT;
    if (t->terms == 1)
        return clf_list_offsets(t->window.map, block, t->sum_loops + in_vectors,
                                CLF_SUM_LOOPS - in_vectors, x_steps);
    clf_index_map map[CLF_LOOPS];
    clf_block steps = *block;
    memcpy(map, t->window.map, sizeof map);
    map[CLF_C].pitch = t->terms;
    steps.count[CLF_C] = clf_ceil_div(block->count[CLF_C], t->terms);
    return clf_list_offsets(map, &steps, t->sum_loops, CLF_SUM_LOOPS, x_steps);
}

static void list_tables(const task *k, const clf_block *block, clf_direct_args *product) {
    const clf_direct *t = k->plan;
    int32_t *x_rows = k->tables;
    int32_t *sum_rows = x_rows + t->rows;
    int32_t *x_steps = sum_rows + t->rows;
    const int *row_loops = t->row_loops + t->spanned_loops;
    int row_count = CLF_ROW_LOOPS - t->spanned_loops;
    product->rows = clf_list_offsets(t->window.map, block, row_loops, row_count, x_rows);
    clf_list_offsets(t->sum_map, block, row_loops, row_count, sum_rows);
    product->depth = list_steps(t, block, x_steps);
    product->x_rows = x_rows;
    product->sum_rows = sum_rows;
    product->x_steps = x_steps;
    product->columns = block->count[t->column_loop];
    product->pitch = t->sum_map[CLF_K].pitch;
    product->length = block->count[t->vector_loop];
    if (t->spanned_loops == 2)
        product->length += (block->count[CLF_O + 1] - 1) * t->sum_map[CLF_O + 1].pitch;
}

/* Only the last call ends the epilogue. */
static void multiply(const task *k, const clf_direct_args *whole) {
    const clf_direct *t = k->plan;
    clf_direct_args part = *whole;
    for (; part.first_step < whole->depth; part.first_step += part.depth) {
        part.depth = clf_min(t->call_depth, whole->depth - part.first_step);
        part.other_steps = whole->depth - part.depth;
        bool is_last = part.first_step + part.depth == whole->depth;
        part.bias = is_last ? whole->bias : NULL;
        part.clamps = is_last && whole->clamps;
        if (k->run->lifts)
            clf_direct_multiply_lifted(t->cpu->kernels, t->kernel, &part, t->nest.is_exchanged);
        else
            t->kernel->run.direct(&part);
        part.x_steps += part.depth;
        part.accumulates = true;
    }
}

/* Does enough of a gradient's rows to fetch the first operand, and leaves the rest for the second.
 */
static void multiply_first_rows(const task *k, clf_direct_args *product, clf_prefetch operand[2]) {
    const clf_direct *t = k->plan;
    int64_t tiles = product->rows / t->kernel->rows;
    int64_t share =
        tiles * operand[0].total_bytes / (operand[0].total_bytes + operand[1].total_bytes);
    clf_direct_args first = *product;
    first.rows = clf_max(share, 1) * t->kernel->rows;
    first.prefetch = &operand[0];
    clf_pace_prefetch(t->cpu->kernels, &first, 1);
    multiply(k, &first);
    product->rows -= first.rows;
    product->x_rows += first.rows;
    product->sum_rows += first.rows;
}

static void take_step(const task *k, int64_t step, bool accumulates) {
    const clf_direct *t = k->plan;
    const clf_kernels *kernels = t->cpu->kernels;
    clf_block block = k->block;
    clf_cut_block(t->nest.total, t->size, t->sum_loops, CLF_SUM_LOOPS, step, &block);
    if (t->choice.clips && !clip(t, &block))
        return;
    clf_direct_args product = {
        .x = fetch_window(k, &block), .sums = k->sums, .accumulates = accumulates};
    product.weights = fetch_weights(k, &block, step);
    list_tables(k, &block, &product);
    for (int loop = CLF_O; loop < CLF_C; loop++)
        product.sums += (block.start[loop] - k->block.start[loop]) * t->sum_map[loop].pitch;
    if (t->writes_in_place && step == t->steps - 1) {
        product.bias = k->output.bias;
        product.bias_by_row = t->nest.is_exchanged;
        product.clamps = k->output.epilogue->activation != CLF_ACTIVATION_NONE;
        product.bounds = clf_bounds_of(k->output.epilogue);
    }
    int outer = t->outer_loop;
    int64_t weight_pitch = clf_direct_weight_pitch(t, block.count);
    clf_prefetch prefetch = clf_prefetch_floats(product.weights, 0);
    product.prefetch = &prefetch;
    if (clf_direct_broadcasts(t) && t->items * t->steps > 1) {
        clf_prefetch operand[2];
        int count = upcoming_operands(k, step, operand);
        bool shares_rows = count == 2 && block.count[outer] == 1 &&
                           product.rows >= 4 * t->kernel->rows && !product.bias;
        if (shares_rows)
            multiply_first_rows(k, &product, operand);
        prefetch = operand[shares_rows];
        clf_pace_prefetch(kernels, &product, block.count[outer]);
    }
    for (int64_t i = 0; i < block.count[outer]; i++) {
        multiply(k, &product);
        product.x += t->window.map[outer].pitch;
        product.weights += weight_pitch;
        product.sums += t->sum_map[outer].pitch;
        product.bias = clf_element(CLF_FLOAT32, product.bias, t->nest.y[outer].bias);
    }
}

static void finish_item(const task *k) {
    const clf_direct *t = k->plan;
    int64_t pitch[CLF_C];
    for (int loop = 0; loop < CLF_C; loop++)
        pitch[loop] = t->sum_map[loop].pitch;
    clf_finish_block(t->cpu->kernels, t->nest.y, &k->block, pitch, k->sums, &k->output);
}

static void sum_part(const void *data, int64_t index, clf_worker *worker) {
    const run *r = data;
    const clf_direct *t = r->plan;
    task k = {.plan = t, .run = r, .worker = worker};
    int64_t item = index % t->items;
    int64_t part = index / t->items;
    begin_item(&k, item);
    carve_scratch(&k);
    if (t->splits > 1)
        k.sums = r->partial_sums + (item * t->splits + part) * t->sum_floats;
    else if (t->writes_in_place)
        k.sums = k.output.out;
    if (t->choice.clips)
        memset(k.sums, 0, (size_t)t->sum_floats * sizeof(float));
    int64_t first = t->steps * part / t->splits;
    clf_long_sum sum = {
        .sums = k.sums, .totals = k.totals, .floats = t->sum_floats, .depth = t->chain};
    for (int64_t step = first; step < t->steps * (part + 1) / t->splits; step++) {
        clf_begin_step(&sum, t->calls);
        take_step(&k, step, step > first || t->choice.clips);
    }
    clf_end_steps(&sum);
    if (t->splits == 1 && !t->writes_in_place)
        finish_item(&k);
}

static void finish_joined(const void *data, int64_t item, float *totals) {
    const run *r = data;
    task k = {.plan = r->plan, .run = r};
    begin_item(&k, item);
    k.sums = totals;
    finish_item(&k);
}

void clf_direct_run(const clf_direct *t, const clf_nest_tensors *tensors, bool lifts,
                    void *workspace) {
    run r = {t, *tensors, lifts, NULL};
    clf_job job = {.run = sum_part,
                   .data = &r,
                   .kernel = t->kernel,
                   .items = t->items * t->splits,
                   .threads = t->threads,
                   .math = t->nest.problem.math,
                   .scratch_bytes = clf_direct_scratch_bytes(t),
                   .workspace = workspace};
    if (t->splits > 1)
        r.partial_sums = clf_after_scratch(&job);
    clf_run_job(t->cpu, &job);
    clf_parts parts = {r.partial_sums, t->items, t->splits, t->sum_floats, finish_joined, &r};
    if (t->splits > 1)
        clf_join_parts(t->cpu, &parts, t->threads, job.math);
}
