#include "cpu/shared/kernels/table.h"

#include "cpu/depthwise/kernels/contracts.h"
#include "cpu/direct/kernels/contracts.h"
#include "cpu/matrix/kernels/contracts.h"
#include "cpu/norm/kernels/contracts.h"
#include "cpu/resample/kernels/contracts.h"
#include "cpu/scatter/kernels/contracts.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/kernels/lift.h"
#include "cpu/simd/registers.h"
#include "cpu/staging/kernels/contracts.h"
#include "cpu/weave/kernels/contracts.h"
#include "cpu/winograd/kernels/contracts.h"

static clf_microkernel float32_tile(int rows, int columns, int unit, int terms) {
    return (clf_microkernel){.operand = CLF_FLOAT32,
                             .rows = rows,
                             .columns = columns,
                             .unit = unit,
                             .terms = terms,
                             .enter = clf_float_state_enter,
                             .leave = clf_float_state_restore};
}

static void overlay_microkernels(clf_kernels *k) {
    k->gemm = k->planar = k->outer = float32_tile(TILE_ROWS, PANEL, LANES, 1);
    k->lanewise = float32_tile(TALLEST, LANES, LANES, 1);
    k->dot = float32_tile(DOT_ROWS, DOT_COLUMNS, LANES, 1);
    k->inner = float32_tile(INNER_ROWS, INNER_COLUMNS, LANES, 1);
    k->gemm.run.direct = CLF_KERNEL(gemm);
    k->lanewise.run.direct = CLF_KERNEL(lanewise);
    k->planar.run.direct = CLF_KERNEL(planar);
    k->dot.run.direct = CLF_KERNEL(dot);
    k->outer.run.matrix = CLF_KERNEL(outer);
    k->inner.run.matrix = CLF_KERNEL(inner);
    if (LANES / CLF_NARROW_COLUMNS > 1) {
        k->narrow = float32_tile(TILE_ROWS, LANES, CLF_NARROW_COLUMNS, LANES / CLF_NARROW_COLUMNS);
        k->narrow.run.direct = CLF_KERNEL(narrow);
    }
}

static void overlay_depthwise(clf_kernels *k) {
    k->depthwise = CLF_KERNEL(depthwise);
    k->depthwise_3x3 = CLF_KERNEL(depthwise_3x3);
    k->depthwise_planes = CLF_KERNEL(depthwise_planes);
    k->depthwise_gradient = CLF_KERNEL(depthwise_gradient);
    k->depthwise_3x3_gradient = CLF_KERNEL(depthwise_3x3_gradient);
    k->depthwise_planes_gradient = CLF_KERNEL(depthwise_planes_gradient);
    k->depthwise_backward = CLF_KERNEL(depthwise_backward);
    k->depthwise_backward_planes = CLF_KERNEL(depthwise_backward_planes);
    if (LANES / LINE_FLOATS > 0) {
        k->depthwise_3x3_planes = CLF_KERNEL(depthwise_3x3_planes);
        k->depthwise_3x3_planes_gradient = CLF_KERNEL(depthwise_3x3_planes_gradient);
    }
#ifdef CLF_ISA_avx2
    k->depthwise_3x3_planes = CLF_KERNEL(depthwise_3x3_strips);
    k->depthwise_3x3_planes_gradient = CLF_KERNEL(depthwise_3x3_strips_gradient);
#endif
#if defined(CLF_ISA_avx2) || defined(CLF_ISA_avx512)
    k->depthwise_pixels = CLF_KERNEL(depthwise_pixels);
#endif
    if (LANES / CLF_LEAST_GROUPING_LANES > 0) {
        k->depthwise_groups = CLF_KERNEL(depthwise_groups);
        k->depthwise_groups_gradient = CLF_KERNEL(depthwise_groups_gradient);
    }
}

void CLF_KERNEL(overlay)(clf_kernels *k) {
    k->lanes = LANES;
    k->stage = CLF_KERNEL(stage);
    k->finish = CLF_KERNEL(finish);
    k->lift = CLF_KERNEL(lift);
    k->are_finite = CLF_KERNEL(are_finite);
    k->land = CLF_KERNEL(land);
    overlay_microkernels(k);
    overlay_depthwise(k);
    k->norm = &CLF_KERNEL(norm_kernels);
    k->resample = &CLF_KERNEL(resample_kernels);
    k->spread = CLF_KERNEL(spread);
    k->interleave = CLF_KERNEL(interleave);
    k->transform_input = CLF_KERNEL(transform_input);
    k->copy_input = CLF_KERNEL(copy_input);
    k->prologue = CLF_KERNEL(prologue);
    k->certify = CLF_KERNEL(certify);
    k->transform_weights = CLF_KERNEL(transform_weights);
    k->transform_output = CLF_KERNEL(transform_output);
}
