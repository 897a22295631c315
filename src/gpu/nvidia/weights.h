/* Weights as the tensor-core kernels read them: a matrix for each tap. Raw weights whose matrices
 * have aligned rows or columns are read in place; others are packed. */
#pragma once

#include "gpu/device.h"
#include "gpu/nvidia/pass.h"
#include "gpu/nvidia/tensor_map.h"

/* Input channels are neighbours in rows, and output channels in columns. */
typedef enum clf_weight_form { CLF_RAW_ROWS, CLF_PACKED_ROWS, CLF_RAW_COLUMNS } clf_weight_form;

typedef struct clf_weight_stack {
    clf_tc_weights steps;
    int64_t size[4]; /* along a row, rows, matrices, groups */
    int64_t start;   /* where the kernel, or else the packer, starts in the raw weights */
} clf_weight_stack;

/* Whether one stride leads from each tap of the raw weights to the next. */
bool clf_has_even_taps(const clf_problem *problem, int64_t *stride);

/* False if the raw weights do not have that form. */
bool clf_weight_stack_of(const clf_pass *pass, const clf_tc_tiling *tiling, clf_weight_form form,
                         clf_weight_stack *stack);

/* Whether each raw filter is one run of memory, in clf_flat_order(), that starts and ends on 16
 * bytes. */
bool clf_filters_are_runs(const clf_pass *pass);

/* A double, since a hopeless problem's size may not fit an integer. */
double clf_packed_weight_bytes(const clf_problem *problem, const clf_tc_tiling *tiling);

typedef struct clf_packer {
    clf_gpu_kernel *kernel;
    clf_tc_packing parameters;
    uint32_t blocks;
} clf_packer;

clf_status clf_packer_build(clf_gpu *gpu, const clf_pass *pass, const clf_tc_tiling *tiling,
                            clf_packer *packer);
clf_status clf_packer_run(clf_gpu *gpu, const clf_packer *packer, clf_buffer raw, clf_buffer packed,
                          void *stream);
