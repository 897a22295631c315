/* One way to run the tensor-core forward kernel, shared by the files that choose it and launch it.
 */
#pragma once

#include "core/solver.h"
#include "gpu/device.h"
#include "gpu/solvers/nvidia/check.h"
#include "gpu/solvers/nvidia/store.h"
#include "gpu/solvers/nvidia/tiling.h"

/* The values of a configuration. */
enum {
    CLF_FORWARD_POSITIONS,
    CLF_FORWARD_CHANNELS,
    CLF_FORWARD_SPLITS,
    CLF_FORWARD_LOAD,
    CLF_FORWARD_HALOS,
    CLF_FORWARD_STRIP,
    CLF_FORWARD_PACKS,  /* whether the weights are rearranged, ahead of time or at each run */
    CLF_FORWARD_UNFOLDS /* whether the slabs are written out first */
};

typedef struct clf_forward_memory {
    int slab_stages, weight_stages, slab_bytes, staging_batch;
    int slab_offset, staging_offset, barrier_offset, total;
} clf_forward_memory;

/* So that two slabs leave room for the results and a few tiles of weights. */
int64_t clf_forward_most_slots(const clf_gpu *gpu, const clf_problem *problem, int positions);

/* False if too few stages fit. */
bool clf_forward_memory_of(const clf_gpu *gpu, bool hopper, const clf_pass *pass,
                           const clf_tiling *tiling, int64_t slots, const clf_config *config,
                           clf_forward_memory *memory);

/* `hopper` says which build of the kernel: wgmma, or mma.sync. */
const char *clf_forward_offer(const clf_gpu *gpu, bool hopper, const clf_problem *problem,
                              clf_candidates *candidates);

clf_variant_of clf_forward_variant;

/* Blocks that can run at once, in clusters of `splits`. */
int64_t clf_forward_resident_blocks(const clf_gpu *gpu, int splits);

double clf_forward_seconds(const clf_gpu *gpu, bool hopper, const clf_pass *pass,
                           const clf_tiling *tiling, int64_t slots, int staging_batch,
                           const clf_config *config);
