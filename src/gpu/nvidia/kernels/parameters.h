/* What the host tells the tensor-core kernels. Shared by C and CUDA.
 *
 * The forward pass is a matrix product of output positions by output channels.
 *
 * Positions: each image is cut into strips of columns. Positions count along a strip's row, then
 * down its rows, through depth, across strips and across images, and a tile takes consecutive ones.
 *
 * Slabs: for each block of 128 bytes of channels, a tile's input is copied once into shared memory,
 * one 128-byte slot for each pixel, halo included. Every tap then reads that slab at a fixed
 * distance in slots. Taps that a stride keeps apart fall into classes, each with slabs of its own.
 *
 * Steps: one tap of one slab is multiplied by one 128-byte-deep tile of weights.
 *
 * Phases: strided backward-data is a forward pass whose every position stands for a block of
 * stride-by-stride pixels, and whose output channels run over those pixels as well. */
#pragma once

#include "gpu/nvidia/kernels/divisor.h"

#ifdef __CUDACC__
#define CLF_TC_SHARED_FUNCTION __device__ __forceinline__
#else
#define CLF_TC_SHARED_FUNCTION static inline
#endif

enum {
    CLF_TC_ROW_BYTES = 128,
    CLF_TC_CONSUMER_WARPS = 8,
    CLF_TC_MOST_SLABS = 8,
    CLF_TC_MOST_WEIGHT_STAGES = 16,
    CLF_TC_MOST_SPLITS = 8,
    /* A pair of barriers for each stage, and then for each multiplying warp's residual. */
    CLF_TC_STAGE_BARRIER_BYTES = 16 * (CLF_TC_MOST_SLABS + CLF_TC_MOST_WEIGHT_STAGES),
    CLF_TC_BARRIER_BYTES = CLF_TC_STAGE_BARRIER_BYTES + 16 * CLF_TC_CONSUMER_WARPS,
    /* Results leave through shared memory 32 channels at a time, in rows padded against bank
     * conflicts. This is the room for each pixel, in float32 and in the 16-bit types. */
    CLF_TC_CHUNK_CHANNELS = 32,
    CLF_TC_WIDE_PIXEL_BYTES = 160,
    CLF_TC_NARROW_PIXEL_BYTES = 96,
    CLF_TC_MOST_HELD_CHUNKS = 5,
    CLF_TC_PIECE_BYTES = 64 /* of channels: see clf_tc_boxes */
};

typedef enum clf_tc_math {
    CLF_TC_FLOAT16,
    CLF_TC_BFLOAT16,
    CLF_TC_TF32,
    CLF_TC_SPLIT /* float32 as three bfloat16 parts: see parts.cuh */
} clf_tc_math;

/* The rows of 128 bytes that one output channel's weights take in a step. */
#define CLF_TC_WEIGHT_ROWS(math) ((math) == CLF_TC_SPLIT ? 2 : 1)

typedef enum clf_tc_load {
    CLF_TC_GATHER,      /* element by element, through any strides */
    CLF_TC_COPY,        /* 16 bytes at a time: channels last */
    CLF_TC_FLAT,        /* gathered, with channels and taps flattened into one pointwise sum */
    CLF_TC_TMA_PIXELS,  /* pointwise, channels last */
    CLF_TC_PLANES,      /* pointwise, channels first: a slab's rows are channels, not pixels */
    CLF_TC_TMA_WINDOWS, /* one tap of each position's window, channels last: for gradients */
    CLF_TC_TMA_ROWS     /* whole rows of a strip, with their halos, channels last */
} clf_tc_load;

/* Each lane stores a run of neighbouring channels, or else of neighbouring pixels. */
typedef struct clf_tc_store {
    int32_t by_channel, run_bytes;
} clf_tc_store;

/* Where y allows, TMA stores a warp's results while it multiplies its next tile. The warp stages
 * them in pieces of a few channels, and has room for two batches of those. A box is the part of a
 * piece that lies in one line of y. A residual comes into the same room, by the same boxes. */
typedef struct clf_tc_boxes {
    clf_tc_divisor line, rows, strips; /* the digits of a position */
    /* Planes whose rows do not join take the place of groups in y's map. */
    clf_tc_divisor plane_rows;
    int32_t pixels_log2, batch; /* batch: 0 if the lanes store */
    int32_t phase_step[3];      /* phases take the place of groups in y's map */
} clf_tc_boxes;

typedef struct clf_tc_strides {
    int64_t outer, group, channel, axis[3];
} clf_tc_strides;

typedef struct clf_tc_axis {
    int32_t in, stride, dilation, pad;
    clf_tc_divisor filter;
    clf_tc_divisor classes; /* tap t is number t / classes of class t % classes */
    int32_t slot_bytes;     /* between neighbouring taps of a class */
} clf_tc_axis;

/* How one index runs over channels and taps together. `inner_channels` is 1 where taps run fastest.
 */
typedef struct clf_tc_flat {
    clf_tc_divisor inner_channels, filter[3];
    int32_t length;
} clf_tc_flat;

/* Along each axis, the phases before `first` have no last tap, and those from `end` no first. */
typedef struct clf_tc_whole_phases {
    int32_t first[3], end[3];
} clf_tc_whole_phases;

typedef struct clf_tc_phases {
    clf_tc_flat order; /* with the strides for a filter; length 0 if there is one phase */
    /* Along each axis, the phases of the first position start here, and the last's end here. */
    int32_t first[3], end[3];
    clf_tc_divisor inner, channels; /* output channel k is channel k / inner % channels of y */
    clf_tc_whole_phases whole;
    int32_t skips; /* the taps that a phase lacks, which needs each tile to lie within one phase */
    /* Such tiles differ in length. Blocks take them from the longest on, in alternate directions.
     */
    clf_tc_divisor blocks;
    int32_t whole_rounds, longest_is_last;
} clf_tc_phases;

typedef struct clf_tc_pixel_order {
    clf_tc_divisor strip_width, rows, depth, strips;
    clf_tc_divisor pitch, padded_rows; /* a strip's width and rows, with their halos */
    int32_t positions, out_width;
    int32_t reach; /* slots from an output's first tap to its last */
} clf_tc_pixel_order;

typedef struct clf_tc_epilogue {
    float alpha, beta, residual_scale, clamp_min, clamp_max, negative_slope;
    int32_t activation;
    int32_t reads_or_activates; /* beta, a residual or an activation */
} clf_tc_epilogue;

typedef struct __attribute__((aligned(64))) clf_tensor_map {
    uint64_t opaque[16];
} clf_tensor_map;

/* A tensor that is read in slabs. */
typedef struct clf_tc_input {
    clf_tc_strides x;
    clf_tc_axis axis[3];
    clf_tc_pixel_order order;
    clf_tc_flat flat;
    clf_tc_divisor channel_blocks;
    int32_t batch, channels; /* in a group; the flat length when flattened */
    int32_t slabs;           /* for each tile of positions */
    int32_t whole_blocks;    /* those that are more than half full */
    int32_t load;
    int32_t copies_words;   /* COPY or PLANES, 4 bytes at a time: for rows that are not aligned */
    int32_t mends_rows;     /* copied so, they may start or end inside a word */
    int32_t masked_taps[3]; /* when flattened: the filter, along the axes that meet padding */
} clf_tc_input;

/* Whether TMA loads it, on a card that has TMA. */
CLF_TC_SHARED_FUNCTION int clf_tc_is_mapped(const clf_tc_input *in) {
    return in->load >= CLF_TC_TMA_PIXELS && !in->copies_words;
}

/* Weights are a stack of matrices, one for each tap. Their rows are output channels, unless the
 * kernel is built for columns. Block b of the channels is at b * channel_step in its matrix. */
typedef struct clf_tc_weights {
    int64_t row_stride, matrix_stride, group_stride;
    int32_t first_matrix, block_step, tap_step[3], phase_step[3]; /* in matrices */
    int32_t channel_step, aligned;
} clf_tc_weights;

typedef struct clf_tc_forward {
    clf_tensor_map weight_map, x_map, y_map, residual_map;
    clf_tc_input in;
    clf_tc_strides y, residual;
    clf_tc_phases phases;
    clf_tc_epilogue epilogue;
    clf_tc_store store;
    clf_tc_boxes boxes;
    clf_tc_divisor channel_tiles, position_tiles, splits;
    int32_t out_channels, tiles, first_position;
    int32_t unbiases; /* TF32: the slabs hold x as it is */
    clf_tc_weights w;
    int32_t slab_stages, weight_stages, slab_bytes;
    /* Chunks that a warp stages before it stores them. A sector that two of them share is slow to
     * write unless both parts come together. */
    int32_t held_chunks;
    int32_t slab_offset, staging_offset, barrier_offset; /* in shared memory, after the weights */
} clf_tc_forward;

/* A forward pass that mma.sync splits leaves float32 sums in [group][positions][channels][split],
 * in pieces that are a chunk wide. A piece holds each lane's sums in the order of its registers. */
enum {
    CLF_TC_SUM_PIECE_POSITIONS = 16,
    CLF_TC_SUM_PIECE_QUADS = 4, /* of each lane */
    CLF_TC_SUM_PIECE_BYTES = 4 * CLF_TC_SUM_PIECE_POSITIONS * CLF_TC_CHUNK_CHANNELS,
    CLF_TC_PIECE_ADDING_WARPS = 4
};

/* The weight gradient multiplies slabs of x, without halos, by slabs of dy, summing over positions.
 * Each split of the positions leaves its float32 sums in [split][group][output channel][row], where
 * the rows are the channels of x's slabs in turn. A second kernel adds those up. */
enum {
    CLF_TC_GRADIENT_LOADING_WARPS = 8,
    CLF_TC_GRADIENT_THREADS = 32 * (CLF_TC_CONSUMER_WARPS + CLF_TC_GRADIENT_LOADING_WARPS),
    CLF_TC_MOST_GRADIENT_STAGES = 8,
    CLF_TC_ADDING_THREADS = 256,
    CLF_TC_LONGEST_RUN = 4,
    CLF_MMA_GRADIENT_TILE = 128 /* rows, and output channels */
};

/* A slab is as many positions long as a slot has channels. */
typedef struct clf_tc_gradient {
    clf_tensor_map x_map, dy_map;
    clf_tc_input x, dy;
    clf_tc_divisor row_tiles, channel_tiles, groups;
    /* Planes are loaded an image at a time. Otherwise all positions count as one image. */
    clf_tc_divisor image_steps;
    int32_t image_positions, steps, split_steps;
    /* Beside planes, slots run on into the next image. If so, the positions in an image's last
     * step; otherwise 0. */
    int32_t last_positions;
    int32_t x_slabs, dy_slabs, stages; /* slabs: in a tile */
    int32_t x_warps;                   /* that load x, if TMA loads neither tensor */
    int32_t rows, out_channels, sums;  /* sums: in one split */
    int32_t windows_are_deep;          /* x's map has three spatial axes */
} clf_tc_gradient;

/* A thread adds up a run of channels. */
typedef struct clf_tc_adding {
    clf_tc_strides w;
    clf_tc_flat order; /* of runs */
    clf_tc_divisor filter_runs, out_channels;
    int32_t rows, tap_rows; /* tap_rows: 0 if the rows are flattened in `order` */
    int32_t runs, run_length;
    int32_t splits, sums, parts_log2; /* parts: threads that share the splits of a sum */
    float alpha, beta;
} clf_tc_adding;

enum { CLF_TC_PACKING_THREADS = 256, CLF_TC_MOST_PACKED_ROWS = 64, CLF_TC_PACKING_BYTES = 9472 };

/* Packed weights are [group][channel block][tap][output channel][128 bytes], with two such
 * matrices for each tap of float32 parts. A block of threads packs a few of those rows, numbered as
 * they lie in the raw weights. */
typedef struct clf_tc_packing {
    clf_tc_strides w;
    clf_tc_flat flat, phases; /* length 0 unless flattened, and unless there are phases */
    int64_t phase_stride[3];
    clf_tc_whole_phases whole_phases;
    clf_tc_divisor filter[3], taps, channel_blocks, out_channels, row_tiles;
    clf_tc_divisor inner_rows; /* that lie nearer together in the raw weights than channels do */
    int32_t channels, tile_rows, taps_are_nearer; /* than output channels */
} clf_tc_packing;

enum { CLF_TC_REPAIR_THREADS = 512 };

/* Backward-data as the caller gave it. The input of each axis is dy. */
typedef struct clf_tc_repair {
    clf_tc_strides dy, w, dx;
    clf_tc_axis axis[3];
    clf_tc_flat taps;
    clf_tc_divisor size[3], groups; /* the digits of a pixel of dx */
    clf_tc_epilogue epilogue;
    int32_t pixels, channels, dy_channels;
} clf_tc_repair;

enum { CLF_TC_IM2COL_WARPS = 4 };

/* Slabs without halos, written out as [group][position][slab][128 bytes]. */
typedef struct clf_tc_im2col {
    clf_tc_input in;
    clf_tc_divisor units, slabs; /* units: of 32 positions */
    int32_t warps;               /* in all */
} clf_tc_im2col;
