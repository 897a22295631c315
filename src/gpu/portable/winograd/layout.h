/* 3x3 layers by Winograd's F(4x4, 3x3), with a quarter of the multiplications.
 *
 * The filter and the input are transformed into 37 matrices each, the matrix kernel multiplies
 * them, and the products are checked (core/winograd.h) and transformed into the result. Tiles go
 * through the workspace in batches, so its size does not grow with the image.
 *
 * A few failed tiles are repaired where they are found. That is slow for many, so voters sample the
 * data first, and can switch the whole layer to one plain matrix product. If that is split, its
 * parts take the matrices' place, and the first output transform adds them up. So the way that is
 * not taken costs one launch. */
#pragma once

#include "gpu/portable/matrix.h"
#include "gpu/portable/tiling.h"

typedef enum clf_transform { CLF_OF_FILTER, CLF_OF_INPUT, CLF_OF_OUTPUT } clf_transform;

typedef struct clf_winograd_layout {
    clf_product direct; /* the layer itself, on the plain copy of a packed filter */
    clf_operand raw_filter;
    clf_cut cut;
    int64_t channels, columns, tiles;
    int64_t level_terms;
    size_t packed_bytes;
    bool has_channels_last[3]; /* by transform */
    bool is_packed;
} clf_winograd_layout;

/* Returns why the method does not suit, or NULL. */
const char *clf_winograd_lay_out(const clf_problem *problem, clf_winograd_layout *layout);

/* The layer as one product, which with `in_parts` writes to the workspace. */
clf_product clf_winograd_direct(const clf_problem *problem, const clf_winograd_layout *l,
                                bool in_parts);

/* The threads of a transform. */
int64_t clf_winograd_pairs(const clf_winograd_layout *l, clf_transform which, int64_t tiles);
int64_t clf_winograd_matrix_bytes(const clf_winograd_layout *l, clf_transform which, int64_t tiles);

/* The workspace holds the votes and the three sets of matrices in order, but not a packed filter's,
 * which start the packed weights. Past the last transform, this is the workspace's size. */
int64_t clf_winograd_matrix_offset(const clf_winograd_layout *l, int which, int64_t batch);

/* The job of multiplying so many tiles' matrices, which points to `product`. */
clf_matrix_job clf_winograd_multiplication(const clf_winograd_layout *l, int64_t tiles,
                                           int64_t batch, clf_product *product);
