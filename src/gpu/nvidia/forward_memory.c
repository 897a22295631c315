/* Divides the forward kernel's shared memory among weights, slabs and results. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/nvidia/forward.h"

/* More room for results is worth less than the stages that it would take. */
enum { LARGEST_BATCH = 2, MOST_HELD_BYTES = 80 << 10, AMPLE_WEIGHT_STAGES = 4 };

static int staging_bytes(const clf_problem *p, int positions) {
    return positions *
           (p->dtype == CLF_FLOAT32 ? CLF_TC_WIDE_PIXEL_BYTES : CLF_TC_NARROW_PIXEL_BYTES);
}

static bool uses_level_1(const clf_forward_work *work, const int32_t *value) {
    return clf_is_unaligned(&work->tiling) && !value[CLF_FORWARD_UNFOLDS];
}

static bool has_long_slabs(const clf_tc_tiling *t) { return t->taps > 4 * clf_volume(t->classes); }

/* Returns the bytes for results, out of `room`. */
static int stage_results(const clf_forward_work *work, const int32_t *value, int room,
                         clf_forward_memory *m) {
    const clf_pass *pass = work->pass;
    int positions = value[CLF_FORWARD_POSITIONS], channels = value[CLF_FORWARD_CHANNELS];
    int chunk = staging_bytes(&pass->forward, positions);
    if (clf_uses(work->engine, CLF_TMA) && clf_box_pixels(pass, &work->tiling, positions)) {
        int pieces = channels * (int)clf_dtype_size(pass->forward.dtype) / CLF_TC_PIECE_BYTES;
        int pair = 2 * positions * CLF_TC_PIECE_BYTES;
        int64_t wanted = uses_level_1(work, value) ? 1 : clf_min((pieces + 1) / 2, LARGEST_BATCH);
        /* Two slabs of a few steps each cannot hide a load, so a third comes first. */
        if (!has_long_slabs(&work->tiling) && room - m->slab_bytes < wanted * pair)
            wanted = 1;
        m->staging_batch = (int)clf_min(wanted, room / pair);
        return (int)clf_max(chunk, (int64_t)m->staging_batch * pair);
    }
    clf_tc_store store = clf_best_store(pass, &work->tiling);
    if (store.by_channel && !pass->phases.order.length && clf_splits_sectors(pass, store)) {
        int64_t chunks =
            clf_ceil_div(clf_min(channels, pass->forward.out_channels), CLF_TC_CHUNK_CHANNELS);
        int64_t most = clf_min(clf_min(room, MOST_HELD_BYTES) / chunk, CLF_TC_MOST_HELD_CHUNKS);
        m->held_chunks = (int)clf_even_size(chunks, most);
    }
    return m->held_chunks * chunk;
}

static void add_stages(const clf_tc_tiling *tiling, int weight_bytes, int spare,
                       clf_forward_memory *m) {
    int64_t steps_per_slab = tiling->taps / clf_volume(tiling->classes);
    for (;;) {
        bool slab_fits = m->slab_stages < CLF_TC_MOST_SLABS && spare >= m->slab_bytes;
        bool weights_fit = m->weight_stages < CLF_TC_MOST_WEIGHT_STAGES && spare >= weight_bytes;
        if (slab_fits &&
            (!weights_fit || (m->slab_stages - 1) * steps_per_slab < m->weight_stages)) {
            m->slab_stages++;
            spare -= m->slab_bytes;
        } else if (weights_fit) {
            m->weight_stages++;
            spare -= weight_bytes;
        } else {
            return;
        }
    }
}

bool clf_forward_memory_of(const clf_forward_work *work, const clf_config *config,
                           clf_forward_memory *m) {
    const clf_gpu *gpu = work->gpu;
    const int32_t *value = config->value;
    int positions = value[CLF_FORWARD_POSITIONS], channels = value[CLF_FORWARD_CHANNELS];
    int weight_bytes =
        channels * CLF_TC_WEIGHT_ROWS(clf_tc_math_of(&work->pass->forward)) * CLF_TC_ROW_BYTES;
    *m = (clf_forward_memory){2, gpu->architecture->fewest_weight_stages,
                              (int)clf_round_up(work->slots, 8) * CLF_TC_ROW_BYTES,
                              .held_chunks = 1};
    int spare = gpu->max_shared_bytes - work->reserved_bytes - CLF_TC_BARRIER_BYTES -
                m->slab_stages * m->slab_bytes - m->weight_stages * weight_bytes;
    /* A cluster lays its tile's sums over the stages, and stages its results after them. Pieces go
     * to the workspace straight from the registers. */
    bool is_split = value[CLF_FORWARD_SPLITS] > 1,
         clustered = is_split && clf_uses(work->engine, CLF_CLUSTERS);
    int staging = is_split && !clustered ? 0 : staging_bytes(&work->pass->forward, positions);
    if (spare < (is_split ? 0 : staging))
        return false;
    if (!is_split)
        spare -= staging = stage_results(work, value, spare, m);
    /* Where several taps read a slab, steps wait on the weights more than on the level 1 cache. */
    if (has_long_slabs(&work->tiling) && m->weight_stages == AMPLE_WEIGHT_STAGES - 1 &&
        spare >= weight_bytes) {
        m->weight_stages++;
        spare -= weight_bytes;
    }
    if (uses_level_1(work, value))
        spare -= gpu->max_shared_bytes / 7;
    add_stages(&work->tiling, weight_bytes, spare, m);
    m->slab_offset = m->weight_stages * weight_bytes;
    int stages_end = m->slab_offset + m->slab_stages * m->slab_bytes;
    m->staging_offset = clustered ? positions * channels * (int)sizeof(float) : stages_end;
    m->barrier_offset = (int)clf_max(m->staging_offset + staging, stages_end);
    m->total = m->barrier_offset + CLF_TC_BARRIER_BYTES + work->reserved_bytes;
    return true;
}

int64_t clf_forward_most_slots(const clf_gpu *gpu, const clf_problem *p, int positions) {
    int64_t shared = gpu->max_shared_bytes - staging_bytes(p, positions);
    return clf_min(shared * 5 / 16 / CLF_TC_ROW_BYTES, 2 * positions + 64);
}
