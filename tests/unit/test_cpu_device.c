/* What the CPU back end promises beyond right sums. */
#include "base/arithmetic.h"
#include "base/float_state.h"
#include "core/describe.h"
#include "core/solver.h"
#include "cpu/depthwise/depthwise.h"
#include "testing.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static clf_device *open_cpu(clf_device_desc desc) {
    clf_device *device = NULL;
    desc.size = sizeof desc;
    desc.name = "cpu";
    assert_ok(clf_device_open(&desc, &device));
    return device;
}

static clf_conv_desc parse(const char *text) {
    clf_conv_desc conv = {.size = sizeof conv};
    assert_ok(clf_conv_parse(text, &conv));
    return conv;
}

static clf_plan *plan_for(clf_device *device, const char *text, uint32_t flags) {
    clf_conv_desc conv = parse(text);
    clf_plan *plan = NULL;
    assert_ok(clf_plan_create(device, &conv,
                              &(clf_plan_options){.size = sizeof(clf_plan_options), .flags = flags},
                              &plan));
    return plan;
}

/* `text` has one channel and one tap. */
static void scale(const char *text, const float *x, float weight, float *y) {
    clf_device *device = open_cpu((clf_device_desc){0});
    clf_plan *plan = plan_for(device, text, CLF_PLAN_LIMIT_WORKSPACE);
    clf_run_args args = {.size = sizeof args, .x = x, .w = &weight};
    args.out = y;
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    clf_status status = clf_plan_run(plan, &args);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    volatile float tiny = FLT_MIN;
    volatile float rounded_up = 1 + tiny;
    fesetround(FE_TONEAREST);
    assert_ok(status);
    assert_int_equal(raised, 0);
    assert_true(rounded_up > 1);
    clf_plan_destroy(plan);
    clf_device_close(device);
}

TEST(subnormals_count) {
    float y;
    scale("n1,c1,1,k1,f1,strict", &(float){2}, FLT_MIN / 8, &y);
    assert_true(y == FLT_MIN / 4);
    scale("n1,c1,1,k1,f1", &(float){2}, FLT_MIN / 8, &y);
    assert_true(y == FLT_MIN / 4);
}

TEST(flags_that_were_raised_stay_and_no_others_join_them) {
    clf_device *device = open_cpu((clf_device_desc){0});
    clf_gemm_desc gemm = {.size = sizeof gemm, .m = 1, .n = 1, .k = 1};
    static const float huge = FLT_MAX;
    volatile float third = 1;
    float product;
    feclearexcept(FE_ALL_EXCEPT);
    third /= 3;
    clf_status status = clf_gemm_run(device, &gemm, &huge, &huge, &product, NULL);
    int raised = fetestexcept(FE_ALL_EXCEPT);
    assert_ok(status);
    assert_true(product > FLT_MAX && third < 1);
    assert_int_equal(raised, FE_INEXACT);
    clf_device_close(device);
}

TEST(the_callers_flush_to_zero_is_followed) {
    float y;
    clf_float_state saved = clf_float_state_enter(true);
    bool can_flush = clf_flushes_subnormals();
    scale("n1,c1,1,k1,f1", &(float){2}, FLT_MIN / 8, &y);
    clf_float_state_restore(saved);
    assert_true(y == (can_flush ? 0 : FLT_MIN / 4));
}

TEST(rounding_is_to_nearest_whatever_the_callers_mode) {
    float y;
    scale("n1,c1,1,k1,f1", &(float){1 + FLT_EPSILON}, 1 + FLT_EPSILON, &y);
    assert_true(y == 1 + 2 * FLT_EPSILON);
}

TEST(activations_are_accurate_in_their_tails) {
    enum { COUNT = 201 };
    float x[COUNT], silu[COUNT], gelu[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = 0.1F * (float)(i - 100);
    scale("n1,c1,201,k1,f1,silu", x, 1, silu);
    scale("n1,c1,201,k1,f1,gelu", x, 1, gelu);
    for (int i = 0; i < COUNT; i++) {
        double value = x[i];
        assert_true(fabs(silu[i] - value / (1 + exp(-value))) <= 1e-6 * fabsf(silu[i]));
        assert_true(fabs(gelu[i] - value * erfc(-value / sqrt(2)) / 2) <= 6e-6 * fabsf(gelu[i]));
    }
}

static void *runs_correctly(void *plan) {
    clf_trial trial = {.size = sizeof trial, .time_budget = 1e-6};
    return clf_plan_try(plan, &trial) == CLF_OK && trial.error <= trial.error_bound ? plan : NULL;
}

static void run_backwards(void *calls, int32_t count, void (*task)(void *, int32_t), void *data) {
    ++*(int *)calls;
    while (count > 0)
        task(data, --count);
}

TEST(the_callers_parallel_for_replaces_the_pool) {
    int calls = 0;
    clf_device *device = open_cpu((clf_device_desc){
        .threads = 70, .parallel_for = run_backwards, .parallel_for_data = &calls});
    clf_plan *tiny = plan_for(device, "n1,c4,4x4,k4,f1", 0);
    clf_plan *large = plan_for(device, "n2,c32,40x40,k48,f3,p1", 0);
    assert_non_null(runs_correctly(tiny));
    assert_int_equal(calls, 0);
    assert_non_null(runs_correctly(large));
    assert_true(calls > 0);
    clf_plan_destroy(tiny);
    clf_plan_destroy(large);
    clf_device_close(device);
}

TEST(a_plan_without_workspace_runs_on_a_small_stack) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* Sanitizers enlarge frames. */
#endif
    clf_device *device = open_cpu((clf_device_desc){0});
    clf_plan *plan = plan_for(device, "n1,c96,20x20,k96,f3,p1,fp16", CLF_PLAN_LIMIT_WORKSPACE);
    pthread_attr_t attributes;
    pthread_t thread;
    void *right;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    assert_int_equal(pthread_create(&thread, &attributes, runs_correctly, plan), 0);
    pthread_join(thread, &right);
    assert_non_null(right);
    clf_plan_destroy(plan);
    clf_device_close(device);
}

TEST(long_sums_keep_winograd_within_the_bound) {
    static const char *const problems[] = {"n1,c1500,24x24,k16,f3,p1,nhwc",
                                           "n1,c190,3x26x26,k32,f3",
                                           "n24,c16,90x90,k16,f3,p1,bwd-weights"};
    clf_device *device = open_cpu((clf_device_desc){0});
    for (size_t i = 0; i < CLF_COUNT(problems); i++) {
        clf_plan *plan = plan_for(device, problems[i], CLF_PLAN_PACKED_WEIGHTS);
        assert_non_null(runs_correctly(plan));
        clf_plan_destroy(plan);
    }
    clf_device_close(device);
}

TEST(workspace_is_bounded_whatever_the_size) {
    static const char *const problems[] = {
        "n64,c512,4096x4096,k512,f3,p1",  "n1,c2560,64x64,k2560,f3,p1",
        "n1,c64,2000000000,k64,f3,d4096", "n1,c3,24x1008x1792,k128,f3,p1",
        "n1,c8,900x900x900,k8,f64,s64",   "n1,c1,9000000,k1,f1000000"};
    static clf_candidates list;
    clf_device *device = open_cpu((clf_device_desc){.threads = 3});
    for (size_t i = 0; i < 3 * CLF_COUNT(problems); i++) {
        clf_conv_desc conv = parse(problems[i / 3]);
        conv.direction = (clf_direction)(i % 3);
        clf_problem problem;
        assert_ok(clf_problem_from_conv(&conv, &problem));
        clf_list_candidates(device, &problem, 0, &list);
        assert_true(list.count > 0);
        clf_list_candidates(device, &problem, SIZE_MAX, &list);
        for (int j = 0; j < list.count; j++)
            assert_true(list.item[j].workspace_bytes < 3 * (32 << 20) && list.item[j].seconds > 0);
    }
    clf_device_close(device);
}

TEST(large_packed_weights_grow_no_more_with_a_stride) {
    static const char *const layers[] = {"n64,c512,14x14,k512,f3,s2,p1,nhwc",
                                         "n8,c1024,56x56,k256,f3,s2,p1,nchw"};
    const size_t raw_bytes = sizeof(float) * 512 * 512 * 9;
    clf_device *device = open_cpu((clf_device_desc){.threads = 2});
    for (size_t i = 0; i < CLF_COUNT(layers); i++) {
        clf_plan *plan = plan_for(device, layers[i], CLF_PLAN_PACKED_WEIGHTS);
        assert_in_range(clf_plan_packed_size(plan), raw_bytes, 8 * raw_bytes);
        clf_plan_destroy(plan);
    }
    clf_device_close(device);
}

/* A block of part of each pixel makes a pass of its own over both tensors. */
TEST(a_depthwise_gradient_streams_whole_pixels) {
    clf_device *device = open_cpu((clf_device_desc){.threads = 2});
    for (int channels = 17; channels < 200; channels++) {
        char text[80];
        snprintf(text, sizeof text, "n4,c%d,128x128,k%d,f3,p1,g%d,nhwc,bwd-weights", channels,
                 channels, channels);
        clf_conv_desc conv = parse(text);
        clf_problem problem;
        assert_ok(clf_problem_from_conv(&conv, &problem));
        clf_depthwise plan;
        assert_true(
            clf_depthwise_init(&plan, clf_cpu_of(device), &problem, (clf_depthwise_choice){0}) > 0);
        assert_int_equal(plan.size[CLF_G], channels);
    }
    clf_device_close(device);
}

TEST(bad_settings_are_refused) {
    clf_device *device;
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu", .threads = 1 << 20};
    assert_refused(clf_device_open(&desc, &device), CLF_INVALID_ARGUMENT, "threads");
    desc.threads = 1;
    setenv("CLIFFLESS_ISA", "sse9", 1);
    assert_refused(clf_device_open(&desc, &device), CLF_INVALID_ARGUMENT, "CLIFFLESS_ISA");
    unsetenv("CLIFFLESS_ISA");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(subnormals_count),
        cmocka_unit_test(flags_that_were_raised_stay_and_no_others_join_them),
        cmocka_unit_test(the_callers_flush_to_zero_is_followed),
        cmocka_unit_test(rounding_is_to_nearest_whatever_the_callers_mode),
        cmocka_unit_test(activations_are_accurate_in_their_tails),
        cmocka_unit_test(the_callers_parallel_for_replaces_the_pool),
        cmocka_unit_test(a_plan_without_workspace_runs_on_a_small_stack),
        cmocka_unit_test(long_sums_keep_winograd_within_the_bound),
        cmocka_unit_test(workspace_is_bounded_whatever_the_size),
        cmocka_unit_test(large_packed_weights_grow_no_more_with_a_stride),
        cmocka_unit_test(a_depthwise_gradient_streams_whole_pixels),
        cmocka_unit_test(bad_settings_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
