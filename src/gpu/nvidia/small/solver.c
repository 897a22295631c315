/* Forward and backward-data of layers that latency limits (kernels/small.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/dtype.h"
#include "core/plan.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/kernels/small.h"
#include "gpu/nvidia/launcher.h"
#include "gpu/nvidia/solvers.h"

#include <stdio.h>

#define CLF_COSTS small_costs
#define CLF_COSTS_FILE "gpu/nvidia/small/small.costs"
#include "core/cost_table.h"

enum { FILTERS, PIXELS, WARPS }; /* the values of a configuration */

enum { MOST_TERMS = 1 << 13, FARTHEST = 1 << (30 - CLF_SMALL_TAP_BITS) };

#define MOST_FLOPS 2e9

typedef struct tile {
    int32_t filters, pixels, steps;
} tile;

#define LISTED(filters, pixels, steps) {filters, pixels, steps},
static const tile tiles[] = {CLF_SMALL_TILES(LISTED)};

typedef struct state {
    clf_small parameters;
    int64_t w_offset; /* bytes */
    clf_gpu_launch launch;
    clf_gpu_kernel *kernel;
} state;

static bool is_near(const clf_problem *p) {
    for (clf_role role = 0; role < CLF_CONV_ROLES; role++) {
        clf_view view = clf_problem_view(p, role);
        if (clf_problem_uses(p, role) && clf_view_span(&view).count >= FARTHEST)
            return false;
    }
    double reach = 0;
    for (int axis = 0; axis < CLF_AXES; axis++)
        reach += ((double)(p->filter[axis] * p->dilation[axis] + clf_abs(p->pad[axis])) +
                  (double)p->out[axis] * (double)p->stride[axis]) *
                 (double)clf_max(clf_abs(p->x.axis[axis]), 1);
    return reach < FARTHEST;
}

static clf_small parameters_of(const clf_pass *pass) {
    const clf_problem *p = &pass->forward;
    int64_t run = 16 / clf_dtype_size(p->dtype);
    clf_small k = {.x = clf_tc_strides_of(&p->x),
                   .w = clf_tc_strides_of(&p->w),
                   .y = clf_tc_strides_of(&p->y),
                   .residual = clf_tc_strides_of(&p->residual),
                   .terms = clf_flat_order(p),
                   .epilogue = clf_tc_epilogue_of(&p->epilogue),
                   .pixels = (int32_t)(p->batch * clf_volume(p->out)),
                   .filters = (int32_t)p->out_channels,
                   .x_has_runs = clf_best_load(p, false, false) == CLF_TC_COPY &&
                                 p->in_channels % run == 0 &&
                                 (p->w.channel == 1 || clf_volume(p->filter) == 1),
                   .w_has_runs = clf_filters_are_runs(pass),
                   .filters_are_nearer = p->y.channel == 1};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        k.axis[axis] = (clf_tc_axis){(int32_t)p->in[axis], (int32_t)p->stride[axis],
                                     (int32_t)p->dilation[axis], (int32_t)p->pad[axis],
                                     .filter = k.terms.filter[axis]};
        k.out[axis] = clf_tc_divisor_of(p->out[axis]);
    }
    return k;
}

static int64_t step_terms(const clf_problem *p) {
    return CLF_SMALL_STEP_BYTES / clf_dtype_size(p->dtype);
}

static clf_gpu_launch fit_tile(const clf_problem *p, const tile *t, int32_t warps, clf_small *k) {
    k->filter_tiles = clf_tc_divisor_of(clf_ceil_div(k->filters, t->filters));
    k->padded_terms = (int32_t)clf_round_up(k->terms.length, step_terms(p) * t->steps * warps);
    int32_t words = 2 * k->padded_terms + warps * t->filters * (t->pixels + 1);
    return (clf_gpu_launch){
        .blocks = {(uint32_t)(k->filter_tiles.value * clf_ceil_div(k->pixels, t->pixels)), 1, 1},
        .threads = 32 * (uint32_t)warps,
        .shared_bytes = CLF_SMALL_HEAD_BYTES + 4 * (uint32_t)words,
        .starts_early = true,
        .buffer_count = CLF_CONV_ROLES,
        .parameter_bytes = sizeof *k};
}

/* For eight lines of one step. */
static double loading_cycles(const small_costs *c, const clf_problem *p, bool has_runs,
                             int64_t line_stride) {
    return has_runs ? c->run
                    : (double)step_terms(p) / 4 *
                          (c->element + (clf_abs(line_stride) > 1) * c->far_element);
}

static double seconds_of(const clf_gpu *gpu, const clf_pass *pass, const tile *t, int32_t warps,
                         clf_small k) {
    const small_costs *c = small_costs_of(&gpu->device);
    const clf_problem *p = &pass->forward;
    clf_gpu_launch launch = fit_tile(p, t, warps, &k);
    int64_t blocks = clf_ceil_div(launch.blocks[0], gpu->device.threads);
    int64_t steps = clf_ceil_div(k.terms.length, step_terms(p));
    double filters = (double)clf_min(t->filters, k.filters);
    double pixels = (double)clf_min(t->pixels, k.pixels);
    double loading = (double)steps / 8 *
                     (filters * loading_cycles(c, p, k.w_has_runs, p->w.outer) +
                      pixels * loading_cycles(c, p, k.x_has_runs, p->x.axis[2] * p->stride[2]));
    double fetching = (double)steps * (filters + pixels) * CLF_SMALL_STEP_BYTES * c->shared_byte *
                      launch.blocks[0] / gpu->device.threads;
    double busy = (double)blocks *
                  (c->block + c->warp * warps + c->term * k.padded_terms + loading +
                   t->filters * t->pixels *
                       (c->result + c->added_sum * warps + p->epilogue.residual * c->residual));
    double waiting = (double)clf_ceil_div(blocks * warps, CLF_SMALL_MOST_WARPS) *
                     (c->wave + c->own_result * t->filters * t->pixels / warps +
                      (c->round + c->own_load * loading / (double)steps * t->steps) *
                          (double)clf_ceil_div(steps, t->steps * warps));
    return c->launch * clf_cycle_seconds(gpu) +
           clf_overlapped((clf_overlapped(busy, fetching) + waiting) * clf_cycle_seconds(gpu),
                          c->traffic * clf_moving_seconds(gpu, pass->bytes));
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    clf_pass pass;
    const clf_problem *p = &pass.forward;
    const char *obstacle = clf_why_not_engine(gpu, &clf_wgmma_engine, problem);
    if (!obstacle)
        obstacle = clf_pass_of(problem, &pass);
    if (obstacle)
        return obstacle;
    if (clf_tc_math_of(p) == CLF_TC_SPLIT)
        return "takes float32 only as TF32";
    if (p->groups > 1 || pass.phases.order.length || p->epilogue.beta != 0)
        return "takes one group, no beta, and backward-data only at stride 1";
    if (clf_problem_flops(p) > MOST_FLOPS || clf_volume(p->filter) > CLF_SMALL_NO_TAP ||
        p->in_channels * clf_volume(p->filter) > MOST_TERMS || !is_near(p))
        return "is only for small layers";
    clf_small k = parameters_of(&pass);
    int64_t steps = clf_ceil_div(k.terms.length, step_terms(p));
    for (const tile *t = tiles; t < tiles + CLF_COUNT(tiles); t++) {
        /* As many warps as take one round, or else half as many. */
        int32_t most = (int32_t)clf_min(clf_ceil_div(steps, t->steps), CLF_SMALL_MOST_WARPS);
        const int32_t counts[] = {most, most > 2 ? (most + 1) / 2 : 4};
        for (size_t i = 0; i < CLF_COUNT(counts); i++)
            clf_offer(candidates,
                      (clf_candidate){.config = {{t->filters, t->pixels, counts[i]}},
                                      .seconds = seconds_of(gpu, &pass, t, counts[i], k)});
    }
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    const int32_t *value = candidate->config.value;
    int index = 0;
    while (tiles[index].filters != value[FILTERS] || tiles[index].pixels != value[PIXELS])
        index++;
    return index;
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    const tile *t = &tiles[variant_of(&plan->candidate)];
    clf_pass pass;
    clf_pass_of(&plan->problem, &pass);
    const clf_problem *p = &pass.forward;
    self->parameters = parameters_of(&pass);
    self->launch = fit_tile(p, t, plan->candidate.config.value[WARPS], &self->parameters);
    self->w_offset = pass.w_offset * clf_dtype_size(p->dtype);
    char name[32];
    snprintf(name, sizeof name, "small_%dx%d", t->filters, t->pixels);
    CLF_TRY(
        clf_tc_kernel((clf_gpu *)plan->device, "small", clf_tc_type_name(p), name, &self->kernel));
    return clf_tc_check(plan, &plan->candidate.config, variant_of);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_small k = self->parameters;
    clf_gpu_launch launch = self->launch;
    clf_forward_tensors(&plan->problem, operands, launch.buffers);
    launch.buffers[CLF_W].offset += self->w_offset;
    k.x_has_runs &= clf_widest_move(launch.buffers[CLF_X], 16) == 16;
    k.w_has_runs &= clf_widest_move(launch.buffers[CLF_W], 16) == 16;
    launch.parameters = &k;
    return gpu->ops->launch(gpu, self->kernel, &launch, operands->stream);
}

const clf_solver clf_mma_small_solver = {
    .name = "mma-small",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"filters", "pixels", "warps"},
    .config_words = {"tiles of # filters", "# pixels", "||the sum among # warps"},
    .accepts = {CLF_KIND_CONV, CLF_FLOAT_DTYPES,
                CLF_FEATURE_SCALING | CLF_FEATURE_BIAS | CLF_FEATURE_RESIDUAL | CLF_FEATURE_CLAMP |
                    CLF_FEATURE_SILU | CLF_FEATURE_LEAKY_RELU | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
