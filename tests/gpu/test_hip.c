/* What can be known of HIP without an AMD GPU. */
#include "../unit/testing.h"
#include "base/memory.h"
#include "gpu/embedded.h"
#include "gpu/runtimes/hip/bundle.h"
#include "gpu/runtimes/hip/driver.h"
#include "gpu/source.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static clf_status open_hip(void *context) {
    clf_device_desc desc = {.size = sizeof desc, .name = "hip", .context = context};
    clf_device *device;
    clf_status status = clf_device_open(&desc, &device);
    clf_device_close(device);
    return status;
}

TEST(without_a_gpu_the_message_says_what_is_missing) {
    if (access("/dev/kfd", F_OK) == 0)
        skip();
    bool has_runtime = clf_hip_load_driver() == CLF_OK;
    assert_refused(open_hip(NULL), CLF_UNAVAILABLE, has_runtime ? "no AMD GPU" : "libamdhip64");
}

TEST(a_context_is_refused) { assert_refused(open_hip("context"), CLF_INVALID_ARGUMENT, "context"); }

TEST(hiprtc_compiles_for_a_chip_without_embedded_code) {
    int version = 0;
    /* Older compilers ask the GPU what it is, whatever they are told. */
    if (clf_hip_load_driver() != CLF_OK || clf_hip.version(&version) != 0 || version < 60000000)
        skip();
    static const char *const modules[] = {"gemm-64-64-16-4-4-0", "stencil-2-2-3-3-1-1-128-8",
                                          "matrix_cores-64-64-128"};
    for (size_t i = 0; i < sizeof modules / sizeof *modules; i++) {
        char *source;
        void *code;
        size_t bytes;
        assert_ok(clf_module_source(modules[i], &source));
        assert_ok(clf_hip_compile(source, "gfx1101", &code, &bytes));
        assert_memory_equal(code, "\177ELF", 4);
        clf_free(code);
        clf_free(source);
    }
}

static bool holds(clf_code_object code, const char *chip) {
    char target[32];
    snprintf(target, sizeof target, "amdhsa--%s", chip);
    return memmem(code.begin, code.bytes, target, strlen(target)) != NULL;
}

TEST(a_siblings_code_is_named_as_the_compiler_would_name_it) {
    static const char *const chips[] = {"gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035",
                                        "gfx1036", "gfx1101", "gfx1102", "gfx1103", "gfx1150",
                                        "gfx1151", "gfx1152", "gfx1200"};
    int file = clf_find_embedded("hip", "finish_sums"), version = 0;
    if (file < 0 || clf_hip_load_driver() != CLF_OK || clf_hip.version(&version) != 0 ||
        version < 60300000)
        skip();
    const unsigned char *bundle = clf_embedded_files[file].begin;
    for (size_t i = 0; i < sizeof chips / sizeof *chips; i++) {
        clf_code_object adopted;
        void *own;
        size_t bytes;
        assert_ok(clf_adopt_bundled_code(bundle, chips[i], &adopted));
        assert_ok(clf_hip_compile("__attribute__((global)) void k() {}", chips[i], &own, &bytes));
        assert_true(adopted.bytes > 0 && holds(adopted, chips[i]));
        assert_memory_equal(adopted.begin + 48, (char *)own + 48, 4); /* ELF's flags */
        clf_free((void *)adopted.begin);
        clf_free(own);
    }
    clf_code_object none;
    assert_ok(clf_adopt_bundled_code(bundle, "gfx950", &none));
    assert_int_equal(none.bytes, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_gpu_the_message_says_what_is_missing),
        cmocka_unit_test(a_context_is_refused),
        cmocka_unit_test(hiprtc_compiles_for_a_chip_without_embedded_code),
        cmocka_unit_test(a_siblings_code_is_named_as_the_compiler_would_name_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
