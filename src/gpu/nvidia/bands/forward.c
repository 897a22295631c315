/* Forward and backward-data of few channels or narrow groups (kernels/band.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/phase.h"
#include "core/plan.h"
#include "gpu/nvidia/bands/panels.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/nvidia/store.h"

#include <stdio.h>

enum { FEWEST_STAGES = 2, MOST_STAGES = 8, BARRIER_BYTES = 16 * CLF_BAND_WARPGROUPS * MOST_STAGES };

typedef struct state {
    clf_band_forward parameters;
    clf_band_mode mode;
    int64_t w_offset, blocks;
    clf_gpu_kernel *kernel;
} state;

static clf_band_mode mode_of(const clf_problem *p) {
    return p->stride[2] == 1             ? CLF_BAND_PLAIN
           : p->direction == CLF_FORWARD ? CLF_BAND_STRIDED
                                         : CLF_BAND_SPREAD;
}

static bool spreads_depth(const clf_problem *p) {
    return p->direction == CLF_BACKWARD_DATA && p->stride[0] > 1;
}

static bool can_spread(const clf_problem *p) {
    if (mode_of(p) != CLF_BAND_SPREAD)
        return !spreads_depth(p);
    return clf_max(p->pad[1], p->pad[2]) <= 1 &&
           (!spreads_depth(p) || (p->stride[0] == 2 && p->dilation[0] == 1 && p->filter[0] > 1));
}

/* Backward-data runs the filter backwards over dy, as if a stride had put zeros between its pixels.
 */
static clf_problem as_forward(const clf_problem *p, int64_t *w_offset) {
    *w_offset = 0;
    if (p->direction == CLF_FORWARD)
        return *p;
    clf_problem f = clf_swap_sides(p);
    for (int axis = 0; axis < CLF_AXES; axis++) {
        f.stride[axis] = 1;
        f.pad[axis] = (p->filter[axis] - 1) * p->dilation[axis] - p->pad[axis];
        f.w.axis[axis] = -p->w.axis[axis];
        *w_offset += (p->filter[axis] - 1) * p->w.axis[axis];
    }
    return f;
}

/* When spread, a position's two rows start with a last tap, and its two columns with a middle one.
 */
static void place_positions(const clf_problem *f, clf_band_mode mode, int64_t size[CLF_AXES],
                            int32_t first[CLF_AXES]) {
    for (int axis = 0; axis < CLF_AXES; axis++) {
        bool spreads = axis > 0 && mode == CLF_BAND_SPREAD;
        first[axis] = spreads ? -(int32_t)((f->pad[axis] + axis - 1) % 2) : 0;
        size[axis] = spreads ? clf_ceil_div(f->out[axis] - first[axis], 2) : f->out[axis];
    }
}

static void describe_input(const clf_problem *f, clf_band_mode mode, int32_t width,
                           clf_band_forward *k) {
    bool spreads = mode == CLF_BAND_SPREAD;
    int32_t pad = spreads ? 1 - k->first_column : k->pad[2];
    k->x = clf_haloed_panels(f, k->bundle_groups, width, (int32_t)f->stride[2], pad, 1 - pad);
    for (int axis = 0; axis < 2; axis++) {
        k->x.first[axis] = axis > 0 && spreads ? -1 : -k->pad[axis];
        k->x.step[axis] = (int32_t)f->stride[axis];
    }
}

static bool fit_stages(const clf_gpu *gpu, int32_t filters, clf_band_forward *k) {
    int64_t weights = (int64_t)k->depth_taps * k->channel_blocks.value * CLF_BAND_TAPS *
                      CLF_BAND_TAPS * filters * CLF_BAND_PIXEL_BYTES;
    int64_t room = gpu->max_shared_bytes - weights - 4 * filters - BARRIER_BYTES;
    int64_t stages = clf_min(room / (CLF_BAND_WARPGROUPS * k->x.panel_bytes), MOST_STAGES);
    int64_t modest = (clf_room_for_panels(gpu, &k->x) - weights - 4 * filters - BARRIER_BYTES) /
                     (CLF_BAND_WARPGROUPS * k->x.panel_bytes);
    stages = clf_min(stages, clf_max(modest, FEWEST_STAGES + 1));
    if (stages < FEWEST_STAGES)
        return false;
    k->stages = (int32_t)stages;
    k->stage_offset = (int32_t)weights;
    k->bias_offset = k->stage_offset + CLF_BAND_WARPGROUPS * k->stages * k->x.panel_bytes;
    k->barrier_offset = k->bias_offset + 4 * filters;
    return true;
}

static bool lay_out(const clf_gpu *gpu, const clf_problem *p, const clf_config *config,
                    state *self) {
    const clf_problem f = as_forward(p, &self->w_offset);
    int32_t filters = config->value[CLF_BAND_FILTERS], first[CLF_AXES];
    int64_t groups = clf_bundle_groups(&f, CLF_BAND_CHANNELS, filters), size[CLF_AXES];
    self->mode = mode_of(p);
    place_positions(&f, self->mode, size, first);
    if (spreads_depth(p))
        size[2] = clf_round_up(size[2], CLF_BAND_POSITIONS);
    clf_band_forward *k = &self->parameters;
    *k = (clf_band_forward){
        .y = clf_band_tensor_of(&f, CLF_Y, groups, first[2]),
        .w = clf_tc_strides_of(&f.w),
        .epilogue = clf_tc_epilogue_of(&f.epilogue),
        .filter_tiles = clf_tc_divisor_of(clf_ceil_div(groups * f.out_channels, filters)),
        .bundles = clf_tc_divisor_of(clf_ceil_div(f.groups, groups)),
        .channel_blocks = clf_tc_divisor_of(clf_ceil_div(f.in_channels, CLF_BAND_CHANNELS)),
        .depth_taps = (int32_t)f.filter[0],
        .has_residual = p->epilogue.residual,
        .spreads_depth = spreads_depth(p),
        .bundle_groups = (int32_t)groups,
        .filters_are_nearer = clf_abs(f.w.outer) < clf_abs(f.w.channel),
        .pad = {(int32_t)f.pad[0], (int32_t)f.pad[1], (int32_t)f.pad[2]},
        .first_row = first[1],
        .first_column = first[2]};
    describe_input(&f, self->mode, config->value[CLF_BAND_WIDTH], k);
    int64_t tiles = (int64_t)k->filter_tiles.value * k->bundles.value;
    k->shares = (int32_t)clf_max(gpu->device.threads / tiles, 1);
    self->blocks = tiles * k->shares;
    return fit_stages(gpu, filters, k) &&
           clf_band_order_init(&k->order, f.batch, size, config, CLF_BAND_WARPGROUPS * k->shares);
}

/* For each row of x: the products, and the traffic in shared memory that feeds them. */
static double multiplying_cycles(const clf_gpu *gpu, const state *self, const clf_config *config) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    const clf_band_forward *k = &self->parameters;
    double halves = (double)(k->depth_taps * clf_ceil_div(k->x.tensor.bundle_channels, 16));
    double width = config->value[CLF_BAND_FILTERS] * (self->mode == CLF_BAND_STRIDED ? 1.5 : 3);
    double products =
        CLF_BAND_TAPS * CLF_BAND_POSITIONS * 16 * width / clf_matrix_lanes(gpu, &clf_wgmma_engine);
    double reading = config->value[CLF_BAND_PLANES] ? c->plane_reading : c->pixel_reading;
    return halves * (products * c->slowdown +
                     reading * (self->mode == CLF_BAND_STRIDED ? c->strided_reading : 1));
}

/* Memory is slow to take sectors that are written in parts, and a narrow store visits each several
 * times. */
static double written_bytes(const clf_band_costs *c, const clf_problem *p, const state *self,
                            bool has_planes) {
    const clf_band_tensor *y = &self->parameters.y;
    int64_t starts = has_planes ? y->strides.axis[1] : y->strides.axis[2] | y->bundle_channels;
    int64_t run_bytes = !has_planes ? 16 : self->mode == CLF_BAND_SPREAD ? 8 : 4;
    int64_t move_bytes = y->move_bytes >= run_bytes ? run_bytes : clf_min(y->move_bytes, 4);
    double revisits = (double)run_bytes / (double)move_bytes - 1;
    bool splits =
        starts % CLF_SECTOR_ELEMENTS && (has_planes || y->all_channels > CLF_BAND_CHANNELS);
    return clf_band_bytes(p, y) *
           (has_planes
                ? c->plane_writing + splits * c->split_planes + revisits * c->revisited_planes
                : c->pixel_writing + splits * c->split_pixels + revisits * c->revisited_pixels);
}

static double storing_cycles(const clf_band_costs *c, const state *self, const clf_config *config) {
    int32_t bytes = self->parameters.y.move_bytes, pixels = self->mode == CLF_BAND_SPREAD ? 4 : 1;
    double each = config->value[CLF_BAND_PLANES]
                      ? c->plane_store * (bytes < 4 ? c->narrow_store : 1)
                      : c->pixel_store * (bytes < 4    ? 2 * c->narrow_store
                                          : bytes < 16 ? c->narrow_store
                                                       : 1);
    each += self->parameters.has_residual * c->residual;
    return each * pixels * config->value[CLF_BAND_FILTERS] / CLF_BAND_CHANNELS;
}

static bool estimate(const clf_gpu *gpu, const clf_problem *p, clf_candidate *candidate) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    const clf_config *config = &candidate->config;
    state self;
    if (!lay_out(gpu, p, config, &self))
        return false;
    const clf_band_forward *k = &self.parameters;
    bool has_planes = config->value[CLF_BAND_PLANES];
    double rows = (double)clf_most_rows(&k->order), bands = clf_most_bands(&k->order);
    double x_rows = rows * k->x.step[1] + bands * (self.mode == CLF_BAND_PLAIN ? 2 : 1);
    /* Depths take even and odd taps in turn, but the bands that are dealt to one taker may not. */
    if (k->spreads_depth)
        x_rows *= (k->depth_taps + (config->value[CLF_BAND_HEIGHT] ? k->depth_taps % 2 : 0)) /
                  (2.0 * k->depth_taps);
    double panels = x_rows * k->depth_taps * k->channel_blocks.value;
    double multiplying = x_rows * multiplying_cycles(gpu, &self, config);
    double storing = rows * storing_cycles(c, &self, config);
    double alone = multiplying + storing + panels * c->panel + bands * c->start;
    clf_panel_cost panel = clf_panel_cost_of(gpu, &k->x, &k->order, has_planes);
    double loading = panels * clf_overlapped(panel.warp, c->latency / k->stages);
    double together =
        CLF_BAND_WARPGROUPS *
        clf_overlapped(multiplying, panels * panel.path + storing * c->shared_storing);
    double near = (double)clf_abs(k->filters_are_nearer ? k->w.outer : k->w.channel);
    double weights = k->stage_offset * (near > 1 ? c->far_weight : c->weight);
    double waves = (double)clf_ceil_div(self.blocks, gpu->device.threads);
    double cycles = waves * clf_overlapped(clf_overlapped(alone, loading), together);
    cycles *=
        1 + has_planes * clf_share_apart(gpu, p, config) * (k->depth_taps - 1) * c->late_planes;
    double apart = has_planes && k->order.across.value > 1 ? clf_share_apart(gpu, p, config) : 0;
    double bytes = clf_band_traffic(gpu, p, &k->x, &k->order, config, k->depth_taps) +
                   written_bytes(c, p, &self, has_planes) *
                       (1 + k->has_residual * c->residual_traffic + apart * c->written_across);
    candidate->seconds =
        clf_overlapped(cycles * clf_cycle_seconds(gpu), clf_moving_seconds(gpu, bytes)) +
        (c->launch + waves * weights) * clf_cycle_seconds(gpu);
    return true;
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    if (clf_written_role(p) == CLF_W)
        return "is only for forward and backward-data";
    const char *obstacle = clf_why_not_bands(gpu, p);
    if (obstacle)
        return obstacle;
    if (p->epilogue.beta != 0)
        return "takes no beta";
    clf_band_mode mode = mode_of(p);
    if (p->epilogue.residual &&
        (p->groups > 1 || mode != CLF_BAND_PLAIN || !clf_residual_is_like_result(p)))
        return "takes a residual only if it is laid out as the result, with one group and no "
               "stride";
    if (!can_spread(p))
        return "takes strided backward-data only with little padding, and a like stride in depth";
    int64_t w_offset, size[CLF_AXES];
    int32_t first[CLF_AXES];
    clf_problem f = as_forward(p, &w_offset);
    place_positions(&f, mode, size, first);
    bool fills_more = clf_bundle_groups(&f, CLF_BAND_CHANNELS, 64) * f.out_channels > 32;
    for (int32_t filters = 32; filters <= (fills_more && mode != CLF_BAND_SPREAD ? 64 : 32);
         filters *= 2)
        clf_offer_bands(gpu, p,
                        (clf_config){{filters, [CLF_BAND_PLANES] = clf_bands_have_planes(p)}}, size,
                        estimate, candidates);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    return candidate->config.value[CLF_BAND_FILTERS] + candidate->config.value[CLF_BAND_PLANES];
}

static clf_status build(clf_plan *plan) {
    static const char *const modes[] = {"plain", "strided", "spread"};
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_config *config = &plan->candidate.config;
    lay_out(gpu, &plan->problem, config, self);
    char name[32];
    snprintf(name, sizeof name, "band_%s_%d_%s", modes[self->mode], config->value[CLF_BAND_FILTERS],
             config->value[CLF_BAND_PLANES] ? "planes" : "pixels");
    CLF_TRY(
        clf_tc_kernel(gpu, "band_forward", clf_tc_type_name(&plan->problem), name, &self->kernel));
    return clf_tc_check(plan, config, variant_of);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    const clf_problem *p = &plan->problem;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_role written = clf_written_role(p);
    clf_buffer x = operands->tensor[written == CLF_Y ? CLF_X : CLF_Y],
               y = operands->tensor[written];
    clf_band_forward k = self->parameters;
    clf_buffer residual = p->epilogue.residual ? operands->tensor[CLF_RESIDUAL] : y;
    k.y.move_bytes = clf_widest_move(residual, clf_widest_move(y, k.y.move_bytes));
    CLF_TRY(clf_fit_panels_to_pointer(gpu, p->batch, plan->candidate.config.value[CLF_BAND_PLANES],
                                      x, &k.x));
    clf_gpu_launch launch = {
        .blocks = {(uint32_t)self->blocks, 1, 1},
        .threads = CLF_BAND_THREADS,
        .shared_bytes = (uint32_t)k.barrier_offset + BARRIER_BYTES,
        .starts_early = true,
        .buffer_count = 5,
        .buffers = {x, clf_buffer_at(operands->tensor[CLF_W], 2 * self->w_offset), y,
                    p->epilogue.bias ? operands->tensor[CLF_BIAS] : (clf_buffer){0}, residual},
        .parameters = &k,
        .parameter_bytes = sizeof k};
    return gpu->ops->launch(gpu, self->kernel, &launch, operands->stream);
}

const clf_solver clf_wgmma_band_solver = {
    .name = "wgmma-band",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"filters", "width", "height", "planes"},
    .config_words = {"tiles of # filters", "pieces of # columns", "|bands of # rows", "|by planes"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BIAS | CLF_FEATURE_RESIDUAL | CLF_FEATURE_CLAMP |
                    CLF_FEATURE_SILU | CLF_FEATURE_LEAKY_RELU | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
