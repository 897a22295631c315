/* The fitter, on timings that are made from known costs. */
#include "base/files.h"
#include "base/random.h"
#include "draw.h"
#include "fit.h"
#include "measure.h"
#include "testing.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#define SHARED "cpu/shared/shared.costs"
#define MATRIX "cpu/matrix/matrix.costs"

static const machine cpu = {.name = "cpu",
                            .architecture = "plain",
                            .threads = 4,
                            .peak_flops = 1e11,
                            .bytes_per_second = 6e10,
                            .level2_bytes = 1 << 20};

static const machine hopper = {.name = "cuda:0",
                               .model = "a GPU that is not here",
                               .architecture = "sm_90",
                               .threads = 132,
                               .peak_flops = 6.7e13,
                               .matrix_flops = 1e15,
                               .bytes_per_second = 3.3e12,
                               .api = CLF_GPU_CUDA,
                               .chip = "sm_90",
                               .wave_size = 32,
                               .max_block_threads = 1024,
                               .max_shared_bytes = 227 << 10};

static char folder[] = "/tmp/cliffless-fit-XXXXXX";
static char path[CLF_PATH_SIZE];
static timings all;
static trial values;

static double *cost(const char *file, const char *name) {
    for (trial_table *t = values.tables; t < values.tables + values.table_count; t++)
        for (int i = 0; i < t->table->count; i++)
            if (!strcmp(t->table->file, file) && !strcmp(t->table->rows[i].name, name))
                return &t->values[i];
    fail_msg("%s has no %s", file, name);
    abort();
}

static void draw_timings(const machine *m, size_t count) {
    timings_free(&all);
    assert_ok(machine_stand_in(m, &all.device));
    trial_begin(&values, &all.device.device);
    all.samples = calloc(all.count = count, sizeof(sample));
    for (size_t i = 0; i < count; i++) {
        draw_sample(&all.device.device, i, &(workload){0}, &all.samples[i]);
        list_contenders(&all.device.device, 5, &all.samples[i]);
    }
}

/* By the costs that the device now has, which it then forgets. The machine runs at half speed, and
 * a few timings are badly disturbed. */
static void make_up_times(void) {
    clf_random random = {1};
    for (sample *s = all.samples; s < all.samples + all.count; s++) {
        list_contenders(&all.device.device, 5, s);
        for (timing *t = s->timings; t < s->timings + s->count; t++) {
            bool is_disturbed = s->count > 3 && !is_held_out((size_t)(s - all.samples)) &&
                                clf_random_between(&random, 1, 30) == 1;
            t->seconds *= 2 * exp(0.01 * clf_random_normal(&random)) * (is_disturbed ? 3 : 1);
        }
    }
    trial_begin(&values, &all.device.device);
}

static void assert_within(double value, double wanted, double share) {
    if (!(fabs(value / wanted - 1) <= share))
        fail_msg("%g is not within %g of %g", value, share, wanted);
}

TEST(known_costs_are_found_again) {
    draw_timings(&cpu, 120);
    double memory = *cost(SHARED, "memory_line") *= 1.8;
    double moved = *cost(SHARED, "moved_element_by_4_lanes") *= 2.5;
    double unused = *cost(SHARED, "moved_element");
    double other_table = *cost(MATRIX, "step");
    make_up_times();
    score before = score_estimates(&all, true);
    assert_ok(fit_costs(&all, &values, 0.003, SHARED));
    score after = score_estimates(&all, true);
    assert_within(*cost(SHARED, "memory_line"), memory, 0.2);
    assert_within(*cost(SHARED, "moved_element_by_4_lanes"), moved, 0.2);
    assert_true(*cost(SHARED, "moved_element") == unused && *cost(MATRIX, "step") == other_table);
    assert_true(before.error > 0.08 && after.error < before.error / 2 && after.regret < 0.02);
    assert_within(after.speed, 0.5, 0.1);
}

TEST(held_out_timings_move_nothing) {
    draw_timings(&cpu, 24);
    for (size_t i = 0; i < all.count; i++)
        for (int j = 0; j < all.samples[i].count && is_held_out(i); j++)
            all.samples[i].timings[j].seconds *= j ? 1 : 100;
    assert_ok(fit_costs(&all, &values, 0.1, SHARED));
    for (int i = 0; i < values.count; i++)
        assert_true(values.values[i] == values.rows[i]->value);
    assert_true(score_estimates(&all, true).error > 1);
}

TEST(regret_is_the_first_choice_over_the_quickest) {
    draw_timings(&cpu, 1);
    sample *s = all.samples;
    assert_ok(sample_pose(s, "n1,c64,20x20,k64,f1", false));
    list_contenders(&all.device.device, 5, s);
    timing *first = s->timings;
    for (timing *t = s->timings; t < s->timings + s->count; t++)
        first = t->seconds < first->seconds ? t : first;
    assert_true(s->count > 1 && score_estimates(&all, false).regret == 0);
    for (timing *t = s->timings; t < s->timings + s->count; t++)
        t->seconds = t == first ? 3 : 2;
    assert_within(score_estimates(&all, false).regret, 0.5, 1e-9);
}

TEST(a_benchmark_is_never_drawn) {
    draw_timings(&cpu, 12);
    for (size_t i = 0; i < all.count; i++) {
        if (all.samples[i].problem.kind != CLF_KIND_CONV)
            continue;
        workload benchmarks = {.overrides = {.has_dtype = true, .dtype = CLF_BFLOAT16}};
        sample again;
        draw_sample(&all.device.device, i, &benchmarks, &again);
        assert_string_equal(again.text, all.samples[i].text);
        assert_true(workload_add(&benchmarks, again.text));
        draw_sample(&all.device.device, i, &benchmarks, &again);
        assert_string_not_equal(again.text, all.samples[i].text);
        workload_free(&benchmarks);
    }
}

static void save(const machine *m, const char *more) {
    assert_true(clf_join_path(path, folder, "timings"));
    FILE *file = fopen(path, "w");
    machine_write(m, file);
    for (size_t i = 0; i < all.count; i++)
        sample_write(&all.samples[i], file);
    fputs(more, file);
    fclose(file);
    timings_free(&all);
}

TEST(saved_timings_need_no_device) {
    for (int i = 0; i < 2; i++) {
        draw_timings(i ? &hopper : &cpu, 24);
        score drawn = score_estimates(&all, false);
        machine m = machine_of(&all.device.device);
        save(&m, "timing 1e-3 gone 1 0\n");
        assert_ok(timings_read(path, &all));
        score read = score_estimates(&all, false);
        assert_true(read.timings == drawn.timings && read.timings > 24 && all.stale == 1);
        assert_true(read.error < 1e-5);
        assert_within(read.speed, 1, 1e-5);
    }
    all.count = 0;
    save(&cpu, "raw c8,8x8,k8,f1\ntiming 1e-3 gemm\n");
    assert_refused(timings_read(path, &all), CLF_INVALID_ARGUMENT, "is not a line of saved");
    all.count = 0;
    save(&(machine){0}, "raw c8,8x8,k8,f1\n");
    assert_refused(timings_read(path, &all), CLF_INVALID_ARGUMENT, "do not describe their device");
    remove(path);
}

static void assert_file_holds(const char *text) {
    char found[256] = {0};
    FILE *file = fopen(path, "r");
    assert_true(fread(found, 1, sizeof found - 1, file) > 0);
    fclose(file);
    assert_string_equal(found, text);
}

TEST(rewriting_changes_only_values) {
    static const clf_cost rows[] = {{"step", 12e6, "cycles"}, {"item", 0.5, "share"}};
    static const clf_cost_table table = {"a.costs", rows, 2};
    static const char old[] = "/* A. */\n\nCOST(step, 12e6, \"cycles\")\n"
                              "COST(item, 0.5, \"share\") /* of it, 0.5 */\n";
    static const char fitted[] = "/* A. */\n\nCOST(step, 12e6, \"cycles\")\n"
                                 "COST(item, 0.625, \"share\") /* of it, 0.5 */\n";
    assert_true(clf_join_path(path, folder, table.file));
    assert_ok(clf_file_publish(path, old, strlen(old), false));
    trial_begin(&values, &all.device.device);
    values.lender.values(&values.lender, &table);
    *cost("a.costs", "item") = 0.625;
    assert_ok(trial_write(&values, folder));
    assert_file_holds(fitted);
    *cost("a.costs", "step") = 7;
    assert_refused(trial_write(&values, folder), CLF_INVALID_ARGUMENT, "has changed since");
    assert_file_holds(fitted);
    remove(path);
}

static clf_status copy_line(void *data, char *line, size_t length) {
    (void)length;
    fprintf(data, "%s\n", line);
    return CLF_OK;
}

/* A row that is an expression, or that takes two lines, would be found only after measuring. */
TEST(every_table_in_use_can_be_rewritten) {
    for (int i = 0; i < 2; i++) {
        draw_timings(i ? &hopper : &cpu, 150);
        for (trial_table *t = values.tables; t < values.tables + values.table_count; t++) {
            static trial one;
            char source[CLF_PATH_SIZE];
            clf_cost_table copy = {"copy.costs", t->table->rows, t->table->count};
            assert_true(clf_join_path(source, SOURCE_FOLDER, t->table->file));
            assert_true(clf_join_path(path, folder, copy.file));
            FILE *file = fopen(path, "w");
            assert_ok(clf_file_read_lines(source, copy_line, file));
            fclose(file);
            trial_begin(&one, &(clf_device){0});
            one.lender.values(&one.lender, &copy);
            for (int row = 0; row < one.count; row++)
                if (!((one.values[row] /= 2) > 0))
                    fail_msg("%s in %s has no logarithm", one.rows[row]->name, source);
            if (trial_write(&one, folder) != CLF_OK)
                fail_msg("%s cannot be rewritten", source);
            remove(path);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_costs_are_found_again),
        cmocka_unit_test(held_out_timings_move_nothing),
        cmocka_unit_test(regret_is_the_first_choice_over_the_quickest),
        cmocka_unit_test(a_benchmark_is_never_drawn),
        cmocka_unit_test(saved_timings_need_no_device),
        cmocka_unit_test(rewriting_changes_only_values),
        cmocka_unit_test(every_table_in_use_can_be_rewritten)};
    if (!mkdtemp(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    timings_free(&all);
    rmdir(folder);
    return failures;
}
