/* How a configuration of wgmma-product runs (kernels/product.h). */
#pragma once

#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/tensor_map.h"

/* The values of a configuration. */
enum {
    CLF_PRODUCT_ROWS,
    CLF_PRODUCT_COLUMNS,
    CLF_PRODUCT_SHARES,
    CLF_PRODUCT_PAIRS,
    CLF_PRODUCT_KEEPS,
    CLF_PRODUCT_SPLITS
};

typedef struct clf_product_plan {
    clf_product parameters;
    clf_role role[3]; /* of a, b and c */
    clf_mapping windows;
    int32_t width, together; /* of a tile; blocks on one multiprocessor */
    int32_t blocks, shared_bytes;
} clf_product_plan;

/* Finds the three matrices in the layer's tensors, or says why not. */
const char *clf_product_matrices(const clf_problem *problem, clf_product_plan *plan);

/* Completes that plan. False if the configuration does not suit it. */
bool clf_product_tiles(const clf_gpu *gpu, const clf_problem *problem, const clf_config *config,
                       clf_product_plan *plan);

/* Splits that would fill the GPU with tiles of that configuration; 1 if it cannot be split. */
int32_t clf_product_splits(const clf_gpu *gpu, const clf_problem *problem, const clf_config *config,
                           const clf_product_plan *plan);

static inline double clf_product_sum_bytes(const clf_product *k) {
    return k->splits > 1 ? (double)k->splits * k->c.lines * k->columns * sizeof(float) : 0;
}

double clf_product_seconds(const clf_gpu *gpu, const clf_problem *problem,
                           const clf_product_plan *plan);
