/* How long the tensor-core forward kernel takes. A block's step lasts about as long as the slowest
 * of its tensor cores, its multiplying warps' loop, its loading warps and its link to the cache;
 * the whole can be no faster than main memory. Times are in cycles unless they say otherwise. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/solvers/nvidia/cost.h"
#include "gpu/solvers/nvidia/forward.h"
#include "gpu/solvers/nvidia/weights.h"

#define LAUNCH 4230.0
#define FIRST_GATHER 144.0
#define BUSY_SLOWDOWN 1.08 /* full tensor cores lower the clock */

/* A step of the loop, for each 128 positions, and each new slab. */
#define STEP 142.0
#define STEP_READING 133.0
#define STEP_CONVERTING 97.8
#define STEP_SPLITTING 188.0
#define STEP_SLAB 115.0
#define UNHIDDEN_PRODUCTS 0.41
#define UNHIDDEN_LOADING 2.37 /* loads and products contend for the same on-chip memory */
#define MMA_LOADING 1.68

#define MEMORY_TRAFFIC 0.855 /* some of it stays in the cache */
#define UNHIDDEN_STORING 0.907
#define TILE 944.0
#define CHUNK 457.0
#define STORE_ROUND 72.6
#define SCATTERED_ROUND 4.6 /* more, where the lanes' elements are not neighbours */
#define SPLIT_LINE 0.0855   /* where a line begins and ends inside sectors */
#define BOX_TILE 996.0
#define BOX_PIECE 132.0
#define BOX_BATCH 19.2
#define BOX_WAITING 0.0101 /* for each byte that does not fit the staging room */
#define BOX_ROW 1.87       /* each row of a box keeps TMA busy, beside the products */
#define READING_ROW 600.0
#define ACTIVATING_ROW 100.0

#define CLUSTER 657.0
#define CLUSTER_MEMBER 334.0
#define CLUSTER_SUM 0.297

#define PACKING_SECONDS 1.56e-06
#define PACKING_TRAFFIC 2.68

/* A cluster must sit within one group of multiprocessors. These are an H100's counts. */
int64_t clf_forward_resident_blocks(const clf_gpu *gpu, int splits) {
    static const int clusters_of_132[CLF_TC_MOST_SPLITS + 1] = {0, 132, 66, 39, 30, 22, 17, 15, 15};
    return clf_max(gpu->device.threads * clusters_of_132[splits] / 132, 1) * splits;
}

typedef struct block {
    const clf_gpu *gpu;
    const clf_pass *pass;
    clf_tiling tiling; /* as the kernel loads it */
    bool hopper;
    int positions, channels, splits;
    int64_t slots, count;
    int staging_batch;
} block;

static double step_cycles(const block *b) {
    const clf_problem *p = &b->pass->forward;
    const clf_tiling *t = &b->tiling;
    clf_tc_math math = clf_tc_math_of(p);
    double slabs = (double)clf_volume(t->classes) / (double)t->taps;
    double depth =
        (double)clf_ceil_div(t->channels, clf_row_elements(p) / 2) / 2 / (double)t->channel_blocks;
    double products = depth * 64 * b->positions * b->channels /
                      clf_matrix_lanes(b->gpu, b->hopper) * (math == CLF_TC_SPLIT ? 1.5 : 1);
    bool converts = p->dtype == CLF_FLOAT32 && (t->load == CLF_TC_COPY || t->load == CLF_TC_PLANES);
    double reading =
        STEP_READING + converts * STEP_CONVERTING + (math == CLF_TC_SPLIT) * STEP_SPLITTING;
    double loop =
        STEP + reading * b->positions / 128 + STEP_SLAB * slabs + UNHIDDEN_PRODUCTS * products;
    double loading = clf_slab_cycles(p, t, b->slots) * slabs * (b->hopper ? 1 : MMA_LOADING);
    double rows = (double)clf_min(b->slots, t->all_slots) * slabs +
                  (double)clf_min(b->channels, p->out_channels);
    double fetching = clf_fetching_cycles(b->gpu, rows * depth * CLF_TC_ROW_BYTES, b->count);
    return clf_overlapped(clf_overlapped(products * BUSY_SLOWDOWN, loop),
                          clf_overlapped(loading, fetching)) +
           UNHIDDEN_LOADING * loading;
}

static double tile_bytes(const block *b) {
    const clf_problem *p = &b->pass->forward;
    return (double)(b->positions * clf_min(b->channels, p->out_channels) *
                    clf_dtype_size(p->dtype));
}

static double box_cycles(const block *b) {
    int64_t batch = b->staging_batch;
    int64_t pieces = b->channels * clf_dtype_size(b->pass->forward.dtype) / CLF_TC_PIECE_BYTES;
    double room = 2.0 * (double)batch * b->positions * CLF_TC_PIECE_BYTES;
    return BOX_TILE + BOX_PIECE * (double)pieces * b->positions / 128 +
           BOX_BATCH * (double)clf_ceil_div(pieces, batch) +
           BOX_WAITING * clf_fmax(tile_bytes(b) - room, 0);
}

static double background_cycles(const block *b) {
    if (!b->staging_batch)
        return 0;
    int64_t row_bytes = CLF_TC_PIECE_BYTES;
    if (!clf_best_store(b->pass, &b->tiling).by_channel)
        row_bytes = clf_box_pixels(b->pass, &b->tiling, b->positions) *
                    clf_dtype_size(b->pass->forward.dtype);
    return BOX_ROW * tile_bytes(b) / (double)row_bytes;
}

static double store_cycles(const block *b) {
    const clf_problem *p = &b->pass->forward;
    const clf_epilogue *e = &p->epilogue;
    clf_tc_store store = clf_best_store(b->pass, &b->tiling);
    double channels = (double)clf_min(b->channels, p->out_channels);
    double chunks = (double)clf_ceil_div((int64_t)channels, CLF_TC_CHUNK_CHANNELS);
    double lines = store.by_channel ? chunks : channels / CLF_TC_CHUNK_CHANNELS;
    double rounds = lines * b->positions / 8 * (double)clf_dtype_size(p->dtype) / store.run_bytes;
    bool scatters =
        !store.by_channel && (clf_abs(p->y.axis[2]) > 1 || b->pass->phases.order.length);
    double row =
        (e->residual + (e->beta != 0)) * READING_ROW + (e->activation != 0) * ACTIVATING_ROW;
    double cycles = chunks * (CHUNK + row * b->positions / 64) +
                    rounds * (STORE_ROUND + scatters * SCATTERED_ROUND);
    if (store.run_bytes < 16)
        cycles += SPLIT_LINE *
                  (store.by_channel ? chunks * b->positions : channels * CLF_TC_CONSUMER_WARPS);
    if (b->splits == 1)
        return TILE + cycles;
    double own_chunks = (double)clf_ceil_div(b->channels / CLF_TC_CHUNK_CHANNELS, b->splits);
    return TILE + CLUSTER + CLUSTER_MEMBER * b->splits + CLUSTER_SUM * b->positions * b->channels +
           cycles * own_chunks / chunks;
}

double clf_forward_seconds(const clf_gpu *gpu, bool hopper, const clf_pass *pass,
                           const clf_tiling *tiling, int64_t slots, int staging_batch,
                           const clf_config *config) {
    const clf_problem *p = &pass->forward;
    const int32_t *value = config->value;
    block b = {gpu,
               pass,
               *tiling,
               hopper,
               value[CLF_FORWARD_POSITIONS],
               value[CLF_FORWARD_CHANNELS],
               value[CLF_FORWARD_SPLITS],
               .slots = slots,
               .staging_batch = staging_batch};
    b.count = p->groups * clf_ceil_div(tiling->positions, b.positions) *
              clf_ceil_div(p->out_channels, b.channels) * b.splits;
    if (!hopper && tiling->load == CLF_TC_PLANES)
        b.tiling.load = CLF_TC_COPY;
    double before = 0;
    if (value[CLF_FORWARD_PACKS] && !p->packed)
        before += PACKING_SECONDS +
                  PACKING_TRAFFIC * clf_moving_seconds(gpu, clf_packed_weight_bytes(p, tiling));
    if (value[CLF_FORWARD_UNFOLDS]) {
        before += clf_unfolding_seconds(gpu, p, tiling);
        b.tiling.load = CLF_TC_TMA_PIXELS;
    }
    double waves = (double)clf_ceil_div(b.count, clf_forward_resident_blocks(gpu, b.splits));
    double steps = (double)clf_ceil_div(tiling->slabs, b.splits) * (double)tiling->taps /
                   (double)clf_volume(tiling->classes);
    steps *= clf_share_of_taps(pass, tiling, b.channels, b.splits);
    double start =
        LAUNCH + clf_gathers(&b.tiling) * FIRST_GATHER + clf_slab_cycles(p, &b.tiling, slots);
    double storing = b.staging_batch ? box_cycles(&b) : store_cycles(&b);
    double computing = waves *
                       (clf_overlapped(steps * step_cycles(&b), background_cycles(&b)) + storing) *
                       clf_cycle_seconds(gpu);
    /* Loads go on during the stores only as far as the stages reach, which is less in big tiles. */
    double idle = waves * storing * clf_cycle_seconds(gpu) * (b.positions + b.channels) / 384;
    double moving = MEMORY_TRAFFIC * clf_moving_seconds(gpu, pass->bytes) + UNHIDDEN_STORING * idle;
    return before + start * clf_cycle_seconds(gpu) + clf_overlapped(computing, moving);
}
