/* Runs Winograd's method: for each item, steps of transforming and multiplying, then the check, any
 * repairs, and the output. */
#include "base/arithmetic.h"
#include "cpu/direct/kernels/contracts.h"
#include "cpu/shared/parallel.h"
#include "cpu/winograd/winograd.h"

#include <stdatomic.h>

/* Tiles that are looked at, to tell early that an item is better computed directly. */
enum { SAMPLES = 6 };

typedef struct run {
    const clf_winograd *plan;
    clf_nest_tensors tensors; /* w is transformed if the plan's weights are ready */
    clf_plain_weights plain;
    _Atomic int64_t *repaired; /* pairs of a tile and an output channel */
    clf_moments *moments;
} run;

typedef clf_winograd_scratch scratch;

static scratch carve_scratch(const clf_winograd *plan, clf_worker *worker) {
    int64_t rows = plan->size[CLF_N];
    scratch s = {.x_rows = (int32_t *)worker->scratch,
                 .staged = (float *)worker->scratch + plan->table_floats};
    s.sum_rows = s.x_rows + rows;
    s.x_steps = s.sum_rows + rows;
    s.weights = s.staged + plan->stage_floats;
    s.inputs = s.weights + (plan->weights_ready ? 0 : plan->weight_floats);
    s.sums = s.inputs + plan->planes * plan->input_point_pitch;
    s.repair = s.sums + plan->planes * plan->sum_point_pitch;
    for (int64_t row = 0; row < rows; row++) {
        s.x_rows[row] = (int32_t)(plan->vectors_of_batch ? row : row * plan->input_pitch);
        s.sum_rows[row] = (int32_t)(row * plan->sum_pitch);
    }
    for (int64_t step = 0; step < plan->depth; step++)
        s.x_steps[step] = (int32_t)(plan->vectors_of_batch ? step * plan->input_pitch : step);
    return s;
}

/* Judges by the first point alone. More terms raise the bound faster than the sums, so part of a
 * sum is held to a looser limit. */
static bool is_hopeless(const clf_winograd *plan, const clf_direct_args *first_point) {
    float limit = plan->certificate.limit * __builtin_sqrtf((float)plan->steps);
    int64_t panel = clf_min(plan->cpu->kernels->gemm.columns, first_point->columns);
    for (int i = 0; i < SAMPLES; i++) {
        const float *sums = first_point->sums +
                            first_point->sum_rows[first_point->rows * i / SAMPLES] +
                            first_point->columns / panel * i / SAMPLES * panel;
        const float *bounds = sums - plan->sum_point_pitch;
        int64_t column = 0;
        while (column < panel && __builtin_fabsf(sums[column]) <= limit * bounds[column])
            column++;
        if (column == panel)
            return false;
    }
    return true;
}

static void multiply_in_parts(const clf_winograd *plan, clf_direct_args part) {
    int64_t depth = part.depth;
    int64_t longest = clf_ceil_div(plan->depth, plan->parts);
    if (clf_round_up(longest, CLF_STEPS_PER_FETCH) <= plan->deepest_part)
        longest = clf_round_up(longest, CLF_STEPS_PER_FETCH);
    for (; part.first_step < depth; part.first_step += part.depth) {
        part.depth = clf_min(longest, depth - part.first_step);
        part.other_steps = depth - part.depth;
        plan->cpu->kernels->gemm.run.direct(&part);
        part.x_steps += part.depth;
        part.accumulates = true;
    }
}

/* This and the next two return false if the item is hopeless. */
static bool multiply_planes(const clf_winograd *plan, clf_direct_args product,
                            clf_prefetch prefetch, bool may_give_up) {
    product.prefetch = &prefetch;
    clf_pace_prefetch(plan->cpu->kernels, &product, plan->planes);
    for (int64_t plane = 0; plane < plan->planes; plane++) {
        multiply_in_parts(plan, product);
        if (plane == 1 && may_give_up && is_hopeless(plan, &product))
            return false;
        product.x += plan->input_point_pitch;
        product.weights += plan->weight_point_pitch;
        product.sums += plan->sum_point_pitch;
        if (plan->streams_weights) /* keeps one plane ahead */
            prefetch.next = (uintptr_t)(product.weights + plan->weight_point_pitch);
    }
    return true;
}

/* Transforms the weights a panel at a time, while the next panel's are on their way. */
static bool multiply_raw(const run *r, const scratch *s, const clf_block *block,
                         const clf_block *next, clf_direct_args product) {
    const clf_winograd *plan = r->plan;
    for (int64_t column = 0; column < block->count[CLF_K]; column += product.columns) {
        clf_winograd_transform_panel(plan, block, column, r->tensors.w, s->staged, s->weights);
        product.columns = clf_min(plan->cpu->kernels->gemm.columns, block->count[CLF_K] - column);
        product.sums = s->sums + column;
        int64_t after = column + product.columns;
        bool last = after == block->count[CLF_K];
        clf_prefetch prefetch =
            clf_winograd_panel_prefetch(plan, last ? next : block, last ? 0 : after, r->tensors.w);
        if (!multiply_planes(plan, product, prefetch, column == 0))
            return false;
    }
    return true;
}

static bool take_step(const run *r, const scratch *s, int64_t item, int64_t step) {
    const clf_winograd *plan = r->plan;
    clf_block block = clf_winograd_block(plan, item, step);
    clf_block next = clf_winograd_block(plan, item, step + 1);
    clf_winograd_read(plan, &block, r->tensors.x, plan->cpu->kernels->transform_input, s->staged,
                      s->inputs);
    clf_direct_args product = {.rows = block.count[CLF_N],
                               .columns = block.count[CLF_K],
                               .depth = block.count[CLF_C] * clf_volume(block.count + CLF_T),
                               .x = s->inputs,
                               .weights = s->weights,
                               .sums = s->sums,
                               .x_rows = s->x_rows,
                               .x_steps = s->x_steps,
                               .sum_rows = s->sum_rows,
                               .accumulates = step > 0};
    if (!plan->weights_ready)
        return multiply_raw(r, s, &block, &next, product);
    product.weights = (const float *)r->tensors.w + clf_winograd_weight_offset(plan, &block, step);
    clf_prefetch prefetch =
        plan->streams_weights
            ? clf_prefetch_floats(product.weights + plan->weight_point_pitch, plan->weight_floats)
            : clf_winograd_input_prefetch(plan, &next, r->tensors.x);
    return multiply_planes(plan, product, prefetch, true);
}

/* Returns how many pairs of a tile and an output channel it marked. */
static int64_t mark_failures(const clf_winograd *plan, const clf_block *block, float *sums,
                             bool gave_up) {
    const clf_kernels *kernels = plan->cpu->kernels;
    int64_t failures = 0;
    for (int64_t row = 0; row < block->count[CLF_N]; row++, sums += plan->sum_pitch) {
        if (!gave_up && kernels->certify(&plan->certificate, sums, block->count[CLF_K]))
            continue;
        for (int64_t column = 0; column < block->count[CLF_K]; column += kernels->gemm.columns) {
            int64_t columns = clf_min(kernels->gemm.columns, block->count[CLF_K] - column);
            if (!gave_up && kernels->certify(&plan->certificate, sums + column, columns))
                continue;
            for (int64_t i = 0; i < columns; i++)
                sums[column + i] = CLF_REPAIRED;
            failures += columns;
        }
    }
    return failures;
}

static void run_item(const void *data, int64_t item, clf_worker *worker) {
    const run *r = data;
    const clf_winograd *plan = r->plan;
    scratch s = carve_scratch(plan, worker);
    clf_block block = clf_winograd_block(plan, item, 0);
    /* Subnormal values are slow on some processors. A tile in which they matter fails. */
    clf_float_state exact = clf_float_state_enter(true);
    bool gave_up = false;
    for (int64_t step = 0; step < plan->steps && !gave_up; step++)
        gave_up = !take_step(r, &s, item, step);
    int64_t failures = mark_failures(plan, &block, s.sums, gave_up);
    clf_float_state_restore(exact);
    if (failures) {
        clf_winograd_repair(plan, item, r->tensors.x, &r->plain, &s);
        atomic_fetch_add_explicit(r->repaired, failures, memory_order_relaxed);
    }
    clf_winograd_write(plan, &block, s.sums, s.staged, r->tensors.y);
    if (clf_winograd_has_statistics(plan))
        clf_winograd_sum_outputs(plan, &block, r->tensors.y, r->moments);
}

static int64_t thread_bytes(const clf_winograd *plan) {
    return (clf_winograd_scratch_floats(plan) + clf_winograd_repair_floats(plan)) *
           (int64_t)sizeof(float);
}

size_t clf_winograd_workspace(const clf_winograd *plan) {
    return clf_winograd_moment_bytes(plan) +
           clf_scratch_workspace(plan->threads, thread_bytes(plan)) +
           (plan->choice.prepares ? clf_winograd_weight_bytes(plan) : 0);
}

double clf_winograd_run(const clf_winograd *plan, const clf_nest_tensors *tensors,
                        void *workspace) {
    _Atomic int64_t repaired = 0;
    run r = {plan, *tensors, clf_winograd_plain_weights(plan, tensors->w), &repaired, workspace};
    clf_job job = {.run = run_item,
                   .data = &r,
                   .items = plan->items,
                   .threads = plan->threads,
                   .math = plan->nest.problem.math,
                   .scratch_bytes = thread_bytes(plan),
                   .workspace = clf_address(
                       (clf_buffer){workspace, (int64_t)clf_winograd_moment_bytes(plan)})};
    clf_prepare_and_run(plan->cpu, &job, plan->choice.prepares ? clf_winograd_transform_all : NULL,
                        plan, &r.tensors.w);
    if (clf_winograd_has_statistics(plan))
        clf_winograd_merge_moments(plan, r.moments);
    const int64_t *total = plan->total;
    return (double)repaired /
           ((double)(total[CLF_N] * total[CLF_O]) * (double)(total[CLF_G] * total[CLF_K]));
}
