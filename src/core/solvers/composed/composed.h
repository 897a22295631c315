/* Any fused convolution, from a device's other plans and its passes of core/staging.h.
 *
 * One pass for each part writes the input into the workspace, activated, joined and padded, and a
 * child plan convolves that. A large input goes in pieces: some images, or a band of one.
 * Upsampling is done by that pass, or folded into the filter of a transposed child. What the
 * child's epilogue cannot do is a pass over y, and a norm's plan takes the statistics. Where a
 * fused kernel lacks only those last steps, it can be the child, and nothing is staged. */
#pragma once

#include "core/fused/fused.h"
#include "core/staging.h"

typedef struct clf_composed_choice {
    bool stages, has_channels_last, folds;
    int64_t budget; /* bytes for a piece */
} clf_composed_choice;

typedef struct clf_composition {
    const clf_problem *problem;
    clf_composed_choice choice;
    clf_conv_desc layer; /* the child, if the whole were one piece */
    clf_folding folding;
    int64_t images;                     /* in a piece */
    int band_axis;                      /* among the layer's own; -1 for whole images */
    int64_t band;                       /* its outputs */
    int64_t outputs;                    /* along that axis */
    bool delegates;                     /* the child has the prologue */
    bool finishes;                      /* a pass over y has the image bias and the activation */
    bool broadcasts;                    /* the image bias is the child's residual */
    int64_t staged_bytes, folded_bytes; /* they start the workspace, before the child's */
} clf_composition;

typedef struct clf_piece {
    int64_t image, images, output, outputs; /* the first, and how many */
} clf_piece;

/* layout.c. The first returns false if the choice does not suit. */
bool clf_compose(const clf_problem *problem, clf_composed_choice choice, clf_composition *c);
bool clf_needs_staging(const clf_conv_desc *conv, bool folds);
int64_t clf_piece_count(const clf_composition *c);

/* Only the last of an image's bands, or the last few images, can be smaller than the first. */
clf_piece clf_piece_at(const clf_composition *c, int64_t number);

/* Also gives where in the upsampled input the child's starts, along each of its axes. */
clf_conv_desc clf_child_layer(const clf_composition *c, clf_piece piece,
                              int64_t start[CLF_MAX_RANK]);

/* passes.c. Offsets are in bytes, by the buffers of core/staging.h. */
typedef struct clf_staging_pass {
    clf_staging staging;
    int64_t offset[CLF_STAGED_BUFFERS];
} clf_staging_pass;

/* Returns false if the part has nothing in the piece. */
bool clf_input_pass(const clf_composition *c, clf_piece piece, int part, clf_staging_pass *pass);
clf_staging clf_finishing_pass(const clf_problem *problem);
clf_problem clf_statistics_problem(const clf_problem *problem);
