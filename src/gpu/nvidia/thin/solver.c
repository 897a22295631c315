/* Pointwise layers with few channels (kernels/thin.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/phase.h"
#include "core/plan.h"
#include "gpu/nvidia/adder.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/kernels/thin.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/nvidia/store.h"

#define CLF_COSTS thin_costs
#define CLF_COSTS_FILE "gpu/nvidia/thin/thin.costs"
#include "core/cost_table.h"

/* Of the weights. With more, arithmetic sets the speed. */
enum { MOST_CHUNKS = 12 };

typedef struct state {
    clf_thin parameters;
    bool has_planes;
    clf_adder adder;
    clf_gpu_kernel *kernel;
} state;

static bool has_pixels(const clf_problem *p, const clf_strides *s, int64_t channels) {
    return (s->channel == 1 || channels == 1) && p->in[2] > 1 &&
           (p->batch == 1 || s->outer == p->in[2] * s->axis[2]);
}

static clf_thin_tensor tensor_of(const clf_problem *p, const clf_strides *s, int64_t channels,
                                 bool has_planes) {
    clf_thin_tensor t = {s->outer, has_planes ? s->channel : s->axis[2], (int32_t)channels,
                         p->unaligned ? 2 : 2 * CLF_THIN_RUN};
    while ((t.image_stride | t.line_stride | (has_planes ? p->in[2] : channels)) &
           (t.move_bytes / 2 - 1))
        t.move_bytes /= 2;
    return t;
}

static const char *lay_out(const clf_gpu *gpu, const clf_problem *problem, state *self) {
    if (clf_volume(problem->filter) > 1)
        return "is only for pointwise layers";
    clf_problem p = problem->direction == CLF_BACKWARD_DATA ? clf_swap_sides(problem) : *problem;
    p = clf_problem_join_axes(&p);
    bool planes = self->has_planes = p.x.axis[2] == 1 && p.y.axis[2] == 1;
    if (p.groups > 1 || !clf_is_one_pointwise_row(&p) ||
        !(planes || (has_pixels(&p, &p.x, p.in_channels) && has_pixels(&p, &p.y, p.out_channels))))
        return "needs one group, and dense images of one layout and size";
    int64_t channel_chunks = clf_ceil_div(p.in_channels, CLF_THIN_CHUNK);
    int64_t filter_chunks = clf_ceil_div(p.out_channels, CLF_THIN_CHUNK);
    if ((double)channel_chunks * (double)filter_chunks > MOST_CHUNKS)
        return "is for fewer channels";
    if ((double)p.batch * (double)(p.in[2] + CLF_THIN_RUN) > CLF_TC_LARGEST_COUNT)
        return "the output has more than 2^31 pixels";
    int64_t images = planes ? p.batch : 1, positions = p.batch / images * p.in[2];
    int64_t runs = clf_ceil_div(positions, CLF_THIN_RUN);
    self->parameters = (clf_thin){
        .x = tensor_of(&p, &p.x, p.in_channels, planes),
        .y = tensor_of(&p, &p.y, p.out_channels, planes),
        .filter_stride = p.w.outer,
        .channel_stride = p.w.channel,
        .epilogue = clf_tc_epilogue_of(&p.epilogue),
        .channel_chunks = clf_tc_divisor_of(channel_chunks),
        .image_runs = clf_tc_divisor_of(runs),
        .filter_chunks = (int32_t)filter_chunks,
        .images = (int32_t)images,
        .positions = (int32_t)positions,
        .tiles = (int32_t)clf_ceil_div(images * runs * CLF_THIN_RUN, CLF_THIN_POSITIONS)};
    self->parameters.block_tiles =
        (int32_t)clf_ceil_div(self->parameters.tiles, gpu->device.threads);
    return NULL;
}

static int32_t blocks_of(const clf_thin *k) {
    return (int32_t)clf_ceil_div(k->tiles, k->block_tiles);
}

/* In the weight gradient. */
static int64_t tiles_of_a_warp(const clf_thin *k) {
    return clf_ceil_div(k->block_tiles,
                        CLF_THIN_WARPS / (k->channel_chunks.value * k->filter_chunks));
}

static double further_moves(const clf_thin_tensor *t) {
    return 2.0 * CLF_THIN_RUN / t->move_bytes - 1;
}

/* Times that memory moves y. Each chunk of filters is stored in a turn of its own, so with channels
 * last a cache line is written in parts. */
static double writing_factor(const thin_costs *c, const state *self) {
    const clf_thin *k = &self->parameters;
    bool splits = k->y.line_stride % CLF_SECTOR_ELEMENTS != 0;
    if (self->has_planes)
        return c->plane_writing + splits * c->split_planes +
               further_moves(&k->y) * c->revisited_planes;
    return 1 + (k->filter_chunks > 1) * (c->split_lines + splits * c->split_pixels) +
           further_moves(&k->y) * c->revisited_pixels;
}

static double seconds_of(const clf_gpu *gpu, const state *self) {
    const clf_thin *k = &self->parameters;
    const thin_costs *c = thin_costs_of(&gpu->device);
    double chunks = (double)k->channel_chunks.value * k->filter_chunks;
    int64_t tiles = clf_ceil_div(k->tiles, gpu->device.threads);
    double busy =
        (double)tiles * (chunks * (c->product + c->narrow_load * further_moves(&k->x)) +
                         k->filter_chunks * (c->store + c->narrow_store * further_moves(&k->y)));
    double waiting = (double)clf_ceil_div(tiles, CLF_THIN_WARPS) *
                     (k->channel_chunks.value * c->first_latency + chunks * c->product_latency);
    double written = k->y.channels * writing_factor(c, self);
    double bytes = 2.0 * k->images * k->positions * (k->x.channels + written);
    return (c->launch + c->weight_chunk * chunks) * clf_cycle_seconds(gpu) +
           clf_overlapped(clf_overlapped(busy, waiting) * clf_cycle_seconds(gpu),
                          c->traffic * clf_moving_seconds(gpu, bytes));
}

static double gradient_seconds(const clf_gpu *gpu, const clf_problem *p, const state *self) {
    const thin_costs *c = thin_costs_of(&gpu->device);
    const clf_thin *k = &self->parameters;
    double pairs = (double)k->channel_chunks.value * k->filter_chunks;
    double moves = clf_fmax(further_moves(&k->x), further_moves(&k->y));
    double busy =
        k->block_tiles * pairs *
        ((self->has_planes ? c->summed_planes : c->summed_pixels) + c->narrow_term * moves);
    double waiting = (double)tiles_of_a_warp(k) * c->summing_latency;
    return (c->gradient_launches + c->added_chunk * pairs) * clf_cycle_seconds(gpu) +
           clf_overlapped(clf_overlapped(busy, waiting) * clf_cycle_seconds(gpu),
                          c->gradient_traffic * clf_moving_seconds(gpu, clf_problem_bytes(p))) +
           clf_adder_seconds(gpu, p, p->in_channels, false, blocks_of(k));
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const clf_gpu *gpu = clf_gpu_of(device);
    const char *obstacle = clf_why_not_engine(gpu, &clf_mma_engine, p);
    if (obstacle)
        return obstacle;
    if (p->direction == CLF_BACKWARD_BIAS)
        return "is not for the bias gradient";
    state self;
    obstacle = lay_out(gpu, p, &self);
    if (obstacle)
        return obstacle;
    const clf_thin *k = &self.parameters;
    clf_candidate candidate = {.config = {{self.has_planes}}};
    if (p->direction == CLF_BACKWARD_WEIGHTS) {
        if (tiles_of_a_warp(k) > clf_tc_most_steps(p))
            return "the sums are too long";
        candidate.seconds = gradient_seconds(gpu, p, &self);
        candidate.workspace_bytes =
            (size_t)(blocks_of(k) * p->in_channels * p->out_channels) * sizeof(float);
    } else {
        if (p->epilogue.beta != 0)
            return "takes beta only in the weight gradient";
        candidate.seconds = seconds_of(gpu, &self);
    }
    clf_offer(candidates, candidate);
    return NULL;
}

static int variant_of(const clf_candidate *candidate) { return candidate->config.value[0]; }

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    const clf_problem *p = &plan->problem;
    lay_out(gpu, p, self);
    if (p->direction == CLF_BACKWARD_WEIGHTS) {
        int32_t channels = self->parameters.x.channels;
        CLF_TRY(clf_tc_kernel(gpu, "thin_gradient", clf_tc_type_name(p),
                              self->has_planes ? "thin_sums_planes" : "thin_sums_pixels",
                              &self->kernel));
        CLF_TRY(clf_adder_build(gpu, p, channels, channels, blocks_of(&self->parameters),
                                &self->adder));
    } else {
        CLF_TRY(clf_tc_kernel(gpu, "thin", clf_tc_type_name(p),
                              self->has_planes ? "thin_planes" : "thin_pixels", &self->kernel));
    }
    return clf_tc_check(plan, &plan->candidate.config, variant_of);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    const clf_problem *p = &plan->problem;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    bool goes_back = p->direction == CLF_BACKWARD_DATA, sums = p->direction == CLF_BACKWARD_WEIGHTS;
    clf_buffer x = operands->tensor[goes_back ? CLF_Y : CLF_X],
               y = operands->tensor[goes_back ? CLF_X : CLF_Y];
    clf_buffer w = operands->tensor[CLF_W];
    clf_thin k = self->parameters;
    k.x.move_bytes = clf_widest_move(x, k.x.move_bytes);
    k.y.move_bytes = clf_widest_move(y, k.y.move_bytes);
    clf_gpu_launch launch = {
        .blocks = {(uint32_t)blocks_of(&k), 1, 1},
        .threads = 32 * CLF_THIN_WARPS,
        .shared_bytes =
            sums ? sizeof(float[CLF_THIN_WARPS][CLF_THIN_CHUNK][CLF_THIN_SUM_PITCH])
                 : (uint32_t)k.filter_chunks *
                       (k.channel_chunks.value * CLF_THIN_CHUNK_BYTES + 4 * CLF_THIN_CHUNK),
        .starts_early = true,
        .buffer_count = sums ? 3 : 4,
        .buffers = {x, sums ? y : w, sums ? operands->workspace : y,
                    p->epilogue.bias ? operands->tensor[CLF_BIAS] : (clf_buffer){0}},
        .parameters = &k,
        .parameter_bytes = sizeof k};
    CLF_TRY(gpu->ops->launch(gpu, self->kernel, &launch, operands->stream));
    return sums ? clf_adder_run(gpu, &self->adder, operands->workspace, w, operands->stream)
                : CLF_OK;
}

const clf_solver clf_mma_thin_solver = {
    .name = "mma-thin",
    .family = "tensor-core",
    .version = 1,
    .config_names = {"planes"},
    .config_words = {"by pixels|by planes"},
    .accepts = {CLF_KIND_CONV, 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
                CLF_FEATURE_SCALING | CLF_FEATURE_BIAS | CLF_FEATURE_CLAMP | CLF_FEATURE_SILU |
                    CLF_FEATURE_LEAKY_RELU | CLF_FEATURE_BACKWARD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
