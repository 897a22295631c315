/* Chooses the kernel, copies and blocks of a batch of matrix products. It is all closed rules,
 * since unplanned products pay for it at every call. */
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/parallel.h"

enum { PAGE_FLOATS = 1024, LEVEL1_FLOATS = 8192 };
enum { STRIP_ROWS = 24, FEW_ROWS = 16, MANY_ROWS = 192, MANY_COLUMNS = 192 };

/* With more rows, b is read often enough to repay a copy. The second is for a b that streams. */
enum { MOST_ROWS_IN_PLACE = 8, MOST_STREAMING_ROWS = 12 };

/* Less work than this is done before another thread could help. */
enum { CYCLES_PER_THREAD = 3500 };

/* Among more threads some are slow, so longer items are halved for the others to take. */
enum { FEW_THREADS = 4, LONG_ITEM_CYCLES = 70000 };

static bool is_dense_along_sum(const clf_factor *f) {
    return f->step == 1 && f->dtype == CLF_FLOAT32;
}

static bool is_dense_along_side(const clf_factor *f) {
    return f->side.from == 1 && f->dtype == CLF_FLOAT32;
}

bool clf_matrix_is_compact(const clf_cpu *cpu, const clf_factor *b, int64_t depth) {
    return clf_abs(b->step) <= cpu->kernels->outer.columns ||
           clf_abs(b->step) * depth <= 3 * LEVEL1_FLOATS / 2;
}

bool clf_matrix_streams(const clf_cpu *cpu, int64_t rows, const clf_factor *b, int64_t depth) {
    return rows <= MOST_STREAMING_ROWS && clf_abs(b->step) > cpu->kernels->outer.columns &&
           clf_abs(b->step) * depth * FLOAT_BYTES > 4 * cpu->level2_bytes;
}

/* Whether dot products of `many` with the few lines of `few` beat the outer kernel. */
static bool suits_inner(const clf_factor *many, const clf_factor *few, int64_t depth,
                        int64_t lanes) {
    if (many->step != 1 || depth < 2 * lanes)
        return false;
    int64_t lines = few->side.size;
    if (few->side.to == 1 && many->side.size >= 4) /* the outer kernel would copy little */
        return lines < lanes && depth >= 8 * lines;
    return lines <= 2 * FEW_ROWS && lines * lanes <= 2 * depth;
}

clf_matrix_choice clf_matrix_usual_choice(const clf_cpu *cpu, const clf_matrix_shape *shape) {
    const clf_factor *factor = shape->factor;
    int64_t lanes = cpu->kernels->lanes;
    int thin = factor[CLF_A].side.size < factor[CLF_B].side.size ? CLF_A : CLF_B;
    if (suits_inner(&factor[!thin], &factor[thin], shape->depth, lanes))
        return (clf_matrix_choice){.inner = true, .transposes = thin == CLF_A};
    int columns = factor[CLF_B].side.to != 1 && factor[CLF_A].side.to == 1 ? CLF_A : CLF_B;
    /* A long operand is better read along its lines, even if c must then be transposed. */
    if (factor[thin].side.size <= clf_min(FEW_ROWS, shape->depth / 4 + 1) &&
        factor[!thin].side.from == 1 && factor[!thin].side.size > 2 * lanes)
        columns = !thin;
    int64_t rows = factor[!columns].side.size;
    const clf_factor *b = &factor[columns];
    return (clf_matrix_choice){.transposes = columns == CLF_A,
                               .copies = rows > MOST_ROWS_IN_PLACE &&
                                         !clf_matrix_streams(cpu, rows, b, shape->depth) &&
                                         !clf_matrix_is_compact(cpu, b, shape->depth)};
}

/* The size of the fewest equal blocks of at most about `most`, in whole units. */
static int64_t even_size(int64_t total, int64_t most, int64_t unit) {
    if (total <= most)
        return total;
    return clf_min(total, clf_round_up(clf_even_size(total, most), unit));
}

static int64_t count_blocks(int64_t total, int64_t size) {
    return total <= size ? 1 : clf_ceil_div(total, size);
}

static void choose_copies(clf_matrix *m) {
    const clf_factor *a = &m->shape.factor[CLF_A];
    const clf_factor *b = &m->shape.factor[CLF_B];
    const clf_epilogue *epilogue = &m->shape.epilogue;
    int64_t lanes = m->cpu->kernels->lanes;
    bool bias_fits = !epilogue->bias || a->side.bias + b->side.bias == 1;
    m->stages_sums = m->shape.dtype != CLF_FLOAT32 || epilogue->residual || !bias_fits ||
                     epilogue->activation > CLF_CLAMP || (!m->choice.inner && b->side.to != 1) ||
                     m->choice.splits;
    if (m->choice.inner) {
        m->stages[CLF_A] = !is_dense_along_sum(a);
        m->stages[CLF_B] = !is_dense_along_sum(b);
        return;
    }
    bool is_scattered = clf_abs(a->step) > LINE_FLOATS / 2 && a->side.size > FEW_ROWS &&
                        clf_abs(a->step) * m->shape.depth > LEVEL1_FLOATS;
    /* Rows whole pages apart share the sets of the nearest cache, and cannot stay in it. */
    bool evicts_itself = a->side.from % PAGE_FLOATS == 0 && a->side.size > FEW_ROWS &&
                         b->side.size >= MANY_COLUMNS && m->shape.depth >= MANY_COLUMNS;
    m->stages[CLF_A] = a->dtype != CLF_FLOAT32 || is_scattered || evicts_itself;
    m->stages[CLF_B] = m->choice.copies || !is_dense_along_side(b);
    m->copies_in_passing = m->stages[CLF_B] && is_dense_along_side(b);
    int64_t rest = b->side.size & (lanes - 1);
    if (rest <= lanes / 2 && (m->stages[CLF_A] || a->step == 1) && a->side.size > FEW_ROWS &&
        m->shape.depth >= 2 * lanes * rest + 2 * lanes)
        m->tail = rest;
}

/* The largest blocks that the caches allow. */
static void size_for_caches(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t rows = s->factor[CLF_A].side.size;
    int64_t columns = s->factor[CLF_B].side.size;
    int64_t panel = m->cpu->kernels->outer.columns;
    int64_t level2 = m->cpu->level2_bytes / (int64_t)sizeof(float);
    int64_t b_step = clf_abs(s->factor[CLF_B].step);
    int64_t depth = 256;
    /* With few rows the next block comes soon, and needs room beside this one. */
    int64_t room = level2 / (rows > MANY_ROWS ? 2 : 4);
    if (m->choice.inner) {
        depth = m->stages[CLF_A] ? 512 : clf_min(4096, clf_matrix_deepest(m->cpu, true));
    } else if (!m->stages[CLF_B] && b_step > panel && b_step * s->depth > level2) {
        /* A large b in place is read a few rows at a time, as they compete for the cache's sets and
         * for the processor's prefetcher. */
        depth = rows <= 2 ? 32 : rows <= FEW_ROWS ? 16 : 64;
        room = rows <= 2 ? level2 : rows <= FEW_ROWS ? 4 * LEVEL1_FLOATS : level2 / 8;
    } else if (!m->stages[CLF_B] && b_step % 256 == 0) {
        depth = 64; /* its rows fall into the same few sets of the cache */
    } else if (m->copies_in_passing && rows <= FEW_ROWS) {
        depth = 128;
        room = clf_max(3 * LEVEL1_FLOATS / 4, depth * panel); /* fits the stack */
    } else if (m->choice.splits && m->stages[CLF_A]) {
        depth = 128; /* a step of both operands, and the next, must fit beside the sums */
    } else if (columns <= 2 * panel && !m->stages[CLF_A]) {
        depth = CLF_DEEPEST;
    }
    m->depth = even_size(s->depth, depth, LINE_FLOATS);
    m->steps = count_blocks(s->depth, m->depth);
    m->chain = m->choice.inner ? clf_ceil_div(m->depth, m->kernel->unit) : m->depth;
    m->is_long_sum = clf_is_long_sum(m->chain, m->steps);
    m->stages_sums |= m->is_long_sum;
    m->size[CLF_B] = columns * m->depth <= room
                         ? columns
                         : even_size(columns, clf_max(room / m->depth, panel), panel);
    int64_t width = clf_whole_lines(m->size[CLF_B]);
    m->size[CLF_A] = m->stages_sums && rows * width > level2
                         ? even_size(rows, clf_max(level2 / width, STRIP_ROWS), STRIP_ROWS)
                         : rows;
}

/* For each index of the sum: the arithmetic, and bringing in the block's operands. */
static double rough_cycles(const clf_matrix *m, int64_t rows, int64_t columns) {
    int64_t lanes = m->cpu->kernels->lanes;
    int64_t padded = m->choice.inner ? columns : (columns + lanes - 1) & -lanes;
    return (double)(rows * padded) * m->cpu->fma_cycles / (double)lanes +
           (m->stages[CLF_A] ? 0.5 : 0.15) * (double)rows +
           (m->stages[CLF_B] ? 0.5 : 0.15) * (double)columns;
}

/* Cuts the blocks further, whichever way lets the last thread finish soonest. */
static void share_out(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t rows = s->factor[CLF_A].side.size;
    int64_t columns = s->factor[CLF_B].side.size;
    double work =
        rough_cycles(m, rows, columns) * (double)(s->depth + 4) * (double)clf_matrix_batch(s);
    int64_t threads = (int64_t)clf_fmin(work / CYCLES_PER_THREAD, m->cpu->device.threads);
    m->threads = (int)clf_max(threads, 1);
    if (threads < 2)
        return;
    if (threads > FEW_THREADS && work > (double)(LONG_ITEM_CYCLES * threads))
        threads *= 2;
    int64_t unit = m->choice.inner ? 1 : clf_min(m->cpu->kernels->outer.columns, 2 * LINE_FLOATS);
    int64_t fewest[2] = {clf_ceil_div(rows, m->size[CLF_A]), clf_ceil_div(columns, m->size[CLF_B])};
    double best = __builtin_inf();
    for (int64_t across = fewest[CLF_B]; across <= fewest[CLF_B] + threads; across++) {
        int64_t width = even_size(columns, clf_ceil_div(columns, across), unit);
        int64_t strips = clf_matrix_batch(s) * clf_ceil_div(columns, width);
        int64_t downs[] = {fewest[CLF_A], threads / strips, threads / clf_gcd(threads, strips)};
        for (size_t i = 0; i < CLF_COUNT(downs); i++) {
            int64_t down = clf_round_up(fewest[CLF_A], clf_max(downs[i], 1));
            int64_t height =
                even_size(rows, clf_ceil_div(rows, down), m->choice.inner ? m->kernel->rows : 2);
            int64_t rounds = clf_ceil_div(strips * clf_ceil_div(rows, height), threads);
            /* Threads that write parts of the same rows take lines from each other. */
            double sharing =
                width < columns && rounds == 1 ? 40 * (double)height / (double)s->depth : 0;
            double cycles = (double)rounds * (rough_cycles(m, height, width) + sharing);
            if (cycles < best) {
                best = cycles;
                m->size[CLF_A] = height;
                m->size[CLF_B] = width;
            }
        }
    }
}

/* Cuts the sum into enough parts to keep every thread busy to the end. */
static void split_sums(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t items = clf_matrix_batch(s);
    for (int f = CLF_A; f <= CLF_B; f++)
        items *= count_blocks(s->factor[f].side.size, m->size[f]);
    int64_t threads = m->cpu->device.threads;
    int64_t parts = threads / clf_gcd(threads, items);
    if (parts * items > 8 * threads)
        parts = clf_ceil_div(8 * threads, items);
    m->parts = clf_min(parts * (parts * items < 4 * threads ? 2 : 1), m->steps);
    m->threads = (int)clf_min(threads, items * m->parts);
}

static bool is_worth_prefetching(const clf_matrix *m, int f) {
    enum { SHALLOWEST = 48 }; /* a shallower tile has too few steps to fetch in */
    double floats = (double)m->shape.factor[f].side.size * (double)m->shape.depth;
    floats *= m->shape.factor[f].batch[0] ? (double)clf_matrix_batch(&m->shape) : 1;
    return !m->choice.inner && m->size[CLF_B] >= 2 * m->cpu->kernels->outer.columns &&
           m->size[CLF_A] > 2 && m->depth >= SHALLOWEST &&
           floats * sizeof(float) > (double)m->cpu->level2_bytes * 0.6;
}

static void lay_out(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t panel = m->cpu->kernels->outer.columns;
    int64_t rows = m->size[CLF_A];
    int64_t columns = m->size[CLF_B];
    for (int f = CLF_A; f <= CLF_B; f++)
        m->blocks[f] = count_blocks(s->factor[f].side.size, m->size[f]);
    m->items = clf_matrix_batch(s) * m->blocks[CLF_A] * m->blocks[CLF_B];
    m->prefetches[CLF_A] = is_worth_prefetching(m, CLF_A);
    m->prefetches[CLF_B] =
        is_worth_prefetching(m, CLF_B) && (!m->copies_in_passing || rows >= 2 * STRIP_ROWS);
    m->strip = m->stages[CLF_A] && s->factor[CLF_A].step != 1 ? 2 * STRIP_ROWS
               : m->prefetches[CLF_A] || m->prefetches[CLF_B] || m->stages[CLF_A] || m->tail
                   ? STRIP_ROWS
                   : rows;
    m->line_pitch = clf_spread_pitch(m->depth);
    m->sum_pitch = clf_spread_pitch(columns);
    int64_t a = m->stages[CLF_A]
                    ? clf_min(rows, m->strip + m->cpu->kernels->outer.rows) * m->line_pitch
                    : 0;
    int64_t b = m->tail * m->line_pitch;
    if (m->stages[CLF_B])
        b += m->choice.inner ? columns * m->line_pitch
                             : clf_ceil_div(columns, panel) * clf_spread_pitch(m->depth * panel);
    m->a_bytes = a * clf_dtype_size(m->kernel->operand);
    m->b_bytes = b * clf_dtype_size(m->kernel->operand);
    m->sum_floats = m->stages_sums ? rows * m->sum_pitch : 0;
}

void clf_matrix_init(clf_matrix *m, const clf_cpu *cpu, const clf_matrix_shape *shape,
                     clf_matrix_choice choice) {
    m->cpu = cpu;
    m->shape = *shape;
    m->choice = choice;
    m->kernel = choice.inner ? &cpu->kernels->inner : &cpu->kernels->outer;
    m->tail = 0;
    m->parts = 1;
    m->copies_in_passing = false;
    if (choice.transposes) {
        m->shape.factor[CLF_A] = shape->factor[CLF_B];
        m->shape.factor[CLF_B] = shape->factor[CLF_A];
    }
    choose_copies(m);
    size_for_caches(m);
    if (choice.splits)
        split_sums(m);
    else
        share_out(m);
    lay_out(m);
}

size_t clf_matrix_workspace(const clf_matrix *m) {
    size_t partial_sums = m->parts > 1 ? (size_t)(m->items * m->parts * m->sum_floats) : 0;
    return clf_scratch_workspace(m->threads, clf_matrix_scratch_bytes(m)) +
           partial_sums * sizeof(float);
}
