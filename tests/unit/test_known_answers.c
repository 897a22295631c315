/* Convolutions small enough to work out on paper, through the public interface. These hold the
 * meaning of a description, which the reference shares with the solvers and so cannot check. */
#include "base/random.h"
#include "planning.h"

#include <math.h>

static clf_device *cpu;

#define F(...) ((const float[]){__VA_ARGS__})

static void run(const clf_conv_desc *conv, clf_run_args args, uint32_t flags) {
    clf_plan *plan;
    void *packed = NULL;
    assert_ok(clf_plan_create(cpu, conv, OPTIONS(.flags = flags), &plan));
    args.size = sizeof args;
    args.workspace_bytes = clf_plan_workspace_size(plan);
    assert_ok(clf_buffer_create(cpu, args.workspace_bytes, &args.workspace));
    assert_ok(clf_buffer_create(cpu, clf_plan_packed_size(plan), &packed));
    if (packed) {
        assert_ok(clf_plan_pack(plan, args.w, args.w_offset, packed, NULL));
        args.packed_w = packed;
        args.w = NULL;
    }
    assert_ok(clf_plan_run(plan, &args));
    clf_buffer_destroy(cpu, packed);
    clf_buffer_destroy(cpu, args.workspace);
    clf_plan_destroy(plan);
}

/* The output starts as all 100. */
static void check(const char *text, clf_run_args args, const float *expected, size_t count) {
    clf_conv_desc conv = parsed(text);
    conv.math = CLF_MATH_STRICT;
    for (uint32_t flags = 0; flags <= CLF_PLAN_PACKED_WEIGHTS; flags++) {
        float out[32];
        for (size_t i = 0; i < 32; i++)
            out[i] = 100;
        args.out = out;
        run(&conv, args, flags);
        for (size_t i = 0; i < 32; i++)
            if (out[i] != (i < count ? expected[i] : 100))
                fail_msg("%s: element %zu is %g", text, i, out[i]);
    }
}

#define GIVEN(...) ((clf_run_args){__VA_ARGS__})
#define assert_gives(text, args, ...)                                                              \
    check(text, args, F(__VA_ARGS__), sizeof(F(__VA_ARGS__)) / sizeof(float))

TEST(forward) {
    clf_run_args row = {.x = F(1, 2, 3, 4, 5, 6, 7, 8, 9), .w = F(1, 10, 100, 1000)};
    assert_gives("c1,4,k1,f2", row, 21, 32, 43);
    assert_gives("c1,4,k1,f2,p1:0", row, 10, 21, 32, 43);
    assert_gives("c1,5,k1,f2,s2,p0:1", row, 21, 43, 5);
    assert_gives("c1,5,k1,f2,d3", row, 41, 52);
    assert_gives("c1,2x3,k1,f2", row, 5421, 6532);
    assert_gives("c1,2x1x3,k1,f2x1x2", row, 5421, 6532);
    assert_gives("c2,2,k2,f1", row, 31, 42, 3100, 4200);
    assert_gives("c2,2,k2,f1,nhwc", row, 21, 2100, 43, 4300);
    assert_gives("c2,2,k4,f1,g2", row, 1, 2, 10, 20, 300, 400, 3000, 4000);
    assert_gives("n2,c1,2,k1,f2,x=0:0:2", row, 31, 31);
    row.x_offset = 3 * sizeof(float);
    assert_gives("c1,4,k1,f2,x=0:0:-1", row, 34, 23, 12);
}

TEST(epilogue) {
    clf_run_args args = {.x = F(1, -2), .w = F(1, 3), .bias = F(1, -1), .residual = F(5, 6, 7, 8)};
    assert_gives("c1,2,k2,f1,bias", args, 2, -1, 2, -7);
    assert_gives("c1,2,k2,f1,bias,relu", args, 2, 0, 2, 0);
    assert_gives("c1,2,k2,f1,clamp=-3:2", args, 1, -2, 2, -3);
    assert_gives("c1,2,k2,f1,alpha=2,beta=0.5,bias,residual=10", args, 103, 107, 125, 117);
    assert_gives("c1,2,k2,f1,alpha=0,bias", args, 1, 1, -1, -1);
}

TEST(gradients) {
    clf_run_args args = {.x = F(1, 2, 3, 4, 5), .w = F(1, 10, 100, 1000), .dy = F(1, 2, 3, 4)};
    assert_gives("c1,4,k1,f2,bwd-data", args, 1, 12, 23, 30);
    assert_gives("c1,5,k1,f2,s2,bwd-data", args, 1, 10, 2, 20, 0);
    assert_gives("c2,1,k2,f1,bwd-data", args, 201, 2010);
    assert_gives("c1,4,k1,f2,bwd-weights", args, 14, 20);
    assert_gives("c1,5,k1,f2,s2,bwd-weights,beta=1", args, 107, 110);
    assert_gives("c2,1,k3,f1,bwd-weights", args, 1, 2, 2, 4, 3, 6);
    assert_gives("n2,c1,1,k2,f1,bwd-bias", args, 4, 6);
    assert_gives("c1,2,k2,f1,bwd-bias", args, 3, 7);
    assert_gives("n0,c1,4,k1,f2,bwd-weights", GIVEN(.x = NULL), 0, 0);
}

TEST(transposed_layers) {
    clf_run_args args = {
        .x = F(1, 2), .w = F(1, 10, 100, 1000), .dy = F(3, 4, 5, 6, 7), .bias = F(5, 7)};
    assert_gives("c1,2,k1,f3,s2,transposed", args, 1, 10, 102, 20, 200);
    assert_gives("c1,2,k1,f3,s2,p1,op1,transposed", args, 10, 102, 20, 200);
    assert_gives("c2,1,k2,f1,transposed,bias", args, 206, 2017);
    assert_gives("c1,2,k1,f3,s2,transposed,bwd-data", args, 543, 765);
    assert_gives("c1,2,k1,f3,s2,transposed,bwd-weights", args, 13, 16, 19);
    assert_gives("c2,1,k2,f1,transposed,bwd-weights", args, 3, 4, 6, 8);
    assert_gives("c1,2,k1,f3,s2,transposed,bwd-bias", args, 25);
}

enum { MOST_ELEMENTS = 1 << 14 };

/* Only the written tensor's elements are nonzero, so the sizes need not be known. */
static double pass_against(clf_conv_desc conv, clf_direction direction, clf_run_args args,
                           const float *other) {
    static float out[MOST_ELEMENTS];
    memset(out, 0, sizeof out);
    conv.direction = direction;
    args.out = out;
    run(&conv, args, 0);
    double sum = 0;
    for (int i = 0; i < MOST_ELEMENTS; i++)
        sum += (double)out[i] * other[i];
    return sum;
}

TEST(the_three_directions_are_adjoint) {
    static const char *const layers[] = {
        "n2,c8,12x11,k6,f3,p1",           "n3,c6,40,k9,f5,s3,d2,p4:1,g3,nhwc",
        "n1,c4,5x6x7,k4,f3x1x2,s2,p1,g4", "n2,c6,7x5,k4,f4x3,s2x3,p1,op1,g2,transposed",
        "n2,c3,9x9,k5,f2,s4,p3,y=nhwc",   "n1,c5,6,k3,f3,d3,op2,transposed,nhwc"};
    static float data[3][MOST_ELEMENTS];
    clf_random random = {1};
    for (int i = 0; i < 3 * MOST_ELEMENTS; i++)
        data[i % 3][i / 3] = clf_random_normal(&random);
    clf_run_args args = {.x = data[0], .w = data[1], .dy = data[2]};
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
        clf_conv_desc conv = parsed(layers[i]);
        double flops;
        assert_ok(clf_conv_flops(&conv, &flops));
        double slack = 2e-5 * sqrt(flops);
        double y_dy = pass_against(conv, CLF_FORWARD, args, args.dy);
        assert_true(fabs(y_dy) > 100 * slack);
        assert_true(fabs(pass_against(conv, CLF_BACKWARD_DATA, args, args.x) - y_dy) < slack);
        assert_true(fabs(pass_against(conv, CLF_BACKWARD_WEIGHTS, args, args.w) - y_dy) < slack);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(forward),
        planning_test(epilogue),
        planning_test(gradients),
        planning_test(transposed_layers),
        planning_test(the_three_directions_are_adjoint),
    };
    if (clf_device_open(&(clf_device_desc){.size = sizeof(clf_device_desc), .name = "cpu"}, &cpu))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    clf_device_close(cpu);
    return failures;
}
