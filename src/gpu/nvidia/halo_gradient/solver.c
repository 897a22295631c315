/* The weight gradient of few channels or narrow groups (kernels/halo_gradient.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/halo_gradient/plan.h"
#include "gpu/nvidia/solvers.h"

/* With more, the other kernels' tiles are full, and they reuse what they load as well. */
enum { MOST_CHANNELS = 256 };

enum { SHORTEST_BAND = 7, FEW_WARPS = 4 };

typedef struct state {
    clf_halo_plan plan;
    clf_adder adder;
    clf_gpu_kernel *kernel;
} state;

/* Offers the height of band that is estimated best. Shorter ones share out more evenly. */
static void offer_tile(const clf_gpu *gpu, const clf_problem *p, clf_config config,
                       clf_candidates *candidates) {
    clf_candidate best = {0};
    for (int64_t bands = 1; bands == 1 || bands * SHORTEST_BAND <= p->out[1];
         bands += (bands + 1) / 2) {
        config.value[CLF_HALO_BAND_ROWS] = (int32_t)clf_ceil_div(p->out[1], bands);
        clf_halo_plan plan;
        if (!clf_halo_plan_init(&plan, gpu, p, &config))
            continue;
        double bytes = (double)clf_halo_parts(&plan) * plan.parameters.sums * sizeof(float);
        double seconds = clf_halo_seconds(gpu, p, &plan);
        if (clf_is_modest_workspace(p, bytes) && (best.seconds == 0 || seconds < best.seconds))
            best = (clf_candidate){
                .config = config, .seconds = seconds, .workspace_bytes = (size_t)bytes};
    }
    if (best.seconds > 0)
        clf_offer(candidates, best);
}

/* Warps that the channels leave over take more columns, in a small block and in a large one. */
static void offer_columns(const clf_gpu *gpu, const clf_problem *p, int32_t channels,
                          int32_t filters, int64_t warps, clf_candidates *candidates) {
    int64_t across = clf_ceil_div(p->out[2], CLF_HALO_COLUMNS);
    int64_t columns[] = {clf_even_size(across, clf_ceil_div(FEW_WARPS, warps)),
                         clf_even_size(across, CLF_HALO_MOST_WARPS / warps)};
    bool has_planes = p->x.axis[2] == 1 && p->y.axis[2] == 1;
    for (int i = 0; i <= (columns[1] > columns[0]); i++)
        offer_tile(gpu, p,
                   (clf_config){{channels * CLF_HALO_CHANNELS, filters * CLF_HALO_CHANNELS,
                                 (int32_t)columns[i] * CLF_HALO_COLUMNS, 0, has_planes}},
                   candidates);
}

static void offer_tiles(const clf_gpu *gpu, const clf_problem *p, clf_candidates *candidates) {
    bool joins = clf_halo_joins_groups(p);
    int64_t groups = joins ? p->groups : 1;
    int64_t channels = clf_ceil_div(groups * p->in_channels, CLF_HALO_CHANNELS);
    int64_t filters = clf_ceil_div(groups * p->out_channels, CLF_HALO_CHANNELS);
    for (int32_t c = 1; c <= 4; c++) {
        for (int32_t k = 1; k <= 4; k++) {
            int64_t warps = joins ? c : c * k;
            if (c == clf_even_size(channels, clf_max(c, 2)) &&
                k == clf_even_size(filters, clf_max(k, 2)) && warps <= CLF_HALO_MOST_WARPS &&
                (c == k || !joins))
                offer_columns(gpu, p, c, k, warps, candidates);
        }
    }
}

/* Whether a block's offsets in one image fit 32 bits, with those that it reaches past the ends. */
static bool has_small_images(const clf_problem *p, const clf_strides *s, int64_t channels) {
    enum { WIDEST_STRIP = CLF_HALO_MOST_WARPS * CLF_HALO_COLUMNS };
    bool joins = clf_halo_joins_groups(p);
    double reach = (double)((joins ? p->groups : 1) * channels + 4 * CLF_HALO_CHANNELS) *
                   (double)clf_abs(joins ? s->group / channels : s->channel);
    for (int axis = 0; axis < CLF_AXES; axis++) {
        double length = (double)p->out[axis] * (double)p->stride[axis] +
                        (double)p->filter[axis] * (double)p->dilation[axis] +
                        (double)clf_abs(p->pad[axis]) +
                        (axis == 2 ? 2 * WIDEST_STRIP : axis * 2 * CLF_HALO_TAPS);
        reach += length * (double)clf_max(clf_abs(s->axis[axis]), 1);
    }
    return reach <= CLF_TC_LARGEST_COUNT;
}

static bool has_small_counts(const clf_problem *p) {
    clf_view weights = clf_problem_view(p, CLF_W);
    return clf_view_elements(&weights) <= CLF_TC_LARGEST_COUNT &&
           (double)p->batch * (double)clf_volume(p->out) <= CLF_TC_LARGEST_COUNT &&
           has_small_images(p, &p->x, p->in_channels) &&
           has_small_images(p, &p->y, p->out_channels);
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    const char *obstacle = clf_why_not_engine(gpu, &clf_mma_engine, p);
    if (obstacle)
        return obstacle;
    if (p->direction != CLF_BACKWARD_WEIGHTS)
        return "is only for the weight gradient";
    for (int axis = 1; axis < CLF_AXES; axis++)
        if (p->filter[axis] != CLF_HALO_TAPS || p->stride[axis] != 1 || p->dilation[axis] != 1)
            return "needs a filter that ends in 3x3 adjacent taps, at stride 1";
    if (clf_min(p->in_channels, p->out_channels) > MOST_CHANNELS)
        return "is for fewer channels";
    if (!has_small_counts(p))
        return "the layer is too large";
    if (!clf_is_outdone(candidates, clf_halo_least_seconds(gpu, p)))
        offer_tiles(gpu, p, candidates);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    return candidate->config.value[CLF_HALO_PLANES];
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_problem *p = &plan->problem;
    clf_halo_plan_init(&self->plan, gpu, p, &plan->candidate.config);
    const clf_halo_gradient *k = &self->plan.parameters;
    CLF_TRY(clf_tc_kernel(gpu, "halo_gradient", clf_tc_type_name(p),
                          self->plan.has_planes ? "sum_planes" : "sum_pixels", &self->kernel));
    CLF_TRY(clf_adder_build(gpu, p, k->filter_sums, k->tap_sums, clf_halo_parts(&self->plan),
                            &self->adder));
    return clf_tc_check(plan, &plan->candidate.config, variant_of);
}

static int32_t widest_unit_at(clf_buffer tensor) {
    uintptr_t address = (uintptr_t)clf_address(tensor);
    return address % 16 == 0 ? 16 : address % 4 == 0 ? 4 : 2;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_buffer x = operands->tensor[CLF_X], dy = operands->tensor[CLF_Y];
    clf_halo_gradient k = self->plan.parameters;
    clf_halo_set_units(&self->plan, true, widest_unit_at(x), &k.x);
    clf_halo_set_units(&self->plan, false, widest_unit_at(dy), &k.dy);
    clf_gpu_launch launch = {.blocks = {(uint32_t)(self->plan.tiles * k.splits), 1, 1},
                             .threads = 32 * (uint32_t)self->plan.warps,
                             .shared_bytes = (uint32_t)self->plan.shared_bytes,
                             .starts_early = true,
                             .buffer_count = 3,
                             .buffers = {x, dy, operands->workspace},
                             .parameters = &k,
                             .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->kernel, &launch, operands->stream));
    return clf_adder_run(gpu, &self->adder, operands->workspace, operands->tensor[CLF_W],
                         operands->stream);
}

const clf_solver clf_mma_halo_gradient_solver = {
    .name = "mma-halo-gradient",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"channels", "filters", "columns", "rows", "planes"},
    .config_words = {"tiles of # channels", "# filters", "# columns", "bands of # rows",
                     "|by planes"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
