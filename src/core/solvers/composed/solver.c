/* Offers, builds and runs compositions (composed.h). */
#include "base/arithmetic.h"
#include "base/error.h"
#include "core/describe.h"
#include "core/dtype.h"
#include "core/solvers/child.h"
#include "core/solvers/composed/composed.h"

/* STAGES is 0 for none, 1 for channels first and 2 for channels last. */
enum { STAGES, FOLDS, KIBIBYTES, LEAN };

/* A piece takes the most that its device wants. Find also tries the next, and a limit may need any.
 */
static const int32_t budgets[] = {128 << 10, 32 << 10, 4 << 10, 256, 4};

typedef struct state {
    clf_composition composition;
    clf_plan *child[2]; /* for whole pieces, and for the last if that is smaller */
    clf_plan *statistics;
    clf_staging_kernels kernels;
} state;

static bool compose(const clf_problem *problem, const clf_config *config, clf_composition *c) {
    const int32_t *value = config->value;
    clf_composed_choice choice = {value[STAGES] > 0, value[STAGES] == 2, value[FOLDS],
                                  (int64_t)value[KIBIBYTES] << 10};
    return clf_compose(problem, choice, c);
}

static int32_t child_choice(const clf_config *config) {
    return config->value[LEAN] ? CLF_CHILD_WITHOUT_WORKSPACE : CLF_FASTEST_CHILD;
}

static clf_piece last_piece(const clf_composition *c) {
    return clf_piece_at(c, clf_piece_count(c) - 1);
}

static bool is_whole(const clf_composition *c, clf_piece piece) {
    return piece.images == c->images && piece.outputs == c->band;
}

static clf_status child_problem(const clf_composition *c, clf_piece piece, clf_problem *child) {
    clf_conv_desc layer = clf_child_layer(c, piece, (int64_t[CLF_MAX_RANK]){0});
    CLF_TRY(clf_problem_from_conv(&layer, child));
    child->solvers = c->problem->solvers;
    return CLF_OK;
}

static bool add_child(const clf_device *device, const clf_composition *c, clf_piece piece,
                      int64_t runs, clf_candidate *candidate) {
    clf_problem problem;
    clf_candidate child;
    int32_t choice = child_choice(&candidate->config);
    if (child_problem(c, piece, &problem) != CLF_OK ||
        !clf_pick_children(device, &problem, 1, &choice, &child) ||
        child.solver == &clf_composed_solver)
        return false;
    clf_staging_pass pass;
    for (int part = 0; c->choice.stages && part < clf_part_count(&c->problem->fused); part++)
        if (clf_input_pass(c, piece, part, &pass))
            child.seconds += device->stager->stage_seconds(device, &pass.staging);
    candidate->seconds += (double)runs * child.seconds;
    if (child.workspace_bytes > candidate->workspace_bytes)
        candidate->workspace_bytes = child.workspace_bytes;
    return true;
}

/* `after` has what every composition does last. Returns whether a smaller budget is wanted. */
static bool offer_one(const clf_device *device, const clf_problem *problem, clf_config config,
                      const clf_candidate *after, bool is_first, clf_candidates *candidates) {
    clf_composition c;
    if (!compose(problem, &config, &c))
        return false;
    clf_candidate candidate = {.config = config, .seconds = after->seconds};
    int64_t smaller = is_whole(&c, last_piece(&c)) ? 0 : c.band_axis < 0 ? 1 : c.layer.batch;
    if (!add_child(device, &c, clf_piece_at(&c, 0), clf_piece_count(&c) - smaller, &candidate) ||
        (smaller && !add_child(device, &c, last_piece(&c), smaller, &candidate)))
        return false;
    if (c.choice.folds)
        candidate.seconds += device->stager->fold_seconds(device, &c.folding);
    if (c.finishes) {
        clf_staging finishing = clf_finishing_pass(problem);
        candidate.seconds += device->stager->stage_seconds(device, &finishing);
    }
    candidate.workspace_bytes += (size_t)(c.staged_bytes + c.folded_bytes);
    if (after->workspace_bytes > candidate.workspace_bytes)
        candidate.workspace_bytes = after->workspace_bytes;
    if (__builtin_isfinite(candidate.seconds))
        clf_offer(candidates, candidate);
    return clf_workspace_to_ask(candidate.workspace_bytes) > candidates->max_workspace ||
           (is_first && !candidates->only_leader);
}

static void offer_budgets(const clf_device *device, const clf_problem *problem, clf_config config,
                          const clf_candidate *after, clf_candidates *candidates) {
    int64_t last_bytes = -1;
    for (size_t i = 0; i < CLF_COUNT(budgets); i++) {
        clf_composition c;
        config.value[KIBIBYTES] = config.value[STAGES] ? budgets[i] : 0;
        if (budgets[i] > device->stager->most_kibibytes || !compose(problem, &config, &c) ||
            c.staged_bytes == last_bytes)
            continue;
        if (!offer_one(device, problem, config, after, last_bytes < 0, candidates))
            return;
        last_bytes = c.staged_bytes;
    }
}

/* A folded layer that needs no staging may still gain by a change of layout. */
static bool is_worth_trying(const clf_conv_desc *conv, const clf_config *config) {
    int stages = config->value[STAGES];
    if (clf_needs_staging(conv, config->value[FOLDS]))
        return stages > 0 || !config->value[FOLDS];
    return stages == 0 || (config->value[FOLDS] && stages == 2 && conv->x.layout != CLF_NHWC);
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    const clf_conv_desc *conv = &problem->fused;
    for (int lean = 0; lean <= (candidates->max_workspace < SIZE_MAX); lean++) {
        clf_config config = {.value[LEAN] = lean};
        clf_candidate after = {0};
        int32_t choice = child_choice(&config);
        if (conv->statistics_groups) {
            clf_problem norm = clf_statistics_problem(problem);
            if (!clf_pick_children(device, &norm, 1, &choice, &after))
                continue;
        }
        for (int folds = 0; folds < 2; folds++) {
            config.value[FOLDS] = folds;
            for (config.value[STAGES] = 0; config.value[STAGES] < 3; config.value[STAGES]++)
                if (is_worth_trying(conv, &config))
                    offer_budgets(device, problem, config, &after, candidates);
        }
    }
    return NULL;
}

static clf_status build(clf_plan *plan) {
    state *self = plan->state;
    clf_composition *c = &self->composition;
    const clf_config *config = &plan->candidate.config;
    compose(&plan->problem, config, c);
    size_t room = plan->candidate.workspace_bytes - (size_t)(c->staged_bytes + c->folded_bytes);
    const clf_piece pieces[] = {clf_piece_at(c, 0), last_piece(c)};
    for (int i = 0; i < (is_whole(c, pieces[1]) ? 1 : 2); i++) {
        clf_problem problem;
        CLF_TRY(child_problem(c, pieces[i], &problem));
        CLF_TRY(clf_build_child(plan, &problem, child_choice(config), &self->child[i]));
        if (self->child[i]->candidate.workspace_bytes > room)
            return clf_fail(CLF_UNSUPPORTED, "the composed layer's workspace has changed");
    }
    if (plan->problem.fused.statistics_groups) {
        clf_problem norm = clf_statistics_problem(&plan->problem);
        CLF_TRY(clf_build_child(plan, &norm, child_choice(config), &self->statistics));
    }
    const clf_stager *stager = plan->device->stager;
    return stager->load
               ? stager->load(plan->device, plan->problem.dtype, c->choice.folds, &self->kernels)
               : CLF_OK;
}

static void destroy(clf_plan *plan) {
    state *self = plan->state;
    clf_plan_release(self->child[0]);
    clf_plan_release(self->child[1]);
    clf_plan_release(self->statistics);
}

static clf_status stage_piece(const clf_plan *plan, const clf_operands *operands, clf_piece piece) {
    const state *self = plan->state;
    for (int part = 0; part < clf_part_count(&plan->problem.fused); part++) {
        clf_staging_pass pass;
        if (!clf_input_pass(&self->composition, piece, part, &pass))
            continue;
        clf_buffer buffers[CLF_STAGED_BUFFERS] = {
            operands->tensor[clf_part_role(part)],
            operands->workspace,
            clf_used_operand(&plan->problem, operands, CLF_SCALE),
            clf_used_operand(&plan->problem, operands, CLF_SHIFT),
            clf_used_operand(&plan->problem, operands, CLF_FACTOR),
            clf_used_operand(&plan->problem, operands, CLF_INPUT_SNAKE)};
        for (int i = 0; i < CLF_STAGED_BUFFERS; i++)
            buffers[i].offset += buffers[i].base ? pass.offset[i] : 0;
        CLF_TRY(plan->device->stager->stage(plan->device, &self->kernels, &pass.staging, buffers,
                                            operands->stream));
    }
    return CLF_OK;
}

static clf_buffer part_for(const clf_composition *c, clf_piece piece, const clf_tensor_desc *tensor,
                           clf_buffer whole) {
    int64_t along = c->band_axis < 0 ? 0 : piece.output * tensor->strides[2 + c->band_axis];
    return clf_buffer_at(whole, (piece.image * tensor->strides[0] + along) *
                                    clf_dtype_size(c->layer.dtype));
}

static clf_status run_child(const clf_plan *plan, const clf_operands *operands, clf_piece piece) {
    const state *self = plan->state;
    const clf_composition *c = &self->composition;
    const clf_plan *child = self->child[!is_whole(c, piece)];
    bool exchanged = child->problem.exchanged;
    clf_buffer folded = clf_buffer_at(operands->workspace, c->staged_bytes);
    clf_operands own = *operands; /* a fused child reads the parts and the tables */
    own.workspace = clf_buffer_at(folded, c->folded_bytes);
    own.tensor[exchanged ? CLF_Y : CLF_X] =
        c->choice.stages ? operands->workspace : operands->tensor[CLF_X];
    own.tensor[exchanged ? CLF_X : CLF_Y] =
        part_for(c, piece, &c->layer.y, operands->tensor[CLF_Y]);
    own.tensor[CLF_W] = c->choice.folds ? folded : operands->tensor[CLF_W];
    if (child->problem.epilogue.residual)
        own.tensor[CLF_RESIDUAL] =
            part_for(c, piece, &c->layer.residual,
                     operands->tensor[c->broadcasts ? CLF_IMAGE_BIAS : CLF_RESIDUAL]);
    return clf_plan_execute(child, &own);
}

static clf_status finish(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    clf_staging pass = clf_finishing_pass(&plan->problem);
    const clf_buffer buffers[CLF_STAGED_BUFFERS] = {
        operands->tensor[CLF_Y], operands->tensor[CLF_Y],
        [CLF_STAGED_SHIFT] = clf_used_operand(&plan->problem, operands, CLF_IMAGE_BIAS),
        [CLF_STAGED_SNAKE] = clf_used_operand(&plan->problem, operands, CLF_OUTPUT_SNAKE)};
    return plan->device->stager->stage(plan->device, &self->kernels, &pass, buffers,
                                       operands->stream);
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *self = plan->state;
    const clf_composition *c = &self->composition;
    if (c->choice.folds)
        CLF_TRY(plan->device->stager->fold(
            plan->device, &self->kernels, &c->folding, operands->tensor[CLF_W],
            clf_buffer_at(operands->workspace, c->staged_bytes), operands->stream));
    for (int64_t number = 0; number < clf_piece_count(c); number++) {
        clf_piece piece = clf_piece_at(c, number);
        if (c->choice.stages)
            CLF_TRY(stage_piece(plan, operands, piece));
        CLF_TRY(run_child(plan, operands, piece));
    }
    if (c->finishes)
        CLF_TRY(finish(plan, operands));
    if (!self->statistics)
        return CLF_OK;
    clf_operands own = {.workspace = operands->workspace, .stream = operands->stream};
    own.tensor[CLF_X] = operands->tensor[CLF_Y];
    own.tensor[CLF_MEAN] = operands->tensor[CLF_MEAN];
    own.tensor[CLF_INVERSE_DEVIATION] = operands->tensor[CLF_INVERSE_DEVIATION];
    return clf_plan_execute(self->statistics, &own);
}

const clf_solver clf_composed_solver = {
    .name = "composed",
    .family = "composed",
    .version = 1,
    .config_names = {"stages", "folds", "kibibytes", "lean"},
    .config_words = {"|input staged with channels first|input staged with channels last",
                     "|upsampling folded into the filter", "|pieces of up to # KiB",
                     "|no workspace for the layer itself"},
    .accepts = {CLF_KIND_FUSED, CLF_FLOAT_DTYPES,
                CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | CLF_FEATURE_SNAKE},
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .destroy = destroy,
    .run = run,
};
