/* Estimates a direct plan's time from its arithmetic and its traffic, and grows its blocks. */
#include "cpu/shared/cost.h"
#include "cpu/direct/direct.h"
#include "cpu/shared/blocking.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"
#include "cpu/shared/parts.h"

#define CLF_COSTS direct_costs
#define CLF_COSTS_FILE "cpu/direct/direct.costs"
#include "core/cost_table.h"

/* The most additions in a step. */
enum { DEEPEST = 1280 };

/* lanewise takes a part of a line at each step, and the rest must still be near on its next pass.
 */
enum { DEEPEST_LANEWISE = 200 };

/* How one tensor lies in memory. */
typedef struct access {
    int loop[CLF_DIMENSIONS]; /* innermost first */
    int64_t stride[CLF_LOOPS];
    double line_cycles;
} access;

typedef struct search {
    clf_direct *plan;
    const direct_costs *costs;
    access x, w, y;
    double useful[CLF_AXES];
} search;

/* The share of an axis's pairs of output and tap that fall inside x, from a sample of the taps. */
static double useful_along(const clf_problem *p, int axis) {
    int64_t samples = clf_min(p->filter[axis], 16);
    int64_t inside = 0;
    for (int64_t i = 0; i < samples; i++) {
        int64_t tap = (2 * i + 1) * p->filter[axis] / (2 * samples);
        clf_range range = clf_range_inside(tap * p->dilation[axis] - p->pad[axis], p->stride[axis],
                                           p->out[axis], p->in[axis]);
        inside += range.end - range.begin;
    }
    return (double)inside / (double)samples / (double)p->out[axis];
}

double clf_nest_useful_share(const clf_nest *nest) {
    const clf_problem *p = &nest->problem;
    return useful_along(p, 0) * useful_along(p, 1) * useful_along(p, 2);
}

static access access_of(const clf_direct *t, clf_role role, int outer, int channel, int axes) {
    clf_view view = clf_problem_view(&t->nest.problem, role);
    access a = {.loop = {outer, CLF_G, channel, axes, axes + 1, axes + 2}};
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        a.stride[a.loop[i]] = view.stride[i];
    clf_order_loops(a.loop, CLF_DIMENSIONS, a.stride);
    int64_t bytes = clf_view_span(&view).count * clf_dtype_size(t->nest.problem.dtype);
    a.line_cycles = clf_line_cycles(t->cpu, (double)bytes);
    return a;
}

/* The length of the dense runs in a box of the tensor. */
static int64_t dense_run(const access *a, const int64_t *count) {
    int64_t run = 1;
    for (int i = 0; i < CLF_DIMENSIONS && clf_abs(a->stride[a->loop[i]]) == run; i++)
        run *= count[a->loop[i]];
    return run;
}

/* Whether a gradient takes a few narrow groups from pixels a large power of two apart. No
 * prefetcher follows such runs, and they fall into the same few sets of the caches. */
static bool has_aliased_groups(const clf_direct *t, const access *a, int64_t run) {
    enum { ALIASING_ELEMENTS = 128, SHORT_RUN = 32, NARROW_GROUP = 8 };
    int64_t pixel = t->nest.total[CLF_G] * a->stride[CLF_G];
    return t->nest.is_gradient && pixel % ALIASING_ELEMENTS == 0 && run <= SHORT_RUN &&
           run == t->size[CLF_G] * a->stride[CLF_G] && a->stride[CLF_G] <= NARROW_GROUP;
}

/* Moving a box between the tensor and a buffer whose innermost loop is `inner`, of `length`. */
static double move_cycles(const search *s, const access *a, const int64_t *count, int64_t elements,
                          int inner, int64_t length) {
    const clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    int64_t across = inner == a->loop[0] ? 0 : length;
    int64_t run = dense_run(a, count);
    double cycles =
        clf_move_cycles(t->cpu, t->nest.problem.dtype, a->line_cycles, elements, run, across);
    /* Narrow groups with channels last fill few lanes of each square that is transposed. */
    int64_t width = clf_abs(a->stride[inner]);
    int64_t lanes = t->cpu->kernels->lanes;
    if (across > 1 && inner == CLF_G && width > 1 && width < clf_min(lanes, run))
        cycles +=
            (double)elements *
            clf_fmin(c->most_idle_lanes, c->idle_lane * (double)(lanes - width) / (double)width);
    if (has_aliased_groups(t, a, run))
        cycles += (double)elements / (double)run * c->aliased_run *
                  (a->line_cycles - clf_line_cycles(t->cpu, 0));
    return cycles;
}

/* Filling the window's rows with every few elements of x's. */
static double gather_cycles(const search *s, int64_t elements) {
    const clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    const clf_problem *p = &t->nest.problem;
    const clf_window_axis *a = &t->window.axis[2];
    double bytes = (double)(clf_abs(a->step * p->x.axis[2]) * clf_dtype_size(p->dtype));
    double lines = bytes / LINE_BYTES / (double)a->runs;
    /* At stride 4, all four runs come from one reading of whole vectors. */
    bool deals = p->dtype == CLF_FLOAT32 && a->step * p->x.axis[2] == 4 && a->runs == 4 &&
                 a->length >= t->cpu->kernels->lanes;
    return (double)elements * ((deals ? c->dealt_element : c->gathered_element) +
                               lines * s->x.line_cycles + c->gathered_row / (double)a->length);
}

static double window_cycles(const search *s, double arithmetic) {
    const clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    int64_t count[CLF_LOOPS];
    int64_t elements = t->size[CLF_N] * t->size[CLF_G] * t->size[CLF_C];
    int64_t runs = 1;
    memcpy(count, t->size, sizeof count);
    for (int axis = 0; axis < CLF_AXES; axis++) {
        const clf_window_axis *a = &t->window.axis[axis];
        int64_t length = clf_min(a->length, t->nest.problem.in[axis]);
        count[CLF_O + axis] =
            a->step == 1 || a->step * t->nest.problem.x.axis[axis] == 2 ? length : 1;
        elements *= length * a->runs;
        /* Padding in the window breaks the run, even where x goes on. */
        for (int outer = 0; outer < axis && a->length > length; outer++)
            count[CLF_O + outer] = 1;
        runs *= clf_min(a->runs, 4);
    }
    int inner = t->window_order.loop[0];
    inner = inner < CLF_T ? inner : inner - CLF_T + CLF_O;
    bool is_axis = inner >= CLF_O && inner < CLF_C;
    double cycles = move_cycles(s, &s->x, count, elements, inner,
                                is_axis ? t->window.axis[inner - CLF_O].length : count[inner]);
    /* Every other element takes twice the lines, unless another run has the rest. */
    if (t->window.axis[2].step * t->nest.problem.x.axis[2] == 2)
        cycles *= t->window.axis[2].runs > 1 ? c->every_other_twice : c->every_other;
    else if (inner == CLF_O + 2 && count[inner] == 1 && s->x.loop[0] == inner)
        cycles = clf_fmin(cycles, gather_cycles(s, elements));
    if (t->size[CLF_C] & (t->terms - 1)) /* each pixel is then copied on its own */
        cycles += c->padded_pixel * (double)elements / (double)t->size[CLF_C];
    if (t->reads_in_place) /* mostly hidden behind the arithmetic, if there is enough */
        return clf_fmax(cycles / c->reading_hidden, c->read_in_place * cycles - arithmetic);
    return cycles + c->window_run * (double)runs;
}

static double weight_cycles(const search *s, int64_t uses) {
    const clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    bool stay = t->steps == 1 && t->size[CLF_K] == t->nest.total[CLF_K] && !t->choice.clips;
    double cycles = c->packed_weights * s->w.line_cycles * (double)t->weight_elements / LINE_FLOATS;
    if (!t->nest.problem.packed) {
        int64_t elements = t->size[CLF_G] * t->size[CLF_K];
        for (int loop = CLF_C; loop < CLF_LOOPS; loop++)
            elements *= t->size[loop];
        int inner = t->vector_loop == t->column_loop ? t->column_loop : t->sum_loops[0];
        cycles = move_cycles(s, &s->w, t->size, elements, inner, t->size[inner]) +
                 c->staged_weight * (double)t->weight_elements;
        if (t->terms > 1) /* they are written a few at a time */
            cycles += c->narrow_weight * (double)elements;
        /* Channels are parted from their taps in squares, of which few taps fill little. */
        double taps = (double)clf_volume(t->size + CLF_T);
        if (inner == CLF_C && clf_abs(t->nest.w[CLF_C]) > 1)
            cycles += c->parted_weight * (double)elements *
                      clf_fmax(t->cpu->kernels->lanes / taps - 1, 0);
    }
    return stay ? cycles / clf_fmax(1, (double)uses / t->cpu->device.threads) : cycles;
}

/* Weights that are read in place arrive less smoothly than packed ones. So do inputs with a line
 * for each channel, once those lines outgrow the nearest cache. A tile one vector wide has a load
 * for every multiplication, and does not keep up with them. */
static double gemm_penalty(const clf_direct *t, const direct_costs *c) {
    enum { NEAR_LINES = 192 };
    if (t->size[CLF_K] <= t->cpu->kernels->lanes)
        return c->one_vector_wide;
    if (t->nest.is_exchanged)
        return c->exchanged;
    int64_t lines = t->size[CLF_C] * t->size[CLF_T] * t->size[CLF_T + 1];
    return clf_abs(t->window.map[CLF_C].pitch) >= LINE_FLOATS && lines > NEAR_LINES ? c->far_inputs
                                                                                    : 1;
}

/* For one multiplication. Each loads a vector of x, which only a depthwise layer's neighbouring
 * taps leave in the nearest cache. */
static double lanewise_cycles(const clf_direct *t, const direct_costs *c) {
    enum { LEVEL1_FLOATS = 8192 };
    bool is_near =
        t->size[t->nest.is_gradient ? CLF_N : CLF_C] == 1 || t->window_elements <= LEVEL1_FLOATS;
    return (is_near ? c->lanewise_near : c->lanewise_far) * t->cpu->fma_cycles;
}

static double kernel_cycles(const clf_direct *t, const direct_costs *c) {
    double fma = t->cpu->fma_cycles;
    int64_t lanes = t->cpu->kernels->lanes;
    int64_t columns = t->size[t->column_loop];
    int64_t length = t->size[t->vector_loop];
    if (t->spanned_loops == 2)
        length += (t->size[CLF_O + 1] - 1) * t->sum_map[CLF_O + 1].pitch;
    double vectors = (double)clf_ceil_div(length, lanes);
    double rows = (double)t->rows;
    double depth = (double)t->depth;
    double passes = (double)clf_ceil_div(columns, t->kernel->rows);
    switch (t->choice.form) {
    case CLF_FORM_GEMM:
        return clf_gemm_cycles(t->cpu, t->rows, columns, t->depth) * gemm_penalty(t, c);
    case CLF_FORM_NARROW:
        return clf_gemm_cycles(t->cpu, t->rows, columns * t->terms, t->depth);
    case CLF_FORM_LANEWISE:
        return vectors * (clf_fmax(lanewise_cycles(t, c) * rows, CLF_FMA_LATENCY) * depth +
                          c->lanewise_store * rows + c->lanewise_vector) +
               c->lanewise_row * rows;
    case CLF_FORM_PLANAR:
        return rows * (depth * clf_fmax(vectors * fma *
                                                (c->planar_product * (double)columns +
                                                 c->planar_load * passes) +
                                            c->planar_step * passes,
                                        CLF_FMA_LATENCY * passes) +
                       c->planar_store * vectors * (double)columns + c->planar_pass * passes);
    default:
        return depth * ((vectors + c->dot_run) *
                        clf_fmax(fma * (rows + 1) * ((double)columns + 1), CLF_FMA_LATENCY)) +
               c->dot_result * rows * (double)columns;
    }
}

/* The share of a step that clipping leaves. */
static double clipped_share(const search *s) {
    const clf_direct *t = s->plan;
    const clf_problem *p = &t->nest.problem;
    double share = 1;
    for (int axis = 0; axis < CLF_AXES && t->choice.clips; axis++) {
        double spread = (double)((t->size[CLF_T + axis] - 1) * p->dilation[axis]);
        if (t->vector_loop == CLF_O + axis)
            spread = 1e18;
        if (!p->packed)
            spread = clf_fmin(spread, (double)((t->size[CLF_O + axis] - 1) * p->stride[axis]));
        share *= clf_fmin(1, s->useful[axis] * (1 + spread / (double)p->in[axis]));
    }
    return share;
}

/* For each float of the window. It is cleared afresh when a step's taps meet other padding than
 * the last step's. */
static double clearing_cycles(const search *s) {
    const clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    double padding = 0;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        int64_t taps = t->size[CLF_T + axis];
        bool is_clipped_away = t->choice.clips && taps == 1 && t->vector_loop != CLF_O + axis;
        if (taps < t->nest.total[CLF_T + axis] && !is_clipped_away)
            padding += 1 - s->useful[axis];
    }
    return c->window_float + c->cleared_float * clf_fmin(1, 2 * padding);
}

static double finish_cycles(const search *s) {
    const clf_direct *t = s->plan;
    int64_t elements = 1;
    for (int loop = 0; loop < CLF_C; loop++)
        elements *= t->size[loop];
    int inner = t->choice.form == CLF_FORM_DOT ? CLF_K : t->vector_loop;
    double cycles = move_cycles(s, &s->y, t->size, elements, inner, t->size[inner]);
    return (t->writes_in_place ? cycles * s->costs->written_in_place : cycles) +
           clf_sharing_cycles(t->cpu, t->items, elements / dense_run(&s->y, t->size));
}

/* A gradient's operand that meets few rows or columns sets the pace by its traffic. Its lines as
 * they come from the tensor must then find room beside their staged copy. */
static int64_t streamed_elements(const clf_direct *t) {
    enum { FEW_ROWS = 128 };
    const int64_t *total = t->nest.total;
    if (!t->nest.is_gradient || !clf_direct_broadcasts(t))
        return 0;
    /* Narrower layers lose more by short runs than they gain. */
    bool few_columns = total[CLF_K] >= 16 && total[CLF_K] <= 32;
    return (total[CLF_N] * clf_volume(total + CLF_O) <= FEW_ROWS ? t->weight_elements : 0) +
           (few_columns && !t->reads_in_place ? t->window_elements : 0);
}

static bool fits(const clf_direct *t) {
    int64_t bytes =
        t->table_entries * (int64_t)sizeof(int32_t) +
        clf_direct_bytes(t, t->weight_elements + t->window_elements + streamed_elements(t));
    bytes += t->writes_in_place && t->steps == 1 ? 0 : t->sum_floats * FLOAT_BYTES;
    if (t->choice.on_stack && clf_direct_scratch_bytes(t) > CLF_STACK_SCRATCH_BYTES)
        return false;
    return t->chain <= CLF_DEEPEST &&
           t->depth * clf_direct_step_additions(t) <=
               (t->choice.form == CLF_FORM_LANEWISE ? DEEPEST_LANEWISE : DEEPEST) &&
           bytes * 100 <= t->cpu->level2_bytes * t->choice.cache_share;
}

/* With too few items for the threads, splits their sums. */
static void schedule(clf_direct *t, const direct_costs *costs, double summing, double finishing,
                     double fill) {
    enum { MOST_PARTS = 8 }; /* for each thread */
    double item = summing + finishing;
    clf_thread_schedule best = clf_schedule_items(t->cpu, t->items, item * fill, item);
    int64_t threads = t->cpu->device.threads;
    int64_t even =
        t->items < 2 * threads && !t->choice.on_stack ? threads / clf_gcd(threads, t->items) : 0;
    for (int64_t wanted = clf_max(even, 2); even && wanted < 2 * t->steps; wanted *= 2) {
        int64_t splits = clf_min(t->steps, wanted);
        if (t->items * splits > MOST_PARTS * threads)
            break;
        double part = summing / (double)t->steps,
               own = clf_adding_cycles(t->cpu, t->sum_floats, 1) * costs->written_part;
        clf_thread_schedule split = clf_schedule_items(
            t->cpu, t->items * splits, part * fill * (double)t->steps / (double)splits + own,
            part * (double)clf_ceil_div(t->steps, splits) + own);
        split.cycles += clf_joining_cycles(t->cpu, t->items, splits, t->sum_floats, finishing);
        if (split.cycles < best.cycles) {
            best = split;
            t->splits = splits;
        }
    }
    t->threads = best.threads;
    t->cycles = best.cycles;
}

static double estimate(void *data, const int64_t size[CLF_LOOPS]) {
    const search *s = data;
    clf_direct *t = s->plan;
    const direct_costs *c = s->costs;
    t->splits = 1;
    clf_direct_resize(t, size);
    if (!fits(t))
        return -1;
    clf_fill fill = clf_fill_of(t->nest.total, size, t->vector_loop == CLF_K ? t->kernel->unit : 1);
    int64_t uses = t->items / clf_ceil_div(t->nest.total[CLF_G], size[CLF_G]);
    double share = clipped_share(s);
    double products =
        share * ((kernel_cycles(t, c) + c->call) * (double)size[t->outer_loop] +
                 (t->writes_in_place && t->steps > 1 ? c->summed_float_in_place : c->summed_float) *
                     (double)t->sum_floats);
    double window =
        share * (window_cycles(s, products) + c->table_entry * (double)t->table_entries);
    if (!t->reads_in_place) /* all of the window is cleared, however little clipping leaves */
        window += clf_fmin(1, c->clipped_clearing * share) * clearing_cycles(s) *
                  (double)t->window.floats;
    /* However much is clipped, some block of pixels reads each weight. */
    double once = (double)clf_ceil_div(t->nest.total[CLF_K], size[CLF_K]) / (double)uses;
    double weights =
        clf_fmin(1, clf_fmax(c->clipped_weights * share, once)) * weight_cycles(s, uses);
    double longest = c->step + fill.sums * (products + window + weights);
    double mean = c->step + fill.sums * (fill.rows * (fill.columns * products + window) +
                                         fill.columns * weights);
    schedule(t, c, longest * (double)t->steps, c->item + finish_cycles(s), mean / longest);
    return t->cycles;
}

void clf_direct_search(clf_direct *t) {
    search s = {t,
                direct_costs_of(&t->cpu->device),
                access_of(t, CLF_X, CLF_N, CLF_C, CLF_O),
                access_of(t, CLF_W, CLF_K, CLF_C, CLF_T),
                access_of(t, CLF_Y, CLF_N, CLF_K, CLF_O),
                {1, 1, 1}};
    clf_blocking blocking = {.total = t->nest.total,
                             .estimate = estimate,
                             .data = &s,
                             .threads = t->cpu->device.threads};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        if (clf_axis_is_padded(&t->nest.problem, axis))
            s.useful[axis] = useful_along(&t->nest.problem, axis);
        if (!t->choice.clips && (axis == CLF_AXES - 1 || t->nest.total[CLF_T + axis] <= 5))
            blocking.least[CLF_T + axis] = 3;
    }
    blocking.least[CLF_O + 2] = t->cpu->kernels->gemm.rows;
    blocking.least[CLF_C] = 4;
    blocking.unit[CLF_C] = t->terms;
    blocking.unit[t->vector_loop] = blocking.least[t->vector_loop] = 16;
    int64_t size[CLF_LOOPS];
    clf_grow_blocks(&blocking, size);
    clf_direct_resize(t, size); /* split sums are not written in place */
}
