/* The check of each tensor-core kernel at its first use, on a card that is not known to work. */
#include "../conformance/draw.h"
#include "api/kernel_check.h"
#include "base/arithmetic.h"
#include "core/describe.h"
#include "core/kind.h"
#include "core/plan.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/runtimes/cuda/driver.h"
#include "testing.h"

#include <stdio.h>
#include <stdlib.h>

static clf_cuda_driver emulator;
static clf_candidates offers;
static char warning[512];
static int launches, checks, capture_mode;

static void keep_warning(void *data, const char *message) {
    snprintf(data, sizeof warning, "%s", message);
}

static clf_device *open_untried(const char *card) {
    clf_device *device;
    setenv("CLIFFLESS_EMULATED_CARD", card, 1);
    assert_ok(
        clf_device_open(&(clf_device_desc){sizeof(clf_device_desc), .name = "cuda"}, &device));
    snprintf(device->model, sizeof device->model, "untried");
    clf_check_kernels_if_untried((clf_gpu *)device);
    clf_set_warning_handler(keep_warning, warning);
    emulator = clf_cu;
    warning[0] = '\0';
    launches = checks = 0;
    return device;
}

static clf_problem ask(clf_device *device, const clf_solver *solver, const clf_conv_desc *conv) {
    clf_problem problem;
    assert_ok(clf_desc_pose(&(clf_desc){.conv = *conv}, &problem));
    problem.solvers = solver->name;
    clf_clear_candidates(&offers, SIZE_MAX);
    clf_ask_solver(solver, device, &problem, &offers);
    return problem;
}

static clf_status build(clf_device *device, const clf_problem *problem, int offer) {
    clf_plan *plan = NULL;
    clf_status status = clf_plan_build(device, problem, &offers.item[offer], &plan);
    clf_plan_release(plan);
    return status;
}

static clf_status build_best(clf_device *device, const clf_solver *solver, const char *text) {
    clf_conv_desc conv = {.size = sizeof conv};
    assert_ok(clf_conv_parse(text, &conv));
    clf_problem problem = ask(device, solver, &conv);
    return offers.count ? build(device, &problem, 0) : CLF_UNSUPPORTED;
}

static clf_status count_check(clf_device *device, const clf_problem *problem,
                              const clf_candidate *candidate, bool tries_integers) {
    (void)device, (void)problem, (void)candidate, (void)tries_integers;
    checks++;
    return CLF_OK;
}

TEST(every_variant_has_a_probe) {
    static const clf_solver *const solvers[] = {
        &clf_wgmma_solver, &clf_mma_solver, &clf_wgmma_gradient_solver, &clf_mma_gradient_solver};
    for (int card = 0; card < 3; card++) {
        bool hopper = card == 2;
        clf_device *device = open_untried(hopper ? "sm_90" : "sm_86");
        if (card == 0)
            device->threads = 1;
        ((clf_gpu *)device)->check = count_check;
        clf_random random = {1};
        for (int i = 0; i < 40000; i++) {
            clf_conv_desc conv = draw_conv(&random, 1e10);
            clf_problem problem = ask(device, solvers[i % 4], &conv);
            for (int offer = 0; offer < offers.count; offer++)
                assert_ok(build(device, &problem, offer));
        }
        assert_true(checks > (hopper ? 100 : 30));
        clf_device_close(device);
    }
}

TEST(the_special_solvers_have_a_probe_for_every_variant) {
    static const struct {
        const clf_solver *solver;
        const char *problem;
    } cases[] = {{&clf_mma_halo_gradient_solver, "c8,40x40,k8,f3,bwd-weights"},
                 {&clf_wgmma_band_solver, "c64,40x40,k64,f3"},
                 {&clf_wgmma_band_gradient_solver, "c64,40x40,k64,f3,bwd-weights"},
                 {&clf_wgmma_halved_solver, "c64,40x40,k512,f3,fp32,tf32"},
                 {&clf_wgmma_fused_solver, "c64,40x40,k512,f3,shift"},
                 {&clf_wgmma_fused_solver, "c64,40x40,k512,f3,shift,fp32,tf32"},
                 {&clf_wgmma_halved_fused_solver, "c64,40x40,k512,f3,shift,fp32,tf32"},
                 {&clf_mma_small_solver, "c64,7x7,k64,f1"},
                 {&clf_mma_thin_solver, "c8,40x40,k8,f1"},
                 {&clf_mma_thin_solver, "c8,40x40,k8,f1,bwd-weights"},
                 {&clf_wgmma_product_solver, "c512,40x40,k512,f1"},
                 {&clf_wgmma_product_solver, "c512,40x40,k512,f1,bwd-weights"}};
    for (size_t i = 0; i < 2 * CLF_COUNT(cases); i++) {
        clf_device *device = open_untried("sm_90");
        ((clf_gpu *)device)->check = count_check;
        char text[64];
        snprintf(text, sizeof text, "%s,%s%s", cases[i / 2].problem, i % 2 ? "nchw" : "nhwc",
                 strstr(cases[i / 2].problem, "fp32") ? "" : ",fp16");
        clf_conv_desc conv = {.size = sizeof conv};
        assert_ok(clf_conv_parse(text, &conv));
        clf_problem problem = ask(device, cases[i / 2].solver, &conv);
        for (int offer = 0; offer < offers.count; offer++)
            assert_ok(build(device, &problem, offer));
        assert_true(checks > 0);
        clf_device_close(device);
    }
}

/* The driver's rules while a stream that waits for the default one is captured. */
static void require_harmless(const void *stream) {
    assert_non_null(stream);
    assert_int_equal(capture_mode, CLF_CU_CAPTURE_RELAXED);
}

static int exchange_mode(int *mode) {
    int old = capture_mode;
    capture_mode = *mode;
    return *mode = old, 0;
}

static int allocate(void **base, size_t bytes) {
    return require_harmless(base), emulator.allocate(base, bytes);
}

static int release(void *base) { return require_harmless(base), emulator.release(base); }
static int synchronize(void *stream) { return require_harmless(stream), 0; }

static int copy(void *to, const void *from, size_t bytes, void *stream) {
    return require_harmless(stream), emulator.copy(to, from, bytes, stream);
}

static int launch(const clf_cu_launch_config *config, void *kernel, void **arguments, void **more) {
    require_harmless(config->stream);
    launches++;
    return emulator.launch(config, kernel, arguments, more);
}

TEST(a_kernel_is_checked_once_and_a_capture_survives) {
    clf_device *device = open_untried("sm_86");
    clf_cu.capture_exchange_mode = exchange_mode;
    clf_cu.allocate = allocate;
    clf_cu.release = release;
    clf_cu.stream_synchronize = synchronize;
    clf_cu.write = clf_cu.read = clf_cu.copy = copy;
    clf_cu.launch = launch;
    for (int pass = 0; pass < 2; pass++) {
        launches = 0;
        assert_ok(build_best(device, &clf_mma_solver, "c64,8x8,k64,f3,s2,bf16,bwd-data"));
        assert_ok(build_best(device, &clf_mma_gradient_solver, "c64,8x8,k64,f3,tf32,bwd-weights"));
        assert_int_equal(launches > 0, pass == 0);
    }
    assert_int_equal(capture_mode, 0);
    assert_string_equal(warning, "");
    clf_device_close(device);
}

static int launch_nothing(const clf_cu_launch_config *config, void *kernel, void **arguments,
                          void **more) {
    (void)config, (void)kernel, (void)arguments, (void)more;
    return 0;
}

TEST(a_wrong_result_sets_the_tensor_cores_aside) {
    clf_device *device = open_untried("sm_86");
    clf_cu.launch = launch_nothing;
    assert_refused(build_best(device, &clf_mma_solver, "c64,8x8,k64,f3,fp16"), CLF_DEVICE_ERROR,
                   "fails its check");
    assert_non_null(strstr(warning, "without tensor cores"));
    assert_int_equal(build_best(device, &clf_mma_solver, "c64,8x8,k64,f3,bf16"), CLF_UNSUPPORTED);
    clf_device_close(device);
}

static int have_no_memory(void **base, size_t bytes) {
    (void)base, (void)bytes;
    return CLF_CU_OUT_OF_MEMORY;
}

TEST(a_lack_of_memory_is_not_held_against_the_kernel) {
    clf_device *device = open_untried("sm_86");
    clf_cu.allocate = have_no_memory;
    assert_int_equal(build_best(device, &clf_mma_solver, "c64,8x8,k8,f3,fp16"), CLF_OUT_OF_MEMORY);
    clf_cu = emulator;
    assert_ok(build_best(device, &clf_mma_solver, "c64,8x8,k8,f3,fp16"));
    clf_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_has_a_probe),
        cmocka_unit_test(the_special_solvers_have_a_probe_for_every_variant),
        cmocka_unit_test(a_kernel_is_checked_once_and_a_capture_survives),
        cmocka_unit_test(a_wrong_result_sets_the_tensor_cores_aside),
        cmocka_unit_test(a_lack_of_memory_is_not_held_against_the_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
