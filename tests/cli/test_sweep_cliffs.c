/* Real timings cannot be relied on to have a cliff, so these are made up. */
#include "sweep.h"
#include "testing.h"

#include <stdlib.h>

enum { STEPS = 3 };

static sweep timed_sweep(const char *vary, const double *ms) {
    clf_conv_desc conv = {.size = sizeof conv};
    assert_ok(clf_conv_parse("n1,c8,8x8,k8,f3,p1", &conv));
    sweep series = {0};
    assert_true(sweep_plan(&series, &conv, vary));
    assert_int_equal(series.count, STEPS);
    for (size_t i = 0; i < STEPS; i++) {
        double flops;
        assert_ok(clf_conv_flops(&series.steps[i].conv, &flops));
        series.steps[i].result = (measurement){.ms = ms[i], .gflops = flops / ms[i] / 1e6};
    }
    return series;
}

static void expect_cliff(const char *vary, const double *ms, size_t step, const char *words) {
    sweep series = timed_sweep(vary, ms);
    assert_int_equal(sweep_mark_cliffs(&series), *words != '\0');
    assert_string_equal(series.steps[step].cliff, words);
    free(series.steps);
}

TEST(steady_growth_is_no_cliff) { expect_cliff("batch=1..3", (double[]){1.2, 1, 2}, 0, ""); }

TEST(a_smaller_problem_must_not_take_longer) {
    expect_cliff("batch=1..3", (double[]){154, 3, 4}, 0, "51.33x the time of batch 2");
}

TEST(one_more_must_not_cost_much_more_per_operation) {
    expect_cliff("batch=1..3", (double[]){1, 2, 6}, 2, "2.00x the time per operation of batch 2");
}

TEST(more_groups_must_not_take_longer) {
    expect_cliff("groups=1,2,4", (double[]){4, 3, 9}, 2, "3.00x the time of groups 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_growth_is_no_cliff),
        cmocka_unit_test(a_smaller_problem_must_not_take_longer),
        cmocka_unit_test(one_more_must_not_cost_much_more_per_operation),
        cmocka_unit_test(more_groups_must_not_take_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
