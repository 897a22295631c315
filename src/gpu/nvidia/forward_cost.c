/* How long the tensor-core forward kernel takes. A block's step lasts about as long as the slowest
 * of its tensor cores, its multiplying warps' loop, its loading warps and its link to the cache;
 * the whole can be no faster than main memory. Times are in cycles unless they say otherwise. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/forward.h"

/* A cluster must sit within one group of multiprocessors. */
int64_t clf_forward_resident_blocks(const clf_forward_work *work, int splits) {
    const int *clusters = work->gpu->architecture->clusters;
    int multiprocessors = work->gpu->device.threads;
    if (!clf_uses(work->engine, CLF_CLUSTERS))
        return multiprocessors;
    return clf_max(multiprocessors * clusters[splits] / clusters[1], 1) * splits;
}

typedef struct block {
    const clf_gpu *gpu;
    const clf_tc_costs *costs;
    const clf_pass *pass;
    clf_tc_tiling tiling; /* as the kernel loads it */
    const clf_tc_engine *engine;
    int positions, channels, splits;
    int64_t slots, count;
    const clf_forward_memory *memory;
    clf_tc_store store;
    clf_weight_form weights;
    double unit_cycles, unit_wait;
} block;

/* What a row of weights costs beyond a packed one. */
static double raw_row_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    const clf_problem *p = &b->pass->forward;
    if (b->weights == CLF_PACKED_ROWS)
        return 0;
    bool has_rows = b->weights == CLF_RAW_ROWS;
    int64_t length = has_rows ? b->tiling.channels : b->pass->phases.channels.value;
    int64_t row_bytes = length * clf_dtype_size(p->dtype);
    double bytes = (double)(b->tiling.channels * p->out_channels * clf_dtype_size(p->dtype)) *
                   (double)b->tiling.taps;
    bool splits = row_bytes % CLF_SECTOR_BYTES != 0;
    double queueing = (row_bytes < CLF_TC_ROW_BYTES) * c->short_row + splits * c->short_split_row;
    return splits * c->split_row + queueing / (1 + bytes / c->few_weight_bytes);
}

static double step_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    const clf_problem *p = &b->pass->forward;
    const clf_tc_tiling *t = &b->tiling;
    clf_tc_math math = clf_tc_math_of(p);
    /* A tile that skips taps still loads every slab. */
    double slabs = (double)clf_volume(t->classes) / (double)t->taps /
                   clf_share_of_taps(b->pass, t, b->channels, b->splits);
    double halves = (double)clf_ceil_div(t->channels, clf_row_elements(p) / 2);
    double depth = math == CLF_TC_SPLIT ? 1 : halves / 2 / (double)t->channel_blocks;
    double products = depth * 64 * b->positions * b->channels /
                      clf_matrix_lanes(b->gpu, b->engine) * (math == CLF_TC_SPLIT ? 3 : 1);
    bool converts = p->dtype == CLF_FLOAT32 && (t->load == CLF_TC_COPY || t->load == CLF_TC_PLANES);
    double reading = c->step_reading + converts * c->step_converting +
                     (math == CLF_TC_SPLIT) * c->step_splitting;
    double loop = c->step + reading * b->positions / 128 + c->step_slab * slabs +
                  c->unhidden_products * products;
    if (!clf_uses(b->engine, CLF_WGMMA))
        loop += c->mma_weight_row * depth * b->channels * CLF_TC_WEIGHT_ROWS(math);
    double loading = clf_slab_cycles(c, p, t, b->slots) * slabs *
                     (clf_uses(b->engine, CLF_WGMMA) ? 1 : c->mma_loading) *
                     (math == CLF_TC_SPLIT && clf_gathers(t) ? c->split_gathering : 1);
    double units = 2 * depth * (double)clf_ceil_div(b->slots, 32) * slabs;
    loading += b->unit_cycles * units;
    double slots = (double)clf_min(b->slots, t->all_slots) * slabs;
    double rows = (double)clf_min(b->channels, p->out_channels) * CLF_TC_WEIGHT_ROWS(math);
    double fetching =
        clf_fetching_cycles(b->gpu, (slots + rows) * depth * CLF_TC_ROW_BYTES, b->count) +
        clf_maps_split_sectors(p, t) * c->split_slot * slots + rows * raw_row_cycles(b);
    double waiting = (c->slab_latency + clf_is_unaligned(t) * c->unaligned_latency) * slabs /
                         (b->memory->slab_stages - 1) +
                     b->unit_wait * units;
    return clf_overlapped(clf_overlapped(products * c->busy_slowdown, loop),
                          clf_overlapped(loading, clf_overlapped(fetching, waiting))) +
           c->unhidden_loading * loading;
}

static double tile_bytes(const block *b) {
    const clf_problem *p = &b->pass->forward;
    return (double)(b->positions * clf_min(b->channels, p->out_channels) *
                    clf_dtype_size(p->dtype));
}

static double box_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    int64_t batch = b->memory->staging_batch;
    int64_t pieces = b->channels * clf_dtype_size(b->pass->forward.dtype) / CLF_TC_PIECE_BYTES;
    double room = 2.0 * (double)batch * b->positions * CLF_TC_PIECE_BYTES;
    const clf_epilogue *e = &b->pass->forward.epilogue;
    double sum = (e->activation == CLF_SILU) * c->box_activating + e->residual * c->box_residual;
    return c->box_tile + sum * b->positions * b->channels +
           c->box_piece * (double)pieces * b->positions / 128 +
           c->box_batch * (double)clf_ceil_div(pieces, batch) +
           c->box_waiting * clf_fmax(tile_bytes(b) - room, 0);
}

static double background_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    if (!b->memory->staging_batch)
        return 0;
    int64_t row_bytes = CLF_TC_PIECE_BYTES;
    if (!b->store.by_channel)
        row_bytes = clf_box_pixels(b->pass, &b->tiling, b->positions) *
                    clf_dtype_size(b->pass->forward.dtype);
    return c->box_row * tile_bytes(b) / (double)row_bytes;
}

static double cluster_cycles(const clf_tc_costs *c, int splits, int sums_in_a_tile) {
    return c->cluster + c->cluster_member * splits + (splits & (splits - 1) ? c->odd_cluster : 0) +
           c->cluster_sum * sums_in_a_tile;
}

static double piece_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    double widening = (double)sizeof(float) / (double)clf_dtype_size(b->pass->forward.dtype);
    return c->tile + c->stored_byte * widening * tile_bytes(b);
}

static double store_cycles(const block *b) {
    const clf_tc_costs *c = b->costs;
    const clf_problem *p = &b->pass->forward;
    const clf_epilogue *e = &p->epilogue;
    clf_tc_store store = b->store;
    double channels = (double)clf_min(b->channels, p->out_channels);
    double chunks = (double)clf_ceil_div((int64_t)channels, CLF_TC_CHUNK_CHANNELS);
    double lines = store.by_channel ? chunks : channels / CLF_TC_CHUNK_CHANNELS;
    double rounds = lines * b->positions / 8 * (double)clf_dtype_size(p->dtype) / store.run_bytes;
    bool scatters =
        !store.by_channel && (clf_abs(p->y.axis[2]) > 1 || b->pass->phases.order.length);
    bool clamps = e->activation == CLF_RELU || e->activation == CLF_CLAMP;
    double row = e->residual * c->residual_row + (e->beta != 0) * c->reading_row +
                 (e->activation && !clamps) * c->activating_row;
    double round = !store.by_channel            ? c->plane_round + scatters * c->scattered_round
                   : b->memory->held_chunks > 1 ? c->held_round
                                                : c->pixel_round;
    double cycles = chunks * (c->chunk + (b->pass->phases.order.length > 0) * c->phase_chunk +
                              row * b->positions / 64) +
                    rounds * round + c->stored_byte * tile_bytes(b);
    if (b->splits == 1)
        return c->tile + cycles;
    double own_chunks = (double)clf_ceil_div(b->channels / CLF_TC_CHUNK_CHANNELS, b->splits);
    return c->tile + cluster_cycles(c, b->splits, b->positions * b->channels) +
           cycles * own_chunks / chunks;
}

/* Memory is slow to write a sector in parts. In bytes that it could have moved instead. */
static double split_sector_bytes(const block *b) {
    const clf_tc_costs *c = b->costs;
    const clf_problem *p = &b->pass->forward;
    double positions = (double)(p->groups * b->tiling.positions);
    if (!b->store.by_channel && !b->pass->phases.order.length && clf_abs(p->y.axis[2]) > 1)
        return c->strided_byte * positions * (double)(p->out_channels * clf_dtype_size(p->dtype));
    int64_t channels = b->pass->phases.channels.value;
    if (clf_abs(p->y.axis[2]) > 1 && p->groups > 1 &&
        channels * clf_dtype_size(p->dtype) % CLF_SECTOR_BYTES != 0)
        return c->split_by_groups * positions * (double)p->out_channels / (double)channels;
    if (!clf_splits_sectors(b->pass, b->store))
        return 0;
    if (!b->store.by_channel)
        return c->split_plane * positions * (double)p->out_channels * CLF_TC_CONSUMER_WARPS /
               b->positions;
    if (b->memory->staging_batch)
        return c->split_by_boxes * positions *
               (double)clf_ceil_div(p->out_channels * clf_dtype_size(p->dtype), CLF_TC_PIECE_BYTES);
    int64_t held = (int64_t)b->memory->held_chunks * CLF_TC_CHUNK_CHANNELS;
    int64_t tiles = clf_ceil_div(p->out_channels, b->channels);
    int64_t pieces = clf_max(clf_ceil_div(p->out_channels, held), tiles);
    return positions *
           (c->split_in_tile * (double)(pieces - tiles) + c->split_by_tiles * (double)(tiles - 1));
}

int clf_forward_quickest_splits(const clf_forward_work *work, int64_t tiles, int sums_in_a_tile) {
    const clf_tc_costs *c = clf_tc_costs_on(work->gpu);
    const clf_tc_tiling *t = &work->tiling;
    double slab =
        (c->step + 2 * c->step_reading) * (double)t->taps / (double)clf_volume(t->classes) +
        c->unhidden_loading * clf_slab_cycles(c, &work->pass->forward, t, work->slots);
    double least = slab * (double)t->slabs;
    int best = 1;
    for (int splits = 2; splits <= clf_min(CLF_TC_MOST_SPLITS, t->slabs) &&
                         tiles * splits <= clf_forward_resident_blocks(work, splits);
         splits++) {
        double cycles = slab * (double)clf_ceil_div(t->slabs, splits) +
                        cluster_cycles(c, splits, sums_in_a_tile);
        best = cycles < least ? splits : best;
        least = clf_fmin(least, cycles);
    }
    return best;
}

/* In the steps of a tile that skips no tap. */
static double longest_share(const block *b, double waves) {
    const clf_tc_costs *c = b->costs;
    double share = clf_share_of_taps(b->pass, &b->tiling, b->channels, b->splits);
    if (share == 1)
        return waves;
    return clf_fmax(share * ((double)b->count / b->gpu->device.threads + c->uneven_phases), 1);
}

static double launch_seconds(const clf_forward_work *work, const clf_forward_part *part) {
    const clf_tc_costs *c = clf_tc_costs_on(work->gpu);
    const clf_gpu *gpu = work->gpu;
    const clf_tc_tiling *tiling = &work->tiling;
    const int32_t *value = part->config.value;
    block b = {gpu,
               c,
               work->pass,
               *tiling,
               work->engine,
               value[CLF_FORWARD_POSITIONS],
               value[CLF_FORWARD_CHANNELS],
               value[CLF_FORWARD_SPLITS],
               work->slots,
               part->tiles * value[CLF_FORWARD_SPLITS],
               &part->memory,
               clf_best_store(work->pass, tiling),
               (clf_weight_form)value[CLF_FORWARD_WEIGHTS],
               work->unit_cycles,
               work->unit_wait};
    if (!clf_uses(b.engine, CLF_TMA) && tiling->load == CLF_TC_PLANES)
        b.tiling.load = CLF_TC_COPY;
    if (value[CLF_FORWARD_UNFOLDS]) {
        b.tiling.load = CLF_TC_TMA_PIXELS;
        b.tiling.copies_words = false;
    }
    double waves = (double)clf_ceil_div(b.count, clf_forward_resident_blocks(work, b.splits));
    double steps = (double)clf_ceil_div(tiling->slabs, b.splits) * (double)tiling->taps /
                   (double)clf_volume(tiling->classes) * longest_share(&b, waves) / waves;
    double start = c->launch + c->crowded_launch * clf_crowding(b.count, gpu->device.threads) +
                   clf_gathers(&b.tiling) * c->first_gather +
                   clf_slab_cycles(c, &b.pass->forward, &b.tiling, b.slots);
    double storing = clf_forward_adds_pieces(work, &part->config) ? piece_cycles(&b)
                     : b.memory->staging_batch                    ? box_cycles(&b)
                                                                  : store_cycles(&b);
    storing += work->sum_cycles * b.positions * b.channels;
    double computing = waves *
                       (clf_overlapped(steps * step_cycles(&b), background_cycles(&b)) + storing) *
                       clf_cycle_seconds(gpu);
    /* Loads go on during the stores only as far as the stages reach, which is less in big tiles. */
    double idle = waves * storing * clf_cycle_seconds(gpu) * (b.positions + b.channels) / 384;
    double cold =
        c->cached_splitting + (1 - c->cached_splitting) * clf_cold_share(gpu, b.pass->bytes);
    double bytes = (b.pass->bytes + cold * split_sector_bytes(&b)) * (double)part->position_tiles /
                   (double)clf_ceil_div(tiling->positions, b.positions);
    double moving = clf_moving_seconds(gpu, bytes) + c->unhidden_storing * idle;
    return start * clf_cycle_seconds(gpu) + clf_overlapped(computing, moving);
}

double clf_forward_least_seconds(const clf_gpu *gpu, const clf_tc_engine *engine,
                                 const clf_pass *pass) {
    if (pass->phases.order.length) /* tiles may skip any share of the taps */
        return 0;
    return clf_multiplying_seconds(gpu, engine, &pass->forward);
}

double clf_forward_seconds(const clf_forward_work *work, const clf_forward_part *parts, int count) {
    const clf_tc_costs *c = clf_tc_costs_on(work->gpu);
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = parts->config.value;
    double seconds = (count - 1) * c->tail_seconds;
    bool repairs = clf_forward_repairs(work, &parts->config);
    seconds += repairs * c->repair_seconds;
    if (value[CLF_FORWARD_WEIGHTS] == CLF_PACKED_ROWS && (!p->packed || repairs))
        seconds += c->packing_seconds +
                   c->packing_traffic *
                       clf_moving_seconds(work->gpu, clf_packed_weight_bytes(p, &work->tiling));
    if (value[CLF_FORWARD_UNFOLDS])
        seconds += clf_im2col_seconds(work->gpu, p, &work->tiling);
    if (clf_forward_adds_pieces(work, &parts->config))
        seconds +=
            c->adding_seconds +
            c->piece_traffic *
                clf_moving_seconds(work->gpu, clf_forward_scratch_bytes(work, &parts->config));
    for (int i = 0; i < count; i++)
        seconds += launch_seconds(work, &parts[i]);
    return seconds;
}
