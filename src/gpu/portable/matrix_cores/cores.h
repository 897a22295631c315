/* A product as the matrix-core kernel takes it. */
#pragma once

#include "gpu/portable/schedule.h"

typedef struct clf_cores_shape {
    int rows, columns, amd_threads, nvidia_threads, nvidia_resident;
} clf_cores_shape;

static inline int clf_cores_threads(const clf_gpu *gpu, const clf_cores_shape *shape) {
    return clf_gpu_has(gpu, CLF_NVIDIA_FRAGMENTS) ? shape->nvidia_threads : shape->amd_threads;
}

static inline int clf_cores_resident_blocks(const clf_gpu *gpu, const clf_cores_shape *shape) {
    return clf_gpu_has(gpu, CLF_NVIDIA_FRAGMENTS) ? shape->nvidia_resident
                                                  : 512 / shape->amd_threads;
}

/* Tiles are tall, so a product with more columns than rows is turned. */
typedef struct clf_cores_job {
    clf_cores_parameters parameters;
    bool is_turned;
    int64_t groups;
} clf_cores_job;

/* Returns why the kernel cannot do the product, or NULL. */
const char *clf_cores_job_of(const clf_product *product, int64_t groups, clf_cores_job *job);

/* Before the sum is split. */
double clf_cores_blocks(const clf_cores_shape *shape, const clf_cores_job *job);

/* `bytes` is what the product reads and writes. Infinite if one launch cannot do it. */
double clf_cores_seconds(const clf_gpu *gpu, const clf_cores_shape *shape, const clf_cores_job *job,
                         int64_t parts, double bytes);
