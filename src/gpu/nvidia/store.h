/* How the forward kernel stores its results. Both ways need y to start on 16 bytes. */
#pragma once

#include "gpu/nvidia/pass.h"
#include "gpu/nvidia/tensor_map.h"

clf_tc_epilogue clf_tc_epilogue_of(const clf_epilogue *epilogue);

/* Whether they have the same strides. */
bool clf_residual_is_like_result(const clf_problem *problem);

/* The widest store by the lanes. */
clf_tc_store clf_best_store(const clf_pass *pass, const clf_tc_tiling *tiling);

/* Whether the lines that the lanes store may begin inside a sector of memory. */
bool clf_splits_sectors(const clf_pass *pass, clf_tc_store store);

/* The pixels in the widest box that TMA can store from tiles of this many positions, or 0. */
int clf_box_pixels(const clf_pass *pass, const clf_tc_tiling *tiling, int positions);

/* Only where there are such boxes. */
clf_tc_boxes clf_boxes_of(const clf_pass *pass, const clf_tc_tiling *tiling, int positions,
                          int batch, clf_mapping *mapping);
