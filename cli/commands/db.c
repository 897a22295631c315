#include "commands/commands.h"
#include "output.h"
#include "session.h"
#include "system.h"

#include <stdlib.h>

static int failure(clf_status status) {
    if (status != CLF_OK)
        complain("%s", clf_last_error());
    return exit_status_of(status);
}

static void json_record(void *unused, const clf_record_info *record) {
    (void)unused;
    json_open(NULL, '{');
    json_text("problem", record->problem);
    json_text("device", record->device);
    json_text("solver", record->solver);
    json_integer("solver_version", record->solver_version);
    json_text("config", record->config);
    json_number("ms", record->seconds * 1e3);
    json_integer("workspace_bytes", (long long)record->workspace_bytes);
    json_bool("packed_weights", record->flags & CLF_PLAN_PACKED_WEIGHTS);
    if (record->flags & CLF_PLAN_LIMIT_WORKSPACE)
        json_integer("max_workspace", (long long)record->max_workspace);
    if (*record->solvers)
        json_text("solvers", record->solvers);
    json_bool("exhaustive", record->find == CLF_FIND_EXHAUSTIVE);
    json_integer("written", record->written);
    json_close('}');
}

static void print_record(void *unused, const clf_record_info *record) {
    (void)unused;
    printf("%-52s %9s %10s  %s %s, %s weights", record->problem,
           show_ms(record->seconds * 1e3).text, show_bytes((double)record->workspace_bytes).text,
           record->solver, record->config,
           record->flags & CLF_PLAN_PACKED_WEIGHTS ? "packed" : "raw");
    if (record->flags & CLF_PLAN_LIMIT_WORKSPACE)
        printf(", limit %s", show_bytes((double)record->max_workspace).text);
    if (*record->solvers)
        printf(", solvers %s", record->solvers);
    printf(", on %s\n", record->device);
}

static void print_summary(const options *given, const clf_database_summary *summary) {
    const struct {
        const char *key, *label;
        int64_t value;
    } counts[] = {{"records", "records", summary->records},
                  {"files", "files", summary->files},
                  {"added", "added", summary->added},
                  {"removed", "removed", summary->removed},
                  {"superseded", "superseded", summary->superseded},
                  {"damaged_lines", "damaged lines", summary->damaged_lines},
                  {"skipped_files", "skipped files", summary->skipped_files}};
    if (given->json)
        json_open(NULL, '{');
    for (size_t i = 0; i < COUNT(counts); i++) {
        if (given->json)
            json_integer(counts[i].key, counts[i].value);
        else if (i == 0 || counts[i].value)
            printf("%s%s: %lld", i ? ", " : "", counts[i].label, (long long)counts[i].value);
    }
    if (given->json)
        json_close('}');
    else
        putchar('\n');
}

static int print_path(const options *given) {
    char path[CLF_PATH_SIZE];
    clf_status status = clf_database_path(CLF_DATABASE_USER, path, sizeof path);
    if (status != CLF_OK)
        return failure(status);
    if (!*path) {
        complain("there is no database folder: set CLIFFLESS_DB, XDG_CACHE_HOME or HOME");
        return EXIT_WRONG;
    }
    if (given->json) {
        json_open(NULL, '{');
        json_text("path", path);
        json_close('}');
    } else {
        puts(path);
    }
    return EXIT_SUCCESS;
}

static int list(const options *given, const char *folder) {
    clf_database_summary summary = {.size = sizeof summary};
    clf_status status =
        clf_database_list(folder, given->json ? json_record : print_record, NULL, &summary);
    if (status == CLF_OK && !given->json)
        print_summary(given, &summary);
    return failure(status);
}

static int check(const options *given, const char *folder) {
    clf_database_summary summary = {.size = sizeof summary};
    clf_status status = clf_database_list(folder, NULL, NULL, &summary);
    if (status != CLF_OK)
        return failure(status);
    print_summary(given, &summary);
    if (summary.damaged_lines)
        complain("damaged lines are ignored; 'cliffless db prune' removes them");
    return summary.damaged_lines || summary.skipped_files ? EXIT_WRONG : EXIT_SUCCESS;
}

static int merge(const options *given) {
    int outcome = EXIT_SUCCESS;
    for (size_t i = 1; i < given->argument_count; i++) {
        clf_database_summary summary = {.size = sizeof summary};
        clf_status status = clf_database_merge(NULL, given->arguments[i], &summary);
        if (status == CLF_OK)
            print_summary(given, &summary);
        else
            outcome = failure(status);
    }
    return outcome;
}

static int prune(const options *given, const char *folder) {
    session state = {.given = given};
    if (session_open_device(&state)) {
        clf_database_summary summary = {.size = sizeof summary};
        double max_age = given->max_age_days * 24 * 3600;
        state.status = failure(clf_database_prune(folder, state.device, max_age, &summary));
        if (!state.status)
            print_summary(given, &summary);
    }
    return session_close(&state);
}

static int db(const options *given) {
    enum { LIST, CHECK, PRUNE, MERGE, PATH };
    static const char *const actions[] = {"list", "check", "prune", "merge", "path", NULL};
    int action = word_index(given->arguments[0], actions);
    size_t operands = given->argument_count - 1;
    if (action < 0 || (action == MERGE ? operands == 0 : operands > (action != PATH))) {
        complain("db takes one of: list [SOURCE], check [SOURCE], merge SOURCE..., prune [FOLDER], "
                 "path");
        return EXIT_USAGE;
    }
    if (given->max_age_days > 0 && action != PRUNE) {
        complain("--older-than applies only to 'db prune'");
        return EXIT_USAGE;
    }
    for (size_t i = 1; i <= operands; i++) {
        if (!path_exists(given->arguments[i])) {
            complain("%s does not exist", given->arguments[i]);
            return EXIT_USAGE;
        }
    }
    const char *folder = given->arguments[1];
    return action == LIST    ? list(given, folder)
           : action == CHECK ? check(given, folder)
           : action == PRUNE ? prune(given, folder)
           : action == MERGE ? merge(given)
                             : print_path(given);
}

const command db_command = {
    .name = "db",
    .operands = "list|check|merge|prune|path",
    .summary = "Look after the tuning database",
    .details = "  list [SOURCE]     print the records in force; a source is a folder or a file\n"
               "  check [SOURCE]    name every damaged line; exit 1 if there is one\n"
               "  merge SOURCE...   add the records of other folders or files\n"
               "  prune [FOLDER]    drop damaged lines, superseded records, and this device's\n"
               "                    records of solvers that have changed\n"
               "  path              print the folder: CLIFFLESS_DB, else in the user's cache\n",
    .groups = FOR_JSON | FOR_DEVICE | FOR_DATABASE,
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = db,
};
