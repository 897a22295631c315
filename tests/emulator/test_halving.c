/* Which tiles wgmma-halved does again. Conformance cannot tell, as both ways give right results. */
#include "base/arithmetic.h"
#include "core/describe.h"
#include "find/test_tensors.h"
#include "gpu/nvidia/kernels/halved.h"
#include "gpu/nvidia/solvers.h"
#include "reference/accuracy.h"
#include "testing.h"

#include <math.h>

/* Two tiles, of which only the second reads the last pixel. The tensors are shorter than the
 * patterns that fill them. */
enum { CHANNELS = 40, PIXELS = 200, TILES = 2 };
static const char *const layers[] = {"c40,200,k8,f2,tf32,nchw", "c40,200,k8,f2,tf32,nhwc"};

static clf_device *device;

typedef float edit(float value, int64_t channel, int64_t place);

static void apply(clf_test_tensors *test, clf_role role, edit *change) {
    clf_view view = clf_problem_view(&test->problem, role);
    const clf_strides *s = role == CLF_X ? &test->problem.x : &test->problem.w;
    int64_t count = clf_view_elements(&view), places = view.size[CLF_DIMENSIONS - 1];
    float *values = test->pattern[role];
    assert_int_equal(test->host[role].period, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = change(values[i], i / s->channel % CHANNELS, i / s->axis[2] % places);
    assert_ok(
        device->ops->write(device, test->tensor[role], values, (size_t)count * sizeof(float)));
}

static clf_plan *plan_of(const char *layer) {
    static clf_candidates offers;
    clf_conv_desc conv = {.size = sizeof conv};
    clf_problem problem;
    clf_plan *plan;
    assert_ok(clf_conv_parse(layer, &conv));
    assert_ok(clf_problem_from_conv(&conv, &problem));
    clf_clear_candidates(&offers, SIZE_MAX);
    assert_null(clf_ask_solver(&clf_wgmma_halved_solver, device, &problem, &offers));
    const clf_candidate *narrowest = offers.item;
    while (narrowest->config.value[0] * TILES > 256)
        narrowest++;
    assert_ok(clf_plan_build(device, &problem, narrowest, &plan));
    return plan;
}

static void expect_listed(int tiles, clf_role role, edit *change) {
    static const clf_scrutiny everything = {1 << 30, 1 << 12, 1 << 12, 1 << 16, false};
    for (size_t i = 0; i < CLF_COUNT(layers); i++) {
        clf_plan *plan = plan_of(layers[i]);
        clf_test_tensors test;
        clf_halved_state state;
        double error;
        assert_ok(clf_test_open(&test, device, &plan->problem));
        apply(&test, role, change);
        assert_ok(clf_test_mount(&test, plan));
        assert_ok(clf_test_run(&test));
        assert_ok(clf_test_error(&test, &everything, &error));
        assert_true(error <= clf_error_bound(&test.problem));
        assert_ok(device->ops->read(device, test.operands.workspace, &state, sizeof state));
        assert_int_equal(state.listed_tiles, tiles);
        clf_test_close(&test);
        clf_plan_release(plan);
    }
}

#define EDIT(name, result)                                                                         \
    static float name(float value, int64_t channel, int64_t place) {                               \
        (void)channel, (void)place;                                                                \
        return result;                                                                             \
    }

EDIT(huge, value * 1e12F)
EDIT(faint, value * 1e-12F)
EDIT(rectified, fmaxf(value, 0))
EDIT(blank_pixels, place % 3 ? value : 0)
EDIT(dead_channel, channel == 5 ? value * 1e-20F : value)
EDIT(faint_pixel, place == PIXELS - 1 ? value * 1e-10F : value)
EDIT(spike, place == PIXELS - 1 && channel == 7 ? 1e4F : value)
EDIT(empty_tap, place == 1 ? 0 : value)

TEST(any_scale_fits) {
    expect_listed(0, CLF_X, huge);
    expect_listed(0, CLF_X, faint);
    expect_listed(0, CLF_W, huge);
    expect_listed(0, CLF_W, faint);
}

TEST(zeros_and_a_few_tiny_numbers_fit) {
    expect_listed(0, CLF_X, rectified);
    expect_listed(0, CLF_X, blank_pixels);
    expect_listed(0, CLF_X, dead_channel);
    expect_listed(0, CLF_W, dead_channel);
}

TEST(a_pixel_out_of_range_costs_its_own_tile) {
    expect_listed(1, CLF_X, faint_pixel);
    expect_listed(1, CLF_X, spike);
}

TEST(an_empty_tap_rules_halving_out) { expect_listed(TILES, CLF_W, empty_tap); }

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_scale_fits),
                                       cmocka_unit_test(zeros_and_a_few_tiny_numbers_fit),
                                       cmocka_unit_test(a_pixel_out_of_range_costs_its_own_tile),
                                       cmocka_unit_test(an_empty_tap_rules_halving_out)};
    clf_device_desc desc = {.size = sizeof desc, .name = "cuda"};
    if (clf_device_open(&desc, &device) != CLF_OK)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    clf_device_close(device);
    return failures;
}
