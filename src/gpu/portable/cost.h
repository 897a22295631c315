/* The time of one portable kernel, from the work of one of its threads. The constants in the .costs
 * files were fitted together to timings on an H100, so none is a plain count; other devices
 * scale by their float32 rate and their bandwidth. */
#pragma once

#include "gpu/device.h"

typedef struct clf_kernel_work {
    double blocks;
    int threads;
    int resident; /* blocks that fit on a multiprocessor */
    /* For one warp: instructions, cycles of the load unit, sectors that pass between it and the
     * last cache, and waits for memory in a row. */
    double instructions, load_cycles, sectors, round_trips;
    double bytes; /* of all the tensors, once */
} clf_kernel_work;

double clf_kernel_seconds(const clf_gpu *gpu, const clf_kernel_work *work);

/* Of all the tensors. A result with gaps between its neighbouring elements counts for more, since
 * whole sectors are read and written. Backward-data has such gaps if it goes phase by phase. */
double clf_moved_bytes(const clf_gpu *gpu, const clf_problem *problem, bool by_phases);

/* That addition alone. */
double clf_interleaved_bytes(const clf_gpu *gpu, const clf_problem *problem);

/* The most blocks that one launch may have. */
static inline double clf_most_blocks(const clf_gpu *gpu) {
    return gpu->api == CLF_GPU_HIP ? 0x1p24 - 1 : 0x1p31 - 1;
}

/* A float32 sum of this many terms, added in order, still meets the accuracy contract. Equal terms
 * are the worst, since they all round the same way. */
static inline int64_t clf_longest_plain_sum(int dtype) {
    return dtype == CLF_FLOAT32 ? 1024 : 1 << 15;
}

/* Partial sums may take this much workspace. */
#define CLF_MOST_PARTIAL_BYTES 0x1p26
