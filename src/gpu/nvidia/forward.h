/* One way to run the tensor-core forward kernel, shared by the files that choose it and launch it.
 */
#pragma once

#include "core/solver.h"
#include "gpu/device.h"
#include "gpu/nvidia/check.h"
#include "gpu/nvidia/store.h"
#include "gpu/nvidia/weights.h"

/* The values of a configuration. */
enum {
    CLF_FORWARD_POSITIONS,
    CLF_FORWARD_CHANNELS,
    CLF_FORWARD_SPLITS,
    CLF_FORWARD_LOAD,
    CLF_FORWARD_HALOS,
    CLF_FORWARD_STRIP,
    CLF_FORWARD_WEIGHTS, /* a clf_weight_form */
    CLF_FORWARD_UNFOLDS, /* whether the slabs are written out first */
    CLF_FORWARD_TAIL     /* the channels in a tile of the second launch, or 0 */
};

typedef struct clf_forward_memory {
    int slab_stages, weight_stages, slab_bytes, staging_batch, held_chunks;
    int slab_offset, staging_offset, barrier_offset, total;
} clf_forward_memory;

/* What candidates with as many positions in a tile share. */
typedef struct clf_forward_work {
    const clf_gpu *gpu;
    const clf_pass *pass;
    clf_tc_tiling tiling;
    int64_t slots; /* in a slab */
    const clf_tc_engine *engine;
    int reserved_bytes; /* of shared memory, after all else */
    /* What fusion adds for 32 slots of 32 channels, and for each sum: see fused.costs. */
    double unit_cycles, unit_wait, sum_cycles;
} clf_forward_work;

/* One launch, for a run of the tiles of positions. Where the last wave of tiles would leave most of
 * the GPU idle, a second launch spreads its positions over more blocks: the tail. */
typedef struct clf_forward_part {
    clf_config config;
    int64_t first_tile, position_tiles, tiles;
    clf_forward_memory memory;
} clf_forward_part;

enum { CLF_FORWARD_MOST_PARTS = 2 };

/* Returns their number, or 0 if the configuration is impossible. */
int clf_forward_parts_of(const clf_forward_work *work, const clf_config *config,
                         clf_forward_part parts[CLF_FORWARD_MOST_PARTS]);

/* mma.sync has no clusters, so its splits meet in the workspace, and a last launch adds them up. */
static inline bool clf_forward_adds_pieces(const clf_forward_work *work, const clf_config *config) {
    return !clf_uses(work->engine, CLF_CLUSTERS) && config->value[CLF_FORWARD_SPLITS] > 1;
}

static inline bool clf_forward_repairs(const clf_forward_work *work, const clf_config *config) {
    return clf_multiplies_lacking_taps(work->pass, &work->tiling,
                                       config->value[CLF_FORWARD_CHANNELS],
                                       config->value[CLF_FORWARD_SPLITS]);
}

bool clf_forward_stays_accurate(const clf_problem *problem, const clf_tc_tiling *tiling,
                                int splits);

/* The launch that adds, whose tiles are the pieces. */
clf_forward_part clf_forward_pieces_of(const clf_forward_work *work, const clf_config *config);

/* What ends the workspace: the unfolded input, the pieces, or nothing. */
double clf_forward_scratch_bytes(const clf_forward_work *work, const clf_config *config);

/* So that two slabs leave room for the results and a few tiles of weights. */
int64_t clf_forward_most_slots(const clf_gpu *gpu, const clf_problem *problem, int positions);

/* False if too few stages fit. */
bool clf_forward_memory_of(const clf_forward_work *work, const clf_config *config,
                           clf_forward_memory *memory);

/* For a configuration's positions and load, chooses its halos and strips, and the work's tiling and
 * slots. False if there are none worth offering. */
bool clf_forward_shape(clf_forward_work *work, clf_config *config);

/* Gives the work the tiling and slots of a whole configuration. */
void clf_forward_tile(clf_forward_work *work, const clf_config *config);

const char *clf_forward_offer(const clf_gpu *gpu, const clf_tc_engine *engine,
                              const clf_problem *problem, clf_candidates *candidates);

const clf_tc_engine *clf_forward_engine(const clf_solver *solver);

clf_variant_of clf_forward_variant;

/* Blocks that can run at once, if `splits` of them share each tile. */
int64_t clf_forward_resident_blocks(const clf_forward_work *work, int splits);

/* The size of cluster that ends one wave of `tiles` soonest. */
int clf_forward_quickest_splits(const clf_forward_work *work, int64_t tiles, int sums_in_a_tile);

/* No estimate comes to less. */
double clf_forward_least_seconds(const clf_gpu *gpu, const clf_tc_engine *engine,
                                 const clf_pass *pass);

double clf_forward_seconds(const clf_forward_work *work, const clf_forward_part *parts, int count);
