#include "gpu/nvidia/adder.h"

#include "base/arithmetic.h"
#include "gpu/nvidia/cost.h"

enum { MOST_PARTS_LOG2 = 4 };

/* The channels that one thread adds up. */
static int32_t run_length_of(const clf_problem *p, bool is_flat) {
    return !is_flat && p->in_channels % CLF_TC_LONGEST_RUN == 0 ? CLF_TC_LONGEST_RUN : 1;
}

clf_status clf_adder_build(clf_gpu *gpu, const clf_problem *p, int32_t rows, int32_t tap_rows,
                           int32_t splits, clf_adder *adder) {
    int32_t run_length = run_length_of(p, tap_rows == 0);
    clf_problem runs = *p;
    runs.in_channels /= run_length;
    clf_tc_flat order = clf_flat_order(&runs);
    clf_tc_adding *k = &adder->parameters;
    *k = (clf_tc_adding){.w = clf_tc_strides_of(&p->w),
                         .order = order,
                         .filter_runs = clf_tc_divisor_of(order.length),
                         .out_channels = clf_tc_divisor_of(p->out_channels),
                         .rows = rows,
                         .tap_rows = tap_rows,
                         .runs = (int32_t)(p->groups * p->out_channels * order.length),
                         .run_length = run_length,
                         .splits = splits,
                         .sums = (int32_t)(p->groups * p->out_channels * rows),
                         .alpha = p->epilogue.alpha,
                         .beta = p->epilogue.beta};
    while (k->parts_log2 < MOST_PARTS_LOG2 && splits >> k->parts_log2 > 8 &&
           (int64_t)k->runs << k->parts_log2 < (int64_t)gpu->device.threads * 2048)
        k->parts_log2++;
    const char *type = p->writes_float32 ? clf_tc_math_name(CLF_TC_TF32) : clf_tc_type_name(p);
    return clf_tc_kernel(gpu, "split_k_gradient", type, "split_k_gradient", &adder->kernel);
}

clf_status clf_adder_run(clf_gpu *gpu, const clf_adder *adder, clf_buffer sums, clf_buffer dw,
                         void *stream) {
    const clf_tc_adding *k = &adder->parameters;
    int64_t width = CLF_TC_ADDING_THREADS >> k->parts_log2;
    clf_gpu_launch launch = {.blocks = {(uint32_t)clf_ceil_div(k->runs, width), 1, 1},
                             .threads = CLF_TC_ADDING_THREADS,
                             .shared_bytes =
                                 sizeof(float[CLF_TC_ADDING_THREADS][CLF_TC_LONGEST_RUN]),
                             .starts_early = true,
                             .buffer_count = 2,
                             .buffers = {sums, dw},
                             .parameters = k,
                             .parameter_bytes = sizeof *k};
    return gpu->ops->launch(gpu, adder->kernel, &launch, stream);
}

double clf_adder_seconds(const clf_gpu *gpu, const clf_problem *p, int64_t rows, bool is_flat,
                         int64_t splits) {
    const clf_tc_costs *c = clf_tc_costs_on(gpu);
    double filters = (double)(p->groups * p->out_channels);
    double bytes = filters * (double)rows * (double)splits * sizeof(float);
    double runs =
        filters * (double)(p->in_channels * clf_volume(p->filter)) / run_length_of(p, is_flat);
    return (c->adding_a_run * runs / gpu->device.threads + c->adding_a_split * (double)splits) *
               clf_cycle_seconds(gpu) +
           c->partial_traffic * clf_moving_seconds(gpu, bytes);
}
