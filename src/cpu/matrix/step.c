/* Stages a step's operands, lists the next one's to be fetched, and calls the kernels. */
#include "cpu/matrix/step.h"

#include "cpu/shared/cache_line.h"

enum { PAGE_BYTES = 4096, MOST_UPCOMING = 1536 };

typedef struct upcoming {
    const void *line[MOST_UPCOMING];
    int64_t count;
} upcoming;

static clf_piece part_of(const clf_factor *factor, clf_piece whole, int64_t start, int64_t count) {
    return (clf_piece){clf_element(factor->dtype, whole.first, start * factor->side.from), count,
                       whole.depth};
}

/* A few rows more make no strip of their own. */
static clf_piece strip_at(const clf_matrix *m, clf_piece a, int64_t row) {
    int64_t left = a.count - row;
    if (left == 0)
        return (clf_piece){0};
    return part_of(&m->shape.factor[CLF_A], a, row,
                   left < m->strip + m->cpu->kernels->outer.rows ? left : m->strip);
}

/* Lists share `part` of `parts` of a piece's lines, if it is dense one way or the other. A last
 * line that would need a fetch to itself is left to the processor. */
static void list_lines(const clf_matrix *m, upcoming *u, int f, clf_piece p, int64_t part,
                       int64_t parts) {
    const clf_factor *factor = &m->shape.factor[f];
    bool along_sum = factor->step == 1;
    if (p.count == 0 || (!along_sum && factor->side.from != 1))
        return;
    int64_t element = clf_dtype_size(factor->dtype);
    int64_t runs = along_sum ? p.count : p.depth;
    int64_t bytes = (along_sum ? p.depth : p.count) * element;
    int64_t pitch = (along_sum ? factor->side.from : factor->step) * element;
    int64_t fetch = clf_fetched_bytes(m->kernel);
    bool straddles = ((uintptr_t)p.first | (uintptr_t)pitch) % LINE_BYTES != 0;
    int64_t fetches = clf_ceil_div(bytes, fetch) + (straddles && fetch == LINE_BYTES);
    int64_t count = u->count;
    uintptr_t page = 0;
    for (int64_t i = runs * part / parts, end = runs * (part + 1) / parts; i < end; i++) {
        const char *first = (const char *)p.first + i * pitch;
        if (count + fetches > MOST_UPCOMING)
            break;
        for (int64_t j = 0; j < fetches; j++)
            u->line[count++] = first + j * fetch;
        /* Pages are looked up now, together. In the kernel each would stall it. */
        const char *last = first + bytes - 1;
        if ((uintptr_t)first / PAGE_BYTES != page)
            __builtin_prefetch(first, 0, 2);
        page = (uintptr_t)last / PAGE_BYTES;
        if ((uintptr_t)first / PAGE_BYTES != page)
            __builtin_prefetch(last, 0, 2);
    }
    u->count = count;
}

/* As lines along the sum. */
static void stage_lines(const clf_matrix *m, const clf_factor *factor, clf_piece p, float *buffer) {
    clf_copy copy;
    copy.count = 0;
    clf_copy_add(&copy, (clf_dim){p.depth, factor->step, 1, 0, 0});
    clf_copy_add(&copy, (clf_dim){p.count, factor->side.from, m->line_pitch, 0, 0});
    clf_copy_stage(m->cpu->kernels, &copy, factor->dtype, p.first, buffer);
}

/* Panels an odd number of lines apart do not evict one another while they are filled. */
static int64_t panel_pitch(const clf_matrix *m) {
    return clf_spread_pitch(m->depth * m->cpu->kernels->outer.columns);
}

static void stage_panels(const clf_matrix *m, clf_piece p, float *buffer) {
    const clf_factor *factor = &m->shape.factor[CLF_B];
    int64_t panel = m->cpu->kernels->outer.columns;
    for (int64_t done = 0; done < p.count;) {
        int64_t width = clf_min(p.count - done, panel);
        int64_t panels = (p.count - done) / width;
        clf_copy copy;
        copy.count = 0;
        clf_copy_add(&copy, (clf_dim){width, factor->side.from, 1, 0, 0});
        clf_copy_add(&copy, (clf_dim){p.depth, factor->step, panel, 0, 0});
        clf_copy_add(&copy, (clf_dim){panels, width * factor->side.from, panel_pitch(m), 0, 0});
        clf_copy_stage(m->cpu->kernels, &copy, factor->dtype, part_of(factor, p, done, 0).first,
                       buffer + done / panel * panel_pitch(m));
        done += panels * width;
    }
}

/* One step's products: `wide` goes to the outer kernel, and `thin`, after it, to the inner one. */
typedef struct products {
    clf_matrices wide, thin;
    clf_lifted_operand lifted;
    clf_piece uncopied; /* whole panels of b that the first rows will copy as they go */
} products;

static void fetch_b(const clf_matrix *m, clf_piece b, int64_t rows, bool is_fresh, float *lines,
                    products *p) {
    const clf_factor *factor = &m->shape.factor[CLF_B];
    float *panels = lines + m->tail * m->line_pitch;
    clf_piece thin = part_of(factor, b, p->wide.columns, p->thin.columns);
    bool stages_thin = m->stages[CLF_B] || m->tail > 0;
    int64_t panel = m->cpu->kernels->outer.columns;
    int64_t later = is_fresh && m->copies_in_passing && p->lifted == CLF_LIFTS_NEITHER &&
                            rows > m->cpu->kernels->outer.rows
                        ? p->wide.columns & -panel
                        : 0;
    p->uncopied = part_of(factor, b, 0, later);
    if (is_fresh && m->stages[CLF_B])
        stage_panels(m, part_of(factor, b, later, p->wide.columns - later),
                     panels + later / panel * panel_pitch(m));
    if (is_fresh && stages_thin && thin.count > 0)
        stage_lines(m, factor, thin, lines);
    p->wide.b = m->stages[CLF_B] ? panels : b.first;
    p->wide.b_step = m->stages[CLF_B] ? m->cpu->kernels->outer.columns : factor->step;
    p->wide.column_pitch = m->stages[CLF_B] ? panel_pitch(m) : m->cpu->kernels->outer.columns;
    p->thin.b = stages_thin ? lines : thin.first;
    p->thin.column_pitch = stages_thin ? m->line_pitch : factor->side.from;
}

static clf_matrices products_into(const clf_matrix *m, const clf_matrix_block *b, int64_t step) {
    const clf_factor *factor = m->shape.factor;
    const clf_epilogue *epilogue = &m->shape.epilogue;
    clf_matrices p = {.a_row = m->stages[CLF_A] ? m->line_pitch : factor[CLF_A].side.from,
                      .a_step = m->stages[CLF_A] ? 1 : factor[CLF_A].step,
                      .c_row = m->sum_pitch,
                      .c_column = 1,
                      .alpha = 1,
                      .beta = step > b->first_step,
                      .c = b->sums};
    if (m->stages_sums)
        return p;
    p.c = b->output.out;
    p.c_row = factor[CLF_A].side.to;
    p.c_column = factor[CLF_B].side.to;
    p.alpha = epilogue->alpha;
    p.beta = step > 0 ? 1 : epilogue->beta;
    if (step + 1 == m->steps) {
        p.bias = b->output.bias;
        p.bias_by_row = factor[CLF_A].side.bias != 0;
        p.clamps = epilogue->activation != CLF_ACTIVATION_NONE;
        p.bounds = clf_bounds_of(epilogue);
    }
    return p;
}

static void multiply_strip(const clf_matrix *m, const products *all, clf_matrices *p,
                           const float *a, int64_t rows) {
    if (p->columns == 0)
        return;
    p->a = a;
    p->rows = rows;
    const clf_kernels *kernels = m->cpu->kernels;
    clf_matrix_multiply(kernels, p == &all->thin ? &kernels->inner : &kernels->outer, p,
                        all->lifted);
    p->c += rows * p->c_row;
    if (p->bias && p->bias_by_row)
        p->bias += rows;
}

/* Does the first rows of the wide product, and fills the panels meanwhile. */
static void multiply_and_copy(const clf_matrix *m, products *p, const float *a) {
    int64_t done = p->uncopied.count;
    clf_matrices whole = p->wide;
    whole.copy = (float *)p->wide.b;
    whole.copy_pitch = p->wide.column_pitch;
    whole.b = p->uncopied.first;
    whole.b_step = m->shape.factor[CLF_B].step;
    whole.column_pitch = m->cpu->kernels->outer.columns;
    whole.columns = done;
    multiply_strip(m, p, &whole, a, m->cpu->kernels->outer.rows);
    clf_matrices rest = p->wide;
    rest.columns -= done;
    rest.b += done / m->cpu->kernels->outer.columns * rest.column_pitch;
    rest.c += done;
    if (rest.bias && !rest.bias_by_row)
        rest.bias += done;
    multiply_strip(m, p, &rest, a, m->cpu->kernels->outer.rows);
    p->wide.c = whole.c;
    p->wide.bias = whole.bias;
}

void clf_matrix_take_step(const clf_matrix *m, const clf_matrix_block *b, int64_t step,
                          const clf_piece next[2], void *scratch) {
    const clf_factor *factor = m->shape.factor;
    clf_piece a = clf_piece_at(m, b, CLF_A, step);
    clf_piece columns = clf_piece_at(m, b, CLF_B, step);
    products p;
    p.lifted = b->lifted;
    p.wide = products_into(m, b, step);
    p.wide.depth = a.depth;
    p.wide.fetches_c = m->prefetches_c;
    p.thin = p.wide;
    bool is_last = b->first_column + columns.count == factor[CLF_B].side.size;
    p.thin.columns = m->choice.inner ? columns.count : is_last ? m->tail : 0;
    p.wide.columns = columns.count - p.thin.columns;
    p.thin.c += p.wide.columns * p.thin.c_column;
    if (p.thin.bias && !p.thin.bias_by_row)
        p.thin.bias += p.wide.columns;
    char *own_b = (char *)scratch + m->a_bytes + (m->keeps_b ? step * m->step_b_bytes : 0);
    fetch_b(m, columns, a.count, !b->has_b, (float *)own_b, &p);

    upcoming lines;
    int64_t strips = clf_matrix_prefetches(m)
                         ? clf_max((a.count - m->cpu->kernels->outer.rows) / m->strip + 1, 1)
                         : 1;
    for (int64_t row = 0, index = 0; row < a.count; index++) {
        clf_piece strip = strip_at(m, a, row);
        row += strip.count;
        if (m->stages[CLF_A])
            stage_lines(m, &factor[CLF_A], strip, scratch);
        if (clf_matrix_prefetches(m)) {
            lines.count = 0;
            if (m->prefetches[CLF_A])
                list_lines(m, &lines, CLF_A,
                           row < a.count ? strip_at(m, a, row) : strip_at(m, next[CLF_A], 0), 0, 1);
            if (m->prefetches[CLF_B])
                list_lines(m, &lines, CLF_B, next[CLF_B], index, strips);
            p.wide.upcoming = lines.line;
            p.wide.upcoming_count = lines.count;
        }
        const float *rows = m->stages[CLF_A] ? scratch : strip.first;
        int64_t done = index == 0 && p.uncopied.count > 0 ? m->cpu->kernels->outer.rows : 0;
        if (done)
            multiply_and_copy(m, &p, rows);
        multiply_strip(m, &p, &p.wide, rows + done * p.wide.a_row, strip.count - done);
        multiply_strip(m, &p, &p.thin, rows, strip.count);
    }
}
