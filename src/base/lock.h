/* Mutual exclusion and one-time set-up. */
#pragma once

#include "base/threads.h"

typedef pthread_mutex_t clf_lock;
static inline void clf_lock_init(clf_lock *lock) { pthread_mutex_init(lock, NULL); }
static inline void clf_lock_destroy(clf_lock *lock) { pthread_mutex_destroy(lock); }
static inline void clf_lock_acquire(clf_lock *lock) { pthread_mutex_lock(lock); }
static inline void clf_lock_release(clf_lock *lock) { pthread_mutex_unlock(lock); }

typedef pthread_once_t clf_once;
#define CLF_ONCE_INIT PTHREAD_ONCE_INIT
static inline void clf_call_once(clf_once *once, void (*set_up)(void)) {
    pthread_once(once, set_up);
}

/* Process-wide critical sections that a forked child always finds free. They nest in this order.
 * A fork waits for all but the first, so what those guard reaches the child whole. */
typedef enum clf_section {
    CLF_SECTION_MEASURING,
    CLF_SECTION_RECORDS,
    CLF_SECTION_PLANS,
    CLF_SECTION_WARNINGS,
    CLF_SECTIONS
} clf_section;

void clf_enter(clf_section section);
void clf_leave(clf_section section);
