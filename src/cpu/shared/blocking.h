/* Chooses block sizes for a nest of loops. It starts small, and keeps halving the number of blocks
 * along whichever loop lowers the estimate most. Large problems then trade size between loops. No
 * shape is special, so none is forgotten. */
#pragma once

#include "cpu/shared/nest.h"

typedef struct clf_blocking {
    const int64_t *total;
    int64_t unit[CLF_LOOPS];  /* sizes are multiples of this, or the total; 0 means 1 */
    int64_t least[CLF_LOOPS]; /* where to start, if that fits */
    /* Cycles, or a negative number if blocks of that size do not fit. Single units must fit. */
    double (*estimate)(void *data, const int64_t size[CLF_LOOPS]);
    void *data;
    int threads; /* among which the output loops' blocks are shared, or 0 */
} clf_blocking;

/* How full blocks are on average: along the output channels, counted in whole `lanes`; along the
 * other output loops; and along the sums. */
typedef struct clf_fill {
    double columns, rows, sums;
} clf_fill;

clf_fill clf_fill_of(const int64_t total[CLF_LOOPS], const int64_t size[CLF_LOOPS], int64_t lanes);

/* A mean block's time over a whole one's, if even an empty one takes the share `least`. */
static inline double clf_filled_share(clf_fill fill, double least) {
    return (1 - least) * fill.rows * fill.columns + least;
}

/* The last call of `estimate` is for the sizes chosen, and its result is returned. */
double clf_grow_blocks(const clf_blocking *blocking, int64_t size[CLF_LOOPS]);
