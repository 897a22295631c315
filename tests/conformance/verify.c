/* Holds one candidate to the contract. */
#include "core/dtype.h"
#include "fixture.h"
#include "reference/accuracy.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char complaint[1024];

#define COMPLAIN(...) (snprintf(complaint, sizeof complaint, __VA_ARGS__), complaint)

static float rounded_to(clf_dtype dtype, double value) {
    if (dtype == CLF_FLOAT16)
        return clf_from_float16(clf_to_float16((float)value));
    return dtype == CLF_BFLOAT16 ? clf_from_bfloat16(clf_to_bfloat16((float)value)) : (float)value;
}

static const char *check_values(const fixture *f, const void *output) {
    const clf_problem *p = &f->problem;
    bool may_spread = f->kind == ONE_NOT_FINITE && p->math != CLF_MATH_STRICT;
    clf_error_sum sum = {0};
    for (int64_t i = 0; i < f->outputs; i++) {
        float actual = clf_load(p->dtype, output, f->output_offset[i]);
        double expected = f->expected[i].value;
        bool exact = f->kind == SMALL_INTEGERS;
        if (isfinite(expected) != isfinite(actual) && !(may_spread && isfinite(expected)))
            return COMPLAIN("output %lld is %g, not %g", (long long)i, actual, expected);
        if (exact && actual != rounded_to(p->dtype, expected))
            return COMPLAIN("output %lld is %.9g, not exactly %.9g", (long long)i, actual,
                            expected);
        if (isfinite(f->expected[i].energy) && isfinite(actual))
            clf_error_add(&sum, actual, f->expected[i]);
    }
    /* A transform may turn Inf into Inf of either sign nearby, which an activation makes finite. */
    if (may_spread && p->epilogue.activation != CLF_ACTIVATION_NONE)
        return NULL;
    /* The bound is for linear results: an activation can shrink the norm, but not the error. */
    if (p->epilogue.activation != CLF_ACTIVATION_NONE)
        sum.expected = fmax(sum.expected, sum.energy / 2);
    double error = clf_relative_error(&sum);
    if (error <= clf_error_bound(p))
        return NULL;
    return COMPLAIN("the error is %.3g, over %.3g", error, clf_error_bound(p));
}

static const char *check_output(const fixture *f, char *fetched) {
    const guarded *out = &f->tensor[clf_written_role(&f->problem)];
    const char *wrong = check_values(f, fetched + out->before);
    if (wrong)
        return wrong;
    size_t element = (size_t)clf_dtype_size(f->problem.dtype);
    for (int64_t i = 0; i < f->outputs; i++) {
        size_t at = out->before + (size_t)f->output_offset[i] * element;
        memcpy(fetched + at, out->image + at, element);
    }
    return memcmp(fetched, out->image, guarded_total(out)) ? "it wrote outside the output" : NULL;
}

static char *run_and_fetch(const fixture *f, const clf_plan *plan, const clf_operands *operands) {
    const guarded *out = &f->tensor[clf_written_role(&f->problem)];
    guarded_upload(out);
    must(clf_plan_execute(plan, operands));
    must(clf_device_synchronize(f->device, NULL));
    return guarded_fetch(out);
}

static const char *check_runs(const fixture *f, const clf_plan *plan,
                              const clf_operands *operands) {
    clf_role written = clf_written_role(&f->problem);
    char *first = run_and_fetch(f, plan, operands);
    char *second = run_and_fetch(f, plan, operands);
    bool repeats = memcmp(first, second, guarded_total(&f->tensor[written])) == 0;
    const char *wrong = check_output(f, first);
    free(first);
    free(second);
    if (!wrong && !repeats)
        wrong = "two runs differ";
    for (clf_role role = 0; role < CLF_ROLES && !wrong; role++)
        if (role != written && f->tensor[role].image && !guarded_unchanged(&f->tensor[role], false))
            wrong = "it changed an input";
    return wrong;
}

const char *fixture_verify(fixture *f, const clf_problem *problem, const clf_candidate *candidate) {
    clf_plan *plan;
    if (clf_plan_build(f->device, problem, candidate, &plan) != CLF_OK)
        return COMPLAIN("it cannot be built: %s", clf_last_error());
    guarded workspace =
        guarded_create(f->device, candidate->workspace_bytes, CLF_WORKSPACE_ALIGNMENT, 0, f->edge);
    guarded packed = guarded_create(f->device, clf_plan_packed_bytes(plan), 16, 16, f->edge);
    guarded_upload(&workspace);
    guarded_upload(&packed);

    clf_operands operands = {.workspace = workspace.data};
    for (clf_role role = 0; role < CLF_ROLES; role++)
        operands.tensor[role] = clf_buffer_at(
            f->tensor[role].data, f->values[role].origin * clf_dtype_size(problem->dtype));
    if (problem->packed) {
        must(clf_plan_pack_weights(plan, operands.tensor[CLF_W], packed.data, NULL));
        operands.tensor[CLF_W] = packed.data;
    }
    const char *wrong = check_runs(f, plan, &operands);
    if (!wrong && !guarded_unchanged(&workspace, true))
        wrong = "it wrote outside the workspace";
    if (!wrong && !guarded_unchanged(&packed, true))
        wrong = "it wrote outside the packed weights";
    guarded_destroy(&workspace);
    guarded_destroy(&packed);
    clf_plan_release(plan);
    return wrong;
}
