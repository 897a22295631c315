/* The step that adds up partial sums, and the solver for results that have no terms at all. */
#include "gpu/portable/finish.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/solvers.h"

#define CLF_COSTS finish_costs
#define CLF_COSTS_FILE "gpu/portable/finish.costs"
#include "core/cost_table.h"

enum { THREAD_BITS = 8, THREADS = 1 << THREAD_BITS, RESIDENT = 6, USUAL_RUN = 8 };

static const clf_module module = {
    .name = "finish_sums",
    .probe = {
        &clf_gpu_gemm_solver, {{2, 9}}, "n2,c40,5x6,k7,f3,p1,bias,silu", .rounds_to_tf32 = false}};

typedef struct sharing {
    int dimension; /* along which a thread does several elements */
    int64_t run_step, count;
    int lane_bits;
} sharing;

/* Runs follow a dimension without gaps, and not the one that lanes follow if they can help it. */
static int run_dimension(const clf_view *view, bool has_gaps) {
    int best = 0;
    double best_length = 0;
    for (int i = 0; i < (has_gaps ? CLF_DIMENSIONS - CLF_AXES : CLF_DIMENSIONS); i++) {
        double length = (double)view->size[i] / (clf_abs(view->stride[i]) == 1 ? 32 : 1);
        if (length > best_length)
            best = i, best_length = length;
    }
    return best;
}

static sharing share(const clf_gpu *gpu, const clf_problem *problem, bool has_gaps, int64_t parts) {
    clf_view view = clf_problem_view(problem, clf_written_role(problem));
    int64_t elements = clf_view_elements(&view);
    int64_t busy = (int64_t)gpu->device.threads * THREADS * RESIDENT;
    int64_t run = clf_max(clf_min(elements / busy, USUAL_RUN), (elements >> 29) + 1);
    sharing s = {.dimension = run_dimension(&view, has_gaps), .lane_bits = THREAD_BITS};
    s.run_step = clf_ceil_div(view.size[s.dimension], run);
    s.count = elements / view.size[s.dimension] * s.run_step;
    for (int64_t slices = 2; slices * 4 <= parts && elements * slices <= busy && s.lane_bits > 2;
         slices *= 2)
        s.lane_bits--;
    return s;
}

static bool add_cost(const clf_gpu *gpu, const clf_problem *problem, bool has_gaps, int64_t parts,
                     clf_candidate *candidate) {
    const finish_costs *c = finish_costs_of(&gpu->device);
    clf_view view = clf_problem_view(problem, clf_written_role(problem));
    double elements = (double)clf_view_elements(&view);
    double partial_bytes = elements * (double)parts * sizeof(float);
    sharing s = share(gpu, problem, has_gaps, parts);
    if (s.count > INT32_MAX - THREADS || partial_bytes > CLF_MOST_PARTIAL_BYTES ||
        clf_module_is_set_aside(gpu, &module))
        return false;
    double run = elements / (double)s.count;
    double turns = (double)clf_ceil_div(parts, 4 << (THREAD_BITS - s.lane_bits));
    clf_kernel_work work = {.blocks = (double)clf_ceil_div(s.count, 1 << s.lane_bits),
                            .threads = THREADS,
                            .resident = RESIDENT,
                            .instructions = (has_gaps ? c->block_with_gaps : c->block) +
                                            run * (c->element + c->turn * turns),
                            .load_cycles = run * (c->element_store + c->turn_loads * turns),
                            .sectors = run * (c->element_sectors + c->turn_sectors * turns),
                            .round_trips = c->block_wait + run * turns * c->turn_wait,
                            .bytes = partial_bytes +
                                     elements * (double)clf_dtype_size(problem->dtype) +
                                     clf_interleaved_bytes(gpu, problem)};
    candidate->seconds += clf_kernel_seconds(gpu, &work);
    candidate->workspace_bytes = (size_t)partial_bytes;
    return true;
}

bool clf_add_finish_cost(const clf_gpu *gpu, const clf_problem *problem,
                         const clf_products *products, int64_t parts, clf_candidate *candidate) {
    return (parts == 1 && !products->has_gaps) ||
           add_cost(gpu, problem, products->has_gaps, parts > 1 ? parts : 0, candidate);
}

static clf_finish_dimension describe_dimension(const clf_problem *problem, int i, bool has_gaps) {
    int64_t element = clf_dtype_size(problem->dtype);
    clf_view out = clf_problem_view(problem, clf_written_role(problem));
    int axis = i - (CLF_DIMENSIONS - CLF_AXES);
    clf_finish_dimension dimension = {
        .out = (clf_offset)(out.stride[i] * element),
        .residual = (clf_offset)(clf_problem_view(problem, CLF_RESIDUAL).stride[i] * element),
        .partial = (clf_offset)clf_partial_view(problem).stride[i] * sizeof(float),
        .size = clf_divisor_of(out.size[i]),
        .bias = (unsigned)clf_problem_view(problem, CLF_BIAS).stride[i]};
    if (has_gaps && axis >= 0)
        dimension.lattice = clf_lattice_of(problem, axis);
    return dimension;
}

/* How many dimensions have smaller strides. */
static int rank_of(const clf_view *view, int i) {
    int rank = 0;
    for (int j = 0; j < CLF_DIMENSIONS; j++) {
        int64_t difference = clf_abs(view->stride[j]) - clf_abs(view->stride[i]);
        rank += difference < 0 || (difference == 0 && j < i);
    }
    return rank;
}

static clf_status add_step(clf_plan *plan, const clf_problem *problem, bool has_gaps,
                           int64_t parts) {
    clf_step *step;
    int out = (int)clf_written_role(problem), in = parts ? CLF_WORKSPACE : out;
    CLF_TRY(clf_schedule_add(plan, module, (clf_route){in, in, out}, &step));
    clf_view view = clf_problem_view(problem, clf_written_role(problem));
    sharing s = share(clf_gpu_of(plan->device), problem, has_gaps, parts);
    step->blocks = (uint32_t)clf_ceil_div(s.count, 1 << s.lane_bits);
    step->threads = THREADS;
    step->parameter_bytes = sizeof step->finish;
    step->finish =
        (clf_finish_parameters){.along = describe_dimension(problem, s.dimension, false),
                                .part_stride = (clf_offset)clf_view_elements(&view) * sizeof(float),
                                .finishing = clf_finishing_of(problem),
                                .count = (unsigned)s.count,
                                .run_step = (unsigned)s.run_step,
                                .run_dimension = (unsigned)rank_of(&view, s.dimension),
                                .parts = (unsigned)parts,
                                .lane_bits = (unsigned)s.lane_bits,
                                .has_gaps = has_gaps};
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        step->finish.dimension[rank_of(&view, i)] = describe_dimension(problem, i, has_gaps);
    step->finish.dimension[step->finish.run_dimension].size = clf_divisor_of(s.run_step);
    return CLF_OK;
}

clf_status clf_schedule_finish(clf_plan *plan, const clf_problem *problem,
                               const clf_products *products, int64_t parts) {
    if (parts == 1 && !products->has_gaps)
        return CLF_OK;
    return add_step(plan, problem, products->has_gaps, parts > 1 ? parts : 0);
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    clf_candidate candidate = {0};
    if (!add_cost(clf_gpu_of(device), problem, false, 0, &candidate))
        return "the result is too large, or the kernel is set aside";
    clf_offer(candidates, candidate);
    return NULL;
}

static clf_status build(clf_plan *plan) {
    CLF_TRY(clf_schedule_reserve(plan, 0));
    return add_step(plan, &plan->problem, false, 0);
}

const clf_solver clf_gpu_fill_solver = {
    .name = "fill",
    .family = "fill",
    .version = 1,
    .for_empty_sums = true,
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
