/* Estimates Winograd's time, and grows its blocks. */
#include "cpu/shared/cost.h"
#include "core/winograd.h"
#include "cpu/shared/blocking.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/sums.h"
#include "cpu/winograd/winograd.h"

#define CLF_COSTS winograd_costs
#define CLF_COSTS_FILE "cpu/winograd/winograd.costs"
#include "core/cost_table.h"

static const winograd_costs *costs(const clf_winograd *w) {
    return winograd_costs_of(&w->cpu->device);
}

typedef struct search {
    clf_winograd *plan;
    double x_line, w_line, y_line;
} search;

/* For each float on the transformed side. */
static double transform_cycles(const clf_winograd *w) {
    return (w->axis[1].points > 1 && w->axis[2].points > 1 ? costs(w)->square_transform
                                                           : costs(w)->row_transform) *
           clf_fmax(w->cpu->fma_cycles, costs(w)->quickest_operation) / w->cpu->kernels->lanes;
}

static double input_cycles(const search *s) {
    const clf_winograd *w = s->plan;
    const int64_t *size = w->size;
    int64_t lanes = size[w->vectors_of_batch ? CLF_N : CLF_C];
    double lines =
        (double)(size[CLF_T] * size[CLF_T + 1]) *
        (w->vectors_of_batch ? (double)size[CLF_C]
                             : (double)size[CLF_N] / (double)clf_winograd_strip_tiles(w) + 0.5);
    double tiles = (double)(size[CLF_N] * w->depth) / (double)lanes;
    int64_t width = clf_winograd_strip_width(w);
    int64_t elements = w->axis[1].points * width * lanes;
    clf_dtype dtype = w->nest.problem.dtype;
    bool turns = w->vectors_of_batch || w->nest.x[CLF_C] != 1;
    double fetch =
        w->reads_in_place
            ? clf_move_cycles(w->cpu, dtype, s->x_line, elements, lanes, 0) * costs(w)->in_place
            : clf_move_cycles(w->cpu, dtype, s->x_line, elements, turns ? width : lanes,
                              turns * lanes) +
                  costs(w)->staging * (double)clf_ceil_div(lanes, CLF_WINOGRAD_STAGED_LANES);
    if (clf_winograd_has_prologue(w)) {
        clf_activation activation = w->choice.fused->input_activation;
        bool is_smooth = activation == CLF_SILU || activation == CLF_GELU;
        fetch += (costs(w)->prologue + is_smooth * costs(w)->smooth_prologue) * (double)elements /
                 w->cpu->kernels->lanes;
    }
    return tiles * ((double)(w->planes * clf_whole_lines(lanes)) * costs(w)->pixel_bound *
                        transform_cycles(w) +
                    costs(w)->tile) +
           lines * (fetch + costs(w)->strip);
}

/* How many of a strip's `width` outputs lie side by side, when channels do not. */
static int64_t output_run(const clf_winograd *w, int64_t width) {
    const clf_combs *tiles = &w->axis[2].tiles;
    if (w->vectors_of_batch && (w->nest.y[CLF_N].to == 1 || w->total[CLF_O] == 1))
        return width;
    if (w->nest.y[CLF_O + 2].to > 1 || (w->vectors_of_batch && tiles->phases > 1))
        return 1;
    return w->vectors_of_batch ? tiles->teeth : width;
}

static double output_cycles(const search *s) {
    const clf_winograd *w = s->plan;
    int64_t strip = w->vectors_of_batch ? w->size[CLF_N] : clf_winograd_strip_tiles(w);
    int64_t columns = w->size[CLF_K];
    int64_t width = strip * w->axis[2].tiles.teeth;
    bool dense = w->nest.y[CLF_K].to == 1;
    double store = clf_move_cycles(w->cpu, w->nest.problem.dtype, s->y_line,
                                   w->axis[1].tiles.teeth * width * columns,
                                   dense ? columns : output_run(w, width), dense ? 0 : columns);
    store =
        w->writes_in_place
            ? costs(w)->in_place * store
            : store + costs(w)->staging * (double)clf_ceil_div(columns, CLF_WINOGRAD_STAGED_LANES);
    if (clf_winograd_has_statistics(w))
        store += costs(w)->summed_vector * (double)(w->axis[1].tiles.teeth * width * columns) /
                 w->cpu->kernels->lanes;
    return (double)(w->planes * w->sum_point_pitch) * costs(w)->certificate * transform_cycles(w) +
           (double)w->size[CLF_N] / (double)strip * (store + costs(w)->strip);
}

/* How many of a step's weights for one output channel lie side by side. */
static int64_t weight_run(const clf_winograd *w) {
    int loops[1 + CLF_AXES];
    memcpy(loops, clf_winograd_sum_loops, sizeof loops);
    clf_order_loops(loops, 1 + CLF_AXES, w->nest.w);
    int64_t run = 1;
    for (int i = 0; i < 1 + CLF_AXES && clf_abs(w->nest.w[loops[i]]) == run; i++)
        run *= loops[i] == CLF_C ? w->size[CLF_C] : clf_winograd_staged_taps(w, loops[i] - CLF_T);
    return run;
}

/* Staging and transforming one step's weights. */
static double weight_cycles(const search *s) {
    const clf_winograd *w = s->plan;
    int64_t elements = w->size[CLF_C] * w->size[CLF_K];
    for (int axis = 0; axis < CLF_AXES; axis++)
        elements *= clf_winograd_staged_taps(w, axis);
    bool dense = w->nest.w[CLF_K] == 1;
    double per_tile = (double)w->planes * costs(w)->weight_transform * transform_cycles(w) +
                      costs(w)->weight_tile / (double)w->cpu->kernels->lanes;
    return (double)(w->depth * w->sum_pitch) * per_tile +
           clf_move_cycles(w->cpu, w->nest.problem.dtype, s->w_line, elements,
                           dense ? w->size[CLF_K] : weight_run(w), dense ? 0 : w->size[CLF_K]);
}

/* The part of the scratch's traffic that the level 2 cache cannot hold and prefetching not hide. */
static double spill_line_cycles(const clf_winograd *w) {
    double bytes = (double)clf_winograd_scratch_floats(w) * sizeof(float);
    double spilled = clf_fmax(0, 1 - costs(w)->usable_cache * (double)w->cpu->level2_bytes / bytes);
    double threads = clf_fmin(w->cpu->device.threads, 8);
    return costs(w)->unhidden_spill * spilled * clf_line_cycles(w->cpu, 2 * threads * bytes);
}

/* Prepared weights are mostly written by one core, and read by others. */
static double passed_line_cycles(const clf_winograd *w) {
    return costs(w)->passed_line * (1 - 1.0 / w->cpu->device.threads);
}

/* Ready weights stream past the products. In a model they come from main memory the first time. */
static double with_weight_stream(const clf_winograd *w, double products) {
    double lines = (double)w->weight_floats / LINE_FLOATS;
    double bytes = (double)clf_winograd_weight_bytes(w);
    double cached = lines * clf_line_cycles(w->cpu, bytes);
    if (bytes > (double)w->cpu->level2_bytes)
        cached = clf_fmax(cached, lines * costs(w)->streamed_line);
    double cold = w->choice.prepares ? clf_fmax(cached, lines * passed_line_cycles(w))
                                     : clf_fmax(cached, lines * clf_memory_line_cycles(w->cpu));
    double cold_share = 1 / (double)clf_ceil_div(w->total[CLF_N], w->size[CLF_N]);
    return cold_share * clf_overlap(w->cpu, products, cold) +
           (1 - cold_share) * clf_overlap(w->cpu, products, cached);
}

static double product_cycles(const search *s) {
    const clf_winograd *w = s->plan;
    double points = (double)w->planes;
    double panels =
        w->weights_ready ? 1 : (double)clf_ceil_div(w->size[CLF_K], w->cpu->kernels->gemm.columns);
    double part =
        clf_gemm_cycles(w->cpu, w->size[CLF_N], w->size[CLF_K], clf_ceil_div(w->depth, w->parts));
    double joins =
        (double)((w->parts - 1) * w->size[CLF_N] * w->size[CLF_K]) / w->cpu->kernels->lanes;
    double products = points * ((double)w->parts * (part + costs(w)->product * panels) +
                                joins * costs(w)->joined_vector);
    double traffic = (panels + 1) * (double)w->input_point_pitch + 2 * (double)w->sum_point_pitch;
    if (!w->weights_ready)
        traffic += 2 * (double)(w->depth * w->sum_pitch);
    return (w->weights_ready ? with_weight_stream(w, products) : products + weight_cycles(s)) +
           points * traffic / LINE_FLOATS * spill_line_cycles(w);
}

/* A point's weights wait in the level 2 cache while the point before is multiplied, and are fetched
 * twice if they are pushed out. */
static bool can_fetch_ahead(const clf_winograd *w) {
    enum { MOST_BYTES = 128 << 10 };
    return !w->streams_weights || 4 * w->weight_point_pitch <= MOST_BYTES;
}

/* A short block saves less than its share. */
static double time_of_part(double share, double unfilled) {
    return unfilled + (1 - unfilled) * share;
}

static double estimate(void *data, const int64_t size[CLF_LOOPS]) {
    const search *s = data;
    clf_winograd *w = s->plan;
    clf_winograd_resize(w, size);
    if (size[CLF_G] > 1 || size[CLF_O] > 1 || w->depth > CLF_DEEPEST || !can_fetch_ahead(w) ||
        clf_winograd_scratch_floats(w) > (int64_t)w->choice.scratch_kibibytes * 256)
        return -1;
    clf_fill fill = clf_fill_of(w->total, size, w->cpu->kernels->lanes);
    double steps = time_of_part(fill.sums, costs(w)->unfilled_step) * (double)w->steps;
    double reading = steps * input_cycles(s);
    double rest = steps * product_cycles(s) + output_cycles(s);
    double mean = time_of_part(fill.rows, costs(w)->unfilled_rows) *
                  (reading + time_of_part(fill.columns, costs(w)->unfilled_step) * rest);
    clf_thread_schedule schedule = clf_schedule_items(w->cpu, w->items, mean, reading + rest);
    w->threads = schedule.threads;
    w->cycles = schedule.cycles;
    if (w->choice.prepares) {
        double bytes = (double)clf_winograd_weight_bytes(w);
        double line =
            costs(w)->prepared_line * clf_line_cycles(w->cpu, bytes) + passed_line_cycles(w);
        int64_t items = clf_winograd_packing_items(w);
        double item = (bytes / (4 * (double)w->weight_floats) * weight_cycles(s) +
                       bytes / LINE_BYTES * line) /
                      (double)items;
        w->cycles += w->threads > 1 ? clf_schedule_items(w->cpu, items, item, item).cycles
                                    : item * (double)items;
    }
    return w->cycles;
}

/* Longer parts round more, so that more of a trained network's tiles would fail. */
enum { DEEPEST_IN_FLOAT32 = 128 };

/* The longest that leaves enough additions for joining the parts, with some to spare for short
 * ones. */
static int64_t deepest_part(const clf_winograd *w, int64_t chain) {
    double terms = (double)w->total[CLF_C] * (double)clf_volume(w->total + CLF_T);
    double room = (double)chain * (double)chain - 4 * 1.2 * terms;
    if (room < 0)
        return 0;
    double deepest = ((double)chain + __builtin_sqrt(room)) / 2;
    if (clf_is_true_float32(&w->nest.problem))
        deepest = clf_fmin(deepest, clf_fmax(DEEPEST_IN_FLOAT32, __builtin_sqrt(terms)));
    return clf_min(CLF_DEEPEST, (int64_t)deepest);
}

bool clf_winograd_init(clf_winograd *w, const clf_cpu *cpu, const clf_nest *nest,
                       clf_winograd_choice choice) {
    const clf_problem *p = &nest->problem;
    int64_t chain = clf_winograd_longest_chain(nest, choice.points, choice.taps);
    clf_winograd_begin(w, cpu, nest, choice);
    search s = {w, clf_tensor_line_cycles(cpu, p, CLF_X), clf_tensor_line_cycles(cpu, p, CLF_W),
                clf_tensor_line_cycles(cpu, p, CLF_Y)};
    w->deepest_part = deepest_part(w, chain);
    bool interleaves = w->axis[1].tiles.phases > 1 || w->axis[2].tiles.phases > 1;
    if (w->deepest_part < 1 || (interleaves && clf_winograd_has_statistics(w)))
        return false;
    clf_blocking blocking = {
        .total = w->total, .estimate = estimate, .data = &s, .threads = cpu->device.threads};
    blocking.unit[CLF_N] = blocking.least[CLF_N] =
        w->vectors_of_batch ? LINE_FLOATS : cpu->kernels->gemm.rows;
    if (!w->vectors_of_batch && w->total[CLF_N] < 12 * cpu->kernels->gemm.rows)
        blocking.unit[CLF_N] = 1;
    blocking.unit[CLF_C] = blocking.least[CLF_C] = w->vectors_of_batch ? 1 : LINE_FLOATS;
    blocking.unit[CLF_K] = blocking.least[CLF_K] = LINE_FLOATS;
    int64_t size[CLF_LOOPS];
    if (clf_grow_blocks(&blocking, size) < 0 || clf_winograd_additions(w) > chain)
        return false;
    clf_winograd_set_certificate(w);
    return true;
}
