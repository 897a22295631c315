/* Tiles go up in powers of two, from one pack of channels and from whole sets. Each is tried with
 * its channels whole, and cut into enough parts for some multiples of what the device holds. */
#include "gpu/portable/norm/offer.h"

#include "base/arithmetic.h"
#include "gpu/portable/cost.h"

enum { MOST_WAVES = 16 };

/* Fewer parts than this are not worth a launch to collapse them. */
enum { FEWEST_COLLAPSED = 8 };

typedef struct search {
    const clf_gpu *gpu;
    const clf_problem *problem;
    const clf_norm_sizes *sizes;
    clf_candidates *candidates;
} search;

static void offer_one(const search *at, clf_config config) {
    clf_offer(at->candidates,
              (clf_candidate){.config = config,
                              .seconds = clf_norm_seconds(at->gpu, at->problem, at->sizes, config),
                              .workspace_bytes = clf_norm_partial_bytes(at->sizes, config)});
}

static void offer_launches(const search *at, const clf_norm_launch *grid) {
    const clf_norm_sizes *s = at->sizes;
    int64_t parts = grid->bundles * grid->pieces;
    bool has_whole_sets = grid->tile % s->members == 0 || !s->applies;
    bool is_alone = parts == 1 && has_whole_sets && (s->images == 1 || !s->gradients);
    clf_config config = {{(int32_t)grid->tile, (int32_t)grid->bundles, (int32_t)grid->pieces,
                          is_alone || !s->sums ? 1 : 2, s->is_flat}};
    offer_one(at, config);
    config.value[CLF_NORM_LAUNCHES] = 3;
    if (s->sums && s->applies && !s->inference && parts >= FEWEST_COLLAPSED)
        offer_one(at, config);
}

/* At most `parts`, of which none is empty. */
static void cut(const clf_norm_sizes *s, int64_t parts, clf_norm_launch *grid) {
    int64_t pieces = clf_max(parts / s->runs, 1);
    int64_t piece = clf_round_up(clf_ceil_div(s->run_length, pieces), CLF_NORM_PIECE_UNIT);
    grid->bundles = clf_ceil_div(s->runs, clf_ceil_div(s->runs, parts));
    grid->pieces = clf_ceil_div(s->run_length, piece);
}

static void offer_tile(const search *at, int64_t tile) {
    const clf_norm_sizes *s = at->sizes;
    int64_t held = (int64_t)at->gpu->device.threads * clf_norm_resident(s);
    int64_t whole = s->images * clf_ceil_div(s->channels, tile);
    /* A thread adds its rounds up in order. */
    int64_t most_values = CLF_NORM_THREADS / clf_norm_scalar_tile(s, tile) * CLF_NORM_IN_FLIGHT(1) *
                          clf_longest_plain_sum(CLF_FLOAT32);
    int64_t fewest = clf_max(clf_ceil_div(s->runs * s->run_length, most_values), 1), tried = 0;
    for (int64_t quarters = 0; quarters <= 4 * MOST_WAVES; quarters += clf_max(quarters, 1)) {
        clf_norm_launch grid = {.images = s->images, .tile = tile};
        cut(s, clf_max(fewest, held * quarters / 4 / whole), &grid);
        if (tile > CLF_NORM_THREADS && grid.bundles > 1)
            return;
        if (grid.bundles * grid.pieces == tried)
            continue;
        tried = grid.bundles * grid.pieces;
        clf_norm_block b = clf_norm_block_of(s, &grid, s->pack);
        bool is_scattered = grid.pieces > 1 && tile > 1;
        if (is_scattered || (double)b.count > clf_most_blocks(at->gpu))
            continue;
        offer_launches(at, &grid);
        if (b.bundle_runs * b.slots <= CLF_NORM_IN_FLIGHT(s->pack) * b.depth / 2)
            return;
    }
}

void clf_offer_norm_divisions(const clf_gpu *gpu, const clf_problem *problem,
                              const clf_norm_sizes *s, clf_candidates *candidates) {
    search at = {gpu, problem, s, candidates};
    if (!s->sums && !s->applies) {
        offer_one(&at, (clf_config){{1, 1, 1, 1}});
        return;
    }
    int64_t unit = s->channels_last ? s->pack : 1;
    int64_t sets = unit / clf_gcd(unit, s->members) * s->members;
    if (s->is_flat && sets > CLF_NORM_THREADS && sets <= CLF_NORM_WIDEST_TILE(s->pack))
        offer_tile(&at, sets);
    bool is_offered[CLF_NORM_THREADS + 1] = {false};
    for (int64_t times = 1; times <= CLF_NORM_THREADS; times *= 2) {
        int64_t evenly = clf_ceil_div(s->channels, clf_ceil_div(s->channels, unit * times));
        int64_t tiles[] = {clf_round_up(evenly, unit), clf_min(sets * times, s->channels)};
        for (size_t i = 0; i < CLF_COUNT(tiles); i++) {
            if (tiles[i] > 0 && tiles[i] <= CLF_NORM_THREADS && !is_offered[tiles[i]]) {
                is_offered[tiles[i]] = true;
                offer_tile(&at, tiles[i]);
            }
        }
    }
}
