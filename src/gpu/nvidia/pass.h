/* A forward or backward-data problem as the forward kernel sees it. */
#pragma once

#include "gpu/nvidia/tiling.h"

typedef struct clf_pass {
    /* With phases, `out` counts blocks of pixels and `out_channels` includes the phases, while the
     * strides of y and w stay those of single pixels and channels. */
    clf_problem forward;
    clf_tc_phases phases;
    int64_t w_offset, phase_stride[CLF_AXES]; /* in elements of the raw weights */
    double bytes;                             /* of memory that the problem moves */
} clf_pass;

/* Returns why the problem has no such form, or NULL. */
const char *clf_pass_of(const clf_problem *problem, clf_pass *pass);

/* Whether some phases have fewer taps than others. */
bool clf_lacks_taps(const clf_pass *pass);

/* The share of the taps that tiles of this many channels multiply: under 1 if they can skip those
 * that their phases lack. */
double clf_share_of_taps(const clf_pass *pass, const clf_tc_tiling *tiling, int channels,
                         int splits);

/* Whether they multiply by zeros in place of those taps, so that the results need repair. */
bool clf_multiplies_lacking_taps(const clf_pass *pass, const clf_tc_tiling *tiling, int channels,
                                 int splits);

/* Whether each such tile lies within one phase, and reads no tap that the phase lacks. */
bool clf_tiles_read_whole_taps(const clf_pass *pass, const clf_tc_tiling *tiling, int channels,
                               int splits);

/* Of all tensors, without the parts of x that a stride skips. */
double clf_touched_bytes(const clf_problem *problem);
