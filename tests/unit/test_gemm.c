/* Matrix products through the public interface. Small integers make every right answer exact. */
#include "base/arithmetic.h"
#include "base/random.h"
#include "core/gemm/gemm.h"
#include "planning.h"

#include <math.h>
#include <stdlib.h>

/* Allocated to the element, so that the address sanitizer sees any stray access. */
typedef struct matrix {
    float *memory, *first;
    int64_t count;
} matrix;

static clf_device *open_cpu(int threads) {
    clf_device *device = NULL;
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu", .threads = threads};
    assert_ok(clf_device_open(&desc, &device));
    return device;
}

static bool one_in(clf_random *random, int odds) {
    return clf_random_between(random, 1, odds) == 1;
}

/* By rows or by columns, and now and then with gaps, reversed or broadcast. */
static matrix draw_matrix(clf_random *random, const int64_t size[3], bool written,
                          clf_matrix_desc *desc) {
    int64_t *strides[] = {&desc->row_stride, &desc->column_stride, &desc->batch_stride};
    int innermost = one_in(random, 2);
    int64_t step = one_in(random, 12) ? 2 : 1;
    int64_t origin = 0;
    matrix m = {.count = 1};
    desc->layout = CLF_BY_STRIDES;
    for (int i = 0; i < 3; i++) {
        int axis = i < 2 ? i ^ innermost : i;
        int64_t stride = !written && one_in(random, i < 2 ? 20 : 3) ? 0 : step;
        *strides[axis] = one_in(random, 15) ? -stride : stride;
        origin -= clf_min(0, *strides[axis] * (size[axis] - 1));
        m.count += stride * (size[axis] - 1);
        step = step * size[axis] + (one_in(random, 3) ? clf_random_between(random, 1, 70) : 0);
    }
    m.memory = malloc((size_t)m.count * sizeof(float));
    assert_non_null(m.memory);
    m.first = m.memory + origin;
    for (int64_t i = 0; i < m.count; i++)
        m.memory[i] = (float)clf_random_between(random, -3, 3);
    return m;
}

static int64_t offset_of(const clf_matrix_desc *desc, int64_t product, int64_t row,
                         int64_t column) {
    return product * desc->batch_stride + row * desc->row_stride + column * desc->column_stride;
}

/* Returns all of c's memory as it must end up. With beta 0, c is first spoilt. */
static float *expect(const clf_gemm_desc *g, matrix a, matrix b, matrix c) {
    size_t bytes = (size_t)c.count * sizeof(float);
    float *expected = malloc(bytes);
    assert_non_null(expected);
    memcpy(expected, c.memory, bytes);
    for (int64_t index = 0; index < g->batch * g->m * g->n; index++) {
        int64_t product = index / g->n / g->m;
        int64_t row = index / g->n % g->m;
        int64_t column = index % g->n;
        float sum = 0;
        for (int64_t i = 0; i < g->k; i++)
            sum += a.first[offset_of(&g->a, product, row, i)] *
                   b.first[offset_of(&g->b, product, i, column)];
        float *out = c.first + offset_of(&g->c, product, row, column);
        expected[out - c.memory] = g->alpha * sum + g->beta * *out;
        *out = g->beta == 0 ? NAN : *out;
    }
    return expected;
}

static clf_gemm_desc draw_sizes(clf_random *random) {
    static const int64_t most[] = {1, 4, 17, 64, 64, 300, 1100};
    clf_gemm_desc g = {.size = sizeof g};
    do {
        int64_t *sizes[] = {&g.m, &g.n, &g.k};
        for (int i = 0; i < 3; i++)
            *sizes[i] = clf_random_between(random, 1, most[clf_random_between(random, 0, 6)]);
        g.batch = one_in(random, 4) ? clf_random_between(random, 2, 5) : 1;
    } while (g.m * g.n * g.k * g.batch > 3000000);
    g.alpha = one_in(random, 3) ? -2 : 1;
    g.beta = (float)clf_random_between(random, 0, 2) / 2;
    return g;
}

static void check_random_product(clf_device *device, clf_random *random) {
    clf_gemm_desc g = draw_sizes(random);
    matrix a = draw_matrix(random, (int64_t[]){g.m, g.k, g.batch}, false, &g.a);
    matrix b = draw_matrix(random, (int64_t[]){g.k, g.n, g.batch}, false, &g.b);
    matrix c = draw_matrix(random, (int64_t[]){g.m, g.n, g.batch}, true, &g.c);
    float *expected = expect(&g, a, b, c);
    clf_conv_desc conv = {.size = sizeof conv};
    char text[CLF_CONV_TEXT_SIZE];
    assert_ok(clf_gemm_describe(&g, &conv));
    assert_ok(clf_conv_format(&conv, text, sizeof text));
    clf_run_args args = {.size = sizeof args, .x = a.first, .w = b.first, .out = c.first};
    bool by_text = one_in(random, 3);
    conv = parsed(text);
    assert_ok(by_text ? clf_conv_run(device, &conv, NULL, &args, NULL)
                      : clf_gemm_run(device, &g, a.first, b.first, c.first, NULL));
    for (int64_t i = 0; i < c.count; i++)
        if (c.memory[i] != expected[i])
            fail_msg("%s, %s: element %ld is %g, not %g", text, by_text ? "planned" : "in one call",
                     (long)i, c.memory[i], expected[i]);
    free(a.memory);
    free(b.memory);
    free(c.memory);
    free(expected);
}

TEST(random_products_are_exact_and_write_nothing_else) {
    static const char *const limits[] = {"plain", ""};
    clf_random random = {5};
    for (int i = 0; i < 4; i++) {
        setenv("CLIFFLESS_ISA", limits[i % 2], 1);
        clf_device *device = open_cpu(i < 2 ? 1 : 3);
        for (int count = 0; count < 400; count++)
            check_random_product(device, &random);
        clf_device_close(device);
    }
}

TEST(dense_layouts_need_no_strides) {
    const float a[] = {1, 2, 3, 4, 5, 6};
    const float b[] = {1, 0, -1, 2, 2, 2};
    float c[4];
    clf_device *device = open_cpu(1);
    clf_gemm_desc gemm = {.size = sizeof gemm, .m = 2, .n = 2, .k = 3, .b.layout = CLF_BY_COLUMNS};
    assert_ok(clf_gemm_run(device, &gemm, a, b, c, NULL));
    assert_true(c[0] == -2 && c[1] == 12 && c[2] == -2 && c[3] == 30);
    clf_device_close(device);
}

TEST(strings_have_one_spelling) {
    static const char *const pairs[][2] = {
        {"GEMM k256 n2 m256", "gemm,m256,n2,k256,fp32"},
        {"gemm,m3,n4,k5,a=5:1,b=1:5,batch1,bf16", "gemm,m3,n4,k5,bf16,b=columns"},
        {"gemm,m3,n4,k5,batch2,b=4:1:0,c=columns,beta=1,strict,alpha=0.5",
         "gemm,m3,n4,k5,batch2,fp32,strict,b=4:1:0,c=columns,alpha=0.5,beta=1"}};
    for (size_t i = 0; i < 2 * CLF_COUNT(pairs); i++) {
        char text[CLF_CONV_TEXT_SIZE];
        clf_conv_desc conv = parsed(pairs[i / 2][i % 2]);
        assert_ok(clf_conv_format(&conv, text, sizeof text));
        assert_string_equal(text, pairs[i / 2][1]);
    }
}

TEST(bad_strings_are_refused) {
    static const char *const cases[][2] = {{"gemm,n2,k3", "needs m"},
                                           {"gemm,m-1,n2,k3", "m is -1"},
                                           {"gemm,m2,n2,k3,f3", "'f3'"},
                                           {"gemm,m2,n2,k3,batch0", "'batch0'"},
                                           {"gemm,m2,n2,k3,batch2,a=3:1", "third stride"},
                                           {"gemm,m2,n2,k3,c=1:1", "overlap"},
                                           {"gemm,m2,n2,k3,batch2,c=2:1:3", "overlap"},
                                           {"gemm,m9,n2,k3,a=9223372036854775807:1", "too large"},
                                           {"gemm,m2,n70000,k3,batch70000", "batch times"}};
    for (size_t i = 0; i < CLF_COUNT(cases); i++) {
        clf_conv_desc conv = {.size = sizeof conv};
        assert_refused(clf_conv_parse(cases[i][0], &conv), CLF_INVALID_ARGUMENT, cases[i][1]);
    }
}

TEST(bad_arguments_are_refused) {
    float a[4] = {0};
    float c[4];
    clf_device *device = open_cpu(1);
    clf_gemm_desc gemm = {.size = sizeof gemm, .m = 2, .n = 2, .k = 2};
    assert_refused(clf_gemm_run(device, &gemm, a, NULL, c, NULL), CLF_INVALID_ARGUMENT, "b is");
    assert_refused(clf_gemm_run(device, &gemm, a, c, c, NULL), CLF_INVALID_ARGUMENT, "c is also");
    assert_refused(clf_gemm_run(device, &gemm, (char *)a + 1, a, c, NULL), CLF_INVALID_ARGUMENT,
                   "aligned");
    gemm.m = 0;
    assert_ok(clf_gemm_run(device, &gemm, NULL, NULL, NULL, NULL));
    gemm.k = 0;
    assert_refused(clf_gemm_run(device, &gemm, a, a, c, NULL), CLF_INVALID_ARGUMENT, "k is 0");
    clf_conv_desc conv = parsed("c4,8x8,k4,f3");
    conv.flags |= CLF_CONV_GEMM;
    clf_plan *plan;
    assert_refused(clf_plan_create(device, &conv, NULL, &plan), CLF_INVALID_ARGUMENT,
                   "CLF_CONV_GEMM");
    clf_device_close(device);
}

/* A valid product, in which a few fields may have been pushed to or past their limits. */
static clf_gemm_desc draw_borderline(clf_random *random) {
    static const int64_t numbers[] = {INT64_MIN, -1,      0,       1,         2,         3,
                                      INT16_MAX, 1 << 15, 1 << 25, INT32_MAX, 1LL << 31, INT64_MAX};
    static const float factors[] = {0, -2, 0x1p-140F, INFINITY, NAN};
    clf_gemm_desc g = {sizeof g, 3, 2, 3, 1, .alpha = 1};
    g.a = g.b = g.c = (clf_matrix_desc){CLF_BY_STRIDES, 1, 3, 0};
    clf_matrix_desc *matrices[] = {&g.a, &g.b, &g.c};
    int64_t *integers[] = {&g.m,
                           &g.n,
                           &g.k,
                           &g.batch,
                           &g.a.row_stride,
                           &g.a.column_stride,
                           &g.b.row_stride,
                           &g.b.column_stride,
                           &g.c.row_stride,
                           &g.c.column_stride};
    for (size_t i = 0; i < CLF_COUNT(integers); i++)
        if (one_in(random, 5))
            *integers[i] = numbers[clf_random_between(random, 0, CLF_COUNT(numbers) - 1)];
    if (one_in(random, 5))
        *(one_in(random, 2) ? &g.alpha : &g.beta) =
            factors[clf_random_between(random, 0, CLF_COUNT(factors) - 1)];
    int choice = (int)clf_random_between(random, -1, 9);
    int field = (int)clf_random_between(random, 0, 15);
    if (field < 3)
        matrices[field]->layout = (clf_matrix_layout)choice;
    g.dtype = field == 3 ? (clf_dtype)choice : g.dtype;
    g.math = field == 4 ? (clf_math)choice : g.math;
    return g;
}

TEST(the_quick_check_passes_only_what_the_full_one_leaves_alone) {
    clf_random random = {9};
    int passed = 0;
    for (int i = 0; i < 50000; i++) {
        clf_gemm_desc g = draw_borderline(&random), completed;
        if (!clf_gemm_is_plainly_complete(&g))
            continue;
        passed++;
        memcpy(&completed, &g, sizeof g);
        assert_ok(clf_gemm_complete(&completed));
        assert_memory_equal(&completed, &g, sizeof g);
    }
    assert_true(passed > 1000);
}

TEST(a_tuned_product_is_remembered) {
    for (int again = 0; again < 2; again++) {
        clf_device *device = open_cpu(2);
        clf_plan *plan = plan_for(device, "gemm,m90,n3,k70,batch2,b=3:1:0", MEASURE);
        clf_plan_info info = {.size = sizeof info};
        assert_ok(clf_plan_get_info(plan, &info));
        assert_int_equal(info.source, again ? CLF_SOURCE_DATABASE : CLF_SOURCE_MEASURED);
        clf_plan_destroy(plan);
        clf_device_close(device);
    }
}

static void count_and_run(void *calls, int32_t count, void (*task)(void *, int32_t), void *data) {
    ++*(int *)calls;
    for (int32_t i = 0; i < count; i++)
        task(data, i);
}

TEST(only_products_worth_it_call_on_other_threads) {
    static float a[256 * 256], b[256 * 256], c[256 * 256];
    int calls = 0;
    clf_device *device;
    clf_device_desc desc = {sizeof desc, "cpu", 4, count_and_run, &calls, NULL};
    assert_ok(clf_device_open(&desc, &device));
    clf_gemm_desc gemm = {.size = sizeof gemm, .m = 16, .n = 16, .k = 16, .batch = 2};
    assert_ok(clf_gemm_run(device, &gemm, a, b, c, NULL));
    assert_int_equal(calls, 0);
    gemm = (clf_gemm_desc){.size = sizeof gemm, .m = 256, .n = 256, .k = 256};
    assert_ok(clf_gemm_run(device, &gemm, a, b, c, NULL));
    assert_int_equal(calls, 1);
    clf_device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(random_products_are_exact_and_write_nothing_else),
        planning_test(dense_layouts_need_no_strides),
        planning_test(strings_have_one_spelling),
        planning_test(bad_strings_are_refused),
        planning_test(bad_arguments_are_refused),
        planning_test(the_quick_check_passes_only_what_the_full_one_leaves_alone),
        planning_test(a_tuned_product_is_remembered),
        planning_test(only_products_worth_it_call_on_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
