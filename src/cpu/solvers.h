#pragma once

#include "core/solver.h"

extern const clf_solver clf_cpu_gemm_solver, clf_cpu_narrow_solver, clf_cpu_lanewise_solver,
    clf_cpu_planar_solver, clf_cpu_dot_solver, clf_cpu_depthwise_solver, clf_cpu_winograd_solver,
    clf_cpu_winograd_fused_solver, clf_cpu_scatter_solver, clf_cpu_empty_sum_solver,
    clf_cpu_matrix_solver, clf_cpu_weave_solver, clf_cpu_unfold_solver, clf_cpu_im2col_solver,
    clf_cpu_bf16_solver, clf_cpu_norm_solver, clf_cpu_resample_solver;

/* The limit for solvers whose workspace grows with the problem. */
enum { CLF_WORKSPACE_PER_THREAD = 30 << 20 };

/* Whether a candidate is slow enough, and near enough to the best, to repay estimating variants. */
static inline bool clf_is_worth_variants(const clf_candidates *candidates, double seconds) {
    return seconds > 1e-3 && candidates->count > 0 && seconds < 1.1 * candidates->item[0].seconds;
}

/* Whether `share` of a problem's multiplications, at the peak rate, would take so much longer than
 * the best candidate so far that planning should spend no time on it. */
static inline bool clf_is_outclassed(const clf_device *device, const clf_problem *problem,
                                     double share, const clf_candidates *candidates) {
    return candidates->count > 0 && share * clf_problem_flops(problem) / device->peak_flops >
                                        1.25 * candidates->item[0].seconds;
}
