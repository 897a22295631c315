/* Copies, transforms and split sums only buy speed, so they may not take a convolution's workspace
 * past 64 MiB, or twice its weights if that is more. */
#pragma once

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "core/solver.h"

static inline double clf_modest_workspace(const clf_problem *problem) {
    clf_view weights = clf_problem_view(problem, CLF_W);
    double weight_bytes = (double)(clf_view_elements(&weights) * clf_dtype_size(problem->dtype));
    return clf_fmin(clf_fmax(0x1p26, 2 * weight_bytes), INT32_MAX) - CLF_WORKSPACE_ALIGNMENT;
}

static inline bool clf_is_modest_workspace(const clf_problem *problem, double bytes) {
    return bytes <= clf_modest_workspace(problem);
}
