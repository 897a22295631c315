/* The plan cache, and the one-call run that leans on it. */
#include "base/random.h"
#include "planning.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static clf_status plan_width(mock_device *mock, int64_t width) {
    clf_conv_desc conv = {.size = sizeof conv,
                          .batch = 1,
                          .in_channels = 1,
                          .out_channels = 1,
                          .input = {1, width},
                          .filter = {1, 1}};
    clf_plan *plan;
    clf_status status = clf_plan_create(&mock->device, &conv, NULL, &plan);
    if (status == CLF_OK && plan->problem.in[2] != width)
        status = CLF_DEVICE_ERROR;
    clf_plan_destroy(plan);
    return status;
}

TEST(equal_requests_share_a_plan_and_others_do_not) {
    mock_device *mock = mock_open(mock_upset);
    clf_device *device = &mock->device;
    clf_plan *plans[] = {
        plan_for(device, MOCK_PROBLEM, NULL),
        plan_for(device, MOCK_PROBLEM ",bwd-data", NULL),
        plan_for(device, MOCK_PROBLEM ",transposed", NULL),
        plan_for(device, MOCK_PROBLEM ",transposed,bwd-data", NULL),
        plan_for(device, MOCK_PROBLEM ",alpha=2", NULL),
        plan_for(device, MOCK_PROBLEM, OPTIONS(.flags = CLF_PLAN_PACKED_WEIGHTS)),
        plan_for(device, MOCK_PROBLEM, OPTIONS(.flags = CLF_PLAN_LIMIT_WORKSPACE)),
        plan_for(device, MOCK_PROBLEM, OPTIONS(.solvers = "beta")),
        plan_for(device, MOCK_PROBLEM, OPTIONS(.find = CLF_FIND_ESTIMATE)),
    };
    assert_int_equal(mock->built, 8);
    assert_ptr_equal(plans[0], plans[8]);
    for (int i = 0; i < 9; i++)
        clf_plan_destroy(plans[i]);
    clf_device_close(device);
}

TEST(the_cache_is_bounded_and_keeps_what_is_in_use) {
    setenv("CLIFFLESS_PLAN_CACHE", "10", 1);
    mock_device *mock = mock_open(mock_upset);
    clf_plan *held = plan_for(&mock->device, MOCK_PROBLEM, NULL);
    for (int width = 2; width < 1000; width++) {
        assert_ok(plan_width(mock, 1));
        assert_ok(plan_width(mock, width));
    }
    assert_int_equal(mock->built, 1000);
    assert_int_equal(mock->built - mock->destroyed, 11);
    assert_int_equal(clf_plan_workspace_size(held), 1000 + CLF_WORKSPACE_ALIGNMENT);
    clf_plan_destroy(held);
    assert_int_equal(mock->built - mock->destroyed, 10);
    clf_device_close(&mock->device);
    setenv("CLIFFLESS_PLAN_CACHE", "many", 1);
    assert_null(mock_open(mock_upset));
    assert_mentions(clf_last_error(), "CLIFFLESS_PLAN_CACHE");
}

TEST(tuning_replaces_a_cached_estimate) {
    mock_device *mock = mock_open(mock_upset);
    assert_choice(mock, MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
    assert_choice(mock, MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_choice(mock, MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);
    clf_device_close(&mock->device);
}

static atomic_bool stop;
static atomic_int failures;

static void *keep_planning(void *mock) {
    clf_random random = {(uintptr_t)&random};
    for (int i = 0; i < 2000 || !stop; i++)
        failures += plan_width(mock, clf_random_between(&random, 1, 12)) != CLF_OK;
    return NULL;
}

static void start_threads(pthread_t threads[3], mock_device *mock) {
    stop = false;
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_planning, mock), 0);
}

static void stop_threads(pthread_t threads[3]) {
    stop = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
}

TEST(threads_share_a_cache_that_keeps_evicting) {
    setenv("CLIFFLESS_PLAN_CACHE", "8", 1);
    mock_device *mock = mock_open(mock_upset);
    pthread_t threads[3];
    start_threads(threads, mock);
    stop_threads(threads);
    assert_int_equal(mock->built - mock->destroyed, 8);
    clf_device_close(&mock->device);
}

/* Every plan is cached first, since a sanitizer's allocator does not survive a fork in mid-call. */
TEST(a_child_forked_amid_planning_can_plan) {
    mock_device *mock = mock_open(mock_upset);
    for (int width = 1; width <= 12; width++)
        assert_ok(plan_width(mock, width));
    pthread_t threads[3];
    start_threads(threads, mock);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(plan_width(mock, 5));
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        failures += status != 0;
    }
    stop_threads(threads);
    clf_device_close(&mock->device);
}

typedef struct lender {
    size_t room;
    int refusals, loans;
} lender;

static void *lend(void *data, size_t bytes, void *stream) {
    lender *from = data;
    (void)stream;
    ++*(bytes > from->room ? &from->refusals : &from->loans);
    return bytes > from->room ? NULL : malloc(bytes);
}

static void take_back(void *data, void *buffer, void *stream) {
    (void)stream;
    ((lender *)data)->loans--;
    free(buffer);
}

static clf_status run_once(mock_device *mock, const clf_plan_options *options, lender *from) {
    static float x[1024] = {3};
    static float w[16] = {5};
    float y[1024] = {0};
    clf_conv_desc conv = parsed(MOCK_PROBLEM);
    clf_run_args args = {.size = sizeof args, .x = x, .w = w, .out = y};
    clf_allocator allocator = {sizeof allocator, lend, take_back, from};
    clf_status status =
        clf_conv_run(&mock->device, &conv, options, &args, from ? &allocator : NULL);
    assert_true(y[0] == (status == CLF_OK ? 15 : 0));
    assert_true(!from || from->loans == 0);
    return status;
}

static const mock_candidate by_workspace[] = {{.estimate = 1, .workspace = 9000},
                                              {.estimate = 2, .workspace = 5000},
                                              {.estimate = 3, .workspace = 1000},
                                              {.estimate = 4}};

TEST(one_call_moves_to_a_plan_that_fits_and_comes_back) {
    mock_device *mock = mock_open(by_workspace);
    lender from = {.room = 2000};
    assert_ok(run_once(mock, NULL, &from));
    assert_int_equal(from.refusals, 2);
    assert_ok(run_once(mock, NULL, &from));
    assert_int_equal(from.refusals, 2);
    for (int i = 2; i < 200; i++)
        assert_ok(run_once(mock, NULL, &from));
    assert_int_equal(mock->candidate[2].runs, 200);
    assert_in_range(from.refusals, 4, 24);
    assert_int_equal(mock->built, 3);

    from.room = 0;
    assert_ok(run_once(mock, NULL, &from));
    assert_int_equal(mock->candidate[3].runs, 1);

    from.room = SIZE_MAX;
    for (int i = 0; i < 40; i++)
        assert_ok(run_once(mock, NULL, &from));
    assert_true(mock->candidate[0].runs >= 8);
    clf_device_close(&mock->device);
}

TEST(one_call_falls_back_on_the_devices_allocator_too) {
    mock_device *mock = mock_open(by_workspace);
    mock->largest_allocation = 6000;
    assert_ok(run_once(mock, NULL, NULL));
    assert_int_equal(mock->candidate[1].runs, 1);
    clf_device_close(&mock->device);
}

TEST(one_call_reports_a_shortage_when_reproducible) {
    mock_device *mock = mock_open(by_workspace);
    assert_refused(run_once(mock, OPTIONS(.find = CLF_FIND_REPRODUCIBLE), &(lender){.room = 6000}),
                   CLF_OUT_OF_MEMORY, "workspace of 9128 bytes");
    assert_refused(run_once(mock, OPTIONS(.flags = CLF_PLAN_PACKED_WEIGHTS), NULL),
                   CLF_INVALID_ARGUMENT, "packed weights");
    clf_device_close(&mock->device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(equal_requests_share_a_plan_and_others_do_not),
        planning_test(the_cache_is_bounded_and_keeps_what_is_in_use),
        planning_test(tuning_replaces_a_cached_estimate),
        planning_test(threads_share_a_cache_that_keeps_evicting),
        planning_test(a_child_forked_amid_planning_can_plan),
        planning_test(one_call_moves_to_a_plan_that_fits_and_comes_back),
        planning_test(one_call_falls_back_on_the_devices_allocator_too),
        planning_test(one_call_reports_a_shortage_when_reproducible),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
