#include "cmocka.h"

#include <stdarg.h>
#include <stdlib.h>

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED at %s:%d: ", file, line);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void require_between(const char *file, int line, long long value, long long low, long long high) {
    if (value < low || value > high)
        fail_at(file, line, "%lld is not from %lld to %lld", value, low, high);
}

void require_equal(const char *file, int line, long long actual, long long expected) {
    if (actual != expected)
        fail_at(file, line, "%lld is not %lld", actual, expected);
}

void require_same_text(const char *file, int line, const char *actual, const char *expected) {
    if (strcmp(actual, expected) != 0)
        fail_at(file, line, "\"%s\" is not \"%s\"", actual, expected);
}

int run_tests(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **),
              int (*tear_down)(void **)) {
    void *shared = NULL;
    assert_true(!set_up || set_up(&shared) == 0);
    for (const struct CMUnitTest *test = tests; test < tests + count; test++) {
        void *state = shared;
        puts(test->name);
        fflush(stdout);
        assert_true(!test->set_up || test->set_up(&state) == 0);
        test->run(&state);
        assert_true(!test->tear_down || test->tear_down(&state) == 0);
    }
    assert_true(!tear_down || tear_down(&shared) == 0);
    printf("%zu tests passed\n", count);
    return 0;
}
