/* Any convolution as an implicit matrix product in float32: the solver of last resort, and the
 * usual one for dense layers where there are no tensor cores to use. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/finish.h"
#include "gpu/portable/matrix.h"
#include "gpu/portable/solvers.h"

#include <math.h>

enum { SHAPE, PARTS, MERGED };

typedef struct layout {
    const clf_problem *problem;
    clf_products products;
    clf_matrix_job job[CLF_MOST_PRODUCTS];
    double bytes;
    bool is_far;
} layout;

static const char *lay_out(const clf_problem *problem, bool merged, bool in_parts, layout *l) {
    const char *why_not = clf_products_of(problem, merged, in_parts, &l->products);
    l->problem = problem;
    l->is_far = false;
    for (int i = 0; !why_not && i < l->products.count; i++) {
        l->job[i] = clf_matrix_job_of(&l->products.item[i], l->products.groups);
        l->is_far |= l->job[i].is_far;
    }
    return why_not;
}

static void offer_one(const clf_gpu *gpu, const layout *l, clf_config config,
                      clf_candidates *candidates) {
    clf_candidate candidate = {.config = config};
    int64_t parts = config.value[PARTS];
    if (!clf_add_finish_cost(gpu, l->problem, &l->products, parts, &candidate))
        return;
    double bytes = l->bytes + (double)candidate.workspace_bytes;
    for (int i = 0; i < l->products.count; i++)
        candidate.seconds += clf_matrix_seconds(gpu, config.value[SHAPE], &l->job[i], parts,
                                                bytes / l->products.count);
    if (candidate.seconds < INFINITY)
        clf_offer(candidates, candidate);
}

static void offer_splits(const clf_gpu *gpu, const layout *l, clf_config config,
                         clf_candidates *candidates) {
    int64_t parts[CLF_MOST_MATRIX_SPLITS] = {1};
    int last = l->products.count - 1;
    int count = last < 0 ? 1 : clf_matrix_splits(gpu, config.value[SHAPE], &l->job[last], parts);
    for (int i = 0; i < count; i++) {
        config.value[PARTS] = (int32_t)parts[i];
        offer_one(gpu, l, config, candidates);
    }
}

static double flops_of(const clf_products *products) {
    double flops = 0;
    for (const clf_product *p = products->item; p < products->item + products->count; p++)
        flops += 2.0 * p->rows.count * p->columns.count * p->terms.count;
    return flops * (double)products->groups;
}

static const char *offer(const clf_device *device, const clf_problem *given,
                         clf_candidates *candidates) {
    const clf_problem problem = clf_problem_joined(given);
    const clf_gpu *gpu = clf_gpu_of(device);
    if (problem.direction == CLF_BACKWARD_BIAS)
        return "is not for the bias gradient";
    bool may_use_tf32 = clf_gpu_has(gpu, CLF_MMA) &&
                        (problem.dtype != CLF_FLOAT32 || problem.math == CLF_MATH_TF32);
    for (int merged = 0; merged <= clf_may_merge_phases(&problem); merged++) {
        layout l;
        const char *why_not = lay_out(&problem, merged, false, &l);
        l.bytes = clf_moved_bytes(gpu, &problem, !merged);
        if (why_not)
            return why_not;
        bool skips_plain = clf_is_outdone(candidates, flops_of(&l.products) / device->peak_flops);
        for (int shape = skips_plain ? clf_matrix_shapes(false) : 0;
             shape < clf_matrix_shapes(may_use_tf32); shape++)
            if (clf_matrix_shape_is_usable(gpu, shape, l.is_far))
                offer_splits(gpu, &l, (clf_config){{shape, 1, merged}}, candidates);
    }
    return NULL;
}

static clf_status build(clf_plan *plan) {
    const int32_t *config = plan->candidate.config.value;
    bool in_parts = config[PARTS] > 1;
    clf_problem problem = clf_problem_joined(&plan->problem);
    layout l;
    lay_out(&problem, config[MERGED], in_parts, &l);
    CLF_TRY(clf_schedule_reserve(plan, l.products.count * CLF_MOST_MATRIX_STEPS));
    for (int i = 0; i < l.products.count; i++)
        CLF_TRY(clf_matrix_schedule(plan, config[SHAPE], &l.job[i], config[PARTS],
                                    clf_route_of(&problem, in_parts)));
    return clf_schedule_finish(plan, &problem, &l.products, config[PARTS]);
}

const clf_solver clf_gpu_gemm_solver = {
    .name = "gemm",
    .family = "gemm",
    .version = 2,
    .config_names = {"shape", "parts", "merged"},
    .config_words = {"tile shape #", "||the sum in # parts", "|stride phases merged"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
