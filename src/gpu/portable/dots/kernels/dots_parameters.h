/* What the host tells the kernel of dot products. It follows parameters.h. */

/* A thread has so many terms on their way at once. */
enum { CLF_DOTS_THREAD_BITS = 8, CLF_DOTS_AT_ONCE = 8 };

/* A block's threads are dealt out over results, whose columns count first, and slices of the terms.
 */
typedef struct clf_dots_parameters {
    clf_product product;
    clf_lanes result, slice;
    clf_divisor columns, rows;
    unsigned results; /* of all groups */
    int unused;
} clf_dots_parameters;
