/* Brings a box of a tensor into the level 2 cache, a few lines at a time and in the order of
 * memory. It is only a hint: the addresses need not exist. */
#pragma once

#include "cpu/shared/cache_line.h"

#include <stdint.h>

enum { CLF_FETCHED_DIMS = 5 };

typedef struct clf_extent {
    int64_t size, stride;
} clf_extent;

/* One of zeros has nothing to fetch. */
typedef struct clf_fetcher {
    int64_t pace; /* lines at a time */
    uintptr_t next, run;
    int64_t run_bytes;
    int dims;
    int64_t index[CLF_FETCHED_DIMS];
    clf_extent dim[CLF_FETCHED_DIMS]; /* in bytes */
} clf_fetcher;

/* For halves from `offset` on, to be fetched in so many `calls` of clf_fetch(). */
void clf_fetcher_start(clf_fetcher *fetcher, const uint16_t *tensor, int64_t offset,
                       const clf_extent *dim, int dims, int64_t calls);

static inline void clf_fetch(clf_fetcher *f) {
    uintptr_t next = f->next, end = f->run + (uintptr_t)f->run_bytes;
    for (int64_t left = f->pace; left > 0; left--) {
        __builtin_prefetch((const void *)next, 0, 2); // NOLINT(performance-no-int-to-ptr)
        next += LINE_BYTES;
        if (next < end)
            continue;
        int i = 0;
        for (; i < f->dims && ++f->index[i] == f->dim[i].size; i++) {
            f->index[i] = 0;
            f->run -= (uintptr_t)((f->dim[i].size - 1) * f->dim[i].stride);
        }
        if (i == f->dims) {
            f->pace = 0;
            return;
        }
        f->run += (uintptr_t)f->dim[i].stride;
        next = f->run & -(uintptr_t)LINE_BYTES;
        end = f->run + (uintptr_t)f->run_bytes;
    }
    f->next = next;
}
