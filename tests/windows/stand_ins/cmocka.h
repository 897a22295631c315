/* The part of cmocka that the suites use, since Debian has none for mingw-w64. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
    int (*set_up)(void **state), (*tear_down)(void **state);
};

/* clang-format off */
#define cmocka_unit_test_setup_teardown(test, set_up, tear_down) {#test, test, set_up, tear_down}
/* clang-format on */
#define cmocka_unit_test(test) cmocka_unit_test_setup_teardown(test, NULL, NULL)
#define cmocka_unit_test_setup(test, set_up) cmocka_unit_test_setup_teardown(test, set_up, NULL)
#define cmocka_run_group_tests(tests, set_up, tear_down)                                           \
    run_tests(tests, sizeof(tests) / sizeof *(tests), set_up, tear_down)

/* The first failure ends the program. */
int run_tests(const struct CMUnitTest *tests, size_t count, int (*set_up)(void **),
              int (*tear_down)(void **));

__attribute__((noreturn, format(__MINGW_PRINTF_FORMAT, 3, 4))) void
fail_at(const char *file, int line, const char *format, ...);
void require_between(const char *file, int line, long long value, long long low, long long high);
void require_equal(const char *file, int line, long long actual, long long expected);
void require_same_text(const char *file, int line, const char *actual, const char *expected);

#define fail_msg(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define assert_true(claim) ((claim) ? (void)0 : fail_msg("%s is false", #claim))
#define assert_false(claim) assert_true(!(claim))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_memory_equal(a, b, bytes) assert_true(memcmp(a, b, bytes) == 0)
#define assert_float_equal(a, b, margin) assert_true(fabsf((float)(a) - (float)(b)) <= (margin))
#define assert_int_equal(a, b) require_equal(__FILE__, __LINE__, (long long)(a), (long long)(b))
#define assert_int_not_equal(a, b) assert_true((long long)(a) != (long long)(b))
#define assert_in_range(value, low, high) require_between(__FILE__, __LINE__, value, low, high)
#define assert_string_equal(a, b) require_same_text(__FILE__, __LINE__, a, b)
