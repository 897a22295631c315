/* Divides the forward kernel's shared memory among weights, slabs and results. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/solvers/nvidia/forward.h"

/* More room for results is worth less than the stages that it would take. */
enum { LARGEST_BATCH = 2 };

static int staging_bytes(const clf_problem *p, int positions) {
    return positions *
           (p->dtype == CLF_FLOAT32 ? CLF_TC_WIDE_PIXEL_BYTES : CLF_TC_NARROW_PIXEL_BYTES);
}

bool clf_forward_memory_of(const clf_gpu *gpu, bool hopper, const clf_pass *pass,
                           const clf_tiling *tiling, int64_t slots, const clf_config *config,
                           clf_forward_memory *m) {
    const clf_problem *p = &pass->forward;
    int positions = config->value[CLF_FORWARD_POSITIONS];
    int channels = config->value[CLF_FORWARD_CHANNELS];
    int weight_bytes = channels * CLF_TC_ROW_BYTES;
    /* A cluster lays its tile's sums over the stages, and stages its results after them. */
    bool clustered = config->value[CLF_FORWARD_SPLITS] > 1;
    int staging = staging_bytes(p, positions);
    *m = (clf_forward_memory){2, gpu->capability == 90 ? 3 : 2,
                              .slab_bytes = (int)clf_round_up(slots, 8) * CLF_TC_ROW_BYTES};
    int spare = gpu->max_shared_bytes - CLF_TC_BARRIER_BYTES - (clustered ? 0 : staging) -
                m->slab_stages * m->slab_bytes - m->weight_stages * weight_bytes;
    if (spare < 0)
        return false;
    /* Gathering waits on the level 1 cache, which gets what shared memory leaves. */
    bool uses_level_1 =
        (clf_gathers(tiling) || tiling->copies_words) && !config->value[CLF_FORWARD_UNFOLDS];
    if (hopper && !clustered && clf_box_pixels(pass, tiling, positions)) {
        int pieces = channels * (int)clf_dtype_size(p->dtype) / CLF_TC_PIECE_BYTES;
        int pair = 2 * positions * CLF_TC_PIECE_BYTES;
        int64_t wanted = uses_level_1 ? 1 : clf_min((pieces + 1) / 2, LARGEST_BATCH);
        m->staging_batch = (int)clf_min(wanted, (staging + spare) / pair);
        int more = (int)clf_max(m->staging_batch * pair - staging, 0);
        staging += more;
        spare -= more;
    }
    if (uses_level_1)
        spare -= gpu->max_shared_bytes / 7;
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
            break;
        }
    }
    m->slab_offset = m->weight_stages * weight_bytes;
    int stages_end = m->slab_offset + m->slab_stages * m->slab_bytes;
    m->staging_offset = clustered ? positions * channels * (int)sizeof(float) : stages_end;
    m->barrier_offset = (int)clf_max(m->staging_offset + staging, stages_end);
    m->total = m->barrier_offset + CLF_TC_BARRIER_BYTES;
    return true;
}

int64_t clf_forward_most_slots(const clf_gpu *gpu, const clf_problem *p, int positions) {
    int64_t shared = gpu->max_shared_bytes - staging_bytes(p, positions);
    return clf_min(shared * 5 / 16 / CLF_TC_ROW_BYTES, 2 * positions + 64);
}
