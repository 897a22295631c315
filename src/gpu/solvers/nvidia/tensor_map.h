/* Descriptions of tensors for Hopper's copy engine, TMA. */
#pragma once

#include "gpu/device.h"
#include "gpu/kernels/nvidia/parameters.h"

/* Four dimensions, in elements, the first dense. A copy takes 128 bytes of the first by `rows` of
 * the second, swizzles them, and reads zeros outside the tensor. */
typedef struct clf_mapping {
    uint64_t size[4], byte_stride[3];
    uint32_t box[4];
    int type;
    /* For windows, `rows` are positions. Their windows start `step` apart, from `lower` before the
     * first pixel until `upper` after the last; the width comes first. */
    bool windows;
    int lower[2], upper[2];
    uint32_t step[4];
} clf_mapping;

clf_mapping clf_mapping_of(clf_tc_math math, const int64_t size[4], const int64_t stride[4],
                           int64_t rows);

/* Makes no system call. `address` is a multiple of 16. */
clf_status clf_encode_map(const clf_gpu *gpu, const clf_mapping *mapping, void *address,
                          clf_tensor_map *map);

/* Whether CLF_TC_TMA_WINDOWS can load an x that CLF_TC_COPY can. */
bool clf_can_map_windows(const clf_problem *problem);

/* How TMA reads x for any of its loads. A box has `positions` pixels, or one strip.
 */
clf_mapping clf_input_mapping(const clf_problem *problem, clf_tc_load load, int positions);

/* Plans do not know their pointers, so a misaligned tensor falls back to gathering. Otherwise this
 * fills `map`, unless NULL, if the load needs one. */
clf_status clf_fit_input_to_pointer(const clf_gpu *gpu, const clf_mapping *mapping,
                                    clf_buffer tensor, clf_tc_input *in, clf_tensor_map *map);
