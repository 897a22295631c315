/* A 3x3 convolution with bias and packed weights, on the CPU. On a GPU only the device's name
 * changes, and the pointers are the GPU's. */
#include <cliffless.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
    if ((call) != CLF_OK)                                                                          \
    exit((fprintf(stderr, "%s\n", clf_last_error()), 1))

static float x[16 * 32 * 32], w[8 * 16 * 3 * 3], bias[8] = {0.5F}, y[8 * 32 * 32];

int main(void) {
    for (size_t i = 0; i < sizeof x / sizeof *x; i++)
        x[i] = w[i % (sizeof w / sizeof *w)] = 1;

    clf_device *device;
    CHECK(clf_device_open(&(clf_device_desc){.size = sizeof(clf_device_desc), .name = "cpu"},
                          &device));

    clf_conv_desc conv = {.size = sizeof conv,
                          .flags = CLF_CONV_BIAS,
                          .batch = 1,
                          .in_channels = 16,
                          .out_channels = 8,
                          .input = {32, 32},
                          .filter = {3, 3},
                          .pad_before = {1, 1},
                          .pad_after = {1, 1}};
    clf_plan_options options = {.size = sizeof options, .flags = CLF_PLAN_PACKED_WEIGHTS};
    clf_plan *plan;
    CHECK(clf_plan_create(device, &conv, &options, &plan));

    void *packed = malloc(clf_plan_packed_size(plan));
    CHECK(clf_plan_pack(plan, w, 0, packed, NULL));

    clf_run_args args = {.size = sizeof args, .x = x, .packed_w = packed, .bias = bias, .out = y};
    args.workspace_bytes = clf_plan_workspace_size(plan);
    args.workspace = malloc(args.workspace_bytes);
    CHECK(clf_plan_run(plan, &args));
    printf("corner %.1f, centre %.1f\n", y[0], y[16 * 32 + 16]);

    free(args.workspace);
    free(packed);
    clf_plan_destroy(plan);
    clf_device_close(device);
    return 0;
}
