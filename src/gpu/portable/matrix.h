/* The portable matrix kernel, for the solvers that are built on it. */
#pragma once

#include "gpu/portable/schedule.h"

typedef struct clf_gemm_shape {
    int rows, columns, depth, own_rows, own_columns, is_far;
} clf_gemm_shape;

/* Shapes are numbered from 0, with those for TF32 tensor cores last. */
int clf_matrix_shapes(bool with_tf32);
const clf_gemm_shape *clf_matrix_shape_at(int shape);

/* A product, with what every shape needs to know of it. */
typedef struct clf_matrix_job {
    const clf_product *product;
    int64_t groups;
    bool is_far, stores_quads;
    clf_footprint data, filter, out;
    int gate;
    int64_t level_terms; /* that a thread adds in order, in whole CLF_LEVEL_UNITs */
} clf_matrix_job;

clf_matrix_job clf_matrix_job_of(const clf_product *product, int64_t groups);

bool clf_matrix_shape_is_usable(const clf_gpu *gpu, int shape, bool is_far);

enum { CLF_MOST_MATRIX_SPLITS = 4 };

/* Lists the numbers of parts that are worth trying, from 1 upwards, and counts them. */
int clf_matrix_splits(const clf_gpu *gpu, int shape, const clf_matrix_job *job,
                      int64_t parts[CLF_MOST_MATRIX_SPLITS]);

/* `bytes` is what the product reads and writes. Infinite if the shape cannot do it. */
double clf_matrix_seconds(const clf_gpu *gpu, int shape, const clf_matrix_job *job, int64_t parts,
                          double bytes);

enum { CLF_MOST_MATRIX_STEPS = 2 };

clf_status clf_matrix_schedule(clf_plan *plan, int shape, const clf_matrix_job *job, int64_t parts,
                               clf_route route);
