/* The descriptors of cuDNN's legacy interface. A rank of 0 means not yet set. */
#pragma once

#include "handle.h"
#include "layer.h"

enum { FORMAT_STRIDED = -1 };

/* Filters too. */
typedef struct tensor {
    object base;
    shape shape;
    int format;
} tensor;

typedef struct convolution {
    object base;
    geometry window;
    int groups, math, reorder;
} convolution;

typedef struct activation {
    object base;
    int mode, nan_option;
    double coefficient, swish_beta;
} activation;

/* Writes a result that the caller may not want. */
static inline void put(int *place, int64_t value) {
    if (place)
        *place = (int)value;
}

/* One pass of a layer, as the legacy calls name it. */
typedef struct pass {
    const handle *session;
    clf_direction direction;
    const tensor *x, *w, *y;
    const convolution *conv;
} pass;

/* Gives a status or PASS_ON. */
int pass_describe(const pass *asked, layer *result);

/* cuDNN's algorithm numbers stand for ways of choosing a plan. Any other valid one means BEST. */
enum { ALGORITHM_NO_WORKSPACE = 0, ALGORITHM_BEST = 1, ALGORITHM_UNTUNED = 3 };

int algorithm_options(clf_direction direction, int algorithm, clf_plan_options *options);

/* What the workspace queries answer for this algorithm. */
int algorithm_workspace(const pass *asked, int algorithm, size_t *bytes);
