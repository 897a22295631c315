/* The host's side of kernels/halo_gradient.h. */
#pragma once

#include "gpu/nvidia/kernels/halo_gradient.h"
#include "gpu/nvidia/tiling.h"

/* The values of a configuration. The first three are a block's. */
enum {
    CLF_HALO_TILE_CHANNELS,
    CLF_HALO_TILE_FILTERS,
    CLF_HALO_TILE_COLUMNS,
    CLF_HALO_BAND_ROWS,
    CLF_HALO_PLANES
};

typedef struct clf_halo_plan {
    clf_halo_gradient parameters; /* for tensors that start on 16 bytes */
    bool has_planes;
    int64_t warps, tiles, blocks_together; /* the last, on one multiprocessor */
    int64_t shared_bytes;
} clf_halo_plan;

/* Whether several groups share a warp. */
bool clf_halo_joins_groups(const clf_problem *problem);

/* Returns false if the configuration passes a limit. */
bool clf_halo_plan_init(clf_halo_plan *plan, const clf_gpu *gpu, const clf_problem *problem,
                        const clf_config *config);

/* Narrows an input's copies to at most `bytes`, and counts them. */
void clf_halo_set_units(const clf_halo_plan *plan, bool is_x, int32_t bytes, clf_halo_input *in);

static inline int32_t clf_halo_parts(const clf_halo_plan *plan) {
    return plan->parameters.splits * plan->parameters.column_warps;
}

/* No configuration is estimated at less. */
double clf_halo_least_seconds(const clf_gpu *gpu, const clf_problem *problem);

double clf_halo_seconds(const clf_gpu *gpu, const clf_problem *problem, const clf_halo_plan *plan);
