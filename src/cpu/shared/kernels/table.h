/* A device's kernels. The table starts as plain C, and each better instruction set that the
 * processor has then overwrites the entries that it can improve. */
#pragma once

#include "base/float_state.h"
#include "cpu/shared/kernels/kernels.h"

struct clf_lines;
struct clf_landing;
struct clf_direct_args;
struct clf_matrices;
struct clf_depthwise_args;
struct clf_spread;
struct clf_interleaving;
struct clf_prologue;
struct clf_strip;
struct clf_certificate;

/* All that a plan may know of a kernel that multiplies. Its sums are float32. */
typedef struct clf_microkernel {
    union {
        void (*direct)(const struct clf_direct_args *product);
        void (*matrix)(const struct clf_matrices *product);
    } run;
    clf_dtype operand;
    int rows, columns; /* of the tile that it keeps in registers */
    /* A packed operand is panels of `columns`. The last is padded to a multiple of `unit`, and in
     * each step a column has `terms` neighbouring terms of its sum. */
    int unit, terms;
    /* Each thread calls these around its share of a job. */
    clf_float_state (*enter)(bool flush_subnormals);
    void (*leave)(clf_float_state callers);
} clf_microkernel;

typedef void clf_depthwise_entry(const struct clf_depthwise_args *args);
typedef void clf_strip_entry(const struct clf_strip *strip);

/* narrow and the kernels for groups and for 3x3 planes are NULL where vectors are too short for
 * them. */
typedef struct clf_kernels {
    int lanes;
    clf_move_kernel *stage;  /* tensor to buffer */
    clf_move_kernel *finish; /* buffer to tensor, through the epilogue */
    void (*lift)(const struct clf_lines *weights, float *to, int64_t to_pitch);
    bool (*are_finite)(const struct clf_lines *sums);
    void (*land)(const struct clf_landing *landing);
    clf_microkernel gemm, narrow, lanewise, planar, dot;
    clf_microkernel outer, inner;
    clf_depthwise_entry *depthwise, *depthwise_3x3, *depthwise_planes, *depthwise_backward,
        *depthwise_backward_planes;
    clf_depthwise_entry *depthwise_gradient, *depthwise_3x3_gradient, *depthwise_planes_gradient;
    clf_depthwise_entry *depthwise_3x3_planes, *depthwise_3x3_planes_gradient, *depthwise_pixels;
    clf_depthwise_entry *depthwise_groups, *depthwise_groups_gradient;
    void (*spread)(const struct clf_spread *spread);
    void (*interleave)(const struct clf_interleaving *rows);
    void (*prologue)(const struct clf_prologue *prologue);
    const struct clf_norm_kernels *norm;
    const struct clf_resample_kernels *resample;
    clf_strip_entry *transform_input, *copy_input, *transform_weights, *transform_output;
    bool (*certify)(const struct clf_certificate *terms, const float *sums, int64_t columns);
} clf_kernels;

/* These run on any processor. */
typedef void clf_overlay(clf_kernels *kernels);
clf_overlay clf_plain_overlay, clf_avx2_overlay, clf_avx512_overlay, clf_neon_overlay;
