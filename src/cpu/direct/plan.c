/* The order of a direct plan's loops, and the layout of its buffers. */
#include "cpu/direct/direct.h"

#include "base/arithmetic.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/parallel.h"

enum { MOST_STREAMS = 16, LAST_AXIS = CLF_AXES - 1 };

/* The longest sum loop, unless a shorter one fills the vectors and is dense in x. */
static int choose_dot_loop(const clf_nest *nest, int64_t lanes) {
    int best = CLF_C;
    int64_t best_score = 0;
    for (int loop = CLF_C; loop < CLF_LOOPS; loop++) {
        int64_t score = clf_min(nest->total[loop], 4 * lanes) * (nest->x[loop] == 1 ? 3 : 1) *
                        (nest->w[loop] == 1 && !nest->problem.packed ? 2 : 1);
        if (score > best_score) {
            best = loop;
            best_score = score;
        }
    }
    return best;
}

static void order_loops(clf_direct *t) {
    const clf_nest *nest = &t->nest;
    static const int rows[] = {CLF_O + 2, CLF_O + 1, CLF_O, CLF_N};
    static const int sums[] = {CLF_C, CLF_T + 2, CLF_T + 1, CLF_T};
    int64_t stride[CLF_LOOPS];
    for (int loop = 0; loop < CLF_LOOPS; loop++)
        stride[loop] = loop < CLF_C           ? nest->y[loop].to
                       : nest->problem.packed ? nest->x[loop]
                                              : nest->w[loop];
    memcpy(t->row_loops, rows, sizeof rows);
    memcpy(t->sum_loops, sums, sizeof sums);
    if (t->choice.form != CLF_FORM_PLANAR)
        clf_order_loops(t->row_loops, CLF_ROW_LOOPS, stride);
    if (t->choice.form == CLF_FORM_DOT)
        for (int loop = CLF_C; loop < CLF_LOOPS; loop++)
            stride[loop] = loop == t->vector_loop ? 1 : 2 * stride[loop];
    int kept = t->choice.form == CLF_FORM_NARROW;
    clf_order_loops(t->sum_loops + kept, CLF_SUM_LOOPS - kept, stride);

    /* Neighbouring items share the larger operand, so that it is fetched once. */
    int64_t pixels = nest->total[CLF_N] * clf_volume(nest->problem.in);
    bool keeps_x = pixels > nest->total[CLF_K] * clf_volume(nest->problem.filter);
    memcpy(t->item_loops + keeps_x, t->row_loops, sizeof rows);
    t->item_loops[keeps_x ? 0 : CLF_ROW_LOOPS] = CLF_K;
    t->item_loops[CLF_C - 1] = CLF_G;
}

static void order_window(clf_direct *t) {
    clf_window_order *order = &t->window_order;
    *order = clf_window_order_of(&t->nest);
    if (t->choice.form == CLF_FORM_PLANAR) {
        *order = (clf_window_order){
            {CLF_O + 2, CLF_O + 1, CLF_O, CLF_N, CLF_C, CLF_G}, {false, true, true}, 1};
    } else if (t->choice.form == CLF_FORM_NARROW) {
        clf_window_order_lead(order, CLF_C);
        order->inner_multiple = t->terms;
    } else if (t->choice.form != CLF_FORM_GEMM) {
        clf_window_order_lead(order, t->vector_loop);
        order->inner_multiple = t->vector_loop < CLF_T ? t->cpu->kernels->lanes : 1;
    }
}

/* Whether the kernel can use x as it is. */
static bool may_read_in_place(const clf_direct *t) {
    const clf_problem *p = &t->nest.problem;
    if (p->dtype != t->kernel->operand || t->choice.form == CLF_FORM_PLANAR)
        return false;
    if (t->choice.form == CLF_FORM_NARROW)
        return t->nest.x[CLF_C] == 1 && t->nest.total[CLF_C] % t->terms == 0;
    if (t->choice.form != CLF_FORM_GEMM)
        return t->nest.x[t->vector_loop] == 1;
    int first = 0;
    while (first + 1 < CLF_SUM_LOOPS && t->nest.total[t->sum_loops[first]] == 1)
        first++;
    return clf_abs(t->nest.x[t->sum_loops[first]]) <= LINE_FLOATS;
}

void clf_direct_init(clf_direct *t, const clf_cpu *cpu, const clf_nest *nest,
                     clf_direct_choice choice) {
    const clf_problem *p = &nest->problem;
    t->cpu = cpu;
    t->nest = *nest;
    t->choice = choice;
    t->column_loop = choice.form == CLF_FORM_LANEWISE ? CLF_G : CLF_K;
    t->outer_loop = choice.form == CLF_FORM_LANEWISE ? CLF_K : CLF_G;
    t->vector_loop = choice.form == CLF_FORM_PLANAR ? CLF_O + LAST_AXIS
                     : choice.form == CLF_FORM_DOT  ? choose_dot_loop(nest, cpu->kernels->lanes)
                                                    : t->column_loop;
    const clf_kernels *k = cpu->kernels;
    t->kernel = (const clf_microkernel *[]){&k->gemm, &k->narrow, &k->lanewise, &k->planar,
                                            &k->dot}[choice.form];
    t->terms = t->kernel->terms;
    t->operand_bytes = clf_dtype_size(t->kernel->operand);
    order_loops(t);
    order_window(t);
    t->may_read_in_place = may_read_in_place(t);
    const clf_dim *columns = &nest->y[t->column_loop];
    t->may_write_in_place = t->vector_loop == t->column_loop && clf_kernels_can_finish(p) &&
                            columns->to == 1 && columns->bias <= 1 && !choice.clips;
    t->splits = 1;
}

/* Points a map at a tensor itself, if the kernels' 32-bit offsets can reach across a block. */
static bool map_in_place(const int64_t *size, const int64_t *stride, int loops,
                         clf_index_map *map) {
    int64_t reach = 0;
    for (int loop = 0; loop < loops; loop++)
        reach += (size[loop] - 1) * clf_abs(stride[loop]);
    for (int loop = 0; loop < loops && reach <= INT32_MAX; loop++)
        map[loop] = (clf_index_map){1, 0, stride[loop]};
    return reach <= INT32_MAX;
}

/* Whether a row's terms lie a few in each of more places than a prefetcher follows, in a tensor
 * too large to be near, or in the same few sets of the caches. Read in place, each would wait. */
static bool has_scattered_terms(const clf_direct *t) {
    int64_t together = 1;
    int64_t places = 1;
    for (int loop = CLF_C; loop < CLF_LOOPS; loop++)
        *(clf_abs(t->nest.x[loop]) <= LINE_FLOATS ? &together : &places) *= t->size[loop];
    const clf_problem *p = &t->nest.problem;
    double floats = (double)(p->batch * p->groups * p->in_channels) * (double)clf_volume(p->in);
    bool aliases = t->size[CLF_C] > MOST_STREAMS && t->nest.x[CLF_C] % PAGE_FLOATS == 0;
    return together < LINE_FLOATS && places > MOST_STREAMS &&
           (aliases || floats > (double)t->cpu->level2_bytes);
}

static void lay_out_window(clf_direct *t) {
    clf_window_init(&t->window, &t->nest, &t->window_order, t->size);
    t->reads_in_place =
        t->may_read_in_place && !(clf_direct_broadcasts(t) && has_scattered_terms(t));
    for (int axis = 0; axis < CLF_AXES && t->reads_in_place; axis++)
        t->reads_in_place = !clf_axis_is_padded(&t->nest.problem, axis) ||
                            (t->choice.clips && t->size[CLF_T + axis] == 1);
    t->reads_in_place =
        t->reads_in_place && map_in_place(t->size, t->nest.x, CLF_LOOPS, t->window.map);
    /* planar's last vector may reach past the window's end. */
    t->window_elements = clf_whole_lines(t->window.floats) + LINE_FLOATS;
}

static int64_t place_sums(clf_direct *t, int loop, int64_t pitch) {
    t->sum_map[loop] = (clf_index_map){1, 0, pitch};
    return pitch * t->size[loop];
}

/* Short rows are joined into one line of vectors, whose sums between the rows are thrown away. */
static int64_t lay_out_planar_sums(clf_direct *t) {
    int64_t lanes = t->cpu->kernels->lanes;
    int64_t width = t->size[CLF_O + 2];
    int64_t window_row = t->window.map[CLF_O + 1].pitch;
    bool joins = t->size[CLF_O + 1] > 1 && !t->choice.clips &&
                 window_row - width < clf_max(2 * lanes, width / 4) && width % (4 * lanes) != 0;
    t->spanned_loops = joins ? 2 : 1;
    place_sums(t, CLF_O + 2, 1);
    int64_t pitch =
        clf_whole_lines(place_sums(t, CLF_O + 1, joins ? window_row : clf_whole_lines(width)));
    pitch = place_sums(t, CLF_N, place_sums(t, CLF_O, pitch));
    return place_sums(t, CLF_G, place_sums(t, CLF_K, pitch + (pitch % 128 ? 0 : LINE_FLOATS)));
}

static void lay_out_sums(clf_direct *t) {
    int64_t floats;
    t->spanned_loops = 0;
    if (t->choice.form == CLF_FORM_PLANAR) {
        floats = lay_out_planar_sums(t);
    } else {
        int64_t lanes = t->choice.form == CLF_FORM_DOT ? 1 : t->kernel->unit;
        floats = (place_sums(t, t->column_loop, 1) + lanes - 1) & -lanes;
        floats = place_sums(t, t->outer_loop, floats);
        floats += floats % 128 ? 0 : LINE_FLOATS;
        for (int i = 0; i < CLF_ROW_LOOPS; i++)
            floats = place_sums(t, t->row_loops[i], floats);
    }
    t->sum_floats = clf_whole_lines(floats);
    int64_t stride[CLF_C];
    for (int loop = 0; loop < CLF_C; loop++)
        stride[loop] = t->nest.y[loop].to;
    t->writes_in_place = t->may_write_in_place && t->splits == 1 && !t->is_long_sum &&
                         map_in_place(t->size, stride, CLF_C, t->sum_map);
}

static void cut_calls(clf_direct *t) {
    int64_t vectors = clf_direct_step_additions(t);
    t->calls = 1;
    t->call_depth = t->depth;
    if (t->depth * vectors > CLF_DEEPEST) {
        t->calls = clf_ceil_div(t->depth, clf_max(CLF_DEEPEST / vectors, 1));
        t->call_depth = clf_ceil_div(t->depth, t->calls);
    }
    t->chain = t->call_depth * vectors;
    t->is_long_sum = clf_is_long_sum(t->chain, t->steps * t->calls);
}

void clf_direct_resize(clf_direct *t, const int64_t size[CLF_LOOPS]) {
    t->items = t->steps = t->rows = t->depth = 1;
    for (int loop = 0; loop < CLF_LOOPS; loop++) {
        t->size[loop] = size[loop];
        if (size[loop] < t->nest.total[loop])
            *(loop < CLF_C ? &t->items : &t->steps) *=
                clf_ceil_div(t->nest.total[loop], size[loop]);
    }
    lay_out_window(t);
    for (int i = t->choice.form == CLF_FORM_DOT; i < CLF_SUM_LOOPS; i++)
        t->depth *=
            i == 0 && t->terms > 1 ? clf_ceil_div(size[CLF_C], t->terms) : size[t->sum_loops[i]];
    cut_calls(t);
    lay_out_sums(t);
    for (int i = t->spanned_loops; i < CLF_ROW_LOOPS; i++)
        t->rows *= size[t->row_loops[i]];
    t->table_entries =
        clf_whole_lines((int64_t)(sizeof(clf_margins) / sizeof(int32_t)) + 2 * t->rows + t->depth);
    t->weight_elements = clf_whole_lines(clf_direct_weight_pitch(t, size) * size[t->outer_loop]);
}

int64_t clf_direct_scratch_bytes(const clf_direct *t) {
    return t->table_entries * (int64_t)sizeof(int32_t) +
           clf_direct_bytes(t, t->reads_in_place ? 0 : t->window_elements) +
           clf_direct_bytes(t, t->nest.problem.packed ? 0 : t->weight_elements) +
           (t->is_long_sum + (!t->writes_in_place && t->splits == 1)) * t->sum_floats * FLOAT_BYTES;
}

size_t clf_direct_workspace(const clf_direct *t) {
    size_t partial_sums = t->splits > 1 ? (size_t)(t->items * t->splits * t->sum_floats) : 0;
    return clf_scratch_workspace(t->threads, clf_direct_scratch_bytes(t)) +
           partial_sums * sizeof(float);
}
