#include "core/solver.h"
#include "gpu/device.h"
#include "gpu/solvers/nvidia/solvers.h"
#include "gpu/solvers/portable/solvers.h"

const clf_solver *const clf_gpu_solvers[] = {
    &clf_gpu_gemm_solver,     &clf_gpu_stencil_solver, &clf_gpu_stencil_gradient_solver,
    &clf_gpu_winograd_solver, &clf_gpu_fill_solver,    &clf_phases_solver,
    &clf_cropped_solver,      CLF_NVIDIA_SOLVERS NULL,
};
