/* Descriptions of tensors for Hopper's copy engine, TMA. */
#pragma once

#include "gpu/nvidia/tiling.h"

enum { CLF_MOST_MAP_AXES = 5 };

/* The first axis is dense. A copy takes a box, whose rows of 32, 64 or 128 bytes are swizzled. It
 * reads zeros outside the tensor, and writes nothing there. */
typedef struct clf_mapping {
    uint64_t size[CLF_MOST_MAP_AXES], byte_stride[CLF_MOST_MAP_AXES - 1];
    uint32_t box[CLF_MOST_MAP_AXES], rank;
    int type, swizzle, fetch; /* fetch: how much the level 2 cache asks of memory at once */
    /* For windows, rows are positions. Their windows start `step` apart, from `lower` before the
     * first pixel until `upper` after the last; the width comes first. */
    bool windows;
    int lower[CLF_AXES], upper[CLF_AXES];
    uint32_t step[CLF_MOST_MAP_AXES];
} clf_mapping;

/* In elements. */
typedef struct clf_map_axis {
    int64_t size, stride, box;
} clf_map_axis;

/* Copies bits as they are. */
clf_mapping clf_exact_mapping(int64_t element_bytes, uint32_t rank, const clf_map_axis *axes);

/* For an operand, in boxes of 128 bytes by `rows`. */
clf_mapping clf_mapping_of(clf_tc_math math, const int64_t size[4], const int64_t stride[4],
                           int64_t rows);

/* For an operand that wgmma reads straight from shared memory. */
void clf_round_to_tf32(clf_mapping *mapping);

/* Makes no system call. `address` is a multiple of 16. */
clf_status clf_encode_map(const clf_gpu *gpu, const clf_mapping *mapping, void *address,
                          clf_tensor_map *map);

/* Whether CLF_TC_TMA_WINDOWS can load an x that CLF_TC_COPY can. */
bool clf_can_map_windows(const clf_problem *problem);

clf_mapping clf_window_mapping(const clf_problem *problem, int positions);

/* Whether CLF_TC_TMA_ROWS can load such an x. */
bool clf_can_map_rows(const clf_problem *problem, const clf_tc_tiling *tiling);

/* What a plan keeps in order to load x from any pointer. */
typedef struct clf_source {
    clf_mapping mapping;
    bool words_reach;
} clf_source;

/* A box of TMA has `positions` pixels, or one row of a strip. */
clf_source clf_source_of(const clf_problem *problem, const clf_tc_tiling *tiling, int positions);

/* Plans do not know their pointers, so a misaligned tensor falls back to word copies or gathering.
 * Otherwise this fills `map`, unless NULL, if the load needs one. */
clf_status clf_fit_input_to_pointer(const clf_gpu *gpu, const clf_source *source, clf_buffer tensor,
                                    clf_tc_input *in, clf_tensor_map *map);
