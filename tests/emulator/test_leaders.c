/* Solvers may spare themselves the estimates of outdone candidates, but never the leader's. */
#include "../conformance/draw.h"
#include "base/arithmetic.h"
#include "core/describe.h"
#include "core/solver.h"
#include "testing.h"

#include <stdlib.h>

/* The bounds are tightest on these, and random layers are seldom so deep. */
static const char *const near_peak[] = {"n8,c4096,64x64,k4096,f3,p1",
                                        "n8,c4096,64x64,k4096,f3,p1,fp16,nhwc",
                                        "n8,c4096,64x64,k4096,f3,p1,tf32,nhwc,bwd-data"};

static const clf_candidates *list_against(double rival_seconds, const clf_solver *solver,
                                          const clf_device *device, const clf_problem *problem) {
    static clf_candidates list;
    clf_clear_candidates(&list, SIZE_MAX);
    list.only_leader = true;
    clf_offer(&list, (clf_candidate){.seconds = rival_seconds});
    clf_ask_solver(solver, device, problem, &list);
    return &list;
}

/* Returns whether a perfect rival shortens the solver's list. */
static bool keeps_its_best(const clf_solver *solver, const clf_device *device,
                           const clf_problem *problem) {
    static clf_candidates all;
    clf_clear_candidates(&all, SIZE_MAX);
    clf_ask_solver(solver, device, problem, &all);
    if (all.count == 0)
        return false;
    double best = all.item->seconds;
    assert_true(list_against(1.001 * best, solver, device, problem)->item->seconds == best);
    return list_against(0, solver, device, problem)->count < all.count;
}

static void compare_lists(const char *card) {
    clf_device *device;
    setenv("CLIFFLESS_EMULATED_CARD", card, 1);
    assert_ok(
        clf_device_open(&(clf_device_desc){sizeof(clf_device_desc), .name = "cuda"}, &device));
    device->bytes_per_second = 1e15; /* so that memory does not hide a bound that is too high */
    clf_random random = {1};
    int shortened = 0;
    for (size_t i = 0; i < 3000; i++) {
        clf_conv_desc conv = {.size = sizeof conv};
        if (i < CLF_COUNT(near_peak))
            assert_ok(clf_conv_parse(near_peak[i], &conv));
        else
            conv = draw_conv(&random, 1e11);
        clf_problem problem;
        assert_ok(clf_problem_from_conv(&conv, &problem));
        for (const clf_solver *const *solver = device->solvers; *solver; solver++)
            shortened += keeps_its_best(*solver, device, &problem);
    }
    assert_true(shortened > 1000);
    clf_device_close(device);
}

TEST(the_leader_is_the_same_on_hopper) { compare_lists("sm_90"); }
TEST(the_leader_is_the_same_on_ampere) { compare_lists("sm_86"); }

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_leader_is_the_same_on_hopper),
                                       cmocka_unit_test(the_leader_is_the_same_on_ampere)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
