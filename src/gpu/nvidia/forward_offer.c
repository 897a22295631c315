/* Lists the tensor-core forward kernel's candidates: each tile, with the tiling that loads least,
 * whole and split over several blocks. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "gpu/nvidia/cost.h"
#include "gpu/nvidia/forward.h"
#include "gpu/nvidia/kernels/forward_tiles.h"

typedef struct tile {
    int positions, channels;
    const clf_tc_engine *engine;
    bool large, columns;
} tile;

#define WGMMA_SMALL(positions, channels) {positions, channels, .engine = &clf_wgmma_engine},
#define WGMMA_LARGE(positions, channels)                                                           \
    {positions, channels, .engine = &clf_wgmma_engine, .large = true},
#define WGMMA_COLUMNS(positions, channels)                                                         \
    {positions, channels, .engine = &clf_wgmma_engine, .columns = true},
#define MMA_SMALL(positions, channels) {positions, channels, .engine = &clf_mma_engine},
#define MMA_LARGE(positions, channels)                                                             \
    {positions, channels, .engine = &clf_mma_engine, .large = true},
/* clang-format off */
static const tile all_tiles[] = {
    CLF_WGMMA_SMALL_TILES(WGMMA_SMALL)
    CLF_WGMMA_LARGE_TILES(WGMMA_LARGE)
    CLF_WGMMA_COLUMN_TILES(WGMMA_COLUMNS)
    CLF_MMA_SMALL_TILES(MMA_SMALL)
    CLF_MMA_LARGE_TILES(MMA_LARGE)
};
/* clang-format on */

static const tile *find_tile(const clf_tc_engine *engine, int positions, int channels,
                             bool columns) {
    for (const tile *t = all_tiles; t < all_tiles + CLF_COUNT(all_tiles); t++)
        if (t->engine == engine && t->positions == positions && t->channels == channels &&
            t->columns == columns)
            return t;
    return NULL;
}

int clf_forward_variant(const clf_candidate *candidate) {
    const int32_t *value = candidate->config.value;
    const tile *t =
        find_tile(clf_forward_engine(candidate->solver), value[CLF_FORWARD_POSITIONS],
                  value[CLF_FORWARD_CHANNELS], value[CLF_FORWARD_WEIGHTS] == CLF_RAW_COLUMNS);
    bool has_helper = clf_uses(t->engine, CLF_CLUSTERS) ? value[CLF_FORWARD_UNFOLDS]
                                                        : value[CLF_FORWARD_SPLITS] > 1;
    return 2 * (int)(t - all_tiles) + has_helper;
}

typedef struct shape {
    clf_tc_tiling tiling;
    int halos;
    int64_t slots, most_slots;
    double cost; /* 0 until one is found */
    const clf_tc_engine *engine;
} shape;

static void consider(const clf_pass *pass, clf_tc_load load, int halos, int64_t width,
                     int positions, shape *best) {
    const clf_problem *p = &pass->forward;
    clf_tc_tiling t = clf_tc_tiling_of(p, load, halos, width);
    if (load == CLF_TC_TMA_ROWS && !clf_can_map_rows(p, &t))
        return;
    if (t.all_slots > CLF_TC_LARGEST_COUNT || t.slabs > CLF_TC_LARGEST_COUNT / CLF_TC_MOST_SPLITS)
        return;
    int64_t slots = clf_slab_slots(p, &t, positions);
    if (slots > best->most_slots)
        return;
    /* Weighs wasted positions against loading and narrow stores, for a middling tile. With
     * phases, such a tile skips half its taps. */
    double unit = clf_gathers(&t)
                      ? (50 + 30 * clf_lines_touched(p, &t)) * (double)clf_row_elements(p) / 32
                      : 40;
    double storing =
        30.0 / clf_best_store(pass, &t).run_bytes +
        (clf_uses(best->engine, CLF_TMA) && !clf_box_pixels(pass, &t, positions) ? 12 : 0);
    double cycles =
        5.0 * positions * (double)t.taps +
        unit * (double)(clf_ceil_div(slots, 32) * clf_volume(t.classes)) +
        storing * positions / (double)t.channel_blocks * (pass->phases.order.length ? 2 : 1);
    double cost = cycles * (double)clf_ceil_div(t.positions, positions);
    if (best->cost == 0 || cost < best->cost)
        *best = (shape){t, halos, slots, best->most_slots, cost, best->engine};
}

static void consider_strips(const clf_pass *pass, clf_tc_load load, int halos, int64_t widest,
                            int positions, shape *best) {
    static const int64_t multiples[] = {16, 8, 4, 1}; /* for wide boxes and stores */
    int64_t width = pass->forward.out[2];
    int64_t even = clf_even_size(width, widest);
    int64_t tried = width;
    for (size_t i = 0; i < CLF_COUNT(multiples); i++) {
        int64_t strip = clf_round_up(even, multiples[i]);
        if (strip != tried)
            consider(pass, load, halos, strip, positions, best);
        tried = strip;
    }
}

static shape best_shape(const clf_pass *pass, const clf_tc_engine *engine, clf_tc_load load,
                        int positions, int64_t room) {
    const clf_problem *p = &pass->forward;
    static const int64_t widest[] = {64, 48, 32, 24, 16, 8};
    shape best = {.most_slots = room, .engine = engine};
    int64_t width = p->out[2];
    int useful = (p->filter[1] > 1 ? CLF_HALO_DOWN : 0) | (p->filter[2] > 1 ? CLF_HALO_ACROSS : 0);
    /* Rows of phases do not join, so only a strip wider than the image may give them boxes. */
    bool widens = clf_uses(engine, CLF_TMA) && pass->phases.order.length && p->y.channel == 1 &&
                  (load == CLF_TC_COPY || load == CLF_TC_TMA_ROWS) && width % 8 != 0;
    for (int halos = 0; halos <= (load == CLF_TC_FLAT ? 0 : useful); halos++) {
        if (halos & ~useful)
            continue;
        consider(pass, load, halos, load == CLF_TC_PLANES ? clf_row_elements(p) : width, positions,
                 &best);
        if (widens)
            consider(pass, load, halos, clf_round_up(width, 8), positions, &best);
        for (size_t i = 0; (halos & CLF_HALO_DOWN) && i < CLF_COUNT(widest); i++)
            if (widest[i] < width)
                consider_strips(pass, load, halos, widest[i], positions, &best);
    }
    return best;
}

bool clf_forward_shape(clf_forward_work *work, clf_config *config) {
    int32_t *value = config->value;
    int positions = value[CLF_FORWARD_POSITIONS];
    shape s = best_shape(work->pass, work->engine, (clf_tc_load)value[CLF_FORWARD_LOAD], positions,
                         clf_forward_most_slots(work->gpu, &work->pass->forward, positions));
    work->tiling = s.tiling;
    work->slots = s.slots;
    value[CLF_FORWARD_HALOS] = s.halos;
    value[CLF_FORWARD_STRIP] = (int32_t)s.tiling.strip_width;
    return s.cost > 0 && (positions == 128 || s.tiling.positions > positions / 2);
}

bool clf_forward_stays_accurate(const clf_problem *p, const clf_tc_tiling *t, int splits) {
    int64_t taps_of_slab = clf_ceil_div(t->taps, clf_volume(t->classes));
    return (double)clf_ceil_div(t->slabs, splits) * (double)taps_of_slab <= clf_tc_most_steps(p);
}

/* What the candidates of one shape share. */
typedef struct listing {
    clf_forward_work work;
    clf_config config;
    bool has_rows, has_columns;
    clf_candidates *candidates;
} listing;

/* False if the candidate is impossible. */
static bool estimate(const clf_forward_work *work, clf_candidate *candidate) {
    clf_forward_part parts[CLF_FORWARD_MOST_PARTS];
    int count = clf_forward_parts_of(work, &candidate->config, parts);
    candidate->seconds = count ? clf_forward_seconds(work, parts, count) : 0;
    return count > 0;
}

static void offer_tail(const listing *l, const clf_candidate *plain, int64_t tiles) {
    enum { MOST_WAVES = 8 };
    int64_t wave = l->work.gpu->device.threads;
    if (!clf_uses(l->work.engine, CLF_CLUSTERS) || l->work.pass->phases.order.length ||
        tiles < wave || tiles > MOST_WAVES * wave || tiles % wave == 0 || tiles % wave > wave / 2)
        return;
    clf_candidate best = *plain, tailed = *plain;
    int widest = (int)clf_min(plain->config.value[CLF_FORWARD_CHANNELS],
                              clf_tc_math_of(&l->work.pass->forward) == CLF_TC_SPLIT ? 64 : 128);
    for (int channels = 64; channels <= widest; channels *= 2) {
        tailed.config.value[CLF_FORWARD_TAIL] = channels;
        if (estimate(&l->work, &tailed) && tailed.seconds < best.seconds)
            best = tailed;
    }
    if (best.seconds < plain->seconds)
        clf_offer(l->candidates, best);
}

static clf_weight_form form_of_weights(const listing *l, const int32_t *value) {
    if (l->has_rows)
        return CLF_RAW_ROWS;
    int channels = value[CLF_FORWARD_CHANNELS];
    bool reads_columns = l->has_columns &&
                         find_tile(l->work.engine, value[CLF_FORWARD_POSITIONS], channels, true) &&
                         clf_tiles_read_whole_taps(l->work.pass, &l->work.tiling, channels,
                                                   value[CLF_FORWARD_SPLITS]);
    return reads_columns ? CLF_RAW_COLUMNS : CLF_PACKED_ROWS;
}

/* False if the copies would be too large. */
static bool count_bytes(const clf_forward_work *work, clf_candidate *candidate) {
    const clf_problem *p = &work->pass->forward;
    const int32_t *value = candidate->config.value;
    double packed = value[CLF_FORWARD_WEIGHTS] == CLF_PACKED_ROWS
                        ? clf_packed_weight_bytes(p, &work->tiling)
                        : 0;
    double scratch = clf_forward_scratch_bytes(work, &candidate->config);
    /* A repair reads raw weights. */
    bool keeps_packed = p->packed && !clf_forward_repairs(work, &candidate->config);
    double workspace = (keeps_packed ? 0 : packed) + scratch;
    if (packed / 16 > CLF_TC_LARGEST_COUNT ||
        (scratch > 0 && !clf_is_modest_workspace(p, workspace)))
        return false;
    candidate->workspace_bytes = (size_t)workspace;
    candidate->packed_bytes = keeps_packed ? (size_t)packed : 0;
    return true;
}

static void offer_splits(const listing *l) {
    const clf_problem *p = &l->work.pass->forward;
    const clf_tc_tiling *t = &l->work.tiling;
    clf_candidate candidate = {.config = l->config};
    int32_t *value = candidate.config.value;
    int64_t tiles = p->groups * clf_ceil_div(t->positions, value[CLF_FORWARD_POSITIONS]) *
                    clf_ceil_div(p->out_channels, value[CLF_FORWARD_CHANNELS]);
    if (tiles > CLF_TC_LARGEST_COUNT)
        return;
    int offered = 0;
    for (int splits = (int)clf_min(CLF_TC_MOST_SPLITS, t->slabs); splits > 0; splits--) {
        /* The probes of check.c must split too, however small a share of a GPU this is. */
        int64_t resident = clf_max(clf_forward_resident_blocks(&l->work, splits), 4);
        bool is_needed = splits > 1 && !clf_forward_stays_accurate(p, t, splits - 1) &&
                         tiles * splits < INT32_MAX;
        if (splits > 1 && !is_needed &&
            (offered == 2 || tiles * splits > resident * (splits == 2 ? 3 : 1) ||
             clf_ceil_div(t->slabs, splits) == clf_ceil_div(t->slabs, splits - 1)))
            continue;
        value[CLF_FORWARD_SPLITS] = splits;
        value[CLF_FORWARD_WEIGHTS] = form_of_weights(l, value);
        if (!clf_forward_stays_accurate(p, t, splits) || !count_bytes(&l->work, &candidate) ||
            !estimate(&l->work, &candidate))
            continue;
        clf_offer(l->candidates, candidate);
        offered++;
        if (splits == 1)
            offer_tail(l, &candidate, tiles);
    }
}

static void offer_tiles(listing *l) {
    const clf_problem *p = &l->work.pass->forward;
    int32_t *value = l->config.value;
    for (const tile *t = all_tiles; t < all_tiles + CLF_COUNT(all_tiles); t++) {
        if (t->engine != l->work.engine || t->positions != value[CLF_FORWARD_POSITIONS] ||
            t->columns || (t->large && clf_tc_math_of(p) == CLF_TC_SPLIT) ||
            t->channels >= 2 * clf_max(p->out_channels, 32))
            continue;
        value[CLF_FORWARD_CHANNELS] = t->channels;
        offer_splits(l);
    }
}

/* Unfolding loads once what each tile of channels would load again. It pays where no halo would
 * have saved loads, where strides leave little to repeat, or where it lets large raw weights be
 * read as they are. */
static bool is_worth_im2col(const listing *l) {
    const clf_problem *p = &l->work.pass->forward;
    const clf_tc_tiling *t = &l->work.tiling;
    bool is_flat = t->load == CLF_TC_FLAT;
    return clf_is_unaligned(t) && t->load != CLF_TC_PLANES && !l->config.value[CLF_FORWARD_HALOS] &&
           p->out_channels > 128 &&
           (!is_flat || t->positions < 2 * p->out_channels || p->in_channels < 32 ||
            clf_volume(p->filter) < 3 * clf_volume(p->stride));
}

static void offer_shape(listing *l) {
    const clf_pass *pass = l->work.pass;
    clf_weight_stack stack;
    l->has_rows = clf_weight_stack_of(pass, &l->work.tiling, CLF_RAW_ROWS, &stack);
    l->has_columns = clf_weight_stack_of(pass, &l->work.tiling, CLF_RAW_COLUMNS, &stack);
    offer_tiles(l);
    if (clf_uses(l->work.engine, CLF_TMA) && is_worth_im2col(l)) {
        l->config.value[CLF_FORWARD_UNFOLDS] = true;
        offer_tiles(l);
    }
}

const char *clf_forward_offer(const clf_gpu *gpu, const clf_tc_engine *engine,
                              const clf_problem *problem, clf_candidates *candidates) {
    clf_pass pass;
    const clf_problem *p = &pass.forward;
    const char *obstacle = clf_why_not_engine(gpu, engine, problem);
    if (!obstacle)
        obstacle = clf_pass_of(problem, &pass);
    if (obstacle)
        return obstacle;
    if (clf_is_outdone(candidates, clf_forward_least_seconds(gpu, engine, &pass)))
        return NULL;
    bool has_tma = clf_uses(engine, CLF_TMA);
    clf_tc_load loads[3] = {clf_likeliest_load(p, has_tma, false)};
    size_t count = 1;
    if (clf_can_flatten(p))
        loads[count++] = CLF_TC_FLAT;
    clf_tc_load aligned = clf_best_load(p, has_tma, true);
    if (aligned == CLF_TC_PLANES)
        loads[0] = aligned;
    else if (aligned == CLF_TC_TMA_PIXELS && clf_pixels_split_sectors(p))
        loads[count++] = CLF_TC_COPY;
    else if (has_tma && aligned == CLF_TC_COPY)
        loads[count++] = CLF_TC_TMA_ROWS;
    else if (loads[0] == CLF_TC_GATHER && clf_word_load(p) != CLF_TC_GATHER)
        loads[count++] = clf_word_load(p);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        for (int positions = 128; positions <= 256; positions *= 2) {
            listing l = {{gpu, &pass, .engine = engine},
                         {{[CLF_FORWARD_POSITIONS] = positions, [CLF_FORWARD_LOAD] = loads[i]}},
                         .candidates = candidates};
            if (!clf_forward_shape(&l.work, &l.config))
                continue;
            offer_shape(&l);
            found = true;
        }
    }
    return found ? NULL : "the output has more than 2^31 pixels";
}
