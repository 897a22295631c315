#include "calls.h"

static float zero = 0, one = 1, two = 2;
static void *session, *x, *w, *y, *bias, *conv;

static void *make_tensor(int type, int channels, int height, int width) {
    void *made;
    OK(cudnnCreateTensorDescriptor(&made));
    OK(cudnnSetTensor4dDescriptor(made, TENSOR_NCHW, type, 1, channels, height, width));
    return made;
}

static int set_up(void **state) {
    (void)state;
    OK(cudnnCreate(&session));
    x = make_tensor(DATA_FLOAT, 1, 1, 4);
    y = make_tensor(DATA_FLOAT, 2, 1, 3);
    bias = make_tensor(DATA_FLOAT, 2, 1, 1);
    OK(cudnnCreateFilterDescriptor(&w));
    OK(cudnnSetFilter4dDescriptor(w, DATA_FLOAT, TENSOR_NCHW, 2, 1, 1, 2));
    OK(cudnnCreateConvolutionDescriptor(&conv));
    OK(cudnnSetConvolution2dDescriptor(conv, 0, 0, 1, 1, 1, 1, CROSS_CORRELATION, DATA_FLOAT));
    return 0;
}

static int forward(void *x_desc, int algorithm, float *beta, void *y_desc, float *out) {
    return cudnnConvolutionForward(session, &one, x_desc, (void *)row, w, (void *)taps, conv,
                                   algorithm, workspace, sizeof workspace, beta, y_desc, out);
}

static int backward_filter(float *out) {
    return cudnnConvolutionBackwardFilter(session, &one, x, (void *)row, y, (void *)gradient, conv,
                                          1, workspace, sizeof workspace, &zero, w, out);
}

TEST(every_algorithm_runs_forward) {
    for (int algorithm = 0; algorithm < CONVOLUTION_FWD_ALGO_COUNT; algorithm++) {
        float out[6] = {NAN, NAN, NAN, NAN, NAN, NAN};
        OK(forward(x, algorithm, &zero, y, out));
        expect_values(out, correlated, 6);
        OK(forward(x, algorithm, &two, y, out));
        expect_values(out, (float[]){63, 96, 129, -3, -6, -9}, 6);
    }
}

TEST(gradients) {
    float out[4] = {0};
    OK(cudnnConvolutionBackwardData(session, &one, w, (void *)taps, y, (void *)gradient, conv, 0,
                                    NULL, 0, &zero, x, out));
    expect_values(out, row_gradient, 4);
    OK(backward_filter(out));
    expect_values(out, taps_gradient, 4);
    OK(cudnnConvolutionBackwardBias(session, &two, y, (void *)gradient, &one, bias, out));
    expect_values(out, (float[]){13, 12}, 2);
}

TEST(true_convolution_flips_the_filter) {
    float out[6] = {0};
    OK(cudnnSetConvolution2dDescriptor(conv, 0, 0, 1, 1, 1, 1, CONVOLUTION, DATA_FLOAT));
    OK(forward(x, 1, &zero, y, out));
    expect_values(out, (float[]){12, 23, 34, -2, -3, -4}, 6);
    OK(backward_filter(out));
    expect_values(out, (float[]){10, 7, 3, 2}, 4);
}

TEST(bias_residual_and_relu) {
    void *relu;
    float out[6] = {1, 1, 1, 0, 0, 0};
    OK(cudnnCreateActivationDescriptor(&relu));
    OK(cudnnSetActivationDescriptor(relu, ACTIVATION_RELU, 0, 0));
    OK(cudnnConvolutionBiasActivationForward(session, &one, x, (void *)row, w, (void *)taps, conv,
                                             1, workspace, sizeof workspace, &two, y, out, bias,
                                             (float[]){100, 2.5f}, relu, y, out));
    expect_values(out, (float[]){123, 134, 145, 1.5f, 0.5f, 0}, 6);
}

TEST(find_reports_a_workspace_that_is_just_enough) {
    static float input[64 * 28 * 28], weights[64 * 64 * 9], out[64 * 28 * 28];
    void *image = make_tensor(DATA_FLOAT, 64, 28, 28);
    OK(cudnnSetFilter4dDescriptor(w, DATA_FLOAT, TENSOR_NCHW, 64, 64, 3, 3));
    OK(cudnnSetConvolution2dDescriptor(conv, 1, 1, 1, 1, 1, 1, CROSS_CORRELATION, DATA_FLOAT));
    algorithm_result ranked[CONVOLUTION_FWD_ALGO_COUNT];
    int count;
    size_t bytes;
    OK(cudnnFindConvolutionForwardAlgorithm(session, image, w, conv, image, COUNT(ranked), &count,
                                            ranked));
    assert_true(ranked->milliseconds > 0 && ranked[count - 1].workspace_bytes == 0);
    OK(cudnnGetConvolutionForwardWorkspaceSize(session, image, w, conv, image, ranked->algorithm,
                                               &bytes));
    assert_int_equal(bytes, ranked->workspace_bytes);
    assert_true(bytes <= sizeof workspace);
    OK(cudnnConvolutionForward(session, &two, image, input, w, weights, conv, ranked->algorithm,
                               workspace, bytes, &one, image, out));
    /* Timing decides whether the winner needs workspace, but not whether this algorithm does. */
    enum { BY_ESTIMATE = 3 };
    OK(cudnnGetConvolutionForwardWorkspaceSize(session, image, w, conv, image, BY_ESTIMATE,
                                               &bytes));
    assert_in_range(bytes, 2, sizeof workspace);
    FAILS(cudnnConvolutionForward(session, &one, image, input, w, weights, conv, BY_ESTIMATE,
                                  workspace, 1, &zero, image, out),
          BAD_PARAM, "workspace");
    OK(cudnnFindConvolutionForwardAlgorithmEx(session, image, input, w, weights, conv, image, out,
                                              1, &count, ranked, NULL, 0));
    assert_int_equal(ranked->workspace_bytes, 0);
}

TEST(bad_descriptors_are_caught) {
    float out[6];
    void *stale = make_tensor(DATA_FLOAT, 1, 1, 4), *unset;
    OK(cudnnDestroyTensorDescriptor(stale));
    OK(cudnnCreateTensorDescriptor(&unset)); /* takes the slot that has just been freed */
    FAILS(forward(stale, 0, &zero, y, out), BAD_PARAM, "destroyed");
    FAILS(cudnnDestroyTensorDescriptor(stale), BAD_PARAM, "destroyed");
    FAILS(forward(NULL, 0, &zero, y, out), BAD_PARAM, "argument 3");
    FAILS(forward(w, 0, &zero, y, out), BAD_PARAM, "another kind");
    FAILS(forward(out, 0, &zero, y, out), BAD_PARAM, "never created");
    FAILS(forward(unset, 0, &zero, y, out), BAD_PARAM, "not been set");
    FAILS(forward(x, 0, &zero, bias, out), BAD_PARAM, "size 1");
    FAILS(forward(x, 0, &zero, y, NULL), BAD_PARAM, "NULL");
    FAILS(forward(x, 0, NULL, y, out), BAD_PARAM, "beta");
    FAILS(forward(x, 99, &zero, y, out), BAD_PARAM, "algorithm");
    OK(cudnnSetConvolutionGroupCount(conv, 2));
    FAILS(forward(x, 0, &zero, y, out), BAD_PARAM, "group count");
}

TEST(the_rest_is_refused_with_a_way_out) {
    void *pooling;
    float out[6];
    FAILS(cudnnCreatePoolingDescriptor(&pooling), NOT_SUPPORTED, "cudnnCreatePoolingDescriptor");
    FAILS(forward(make_tensor(DATA_DOUBLE, 1, 1, 4), 0, &zero, y, out), NOT_SUPPORTED,
          "CLIFFLESS_CUDNN_FORWARD");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_algorithm_runs_forward, set_up),
        cmocka_unit_test_setup(gradients, set_up),
        cmocka_unit_test_setup(true_convolution_flips_the_filter, set_up),
        cmocka_unit_test_setup(bias_residual_and_relu, set_up),
        cmocka_unit_test_setup(find_reports_a_workspace_that_is_just_enough, set_up),
        cmocka_unit_test_setup(bad_descriptors_are_caught, set_up),
        cmocka_unit_test_setup(the_rest_is_refused_with_a_way_out, set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
