#include "base/lock.h"

static clf_lock sections[CLF_SECTIONS];

static void before_fork(void) {
    for (int i = CLF_SECTION_MEASURING + 1; i < CLF_SECTIONS; i++)
        clf_lock_acquire(&sections[i]);
}

static void after_fork(void) {
    for (int i = CLF_SECTIONS - 1; i > CLF_SECTION_MEASURING; i--)
        clf_lock_release(&sections[i]);
}

static void after_fork_in_child(void) {
    after_fork();
    clf_lock_init(&sections[CLF_SECTION_MEASURING]);
}

static void set_up(void) {
    for (int i = 0; i < CLF_SECTIONS; i++)
        clf_lock_init(&sections[i]);
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void clf_enter(clf_section section) {
    static clf_once once = CLF_ONCE_INIT;
    clf_call_once(&once, set_up);
    clf_lock_acquire(&sections[section]);
}

void clf_leave(clf_section section) { clf_lock_release(&sections[section]); }
