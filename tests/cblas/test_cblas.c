/* What the reference BLAS's test programs leave out: large sizes, batches, NaN and memory. */
#include "allocations.h"
#include "blas.h"
#include "testing.h"

#include <math.h>

enum { PITCH = 301, AREA = PITCH * PITCH, BATCH = 2 };

static float a[BATCH * AREA], b[BATCH * AREA], c[BATCH * AREA];

static void fill(float *matrix, unsigned seed) {
    for (int i = 0; i < BATCH * AREA; i++) {
        seed = seed * 1664525 + 1013904223;
        matrix[i] = (float)(seed >> 29) - 3;
    }
}

static float element(const float *matrix, int transpose, int row, int column) {
    return transpose == NO_TRANSPOSE ? matrix[row * PITCH + column] : matrix[column * PITCH + row];
}

/* Small integers come out exact. B is shared by the batch. */
static void check_batch(int transpose_a, int transpose_b, const int size[3], float beta) {
    for (int i = 0; i < BATCH * AREA; i++)
        c[i] = beta == 0 ? NAN : 1;
    cblas_sgemm_batch_strided(ROW_MAJOR, transpose_a, transpose_b, size[0], size[1], size[2], 2, a,
                              PITCH, AREA, b, PITCH, 0, beta, c, PITCH, AREA, BATCH);
    for (int i = 0; i < BATCH * AREA; i++) {
        int row = i % AREA / PITCH;
        int column = i % PITCH;
        if (row >= size[0] || column >= size[1]) {
            assert_true(beta == 0 ? isnan(c[i]) : c[i] == 1);
            continue;
        }
        float sum = 0;
        for (int j = 0; j < size[2]; j++)
            sum += element(a + i / AREA * AREA, transpose_a, row, j) *
                   element(b, transpose_b, j, column);
        assert_true(c[i] == 2 * sum + beta);
    }
}

TEST(batches_of_every_shape_are_exact) {
    static const int sizes[][3] = {
        {256, 2, 256}, {1, 300, 299}, {130, 150, 170}, {3, 2, 5}, {9, 7, 0}};
    fill(a, 1);
    fill(b, 2);
    for (int i = 0; i < 5 * 4; i++)
        check_batch(NO_TRANSPOSE + i % 2, NO_TRANSPOSE + i / 2 % 2, sizes[i / 4], (float)(i % 3));
}

TEST(alpha_zero_reads_no_operand) {
    a[0] = b[0] = NAN;
    c[0] = 3;
    cblas_sgemm(COLUMN_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, 40, 40, 40, 0, a, 40, b, 40, 2, c, 40);
    assert_true(c[0] == 6);
}

TEST(results_that_overlap_are_summed_in_order) {
    fill(a, 3);
    fill(b, 4);
    c[0] = 0;
    cblas_sgemm_batch_strided(ROW_MAJOR, NO_TRANSPOSE, TRANSPOSE, 1, 1, 50, 1, a, 50, 50, b, 50, 50,
                              1, c, 1, 0, 4);
    float sum = 0;
    for (int i = 0; i < 200; i++)
        sum += a[i] * b[i];
    assert_true(c[0] == sum);
}

/* Tiny, skinny, and large enough to need a plan and workspace. */
static long allocations_in(int rounds) {
    long before = count_allocations();
    static const int sizes[][3] = {{8, 8, 8}, {256, 2, 256}, {40, 290, 280}};
    for (int i = 0; i < 3 * rounds; i++) {
        const int *size = sizes[i % 3];
        cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, size[0], size[1], size[2], 1, a, PITCH,
                    b, PITCH, 0, c, PITCH);
    }
    return count_allocations() - before;
}

TEST(steady_calls_allocate_nothing) {
    assert_true(allocations_in(1) > 0); /* so the count does see the library */
    long steady = allocations_in(100);
#if defined(SANITIZER_ALLOCATES)
    /* A sanitizer allocates as each worker starts, and no call waits for a worker to do so. */
    for (int again = 0; again < 20 && steady > 0; again++)
        steady = allocations_in(100);
#endif
    assert_int_equal(steady, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steady_calls_allocate_nothing),
        cmocka_unit_test(batches_of_every_shape_are_exact),
        cmocka_unit_test(alpha_zero_reads_no_operand),
        cmocka_unit_test(results_that_overlap_are_summed_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
