/* Lists the tensor-core forward kernel's candidates: each tile, with the tiling that loads least,
 * whole and split over a cluster. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/kernels/nvidia/forward_tiles.h"
#include "gpu/solvers/nvidia/cost.h"
#include "gpu/solvers/nvidia/forward.h"
#include "gpu/solvers/nvidia/solvers.h"
#include "gpu/solvers/nvidia/unfold.h"
#include "gpu/solvers/nvidia/weights.h"

typedef struct tile {
    int positions, channels;
    bool hopper, large;
} tile;

#define WGMMA_SMALL(positions, channels) {positions, channels, true, false},
#define WGMMA_LARGE(positions, channels) {positions, channels, true, true},
#define MMA_SMALL(positions, channels) {positions, channels, false, false},
#define MMA_LARGE(positions, channels) {positions, channels, false, true},
static const tile all_tiles[] = {CLF_WGMMA_SMALL_TILES(WGMMA_SMALL) CLF_WGMMA_LARGE_TILES(
    WGMMA_LARGE) CLF_MMA_SMALL_TILES(MMA_SMALL) CLF_MMA_LARGE_TILES(MMA_LARGE)};

_Static_assert(CLF_FORWARD_VARIANTS + 2 * CLF_COUNT(all_tiles) <= CLF_GRADIENT_VARIANTS,
               "the solvers' variants overlap");

int clf_forward_variant(const clf_candidate *candidate) {
    const int32_t *value = candidate->config.value;
    const tile *t = all_tiles;
    while (t->hopper != (candidate->solver == &clf_wgmma_solver) ||
           t->positions != value[CLF_FORWARD_POSITIONS] ||
           t->channels != value[CLF_FORWARD_CHANNELS])
        t++;
    return CLF_FORWARD_VARIANTS + 2 * (int)(t - all_tiles) + value[CLF_FORWARD_UNFOLDS];
}

typedef struct shape {
    clf_tiling tiling;
    int halos;
    int64_t slots, most_slots;
    double cost; /* 0 until one is found */
    bool hopper;
} shape;

static void consider(const clf_pass *pass, clf_tc_load load, int halos, int64_t width,
                     int positions, shape *best) {
    const clf_problem *p = &pass->forward;
    clf_tiling t = clf_tiling_of(p, load, halos, width);
    if (load == CLF_TC_TMA_ROWS && !clf_can_map_rows(p, &t))
        return;
    if (t.all_slots > CLF_TC_LARGEST_COUNT || t.slabs > CLF_TC_LARGEST_COUNT / CLF_TC_MOST_SPLITS)
        return;
    int64_t slots = clf_slab_slots(p, &t, positions);
    if (slots > best->most_slots)
        return;
    /* Weighs wasted positions against loading and narrow stores, for a middling tile. */
    double unit = clf_gathers(&t)
                      ? (50 + 30 * clf_lines_touched(p, &t)) * (double)clf_row_elements(p) / 32
                      : 40;
    double storing = 30.0 / clf_best_store(pass, &t).run_bytes +
                     (best->hopper && !clf_box_pixels(pass, &t, positions) ? 12 : 0);
    double cycles = 5.0 * positions * (double)t.taps +
                    unit * (double)(clf_ceil_div(slots, 32) * clf_volume(t.classes)) +
                    storing * positions / (double)t.channel_blocks;
    double cost = cycles * (double)clf_ceil_div(t.positions, positions);
    if (best->cost == 0 || cost < best->cost)
        *best = (shape){t, halos, slots, best->most_slots, cost, best->hopper};
}

static shape best_shape(const clf_pass *pass, bool hopper, clf_tc_load load, int positions,
                        int64_t room) {
    const clf_problem *p = &pass->forward;
    static const int64_t widest[] = {64, 48, 32, 24, 16, 8};
    static const int64_t multiples[] = {16, 8, 4, 1}; /* for wide boxes and stores */
    shape best = {.most_slots = room, .hopper = hopper};
    int64_t width = p->out[2];
    consider(pass, load, 0, load == CLF_TC_PLANES ? clf_row_elements(p) : width, positions, &best);
    int useful = (p->filter[1] > 1 ? CLF_HALO_DOWN : 0) | (p->filter[2] > 1 ? CLF_HALO_ACROSS : 0);
    for (int halos = 1; load != CLF_TC_FLAT && halos <= useful; halos++) {
        if (halos & ~useful)
            continue;
        consider(pass, load, halos, width, positions, &best);
        for (size_t i = 0; (halos & CLF_HALO_DOWN) && i < CLF_COUNT(widest); i++) {
            if (widest[i] >= width)
                continue;
            int64_t even = clf_ceil_div(width, clf_ceil_div(width, widest[i]));
            int64_t tried = 0;
            for (size_t j = 0; j < CLF_COUNT(multiples); j++) {
                int64_t strip = clf_round_up(even, multiples[j]);
                if (strip != tried)
                    consider(pass, load, halos, strip, positions, &best);
                tried = strip;
            }
        }
    }
    return best;
}

/* Tensor cores round sums towards zero, which costs about 1e-7 a step. Split float32 avoids that by
 * other means. */
static bool stays_accurate(const clf_problem *p, const clf_tiling *t, int splits) {
    enum { MOST_STEPS = 4096 };
    int64_t taps_of_slab = clf_ceil_div(t->taps, clf_volume(t->classes));
    return clf_tc_math_of(p) == CLF_TC_SPLIT ||
           (double)clf_ceil_div(t->slabs, splits) * (double)taps_of_slab <= MOST_STEPS;
}

static void offer_splits(const clf_gpu *gpu, bool hopper, const clf_pass *pass, const shape *s,
                         clf_candidate candidate, clf_candidates *candidates) {
    const clf_problem *p = &pass->forward;
    int32_t *value = candidate.config.value;
    int64_t tiles = p->groups * clf_ceil_div(s->tiling.positions, value[CLF_FORWARD_POSITIONS]) *
                    clf_ceil_div(p->out_channels, value[CLF_FORWARD_CHANNELS]);
    int offered = 0;
    for (int splits = (int)clf_min(hopper ? CLF_TC_MOST_SPLITS : 1, s->tiling.slabs); splits > 0;
         splits--) {
        bool shortens = clf_ceil_div(s->tiling.slabs, splits) <
                        clf_ceil_div(s->tiling.slabs, clf_max(splits - 1, 1));
        bool fills =
            tiles * splits <= clf_forward_resident_blocks(gpu, splits) * (splits == 2 ? 3 : 1);
        value[CLF_FORWARD_SPLITS] = splits;
        clf_forward_memory memory;
        if (tiles > CLF_TC_LARGEST_COUNT || (splits > 1 && (!shortens || !fills || offered == 2)) ||
            !stays_accurate(p, &s->tiling, splits) ||
            !clf_forward_memory_of(gpu, hopper, pass, &s->tiling, s->slots, &candidate.config,
                                   &memory))
            continue;
        candidate.seconds = clf_forward_seconds(gpu, hopper, pass, &s->tiling, s->slots,
                                                memory.staging_batch, &candidate.config);
        clf_offer(candidates, candidate);
        offered++;
    }
}

static void offer_shape(const clf_gpu *gpu, bool hopper, const clf_pass *pass, const shape *s,
                        int positions, bool unfolds, clf_candidates *candidates) {
    const clf_problem *p = &pass->forward;
    clf_weight_rows rows;
    bool packs =
        p->packed || pass->phases.order.length || !clf_raw_weight_rows(p, &s->tiling, &rows);
    double packed_bytes = packs ? clf_packed_weight_bytes(p, &s->tiling) : 0;
    double workspace =
        (p->packed ? 0 : packed_bytes) + (unfolds ? clf_unfolded_bytes(p, &s->tiling) : 0);
    if (packed_bytes / 16 > CLF_TC_LARGEST_COUNT || (unfolds && !clf_may_unfold(p, workspace)))
        return;
    for (const tile *t = all_tiles; t < all_tiles + CLF_COUNT(all_tiles); t++) {
        if (t->hopper != hopper || t->positions != positions ||
            (t->large && clf_tc_math_of(p) == CLF_TC_SPLIT) ||
            t->channels >= 2 * clf_max(p->out_channels, 32))
            continue;
        clf_candidate candidate = {.config = {{positions, t->channels, 1, s->tiling.load, s->halos,
                                               (int32_t)s->tiling.strip_width, packs, unfolds}},
                                   .workspace_bytes = (size_t)workspace,
                                   .packed_bytes = p->packed ? (size_t)packed_bytes : 0};
        offer_splits(gpu, hopper, pass, s, candidate, candidates);
    }
}

/* Unfolding gathers once what each tile of channels would gather again. It pays where no halo would
 * have saved loads, or where it lets large raw weights be read as they are. */
static bool is_worth_unfolding(const clf_problem *p, const shape *s) {
    bool is_flat = s->tiling.load == CLF_TC_FLAT;
    return clf_gathers(&s->tiling) && s->halos == 0 && p->out_channels > 128 &&
           (!is_flat || s->tiling.positions < 2 * p->out_channels || p->in_channels < 32);
}

const char *clf_forward_offer(const clf_gpu *gpu, bool hopper, const clf_problem *problem,
                              clf_candidates *candidates) {
    clf_pass pass;
    const clf_problem *p = &pass.forward;
    const char *obstacle = clf_pass_of(problem, &pass);
    if (!obstacle)
        obstacle = clf_why_not_tensor_cores(gpu, p);
    if (obstacle)
        return obstacle;
    clf_tc_load loads[3] = {clf_best_load(p, hopper, true)};
    size_t count = 1;
    if (clf_can_flatten(p))
        loads[count++] = CLF_TC_FLAT;
    if (hopper && loads[0] == CLF_TC_COPY)
        loads[count++] = CLF_TC_TMA_ROWS;
    if (loads[0] == CLF_TC_GATHER && clf_word_load(p) != CLF_TC_GATHER)
        loads[count++] = clf_word_load(p);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        for (int positions = 128; positions <= 256; positions *= 2) {
            shape s = best_shape(&pass, hopper, loads[i], positions,
                                 clf_forward_most_slots(gpu, p, positions));
            if (s.cost == 0 || (positions > 128 && s.tiling.positions <= positions / 2))
                continue;
            offer_shape(gpu, hopper, &pass, &s, positions, false, candidates);
            if (hopper && is_worth_unfolding(p, &s))
                offer_shape(gpu, hopper, &pass, &s, positions, true, candidates);
            found = true;
        }
    }
    return found ? NULL : "the output has more than 2^31 pixels";
}
