/* What the host tells the matrix-core kernel. It follows parameters.h. */

/* Terms in a step, and the 16-bit elements in 16 bytes. */
enum { CLF_CORES_DEPTH = 32, CLF_CORES_RUN = 8 };

/* Along an axis with padding, one side of a factor counts taps, and each tap has a bit in a mask.
 * The last bit is for terms past the end. */
enum { CLF_CORES_TAP_BITS = 31 };

typedef struct clf_factor {
    clf_offset origin; /* which makes up for the lifts, as in clf_packing */
    unsigned lift[2];
    unsigned taps[3];         /* 0 where nothing is missing */
    unsigned first_bit[2][3]; /* of an axis's taps, on the side that counts them; otherwise 0 */
    int has_runs;             /* aligned ones, along the dense side */
} clf_factor;

typedef struct clf_cores_parameters {
    clf_product product;
    clf_factor data, filter;
    clf_divisor row_blocks, column_blocks;
    clf_divisor
        chunk;        /* terms count so many of their leading digit, then the axes, then the rest */
    int stores_quads; /* results and the residual lie in aligned fours along the dense side */
} clf_cores_parameters;
