/* How a group or batch norm is divided among launches, blocks and threads. The words are those of
 * kernels/norm_parameters.h. */
#pragma once

#include "gpu/portable/norm/formula.h"

enum { CLF_NORM_MOST_LAUNCHES = 3 };

/* A piece is a multiple of this many values, so that pieces do not share cache lines. */
enum { CLF_NORM_PIECE_UNIT = 64 };

/* A solver's configuration. */
enum { CLF_NORM_TILE, CLF_NORM_BUNDLES, CLF_NORM_PIECES, CLF_NORM_LAUNCHES, CLF_NORM_FLAT };

typedef struct clf_norm_sizes {
    int64_t images, channels, members, runs, run_length;
    int64_t pack; /* its elements; 1 if the sizes allow no packs */
    bool channels_last, backward, inference, is_flat;
    bool sums;       /* there is a first pass */
    bool applies;    /* there is a second */
    bool has_output; /* else that only records the statistics */
    bool gradients;  /* dw or dbias is written */
} clf_norm_sizes;

clf_norm_sizes clf_norm_sizes_of(const clf_problem *problem, bool is_flat);

typedef struct clf_norm_launch {
    unsigned steps;
    int64_t images, tile, bundles, pieces; /* its grid */
    int64_t parts;                         /* that it finds or leaves in the workspace */
} clf_norm_launch;

/* What stands in for a tile when the tensors turn out not to be aligned for packs. */
static inline int64_t clf_norm_scalar_tile(const clf_norm_sizes *sizes, int64_t tile) {
    return tile > CLF_NORM_THREADS ? CLF_NORM_THREADS / sizes->members * sizes->members : tile;
}

/* Returns how many there are. */
int clf_norm_launches(const clf_norm_sizes *sizes, clf_config config,
                      clf_norm_launch launches[CLF_NORM_MOST_LAUNCHES]);

/* A block of one launch, with packs of some size. */
typedef struct clf_norm_block {
    int64_t count; /* in the launch */
    int64_t lanes, depth;
    int64_t bundle_runs, piece_length, slots;
    int64_t sets; /* the most that a tile touches */
    /* What a team of threads merges for one set, and for one channel. */
    int64_t set_entries, channel_entries;
} clf_norm_block;

clf_norm_block clf_norm_block_of(const clf_norm_sizes *sizes, const clf_norm_launch *launch,
                                 int64_t pack);

/* The threads that merge `entries` sums, in each of `teams`. */
int64_t clf_norm_team_size(int64_t teams, int64_t entries);

size_t clf_norm_partial_bytes(const clf_norm_sizes *sizes, clf_config config);

double clf_norm_seconds(const clf_gpu *gpu, const clf_problem *problem, const clf_norm_sizes *sizes,
                        clf_config config);

/* The blocks that a multiprocessor holds, as the kernel asks of its compiler. */
static inline int clf_norm_resident(const clf_norm_sizes *sizes) {
    return CLF_NORM_RESIDENT(sizes->channels_last, sizes->backward, sizes->pack);
}
