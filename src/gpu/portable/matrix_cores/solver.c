/* float16 and bfloat16 convolution as an implicit matrix product on AMD's matrix cores, and on the
 * tensor cores of Turing, which the `mma` solver does not reach. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/finish.h"
#include "gpu/portable/matrix_cores/cores.h"
#include "gpu/portable/solvers.h"

#include <math.h>

enum { SHAPE, PARTS };

static const clf_cores_shape shapes[] = {
#include "gpu/portable/matrix_cores/kernels/matrix_cores.shapes"
};

static clf_module module_of(const clf_gpu *gpu, int shape) {
    /* Every loop of the kernel, in each type. The wider layers are turned. */
    static const char *const variations[] = {"k72,fp16,nchw",
                                             "k152,fp16,nchw",
                                             "k72,fp16,nhwc,beta=0.5",
                                             "k72,fp16,nhwc,bwd-weights",
                                             "k72,fp16,nchw,bwd-weights",
                                             "k72,fp16,nchw,bwd-data",
                                             "k72,bf16,nchw",
                                             "k152,bf16,nchw",
                                             "k72,bf16,nhwc",
                                             "k72,bf16,nhwc,bwd-data",
                                             "k72,bf16,nchw,bwd-weights",
                                             "k72,bf16,nchw,bwd-data"};
    size_t types = clf_gpu_has(gpu, CLF_BFLOAT16_FRAGMENTS) ? 2 : 1;
    clf_probe probe = {&clf_matrix_cores_solver,
                       {{shape, 1}},
                       "n2,c16,9x8,f3,p1",
                       .variations = variations,
                       .variation_count = CLF_COUNT(variations) / 2 * types,
                       .tries_integers = true};
    return (clf_module){"matrix_cores", &shapes[shape], sizeof *shapes, probe};
}

typedef struct layout {
    clf_problem problem;
    clf_products products;
    clf_cores_job job[CLF_MOST_PRODUCTS];
} layout;

/* Stride phases are never merged, since zeros in place of taps would spread NaN. */
static const char *lay_out(const clf_problem *problem, bool in_parts, layout *l) {
    l->problem = clf_problem_joined(problem);
    const char *why_not = clf_products_of(&l->problem, false, in_parts, &l->products);
    for (int i = 0; !why_not && i < l->products.count; i++)
        why_not = clf_cores_job_of(&l->products.item[i], l->products.groups, &l->job[i]);
    return why_not;
}

static void offer_one(const clf_gpu *gpu, const layout *l, int shape, int64_t parts,
                      clf_candidates *candidates) {
    clf_candidate candidate = {.config = {{shape, (int32_t)parts}}};
    if (!clf_add_finish_cost(gpu, &l->problem, &l->products, parts, &candidate))
        return;
    double bytes = clf_moved_bytes(gpu, &l->problem, true) + (double)candidate.workspace_bytes;
    for (int i = 0; i < l->products.count; i++)
        candidate.seconds +=
            clf_cores_seconds(gpu, &shapes[shape], &l->job[i], parts, bytes / l->products.count);
    if (candidate.seconds < INFINITY)
        clf_offer(candidates, candidate);
}

/* In as few parts as keep the sum accurate, and in enough to fill the GPU half, whole or twice. */
static void offer_splits(const clf_gpu *gpu, const layout *l, int shape,
                         clf_candidates *candidates) {
    const clf_cores_job *longest = &l->job[l->products.count - 1];
    int64_t terms = longest->parameters.product.terms.count;
    int64_t parts = clf_ceil_div(terms, clf_longest_plain_sum(l->problem.dtype));
    offer_one(gpu, l, shape, parts, candidates);
    double filling = clf_cores_resident_blocks(gpu, &shapes[shape]) * gpu->device.threads /
                     clf_cores_blocks(&shapes[shape], longest);
    for (int halves = 1; halves <= 4; halves *= 2) {
        int64_t more =
            clf_parts_near(clf_ceil_div(terms, CLF_CORES_DEPTH), (int64_t)(filling * halves / 2));
        if (more > parts)
            offer_one(gpu, l, shape, parts = more, candidates);
    }
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    if (!clf_gpu_has(gpu, problem->dtype == CLF_FLOAT16 ? CLF_FRAGMENTS : CLF_BFLOAT16_FRAGMENTS))
        return "has no kernel for this chip and type";
    if (clf_gpu_has(gpu, CLF_MMA) && !clf_is_named(&clf_matrix_cores_solver, problem->solvers))
        return "leaves this card to mma, unless it is asked for by name";
    if (problem->dtype == CLF_BFLOAT16 && problem->math == CLF_MATH_STRICT &&
        gpu->architecture->flushes_subnormals)
        return "would flush subnormals";
    if (problem->direction == CLF_BACKWARD_BIAS)
        return "is not for the bias gradient";
    layout l;
    const char *why_not = lay_out(problem, false, &l);
    if (why_not || l.products.count == 0)
        return why_not ? why_not : "no tap reaches the result";
    for (int shape = 0; shape < (int)CLF_COUNT(shapes); shape++) {
        clf_module module = module_of(gpu, shape);
        if (!clf_module_is_set_aside(gpu, &module))
            offer_splits(gpu, &l, shape, candidates);
    }
    return NULL;
}

static clf_status add_step(clf_plan *plan, const clf_cores_job *job, clf_route route) {
    const int32_t *config = plan->candidate.config.value;
    const clf_cores_shape *shape = &shapes[config[SHAPE]];
    if (job->is_turned)
        route = (clf_route){route.filter, route.data, route.out};
    clf_step *step;
    CLF_TRY(
        clf_schedule_add(plan, module_of(clf_gpu_of(plan->device), config[SHAPE]), route, &step));
    clf_cores_parameters *to = &step->cores;
    *to = job->parameters;
    clf_product_split(&to->product, config[PARTS], CLF_CORES_DEPTH);
    to->row_blocks = clf_divisor_of(clf_ceil_div(to->product.rows.count, shape->rows));
    to->column_blocks = clf_divisor_of(clf_ceil_div(to->product.columns.count, shape->columns));
    step->blocks = (uint32_t)(clf_cores_blocks(shape, job) * config[PARTS]);
    step->threads = (uint32_t)clf_cores_threads(clf_gpu_of(plan->device), shape);
    step->parameter_bytes = sizeof *to;
    return CLF_OK;
}

static clf_status build(clf_plan *plan) {
    int64_t parts = plan->candidate.config.value[PARTS];
    layout l;
    const char *why_not = lay_out(&plan->problem, parts > 1, &l);
    if (why_not)
        return clf_fail(CLF_UNSUPPORTED, "%s", why_not);
    CLF_TRY(clf_schedule_reserve(plan, l.products.count));
    for (int i = 0; i < l.products.count; i++)
        CLF_TRY(add_step(plan, &l.job[i], clf_route_of(&l.problem, parts > 1)));
    return clf_schedule_finish(plan, &l.problem, &l.products, parts);
}

const clf_solver clf_matrix_cores_solver = {
    .name = "matrix-cores",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"shape", "parts"},
    .config_words = {"tile shape #", "||the sum in # parts"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    CLF_SCHEDULED,
};
