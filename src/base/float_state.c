#include "base/float_state.h"

#if defined(__x86_64__)

#include <xmmintrin.h>

enum { INEXACT = 0x20, FLAGS = 0x3f };
enum { NO_TRAPS = 0x1f80, FLUSH_RESULTS = 0x8000, FLUSH_INPUTS_AND_RESULTS = 0x8040 };

bool clf_flushes_subnormals(void) { return _mm_getcsr() & FLUSH_RESULTS; }

clf_float_state clf_float_state_enter(bool flush_subnormals) {
    clf_float_state saved = {.control = _mm_getcsr()};
    unsigned wanted = NO_TRAPS | (flush_subnormals ? FLUSH_INPUTS_AND_RESULTS : 0);
    if ((saved.control & ~FLAGS) != wanted) /* a change takes as long as a tiny product */
        _mm_setcsr(wanted);
    return saved;
}

/* Most callers have had an inexact result before, and then nothing has changed. Reading the flags
 * just after one has been raised is very slow on Intel's cores. */
void clf_float_state_restore(clf_float_state saved) {
    if (!(saved.control & INEXACT) || _mm_getcsr() != saved.control)
        _mm_setcsr((unsigned)saved.control);
}

#elif defined(__aarch64__)

enum { FLUSH_TO_ZERO = 1 << 24 };

bool clf_flushes_subnormals(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control & FLUSH_TO_ZERO;
}

clf_float_state clf_float_state_enter(bool flush_subnormals) {
    clf_float_state saved;
    uint64_t control = flush_subnormals ? FLUSH_TO_ZERO : 0;
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(saved.control), "=r"(saved.status));
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
    return saved;
}

void clf_float_state_restore(clf_float_state saved) {
    __asm__ volatile("msr fpcr, %0\n\tmsr fpsr, %1"
                     :
                     : "r"(saved.control), "r"(saved.status)
                     : "memory");
}

#else /* fenv.h needs libm, so other processors run in the caller's state. */

bool clf_flushes_subnormals(void) { return false; }

clf_float_state clf_float_state_enter(bool flush_subnormals) {
    (void)flush_subnormals;
    return (clf_float_state){0, 0};
}

void clf_float_state_restore(clf_float_state saved) { (void)saved; }

#endif
