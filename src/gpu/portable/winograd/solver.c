/* Offers and schedules Winograd's method (layout.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/winograd.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/solvers.h"
#include "gpu/portable/winograd/layout.h"
#include "gpu/workspace.h"

#include <math.h>

#define CLF_COSTS winograd_costs
#define CLF_COSTS_FILE "gpu/portable/winograd/winograd.costs"
#include "core/cost_table.h"

/* Both shapes are the matrix kernel's, and BATCH is a number of tiles. */
enum { SHAPE, BATCH, DIRECT_SHAPE };

enum { PLANES = CLF_WINOGRAD_PLANES, THREADS = CLF_WINOGRAD_THREADS, MOST_BATCHES = 1024 };

/* For a batch's matrices, if the filter's leave so much. The parts of the plain product keep within
 * the smallest. */
static const int64_t budgets[] = {25 << 20, 64 << 20};

typedef clf_winograd_layout layout;

static clf_module module_of(clf_transform which) {
    static const char *const names[] = {"winograd_filter", "winograd_input", "winograd_output"};
    return (clf_module){.name = names[which],
                        .probe = {&clf_gpu_winograd_solver,
                                  {{2, 16, 2}},
                                  "n2,c17,13x14,k19,f3,p1",
                                  .rounds_to_tf32 = false}};
}

static clf_kernel_work transform_work(const clf_gpu *gpu, const layout *l, clf_transform which,
                                      int64_t tiles) {
    const winograd_costs *c = winograd_costs_of(&gpu->device);
    const double instructions[] = {c->filter, c->input, c->output};
    int64_t pairs = clf_winograd_pairs(l, which, tiles);
    double element = (double)clf_dtype_size((clf_dtype)l->direct.dtype);
    return (clf_kernel_work){
        .blocks = (double)clf_ceil_div(pairs, THREADS),
        .threads = THREADS,
        .resident = 6,
        .instructions = instructions[which],
        .load_cycles = l->has_channels_last[which] ? c->with_channels_last : c->with_channels_first,
        .round_trips = c->wait,
        .bytes = (double)pairs * (PLANES * 4 + (which == CLF_OF_FILTER ? 9 : 16) * element)};
}

static double transform_seconds(const clf_gpu *gpu, const layout *l, clf_transform which,
                                int64_t tiles) {
    clf_kernel_work work = transform_work(gpu, l, which, tiles);
    return clf_kernel_seconds(gpu, &work);
}

static double batch_seconds(const clf_gpu *gpu, const layout *l, int shape, int64_t tiles) {
    if (tiles == 0)
        return 0;
    clf_product product;
    clf_matrix_job job = clf_winograd_multiplication(l, tiles, tiles, &product);
    double bytes = 0;
    for (clf_transform which = CLF_OF_FILTER; which <= CLF_OF_OUTPUT; which++)
        bytes += (double)clf_winograd_matrix_bytes(l, which, tiles);
    return transform_seconds(gpu, l, CLF_OF_INPUT, tiles) +
           transform_seconds(gpu, l, CLF_OF_OUTPUT, tiles) +
           clf_matrix_seconds(gpu, shape, &job, 1, bytes);
}

/* Whatever the batches, the filter is transformed and the second way is launched. */
static double fixed_seconds(const clf_gpu *gpu, const layout *l) {
    clf_kernel_work shut = {.blocks = 1, .threads = THREADS, .resident = 1};
    return clf_kernel_seconds(gpu, &shut) +
           (l->is_packed ? 0 : transform_seconds(gpu, l, CLF_OF_FILTER, 0));
}

/* With a padding of two taps, a corner has a single term in each channel, so any data fails there.
 */
static double corner_seconds(const clf_gpu *gpu, const clf_problem *p, const layout *l) {
    int64_t pad = p->direction == CLF_FORWARD ? p->pad[2] : 2 * p->dilation[2] - p->pad[2];
    clf_kernel_work repair = {.blocks = 1,
                              .threads = THREADS,
                              .resident = 1,
                              .round_trips = winograd_costs_of(&gpu->device)->repaired_channel *
                                             (double)l->channels};
    return pad >= 2 * p->dilation[2] ? clf_kernel_seconds(gpu, &repair) : 0;
}

/* The way for data that does not suit. */
typedef struct second_way {
    int shape;
    int64_t parts, workspace_bytes;
    double seconds;
} second_way;

/* The output transform then reads a tile from each part, in place of its planes. */
static double adding_seconds(const clf_gpu *gpu, const layout *l, int64_t parts) {
    clf_kernel_work work = transform_work(gpu, l, CLF_OF_OUTPUT, l->tiles);
    double share = parts > 1 ? 16.0 * (double)parts / PLANES : 0;
    work.instructions *= share, work.load_cycles *= share;
    work.round_trips *= share, work.bytes *= share;
    return clf_kernel_seconds(gpu, &work);
}

static second_way split_second_way(const clf_gpu *gpu, const clf_problem *problem, const layout *l,
                                   int shape) {
    clf_matrix_job job = clf_matrix_job_of(&l->direct, 1);
    second_way best = {shape, 1, 0, INFINITY};
    if (!clf_matrix_shape_is_usable(gpu, shape, job.is_far))
        return best;
    clf_view result = clf_problem_view(problem, clf_written_role(problem));
    int64_t parts[CLF_MOST_MATRIX_SPLITS];
    for (int i = 0, count = clf_matrix_splits(gpu, shape, &job, parts); i < count; i++) {
        int64_t bytes = i ? CLF_WINOGRAD_FIRST_PART + 4 * parts[i] * clf_view_elements(&result) : 0;
        double moved = clf_problem_bytes(problem) + (double)bytes;
        double seconds = clf_matrix_seconds(gpu, shape, &job, parts[i], moved) +
                         adding_seconds(gpu, l, parts[i]);
        if (bytes <= budgets[0] && seconds < best.seconds)
            best = (second_way){shape, parts[i], bytes, seconds};
    }
    return best;
}

/* Each of the two sets of matrices may be rounded up. */
static int64_t room_for_batches(const clf_problem *problem, const layout *l) {
    return (int64_t)clf_modest_workspace(problem) - 2 * CLF_WORKSPACE_ALIGNMENT -
           clf_winograd_matrix_offset(l, CLF_OF_INPUT, 0);
}

static int64_t tile_bytes(const layout *l) { return (l->channels + l->columns) * PLANES * 4; }

static void offer_batches(const clf_gpu *gpu, const layout *l, int shape, const second_way *second,
                          double fixed, int64_t room, clf_candidates *candidates) {
    clf_config config = {{shape, 0, second->shape}};
    const int rows = clf_matrix_shape_at(shape)->rows;
    for (size_t i = 0; i < CLF_COUNT(budgets); i++) {
        int64_t fitting = clf_min(budgets[i], room) / tile_bytes(l);
        int64_t batch = fitting >= l->tiles ? l->tiles : fitting / rows * rows;
        if (batch == config.value[BATCH] || clf_ceil_div(l->tiles, batch) > MOST_BATCHES)
            continue;
        config.value[BATCH] = (int32_t)batch;
        int64_t whole_batches = l->tiles / batch;
        clf_candidate candidate = {
            .config = config,
            .seconds = (double)whole_batches * batch_seconds(gpu, l, shape, batch) +
                       batch_seconds(gpu, l, shape, l->tiles % batch) + fixed,
            .workspace_bytes = (size_t)clf_max(
                clf_winograd_matrix_offset(l, CLF_OF_OUTPUT + 1, batch), second->workspace_bytes),
            .packed_bytes = l->packed_bytes};
        if (candidate.seconds < INFINITY)
            clf_offer(candidates, candidate);
    }
}

static second_way best_second_way(const clf_gpu *gpu, const clf_problem *problem, const layout *l) {
    second_way best = {.seconds = INFINITY};
    for (int shape = 0; shape < clf_matrix_shapes(false); shape++) {
        second_way way = split_second_way(gpu, problem, l, shape);
        best = way.seconds < best.seconds ? way : best;
    }
    return best;
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    layout l;
    const char *why_not = clf_winograd_lay_out(problem, &l);
    if (why_not)
        return why_not;
    for (clf_transform which = CLF_OF_FILTER; which <= CLF_OF_OUTPUT; which++) {
        clf_module module = module_of(which);
        if (clf_module_is_set_aside(gpu, &module))
            return "a kernel is set aside";
    }
    int64_t room = room_for_batches(problem, &l);
    if (room < tile_bytes(&l))
        return "its filter's matrices are too large for a workspace, unless the weights are packed";
    double flops = 2.0 * PLANES * (double)l.tiles * (double)(l.channels * l.columns);
    if (clf_is_outdone(candidates, flops / device->peak_flops))
        return NULL;
    second_way second = best_second_way(gpu, problem, &l);
    if (second.seconds == INFINITY)
        return "the matrix kernel could not repair it";
    double fixed = fixed_seconds(gpu, &l) + corner_seconds(gpu, problem, &l);
    for (int shape = 0; shape < clf_matrix_shapes(false); shape++) {
        const clf_gemm_shape *s = clf_matrix_shape_at(shape);
        if (clf_matrix_shape_is_usable(gpu, shape, false) && s->rows * s->columns >= 2048)
            offer_batches(gpu, &l, shape, &second, fixed, room, candidates);
    }
    return NULL;
}

static int filter_source(const layout *l) { return l->is_packed ? CLF_W : CLF_WORKSPACE; }

static clf_status add_transform(clf_plan *plan, const layout *l, clf_transform which, int64_t first,
                                int64_t tiles) {
    const clf_problem *problem = &plan->problem;
    clf_step *step;
    clf_route route = clf_route_of(problem, which != CLF_OF_OUTPUT);
    if (which == CLF_OF_INPUT)
        route.filter = filter_source(l);
    CLF_TRY(clf_schedule_add(plan, module_of(which), route, &step));
    int64_t pairs = clf_winograd_pairs(l, which, tiles);
    int64_t channels = which == CLF_OF_OUTPUT ? l->columns : l->channels;
    int64_t batch = plan->candidate.config.value[BATCH];
    clf_winograd_parameters *to = &step->winograd;
    *to = (clf_winograd_parameters){
        .product = l->direct,
        .tiling = l->cut.tiling,
        .matrix = (clf_offset)clf_winograd_matrix_offset(l, (int)which, batch),
        .filter_matrix = (clf_offset)clf_winograd_matrix_offset(l, CLF_OF_FILTER, batch),
        .fastest = clf_divisor_of(l->has_channels_last[which] ? channels : tiles),
        .channel_is_fastest = l->has_channels_last[which],
        .first_item = (unsigned)first,
        .count = (unsigned)pairs,
        .voters = which == CLF_OF_INPUT && first == 0 ? CLF_VOTERS : 0,
        .copies_filter = l->is_packed,
        .credit = CLF_WINOGRAD_CREDIT,
        .second_credit = CLF_WINOGRAD_SECOND_CREDIT,
        .flatness = CLF_WINOGRAD_FLAT,
        .largest = CLF_WINOGRAD_LARGEST,
        .peak_discount = CLF_WINOGRAD_PEAK_DISCOUNT,
        .peak_penalty = clf_winograd_peak_penalty(problem),
        .limit = clf_winograd_limit(problem, (double)clf_min(l->level_terms, l->channels))};
    to->product.rows = l->cut.tiles;
    if (which == CLF_OF_FILTER) {
        to->product.data = l->direct.filter;
        to->product.filter = l->raw_filter;
    }
    step->blocks = (uint32_t)clf_ceil_div(pairs, THREADS) + to->voters;
    step->threads = THREADS;
    step->parameter_bytes = sizeof *to;
    return CLF_OK;
}

static clf_status add_products(clf_plan *plan, const layout *l, int64_t first, int64_t tiles) {
    const int32_t *config = plan->candidate.config.value;
    clf_product product;
    clf_matrix_job job = clf_winograd_multiplication(l, tiles, config[BATCH], &product);
    clf_route route = {CLF_WORKSPACE, filter_source(l), CLF_WORKSPACE};
    CLF_TRY(add_transform(plan, l, CLF_OF_INPUT, first, tiles));
    return clf_matrix_schedule(plan, config[SHAPE], &job, 1, route);
}

/* With the output transform of the first batch, which has `tiles`. */
static clf_status add_second_way(clf_plan *plan, const layout *l, int64_t tiles) {
    const clf_problem *problem = &plan->problem;
    int shape = plan->candidate.config.value[DIRECT_SHAPE];
    int64_t parts = split_second_way(clf_gpu_of(plan->device), problem, l, shape).parts;
    clf_product product = clf_winograd_direct(problem, l, parts > 1);
    clf_matrix_job job = clf_matrix_job_of(&product, 1);
    job.gate = CLF_SECOND_WAY;
    CLF_TRY(clf_matrix_schedule(plan, shape, &job, parts, clf_route_of(problem, parts > 1)));
    CLF_TRY(add_transform(plan, l, CLF_OF_OUTPUT, 0, tiles));
    const clf_schedule *schedule = plan->state;
    clf_winograd_parameters *adder = &schedule->step[schedule->count - 1].winograd;
    adder->product.parts = clf_divisor_of(parts);
    adder->product.part_stride = product.part_stride;
    adder->item_step = parts > 1 ? (unsigned)tiles : 0;
    return CLF_OK;
}

/* The first step transforms the filter. In a packed plan it is for pack() alone. */
static clf_status build(clf_plan *plan) {
    const int32_t *config = plan->candidate.config.value;
    int64_t batch = config[BATCH];
    layout l;
    if (clf_winograd_lay_out(&plan->problem, &l))
        return clf_fail(CLF_UNSUPPORTED, "the problem does not suit the Winograd solver");
    int batches = (int)clf_ceil_div(l.tiles, batch);
    CLF_TRY(clf_schedule_reserve(plan, (2 + CLF_MOST_MATRIX_STEPS) * (batches + 1)));
    CLF_TRY(add_transform(plan, &l, CLF_OF_FILTER, 0, 0));
    ((clf_schedule *)plan->state)->first = l.is_packed;
    for (int64_t first = 0; first < l.tiles; first += batch) {
        int64_t tiles = clf_min(batch, l.tiles - first);
        CLF_TRY(add_products(plan, &l, first, tiles));
        CLF_TRY(first == 0 ? add_second_way(plan, &l, tiles)
                           : add_transform(plan, &l, CLF_OF_OUTPUT, first, tiles));
    }
    return CLF_OK;
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    const clf_schedule *schedule = plan->state;
    clf_operands operands = {.tensor[CLF_W] = raw, .workspace = packed, .stream = stream};
    return clf_step_run(plan->device, &schedule->step[0], &operands);
}

const clf_solver clf_gpu_winograd_solver = {
    .name = "winograd",
    .family = "winograd",
    .version = 4,
    .config_names = {"shape", "batch", "direct_shape"},
    .config_words = {"tile shape #", "batches of # tiles", "shape # for data that does not suit"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    .pack = pack,
    CLF_SCHEDULED,
};
