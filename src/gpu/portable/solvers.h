/* The solvers whose kernels run on every GPU. */
#pragma once

#include "core/solver.h"

extern const clf_solver clf_gpu_gemm_solver, clf_gpu_stencil_solver,
    clf_gpu_stencil_gradient_solver, clf_gpu_stencil_pairs_solver, clf_gpu_dots_solver,
    clf_gpu_winograd_solver, clf_gpu_fill_solver, clf_gpu_norm_solver, clf_gpu_rms_solver,
    clf_gpu_resample_solver, clf_matrix_cores_solver;

extern const struct clf_stager clf_gpu_stager;
