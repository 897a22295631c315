/* What the tensor-core solvers' estimates share. */
#pragma once

#include "gpu/nvidia/costs.h"
#include "gpu/nvidia/tiling.h"
#include "gpu/workspace.h"

/* Limits that overlap only in part: a little more than the larger. */
static inline double clf_overlapped(double a, double b) {
    return __builtin_sqrt(__builtin_sqrt(a * a * a * a + b * b * b * b));
}

double clf_cycle_seconds(const clf_gpu *gpu);

/* 16-bit multiply-adds that a multiprocessor's tensor cores do in a cycle. */
double clf_matrix_lanes(const clf_gpu *gpu, const clf_tc_engine *engine);

/* What the products alone take, with every tensor core busy. */
double clf_multiplying_seconds(const clf_gpu *gpu, const clf_tc_engine *engine,
                               const clf_problem *problem);

/* Cache lines, by a gather's load of 32 neighbouring slots. */
double clf_lines_touched(const clf_problem *problem, const clf_tc_tiling *tiling);

/* Whether some of x's pixels start inside a sector of memory, and whether TMA loads such pixels. */
bool clf_pixels_split_sectors(const clf_problem *problem);
bool clf_maps_split_sectors(const clf_problem *problem, const clf_tc_tiling *tiling);

/* What filling one slab costs, in cycles. */
double clf_slab_cycles(const clf_tc_costs *c, const clf_problem *problem,
                       const clf_tc_tiling *tiling, int64_t slots);

/* Cycles for one multiprocessor to fetch from the level 2 cache, while `blocks` do. */
double clf_fetching_cycles(const clf_gpu *gpu, double bytes, int64_t blocks);

/* From 0 to 1: how little room is left for the next kernel to start early, if `room` blocks fit. */
double clf_crowding(int64_t blocks, int64_t room);

/* From 0 to 1: how much of so many bytes will not be found in the level 2 cache. */
double clf_cold_share(const clf_gpu *gpu, double bytes);

double clf_moving_seconds(const clf_gpu *gpu, double bytes);
double clf_im2col_seconds(const clf_gpu *gpu, const clf_problem *problem,
                          const clf_tc_tiling *tiling);
