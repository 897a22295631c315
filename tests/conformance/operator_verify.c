/* Holds one candidate to the bounds of docs/operators.md, element by element. */
#include "core/dtype.h"
#include "core/kind.h"
#include "operators.h"
#include "reference/accuracy.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char complaint[1024];

#define COMPLAIN(...) (snprintf(complaint, sizeof complaint, __VA_ARGS__), complaint)

/* Float32 arithmetic, then one rounding to the result's type. */
static double tolerance(clf_dtype dtype, clf_expected expected) {
    double rounding = ldexp(fabs(expected.value), -clf_dtypes[dtype].precision);
    return 3e-5 * expected.magnitude + rounding + (dtype == CLF_FLOAT16 ? 0x1p-25 : 0x1p-126);
}

/* By docs/fusion.md. */
static bool is_right_if_fused(const clf_problem *problem, clf_role role, double actual,
                              clf_expected expected) {
    const clf_conv_desc *conv = &problem->fused;
    bool may_fold = false;
    for (int axis = 0; axis < conv->rank; axis++)
        may_fold |= conv->upsample[axis] > 1 && conv->math != CLF_MATH_STRICT;
    if (!isfinite(expected.magnitude) || isnan(expected.value))
        return may_fold || role != CLF_Y ||
               (isfinite(expected.value) ? isfinite(actual)
                : isnan(actual)          ? isnan(expected.value)
                                         : actual == expected.value);
    bool finishes = conv->activation == CLF_SNAKE || conv->flags & CLF_CONV_IMAGE_BIAS;
    double rounding = ldexp(expected.magnitude, -clf_dtypes[problem->dtype].precision);
    double underflow = problem->dtype == CLF_FLOAT16 ? 0x1p-20 : 0x1p-120;
    return fabs(actual - expected.value) <=
           clf_output_tolerance(problem, expected) + (may_fold + finishes) * rounding + underflow;
}

static bool is_right(const clf_problem *problem, clf_role role, clf_dtype dtype, double actual,
                     clf_expected expected) {
    if (problem->kind == CLF_KIND_FUSED)
        return is_right_if_fused(problem, role, actual, expected);
    /* Whether a sum with an infinite term ends as Inf or as NaN depends on its method. */
    if (!isfinite(expected.value) && problem->kind == CLF_KIND_NORM && role != CLF_Y)
        return !isfinite(actual);
    if (isnan(actual) || isnan(expected.value))
        return isnan(actual) && isnan(expected.value);
    if (problem->kind == CLF_KIND_RESAMPLE && role != CLF_DX)
        return actual == expected.value && !signbit(actual) == !signbit(expected.value);
    if (!isfinite(expected.magnitude))
        return actual == clf_round_to(dtype, (float)expected.value);
    double allowed = tolerance(dtype, expected);
    if (isinf(actual))
        return actual == clf_round_to(dtype, (float)(expected.value + copysign(allowed, actual)));
    return fabs(actual - expected.value) <= allowed;
}

static const char *check_result(const operator_fixture *f, clf_role role, const char *data) {
    clf_tensor t = clf_problem_tensor(&f->problem, role);
    for (int64_t i = 0; i < clf_view_elements(&t.view); i++) {
        clf_expected expected = f->expected[role][i];
        double actual =
            t.dtype == CLF_INT64 ? (double)((const int64_t *)data)[i] : clf_load(t.dtype, data, i);
        if (!is_right(&f->problem, role, t.dtype, actual, expected))
            return COMPLAIN("%s[%lld] is %.9g, not %.9g (magnitude %.3g)", clf_role_names[role],
                            (long long)i, actual, expected.value, expected.magnitude);
    }
    return NULL;
}

/* A fused layer's statistics are a group norm's of y as it was stored, within that norm's bounds.
 */
static const char *check_statistics(const operator_fixture *f, char *const data[CLF_ROLES]) {
    const clf_conv_desc *conv = &f->problem.fused;
    clf_view y = clf_problem_view(&f->problem, CLF_Y);
    int64_t groups = conv->statistics_groups, members = y.size[2] / groups;
    int64_t pixels = clf_volume(y.size + 3), count = members * pixels;
    for (int64_t set = 0; set < conv->batch * groups && count; set++) {
        double mean = 0, squares = 0;
        for (int64_t i = 0; i < count; i++) {
            int64_t at = set / groups * y.stride[0] +
                         (set % groups * members + i / pixels) * y.stride[2] +
                         i % pixels * (conv->y.layout == CLF_NHWC ? y.size[2] : 1);
            double value = clf_load(conv->dtype, data[CLF_Y] + f->tensor[CLF_Y].before, at),
                   step = value - mean;
            mean += step / (double)(i + 1);
            squares += step * (value - mean);
        }
        double deviation = sqrt(squares / (double)count + conv->epsilon);
        double own_mean = clf_load(CLF_FLOAT32, data[CLF_MEAN] + f->tensor[CLF_MEAN].before, set);
        double own_inverse =
            clf_load(CLF_FLOAT32,
                     data[CLF_INVERSE_DEVIATION] + f->tensor[CLF_INVERSE_DEVIATION].before, set);
        bool agree = fabs(own_mean - mean) <= 3e-5 * (deviation + fabs(mean) / 100) &&
                     fabs(own_inverse * deviation - 1) <= 3e-5;
        if (squares < FLT_MAX / 1024 && !agree)
            return COMPLAIN("set %lld has %.9g and %.9g, but y's statistics are %.9g and %.9g",
                            (long long)set, own_mean, own_inverse, mean, 1 / deviation);
    }
    return NULL;
}

/* Runs with `out` in the buffer of `place`. Each result must be right, and repeat that in `first`
 * if there is one. Otherwise it is left there. */
static const char *check_run(const operator_fixture *f, const clf_plan *plan, clf_buffer workspace,
                             clf_role place, char **first) {
    clf_role out = clf_written_role(&f->problem);
    clf_operands operands = {.workspace = workspace, .momentum = CLF_TRIAL_MOMENTUM};
    for (clf_role role = 0; role < CLF_ROLES; role++) {
        operands.tensor[role] = f->tensor[role == out ? place : role].data;
        if (f->tensor[role].image)
            guarded_upload(&f->tensor[role]);
    }
    must(clf_plan_execute(plan, &operands));
    must(clf_device_synchronize(f->device, NULL));
    const char *wrong = NULL;
    for (clf_role role = 0; role < CLF_ROLES && !wrong; role++) {
        const guarded *buffer = &f->tensor[role == out ? place : role];
        if (!buffer->image || (role == place && role != out))
            continue;
        if (!guarded_unchanged(buffer, f->expected[role] != NULL))
            return COMPLAIN("it wrote %s %s", f->expected[role] ? "outside" : "to its input",
                            clf_role_names[role]);
        if (!f->expected[role])
            continue;
        char *now = guarded_fetch(buffer);
        if (first[role] && place == out)
            wrong = memcmp(now, first[role], guarded_total(buffer)) ? COMPLAIN("two runs differ")
                                                                    : NULL;
        else
            wrong = check_result(f, role, now + buffer->before);
        if (first[role])
            free(now);
        else
            first[role] = now;
    }
    return wrong;
}

static const char *check_runs(const operator_fixture *f, const clf_plan *plan,
                              clf_buffer workspace) {
    clf_role out = clf_written_role(&f->problem);
    clf_tensor result = clf_problem_tensor(&f->problem, out);
    char *first[CLF_ROLES] = {0};
    const char *wrong = check_run(f, plan, workspace, out, first);
    if (!wrong && f->problem.kind == CLF_KIND_FUSED && f->problem.fused.statistics_groups)
        wrong = check_statistics(f, first);
    if (!wrong)
        wrong = check_run(f, plan, workspace, out, first);
    for (clf_role place = 0; place < CLF_ROLES && !wrong && result.access; place++) {
        if (!(result.may_overwrite >> place & 1) || !f->tensor[place].image)
            continue;
        wrong = check_run(f, plan, workspace, place, first);
        if (wrong)
            snprintf(complaint + strlen(complaint), sizeof complaint - strlen(complaint),
                     ", in place over %s", clf_role_names[place]);
    }
    for (clf_role role = 0; role < CLF_ROLES; role++)
        free(first[role]);
    return wrong;
}

const char *operator_verify(const operator_fixture *f, const clf_candidate *candidate) {
    clf_plan *plan;
    if (clf_plan_build(f->device, &f->problem, candidate, &plan) != CLF_OK)
        return COMPLAIN("it cannot be built: %s", clf_last_error());
    guarded workspace =
        guarded_create(f->device, candidate->workspace_bytes, CLF_WORKSPACE_ALIGNMENT, 0, f->edge);
    guarded_upload(&workspace);
    const char *wrong = check_runs(f, plan, workspace.data);
    if (!wrong && !guarded_unchanged(&workspace, true))
        wrong = "it wrote outside the workspace";
    guarded_destroy(&workspace);
    clf_plan_release(plan);
    return wrong;
}
