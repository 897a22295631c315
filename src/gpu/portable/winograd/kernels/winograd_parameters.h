/* What the host tells Winograd's three transforms. */

/* The bound of core/winograd.h is the last plane. */
enum { CLF_WINOGRAD_POINTS = 36, CLF_WINOGRAD_PLANES, CLF_WINOGRAD_THREADS = 128 };

/* Where the parts of a split plain product start in the workspace, past the votes. */
enum { CLF_WINOGRAD_FIRST_PART = 256 };

/* One transform, over `count` pairs of a channel and an item: a tile, or for the filter a column.
 * Thread i does pair i, whose value in plane j is float i + j * count of a matrix. The product's
 * rows count tiles. When the filter is packed, the product's data is its plain copy. */
typedef struct clf_winograd_parameters {
    clf_product product;
    clf_stencil_tiling tiling;
    clf_offset matrix; /* where it starts in its buffer */
    clf_offset filter_matrix;
    clf_divisor fastest;
    int channel_is_fastest;
    unsigned first_item, count;
    unsigned voters; /* the first blocks, which sample the whole layer and store no pair */
    int copies_filter;
    /* As core/winograd.h has them. */
    float credit, second_credit, flatness, largest, peak_discount, peak_penalty, limit;
    unsigned item_step; /* between the tiles whose parts a thread adds up, if it is to; else 0 */
} clf_winograd_parameters;
