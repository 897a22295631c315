#include "gpu/nvidia/solvers.h"
#include "core/solver.h"
#include "gpu/device.h"
#include "gpu/portable/solvers.h"

/* The likeliest winners come first, since a good leader spares the others their estimates. */
const clf_solver *const clf_gpu_solvers[] = {
    &clf_wgmma_solver,
    &clf_wgmma_halved_solver,
    &clf_wgmma_gradient_solver,
    &clf_wgmma_band_solver,
    &clf_wgmma_band_gradient_solver,
    &clf_wgmma_product_solver,
    &clf_mma_thin_solver,
    &clf_mma_small_solver,
    &clf_sliced_gradient_solver,
    &clf_mma_solver,
    &clf_mma_gradient_solver,
    &clf_mma_halo_gradient_solver,
    &clf_matrix_cores_solver,
    &clf_gpu_dots_solver,
    &clf_gpu_stencil_pairs_solver,
    &clf_gpu_stencil_solver,
    &clf_gpu_stencil_gradient_solver,
    &clf_gpu_gemm_solver,
    &clf_gpu_winograd_solver,
    &clf_gpu_fill_solver,
    &clf_phases_solver,
    &clf_cropped_solver,
    &clf_gpu_norm_solver,
    &clf_gpu_rms_solver,
    &clf_gpu_resample_solver,
    &clf_wgmma_fused_solver,
    &clf_wgmma_halved_fused_solver,
    &clf_composed_solver,
    NULL,
};
