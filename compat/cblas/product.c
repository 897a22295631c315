/* BLAS products through clf_gemm_run(), on one device for the whole process. */
#include "product.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Each thread has one, which only grows, so that steady calls allocate nothing. */
typedef struct workspace {
    size_t bytes;
    char memory[];
} workspace;

static clf_device *_Atomic opened;
static pthread_key_t workspace_key;

static void open_device(void) {
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu"};
    clf_device *device;
    if (pthread_key_create(&workspace_key, free) == 0 && clf_device_open(&desc, &device) == CLF_OK)
        opened = device;
}

static inline clf_device *the_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!opened)
        pthread_once(&once, open_device);
    return opened;
}

static void *lend_workspace(void *user_data, size_t bytes, void *stream) {
    (void)user_data;
    (void)stream;
    workspace *kept = pthread_getspecific(workspace_key);
    if (kept && kept->bytes >= bytes)
        return kept->memory;
    workspace *larger = malloc(sizeof *larger + bytes);
    if (!larger || pthread_setspecific(workspace_key, larger) != 0) {
        free(larger);
        return NULL;
    }
    free(kept);
    larger->bytes = bytes;
    return larger->memory;
}

/* With alpha 0 the operands are not read, and with beta 0 neither is C. */
static void multiply_in_a_loop(const clf_gemm_desc *g, const float *a, const float *b, float *c) {
    int64_t depth = g->alpha == 0 ? 0 : g->k;
    for (int64_t column = 0; column < g->n; column++) {
        for (int64_t row = 0; row < g->m; row++) {
            double sum = 0;
            for (int64_t i = 0; i < depth; i++)
                sum += (double)a[row * g->a.row_stride + i * g->a.column_stride] *
                       b[i * g->b.row_stride + column * g->b.column_stride];
            float *out = &c[row + column * g->c.column_stride];
            *out = (depth ? g->alpha * (float)sum : 0) + (g->beta == 0 ? 0 : g->beta * *out);
        }
    }
}

static inline bool library_multiplies(const clf_gemm_desc *gemm, const float *a, const float *b,
                                      float *c) {
    static const clf_allocator allocator = {.size = sizeof allocator, .allocate = lend_workspace};
    return gemm->alpha != 0 && gemm->k > 0 &&
           clf_gemm_run(the_device(), gemm, a, b, c, &allocator) == CLF_OK;
}

/* BLAS has no way to report a failure. So a batch that the library refuses, as it does one whose
 * results overlap, goes a product at a time, and a plain loop is the last resort. */
static __attribute__((noinline)) void multiply_apart(clf_gemm_desc gemm, const float *a,
                                                     const float *b, float *c) {
    int64_t batch = gemm.batch;
    gemm.batch = 1;
    for (int64_t i = 0; i < batch; i++) {
        const float *own_a = gemm.k ? a + i * gemm.a.batch_stride : a;
        const float *own_b = gemm.k ? b + i * gemm.b.batch_stride : b;
        if (!library_multiplies(&gemm, own_a, own_b, c + i * gemm.c.batch_stride))
            multiply_in_a_loop(&gemm, own_a, own_b, c + i * gemm.c.batch_stride);
    }
}

void multiply(const clf_gemm_desc *gemm, const float *a, const float *b, float *c) {
    if (!library_multiplies(gemm, a, b, c))
        multiply_apart(*gemm, a, b, c);
}
