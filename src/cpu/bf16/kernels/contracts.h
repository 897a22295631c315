/* Kernels that multiply in bfloat16, on AMX's tiles. A tile holds 32 channels of 16 lanes, which
 * are pixels or filters, in 16 lines. A product's left operand has a line for each lane, and its
 * right operand is turned: it has a line for each pair of channels. In a weight gradient, pixels
 * take the channels' place. */
#pragma once

#include "cpu/shared/kernels/table.h"

enum { CLF_TILE_LANES = 16, CLF_TILE_CHANNELS = 32, CLF_MOST_DENSE_TAPS = 27 };

/* A block of sums is two tiles by two. */
enum { CLF_BF16_PANEL = 2 * CLF_TILE_LANES, CLF_BLOCK_SUMS = CLF_BF16_PANEL * CLF_BF16_PANEL };

typedef struct clf_tile_line {
    uint16_t half[CLF_TILE_CHANNELS];
} clf_tile_line;

/* How far apart lanes lie in tiles: a line, or if they are turned a pair. */
static inline int64_t clf_lane_pitch(bool turns) { return turns ? 2 : CLF_TILE_CHANNELS; }

/* Rows of lanes, to be laid out for each block of 32 channels. Channels that it lacks are zeros. */
typedef struct clf_tiling {
    const uint16_t *from;
    int64_t lanes, rows, channels;
    int64_t lane_stride, row_stride, channel_stride;
    const int64_t *channel_offsets; /* if there is no such stride */
    bool turns;
    uint16_t *to;
    int64_t row_pitch, block_pitch;
    int64_t line_pitch; /* if it turns */
} clf_tiling;

/* One or two tiles, which each step reads at an offset of its own. */
typedef struct clf_tile_operand {
    const uint16_t *tile[2]; /* the second may be NULL */
    const int32_t *offsets;
    int64_t line_pitch;
} clf_tile_operand;

/* Which operand will not be read again before the level 1 cache has lost it. */
typedef enum clf_streamed { CLF_STREAMS_NEITHER, CLF_STREAMS_LEFT, CLF_STREAMS_RIGHT } clf_streamed;

enum { CLF_STEPS_PER_CHORE = 2 };

static inline int64_t clf_chores_in(int64_t steps) {
    return steps ? (steps + CLF_STEPS_PER_CHORE - 1) / CLF_STEPS_PER_CHORE : 1;
}

typedef struct clf_tile_product {
    clf_tile_operand left, right;
    clf_streamed streamed;
    int64_t steps;
    float *sums[2]; /* for each left tile, a row of 32 for each lane */
    int64_t pitch;
    bool adds; /* to the sums that are there */
    /* What vectors leave out: a bit for each left lane whose sums nobody reads, and the pairs of
     * zero channels with which the last few steps end. */
    uint32_t idle_rows;
    int64_t short_steps, empty_lines;
    /* Work for the other units while the tiles' are busy. It is called clf_chores_in() times: the
     * first before the sums are written, and with tile registers all of them. */
    void (*chore)(void *data);
    void *chore_data;
} clf_tile_product;

/* Neighbouring lanes of a block that are neighbouring outputs. */
typedef struct clf_output_run {
    int64_t to, residual;
    int32_t first, count;
} clf_output_run;

/* A block of sums on its way through the epilogue. The tensors start at its first filter. */
typedef struct clf_finishing {
    const float *given;
    float *sums; /* the same, or room to transpose them if they have the other kind of rows */
    const clf_output_run *runs;
    int run_count, filters;
    bool by_filter; /* it writes a row for each filter, or if they are dense for each pixel */
    clf_dim pixel, filter;
    const clf_epilogue *epilogue;
    uint16_t *out;
    const uint16_t *residual, *bias;
    int64_t ahead; /* from each output to one that is worth fetching */
} clf_finishing;

/* Where a tile's 32 pixels lie in a tensor, in runs of one spacing. The others are zeros. */
typedef struct clf_pixel_runs {
    int64_t count;
    struct clf_pixel_run {
        int64_t from;
        int32_t first, count;
    } run[CLF_TILE_CHANNELS];
} clf_pixel_runs;

/* For each step's pixels, a tile for each 16 lanes. Two tiles for 32 lanes continue each other. */
typedef struct clf_pixel_tiling {
    const uint16_t *from;
    const clf_pixel_runs *runs;
    int64_t steps, lanes, lane_stride, pixel_stride;
    bool turns, checks;
    clf_tile_line *to;
    int64_t line_pitch, step_pitch, panel_pitch;
} clf_pixel_tiling;

typedef struct clf_bf16_kernels {
    bool has_tile_registers;
    clf_microkernel unit; /* only its `enter` and `leave`, between which a thread may multiply */
    void (*multiply)(const clf_tile_product *product);
    void (*tile)(const clf_tiling *tiling);
    void (*clear)(const clf_tiling *tiling); /* as if all that it reads were zeros */
    /* For one block of at most 16 filters whose taps are dense, within dense channels.
     * `channel_stride` is the number of taps, and `row_pitch` leads from one to the next. */
    void (*tile_filters)(const clf_tiling *tiling);
    bool (*tile_pixels)(
        const clf_pixel_tiling *tiling); /* false if it checks and finds NaN or Inf */
    /* Rows are taken in order, and `count` is 8, 16 or 32. */
    void (*finish)(const clf_finishing *finishing, int first_row, int count);
} clf_bf16_kernels;

/* They differ in how they multiply: the second a line at a time, with AVX-512 BF16. */
extern const clf_bf16_kernels clf_amx_kernels, clf_avx512_bf16_kernels;

void clf_tile_channels(const clf_tiling *tiling);
void clf_clear_tiles(const clf_tiling *tiling);
void clf_tile_filters(const clf_tiling *tiling);
bool clf_tile_pixels(const clf_pixel_tiling *tiling);
void clf_finish_tiles(const clf_finishing *finishing, int first_row, int count);
