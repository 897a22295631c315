#include "gpu/nvidia/weights.h"

#include "base/arithmetic.h"
#include "core/dtype.h"

/* Rows in a block of the packing kernel, where the raw weights' order leaves the choice. */
enum { USUAL_ROWS = 32, ROWS_OF_LARGE_WEIGHTS = CLF_TC_MOST_PACKED_ROWS };

/* Whether the taps, innermost axis first, lie `step` apart. */
static bool taps_step_by(const clf_problem *p, int64_t step) {
    for (int axis = CLF_AXES - 1; axis >= 0; axis--) {
        if (p->filter[axis] > 1 && p->w.axis[axis] != step)
            return false;
        step *= p->filter[axis];
    }
    return true;
}

static int64_t innermost_tap_stride(const clf_problem *p) {
    return p->filter[2] > 1 ? p->w.axis[2] : p->filter[1] > 1 ? p->w.axis[1] : p->w.axis[0];
}

bool clf_has_even_taps(const clf_problem *p, int64_t *stride) {
    *stride = innermost_tap_stride(p);
    return (double)clf_abs(*stride) * (double)clf_volume(p->filter) < 0x1p60 &&
           taps_step_by(p, *stride);
}

static bool has_rows(const clf_problem *p, const clf_tc_tiling *tiling) {
    bool one_channel = p->in_channels == 1;
    int64_t stride;
    if (tiling->load != CLF_TC_FLAT)
        return (one_channel || p->w.channel == 1) && clf_has_even_taps(p, &stride);
    if (p->w.channel == 1)
        return taps_step_by(p, p->in_channels);
    return taps_step_by(p, 1) && (one_channel || p->w.channel == clf_volume(p->filter));
}

static void number_taps_in_order(const clf_problem *p, int step, clf_tc_weights *steps) {
    steps->tap_step[0] = (int32_t)(p->filter[1] * p->filter[2] * step);
    steps->tap_step[1] = (int32_t)(p->filter[2] * step);
    steps->tap_step[2] = step;
}

static void stack_packed_rows(const clf_problem *p, const clf_tc_tiling *t,
                              clf_weight_stack *stack) {
    int each = CLF_TC_WEIGHT_ROWS(clf_tc_math_of(p));
    int64_t row = clf_row_elements(p), matrices = t->channel_blocks * t->taps * each;
    *stack = (clf_weight_stack){{row, row * p->out_channels, row * p->out_channels * matrices,
                                 .block_step = (int32_t)t->taps * each},
                                .size = {row, p->out_channels, matrices, p->groups}};
    number_taps_in_order(p, each, &stack->steps);
}

static bool stack_raw_rows(const clf_pass *pass, const clf_tc_tiling *t, clf_weight_stack *stack) {
    const clf_problem *p = &pass->forward;
    *stack = (clf_weight_stack){{p->w.outer, innermost_tap_stride(p), .group_stride = p->w.group},
                                {t->channels, p->out_channels, t->taps, p->groups},
                                pass->w_offset};
    number_taps_in_order(p, 1, &stack->steps);
    return !pass->phases.order.length && clf_tc_math_of(p) != CLF_TC_SPLIT && has_rows(p, t);
}

/* The taps may run backwards, and take turns with phases. */
static bool stack_raw_columns(const clf_pass *pass, const clf_tc_tiling *t,
                              clf_weight_stack *stack) {
    const clf_problem *p = &pass->forward;
    if (p->dtype == CLF_FLOAT32 || t->load == CLF_TC_FLAT || p->w.outer != 1)
        return false;
    int64_t unit = 0, lowest = pass->w_offset, highest = pass->w_offset;
    for (int axis = 0; axis < CLF_AXES; axis++) {
        int64_t reach = (p->filter[axis] - 1) * p->w.axis[axis], phase = pass->phase_stride[axis];
        if (phase < 0)
            return false;
        unit = clf_gcd(clf_gcd(unit, reach ? clf_abs(p->w.axis[axis]) : 0), phase);
        lowest += clf_min(reach, 0);
        highest += clf_max(reach, 0) + phase * (pass->phases.order.filter[axis].value - 1);
    }
    unit = clf_max(unit, 1);
    /* With phases, the lowest tap may be one that the filter lacks. */
    int64_t start = pass->phases.order.length ? 0 : lowest;
    int64_t matrices = (highest - start) / unit + 1;
    *stack = (clf_weight_stack){{p->w.channel, unit, p->w.group,
                                 .first_matrix = (int32_t)((pass->w_offset - start) / unit)},
                                {pass->phases.channels.value, p->in_channels, matrices, p->groups},
                                start};
    for (int axis = 0; axis < CLF_AXES; axis++) {
        stack->steps.tap_step[axis] = (int32_t)(p->w.axis[axis] / unit);
        stack->steps.phase_step[axis] = (int32_t)(pass->phase_stride[axis] / unit);
    }
    return matrices <= CLF_TC_LARGEST_COUNT;
}

bool clf_weight_stack_of(const clf_pass *pass, const clf_tc_tiling *t, clf_weight_form form,
                         clf_weight_stack *stack) {
    const clf_problem *p = &pass->forward;
    if (form == CLF_PACKED_ROWS) {
        stack_packed_rows(p, t, stack);
        stack->start = pass->w_offset;
        return true;
    }
    if (p->unaligned || p->packed ||
        !(form == CLF_RAW_ROWS ? stack_raw_rows : stack_raw_columns)(pass, t, stack))
        return false;
    clf_tc_weights *steps = &stack->steps;
    steps->channel_step = (int32_t)clf_row_elements(p);
    const int64_t strides[] = {steps->row_stride, steps->matrix_stride, steps->group_stride};
    for (int i = 0; i < 3; i++) {
        int64_t bytes = strides[i] * clf_dtype_size(p->dtype);
        if (stack->size[i + 1] > 1 && (bytes <= 0 || bytes % 16 != 0 || bytes >= (int64_t)1 << 40))
            return false;
    }
    return true;
}

bool clf_filters_are_runs(const clf_pass *pass) {
    clf_pass raw = *pass;
    const clf_problem *p = &raw.forward;
    clf_tc_tiling flat = clf_tc_tiling_of(p, CLF_TC_FLAT, 0, p->out[2]);
    clf_weight_stack stack;
    raw.forward.packed = false;
    return flat.channels * clf_dtype_size(p->dtype) % 16 == 0 &&
           clf_weight_stack_of(&raw, &flat, CLF_RAW_ROWS, &stack);
}

double clf_packed_weight_bytes(const clf_problem *p, const clf_tc_tiling *tiling) {
    return (double)(p->groups * p->out_channels * tiling->channel_blocks * tiling->taps) *
           CLF_TC_WEIGHT_ROWS(clf_tc_math_of(p)) * CLF_TC_ROW_BYTES;
}

/* Follows the raw weights' order, so that a warp reads neighbours. */
static void choose_order(const clf_gpu *gpu, const clf_problem *p, const clf_tc_tiling *tiling,
                         clf_tc_packing *k) {
    int64_t tap = tiling->taps > 1 ? clf_abs(innermost_tap_stride(p)) : INT64_MAX;
    int64_t outer = p->out_channels > 1 ? clf_abs(p->w.outer) : INT64_MAX;
    int64_t channel = clf_abs(p->w.channel);
    double rows_of_wave = 8.0 * gpu->device.threads * ROWS_OF_LARGE_WEIGHTS;
    bool large = clf_packed_weight_bytes(p, tiling) > rows_of_wave * CLF_TC_ROW_BYTES;
    int64_t rows = large ? ROWS_OF_LARGE_WEIGHTS : USUAL_ROWS;
    int64_t inner = outer < channel ? rows : tap < channel ? clf_min(tiling->taps, rows) : 1;
    k->taps_are_nearer = tap < outer;
    k->inner_rows = clf_tc_divisor_of(inner);
    k->tile_rows = (int32_t)(rows / inner * inner);
    k->row_tiles = clf_tc_divisor_of(clf_ceil_div(tiling->taps * p->out_channels, k->tile_rows));
}

clf_status clf_packer_build(clf_gpu *gpu, const clf_pass *pass, const clf_tc_tiling *tiling,
                            clf_packer *packer) {
    const clf_problem *p = &pass->forward;
    bool flat = tiling->load == CLF_TC_FLAT;
    clf_tc_packing *k = &packer->parameters;
    *k = (clf_tc_packing){.w = clf_tc_strides_of(&p->w),
                          .phases = pass->phases.order,
                          .taps = clf_tc_divisor_of(tiling->taps),
                          .channel_blocks = clf_tc_divisor_of(tiling->channel_blocks),
                          .out_channels = clf_tc_divisor_of(p->out_channels),
                          .channels = (int32_t)tiling->channels};
    if (flat)
        k->flat = clf_flat_order(p);
    for (int axis = 0; axis < CLF_AXES; axis++) {
        k->filter[axis] = clf_tc_divisor_of(flat ? 1 : p->filter[axis]);
        k->phase_stride[axis] = pass->phase_stride[axis];
    }
    k->whole_phases =
        k->phases.length ? pass->phases.whole : (clf_tc_whole_phases){.end = {1, 1, 1}};
    choose_order(gpu, p, tiling, k);
    packer->blocks = (uint32_t)(p->groups * k->row_tiles.value * tiling->channel_blocks);
    return clf_tc_kernel(gpu, "pack_weights", clf_tc_math_name(clf_tc_math_of(p)), "pack",
                         &packer->kernel);
}

clf_status clf_packer_run(clf_gpu *gpu, const clf_packer *packer, clf_buffer raw, clf_buffer packed,
                          void *stream) {
    clf_gpu_launch launch = {.blocks = {packer->blocks, 1, 1},
                             .threads = CLF_TC_PACKING_THREADS,
                             .shared_bytes = CLF_TC_PACKING_BYTES,
                             .starts_early = true,
                             .buffer_count = 2,
                             .buffers = {raw, packed},
                             .parameters = &packer->parameters,
                             .parameter_bytes = sizeof packer->parameters};
    return gpu->ops->launch(gpu, packer->kernel, &launch, stream);
}
