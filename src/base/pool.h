/* A pool of threads that spin briefly between jobs and then sleep. */
#pragma once

#include "cliffless.h"

typedef struct clf_pool clf_pool;

/* `threads` counts the caller. If the system refuses some threads, the rest do their work. */
clf_status clf_pool_create(int threads, clf_pool **pool);

/* NULL is allowed. */
void clf_pool_destroy(clf_pool *pool);

/* A clf_parallel_for. A caller that finds the pool busy runs its tasks itself, so it never waits
 * for another's job. In a forked child the first call starts new threads. */
void clf_pool_run(void *pool, int32_t count, void (*task)(void *data, int32_t index), void *data);
