/* Pointwise layers of few channels, which only memory limits. Shared by C and CUDA.
 *
 * A block keeps all the weights in shared memory. Each warp takes 64 positions at a time, straight
 * from memory into mma's operands and from its sums back. A lane moves runs of 8 elements: a
 * pixel's channels, or with planes a channel's pixels.
 *
 * In the weight gradient a warp keeps the sums of one chunk of channels by one of filters. A block
 * adds up its warps' sums, and leaves them in [block][filter][channel] for a second kernel. */
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

enum {
    CLF_THIN_RUN = 8,
    CLF_THIN_POSITIONS = 64,
    CLF_THIN_CHUNK = 32, /* channels or filters */
    CLF_THIN_CHUNK_BYTES = 2 * CLF_THIN_CHUNK * CLF_THIN_CHUNK,
    CLF_THIN_SUM_PITCH = CLF_THIN_CHUNK + 1, /* in shared memory */
    CLF_THIN_WARPS = 16
};

typedef struct clf_thin_tensor {
    int64_t image_stride, line_stride; /* lines are pixels, or else planes */
    int32_t channels, move_bytes;
} clf_thin_tensor;

typedef struct clf_thin {
    clf_thin_tensor x, y;
    int64_t filter_stride, channel_stride; /* of the weights */
    clf_tc_epilogue epilogue;
    clf_tc_divisor channel_chunks, image_runs;
    int32_t filter_chunks, images, positions; /* in an image; without planes there is one */
    int32_t tiles, block_tiles;
} clf_thin;
