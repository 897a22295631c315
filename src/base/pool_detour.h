/* In a virtual machine Linux often wakes a thread on its waker's processor while others idle, and
 * the two then take turns there for many milliseconds. A detour bars the calling thread from one
 * processor until it ends. Other systems take none. */
#pragma once

#include "base/threads.h"

#include <stdbool.h>

#ifdef __linux__

typedef struct clf_detour {
    bool taken;
    cpu_set_t allowed, narrowed;
} clf_detour;

/* -1 if it is not known. */
static inline int clf_current_processor(void) { return sched_getcpu(); }

/* Does nothing unless `needed` processors are allowed besides that one. */
static inline void clf_detour_begin(clf_detour *d, int processor, int needed) {
    d->taken = processor >= 0 && processor < CPU_SETSIZE &&
               sched_getaffinity(0, sizeof d->allowed, &d->allowed) == 0 &&
               CPU_COUNT(&d->allowed) > needed;
    if (!d->taken)
        return;
    d->narrowed = d->allowed;
    CPU_CLR(processor, &d->narrowed);
    d->taken = sched_setaffinity(0, sizeof d->narrowed, &d->narrowed) == 0;
}

/* A mask that someone else has set meanwhile stays. */
static inline void clf_detour_end(const clf_detour *d) {
    cpu_set_t now;
    if (d->taken && sched_getaffinity(0, sizeof now, &now) == 0 && CPU_EQUAL(&now, &d->narrowed))
        sched_setaffinity(0, sizeof d->allowed, &d->allowed);
}

#else

typedef bool clf_detour;

static inline int clf_current_processor(void) { return -1; }

static inline void clf_detour_begin(clf_detour *d, int processor, int needed) {
    (void)processor;
    (void)needed;
    *d = false;
}

static inline void clf_detour_end(const clf_detour *d) { (void)d; }

#endif
