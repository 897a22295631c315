/* Pointwise layers on a handful of pixels, such as squeeze-and-excite and classifiers. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/schedule.h"
#include "gpu/portable/solvers.h"
#include "gpu/portable/tiling.h"

#define CLF_COSTS dots_costs
#define CLF_COSTS_FILE "gpu/portable/dots/dots.costs"
#include "core/cost_table.h"

/* SLICES is bits of the thread's index; the other bits number results. */
enum { SLICES };

enum { THREAD_BITS = CLF_DOTS_THREAD_BITS, THREADS = 1 << THREAD_BITS, RESIDENT = 6 };

/* Each row reads all the weights, so with more than these a matrix product is always better. */
enum { MOST_ROWS = 64 };

/* The kernel steps from slice to slice in 32 bits. */
#define LARGEST_STRIDE (0x1p30 / THREADS)

static const clf_module module = {
    .name = "dots",
    .probe = {&clf_gpu_dots_solver, {{5}}, "n2,c300,1x2,k7,f1,bias", .rounds_to_tf32 = false}};

static const char *find_product(const clf_problem *problem, clf_product *p) {
    if (clf_written_role(problem) == CLF_W)
        return "is only for forward and backward-data";
    if (clf_volume(problem->filter) > 1 || problem->batch * clf_volume(problem->out) > MOST_ROWS)
        return "is only for pointwise layers on a few pixels";
    clf_products products;
    const char *why_not = clf_products_of(problem, false, false, &products);
    if (why_not)
        return why_not;
    *p = products.item[0];
    if (products.count != 1 || products.has_gaps || p->data.has_holes || p->out.has_holes)
        return "some results have no terms";
    if ((double)p->rows.count * p->columns.count * (double)problem->groups > INT32_MAX / 2 ||
        p->terms.count > INT32_MAX / 2 ||
        clf_fmax(clf_distance(p->data.address.stride[1][0]),
                 clf_distance(p->filter.address.stride[1][0])) > LARGEST_STRIDE)
        return "it is too large for one launch";
    return NULL;
}

static int64_t count_results(const clf_problem *problem, const clf_product *p) {
    return problem->groups * p->rows.count * p->columns.count;
}

/* Lanes follow the weights. */
static bool slices_come_first(const clf_product *p) { return p->filter.dense_side == 1; }

static clf_footprint footprint(const clf_product *p, const clf_operand *tensor, int bits) {
    clf_lane_run slices = {bits, clf_distance(tensor->address.stride[1][0])};
    clf_lane_run results = {THREAD_BITS - bits,
                            tensor == &p->data ? 0 : clf_distance(tensor->address.stride[0][0])};
    return slices_come_first(p) ? clf_footprint_of(tensor, 0, (clf_lane_run[]){slices, results}, 2)
                                : clf_footprint_of(tensor, 0, (clf_lane_run[]){results, slices}, 2);
}

static void offer_one(const clf_gpu *gpu, const clf_problem *problem, const clf_product *p,
                      int bits, clf_shortlist *best) {
    const dots_costs *c = dots_costs_of(&gpu->device);
    double turns = (double)clf_ceil_div(p->terms.count, CLF_DOTS_AT_ONCE << bits);
    clf_footprint data = footprint(p, &p->data, bits), filter = footprint(p, &p->filter, bits);
    clf_kernel_work work = {
        .blocks = (double)clf_ceil_div(count_results(problem, p), THREADS >> bits),
        .threads = THREADS,
        .resident = RESIDENT,
        .instructions = c->block + turns * c->turn,
        .load_cycles = turns * c->line * (data.lines + filter.lines),
        .sectors = turns * (c->data_sectors * data.sectors + c->filter_sectors * filter.sectors),
        .round_trips = c->block_wait + turns * c->turn_wait,
        .bytes = clf_problem_bytes(problem)};
    clf_candidate candidate = {.config = {{bits}}, .seconds = clf_kernel_seconds(gpu, &work)};
    if (work.blocks <= clf_most_blocks(gpu) &&
        turns * CLF_DOTS_AT_ONCE <= (double)clf_longest_plain_sum(p->dtype))
        clf_shortlist_add(best, &candidate);
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    clf_product p;
    const char *why_not = find_product(problem, &p);
    if (why_not)
        return why_not;
    if (!clf_fits_shared_memory(gpu, THREADS, THREADS * sizeof(float)) ||
        clf_module_is_set_aside(gpu, &module))
        return "its kernel is set aside";
    clf_shortlist best = {0};
    for (int bits = 0; bits <= clf_min(clf_bits_for(p.terms.count), THREAD_BITS); bits++)
        offer_one(gpu, problem, &p, bits, &best);
    clf_shortlist_offer(&best, candidates);
    return best.count ? NULL : "it is too large for one launch";
}

static clf_status build(clf_plan *plan) {
    const clf_problem *problem = &plan->problem;
    int slices = plan->candidate.config.value[SLICES], results = THREAD_BITS - slices;
    clf_product p;
    const char *why_not = find_product(problem, &p);
    if (why_not)
        return clf_fail(CLF_UNSUPPORTED, "%s", why_not);
    clf_step *step;
    CLF_TRY(clf_schedule_reserve(plan, 1));
    CLF_TRY(clf_schedule_add(plan, module, clf_route_of(problem, false), &step));
    step->dots =
        (clf_dots_parameters){.product = p,
                              .result = clf_lanes_of(slices_come_first(&p) ? slices : 0, results),
                              .slice = clf_lanes_of(slices_come_first(&p) ? 0 : results, slices),
                              .columns = clf_divisor_of(p.columns.count),
                              .rows = clf_divisor_of(p.rows.count),
                              .results = (unsigned)count_results(problem, &p)};
    step->blocks = (uint32_t)clf_ceil_div(step->dots.results, 1 << results);
    step->threads = THREADS;
    step->parameter_bytes = sizeof step->dots;
    return CLF_OK;
}

const clf_solver clf_gpu_dots_solver = {
    .name = "dots",
    .family = "gemm",
    .version = 1,
    .config_names = {"slice_bits"},
    .config_words = {"|2^# slices of the sum"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
