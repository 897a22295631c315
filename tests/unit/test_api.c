/* Bad input through the public interface: a status, a message that names it, nothing written. */
#include "planning.h"

#include <math.h>

static clf_device *cpu;

#define assert_invalid(call, words) assert_refused(call, CLF_INVALID_ARGUMENT, words)

/* Spoils a good layer with `change`. */
#define assert_bad_layer(change, words)                                                            \
    do {                                                                                           \
        clf_conv_desc c = parsed("n2,c4,8x8,k6,f3");                                               \
        clf_plan *plan = (clf_plan *)&c;                                                           \
        change;                                                                                    \
        assert_invalid(clf_plan_create(cpu, &c, NULL, &plan), words);                              \
        assert_null(plan);                                                                         \
    } while (0)

TEST(sizes_must_be_positive) {
    assert_bad_layer(c.batch = -1, "batch");
    assert_bad_layer(c.in_channels = 0, "in_channels");
    assert_bad_layer(c.out_channels = -6, "out_channels");
    assert_bad_layer(c.groups = -1, "groups");
    assert_bad_layer(c.input[1] = 0, "input[1]");
    assert_bad_layer(c.filter[0] = 0, "filter[0]");
    assert_bad_layer(c.stride[1] = -1, "stride[1]");
    assert_bad_layer(c.dilation[0] = -2, "dilation[0]");
    assert_bad_layer(c.pad_before[0] = -1, "pad_before[0]");
    assert_bad_layer(c.pad_after[1] = INT64_MIN, "pad_after[1]");
}

TEST(sizes_must_not_overflow) {
    assert_bad_layer(c.batch = INT64_MAX, "batch");
    assert_bad_layer(c.dilation[0] = INT64_MAX, "dilation[0]");
    assert_bad_layer(c.input[0] = c.input[1] = INT32_MAX, "x is too large");
    assert_bad_layer(c.in_channels = c.out_channels = INT32_MAX, "w is too large");
    assert_bad_layer(c.pad_before[0] = INT32_MAX, "padded size");
    assert_bad_layer((c.flags = CLF_CONV_TRANSPOSED, c.stride[0] = INT32_MAX), "padded size");
    assert_bad_layer((c.x = (clf_tensor_desc){CLF_STRIDED, {INT64_MIN, 64, 8, 1}}), "x.strides");
}

TEST(a_layer_must_make_sense) {
    assert_bad_layer(c.filter[1] = 9, "filter[1] spans 9");
    assert_bad_layer(c.dilation[0] = 4, "larger than the padded input");
    assert_bad_layer(c.groups = 4, "must divide");
    assert_bad_layer(c.output_padding[0] = 1, "output_padding[0]");
    assert_bad_layer((c.flags = CLF_CONV_TRANSPOSED, c.output_padding[1] = 1), "output_padding[1]");
    assert_bad_layer((c.flags = CLF_CONV_TRANSPOSED, c.pad_after[0] = 10), "no output");
    assert_bad_layer((c.y = (clf_tensor_desc){CLF_STRIDED, {216, 35, 6, 1}}), "y.strides[1]");
    assert_bad_layer((c.y = (clf_tensor_desc){CLF_STRIDED, {0, 36, 6, 1}}), "overlap");
    assert_bad_layer(c.alpha = NAN, "alpha");
    assert_bad_layer(c.beta = INFINITY, "beta");
    assert_bad_layer((c.activation = CLF_CLAMP, c.clamp_min = 1), "clamp_min");
    assert_bad_layer((c.direction = CLF_BACKWARD_WEIGHTS, c.flags = CLF_CONV_BIAS), "no bias");
}

TEST(choices_must_exist) {
    assert_bad_layer(c.rank = 4, "rank");
    assert_bad_layer(c.flags = 1U << 31, "flags");
    assert_bad_layer(c.direction = 9, "direction");
    assert_bad_layer(c.dtype = 9, "dtype");
    assert_bad_layer(c.math = 9, "math");
    assert_bad_layer(c.activation = 9, "activation");
    assert_bad_layer(c.layout = CLF_STRIDED, "layout");
    assert_bad_layer(c.w.layout = 9, "w.layout");
    clf_conv_desc conv = parsed(MOCK_PROBLEM);
    clf_plan *plan;
    clf_device *device;
    assert_invalid(clf_plan_create(cpu, &conv, OPTIONS(.flags = 64), &plan), "flags");
    assert_invalid(clf_plan_create(cpu, &conv, OPTIONS(.find = 9), &plan), "find");
    assert_invalid(clf_plan_create(cpu, &conv, OPTIONS(.find_seconds = NAN), &plan),
                   "find_seconds");
    clf_device_desc desc = {.size = sizeof desc, .name = "tpu"};
    assert_invalid(clf_device_open(&desc, &device), "tpu");
    desc = (clf_device_desc){.size = sizeof desc, .threads = -1};
    assert_invalid(clf_device_open(&desc, &device), "threads");
}

TEST(null_pointers_are_named) {
    clf_conv_desc conv = parsed(MOCK_PROBLEM);
    clf_plan *plan;
    assert_invalid(clf_device_open(NULL, NULL), "device is NULL");
    assert_invalid(clf_device_get_info(cpu, NULL), "info is NULL");
    assert_invalid(clf_device_synchronize(NULL, NULL), "device is NULL");
    assert_invalid(clf_buffer_create(cpu, 1, NULL), "buffer is NULL");
    assert_invalid(clf_buffer_write(cpu, &conv, 0, NULL, 1), "host is NULL");
    assert_invalid(clf_buffer_read(cpu, NULL, 0, &conv, 1), "buffer is NULL");
    assert_invalid(clf_conv_parse(NULL, &conv), "text is NULL");
    assert_invalid(clf_conv_format(&conv, NULL, 9), "text is NULL");
    assert_invalid(clf_conv_flops(&conv, NULL), "flops is NULL");
    assert_invalid(clf_conv_output_size(&conv, NULL), "output is NULL");
    assert_invalid(clf_conv_run(cpu, &conv, NULL, NULL, NULL), "args is NULL");
    assert_invalid(clf_plan_create(NULL, &conv, NULL, &plan), "device is NULL");
    assert_invalid(clf_plan_create(cpu, NULL, NULL, &plan), "conv is NULL");
    assert_invalid(clf_plan_create(cpu, &conv, NULL, NULL), "plan is NULL");
    assert_invalid(clf_plan_get_info(NULL, NULL), "plan is NULL");
    assert_invalid(clf_plan_run(NULL, NULL), "plan is NULL");
    assert_invalid(clf_plan_pack(NULL, NULL, 0, NULL, NULL), "plan is NULL");
    assert_invalid(clf_plan_try(NULL, NULL), "plan is NULL");
    assert_invalid(clf_search_create(cpu, &conv, NULL, NULL), "search is NULL");
    assert_invalid(clf_search_get_info(NULL, NULL), "search is NULL");
    assert_invalid(clf_search_get_entry(NULL, 0, NULL), "search is NULL");
    assert_invalid(clf_database_path(CLF_DATABASE_USER, NULL, 9), "path is NULL");
    assert_invalid(clf_database_merge(NULL, NULL, NULL), "source is NULL");
    assert_null(clf_device_solver_family(NULL, 0));
    clf_plan_destroy(NULL);
    clf_search_destroy(NULL);
    clf_device_close(NULL);
}

#define assert_bad_run(plan, change, words)                                                        \
    do {                                                                                           \
        clf_run_args a = good;                                                                     \
        change;                                                                                    \
        assert_invalid(clf_plan_run(plan, &a), words);                                             \
    } while (0)

TEST(a_run_checks_its_buffers_before_it_starts) {
    static _Alignas(64) float in[1024], out[1024], workspace[1024];
    mock_device *mock = mock_open(mock_upset);
    clf_plan *plan = plan_for(&mock->device, MOCK_PROBLEM ",bias,residual", NULL);
    clf_plan *backward = plan_for(&mock->device, MOCK_PROBLEM ",bwd-data",
                                  OPTIONS(.flags = CLF_PLAN_PACKED_WEIGHTS));
    const clf_run_args good = {.size = sizeof good,
                               .x = in,
                               .w = in,
                               .packed_w = in,
                               .dy = in,
                               .bias = in,
                               .residual = out,
                               .out = out,
                               .workspace = workspace,
                               .workspace_bytes = clf_plan_workspace_size(plan)};
    assert_bad_run(plan, a.x = NULL, "x is NULL");
    assert_bad_run(plan, a.w = NULL, "w is NULL");
    assert_bad_run(plan, a.bias = NULL, "bias is NULL");
    assert_bad_run(plan, a.residual = NULL, "residual is NULL");
    assert_bad_run(plan, a.out = NULL, "out is NULL");
    assert_bad_run(plan, a.x = out, "out is also an input");
    assert_bad_run(plan, a.x_offset = 2, "x must be aligned");
    assert_bad_run(plan, a.workspace = NULL, "workspace is NULL");
    assert_bad_run(plan, a.workspace_bytes--, "workspace_bytes");
    assert_bad_run(backward, a.dy = NULL, "dy is NULL");
    assert_bad_run(backward, a.packed_w = NULL, "packed_w is NULL");
    assert_bad_run(backward, a.packed_w = in + 1, "packed_w must be aligned");
    assert_invalid(clf_plan_pack(plan, in, 0, out, NULL), "CLF_PLAN_PACKED_WEIGHTS");
    assert_int_equal(mock->candidate[0].runs, 0);
    assert_ok(clf_plan_run(plan, &good));
    assert_ok(clf_plan_run(backward, &good));
    clf_plan_destroy(plan);
    clf_plan_destroy(backward);
    clf_device_close(&mock->device);
}

TEST(a_problem_too_big_for_memory_gives_a_status) {
    clf_plan *plan = plan_for(cpu, "n4096,c64,2048x2048,k64,f1", NULL);
    clf_trial trial = {.size = sizeof trial};
    assert_refused(clf_plan_try(plan, &trial), CLF_OUT_OF_MEMORY, "are free");
    clf_plan_destroy(plan);
    void *buffer;
    assert_refused(clf_buffer_create(cpu, SIZE_MAX, &buffer), CLF_OUT_OF_MEMORY, "memory");
    assert_null(buffer);
}

TEST(older_and_newer_structs_are_understood) {
    struct {
        clf_conv_desc conv;
        int64_t future;
    } newer = {parsed(MOCK_PROBLEM ",bias,relu"), 0};
    char text[CLF_CONV_TEXT_SIZE];
    newer.conv.size = sizeof newer;
    assert_ok(clf_conv_format(&newer.conv, text, sizeof text));
    newer.future = 1;
    assert_refused(clf_conv_format(&newer.conv, text, sizeof text), CLF_UNSUPPORTED, "newer");
    newer.conv.size = offsetof(clf_conv_desc, alpha);
    assert_ok(clf_conv_format(&newer.conv, text, sizeof text));
    assert_string_equal(text, MOCK_PROBLEM ",fp32,nchw,bias");
    assert_bad_layer(c.size = 0, "conv->size");
    assert_bad_layer(c.size = SIZE_MAX, "conv->size");

    clf_device_info older = {.size = offsetof(clf_device_info, threads), .threads = -7};
    assert_ok(clf_device_get_info(cpu, &older));
    assert_string_equal(older.name, "cpu");
    assert_int_equal(older.threads, -7);
    assert_int_equal(older.size, offsetof(clf_device_info, threads));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(sizes_must_be_positive),
        planning_test(sizes_must_not_overflow),
        planning_test(a_layer_must_make_sense),
        planning_test(choices_must_exist),
        planning_test(null_pointers_are_named),
        planning_test(a_run_checks_its_buffers_before_it_starts),
        planning_test(a_problem_too_big_for_memory_gives_a_status),
        planning_test(older_and_newer_structs_are_understood),
    };
    if (clf_device_open(&(clf_device_desc){.size = sizeof(clf_device_desc), .name = "cpu"}, &cpu))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    clf_device_close(cpu);
    return failures;
}
