/* Fused convolutions through the public interface, against values from their formula. */
#include "running.h"

/* Each tap leaves its input in a decimal place of its own. */
static const float places[] = {1, 10, 100};

TEST(padding_comes_after_the_prologue) {
    const float x[] = {1, -2, 3};
    float y[3];
    clf_conv_desc conv = {.size = sizeof conv,
                          .flags = CLF_CONV_SCALE | CLF_CONV_SHIFT,
                          .rank = 1,
                          .batch = 1,
                          .in_channels = 1,
                          .out_channels = 1,
                          .input = {3},
                          .filter = {3},
                          .pad_before = {1},
                          .pad_after = {1},
                          .input_activation = CLF_RELU};
    clf_device *device = open_cpu();
    assert_ok(clf_conv_run(
        device, &conv, NULL,
        ARGS(.x = x, .w = places, .out = y, .scale = &(float){2}, .shift = &(float){1}), NULL));
    assert_floats(y, 30, 703, 70);
    clf_device_close(device);
}

TEST(borders_and_upsampling) {
    const float x[] = {1, 2, 3};
    float y[4];
    const clf_run_args *args = ARGS(.x = x, .w = places, .out = y);
    run("c1,3,k1,f3,p1,replicate", args);
    assert_floats(y, 211, 321, 332);
    run("c1,3,k1,f3,p1,reflect", args);
    assert_floats(y, 212, 321, 232);
    run("c1,2,k1,f3,p1,up2", args);
    assert_floats(y, 110, 211, 221, 22);
    run("c1,2,k1,f3,p1,up2,reflect,strict", args);
    assert_floats(y, 111, 211, 221, 222);
}

TEST(parts_join_along_channels_or_frames) {
    const float x[] = {1, 2};
    const float more[] = {3, 4, 5, 6};
    float y[3];
    const clf_run_args *args = ARGS(.x = x, .more_x = {more}, .w = places, .out = y);
    run("c3,2,k1,f1,parts=1:2", args);
    assert_floats(y, 531, 642);
    run("c2,3,k1,f1,frames=1:2", args);
    assert_floats(y, 21, 53, 64);
    run("c2,3,k1,f1,frames=1:2,x=0:1:2", args);
    assert_floats(y, 21, 43, 65);
}

TEST(statistics_are_of_the_finished_result) {
    const float x[] = {1, 2, 3, 4};
    const float factor[] = {1, 2, 1, 0};
    const float image_bias[] = {10, 20};
    float y[4];
    float mean[2];
    float inverse[2];
    run("n2,c1,2,k1,f1,factor,image-bias,stats=1,eps=1.75",
        ARGS(.x = x, .w = places, .out = y, .factor = factor, .image_bias = image_bias,
             .mean = mean, .inverse_deviation = inverse));
    assert_floats(y, 11, 14, 23, 20);
    assert_floats(mean, 12.5F, 21.5F);
    assert_floats(inverse, 0.5F, 0.5F);
}

TEST(winograd_scales_subnormals_before_it_flushes_any) {
    enum { CHANNELS = 16, PIXELS = 14 * 14, OUTPUTS = 12 * 12 };
    static float x[CHANNELS * PIXELS], w[CHANNELS * CHANNELS * 9], y[CHANNELS * OUTPUTS];
    float scale[CHANNELS];
    for (int i = 0; i < CHANNELS * PIXELS; i++) {
        x[i] = i < PIXELS ? 0x1p-127F : 1;
        scale[i / PIXELS] = i < PIXELS ? 0x1p127F : 1;
    }
    for (int i = 0; i < CHANNELS * CHANNELS * 9; i++)
        w[i] = 1;
    clf_device *device = open_cpu();
    assert_ok(clf_op_run(device, TEXT("c16,14x14,k16,f3,scale"),
                         OPTIONS(.solvers = "winograd-fused"),
                         ARGS(.x = x, .w = w, .out = y, .scale = scale), NULL));
    for (int i = 0; i < CHANNELS * OUTPUTS; i++)
        assert_float_equal(y[i], CHANNELS * 9, 1e-3);
    clf_device_close(device);
}

TEST(a_family_of_solvers_leaves_every_fused_layer_a_plan) {
    float y[3];
    const clf_run_args *args = ARGS(.x = places, .w = places, .out = y);
    clf_device *device = open_cpu();
    const clf_op *op = TEXT("c1,3,k1,f1,p0,pre-relu");
    assert_ok(clf_op_run(device, op, OPTIONS(.solvers = "winograd"), args, NULL));
    assert_floats(y, 1, 10, 100);
    assert_int_equal(clf_op_run(device, op, OPTIONS(.solvers = "winograd-fused"), args, NULL),
                     CLF_UNSUPPORTED);
    clf_device_close(device);
}

TEST(activations_before_and_after) {
    const float x[] = {-2, 1};
    const float snake[] = {1.57079633F, 3};
    float y[2];
    run("c1,2,k1,f1,pre-snake,leaky=0.25",
        ARGS(.x = x, .w = places, .out = y, .input_snake = snake));
    assert_floats(y, -0.5F, 4);
    run("c1,2,k1,f1,pre-leaky=0.5,snake", ARGS(.x = x, .w = places, .out = y, .snake = snake));
    assert_floats(y, 2, 4);
}

TEST(bad_descriptions_name_their_fault) {
    static const char *const cases[][2] = {
        {"c4,8,k1,f1,parts=1:2", "add up to 3"},     {"c4,8,k1,f1,frames=8", "two sizes"},
        {"c4,8,k1,f3,p8,reflect", "to reflect it"},  {"c4,8,k1,f3,up3", "upsample"},
        {"c4,8,k1,f3,scale,bwd-data", "forward"},    {"c4,8,k6,f3,stats=4", "must divide"},
        {"c4,8,k1,f3,transposed,replicate", "zeros"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(
            clf_op_get_info(TEXT(cases[i][0]), &(clf_op_info){.size = sizeof(clf_op_info)}),
            CLF_INVALID_ARGUMENT, cases[i][1]);
}

TEST(missing_tensors_are_refused_before_any_write) {
    static const char *const cases[][2] = {{"c2,1,k1,f1,parts=1:1", "more_x"},
                                           {"c1,1,k1,f1,shift", "shift"},
                                           {"c1,1,k1,f1,pre-snake", "input_snake"},
                                           {"c1,1,k1,f1,stats=1", "mean"}};
    clf_device *device = open_cpu();
    float y = 7;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(clf_op_run(device, TEXT(cases[i][0]), NULL,
                                  ARGS(.x = places, .w = places, .out = &y), NULL),
                       CLF_INVALID_ARGUMENT, cases[i][1]);
    assert_floats(&y, 7);
    clf_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(padding_comes_after_the_prologue),
        planning_test(borders_and_upsampling),
        planning_test(parts_join_along_channels_or_frames),
        planning_test(statistics_are_of_the_finished_result),
        planning_test(winograd_scales_subnormals_before_it_flushes_any),
        planning_test(a_family_of_solvers_leaves_every_fused_layer_a_plan),
        planning_test(activations_before_and_after),
        planning_test(bad_descriptions_name_their_fault),
        planning_test(missing_tensors_are_refused_before_any_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
