/* Plans the unfolding of few pixels (cpu/unfold/unfold.h). */
#include "core/plan.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/lifting.h"
#include "cpu/solvers.h"
#include "cpu/unfold/unfold.h"

#define CLF_COSTS unfold_costs
#define CLF_COSTS_FILE "cpu/unfold/unfold.costs"
#include "core/cost_table.h"

/* Going forward, the product takes dot products. For backward-data, it copies the weights. */
enum { INNER, COPIES };

/* With more pixels, other solvers repay their rearranging. */
enum { MOST_PIXELS = 64, MOST_FOLDED_PIXELS = 16, MOST_FLOATS = 4 << 20 };

/* Dot products read all the lines again for every few filters, so those must stay near. */
enum { MOST_INNER_PIXELS = 16 };

/* Additions to one element of dx, which come after the product's own (cpu/shared/sums.h). */
enum { MOST_OVERLAP = 32 };

static int64_t overlap_of(const clf_problem *p) {
    int64_t overlap = 1;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        int64_t period = p->stride[axis] / clf_gcd(p->stride[axis], p->dilation[axis]);
        overlap *= clf_min(clf_ceil_div(p->filter[axis], period), p->out[axis]);
    }
    return overlap;
}

/* Sets the threads, and returns the cycles. */
static double estimate(clf_unfolding *u, const clf_cpu *cpu) {
    const unfold_costs *c = unfold_costs_of(&cpu->device);
    const clf_problem *p = &u->problem;
    bool is_forward = p->direction == CLF_FORWARD;
    int64_t items = is_forward ? u->pixels : clf_ceil_div(p->in_channels, CLF_FOLDED_CHANNELS);
    double terms = (double)(u->pixels * u->terms) / (double)items;
    double item = is_forward ? c->pixel + terms * c->unfolded_term
                             : c->pixel * (double)u->pixels +
                                   c->folded_term * (terms + (double)clf_folded_floats(p) /
                                                                 (double)(p->groups * items));
    clf_thread_schedule folding = clf_schedule_items(cpu, p->groups * items, item, item);
    u->threads = folding.threads;
    return folding.cycles + clf_matrix_cycles(&u->matrix) +
           clf_move_cycles(cpu, p->dtype, clf_tensor_line_cycles(cpu, p, CLF_Y),
                           p->groups * p->out_channels * u->pixels,
                           p->y.channel == 1 ? p->out_channels : clf_volume(p->out), 0);
}

/* Going forward the weights are the product's rows, and for backward-data its columns. */
static double set_up(clf_unfolding *u, const clf_cpu *cpu, const clf_problem *p,
                     const clf_config *config) {
    bool is_forward = p->direction == CLF_FORWARD;
    clf_matrix_choice choice = {config->value[INNER], is_forward, config->value[COPIES], false};
    bool has_channels_last = !is_forward || (choice.inner && p->y.channel == 1);
    u->problem = *p;
    u->pixels = p->batch * clf_volume(p->out);
    u->terms = p->in_channels * clf_volume(p->filter);
    u->line_pitch = clf_spread_pitch(u->terms);
    u->pixel_pitch = has_channels_last ? p->out_channels : 1;
    u->filter_pitch = has_channels_last ? 1 : u->pixels;
    u->y_floats = clf_whole_lines(u->pixels * p->out_channels);
    int64_t line_floats = u->pixels * u->line_pitch;
    clf_matrix_shape s = {.batch = {{.size = p->groups}, {.size = 1}},
                          .dtype = CLF_FLOAT32,
                          .math = p->math,
                          .epilogue.alpha = 1};
    if (is_forward) {
        s.factor[CLF_A] = (clf_factor){
            {u->pixels, u->line_pitch, u->pixel_pitch, 0, 0}, 1, {line_floats}, CLF_FLOAT32};
        s.factor[CLF_B] = (clf_factor){
            {p->out_channels, p->w.outer, u->filter_pitch, 0, 0}, 1, {p->w.group}, p->dtype};
    } else {
        s.factor[CLF_A] = (clf_factor){
            {u->pixels, u->pixel_pitch, u->line_pitch, 0, 0}, 1, {u->y_floats}, CLF_FLOAT32};
        s.factor[CLF_B] = (clf_factor){{u->terms, 1, 1, 0, 0}, p->w.outer, {p->w.group}, p->dtype};
    }
    s.depth = is_forward ? u->terms : p->out_channels;
    s.batch[0].to = is_forward ? u->y_floats : line_floats;
    clf_matrix_init(&u->matrix, cpu, &s, choice);
    return estimate(u, cpu);
}

static const char *objection(const clf_problem *p) {
    if (p->packed || !clf_reads_weights(p) || clf_volume(p->filter) == 1)
        return "is for raw weights of several taps";
    double pixels = (double)p->batch * (double)clf_volume(p->out);
    double each = (double)p->in_channels * (double)clf_volume(p->filter) + (double)p->out_channels;
    double inputs = (double)p->batch * (double)p->in_channels * (double)clf_volume(p->in);
    if (pixels > (double)clf_min(p->out_channels,
                                 p->direction == CLF_FORWARD ? MOST_PIXELS : MOST_FOLDED_PIXELS) ||
        (double)p->groups * (pixels * (each + 2 * LINE_FLOATS) + inputs) > MOST_FLOATS)
        return "there are too many pixels";
    if (p->direction == CLF_BACKWARD_DATA && overlap_of(p) > MOST_OVERLAP)
        return "too many taps fall on one pixel";
    return clf_has_dense_terms(p) ? NULL : "the filters are not dense";
}

static const char *offer(const clf_device *device, const clf_problem *p,
                         clf_candidates *candidates) {
    const char *why_not = objection(p);
    if (why_not)
        return why_not;
    bool is_forward = p->direction == CLF_FORWARD;
    int64_t pixels = p->batch * clf_volume(p->out);
    for (int32_t other = 0; other <= (is_forward ? pixels <= MOST_INNER_PIXELS : pixels > 2);
         other++) {
        clf_unfolding u;
        clf_candidate candidate = {0};
        candidate.config.value[is_forward ? INNER : COPIES] = other;
        candidate.seconds = set_up(&u, clf_cpu_of(device), p, &candidate.config) / CLF_HERTZ;
        candidate.workspace_bytes =
            (size_t)clf_unfolding_floats(&u) * sizeof(float) + clf_matrix_workspace(&u.matrix);
        clf_offer(candidates, candidate);
    }
    return NULL;
}

static clf_status build(clf_plan *plan) {
    set_up(plan->state, clf_cpu_of(plan->device), &plan->problem, &plan->candidate.config);
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    clf_unfolding_run(plan->state, operands, clf_is_worth_lifting(plan, operands));
    return CLF_OK;
}

const clf_solver clf_cpu_unfold_solver = {
    .name = "unfold",
    .family = "unfold",
    .version = 1,
    .config_names = {"inner", "copy"},
    .config_words = {"outer products|dot products", "|weights copied to panels"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(clf_unfolding),
    .run = run,
};
