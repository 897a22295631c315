/* Nearest upsampling, max pooling and padding. A thread writes one pixel of several channels, and
 * gathers what it needs, so the backward passes need no atomics. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/cost.h"
#include "gpu/portable/packs.h"
#include "gpu/portable/product.h"
#include "gpu/portable/solvers.h"

#include "gpu/portable/resample/kernels/resample_parameters.h"

/* What one launch counts, and the longest axis with its padding and window. */
enum { MOST_THREADS = INT32_MAX - CLF_RESAMPLE_THREADS, LONGEST_AXIS = INT32_MAX };

typedef enum kernel { REMAP, MAX_POOL, GATHER_GRADIENT } kernel;

typedef struct variant {
    clf_resample_parameters parameters;
    int64_t rows, row_threads;
} variant;

typedef struct state {
    clf_pack_kernels kernels;
    variant variants[2]; /* for any addresses, and for aligned ones: with packs or pairs */
} state;

static kernel kernel_of(const clf_problem *problem) {
    if (problem->direction != CLF_FORWARD)
        return GATHER_GRADIENT;
    return problem->resample.method == CLF_MAX_POOL ? MAX_POOL : REMAP;
}

static clf_pack_family family_of(kernel which) {
#define PROBES(words) words ",nhwc,c16", words ",c11"
    static const char *const texts[][3] = {
        [REMAP] = {"remap", PROBES("nearest,n2,9x7,scale=2")},
        [MAX_POOL] = {"max_pool", PROBES("maxpool,n2,19x17,f3,s2,p1,indices")},
        [GATHER_GRADIENT] = {"gather_gradient", PROBES("maxpool,n2,19x17,f3,s2,p1,bwd")}};
#undef PROBES
    return (clf_pack_family){.name = texts[which][0],
                             .solver = &clf_gpu_resample_solver,
                             .with_packs = texts[which][1],
                             .with_scalars = texts[which][2]};
}

static bool allows_packs(const clf_problem *problem) {
    return problem->resample.channels_last &&
           problem->resample.channels % clf_pack_elements(problem->dtype) == 0;
}

static clf_resample_strides strides_of(const clf_resample_problem *r, const int64_t *size) {
    return (clf_resample_strides){(clf_offset)(r->channels * clf_volume(size)),
                                  r->channels_last ? 1 : (clf_offset)clf_volume(size)};
}

/* The constant, repeated to fill a word. */
static unsigned value_bits(const clf_problem *problem) {
    float value = problem->resample.value;
    if (problem->dtype == CLF_FLOAT32)
        return clf_float_bits(value);
    return 0x10001U *
           (problem->dtype == CLF_FLOAT16 ? clf_to_float16(value) : clf_to_bfloat16(value));
}

static variant variant_of(const clf_problem *problem, bool packs) {
    const clf_resample_problem *r = &problem->resample;
    bool forward = problem->direction == CLF_FORWARD, last = r->channels_last;
    const int64_t *written = forward ? r->out : r->in;
    int64_t channels = r->channels * (last ? 1 : r->batch);
    int64_t bunches =
        clf_ceil_div(channels, packs ? clf_pack_elements(problem->dtype) : CLF_RESAMPLE_SCALARS);
    variant v = {.parameters = {.read = strides_of(r, forward ? r->in : r->out),
                                .written = strides_of(r, written),
                                .bunches = clf_divisor_of(last ? bunches : 1),
                                .channels = (unsigned)channels,
                                .pixel_stride = last ? (unsigned)channels : 1,
                                .value_bits = value_bits(problem),
                                .shift = r->shift,
                                .method = (int)r->method,
                                .dtype = (int)problem->dtype,
                                .channels_last = last,
                                .has_indices = r->indices},
                 .rows = (last ? r->batch : bunches) * written[0] * written[1],
                 .row_threads = (last ? bunches : 1) * written[2]};
    for (int i = 0; i < CLF_AXES; i++) {
        v.parameters.size[i] = clf_divisor_of(written[i]);
        v.parameters.axis[i] = (clf_resample_axis){clf_divisor_of(r->stride[i]),
                                                   (int)r->in[i],
                                                   (int)r->out[i],
                                                   (int)r->window[i],
                                                   (int)r->dilation[i],
                                                   (int)r->pad[i],
                                                   r->step[i],
                                                   r->step[i] > 0 ? 1 / r->step[i] : 0};
    }
    return v;
}

static bool allows_pairs(const clf_problem *problem) {
    return kernel_of(problem) == REMAP && !problem->resample.channels_last &&
           problem->dtype != CLF_FLOAT32 && problem->resample.out[2] % 2 == 0;
}

/* A thread with 16-bit scalars alone has too few bytes in flight to keep memory busy. */
static variant paired(variant v) {
    v.row_threads /= 2;
    v.parameters.size[2] = clf_divisor_of(v.row_threads);
    v.parameters.written.channel /= 2;
    v.parameters.is_paired = true;
    return v;
}

static bool fits_indices(const clf_problem *problem) {
    const clf_resample_problem *r = &problem->resample;
    for (int i = 0; i < CLF_AXES; i++) {
        double reach = (double)clf_max(r->in[i], r->out[i] * r->stride[i]) +
                       (double)clf_abs(r->pad[i]) + (double)r->window[i] * (double)r->dilation[i];
        if (reach > LONGEST_AXIS)
            return false;
    }
    if (r->channels * (r->channels_last ? 1 : r->batch) > INT32_MAX ||
        (r->method == CLF_MAX_POOL && clf_volume(r->in) > INT32_MAX))
        return false;
    variant most = variant_of(problem, allows_packs(problem));
    return most.rows <= INT32_MAX && most.row_threads <= MOST_THREADS;
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_resample_problem *r = &problem->resample;
    clf_pack_family family = family_of(kernel_of(problem));
    if (clf_family_is_set_aside(device, &family))
        return "the kernel is set aside";
    if (!fits_indices(problem))
        return "an axis, the rows, or a pooled channel's pixels need more than 31 bits";
    bool packs = allows_packs(problem);
    variant v = variant_of(problem, packs);
    double taps = (double)clf_volume(r->window);
    if (problem->direction != CLF_FORWARD)
        taps = clf_fmax(1, taps * (double)clf_volume(r->out) / (double)clf_volume(r->in));
    double loads = (taps + 1) * (packs ? 4 : CLF_RESAMPLE_SCALARS);
    clf_kernel_work work = {.blocks =
                                (double)clf_ceil_div(v.rows * v.row_threads, CLF_RESAMPLE_THREADS),
                            .threads = CLF_RESAMPLE_THREADS,
                            .resident = 4,
                            .instructions = 100 + 6 * loads,
                            .load_cycles = loads,
                            .sectors = 32,
                            .round_trips = 1,
                            .bytes = clf_problem_bytes(problem)};
    clf_offer(candidates,
              (clf_candidate){.seconds = clf_kernel_seconds(clf_gpu_of(device), &work)});
    return NULL;
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    const clf_problem *problem = &plan->problem;
    kernel which = kernel_of(problem);
    clf_pack_family family = family_of(which);
    int type = which == REMAP && problem->dtype == CLF_BFLOAT16 ? CLF_FLOAT16 : (int)problem->dtype;
    self->variants[0] = variant_of(problem, false);
    self->variants[1] =
        allows_pairs(problem) ? paired(self->variants[0]) : variant_of(problem, true);
    return clf_load_family(plan->device, &family, allows_packs(problem) ? type : CLF_SCALARS,
                           &self->kernels);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    const clf_problem *problem = &plan->problem;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_resample_parameters parameters;
    clf_gpu_launch launch = {
        .threads = CLF_RESAMPLE_THREADS,
        .starts_early = true,
        .buffer_count = 3,
        .buffers = {operands->tensor[problem->direction == CLF_FORWARD ? CLF_X : CLF_Y],
                    operands->tensor[clf_written_role(problem)],
                    clf_operand_if(operands, problem->resample.indices, CLF_INDICES)},
        .parameters = &parameters,
        .parameter_bytes = sizeof parameters};
    bool packs = clf_runs_with_packs(plan->device, &self->kernels, &launch, 3);
    bool pairs = allows_pairs(problem) && clf_starts_a_pack(plan->device, launch.buffers[1]);
    const variant *v = &self->variants[packs || pairs];
    int64_t most_rows = MOST_THREADS / v->row_threads;
    parameters = v->parameters;
    for (int64_t row = 0; row < v->rows; row += most_rows) {
        parameters.first_row = (unsigned)row;
        parameters.count = (unsigned)(clf_min(most_rows, v->rows - row) * v->row_threads);
        launch.blocks[0] = (uint32_t)clf_ceil_div(parameters.count, CLF_RESAMPLE_THREADS);
        CLF_TRY(gpu->ops->launch(gpu, packs ? self->kernels.packs : self->kernels.scalars, &launch,
                                 operands->stream));
    }
    return CLF_OK;
}

const clf_solver clf_gpu_resample_solver = {
    .name = "resample",
    .family = "resample",
    .version = 1,
    .accepts = {CLF_KIND_RESAMPLE, CLF_FLOAT_DTYPES | 1 << CLF_INT64,
                CLF_FEATURE_BACKWARD | CLF_FEATURE_NEAREST | CLF_FEATURE_MAX_POOL |
                    CLF_FEATURE_PAD},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
