/* Matrix products (cpu/matrix/matrix.h), and every layer whose loops join into one: pointwise
 * layers, their weight gradients with channels last, and filters as large as the input. a is x, and
 * b is w.
 */
#include "core/plan.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/cost.h"
#include "cpu/shared/lifting.h"
#include "cpu/shared/nest.h"
#include "cpu/shared/parallel.h"
#include "cpu/solvers.h"

enum { INNER, TRANSPOSES, COPIES, SPLITS };

/* More floats of b than this leave the nearest cache, and come faster as panels. */
enum { MOST_IN_PLACE = 8192 };

enum { SHORTEST_SPLIT = 2048, MOST_SPLIT_RESULTS = 1 << 18 };

typedef struct state {
    clf_matrix matrix;
    clf_nest nest;
    clf_matrix_shape raw; /* with the weights as the user has them */
} state;

/* A loop over outputs or terms. `dim.from` is its stride in x. */
typedef struct loop {
    clf_dim dim;
    int64_t w;
} loop;

static bool continues(const loop *inner, const loop *outer) {
    int64_t size = inner->dim.size;
    return outer->dim.from == inner->dim.from * size && outer->dim.to == inner->dim.to * size &&
           outer->dim.residual == inner->dim.residual * size &&
           outer->dim.bias == inner->dim.bias * size && outer->w == inner->w * size;
}

static loop loop_of(const clf_nest *nest, int index) {
    loop l = {index < CLF_C ? nest->y[index] : (clf_dim){0}, nest->w[index]};
    l.dim.size = nest->total[index];
    l.dim.from = nest->x[index];
    return l;
}

/* Joins four of the nest's loops as far as their strides allow. Returns how many are left, longest
 * first. */
static int join_loops(const clf_nest *nest, int lone, int first_axis, loop *joined) {
    int order[] = {first_axis + 2, first_axis + 1, first_axis, lone};
    int count = 0;
    clf_order_loops(order, CLF_COUNT(order), nest->x);
    for (size_t i = 0; i < CLF_COUNT(order); i++) {
        loop next = loop_of(nest, order[i]);
        if (next.dim.size > 1 && count > 0 && continues(&joined[count - 1], &next))
            joined[count - 1].dim.size *= next.dim.size;
        else if (next.dim.size > 1)
            joined[count++] = next;
    }
    /* A dense loop stays first, since it can lie along the vectors. */
    for (int i = 1; i < count && (joined[0].dim.from != 1 || joined[0].dim.to != 1); i++) {
        loop other = joined[i];
        if (other.dim.size > joined[0].dim.size) {
            joined[i] = joined[0];
            joined[0] = other;
        }
    }
    return count;
}

static const char *find_shape(const clf_nest *nest, clf_matrix_shape *shape) {
    const clf_problem *p = &nest->problem;
    for (int axis = 0; axis < CLF_AXES; axis++)
        if (p->pad[axis] != 0 || clf_axis_is_padded(p, axis))
            return "takes no padding";
    loop terms[1 + CLF_AXES] = {{{1, 1, 0, 0, 0}, 1}};
    loop rows[2 + CLF_AXES] = {{{1, 1, 1, 0, 0}, 0}};
    if (join_loops(nest, CLF_C, CLF_T, terms) > 1)
        return "the terms of a sum are not evenly spaced";
    int count = (int)clf_max(join_loops(nest, CLF_N, CLF_O, rows), 1);
    if (p->groups > 1)
        rows[count++] = loop_of(nest, CLF_G);
    if (count > 1 + CLF_BATCH_LOOPS)
        return "the outputs are not evenly spaced";
    clf_dim columns = nest->y[CLF_K];
    columns.from = nest->w[CLF_K];
    if (columns.size == 1)
        columns = (clf_dim){1, 1, 1, 0, p->epilogue.bias};
    if ((terms[0].dim.from != 1 && rows[0].dim.from != 1) ||
        (rows[0].dim.to != 1 && columns.to != 1))
        return "the input or the output is dense in neither direction";
    *shape = (clf_matrix_shape){
        {{rows[0].dim, terms[0].dim.from, {0}, p->dtype}, {columns, terms[0].w, {0}, p->dtype}},
        terms[0].dim.size,
        {{.size = 1}, {.size = 1}},
        p->dtype,
        p->math,
        p->epilogue};
    for (int i = 1; i < count; i++) {
        shape->batch[i - 1] = rows[i].dim;
        shape->factor[CLF_A].batch[i - 1] = rows[i].dim.from;
        shape->factor[CLF_B].batch[i - 1] = rows[i].w;
    }
    return NULL;
}

static int64_t packed_pitch(int64_t floats) {
    return floats % 128 ? clf_round_up(floats, 8) : clf_spread_pitch(floats);
}

/* Packed weights are a float32 matrix, dense the way that the chosen kernel reads it. */
static clf_factor packed_weights(const clf_matrix_shape *raw, clf_matrix_choice choice,
                                 int64_t *floats) {
    clf_factor w = raw->factor[CLF_B];
    bool along_sum = choice.inner || choice.transposes;
    w.dtype = CLF_FLOAT32;
    w.step = along_sum ? 1 : packed_pitch(w.side.size);
    w.side.from = along_sum ? packed_pitch(raw->depth) : 1;
    *floats = along_sum ? w.side.size * w.side.from : raw->depth * w.step;
    for (int i = 0; i < CLF_BATCH_LOOPS; i++) /* only the groups have weights of their own */
        w.batch[i] = w.batch[i] ? *floats : 0;
    return w;
}

/* Gives the floats of one group's packed weights too. */
static clf_matrix_shape shape_for(const clf_problem *problem, const clf_matrix_shape *raw,
                                  clf_matrix_choice choice, int64_t *packed_floats) {
    clf_matrix_shape shape = *raw;
    *packed_floats = 0;
    if (problem->packed)
        shape.factor[CLF_B] = packed_weights(raw, choice, packed_floats);
    return shape;
}

static bool is_same(clf_matrix_choice a, clf_matrix_choice b) {
    return a.inner == b.inner && a.transposes == b.transposes && a.copies == b.copies;
}

/* Leaves out choices that repeat another, and those that could never win. */
static bool is_sensible(const clf_cpu *cpu, const clf_matrix_shape *shape,
                        clf_matrix_choice choice) {
    const clf_factor *a = &shape->factor[choice.transposes];
    const clf_factor *b = &shape->factor[!choice.transposes];
    if (choice.inner)
        return !choice.copies && b->side.size <= clf_min(32, a->side.size) && shape->depth >= 8;
    if (b->side.from != 1 || b->dtype != CLF_FLOAT32)
        return choice.copies;
    return choice.copies ? a->side.size > cpu->kernels->outer.rows &&
                               !clf_matrix_streams(cpu, a->side.size, b, shape->depth)
                         : a->side.size <= 64 || clf_abs(b->step) * shape->depth <= MOST_IN_PLACE;
}

/* With packed weights, the gemm solver's panels are better unless the weights are few. */
static bool is_left_to_gemm(const clf_cpu *cpu, const clf_matrix_shape *raw,
                            clf_matrix_choice choice, int64_t packed_floats) {
    const clf_dim *channels = &raw->factor[CLF_B].side;
    if (choice.inner)
        return false;
    if (choice.transposes)
        return channels->to == 1 && channels->size >= cpu->kernels->outer.columns;
    return choice.copies || packed_floats > MOST_IN_PLACE;
}

/* A long sum into a small result, as in a weight gradient. */
static bool is_worth_splitting(const clf_cpu *cpu, const clf_matrix_shape *s) {
    int64_t threads = cpu->device.threads;
    double results = (double)clf_matrix_batch(s) * (double)s->factor[CLF_A].side.size *
                     (double)s->factor[CLF_B].side.size;
    return threads > 1 && s->depth >= SHORTEST_SPLIT &&
           results <= (double)(MOST_SPLIT_RESULTS * threads);
}

static const char *offer(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates) {
    if (problem->direction == CLF_BACKWARD_DATA)
        return "takes backward-data only through its phases";
    clf_nest nest;
    clf_matrix_shape raw;
    clf_nest_init(&nest, problem);
    const char *why_not = find_shape(&nest, &raw);
    if (why_not)
        return why_not;
    why_not = "gemm's packed panels are better";
    const clf_cpu *cpu = clf_cpu_of(device);
    clf_matrix_choice usual = clf_matrix_usual_choice(cpu, &raw);
    for (int bits = 0; bits < (is_worth_splitting(cpu, &raw) ? 16 : 8); bits++) {
        clf_matrix_choice choice = {bits & 1, bits & 2, bits & 4, bits & 8};
        int64_t floats;
        clf_matrix_shape shape = shape_for(problem, &raw, choice, &floats);
        bool is_wanted = (is_same(choice, usual) || is_sensible(cpu, &shape, choice)) &&
                         !(problem->packed && is_left_to_gemm(cpu, &raw, choice, floats));
        if (!is_wanted)
            continue;
        clf_matrix m;
        clf_matrix_init(&m, cpu, &shape, choice);
        why_not = NULL;
        clf_offer(candidates, (clf_candidate){.config.value = {choice.inner, choice.transposes,
                                                               choice.copies, choice.splits},
                                              .seconds = clf_matrix_cycles(&m) / CLF_HERTZ,
                                              .workspace_bytes = clf_matrix_workspace(&m),
                                              .packed_bytes = (size_t)(problem->groups * floats) *
                                                              sizeof(float)});
    }
    return why_not;
}

static clf_status build(clf_plan *plan) {
    state *s = plan->state;
    const int32_t *config = plan->candidate.config.value;
    clf_matrix_choice choice = {config[INNER], config[TRANSPOSES], config[COPIES], config[SPLITS]};
    int64_t floats;
    clf_nest_init(&s->nest, &plan->problem);
    find_shape(&s->nest, &s->raw);
    clf_matrix_shape shape = shape_for(&plan->problem, &s->raw, choice, &floats);
    clf_matrix_init(&s->matrix, clf_cpu_of(plan->device), &shape, choice);
    return CLF_OK;
}

static clf_status pack(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream) {
    (void)stream;
    const state *s = plan->state;
    const clf_factor *from = &s->raw.factor[CLF_B];
    int64_t floats;
    clf_factor to = packed_weights(&s->raw, s->matrix.choice, &floats);
    memset(clf_address(packed), 0, plan->candidate.packed_bytes);
    clf_copy copy = {0};
    clf_copy_add(&copy, (clf_dim){s->raw.depth, from->step, to.step, 0, 0});
    clf_copy_add(&copy, (clf_dim){from->side.size, from->side.from, to.side.from, 0, 0});
    clf_copy_add(&copy, (clf_dim){plan->problem.groups, s->nest.w[CLF_G], floats, 0, 0});
    clf_copy_stage(s->matrix.cpu->kernels, &copy, from->dtype, clf_address(raw),
                   clf_address(packed));
    return CLF_OK;
}

static clf_status run(const clf_plan *plan, const clf_operands *operands) {
    const state *s = plan->state;
    clf_nest_tensors tensors = clf_nest_tensors_of(&s->nest, &plan->problem, operands);
    clf_matrix_run(&s->matrix, tensors.x, tensors.w, &tensors.y,
                   clf_is_worth_lifting(plan, operands), clf_address(operands->workspace));
    return CLF_OK;
}

const clf_solver clf_cpu_matrix_solver = {
    .name = "matrix",
    .family = "direct",
    .version = 3,
    .config_names = {"inner", "transpose", "copy", "split"},
    .config_words = {"outer products|dot products", "|the result transposed", "|b copied to panels",
                     "|threads share the sum"},
    .accepts = CLF_CONVOLUTIONS,
    .offer = offer,
    .build = build,
    .state_bytes = sizeof(state),
    .pack = pack,
    .run = run,
};
