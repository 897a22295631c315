#include "audit/audit.h"
#include "output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN = 8, SHOWN_SOLVERS = 12, MOST_LISTED = 100 };

/* The records with the highest positive scores, highest first. */
typedef struct ranking {
    const audit_record *records[MOST_LISTED];
    size_t count;
} ranking;

static ranking rank(const audit *study, double (*score)(const audit_record *)) {
    ranking top = {0};
    for (size_t i = 0; i < study->record_count; i++) {
        double own = score(&study->records[i]);
        if (own <= 0)
            continue;
        size_t place = top.count;
        top.count += top.count < MOST_LISTED;
        for (; place > 0 && own > score(top.records[place - 1]); place--)
            if (place < MOST_LISTED)
                top.records[place] = top.records[place - 1];
        if (place < MOST_LISTED)
            top.records[place] = &study->records[i];
    }
    return top;
}

static double naive_score(const audit_record *record) {
    return naive_won(record) * record->naive_ms;
}

static double workspace_score(const audit_record *record) {
    return (double)record->largest_workspace_bytes;
}

static int longest_first(const void *left, const void *right) {
    const audit_solver *a = left, *b = right;
    return a->ms != b->ms ? (a->ms < b->ms) - (a->ms > b->ms) : strcmp(a->name, b->name);
}

static size_t at_most(size_t count, size_t most) { return count < most ? count : most; }

static double or_nan(double ms) { return ms > 0 ? ms : NAN; }

static double share(const audit *study, double ms) {
    return study->total_ms > 0 ? ms / study->total_ms : 0;
}

typedef struct findings {
    audit_solver *solvers; /* longest first */
    ranking naive, workspaces;
    long naive_won, naive_only;
    audit_advice advice[AUDIT_MOST_ADVICE];
    size_t advice_count;
} findings;

static void json_record(const audit *study, const char *name, const audit_record *record) {
    json_open(name, '{');
    json_text("key", record->key);
    json_text("solver", record->best_ms > 0 ? study->solvers[record->winner].name : NULL);
    json_number("ms", or_nan(record->best_ms));
    json_number("without_naive_ms", or_nan(record->rival_ms));
    json_number("without_workspace_ms", or_nan(record->lean_ms));
    json_integer("workspace_bytes", record->workspace_bytes);
    json_integer("largest_workspace_bytes", record->largest_workspace_bytes);
    json_close('}');
}

static void json_ranking(const audit *study, const char *name, const ranking *top) {
    json_open(name, '[');
    for (size_t i = 0; i < top->count; i++)
        json_record(study, NULL, top->records[i]);
    json_close(']');
}

static void json_lists(const audit *study, const findings *found) {
    json_open("solvers", '[');
    for (size_t i = 0; i < study->solver_names.count; i++) {
        json_open(NULL, '{');
        json_text("solver", found->solvers[i].name);
        json_number("ms", found->solvers[i].ms);
        json_integer("timed", found->solvers[i].timed);
        json_integer("wins", found->solvers[i].wins);
        json_close('}');
    }
    json_close(']');
    json_ranking(study, "naive_winners", &found->naive);
    json_ranking(study, "workspaces", &found->workspaces);
    json_open("cliffs", '[');
    for (size_t i = 0; i < at_most(study->cliff_count, MOST_LISTED); i++) {
        const audit_cliff *cliff = &study->cliffs[i];
        json_open(NULL, '{');
        json_text("along", cliff->by_batch ? "batch" : "size");
        json_text("measure", cliff->inverted ? "time" : "time per operation");
        json_number("ratio", cliff->ratio);
        json_record(study, "slow", cliff->slow);
        json_record(study, "fast", cliff->fast);
        json_close('}');
    }
    json_close(']');
    json_open("advice", '[');
    for (size_t i = 0; i < found->advice_count; i++) {
        json_open(NULL, '{');
        json_text("setting", found->advice[i].setting);
        json_number("saves_ms", or_nan(found->advice[i].saves_ms));
        json_text("benefit", found->advice[i].benefit);
        json_text("cost", found->advice[i].cost);
        json_close('}');
    }
    json_close(']');
}

static void print_json(const audit *study, const findings *found) {
    json_open(NULL, '{');
    json_integer("records", (long long)study->record_count);
    json_integer("skipped", study->skipped);
    json_integer("duplicates", study->duplicates);
    json_integer("zero_times", study->zero_times);
    json_integer("odd_sizes", study->odd_sizes);
    json_number("total_ms", study->total_ms);
    json_number("naive_ms", study->naive_ms);
    json_number("best_ms", study->best_ms);
    json_number("naive_share", share(study, study->naive_ms));
    json_integer("naive_won", found->naive_won);
    json_integer("naive_only", found->naive_only);
    json_integer("cliff_count", (long long)study->cliff_count);
    json_open("unsupported", '{');
    for (size_t i = 0; i < study->unsupported.count; i++)
        json_integer(study->unsupported.entries[i].text, study->unsupported.entries[i].count);
    json_close('}');
    json_lists(study, found);
    json_close('}');
}

/* Ends a row with text that came from a file. */
static void end_row(const char *key, const char *solver) {
    write_visible(stdout, key);
    fputs(*key && *solver ? "  " : "", stdout);
    write_visible(stdout, solver);
    putchar('\n');
}

static void print_overview(const audit *study, const findings *found) {
    const struct {
        long count;
        const char *what;
    } oddities[] = {{study->skipped, "bad lines, skipped"},
                    {study->duplicates, "repeated keys, of which the first counts"},
                    {study->zero_times, "times of 0, which are not measurements"},
                    {study->odd_sizes, "output sizes against the size rule"}};
    printf(
        "%zu record%s. One run of every candidate takes %s, to find winners worth %s.\n"
        "The naive solvers take %s of that (%.0f%%). MIOpen runs each candidate up to 8 times.\n",
        study->record_count, plural((long)study->record_count), show_ms(study->total_ms).text,
        show_ms(study->best_ms).text, show_ms(study->naive_ms).text,
        100 * share(study, study->naive_ms));
    for (size_t i = 0; i < COUNT(oddities); i++)
        if (oddities[i].count)
            printf("  %s: %ld\n", oddities[i].what, oddities[i].count);
    for (size_t i = 0; i < study->unsupported.count; i++) {
        printf("  included, though Cliffless cannot run them: %ld of ",
               study->unsupported.entries[i].count);
        end_row(study->unsupported.entries[i].text, "");
    }
    printf("\nSearch time by solver\n  %9s %6s %7s %7s\n", "time", "share", "timed", "wins");
    for (size_t i = 0; i < at_most(study->solver_names.count, SHOWN_SOLVERS); i++) {
        const audit_solver *solver = &found->solvers[i];
        printf("  %9s %5.1f%% %7ld %7ld  ", show_ms(solver->ms).text,
               100 * share(study, solver->ms), solver->timed, solver->wins);
        end_row("", solver->name);
    }
    if (study->solver_names.count > SHOWN_SOLVERS)
        printf("  and %zu more\n", study->solver_names.count - SHOWN_SOLVERS);
}

static void print_records(const audit *study, const findings *found) {
    printf("\nNaive beat other solvers in %ld problem%s, and was the only choice in %ld\n",
           found->naive_won, plural(found->naive_won), found->naive_only);
    for (size_t i = 0; i < at_most(found->naive.count, SHOWN); i++) {
        const audit_record *record = found->naive.records[i];
        printf("  %9s, next best %9s  ", show_ms(record->naive_ms).text,
               show_ms(or_nan(record->rival_ms)).text);
        end_row(record->key, "");
    }
    printf("\nCliffs between neighbouring records: %zu\n", study->cliff_count);
    for (size_t i = 0; i < at_most(study->cliff_count, SHOWN); i++) {
        const audit_cliff *cliff = &study->cliffs[i];
        printf(cliff->inverted ? "  a smaller %s takes %.1fx the time\n"
                               : "  a larger %s takes %.1fx the time per operation\n",
               cliff->by_batch ? "batch" : "size", cliff->ratio);
        const audit_record *pair[] = {cliff->slow, cliff->fast};
        for (size_t j = 0; j < COUNT(pair); j++) {
            printf("    %9s  ", show_ms(pair[j]->best_ms).text);
            end_row(pair[j]->key, study->solvers[pair[j]->winner].name);
        }
    }
    if (found->workspaces.count)
        printf("\nLargest workspaces\n  %10s %10s %9s %13s\n", "largest", "winner's", "best",
               "without any");
    for (size_t i = 0; i < at_most(found->workspaces.count, SHOWN); i++) {
        const audit_record *record = found->workspaces.records[i];
        printf("  %10s %10s %9s %13s  ", show_bytes((double)record->largest_workspace_bytes).text,
               show_bytes((double)record->workspace_bytes).text,
               show_ms(or_nan(record->best_ms)).text, show_ms(or_nan(record->lean_ms)).text);
        end_row(record->key, study->solvers[record->hungriest].name);
    }
}

static void print_text(const audit *study, const findings *found) {
    print_overview(study, found);
    print_records(study, found);
    puts("\nSettings that would help");
    for (size_t i = 0; i < found->advice_count; i++)
        printf("  %s\n    gain: %s\n    cost: %s\n", found->advice[i].setting,
               found->advice[i].benefit, found->advice[i].cost);
}

void audit_report(const audit *study, bool json) {
    findings found = {.solvers = allocate(study->solver_names.count, sizeof *found.solvers),
                      .naive = rank(study, naive_score),
                      .workspaces = rank(study, workspace_score)};
    for (size_t i = 0; i < study->solver_names.count; i++)
        found.solvers[i] = study->solvers[i];
    qsort(found.solvers, study->solver_names.count, sizeof *found.solvers, longest_first);
    for (int direction = 0; direction < AUDIT_DIRECTIONS; direction++) {
        found.naive_won += study->naive[direction].won;
        found.naive_only += study->naive[direction].only_choice;
    }
    found.advice_count = audit_advise(study, found.advice);
    (json ? print_json : print_text)(study, &found);
    free(found.solvers);
}
