/* The solvers whose kernels are CUDA alone. */
#pragma once

#include "core/solver.h"

extern const clf_solver clf_wgmma_solver, clf_mma_solver, clf_wgmma_gradient_solver,
    clf_mma_gradient_solver, clf_mma_halo_gradient_solver, clf_wgmma_band_solver,
    clf_wgmma_band_gradient_solver, clf_mma_thin_solver, clf_wgmma_product_solver,
    clf_wgmma_halved_solver, clf_wgmma_fused_solver, clf_wgmma_halved_fused_solver,
    clf_mma_small_solver, clf_sliced_gradient_solver;
