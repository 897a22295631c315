/* How a configuration of wgmma-halved runs (kernels/halved.h). */
#pragma once

#include "gpu/nvidia/fused/statistics.h"
#include "gpu/nvidia/kernels/halved.h"

/* The values of a configuration. */
enum { CLF_HALVED_POSITIONS, CLF_HALVED_CHANNELS, CLF_HALVED_HALOS, CLF_HALVED_STRIP };

/* The work and the part are those of TF32. Halving keeps their tiles, slots and shared memory, and
 * puts twice the channels into each slab. */
typedef struct clf_halved_plan {
    const clf_problem *problem; /* plain or fused */
    clf_forward_work work;
    clf_forward_part part;
    clf_halved_places at;
    clf_merger merger;
    int32_t filter_bytes, workspace_bytes; /* the first: of shared memory, to prepare one */
} clf_halved_plan;

/* The forward kernel's configuration with the same values. */
clf_config clf_halved_forward_config(const clf_pass *pass, const clf_config *config);

/* False if it needs too much shared memory or workspace, if its sums are too long, or if tiles
 * with a scale or a shift span images. */
bool clf_halved_plan_of(const clf_gpu *gpu, const clf_problem *problem, const clf_pass *pass,
                        const clf_config *config, clf_halved_plan *plan);

/* Whether x has its channels last, in fours that one load can take if x starts on 16 bytes. */
bool clf_halved_moves_quads(const clf_halved_plan *plan);

/* No estimate comes to less. */
double clf_halved_least_seconds(const clf_gpu *gpu, const clf_pass *pass);

double clf_halved_seconds(const clf_halved_plan *plan);
