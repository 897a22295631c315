/* What records mean to the planner, and the upkeep of a database. */
#include "base/files.h"
#include "db/database.h"
#include "db/folder.h"
#include "planning.h"

#define LIMITED(mode) OPTIONS(.find = (mode), .max_workspace = 2000)

static clf_record sample(void) {
    return (clf_record){.key = {"Mock/paper/1", MOCK_PROBLEM ",fp32,nchw", "*", -1, false},
                        .solver = "gamma",
                        .version = 1,
                        .result = {.config = {{2}}, .nanoseconds = 1500, .written = 7000}};
}

static void plant(const char *where, clf_record record) {
    char file[2 * CLF_RECORD_SIZE] = CLF_DATABASE_HEADER;
    clf_record_format(&record, file + strlen(file));
    assert_ok(clf_folder_add(where, file, strlen(file), false));
}

TEST(the_format_is_as_documented) {
    clf_record record = sample();
    char line[CLF_RECORD_SIZE];
    clf_record_format(&record, line);
    assert_string_equal(line, "7fb675a465c52fb2\tMock/paper/1\tn1,c4,32x8,k4,f1,fp32,nchw\traw\t-1"
                              "\t*\tgamma\t1\t2\t0\t1500\t0\t0\tmeasure\t7000\n");
}

TEST(a_record_serves_only_what_it_was_measured_for) {
    assert_fresh_choice(MOCK_PROBLEM ",alpha=3", MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM ",alpha=0.5", NULL, 1, CLF_SOURCE_DATABASE);
    plant(folder, sample());
    assert_fresh_choice(MOCK_PROBLEM, NULL, 2, CLF_SOURCE_DATABASE);
    assert_fresh_choice(MOCK_PROBLEM ",strict", NULL, 0, CLF_SOURCE_ESTIMATE);
    assert_fresh_choice(MOCK_PROBLEM ",bias", NULL, 0, CLF_SOURCE_ESTIMATE);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.flags = CLF_PLAN_PACKED_WEIGHTS), 0,
                        CLF_SOURCE_ESTIMATE);
}

TEST(every_record_of_a_large_database_is_found) {
    enum { RECORDS = 2 * CLF_RECORDS_IN_PAGE + 1, LINE_BYTES = 128 };
    static char file[RECORDS * LINE_BYTES + CLF_RECORD_SIZE] = CLF_DATABASE_HEADER;
    char problem[64];
    clf_record record = sample();
    record.key.problem = problem;
    size_t length = strlen(file);
    for (int i = 1; i <= RECORDS; i++) {
        snprintf(problem, sizeof problem, "n%d,c4,32x8,k4,f1,fp32,nchw", i);
        record.result.nanoseconds = i;
        length += clf_record_format(&record, file + length);
    }
    assert_ok(clf_folder_add(folder, file, length, false));
    mock_device *mock = mock_open(mock_upset);
    clf_database database;
    clf_database_open(&database, &mock->device);
    for (int i = 1; i <= RECORDS; i++) {
        clf_advice advice;
        snprintf(problem, sizeof problem, "n%d,c4,32x8,k4,f1,fp32,nchw", i);
        assert_true(clf_database_look_up(&database, &record.key, &advice));
        assert_int_equal(advice.result.nanoseconds, i);
    }
    clf_database_close(&database);
    clf_device_close(&mock->device);
}

TEST(another_devices_record_is_ignored) {
    clf_record record = sample();
    record.key.device = "Mock/paper/2";
    plant(folder, record);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
}

TEST(an_upgrade_invalidates_only_its_own_solvers_records) {
    plant(folder, sample());
    assert_fresh_choice("n1,c4,32x8,k5,f1", MEASURE, 1, CLF_SOURCE_MEASURED);
    mock_device *mock = mock_open(mock_upset);
    mock->solver[GAMMA].version = 2;
    assert_choice(mock, MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
    assert_choice(mock, "n1,c4,32x8,k5,f1", NULL, 1, CLF_SOURCE_DATABASE);
    clf_database_summary summary = {.size = sizeof summary};
    assert_ok(clf_database_prune(NULL, &mock->device, 0, &summary));
    assert_int_equal(summary.removed, 1);
    assert_int_equal(summary_of(folder).records, 1);
    clf_device_close(&mock->device);
}

TEST(a_configuration_that_was_not_offered_reaches_no_solver) {
    clf_record record = sample();
    record.result.config.value[0] = 1000000;
    plant(folder, record);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
}

TEST(a_restricted_result_does_not_poison_a_free_one) {
    assert_fresh_choice(MOCK_PROBLEM, LIMITED(CLF_FIND_MEASURE), 0, CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.find = CLF_FIND_MEASURE, .solvers = "late"), 2,
                        CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM, LIMITED(CLF_FIND_ESTIMATE), 0, CLF_SOURCE_DATABASE);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.max_workspace = 3000), 0, CLF_SOURCE_DATABASE);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.max_workspace = 9000), 1, CLF_SOURCE_DATABASE);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.max_workspace = 10), 2, CLF_SOURCE_ESTIMATE);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.solvers = "late"), 2, CLF_SOURCE_DATABASE);
}

TEST(the_users_records_lie_over_the_systems) {
    clf_record record = sample();
    record.result.written = INT64_C(99999999999999);
    plant(in_scratch("system"), record);
    setenv("CLIFFLESS_SYSTEM_DB", in_scratch("system"), 1);
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 2, CLF_SOURCE_DATABASE);
    record = sample();
    record.solver = "beta";
    record.result.config.value[0] = 1;
    plant(folder, record);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);
}

TEST(retuning_supersedes_a_record_from_the_future) {
    clf_record record = sample();
    record.result.written = INT64_C(99999999999999);
    plant(folder, record);
    assert_fresh_choice(MOCK_PROBLEM, OPTIONS(.find = CLF_FIND_MEASURE, .flags = CLF_PLAN_RETUNE),
                        1, CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);
    assert_int_equal(summary_of(folder).superseded, 1);
}

TEST(the_database_is_read_once) {
    mock_device *mock = mock_open(mock_upset);
    assert_choice(mock, "n1,c9,9,k9,f1", NULL, 0, CLF_SOURCE_ESTIMATE);
    plant(folder, sample());
    assert_choice(mock, MOCK_PROBLEM, NULL, 0, CLF_SOURCE_ESTIMATE);
    clf_device_close(&mock->device);
}

static void describe(void *text, const clf_record_info *record) {
    snprintf(text, 200, "%s %s %s %d %s %zu %zu %.1f %u", record->device, record->problem,
             record->solver, record->solver_version, record->config, record->max_workspace,
             record->workspace_bytes, record->seconds, record->flags);
}

TEST(listing_shows_what_was_measured) {
    assert_int_equal(summary_of(NULL).records, 0);
    assert_fresh_choice(MOCK_PROBLEM, LIMITED(CLF_FIND_MEASURE), 0, CLF_SOURCE_MEASURED);
    char text[200];
    assert_ok(clf_database_list(NULL, describe, text, NULL));
    assert_string_equal(text, "Mock/paper/1 n1,c4,32x8,k4,f1,fp32,nchw alpha 1 0 1128 1128 1.5 2");
}

TEST(merging_adds_what_is_new_and_pruning_drops_what_is_old) {
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    clf_record record = sample();
    plant(in_scratch("other"), record);
    record.key.packed = true;
    plant(in_scratch("other"), record);
    clf_database_summary summary = {.size = sizeof summary};
    for (int added = 1; added >= 0; added--) {
        assert_ok(clf_database_merge(NULL, in_scratch("other"), &summary));
        assert_int_equal(summary.added, added);
        assert_int_equal(summary.records, 2);
    }
    assert_fresh_choice(MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);
    assert_int_equal(summary_of(in_scratch("other")).files, 2);
    assert_ok(clf_database_prune(NULL, NULL, 3600, &summary));
    assert_int_equal(summary.removed, 1);
    assert_int_equal(summary_of(folder).files, 1);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);

    assert_refused(clf_database_merge(NULL, in_scratch("absent"), NULL), CLF_IO_ERROR, "absent");
    assert_ok(clf_file_publish(in_scratch("letter"), "Dear all\n", 9, false));
    assert_refused(clf_database_merge(NULL, in_scratch("letter"), NULL), CLF_IO_ERROR,
                   "no readable record");
    assert_refused(clf_database_prune(NULL, NULL, -1, NULL), CLF_INVALID_ARGUMENT, "max_age");
}

#ifndef _WIN32 /* which has a test of its own */
static const char *user_path(void) {
    static char path[CLF_PATH_SIZE];
    assert_ok(clf_database_path(CLF_DATABASE_USER, path, sizeof path));
    return path;
}

TEST(the_folder_follows_the_environment) {
    assert_string_equal(user_path(), folder);
    unsetenv("CLIFFLESS_DB");
    setenv("HOME", "/home/someone", 1);
    setenv("XDG_CACHE_HOME", "/cache", 1);
    assert_string_equal(user_path(), "/cache/cliffless/db");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_string_equal(user_path(), "/home/someone/.cache/cliffless/db");
    unsetenv("HOME");
    assert_string_equal(user_path(), "");
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_mentions(warnings, "not saved");
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        planning_test(the_format_is_as_documented),
        planning_test(a_record_serves_only_what_it_was_measured_for),
        planning_test(every_record_of_a_large_database_is_found),
        planning_test(another_devices_record_is_ignored),
        planning_test(an_upgrade_invalidates_only_its_own_solvers_records),
        planning_test(a_configuration_that_was_not_offered_reaches_no_solver),
        planning_test(a_restricted_result_does_not_poison_a_free_one),
        planning_test(the_users_records_lie_over_the_systems),
        planning_test(retuning_supersedes_a_record_from_the_future),
        planning_test(the_database_is_read_once),
        planning_test(listing_shows_what_was_measured),
        planning_test(merging_adds_what_is_new_and_pruning_drops_what_is_old),
#ifndef _WIN32
        planning_test(the_folder_follows_the_environment),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
