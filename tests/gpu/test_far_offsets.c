/* Every portable solver reaches elements more than 4 GiB apart. Only a few pages of the buffer are
 * touched, so this runs where memory is short. */
#include "../unit/testing.h"
#include "core/describe.h"
#include "core/plan.h"

#include <stdio.h>

enum { SKIPPED = 77, WORKSPACE = 1 << 20 };

/* In floats. x, w and y start SLOT apart, and their second halves lie NEAR or FAR beyond. */
enum { SLOT = 4096, ALL = 3 * SLOT, NEAR = ALL, FAR = (1 << 30) + 8 };

static clf_device *device;
static void *buffer, *workspace;

static clf_problem problem_with(const char *direction, int gap) {
    char text[128];
    clf_conv_desc conv = {.size = sizeof conv};
    clf_problem problem;
    snprintf(text, sizeof text, "n2,c16,8x8,k16,f3,p1,x=%d:64:8:1,y=%d:64:8:1,%s", gap, gap,
             direction);
    assert_ok(clf_conv_parse(text, &conv));
    assert_ok(clf_problem_from_conv(&conv, &problem));
    return problem;
}

static void run(const clf_problem *problem, const clf_candidate *candidate, float memory[2][ALL]) {
    size_t gap = (size_t)problem->y.outer * sizeof(float);
    for (int half = 0; half < 2; half++) {
        for (int i = 0; i < ALL; i++)
            memory[half][i] = (float)((i * 7 + half) % 5 - 2);
        assert_ok(clf_buffer_write(device, buffer, half * gap, memory[half], sizeof *memory));
    }
    clf_operands operands = {.workspace = {workspace, 0}};
    for (clf_role role = CLF_X; role <= CLF_Y; role++)
        operands.tensor[role] = (clf_buffer){buffer, (int64_t)sizeof(float) * SLOT * role};
    clf_plan *plan;
    assert_ok(clf_plan_build(device, problem, candidate, &plan));
    assert_ok(clf_plan_execute(plan, &operands));
    for (int half = 0; half < 2; half++)
        assert_ok(clf_buffer_read(device, buffer, half * gap, memory[half], sizeof *memory));
    clf_plan_release(plan);
}

static bool run_best_of(const clf_solver *solver, const clf_problem *problem,
                        float memory[2][ALL]) {
    static clf_candidates list = {.max_workspace = WORKSPACE};
    list.count = 0;
    clf_ask_solver(solver, device, problem, &list);
    if (list.count > 0)
        run(problem, &list.item[0], memory);
    return list.count > 0;
}

TEST(far_images_give_what_near_ones_do) {
    static const char *const directions[] = {"fwd", "bwd-data", "bwd-weights", "bwd-bias"};
    static float near[2][ALL], far[2][ALL];
    int compared = 0;
    for (size_t i = 0; i < sizeof directions / sizeof *directions; i++) {
        clf_problem problems[] = {problem_with(directions[i], NEAR),
                                  problem_with(directions[i], FAR)};
        for (const clf_solver *const *solver = device->solvers; *solver; solver++) {
            if (!run_best_of(*solver, &problems[0], near))
                continue;
            assert_true(run_best_of(*solver, &problems[1], far));
            for (int j = 0; j < 2 * ALL; j++)
                assert_float_equal(far[j / ALL][j % ALL], near[j / ALL][j % ALL], 0.01);
            compared++;
        }
    }
    assert_true(compared >= 10);
}

int main(void) {
    clf_device_desc desc = {.size = sizeof desc, .name = "opencl"};
    int result = SKIPPED;
    if (clf_device_open(&desc, &device) || clf_buffer_create(device, WORKSPACE, &workspace) ||
        clf_buffer_create(device, sizeof(float) * (FAR + ALL), &buffer)) {
        printf("skipped: %s\n", clf_last_error());
    } else {
        const struct CMUnitTest tests[] = {cmocka_unit_test(far_images_give_what_near_ones_do)};
        result = cmocka_run_group_tests(tests, NULL, NULL);
    }
    clf_buffer_destroy(device, buffer);
    clf_buffer_destroy(device, workspace);
    clf_device_close(device);
    return result;
}
