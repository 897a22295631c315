#include "base/hash.h"
#include "core/dtype.h"
#include "fixture.h"
#include "operators.h"

#include <math.h>
#include <stdlib.h>

const char *const operator_style_names[OPERATOR_STYLES] = {
    "normal",   "far mean", "constant",  "rectified",  "unlike channels",
    "outliers", "drifting", "far scale", "few values", "not finite"};

/* A number from -1 to 1 that depends on the key alone. */
static double keyed(uint64_t seed, int64_t key) {
    return (double)(clf_hash_word(clf_hash_word(seed, (uint64_t)key), 1) >> 11) * 0x1p-52 - 1;
}

static double not_finite(clf_random *random) {
    static const double values[] = {NAN, INFINITY, -INFINITY};
    return values[clf_random_between(random, 0, 2)];
}

static double input_value(const operator_fixture *f, const clf_view *view, const int64_t *index,
                          uint64_t seed, clf_random *random) {
    bool is_narrow = f->problem.dtype == CLF_FLOAT16;
    int64_t channel = index[1] * view->size[2] + index[2];
    int64_t pixel = (index[3] * view->size[4] + index[4]) * view->size[5] + index[5];
    double normal = clf_random_normal(random);
    switch (f->style) {
    case FAR_MEAN:
        return normal + copysign(1000, keyed(seed, index[1]));
    case EQUAL_VALUES:
        return 1000 * keyed(seed, index[1]);
    case MOSTLY_ZERO:
        return fmax(normal - 1, 0);
    case UNLIKE_CHANNELS:
        return (normal + 3 * keyed(seed + 1, channel)) *
               pow(10, (is_narrow ? 2 : 5) * keyed(seed, channel));
    case OUTLIERS: /* the first of a set too, which a sum might be shifted by */
        return (pixel == 0 && index[2] == 0) || clf_random_between(random, 0, 999) == 0 ? 1e4
                                                                                        : normal;
    case DRIFTING:
        return normal +
               1000 * ((double)pixel / (double)clf_volume(view->size + 3) + keyed(seed, index[0]));
    case FAR_SCALE:
        return normal * pow(10, (is_narrow ? 3 : 12) * keyed(seed, 0));
    case FEW_VALUES:
        return (double)clf_random_between(random, -2, 1) * (normal < 0 ? -1 : 1);
    default:
        return normal;
    }
}

/* Many elements of a resampling's input. Few of any other, since one spoils many results. */
static bool is_spoiled(const operator_fixture *f, int64_t elements, clf_random *random) {
    int64_t rarity = f->problem.kind == CLF_KIND_RESAMPLE ? 3 : elements / 2 + 1;
    return f->style == NOT_FINITE && clf_random_between(random, 0, rarity) == 0;
}

static double value_in(const operator_fixture *f, clf_role role, const clf_view *view,
                       const int64_t *index, uint64_t seed, clf_random *random) {
    bool is_input = role == CLF_X || role >= CLF_SECOND_PART;
    if ((is_input || role == CLF_Y) && is_spoiled(f, clf_view_elements(view), random))
        return not_finite(random);
    if (is_input)
        return input_value(f, view, index, seed, random);
    double normal = clf_random_normal(random);
    /* So that what a fused layer rounds on the way stays within float16. */
    if (role == CLF_SCALE || role == CLF_FACTOR)
        return tanh(normal);
    if (role == CLF_W && f->problem.kind == CLF_KIND_FUSED)
        return normal * clf_fused_oracle.distribution(&f->problem, role).spread / 8;
    if (role == CLF_RUNNING_VARIANCE)
        return normal * normal;
    if (role == CLF_RUNNING_MEAN && f->style == FAR_MEAN)
        return input_value(f, view, index, seed, random);
    if (role == CLF_W && clf_random_between(random, 0, 19) == 0)
        return 0;
    return role == CLF_Y && f->style == DRIFTING ? normal + 3 : normal;
}

/* A backward pass gets the statistics that its forward pass would have saved. */
static bool is_saved_statistic(const clf_problem *problem, clf_role role) {
    return problem->direction == CLF_BACKWARD &&
           (role == CLF_MEAN || role == CLF_INVERSE_DEVIATION);
}

static void fill(operator_fixture *f, clf_role role, uint64_t seed, clf_random *random) {
    clf_tensor t = clf_problem_tensor(&f->problem, role);
    clf_problem forward = f->problem;
    forward.direction = CLF_FORWARD;
    clf_oracle oracle;
    must(clf_oracle_open(&oracle, &forward, f->values));
    void *host = guarded_host(&f->tensor[role]);
    int64_t elements = clf_view_elements(&t.view), span = clf_view_span(&t.view).count;
    float *values = must_allocate((size_t)span * sizeof *values);
    for (int64_t i = 0; i < elements; i++) {
        int64_t index[CLF_DIMENSIONS];
        int64_t at = fixture_locate(&t.view, i, index);
        if (role == CLF_INDICES) {
            ((int64_t *)host)[at] = t.access == CLF_READ ? clf_trial_index(&f->problem, at) : -2;
        } else if (t.access & CLF_READ) {
            double value = is_saved_statistic(&f->problem, role)
                               ? clf_oracle_element(&oracle, role, index).value
                               : value_in(f, role, &t.view, index, seed, random);
            clf_store(t.dtype, host, at, (float)value);
            values[at] = clf_load(t.dtype, host, at);
        }
    }
    clf_oracle_close(&oracle);
    f->values[role] = (clf_reference_tensor){values, 0, span};
}

static void expect(operator_fixture *f, clf_oracle *oracle, clf_role role) {
    clf_view view = clf_problem_view(&f->problem, role);
    int64_t elements = clf_view_elements(&view);
    f->expected[role] = must_allocate((size_t)elements * sizeof(clf_expected));
    for (int64_t i = 0; i < elements; i++) {
        int64_t index[CLF_DIMENSIONS];
        int64_t at = fixture_locate(&view, i, index);
        f->expected[role][at] = clf_oracle_element(oracle, role, index);
    }
}

void operator_fixture_create(operator_fixture *f, clf_device *device, const clf_problem *problem,
                             int style, clf_random *random) {
    *f = (operator_fixture){.device = device, .problem = *problem};
    f->style = (operator_style)(style < 0 ? clf_random_between(random, 0, OPERATOR_STYLES - 1)
                                          : style % OPERATOR_STYLES);
    f->edge = (guard_edge)clf_random_between(random, GUARD_BOTH, FAULT_AFTER);
    bool misaligned = clf_random_between(random, 0, 4) == 0;
    uint64_t seed = clf_random_bits(random);
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        clf_tensor t = clf_problem_tensor(problem, role);
        if (!t.access)
            continue;
        size_t element = (size_t)clf_dtype_size(t.dtype);
        size_t shift = misaligned ? element * (size_t)clf_random_between(random, 0, 3) : 0;
        f->tensor[role] = guarded_create(device, (size_t)clf_view_span(&t.view).count * element,
                                         element, shift, f->edge);
        fill(f, role, seed, random);
    }
    clf_oracle oracle;
    must(clf_oracle_open(&oracle, &f->problem, f->values));
    for (clf_role role = 0; role < CLF_ROLES; role++)
        if (clf_problem_tensor(problem, role).access & CLF_WRITTEN)
            expect(f, &oracle, role);
    clf_oracle_close(&oracle);
}

void operator_fixture_destroy(operator_fixture *f) {
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        guarded_destroy(&f->tensor[role]);
        free((void *)f->values[role].values);
        free(f->expected[role]);
    }
}
