/* What the host tells the portable kernels. This file is C, OpenCL C and C++ alike, and its structs
 * have no hidden padding. Indices stay below 2^31; offsets are 64 bits, in bytes, and wrap. */

#ifdef __OPENCL_VERSION__
typedef ulong clf_offset;
#else
typedef unsigned long long clf_offset;
#endif

/* The values of clf_dtype and clf_activation that kernels tell apart. */
enum { CLF_KERNEL_FLOAT32, CLF_KERNEL_FLOAT16, CLF_KERNEL_BFLOAT16 };
enum {
    CLF_KERNEL_IDENTITY,
    CLF_KERNEL_SILU = 3,
    CLF_KERNEL_GELU,
    CLF_KERNEL_LEAKY_RELU,
    CLF_KERNEL_SNAKE
};

/* Division by `size` as a multiplication. */
typedef struct clf_divisor {
    unsigned size, multiplier, shift;
} clf_divisor;

/* An index that counts through a leading digit (an image or a channel) and three axes. */
typedef struct clf_space {
    clf_divisor lead, axis[3];
    unsigned count;
    int lead_is_fastest;
} clf_space;

/* A tensor is addressed by a group and two indices, its sides. Each digit has a stride. */
typedef struct clf_addressing {
    clf_offset origin, group;
    clf_offset stride[2][4];
} clf_addressing;

/* Along each axis both sides move a position, and the element exists if that is below `limit`. */
typedef struct clf_operand {
    clf_addressing address;
    unsigned start[3], limit[3], step[2][3];
    int has_holes;  /* some positions lie outside */
    int dense_side; /* the side along which neighbours in memory lie */
} clf_operand;

/* ReLU and no activation are clamps. */
typedef struct clf_finishing {
    float alpha, beta, residual_scale, low, high;
    int activation, has_bias, has_residual;
    int is_plain; /* it is only alpha, the bias and the clamp */
    int dtype;    /* of the result, the bias and the residual */
    float negative_slope, unused;
} clf_finishing;

/* out[row, column] = the sum over terms of data[row, term] * filter[column, term], in each group.
 * Blocks may share the terms in `parts`, and each part then has its own copy of `out`. */
typedef struct clf_product {
    clf_space rows, columns, terms;
    clf_operand data, filter, out;
    clf_addressing residual;
    clf_offset part_stride;
    clf_finishing finishing;
    unsigned bias_group, bias_step[2]; /* in elements, for the leading digits */
    int dtype;                         /* of data and filter */
    clf_divisor parts;
    unsigned part_length;
} clf_product;

/* An operand in 32 bits. Each side's offsets are lifted to start from 0, and `origin` makes up for
 * that. The three positions are fields of one word. A field's top bit, its guard, is set from
 * position 0 on; in `mirror` minus the word, it is set below the limit. So an element exists if
 * both words have all their guards. */
typedef struct clf_packing {
    clf_offset origin;
    unsigned lift[2], step[2][3];
    unsigned start, mirror, guards, unused;
} clf_packing;

/* A guard with no field, which terms past the end clear. */
#define CLF_PACKED_NOWHERE 0x80000000U

/* A schedule may hold two ways to its result. Its workspace then starts with a byte for each voter,
 * which is 1 if the data that it sampled needs the second way. A gate says which a step is of. */
enum { CLF_VOTERS = 16, CLF_VOTES_TO_SWITCH = 5 };
enum { CLF_UNGATED, CLF_FIRST_WAY, CLF_SECOND_WAY };

/* A thread adds at most this many terms in order. */
enum { CLF_LEVEL_TERMS = 1024, CLF_LEVEL_UNIT = 64 };

typedef struct clf_gemm_parameters {
    clf_product product;
    clf_packing data, filter;
    clf_divisor row_blocks, column_blocks;
    unsigned first_column;
    int stores_quads; /* results are plain, and lie in aligned fours along the dense side */
    int lacks_taps;   /* merged phases multiply by zeros in their place */
    int zero;
    int gate;
    unsigned level_terms; /* of a block, in whole units */
} clf_gemm_parameters;

/* The share of the thread's index that numbers one thing: (thread >> shift) & mask. */
typedef struct clf_lanes {
    unsigned shift, mask;
} clf_lanes;

/* How a stencil kernel cuts axes 1 and 2. A tile is a few outputs, `tile_spacing` apart, and a
 * chunk a few taps, `chunk_spacing` apart. Together they read a window of evenly spaced inputs. */
typedef struct clf_stencil_tiling {
    clf_divisor tile_spacing[2], chunk_spacing[2];
    unsigned window_step[2];
    int window_stride[2];
    clf_lanes unit, slice, tile;
    clf_divisor unit_blocks;
    unsigned units;
} clf_stencil_tiling;

/* Room for staged weights, in fours of floats. */
#define CLF_STENCIL_QUADS(threads) (6 * (threads))

/* With pairs of channels as units, a block has at most this many bits of them. */
enum { CLF_PAIRS_UNIT_BITS = 5 };

/* Here the product's rows count tiles, and its terms count chunks. A unit is a few columns. */
typedef struct clf_stencil_parameters {
    clf_product product;
    clf_stencil_tiling tiling;
    clf_divisor units_in_group;
    unsigned round_length; /* chunks whose weights are staged together */
    unsigned unit_bits;
    int lacks_taps; /* some chunks overhang the filter */
} clf_stencil_parameters;

/* Here rows count chunks, and terms count tiles. A unit is one row, column and group. */
typedef struct clf_gradient_parameters {
    clf_product product;
    clf_stencil_tiling tiling;
    clf_divisor groups;
    int data_is_ones;
} clf_gradient_parameters;

/* Along a strided axis, backward-data reaches position i if, with r = (i + pad) % stride, `common`
 * divides r and r / common * inverse % period is below `phases`. */
typedef struct clf_lattice {
    clf_divisor stride, common, period;
    unsigned pad, inverse, phases;
} clf_lattice;

typedef struct clf_finish_dimension {
    clf_offset out, residual, partial;
    clf_divisor size;
    unsigned bias;
    clf_lattice lattice;
} clf_finish_dimension;

/* Along one dimension a thread does every run_step-th element; `dimension` counts only the first.
 */
typedef struct clf_finish_parameters {
    clf_finish_dimension dimension[6], along;
    clf_offset part_stride;
    clf_finishing finishing;
    unsigned count, run_step, run_dimension, parts, lane_bits;
    int has_gaps;
} clf_finish_parameters;
