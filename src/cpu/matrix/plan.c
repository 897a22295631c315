/* Chooses the kernel, copies and blocks of a batch of matrix products. It is all closed rules,
 * since unplanned products pay for it at every call. */
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"

enum { LEVEL1_FLOATS = 8192 };
enum { FEW_THREADS = 4 };
enum { STRIP_ROWS = 24, FEW_ROWS = 16, MANY_ROWS = 192, MANY_COLUMNS = 192 };
enum { TALL = 16 }; /* rows for each column */

/* With more rows, b is read often enough to repay a copy. The second is for a b that streams. */
enum { MOST_ROWS_IN_PLACE = 8, MOST_STREAMING_ROWS = 12 };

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
    m->stages[CLF_A] = a->dtype != CLF_FLOAT32 || is_scattered;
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
    int64_t columns = clf_matrix_cut_columns(m);
    int64_t panel = m->cpu->kernels->outer.columns;
    int64_t level2 = m->cpu->level2_bytes / (int64_t)sizeof(float);
    int64_t b_step = clf_abs(s->factor[CLF_B].step);
    int64_t depth = 256;
    /* With few rows the next block comes soon, and needs room beside this one. */
    int64_t room = level2 / (rows > MANY_ROWS ? 2 : 4);
    if (m->choice.inner) {
        depth = m->stages[CLF_A] ? 512 : clf_min(4096, clf_matrix_deepest(m->cpu, true));
        if (m->choice.splits) /* into a few steps for each thread */
            depth = clf_min(depth, clf_max(s->depth / (4 * m->cpu->device.threads), 1024));
    } else if (!m->stages[CLF_B] && b_step > panel && b_step * s->depth > level2) {
        /* A large b in place is read a few rows at a time, as they compete for the cache's sets and
         * for the processor's prefetcher. A weight gradient's is one long run of short rows, and is
         * better fetched a step ahead. */
        bool is_one_run = m->choice.splits && b_step == columns && s->depth > TALL * columns;
        bool is_shallow = rows <= FEW_ROWS && !is_one_run;
        depth = rows <= 2 ? 32 : is_shallow ? 16 : 64;
        room = rows <= 2 ? level2 : is_shallow ? 4 * LEVEL1_FLOATS : level2 / 8;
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
    m->depth = clf_matrix_even_size(s->depth, depth, LINE_FLOATS);
    m->steps = count_blocks(s->depth, m->depth);
    m->chain = m->choice.inner ? clf_ceil_div(m->depth, m->kernel->unit) : m->depth;
    m->is_long_sum = clf_is_long_sum(m->chain, m->steps);
    m->stages_sums |= m->is_long_sum;
    m->size[CLF_B] = columns * m->depth <= room
                         ? columns
                         : clf_matrix_even_size(columns, clf_max(room / m->depth, panel), panel);
    int64_t width = clf_whole_lines(m->size[CLF_B]);
    m->size[CLF_A] =
        m->stages_sums && rows * width > level2
            ? clf_matrix_even_size(rows, clf_max(level2 / width, STRIP_ROWS), STRIP_ROWS)
            : rows;
}

/* With many threads, most of even a smaller tensor lies in other cores' caches. */
static bool is_far(const clf_matrix *m, double floats) {
    return floats * FLOAT_BYTES >
           (double)m->cpu->level2_bytes * (m->threads > FEW_THREADS ? 0.25 : 0.6);
}

static bool is_worth_prefetching(const clf_matrix *m, int f) {
    enum { SHALLOWEST = 48, NARROWEST = 32 }; /* a smaller block has too few steps to fetch in */
    double floats = (double)m->shape.factor[f].side.size * (double)m->shape.depth;
    floats *= m->shape.factor[f].batch[0] ? (double)clf_matrix_batch(&m->shape) : 1;
    int64_t panel = m->cpu->kernels->outer.columns;
    return !m->choice.inner && m->size[CLF_B] >= clf_min(2 * panel, NARROWEST) &&
           m->size[CLF_A] > 2 && m->depth >= SHALLOWEST && is_far(m, floats);
}

/* Rows whole pages apart share the sets of the nearest cache, and cannot stay in it for the next
 * panel. */
static bool a_evicts_itself(const clf_matrix *m) {
    const clf_dim *rows = &m->shape.factor[CLF_A].side;
    return !m->choice.inner && rows->from % PAGE_FLOATS == 0 && rows->size > FEW_ROWS &&
           m->size[CLF_B] >= MANY_COLUMNS && m->shape.depth >= MANY_COLUMNS;
}

static void lay_out(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t panel = m->cpu->kernels->outer.columns;
    int64_t rows = m->size[CLF_A];
    int64_t columns = m->size[CLF_B];
    m->blocks[CLF_A] = count_blocks(s->factor[CLF_A].side.size, rows);
    m->blocks[CLF_B] = count_blocks(clf_matrix_cut_columns(m), columns);
    m->stages[CLF_A] |= a_evicts_itself(m);
    m->items = clf_matrix_batch(s) * m->blocks[CLF_A] * m->blocks[CLF_B];
    m->prefetches[CLF_A] = is_worth_prefetching(m, CLF_A);
    m->prefetches[CLF_B] =
        is_worth_prefetching(m, CLF_B) &&
        (!m->copies_in_passing || rows >= 2 * STRIP_ROWS || m->threads > FEW_THREADS);
    double results = (double)m->items * (double)rows * (double)columns;
    m->prefetches_c = clf_matrix_prefetches(m) ||
                      (m->threads > FEW_THREADS && !m->stages_sums && is_far(m, results));
    m->merges = m->blocks[CLF_A] > 1 && !m->stages_sums;
    m->strip = m->stages[CLF_A] && s->factor[CLF_A].step != 1 ? 2 * STRIP_ROWS
               : clf_matrix_prefetches(m) || m->stages[CLF_A] || m->tail
                   ? STRIP_ROWS
                   : s->factor[CLF_A].side.size;
    m->line_pitch = clf_spread_pitch(m->depth);
    m->sum_pitch =
        clf_spread_pitch(columns + s->factor[CLF_B].side.size - clf_matrix_cut_columns(m));
    int64_t a = m->stages[CLF_A] ? clf_min(m->merges ? s->factor[CLF_A].side.size : rows,
                                           m->strip + m->cpu->kernels->outer.rows) *
                                       m->line_pitch
                                 : 0;
    int64_t b = m->tail * m->line_pitch;
    if (m->stages[CLF_B])
        b += m->choice.inner ? columns * m->line_pitch
                             : clf_ceil_div(columns, panel) * clf_spread_pitch(m->depth * panel);
    m->a_bytes = a * clf_dtype_size(m->kernel->operand);
    m->step_b_bytes = b * clf_dtype_size(m->kernel->operand);
    bool shares_b =
        m->blocks[CLF_A] > 1 || (m->blocks[CLF_B] == 1 && m->items > 1 &&
                                 s->factor[CLF_B].batch[0] == 0 && s->factor[CLF_B].batch[1] == 0);
    m->keeps_b = shares_b && m->parts == 1 && clf_matrix_can_keep(m, columns);
    m->b_bytes = m->step_b_bytes * (m->keeps_b ? m->steps : 1);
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
        clf_matrix_split_sums(m);
    else
        clf_matrix_share_blocks(m);
    lay_out(m);
}

size_t clf_matrix_workspace(const clf_matrix *m) {
    size_t partial_sums = m->parts > 1 ? (size_t)(m->items * m->parts * m->sum_floats) : 0;
    return clf_scratch_workspace(m->threads, clf_matrix_scratch_bytes(m)) +
           partial_sums * sizeof(float);
}
