/* What sets one generation of GPUs apart, beyond what its driver tells. */
#pragma once

#include "core/device.h"

/* Instructions that some solver needs. */
enum { CLF_MMA = 1, CLF_WGMMA = 2, CLF_TMA = 4, CLF_CLUSTERS = 8 };

/* Those of the matrix-core kernel, in float16 and in bfloat16, where it is built for the chip;
 * and whether they are mma.sync. */
enum { CLF_FRAGMENTS = 16, CLF_BFLOAT16_FRAGMENTS = 32, CLF_NVIDIA_FRAGMENTS = 64 };

enum { CLF_LARGEST_CLUSTER = 8 };

/* Memory moves whole sectors. The second counts 16-bit elements. */
enum { CLF_SECTOR_BYTES = 32, CLF_SECTOR_ELEMENTS = 16 };

struct clf_tc_costs;

typedef struct clf_gpu_architecture {
    const char *name; /* or how the names of its chips begin */
    unsigned instructions;
    const char *model; /* if set, a word in the name of the card */
    /* Multiply-adds of one multiprocessor in a cycle: float32, and 16-bit on matrix units. */
    int float_lanes, matrix_lanes;
    /* Its matrix units do, so float16 goes through them as float32, at a quarter of the rate. */
    bool flushes_subnormals;
    /* If set, so many threads must fit the shared memory together: two waves for each SIMD. */
    int least_threads;
    /* Below this many tiles of weights in shared memory, tensor cores wait for them. */
    int fewest_weight_stages;
    /* How many clusters of each size run at once on a card that has clusters[1] multiprocessors. */
    int clusters[CLF_LARGEST_CLUSTER + 1];
    const struct clf_tc_costs *(*tensor_core_costs)(const clf_device *device);
} clf_gpu_architecture;

/* For "sm_90", "gfx90a:xnack-", or under OpenCL the maker: "nvidia". Any name has a record. */
const clf_gpu_architecture *clf_gpu_architecture_of(const char *chip, const char *model);
