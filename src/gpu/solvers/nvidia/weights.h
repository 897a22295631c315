/* Weights as the tensor-core kernels read them: rows of channels, one for each output channel and
 * tap. Raw weights that already have such rows are read in place; others are packed. */
#pragma once

#include "gpu/device.h"
#include "gpu/solvers/nvidia/pass.h"
#include "gpu/solvers/nvidia/tiling.h"

/* Sizes and strides in elements, for: channel, output channel, tap, group. */
typedef struct clf_weight_rows {
    int64_t size[4], stride[4];
} clf_weight_rows;

/* False if the raw weights have no aligned rows. */
bool clf_raw_weight_rows(const clf_problem *problem, const clf_tiling *tiling,
                         clf_weight_rows *rows);

clf_weight_rows clf_packed_weight_rows(const clf_problem *problem, const clf_tiling *tiling);

/* A double, since a hopeless problem's size may not fit an integer. */
double clf_packed_weight_bytes(const clf_problem *problem, const clf_tiling *tiling);

typedef struct clf_packer {
    clf_gpu_kernel *kernel;
    clf_tc_packing parameters;
    uint32_t blocks;
} clf_packer;

clf_status clf_packer_build(clf_gpu *gpu, const clf_pass *pass, const clf_tiling *tiling,
                            clf_packer *packer);
clf_status clf_packer_run(clf_gpu *gpu, const clf_packer *packer, clf_buffer raw, clf_buffer packed,
                          void *stream);
