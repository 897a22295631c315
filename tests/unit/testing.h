/* cmocka, with the headers that it needs first, and assertions about statuses. */
#pragma once

#include "cliffless.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != CLF_OK)                                                                      \
            fail_msg("%s failed: %s", #call, clf_last_error());                                    \
    } while (0)

/* The call must fail with `status`, and its message must hold `words`. */
#define assert_refused(call, status, words)                                                        \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (!strstr(clf_last_error(), words))                                                      \
            fail_msg("\"%s\" does not mention \"%s\"", clf_last_error(), words);                   \
    } while (0)
