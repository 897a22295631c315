/* Group, instance and batch normalisation, forward and backward: kernels/normalise.cl in one, two
 * or three launches. The third merges partial sums, where there are too many for every block to. */
#include "base/arithmetic.h"
#include "base/error.h"
#include "gpu/portable/norm/offer.h"
#include "gpu/portable/solvers.h"

enum { LARGEST_FLAT_PLANE = 256 };

typedef struct state {
    clf_pack_kernels kernels;
    int count;
    clf_norm_parameters with_scalars[CLF_NORM_MOST_LAUNCHES], with_packs[CLF_NORM_MOST_LAUNCHES];
} state;

static clf_pack_family family_of(const clf_norm_sizes *s) {
#define PROBES(words)                                                                              \
    { "groupnorm,n3,c24,15x15,g6,weight," words, "groupnorm,n3,c21,15x15,g7,weight," words }
    static const char *const probes[2][2][2] = {
        {PROBES("bias,residual,silu,save"), PROBES("bwd,dx,dw,dbias")},
        {PROBES("bias,residual,silu,save,nhwc"), PROBES("bwd,dx,dw,dbias,nhwc")}};
#undef PROBES
    const char *const *probe = probes[s->channels_last][s->backward];
    return (clf_pack_family){
        .name = "normalise",
        .shape = {s->channels_last, s->backward},
        .shape_count = 2,
        .solver = &clf_gpu_norm_solver,
        .config = {{16, s->channels_last ? 2 : 1, s->channels_last ? 1 : 2, 3}},
        .with_packs = probe[0],
        .with_scalars = probe[1]};
}

static const char *offer_sizes(const clf_device *device, const clf_problem *problem,
                               const clf_norm_sizes *sizes, clf_candidates *candidates) {
    clf_pack_family family = family_of(sizes);
    if (clf_family_is_set_aside(device, &family))
        return "the kernel is set aside";
    if (sizes->channels > INT32_MAX || sizes->images > INT32_MAX)
        return "there are 2^31 channels or images, or more";
    clf_offer_norm_divisions(clf_gpu_of(device), problem, sizes, candidates);
    return NULL;
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    clf_norm_sizes s = clf_norm_sizes_of(problem, false);
    const char *reason = offer_sizes(device, problem, &s, candidates);
    /* Flat, the parameters' gradients can only come with the statistics. */
    if (problem->norm.method != CLF_BATCH_NORM || s.channels_last ||
        s.run_length > LARGEST_FLAT_PLANE || !s.applies || (s.inference && s.gradients))
        return reason;
    s = clf_norm_sizes_of(problem, true);
    return offer_sizes(device, problem, &s, candidates) ? reason : NULL;
}

static clf_norm_teams teams_of(int64_t count, int64_t entries) {
    return (clf_norm_teams){clf_divisor_of(count), (unsigned)clf_norm_team_size(count, entries)};
}

static clf_norm_parameters describe(const clf_problem *problem, const clf_norm_sizes *s,
                                    const clf_norm_launch *launch, int64_t pack) {
    const clf_norm_problem *norm = &problem->norm;
    clf_norm_block b = clf_norm_block_of(s, launch, pack);
    double population = (double)(s->members * s->runs * s->run_length);
    return (clf_norm_parameters){.image_stride = (clf_offset)(s->channels * norm->pixels),
                                 .run_stride = (clf_offset)(s->channels * s->run_length),
                                 .runs = (clf_offset)s->runs,
                                 .run_length = (clf_offset)s->run_length,
                                 .formula = clf_norm_formula_of(problem),
                                 .pieces = clf_divisor_of(launch->pieces),
                                 .tiles = clf_divisor_of(clf_ceil_div(s->channels, launch->tile)),
                                 .bundles = clf_divisor_of(launch->bundles),
                                 .slots = clf_divisor_of(b.slots),
                                 .members = clf_divisor_of(s->members),
                                 .neighbours = clf_divisor_of(s->channels_last ? b.lanes : b.depth),
                                 .set_teams = teams_of(b.sets, b.set_entries),
                                 .channel_teams = teams_of(launch->tile, b.channel_entries),
                                 .lanes = (unsigned)b.lanes,
                                 .depth = (unsigned)b.depth,
                                 .images = (unsigned)s->images,
                                 .channels = (unsigned)s->channels,
                                 .sets = (unsigned)norm->groups,
                                 .tile_channels = (unsigned)launch->tile,
                                 .piece_length = (unsigned)b.piece_length,
                                 .bundle_runs = (unsigned)b.bundle_runs,
                                 .parts = (unsigned)launch->parts,
                                 .last_block = (unsigned)(b.count - 1),
                                 .steps = launch->steps,
                                 .is_flat = s->is_flat,
                                 .has_output = s->has_output,
                                 .statistics_dtype = (int)norm->statistics_dtype,
                                 .inference = norm->inference,
                                 .saves_statistics = norm->saves_statistics,
                                 .saves_tables = norm->saves_tables,
                                 .updates_running = norm->updates_running,
                                 .writes_dw = norm->dw,
                                 .writes_dbias = norm->dbias,
                                 .population = (float)population,
                                 .unbias =
                                     (float)(population > 1 ? population / (population - 1) : 1)};
}

static void describe_all(const clf_plan *plan, const clf_norm_sizes *s, int64_t pack,
                         clf_norm_parameters *parameters) {
    clf_norm_launch launches[CLF_NORM_MOST_LAUNCHES];
    clf_config config = plan->candidate.config;
    if (pack == 1)
        config.value[CLF_NORM_TILE] = (int32_t)clf_norm_scalar_tile(s, config.value[CLF_NORM_TILE]);
    int count = clf_norm_launches(s, config, launches);
    for (int i = 0; i < count; i++)
        parameters[i] = describe(&plan->problem, s, &launches[i], pack);
    if (count == 3)
        parameters[2].partials_in = parameters[1].partials_out =
            (clf_offset)s->images * (clf_offset)launches[0].parts * (clf_offset)s->channels;
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_norm_sizes sizes =
        clf_norm_sizes_of(&plan->problem, plan->candidate.config.value[CLF_NORM_FLAT]);
    clf_pack_family family = family_of(&sizes);
    self->count = plan->candidate.config.value[CLF_NORM_LAUNCHES];
    describe_all(plan, &sizes, 1, self->with_scalars);
    describe_all(plan, &sizes, sizes.pack, self->with_packs);
    return clf_load_family(plan->device, &family,
                           sizes.pack > 1 ? (int)plan->problem.dtype : CLF_SCALARS, &self->kernels);
}

/* In the order of the kernel's arguments, of which the first three are moved in packs. */
static void bind(const clf_problem *problem, const clf_operands *operands, clf_buffer *buffers) {
    const clf_norm_problem *norm = &problem->norm;
    bool forward = problem->direction == CLF_FORWARD;
    bool reads_running = !forward && norm->inference;
    bool has_statistics = !forward || norm->saves_statistics || norm->saves_tables;
    bool has_running = norm->inference || norm->updates_running;
    *buffers++ = operands->tensor[CLF_X];
    *buffers++ = forward ? clf_operand_if(operands, problem->epilogue.residual, CLF_RESIDUAL)
                         : operands->tensor[CLF_Y];
    *buffers++ = clf_operand_if(operands, forward ? !norm->has_no_output : norm->dx,
                                clf_written_role(problem));
    *buffers++ = clf_operand_if(operands, norm->weight, CLF_W);
    *buffers++ = clf_operand_if(operands, problem->epilogue.bias, CLF_BIAS);
    for (int i = 0; i < 2; i++)
        *buffers++ = clf_operand_if(operands, has_statistics,
                                    (reads_running ? CLF_RUNNING_MEAN : CLF_MEAN) + i);
    *buffers++ = forward ? clf_operand_if(operands, has_running, CLF_RUNNING_MEAN)
                         : clf_operand_if(operands, norm->dw, CLF_DW);
    *buffers++ = forward ? clf_operand_if(operands, has_running, CLF_RUNNING_VARIANCE)
                         : clf_operand_if(operands, norm->dbias, CLF_DBIAS);
    *buffers = operands->workspace;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_gpu *gpu = (clf_gpu *)plan->device;
    clf_norm_parameters parameters;
    clf_gpu_launch launch = {.threads = CLF_NORM_THREADS,
                             .starts_early = true,
                             .buffer_count = 10,
                             .parameters = &parameters,
                             .parameter_bytes = sizeof parameters};
    bind(&plan->problem, operands, launch.buffers);
    bool packs = clf_runs_with_packs(plan->device, &self->kernels, &launch, 3);
    for (int i = 0; i < self->count; i++) {
        parameters = packs ? self->with_packs[i] : self->with_scalars[i];
        parameters.momentum = operands->momentum;
        launch.blocks[0] = parameters.last_block + 1;
        CLF_TRY(gpu->ops->launch(gpu, packs ? self->kernels.packs : self->kernels.scalars, &launch,
                                 operands->stream));
    }
    return CLF_OK;
}

const clf_solver clf_gpu_norm_solver = {
    .name = "norm",
    .family = "norm",
    .version = 1,
    .config_names = {"tile", "bundles", "pieces", "launches", "flat"},
    .config_words = {"|one channel in a block|# channels in a block", "||runs in # bundles",
                     "||each run in # pieces", "|one launch|# launches", "|planes side by side"},
    .accepts = {CLF_KIND_NORM, CLF_FLOAT_DTYPES,
                CLF_FUSED_FEATURES | CLF_FEATURE_NO_OUTPUT | CLF_FEATURE_BACKWARD |
                    CLF_FEATURE_GROUP_NORM | CLF_FEATURE_BATCH_NORM},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .run = run,
};
