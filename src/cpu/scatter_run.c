/* Runs the scatter method. */
#include "base/arithmetic.h"
#include "cpu/parallel.h"
#include "cpu/scatter.h"

typedef struct run {
    const clf_scatter *plan;
    const void *dy, *w;
    clf_output dx;
} run;

typedef struct task {
    const clf_scatter *plan;
    const run *run;
    clf_worker *worker;
    int32_t *rows, *runs, *steps;
    float *sums, *dy, *weights, *products;
} task;

static const int row_loops[] = {CLF_O + 2, CLF_O + 1, CLF_O, CLF_N};

/* Stages some loops of a block densely, the first innermost. The channel loop gets its own pitch.
 */
static void stage(const task *k, const clf_block *block, const void *tensor, const int64_t *stride,
                  const int *loops, int64_t pitch, int64_t channel_pitch, float *buffer) {
    clf_dtype dtype = k->plan->problem.dtype;
    clf_walk walk = {0};
    clf_walk_add(&walk, (clf_dim){block->count[CLF_C], stride[CLF_C], channel_pitch, 0, 0});
    for (int i = 0; i < 1 + CLF_AXES; pitch *= block->count[loops[i++]])
        clf_walk_add(&walk, (clf_dim){block->count[loops[i]], stride[loops[i]], pitch, 0, 0});
    for (int loop = 0; loop < CLF_LOOPS; loop++)
        tensor = clf_element(dtype, tensor, block->start[loop] * stride[loop]);
    clf_walk_stage(k->plan->cpu->kernels, &walk, dtype, tensor, buffer);
}

/* The planar kernel serves, with the weights along its vectors and dy broadcast. */
static void multiply(const task *k, clf_block *block, int64_t rows, int64_t columns) {
    static const int32_t origin = 0;
    static const int channel_loop = CLF_C;
    const clf_scatter *s = k->plan;
    bool weights_stay = s->tap_blocks * s->channel_blocks == 1;
    int64_t which = block->start[CLF_G] * s->total[CLF_K] + block->start[CLF_K];
    for (int64_t i = 0; i < s->channel_blocks; i++) {
        clf_cut_block(s->total, s->size, &channel_loop, 1, i, block);
        stage(k, block, k->run->dy, s->dy, row_loops, block->count[CLF_C], 1, k->dy);
        if (!weights_stay || k->worker->memo != which) {
            if (columns % s->cpu->kernels->lanes)
                memset(k->weights, 0, (size_t)s->weight_floats * sizeof(float));
            stage(k, block, k->run->w, s->w, s->column_loops, 1, s->column_pitch, k->weights);
        }
        k->worker->memo = which;
        s->cpu->kernels->planar(&(clf_product){.rows = 1,
                                               .columns = rows,
                                               .depth = block->count[CLF_C],
                                               .length = columns,
                                               .pitch = s->column_pitch,
                                               .x = k->weights,
                                               .weights = k->dy,
                                               .sums = k->products,
                                               .x_rows = &origin,
                                               .x_steps = k->steps,
                                               .sum_rows = &origin,
                                               .accumulates = i > 0});
    }
}

/* Adds one group's block of taps to `sums`, the place of the block's first element. */
static void add_taps(const task *k, clf_block block, float *sums) {
    const clf_scatter *s = k->plan;
    const clf_problem *p = &s->problem;
    for (int axis = 0; axis < CLF_AXES; axis++) { /* from here on, the O loops run over dy */
        int loop = CLF_O + axis;
        int64_t reach = (block.count[CLF_T + axis] - 1) * p->dilation[axis];
        int64_t first =
            block.start[CLF_T + axis] * p->dilation[axis] - p->pad[axis] - block.start[loop];
        clf_range pixels = clf_range_inside(first + reach, p->stride[axis], p->out[axis],
                                            block.count[loop] + reach);
        if (pixels.begin == pixels.end)
            return;
        sums += (first + pixels.begin * p->stride[axis]) * s->sum_pitch[loop];
        block.start[loop] = pixels.begin;
        block.count[loop] = pixels.end - pixels.begin;
    }
    clf_spread spread = {
        .pitch = s->column_pitch, .rows = k->rows, .runs = k->runs, .from = k->products};
    int dense = clf_scatter_dense_loops(s, block.count, &spread.length);
    spread.to = sums;
    spread.row_count = clf_list_offsets(s->map, &block, row_loops, 1 + CLF_AXES, k->rows);
    spread.run_count =
        clf_list_offsets(s->map, &block, s->column_loops + dense, 1 + CLF_AXES - dense, k->runs);
    multiply(k, &block, spread.row_count, spread.run_count * spread.length);
    s->cpu->kernels->spread(&spread);
}

static task carve_scratch(const run *r, clf_worker *worker) {
    const clf_scatter *s = r->plan;
    task k = {s, r, worker, .rows = (int32_t *)worker->scratch,
              .sums = worker->scratch + s->table_floats};
    k.runs = k.rows + s->rows;
    k.steps = k.runs + s->columns;
    k.dy = k.sums + s->sum_floats;
    k.weights = k.dy + s->dy_floats;
    k.products = k.weights + s->weight_floats;
    for (int64_t i = 0; i < s->size[CLF_C]; i++)
        k.steps[i] = (int32_t)(i * s->column_pitch);
    return k;
}

static void run_item(const void *data, int64_t item, clf_worker *worker) {
    static const int item_loops[] = {CLF_O + 2, CLF_O + 1, CLF_O, CLF_N, CLF_K, CLF_G};
    static const int tap_loops[] = {CLF_T + 2, CLF_T + 1, CLF_T};
    const run *r = data;
    const clf_scatter *s = r->plan;
    task k = carve_scratch(r, worker);
    clf_block block = {0};
    clf_cut_block(s->total, s->size, item_loops, CLF_C, item, &block);
    memset(k.sums, 0, (size_t)s->sum_floats * sizeof(float));
    for (int64_t i = 0; i < block.count[CLF_G] * s->tap_blocks; i++) {
        clf_block part = block;
        clf_cut_block(s->total, s->size, tap_loops, CLF_AXES, i % s->tap_blocks, &part);
        part.start[CLF_G] += i / s->tap_blocks;
        add_taps(&k, part, k.sums + s->sum_origin + i / s->tap_blocks * s->sum_pitch[CLF_G]);
    }
    clf_output output = clf_output_of_block(s->dx, &block, r->dx);
    clf_finish_block(s->cpu->kernels, s->dx, &block, s->sum_pitch, k.sums + s->sum_origin, &output);
}

void clf_scatter_run(const clf_scatter *s, const clf_operands *operands) {
    run r = {s, clf_address(operands->tensor[CLF_Y]), clf_address(operands->tensor[CLF_W]),
             clf_output_of(&s->problem, operands)};
    clf_run_job(s->cpu, &(clf_job){.run = run_item,
                                   .data = &r,
                                   .items = s->items,
                                   .threads = s->threads,
                                   .math = s->problem.math,
                                   .scratch_floats = clf_scatter_scratch_floats(s),
                                   .workspace = clf_address(operands->workspace)});
}
