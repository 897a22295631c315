#include "fixture.h"

#include "core/dtype.h"

#include <math.h>
#include <stdlib.h>

const char *const data_kind_names[DATA_KINDS] = {"normal data", "small integers", "one NaN or Inf",
                                                 "extreme scale"};

static int64_t locate(const clf_view *view, int64_t count, int64_t index[CLF_DIMENSIONS]) {
    int64_t offset = -clf_view_span(view).first;
    for (int i = CLF_DIMENSIONS - 1; i >= 0; i--) {
        index[i] = count % view->size[i];
        count /= view->size[i];
        offset += index[i] * view->stride[i];
    }
    return offset;
}

/* The factor that padding is never multiplied with, so that its NaNs have a defined reach. */
static clf_role image_role(const clf_problem *problem) {
    return problem->direction == CLF_FORWARD || problem->direction == CLF_BACKWARD_WEIGHTS ? CLF_X
                                                                                           : CLF_Y;
}

static float scale_of(const fixture *f, clf_role role, clf_random *random) {
    const clf_problem *p = &f->problem;
    double terms = fmax(clf_problem_flops(p) / 2 / fmax((double)f->outputs, 1), 1);
    bool extreme = f->kind == EXTREME_SCALE;
    if (role == image_role(p) && extreme && p->dtype == CLF_FLOAT16)
        return 16000;
    if (role == image_role(p) && extreme)
        return clf_random_between(random, 0, 1) ? 1e15F : 1e-15F;
    if (role == image_role(p) || role == clf_written_role(p) || role >= CLF_BIAS)
        return 1;
    return (float)((extreme ? 0.125 : 1) / sqrt(terms));
}

static void fill(fixture *f, clf_role role, clf_random *random) {
    const clf_problem *p = &f->problem;
    clf_view view = clf_problem_view(p, role);
    int64_t elements = clf_view_elements(&view);
    int64_t index[CLF_DIMENSIONS];
    void *host = guarded_host(&f->tensor[role]);
    float scale = scale_of(f, role, random);
    /* Gaps between elements stay NaN, and so does an output that must not be read. */
    if (role == clf_written_role(p) && p->epilogue.beta == 0)
        return;
    for (int64_t i = 0; i < elements; i++)
        clf_store(p->dtype, host, locate(&view, i, index),
                  f->kind == SMALL_INTEGERS ? (float)clf_random_between(random, -3, 3)
                                            : scale * clf_random_normal(random));
    if (f->kind == ONE_NOT_FINITE && role == image_role(p) && elements > 0)
        clf_store(p->dtype, host, locate(&view, clf_random_between(random, 0, elements - 1), index),
                  clf_random_between(random, 0, 1) ? NAN : INFINITY);
}

static void create_tensor(fixture *f, clf_role role, bool misaligned, clf_random *random) {
    clf_view view = clf_problem_view(&f->problem, role);
    clf_span span = clf_view_span(&view);
    size_t element = (size_t)clf_dtype_size(f->problem.dtype);
    size_t shift = misaligned ? element * (size_t)clf_random_between(random, 0, 3) : 0;
    f->tensor[role] =
        guarded_create(f->device, (size_t)span.count * element, element, shift, f->edge);
    fill(f, role, random);
    guarded_upload(&f->tensor[role]);
    float *values = must_allocate((size_t)span.count * sizeof *values);
    for (int64_t i = 0; i < span.count; i++)
        values[i] = clf_load(f->problem.dtype, guarded_host(&f->tensor[role]), i);
    f->values[role] = (clf_reference_tensor){values, -span.first, span.count};
}

static bool has_broadcast_input(const clf_problem *p) {
    for (clf_role role = CLF_X; role <= CLF_Y; role++) {
        clf_view view = clf_problem_view(p, role);
        for (int i = 0; i < CLF_DIMENSIONS; i++)
            if (view.size[i] > 1 && view.stride[i] == 0)
                return true;
    }
    return false;
}

static bool contract_covers(const clf_problem *p, data_kind kind) {
    bool linear = p->epilogue.activation == CLF_ACTIVATION_NONE;
    if (kind == SMALL_INTEGERS)
        return p->math == CLF_MATH_STRICT && p->epilogue.activation <= CLF_CLAMP;
    if (kind == EXTREME_SCALE)
        return linear && p->direction != CLF_BACKWARD_BIAS && !has_broadcast_input(p);
    return true;
}

fixture fixture_create(clf_device *device, const clf_problem *problem, data_kind kind,
                       clf_random *random) {
    clf_view written = clf_problem_view(problem, clf_written_role(problem));
    fixture f = {.device = device,
                 .problem = *problem,
                 .kind = contract_covers(problem, kind) ? kind : NORMAL_DATA,
                 .edge = (guard_edge)clf_random_between(random, GUARD_BOTH, FAULT_AFTER),
                 .outputs = clf_view_elements(&written)};
    /* The flag is only a hint, so some problems are misaligned without it. */
    bool misaligned = problem->unaligned || clf_random_between(random, 0, 9) == 0;
    for (clf_role role = 0; role < CLF_ROLES; role++)
        if (clf_problem_uses(problem, role))
            create_tensor(&f, role, misaligned, random);
    f.output_offset = must_allocate((size_t)f.outputs * sizeof *f.output_offset);
    f.expected = must_allocate((size_t)f.outputs * sizeof *f.expected);
    for (int64_t i = 0; i < f.outputs; i++) {
        int64_t index[CLF_DIMENSIONS];
        f.output_offset[i] = locate(&written, i, index);
        f.expected[i] = clf_reference(problem, f.values, index);
    }
    return f;
}

void fixture_destroy(fixture *f) {
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        guarded_destroy(&f->tensor[role]);
        free((void *)f->values[role].values);
    }
    free(f->output_offset);
    free(f->expected);
}
