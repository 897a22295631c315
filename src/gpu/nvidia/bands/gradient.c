/* The weight gradient that loads each pixel once for nine taps, with wgmma (kernels/band.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/plan.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/bands/panels.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/im2col.h"
#include "gpu/nvidia/solvers.h"

#include <stdio.h>

/* A step holds on to two stages besides its own. */
enum { FEWEST_STAGES = 4, MOST_STAGES = 16, BARRIER_BYTES = 16 * MOST_STAGES };

typedef struct state {
    clf_band_gradient parameters;
    int64_t tiles, copied_bytes[2]; /* of x, and of dy */
    clf_im2col copier[2];
    clf_adder adder;
    clf_gpu_kernel *kernel;
} state;

/* Short or unaligned rows of planes load slowly, so small tensors may be copied to channels-last.
 */
typedef struct copy {
    clf_problem source;
    clf_tc_tiling tiling;
} copy;

static copy copy_of(const clf_problem *p, bool is_dy) {
    int64_t members = is_dy ? p->out_channels : p->in_channels;
    copy c = {.source = *p};
    clf_problem *s = &c.source;
    s->x = is_dy ? p->y : p->x;
    s->x.channel = clf_channel_stride(p, &s->x, members);
    s->x.group = 0;
    s->in_channels = p->groups * members;
    s->groups = 1;
    clf_make_pointwise(s, is_dy ? p->out : p->in);
    c.tiling = clf_tc_tiling_of(s, clf_likeliest_load(s, false, false), 0, s->out[2]);
    return c;
}

static clf_problem after_copies(const clf_problem *p, state *self) {
    clf_problem copied = *p;
    for (int is_dy = 0; is_dy < 2; is_dy++) {
        copy c = copy_of(p, is_dy);
        clf_strides *s = is_dy ? &copied.y : &copied.x;
        *s = clf_im2col_strides(&c.source, &c.tiling);
        s->group = is_dy ? p->out_channels : p->in_channels;
        self->copied_bytes[is_dy] = (int64_t)clf_im2col_bytes(&c.source, &c.tiling);
    }
    copied.unaligned = false;
    return copied;
}

static bool finishes(const clf_problem *p, const clf_band_gradient *k, int64_t splits) {
    return splits == 1 && p->epilogue.beta == 0 && !p->writes_float32 &&
           k->dy.tensor.bundle_channels == p->out_channels;
}

static double workspace_bytes(const clf_problem *p, const state *self, int64_t splits) {
    const clf_band_gradient *k = &self->parameters;
    return (double)(self->copied_bytes[0] + self->copied_bytes[1]) +
           (finishes(p, k, splits) ? 0 : (double)splits * k->sums * sizeof(float));
}

static void describe_quarters(int32_t width, bool has_planes, clf_band_gradient *k) {
    int32_t position_bytes = has_planes ? 2 : CLF_BAND_PIXEL_BYTES;
    for (int32_t q = 0; q < 4; q++) {
        int32_t piece = 16 * q / width, along = 16 * q % width * position_bytes;
        k->x_quarter[q] = piece * k->x.piece_bytes + along * k->x.step[2];
        k->dy_quarter[q] = piece * k->dy.piece_bytes + along;
    }
}

static bool describe_stages(const clf_gpu *gpu, const clf_problem *p, const int32_t *value,
                            int64_t groups, clf_band_gradient *k) {
    int32_t filters = value[CLF_BAND_FILTERS], width = value[CLF_BAND_WIDTH];
    k->x = clf_haloed_panels(p, groups, width, (int32_t)p->stride[2], (int32_t)p->pad[2], 0);
    for (int axis = 0; axis < 2; axis++) {
        k->x.first[axis] = (int32_t)-p->pad[axis];
        k->x.step[axis] = (int32_t)p->stride[axis];
    }
    int32_t x_bytes = k->tile_panels * k->x.panel_bytes,
            dy_bytes = 2 * filters * CLF_BAND_POSITIONS;
    int32_t again = CLF_BAND_JOINS_ROWS(filters, p->stride[2]) ? 2 : 0;
    int64_t beside = BARRIER_BYTES + again * dy_bytes, each = x_bytes + dy_bytes;
    int64_t modest = clf_max((clf_room_for_panels(gpu, &k->x) - beside) / each, FEWEST_STAGES + 1);
    k->stages =
        (int32_t)clf_min(clf_min((gpu->max_shared_bytes - beside) / each, modest), MOST_STAGES);
    k->dy = clf_plain_panels(p, groups, width, (k->stages + again) * filters / CLF_BAND_CHANNELS);
    k->x_offset = (k->stages + again) * dy_bytes;
    k->barrier_offset = k->x_offset + k->stages * x_bytes;
    describe_quarters(width, value[CLF_BAND_PLANES], k);
    return k->stages >= FEWEST_STAGES;
}

/* The splits that fill the last wave best, with as few waves as keep each sum short enough, or a
 * few more. */
static bool share_bands(const clf_gpu *gpu, const clf_problem *p, const clf_config *config,
                        state *self) {
    /* A block's start and end, and the adding of its sums, take about as long as so many rows. */
    enum { MORE_WAVES = 4, ROWS_OF_A_BLOCK = 8, ROWS_OF_ADDING = 8 };
    clf_band_order *order = &self->parameters.order, trial;
    if (!clf_band_order_init(&trial, p->batch, p->out, config, 1))
        return false;
    int64_t runs =
        config->value[CLF_BAND_HEIGHT] ? trial.all_rows / trial.run_rows : trial.all_rows;
    int64_t units = gpu->device.threads, best = INT64_MAX;
    int64_t fewest =
        clf_ceil_div(self->tiles * clf_ceil_div(trial.all_rows, clf_tc_most_steps(p)), units);
    for (int64_t waves = fewest; waves <= fewest + MORE_WAVES; waves++) {
        int64_t splits = clf_min(waves * units / self->tiles, runs);
        if (!clf_band_order_init(&trial, p->batch, p->out, config, splits) ||
            clf_most_rows(&trial) > clf_tc_most_steps(p))
            continue;
        trial.takers = (int32_t)clf_min(splits, clf_ceil_div(trial.all_rows, trial.run_rows));
        int64_t rows =
            waves * (clf_most_rows(&trial) + ROWS_OF_A_BLOCK +
                     (finishes(p, &self->parameters, trial.takers) ? 0 : ROWS_OF_ADDING));
        bool is_least = trial.takers == 1 && !config->value[CLF_BAND_COPIES];
        if (rows < best &&
            (is_least || clf_is_modest_workspace(p, workspace_bytes(p, self, trial.takers)))) {
            best = rows;
            *order = trial;
            self->parameters.finishes = finishes(p, &self->parameters, trial.takers);
            if (10 * splits * self->tiles >= 9 * waves * units)
                break;
        }
    }
    return best < INT64_MAX;
}

static bool lay_out(const clf_gpu *gpu, const clf_problem *problem, const clf_config *config,
                    state *self) {
    const int32_t *value = config->value;
    self->copied_bytes[0] = self->copied_bytes[1] = 0;
    const clf_problem seen = value[CLF_BAND_COPIES] ? after_copies(problem, self) : *problem,
                      *p = &seen;
    int64_t groups =
        clf_bundle_groups(p, value[CLF_BAND_PANELS] * CLF_BAND_CHANNELS, value[CLF_BAND_FILTERS]);
    int64_t blocks = clf_ceil_div(groups * p->in_channels, CLF_BAND_CHANNELS);
    int64_t panels = p->filter[0] * blocks, filter_sums = p->in_channels * clf_volume(p->filter);
    clf_band_gradient *k = &self->parameters;
    *k = (clf_band_gradient){
        .panel_tiles = clf_tc_divisor_of(clf_ceil_div(panels, value[CLF_BAND_PANELS])),
        .filter_tiles =
            clf_tc_divisor_of(clf_ceil_div(groups * p->out_channels, value[CLF_BAND_FILTERS])),
        .bundles = clf_tc_divisor_of(clf_ceil_div(p->groups, groups)),
        .depth_taps = clf_tc_divisor_of(p->filter[0]),
        .w = clf_tc_strides_of(&p->w),
        .alpha = p->epilogue.alpha,
        .taps_are_nearer = clf_abs(p->w.axis[2]) < clf_abs(p->w.channel),
        .panels = (int32_t)panels,
        .tile_panels = (int32_t)clf_min(value[CLF_BAND_PANELS], panels),
        .is_whole = groups * p->in_channels > CLF_BAND_CHANNELS / 2,
        .filter_sums = (int32_t)filter_sums,
        .sums = (int32_t)(p->groups * p->out_channels * filter_sums)};
    self->tiles = (int64_t)k->panel_tiles.value * k->filter_tiles.value * k->bundles.value;
    return describe_stages(gpu, p, value, groups, k) && share_bands(gpu, p, config, self);
}

/* For a row of x. Each warpgroup, in each of its turns, reads x and then multiplies it. */
static double step_cycles(const clf_gpu *gpu, const state *self, const clf_config *config) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    const clf_band_gradient *k = &self->parameters;
    bool has_planes = config->value[CLF_BAND_PLANES];
    double stride = k->x.step[2], filters = config->value[CLF_BAND_FILTERS];
    int64_t halves = k->tile_panels << k->is_whole;
    int64_t turns = clf_ceil_div(halves * CLF_BAND_TAPS, 4);
    double products = CLF_BAND_TAPS / stride * 64 * filters * CLF_BAND_POSITIONS /
                      clf_matrix_lanes(gpu, &clf_wgmma_engine);
    double reading = (stride > 1 ? c->gradient_strided : 1) *
                     (has_planes ? c->gradient_planes : c->gradient_pixels);
    double turn = products * c->gradient_slowdown + reading;
    bool is_ragged = k->dy.tensor.size[2] % config->value[CLF_BAND_WIDTH] != 0;
    double alone = (double)clf_ceil_div(turns, CLF_BAND_WARPGROUPS) *
                   (turn + c->turn + is_ragged * c->masking);
    clf_panel_cost x = clf_panel_cost_of(gpu, &k->x, &k->order, has_planes);
    clf_panel_cost dy = clf_panel_cost_of(gpu, &k->dy, &k->order, has_planes);
    double path = k->tile_panels * x.path + filters / CLF_BAND_CHANNELS / stride * dy.path;
    double loading =
        clf_overlapped(clf_fmax(x.warp, dy.warp / stride), c->latency / (k->stages - 2));
    return clf_overlapped(clf_overlapped((double)turns * turn, alone),
                          clf_overlapped(loading, path * c->gradient_path));
}

static double copying_seconds(const clf_gpu *gpu, const clf_problem *p, bool is_dy) {
    copy c = copy_of(p, is_dy);
    return clf_band_costs_of(&gpu->device)->copying * clf_im2col_seconds(gpu, &c.source, &c.tiling);
}

static bool estimate(const clf_gpu *gpu, const clf_problem *p, clf_candidate *candidate) {
    const clf_band_costs *c = clf_band_costs_of(&gpu->device);
    const clf_config *config = &candidate->config;
    state self;
    if (!lay_out(gpu, p, config, &self))
        return false;
    const clf_band_gradient *k = &self.parameters;
    int32_t splits = k->order.takers, filters = config->value[CLF_BAND_FILTERS];
    double waves = (double)clf_ceil_div(self.tiles * splits, gpu->device.threads);
    double step = step_cycles(gpu, &self, config);
    double ends = c->gradient_start +
                  step * (CLF_BAND_JOINS_ROWS(filters, p->stride[2]) ? c->joined_ends : c->ends);
    double cycles = (double)(clf_most_rows(&k->order) * p->stride[1]) * step +
                    clf_most_bands(&k->order) * ends +
                    (!k->finishes                             ? c->gradient_sum
                     : p->filter[0] > 1 && k->taps_are_nearer ? c->scattered_weights
                                                              : c->finished_weights) *
                        k->tile_panels * filters;
    double bytes = clf_band_traffic(gpu, p, &k->x, &k->order, config, p->filter[0]) +
                   clf_band_traffic(gpu, p, &k->dy, &k->order, config, 1);
    candidate->seconds =
        clf_overlapped(waves * cycles * clf_cycle_seconds(gpu), clf_moving_seconds(gpu, bytes)) +
        c->gradient_launches * clf_cycle_seconds(gpu) +
        (k->finishes ? 0 : clf_adder_seconds(gpu, p, k->filter_sums, false, splits));
    if (config->value[CLF_BAND_COPIES])
        candidate->seconds += copying_seconds(gpu, p, false) + copying_seconds(gpu, p, true);
    candidate->workspace_bytes = (size_t)workspace_bytes(p, &self, splits);
    return true;
}

static void offer_tile(const clf_gpu *gpu, const clf_problem *p, int32_t filters, int32_t panels,
                       clf_candidates *candidates) {
    bool has_planes = clf_bands_have_planes(p);
    clf_offer_bands(gpu, p, (clf_config){{filters, [CLF_BAND_PLANES] = has_planes, panels}}, p->out,
                    estimate, candidates);
    if (has_planes && p->groups * clf_min(p->in_channels, p->out_channels) >= CLF_BAND_CHANNELS &&
        clf_is_modest_workspace(p, clf_input_bytes(p, false)))
        clf_offer_bands(gpu, p, (clf_config){{filters, [CLF_BAND_PANELS] = panels, true}}, p->out,
                        estimate, candidates);
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    if (p->direction != CLF_BACKWARD_WEIGHTS)
        return "is only for the weight gradient";
    const char *obstacle = clf_why_not_bands(gpu, p);
    if (obstacle)
        return obstacle;
    clf_view weights = clf_problem_view(p, CLF_W);
    if (clf_view_elements(&weights) > CLF_TC_LARGEST_COUNT)
        return "the layer is too large";
    bool fills_more = clf_bundle_groups(p, 64, 64) * p->out_channels > 32;
    for (int32_t filters = 32; filters <= (fills_more ? 64 : 32); filters *= 2) {
        int32_t panels = CLF_BAND_LOADING_WARPS - filters / CLF_BAND_CHANNELS;
        for (int32_t fewest = 2; panels >= fewest; panels--) {
            int64_t channels =
                clf_bundle_groups(p, panels * CLF_BAND_CHANNELS, filters) * p->in_channels;
            if (panels == fewest ||
                p->filter[0] * clf_ceil_div(channels, CLF_BAND_CHANNELS) >= panels)
                offer_tile(gpu, p, filters, panels, candidates);
        }
    }
    return NULL;
}

static int variant_of(const clf_candidate *candidate) {
    return candidate->config.value[CLF_BAND_FILTERS] + candidate->config.value[CLF_BAND_PLANES];
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_problem *p = &plan->problem;
    const clf_config *config = &plan->candidate.config;
    const clf_band_gradient *k = &self->parameters;
    lay_out(gpu, p, config, self);
    char name[32];
    snprintf(name, sizeof name, "sum_%s_%d_%s", p->stride[2] == 1 ? "plain" : "strided",
             config->value[CLF_BAND_FILTERS], config->value[CLF_BAND_PLANES] ? "planes" : "pixels");
    CLF_TRY(clf_tc_kernel(gpu, "band_gradient", clf_tc_type_name(p), name, &self->kernel));
    if (!k->finishes)
        CLF_TRY(clf_adder_build(gpu, p, k->filter_sums, (int32_t)p->in_channels, k->order.takers,
                                &self->adder));
    for (int is_dy = 0; is_dy < 2 && config->value[CLF_BAND_COPIES]; is_dy++) {
        copy c = copy_of(p, is_dy);
        CLF_TRY(clf_im2col_build(gpu, &c.source, &c.tiling, &self->copier[is_dy]));
    }
    return clf_tc_check(plan, config, variant_of);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_buffer x = operands->tensor[CLF_X], dy = operands->tensor[CLF_Y];
    clf_buffer workspace = operands->workspace;
    for (int is_dy = 0; is_dy < 2 && self->copied_bytes[is_dy]; is_dy++) {
        clf_buffer *tensor = is_dy ? &dy : &x;
        CLF_TRY(clf_im2col_run(gpu, &self->copier[is_dy], *tensor, workspace, operands->stream));
        *tensor = workspace;
        workspace.offset += self->copied_bytes[is_dy];
    }
    bool has_planes = plan->candidate.config.value[CLF_BAND_PLANES];
    clf_band_gradient k = self->parameters;
    CLF_TRY(clf_fit_panels_to_pointer(gpu, plan->problem.batch, has_planes, x, &k.x));
    CLF_TRY(clf_fit_panels_to_pointer(gpu, plan->problem.batch, has_planes, dy, &k.dy));
    clf_gpu_launch launch = {.blocks = {(uint32_t)(self->tiles * k.order.takers), 1, 1},
                             .threads = CLF_BAND_THREADS,
                             .shared_bytes = (uint32_t)k.barrier_offset + BARRIER_BYTES,
                             .starts_early = true,
                             .buffer_count = 4,
                             .buffers = {x, dy, workspace, operands->tensor[CLF_W]},
                             .parameters = &k,
                             .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->kernel, &launch, operands->stream));
    return k.finishes ? CLF_OK
                      : clf_adder_run(gpu, &self->adder, workspace, operands->tensor[CLF_W],
                                      operands->stream);
}

const clf_solver clf_wgmma_band_gradient_solver = {
    .name = "wgmma-band-gradient",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"filters", "width", "height", "planes", "panels", "copies"},
    .config_words = {"tiles of # filters", "pieces of # columns", "|bands of # rows", "|by planes",
                     "# panels", "|copied to channels-last"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
