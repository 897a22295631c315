/* What is different about the database's files on Windows. */
#include "base/files.h"
#include "planning.h"

#include <windows.h>

enum { WRITERS = 12, RECORDS_EACH = 20 };

static void save(mock_device *mock, int number) {
    char problem[64];
    snprintf(problem, sizeof problem, "n1,c4,32x8,k%d,f1,fp32,nchw", number);
    clf_database_save(&mock->device.planner->database,
                      (clf_record){.key = {"Mock/paper/1", problem, "*", -1, false},
                                   .solver = "gamma",
                                   .version = 1,
                                   .result = {.config = {{2}}, .nanoseconds = 1}});
}

static void assert_tuning_is_kept(void) {
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_fresh_choice(MOCK_PROBLEM, NULL, 1, CLF_SOURCE_DATABASE);
    assert_ok(clf_database_prune(NULL, NULL, 0, NULL));
    assert_int_equal(summary_of(NULL).records, 1);
    assert_string_equal(warnings, "");
}

TEST(the_database_is_under_local_application_data) {
    wchar_t local[CLF_PATH_SIZE];
    char path[CLF_PATH_SIZE];
    unsetenv("CLIFFLESS_DB");
    assert_true(SetCurrentDirectoryA(scratch));
    assert_true(GetFullPathNameW(L"Zoë 模型 🧗", CLF_PATH_SIZE, local, NULL));
    assert_true(SetEnvironmentVariableW(L"LOCALAPPDATA", local));
    assert_ok(clf_database_path(CLF_DATABASE_USER, path, sizeof path));
    assert_mentions(path, "\\Zoë 模型 🧗\\cliffless\\db");
    assert_tuning_is_kept();
    assert_true(GetFileAttributesW(L"Zoë 模型 🧗\\cliffless\\db") != INVALID_FILE_ATTRIBUTES);
    assert_true(SetCurrentDirectoryA(".."));

    assert_true(SetEnvironmentVariableW(L"LOCALAPPDATA", NULL));
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_mentions(warnings, "not saved");
}

TEST(paths_may_be_long_and_in_any_form) {
    char full[MAX_PATH];
    char path[CLF_PATH_SIZE];
    assert_true(GetFullPathNameA(scratch, sizeof full, full, NULL));
    snprintf(path, sizeof path, "%s/%0150d\\.\\%0150d/db", full, 1, 2);
    setenv("CLIFFLESS_DB", path, 1);
    assert_tuning_is_kept();
    snprintf(path, sizeof path, "%s/%0150d", full, 1);
    assert_true(MoveFileA(path, in_scratch("short"))); /* or nftw() could not clear it away */
    snprintf(path, sizeof path, "\\\\?\\%s\\extended\\db", full);
    setenv("CLIFFLESS_DB", path, 1);
    assert_tuning_is_kept();
}

static clf_status prune_meanwhile(void *data, char *line, size_t length) {
    assert_int_equal(strlen(line), length);
    ++*(int *)data;
    return clf_database_prune(NULL, NULL, 0, NULL);
}

static clf_status note_file(void *path, const char *name) {
    if (strstr(name, ".clfdb"))
        clf_join_path(path, folder, name);
    return CLF_OK;
}

TEST(a_file_can_be_compacted_while_it_is_read) {
    char path[CLF_PATH_SIZE];
    int lines = 0;
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_ok(clf_folder_list(folder, note_file, path));
    assert_ok(clf_file_read_lines(path, prune_meanwhile, &lines));
    assert_int_equal(lines, 2);
    assert_int_equal(clf_file_look(path).kind, CLF_NO_FILE);
    assert_int_equal(summary_of(folder).records, 1);
    assert_string_equal(warnings, "");
}

static DWORD WINAPI close_soon(void *file) {
    Sleep(30);
    return CloseHandle(file);
}

TEST(a_scanner_that_holds_a_file_is_waited_for) {
    char path[CLF_PATH_SIZE];
    assert_fresh_choice(MOCK_PROBLEM, MEASURE, 1, CLF_SOURCE_MEASURED);
    assert_ok(clf_folder_list(folder, note_file, path));
    HANDLE held = CreateFileA(path, GENERIC_READ, 0, NULL, OPEN_EXISTING, 0, NULL);
    assert_refused(clf_file_remove(path), CLF_IO_ERROR, "cannot remove");
    assert_non_null(CreateThread(NULL, 0, close_soon, held, 0, NULL));
    assert_int_equal(summary_of(folder).records, 1);
}

static HANDLE start_self(const char *role, int number) {
    char line[CLF_PATH_SIZE];
    snprintf(line, sizeof line, "%s %s %d", GetCommandLineA(), role, number);
    STARTUPINFOA start = {.cb = sizeof start};
    PROCESS_INFORMATION child;
    assert_true(CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &child));
    return child.hProcess;
}

static DWORD wait_for(HANDLE child) {
    DWORD status;
    assert_int_equal(WaitForSingleObject(child, 120000), WAIT_OBJECT_0);
    assert_true(GetExitCodeProcess(child, &status));
    return status;
}

static int play(const char *role, int number) {
    clf_set_warning_handler(collect_warning, NULL);
    if (strcmp(role, "pruner") == 0) {
        for (ULONGLONG end = GetTickCount64() + 60000; GetTickCount64() < end;)
            clf_database_prune(NULL, NULL, 0, NULL);
        return 0;
    }
    mock_device *mock = mock_open(mock_upset);
    for (int i = 0; i < RECORDS_EACH; i++)
        save(mock, 1 + number * RECORDS_EACH + i);
    fputs(warnings, stdout);
    return warnings[0] != '\0';
}

TEST(a_crowd_of_writers_loses_nothing_while_pruners_are_killed) {
    HANDLE writers[WRITERS];
    int64_t seen = 0;
    for (int i = 0; i < WRITERS; i += 2) {
        HANDLE pruner = start_self("pruner", 0);
        writers[i] = start_self("writer", i);
        writers[i + 1] = start_self("writer", i + 1);
        Sleep(10 * i);
        assert_true(TerminateProcess(pruner, 9));
        assert_int_equal(wait_for(pruner), 9);
        int64_t records = summary_of(folder).records;
        assert_true(records >= seen);
        seen = records;
    }
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(wait_for(writers[i]), 0);
    assert_int_equal(summary_of(folder).records, WRITERS * RECORDS_EACH);
    assert_string_equal(warnings, "");
}

int main(int argc, char **argv) {
    if (argc == 3)
        return play(argv[1], (int)strtol(argv[2], NULL, 10));
    const struct CMUnitTest tests[] = {
        planning_test(a_crowd_of_writers_loses_nothing_while_pruners_are_killed),
        planning_test(a_file_can_be_compacted_while_it_is_read),
        planning_test(a_scanner_that_holds_a_file_is_waited_for),
        planning_test(paths_may_be_long_and_in_any_form),
        planning_test(the_database_is_under_local_application_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
