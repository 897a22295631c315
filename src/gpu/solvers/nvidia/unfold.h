/* Writes a tensor's slabs to workspace as one channels-last matrix, with a row for each position.
 * The tiling gathers or copies slots. It has no halos, and one strip. */
#pragma once

#include "gpu/solvers/nvidia/tensor_map.h"

typedef struct clf_unfolder {
    clf_gpu_kernel *kernel;
    clf_tc_unfolding parameters;
    clf_source source;
} clf_unfolder;

double clf_unfolded_bytes(const clf_problem *problem, const clf_tiling *tiling);

/* The strides of that matrix, as a tensor with the output's pixels. */
clf_strides clf_unfolded_strides(const clf_problem *problem, const clf_tiling *tiling);

/* Its x is the matrix, as one row of pixels. */
clf_problem clf_unfolded_problem(const clf_problem *problem, const clf_tiling *tiling);

clf_status clf_unfolder_build(clf_gpu *gpu, const clf_problem *problem, const clf_tiling *tiling,
                              clf_unfolder *unfolder);
clf_status clf_unfolder_run(clf_gpu *gpu, const clf_unfolder *unfolder, clf_buffer x,
                            clf_buffer unfolded, void *stream);
