/* Cuts a batch of matrix products into items for the threads. Unplanned products pay for this at
 * every call, so its estimate is rougher than cost.c's. */
#include "cpu/matrix/costs.h"
#include "cpu/matrix/matrix.h"

enum { MOST_ROUNDS = 12, MOST_PARTS = 8 }; /* for each thread */

/* A part's sums take about as long to write and to add as a tenth of so many terms. */
enum { SHORTEST_PART = 256 };

enum { FARTHEST_CORE = 16 };

typedef struct sharing {
    clf_matrix *plan;
    const matrix_costs *costs;
    int64_t rows, columns, batch, threads, most_rounds;
    double arithmetic; /* of the whole */
    double best;
} sharing;

static double product_cycles(const clf_matrix *m, int64_t rows, int64_t columns) {
    int64_t lanes = m->cpu->kernels->lanes;
    int64_t padded = m->choice.inner ? columns : (columns + lanes - 1) & -lanes;
    return (double)rows * (double)padded * (double)(m->shape.depth + 4) * m->cpu->fma_cycles /
           (double)lanes;
}

/* Bringing in one row of a, or one column of b. */
static double line_cycles(const sharing *s, int f) {
    return (s->plan->stages[f] ? s->costs->staged_float : s->costs->read_float) *
           (double)s->plan->shape.depth;
}

/* A thread goes down a strip of columns and then on to the next, and may then help with another's.
 */
static double fetching_cycles(const sharing *s, int64_t height, int64_t width, int64_t strips,
                              double rounds) {
    const clf_matrix *m = s->plan;
    double rows = (double)height * rounds, visits = rounds;
    if (!m->stages[CLF_A] && !m->shape.factor[CLF_A].batch[0] && !m->shape.factor[CLF_A].batch[1])
        rows = clf_fmin(rows, (double)s->rows);
    if (clf_matrix_can_keep(m, width))
        visits = clf_fmin(rounds, (double)strips / (double)s->threads + s->costs->further_strips);
    return rows * line_cycles(s, CLF_A) + visits * (double)width * line_cycles(s, CLF_B);
}

static void try_blocks(sharing *s, int64_t height, int64_t width) {
    clf_matrix *m = s->plan;
    const matrix_costs *c = s->costs;
    int64_t strips = s->batch * clf_ceil_div(s->columns, width);
    int64_t items = strips * clf_ceil_div(s->rows, height);
    double rounds = clf_fmax(1, (double)items / (double)s->threads);
    double rest = c->item + (c->step + clf_matrix_run_cycles(m)) * (double)m->steps +
                  c->shared_item + fetching_cycles(s, height, width, strips, rounds) / rounds;
    if (width < s->columns)
        rest += (double)height *
                (m->shape.factor[CLF_A].side.to % LINE_FLOATS ? c->shared_row : c->cut_row);
    double narrow = clf_matrix_narrowness(m, width);
    double item = narrow * product_cycles(m, height, width) + rest;
    double cycles =
        clf_schedule_items(m->cpu, items, narrow * s->arithmetic / (double)items + rest, item)
            .cycles +
        clf_matrix_waiting_cycles(m, width);
    if (cycles < s->best) {
        s->best = cycles;
        m->size[CLF_A] = height;
        m->size[CLF_B] = width;
    }
}

static void try_width(sharing *s, int64_t width, int64_t fewest) {
    const clf_matrix *m = s->plan;
    int64_t strips = s->batch * clf_ceil_div(s->columns, width);
    for (int64_t rounds = 1, before = 0; rounds <= s->most_rounds; rounds += 1 + rounds / 3) {
        int64_t down = clf_max(rounds * s->threads / strips, fewest);
        int64_t unit = m->stages[CLF_A] && m->shape.factor[CLF_A].step != 1 ? LINE_FLOATS
                       : rounds > 1 || m->choice.inner                      ? m->kernel->rows
                                                                            : 2;
        int64_t height = clf_matrix_even_size(s->rows, clf_ceil_div(s->rows, down), unit);
        if (height != before)
            try_blocks(s, height, width);
        before = height;
    }
}

/* Starting threads takes longer where there are many, since their cores lie further apart. */
static void count_threads(sharing *s) {
    const clf_device *device = &s->plan->cpu->device;
    const matrix_costs *c = s->costs;
    double work = s->arithmetic + (double)s->batch * ((double)s->rows * line_cycles(s, CLF_A) +
                                                      (double)s->columns * line_cycles(s, CLF_B));
    double least =
        c->least_shared + c->least_for_a_core * (double)clf_min(device->threads, FARTHEST_CORE);
    s->threads =
        work < least ? 1 : (int64_t)clf_fmax(1, clf_fmin(work / c->least_item, device->threads));
    s->most_rounds =
        (int64_t)clf_fmax(1, clf_fmin(work / c->least_round / device->threads, MOST_ROUNDS));
}

void clf_matrix_share_blocks(clf_matrix *m) {
    sharing s = {m,
                 matrix_costs_of(&m->cpu->device),
                 m->shape.factor[CLF_A].side.size,
                 clf_matrix_cut_columns(m),
                 clf_matrix_batch(&m->shape),
                 .best = __builtin_inf()};
    s.arithmetic = (double)s.batch * product_cycles(m, s.rows, s.columns);
    count_threads(&s);
    m->threads = (int)s.threads;
    if (s.threads == 1)
        return;
    int64_t fewest = clf_ceil_div(s.rows, m->size[CLF_A]);
    int64_t panel = m->choice.inner ? 1 : m->kernel->columns, width = m->size[CLF_B];
    for (int64_t across = clf_ceil_div(s.columns, width);;) {
        try_width(&s, width, fewest);
        if (width <= panel || across >= s.most_rounds * s.threads)
            break;
        across += 1 + across / 3;
        width = clf_min(clf_round_up(clf_ceil_div(s.columns, across), panel),
                        (width - 1) / panel * panel);
    }
    if (width <= panel && width > 2 * LINE_FLOATS && !m->choice.inner)
        try_width(&s, 2 * LINE_FLOATS, fewest);
}

void clf_matrix_split_sums(clf_matrix *m) {
    const clf_matrix_shape *s = &m->shape;
    int64_t items = clf_matrix_batch(s) * clf_ceil_div(s->factor[CLF_A].side.size, m->size[CLF_A]) *
                    clf_ceil_div(clf_matrix_cut_columns(m), m->size[CLF_B]);
    int64_t threads = m->cpu->device.threads;
    int64_t most = clf_ceil_div(MOST_PARTS * threads, items);
    int64_t parts = clf_min(threads / clf_gcd(threads, items), most);
    while (2 * parts <= most && 2 * parts * SHORTEST_PART <= s->depth)
        parts *= 2;
    m->parts = clf_min(parts, m->steps);
    m->threads = (int)clf_min(threads, items * m->parts);
}
