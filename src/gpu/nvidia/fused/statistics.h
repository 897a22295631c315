/* The host's side of kernels/statistics.h. Where a problem wants none, these do nothing. */
#pragma once

#include "gpu/nvidia/forward.h"
#include "gpu/nvidia/kernels/statistics.h"

typedef struct clf_merger {
    clf_merging parameters;
    clf_gpu_kernel *merge_parts, *merge_groups;
    uint32_t part_blocks, group_blocks;
    int64_t moments_offset, runs_offset; /* in the workspace */
} clf_merger;

/* Puts its parts after the `workspace_bytes` so far, and adds to those. Returns false after an
 * activation, or if tiles of so many positions, or the groups, do not divide into parts and cells.
 */
bool clf_merger_of(const clf_problem *problem, const clf_forward_work *work, int positions,
                   double *workspace_bytes, clf_merger *merger);

double clf_merger_seconds(const clf_gpu *gpu, const clf_merger *merger);
clf_status clf_merger_build(clf_gpu *gpu, clf_merger *merger);
clf_partials clf_merger_partials(const clf_merger *merger, clf_buffer workspace);
clf_status clf_merger_run(clf_gpu *gpu, const clf_merger *merger, const clf_operands *operands);
