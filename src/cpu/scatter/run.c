/* Runs the scatter method. */
#include "base/arithmetic.h"
#include "cpu/matrix/lifted.h"
#include "cpu/scatter/scatter.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"

typedef struct run {
    const clf_scatter *plan;
    const void *dy, *w;
    clf_output dx;
    clf_lifted_operand lifted;
} run;

typedef struct task {
    const clf_scatter *plan;
    const run *run;
    clf_worker *worker;
    int32_t *rows, *runs;
    float *sums, *side[2], *products;
    int64_t first_channel_block; /* of this round */
} task;

static int64_t length_of(const clf_scatter *s, const clf_block *block, int side) {
    int64_t length = 1;
    for (int i = 0; i < CLF_SIDE_LOOPS; i++)
        length *= block->count[s->side_loops[side][i]];
    return length;
}

static const void *first_of(const task *k, const clf_block *block, int side) {
    const int64_t *stride = side == CLF_PIXELS ? k->plan->dy : k->plan->w;
    int64_t offset = 0;
    for (int loop = 0; loop < CLF_LOOPS; loop++)
        offset += block->start[loop] * stride[loop];
    return clf_element(k->plan->problem.dtype, side == CLF_PIXELS ? k->run->dy : k->run->w, offset);
}

/* The side along the vectors gets a row for each channel, and the other a column. */
static void stage(const task *k, const clf_block *block, int side) {
    const clf_scatter *s = k->plan;
    const int64_t *stride = side == CLF_PIXELS ? s->dy : s->w;
    bool is_along = side == s->choice.along;
    int64_t depth = block->count[CLF_C];
    int64_t pitch = is_along ? 1 : depth;
    if (is_along && side == CLF_TAPS && length_of(s, block, side) % s->cpu->kernels->lanes)
        memset(k->side[side], 0, (size_t)(depth * s->pitch) * sizeof(float));
    clf_copy copy = {0};
    clf_copy_add(&copy, (clf_dim){depth, stride[CLF_C], is_along ? s->pitch : 1, 0, 0});
    for (int i = 0; i < CLF_SIDE_LOOPS; i++) {
        int loop = s->side_loops[side][i];
        clf_copy_add(&copy, (clf_dim){block->count[loop], stride[loop], pitch, 0, 0});
        pitch *= block->count[loop];
    }
    clf_copy_stage(s->cpu->kernels, &copy, s->problem.dtype, first_of(k, block, side),
                   k->side[side]);
}

static void call_kernel(const task *k, clf_matrices p) {
    const clf_kernels *kernels = k->plan->cpu->kernels;
    for (int64_t left = p.depth; left > 0; left -= p.depth) {
        p.depth = clf_min(left, k->plan->call_depth);
        clf_matrix_multiply(kernels, &kernels->outer, &p, k->run->lifted);
        p.a += p.depth;
        p.b += p.depth * p.b_step;
        p.beta = 1;
        p.upcoming_count = 0;
    }
}

/* A panel at a time, which stays in the nearest cache while the other side goes past it. */
static void multiply_by_panels(const task *k, clf_matrices p) {
    const clf_kernels *kernels = k->plan->cpu->kernels;
    for (int64_t left = p.columns; left > 0; left -= p.columns) {
        p.columns = left < 2 * kernels->outer.columns ? left : kernels->outer.columns;
        call_kernel(k, p);
        p.b += p.columns;
        p.c += p.columns;
    }
}

/* For dy in place. A tile's rows are too short for the processor to foresee, so each strip fetches
 * the next one's. */
static void multiply_by_strips(const task *k, clf_matrices p) {
    const clf_kernels *kernels = k->plan->cpu->kernels;
    enum { STRIP_ROWS = 24, MOST_FETCHES = 32 };
    const void *upcoming[STRIP_ROWS * MOST_FETCHES];
    int64_t fetch = clf_fetched_bytes(&kernels->outer);
    int64_t fetches = clf_min(clf_ceil_div(p.depth * FLOAT_BYTES, fetch), MOST_FETCHES);
    p.fetches_c = true;
    for (int64_t left = p.rows; left > 0; left -= p.rows) {
        p.rows = left < STRIP_ROWS + kernels->outer.rows ? left : STRIP_ROWS;
        p.upcoming = upcoming;
        p.upcoming_count = 0;
        for (int64_t row = p.rows; row < clf_min(p.rows + STRIP_ROWS, left); row++)
            for (int64_t i = 0; i < fetches; i++)
                upcoming[p.upcoming_count++] = (const char *)(p.a + row * p.a_row) + i * fetch;
        call_kernel(k, p);
        p.a += p.rows * p.a_row;
        p.c += p.rows * p.c_row;
    }
}

static void multiply(const task *k, const clf_block *block, bool accumulates) {
    const clf_scatter *s = k->plan;
    const clf_kernels *kernels = s->cpu->kernels;
    int along = s->choice.along;
    clf_matrices p = {.rows = length_of(s, block, !along),
                      .columns = length_of(s, block, along),
                      .depth = block->count[CLF_C],
                      .b = k->side[along],
                      .c = k->products,
                      .a_row = clf_scatter_pixel_pitch(s, block->count),
                      .a_step = 1,
                      .b_step = s->pitch,
                      .column_pitch = kernels->outer.columns,
                      .c_row = s->pitch,
                      .c_column = 1,
                      .alpha = 1,
                      .beta = accumulates};
    if (along == CLF_TAPS) /* they are few, so a partial vector's slower tile would show */
        p.columns = clf_round_up(p.columns, kernels->lanes);
    if (p.a_row) {
        p.a = first_of(k, block, CLF_PIXELS);
        multiply_by_strips(k, p);
        return;
    }
    stage(k, block, CLF_PIXELS);
    p.a = k->side[!along];
    p.a_row = p.depth;
    multiply_by_panels(k, p);
}

/* `sums` is the place of the first pixel's first tap. */
static void add_chunk(const task *k, clf_block *block, float *sums) {
    static const int channel_loop = CLF_C;
    const clf_scatter *s = k->plan;
    int along = s->choice.along;
    int64_t first = k->first_channel_block;
    for (int64_t i = first; i < clf_min(first + s->blocks_in_a_round, s->channel_blocks); i++) {
        clf_cut_block(s->total, s->size, &channel_loop, 1, i, block);
        int64_t which = block->start[CLF_G] * s->total[CLF_K] + block->start[CLF_K];
        if (s->channel_blocks > 1 || k->worker->memo != which)
            stage(k, block, CLF_TAPS);
        k->worker->memo = which;
        multiply(k, block, i > first);
    }
    clf_spread spread = {.pitch = s->pitch, .rows = k->rows, .runs = k->runs, .from = k->products};
    int dense = clf_scatter_dense_loops(s, block->count, &spread.length);
    spread.to = sums;
    spread.row_count =
        clf_list_offsets(s->map, block, s->side_loops[!along], CLF_SIDE_LOOPS, k->rows);
    spread.run_count = clf_list_offsets(s->map, block, s->side_loops[along] + dense,
                                        CLF_SIDE_LOOPS - dense, k->runs);
    s->cpu->kernels->spread(&spread);
}

static void add_chunks(const task *k, const clf_block *whole, float *sums) {
    const clf_scatter *s = k->plan;
    const int *loops = s->side_loops[CLF_PIXELS];
    int64_t chunks = 1;
    for (int i = 0; i < CLF_SIDE_LOOPS; i++)
        chunks *= clf_ceil_div(whole->count[loops[i]], s->chunk[loops[i]]);
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        clf_block block = *whole;
        int64_t offset = 0;
        clf_cut_block(whole->count, s->chunk, loops, CLF_SIDE_LOOPS, chunk, &block);
        for (int i = 0; i < CLF_SIDE_LOOPS; i++) {
            offset += block.start[loops[i]] * s->map[loops[i]].pitch;
            block.start[loops[i]] += whole->start[loops[i]];
        }
        add_chunk(k, &block, sums + offset);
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
    if (s->tap_blocks > 1) /* the staged weights are other taps' */
        k->worker->memo = -1;
    add_chunks(k, &block, sums);
}

static task carve_scratch(const run *r, clf_worker *worker) {
    const clf_scatter *s = r->plan;
    task k = {s, r, worker, .rows = (int32_t *)worker->scratch,
              .sums = (float *)worker->scratch + s->table_floats};
    k.runs = k.rows + s->length[!s->choice.along];
    k.side[CLF_PIXELS] = k.sums + (1 + s->is_long_sum) * s->sum_floats;
    k.side[CLF_TAPS] = k.side[CLF_PIXELS] + s->side_floats[CLF_PIXELS];
    k.products = k.side[CLF_TAPS] + s->side_floats[CLF_TAPS];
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
    clf_long_sum sum = {.sums = k.sums,
                        .totals = k.sums + s->sum_floats,
                        .floats = s->sum_floats,
                        .depth = s->chain};
    for (int64_t round = 0; round < s->rounds; round++) {
        clf_block part = block;
        clf_cut_block(s->total, s->size, tap_loops, CLF_AXES, round % s->tap_blocks, &part);
        k.first_channel_block = round / s->tap_blocks * s->blocks_in_a_round;
        clf_begin_step(&sum, s->overlap);
        for (int64_t group = 0; group < block.count[CLF_G]; group++, part.start[CLF_G]++)
            add_taps(&k, part, k.sums + s->sum_origin + group * s->sum_pitch[CLF_G]);
    }
    clf_end_steps(&sum);
    clf_output output = clf_output_of_block(s->dx, &block, r->dx);
    clf_finish_block(s->cpu->kernels, s->dx, &block, s->sum_pitch, k.sums + s->sum_origin, &output);
}

void clf_scatter_run(const clf_scatter *s, const clf_operands *operands, bool lifts) {
    run r = {s, clf_address(operands->tensor[CLF_Y]), clf_address(operands->tensor[CLF_W]),
             clf_output_of(&s->problem, operands), CLF_LIFTS_NEITHER};
    if (lifts)
        r.lifted = s->choice.along == CLF_TAPS ? CLF_LIFTS_B : CLF_LIFTS_A;
    clf_run_job(s->cpu, &(clf_job){.run = run_item,
                                   .data = &r,
                                   .kernel = &s->cpu->kernels->outer,
                                   .items = s->items,
                                   .threads = s->threads,
                                   .math = s->problem.math,
                                   .scratch_bytes = clf_scatter_scratch_bytes(s),
                                   .workspace = clf_address(operands->workspace)});
}
