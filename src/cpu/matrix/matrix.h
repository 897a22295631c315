/* Batches of matrix products, which is also what pointwise layers are.
 *
 * An item is a block of c, summed in steps. In a step, a block of b stays in the level 2 cache
 * while strips of a go past it, and the next strip and block are fetched meanwhile. Each matrix is
 * used in place whenever that is as fast, so small and skinny products copy nothing. A thread's
 * items follow each other down a strip of columns, and it keeps that strip of b for all of them. */
#pragma once

#include "base/arithmetic.h"
#include "cpu/device.h"
#include "cpu/matrix/kernels/contracts.h"
#include "cpu/shared/cache_line.h"
#include "cpu/shared/copy.h"
#include "cpu/shared/sums.h"

enum { CLF_A, CLF_B, CLF_BATCH_LOOPS = 2 };

/* An operand, and the side of c that it spans: rows for a, columns for b. */
typedef struct clf_factor {
    clf_dim side; /* `from` is the operand's stride; the others are those of c and its epilogue */
    int64_t step, batch[CLF_BATCH_LOOPS];
    clf_dtype dtype;
} clf_factor;

/* A loop of one index has the stride 1, so that it counts as dense. */
typedef struct clf_matrix_shape {
    clf_factor factor[2];
    int64_t depth;
    clf_dim batch[CLF_BATCH_LOOPS];
    clf_dtype dtype;
    clf_math math;
    clf_epilogue epilogue;
} clf_matrix_shape;

typedef struct clf_matrix_choice {
    bool inner;      /* which kernel: see clf_matrices */
    bool transposes; /* computes the transpose of c, so that a and b change places */
    bool copies;     /* b goes into panels even if it could be read in place */
    bool splits;     /* threads share out the sum, so that each reads its own part of a and b */
} clf_matrix_choice;

typedef struct clf_matrix {
    const clf_cpu *cpu;
    clf_matrix_shape shape; /* transposed, if the choice says so */
    clf_matrix_choice choice;
    const clf_microkernel *kernel;
    bool stages[2], stages_sums, prefetches[2], prefetches_c;
    bool copies_in_passing; /* the kernel fills b's panels while it does the first rows */
    bool merges;            /* items that a thread takes together make one taller block */
    bool keeps_b;           /* all its steps, for the thread's next item */
    int64_t tail;           /* the last few columns, which join the last block as dot products */
    int64_t size[2], blocks[2], depth, steps, items;
    int64_t chain; /* of additions in a kernel */
    bool is_long_sum;
    int64_t parts; /* of an item's steps, each with sums of its own in the workspace */
    int64_t strip, line_pitch, sum_pitch;
    int64_t a_bytes, b_bytes, step_b_bytes, sum_floats;
    int threads;
} clf_matrix;

/* The most terms that one call of a kernel may sum. Each of inner's lanes has a chain of its own.
 */
static inline int64_t clf_matrix_deepest(const clf_cpu *cpu, bool inner) {
    return inner ? CLF_DEEPEST * cpu->kernels->inner.unit : CLF_DEEPEST;
}

/* plan.c */
clf_matrix_choice clf_matrix_usual_choice(const clf_cpu *cpu, const clf_matrix_shape *shape);
void clf_matrix_init(clf_matrix *plan, const clf_cpu *cpu, const clf_matrix_shape *shape,
                     clf_matrix_choice choice);
size_t clf_matrix_workspace(const clf_matrix *plan);
/* Whether the outer kernel reads such a b in place as fast as it would read panels. */
bool clf_matrix_is_compact(const clf_cpu *cpu, const clf_factor *b, int64_t depth);
/* Whether so few rows meet so large a b that it is best read once, in place. */
bool clf_matrix_streams(const clf_cpu *cpu, int64_t rows, const clf_factor *b, int64_t depth);

static inline bool clf_matrix_prefetches(const clf_matrix *m) {
    return m->prefetches[CLF_A] || m->prefetches[CLF_B];
}

/* Whether a thread could keep all the steps of so many columns of b. */
static inline bool clf_matrix_can_keep(const clf_matrix *plan, int64_t columns) {
    return plan->steps == 1 ||
           columns * plan->shape.depth * FLOAT_BYTES <= plan->cpu->level2_bytes / 2;
}

/* The columns that are cut into blocks. */
static inline int64_t clf_matrix_cut_columns(const clf_matrix *plan) {
    int64_t columns = plan->shape.factor[CLF_B].side.size;
    return columns > plan->tail ? columns - plan->tail : columns;
}

/* The size of the fewest equal blocks of at most about `most`, in whole units. */
static inline int64_t clf_matrix_even_size(int64_t total, int64_t most, int64_t unit) {
    return total <= clf_max(most, 1)
               ? total
               : clf_min(total, clf_round_up(clf_even_size(total, most), unit));
}

/* threads.c. Each sets the threads, and cuts the blocks or the sum for them. */
void clf_matrix_share_blocks(clf_matrix *plan);
void clf_matrix_split_sums(clf_matrix *plan);

/* cost.c */
double clf_matrix_cycles(const clf_matrix *plan);

static inline int64_t clf_matrix_batch(const clf_matrix_shape *shape) {
    return shape->batch[0].size * shape->batch[1].size;
}

static inline int64_t clf_matrix_scratch_bytes(const clf_matrix *plan) {
    return plan->a_bytes + plan->b_bytes +
           (plan->is_long_sum + (plan->parts == 1)) * plan->sum_floats * FLOAT_BYTES;
}

/* run.c. The operands are those of the shape before any transposing. */
void clf_matrix_run(const clf_matrix *plan, const void *a, const void *b, const clf_output *output,
                    bool lifts_b, void *workspace);

/* multiply.c: the device's `multiply`. */
bool clf_cpu_multiply(const clf_device *device, const clf_gemm_desc *gemm, const void *a,
                      const void *b, void *c);
