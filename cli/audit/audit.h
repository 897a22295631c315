/* Where a MIOpen user's search time went, from the find-db files that it left. */
#pragma once

#include "workload/find_db.h"
#include "workload/names.h"
#include "workload/source.h"

enum { AUDIT_DIRECTIONS = 3 };

/* Solvers are numbered by audit.solver_names. */
typedef struct audit_record {
    const char *key;
    double best_ms;  /* 0 if nothing was measured */
    double naive_ms; /* 0 if no naive solver was */
    double rival_ms; /* the best of the others; 0 if there is none */
    double lean_ms;  /* the best without workspace; 0 if there is none */
    int64_t workspace_bytes, largest_workspace_bytes; /* the winner's, and any solver's */
    uint32_t winner, hungriest;
    clf_direction direction;
    /* Records are neighbours when they differ in batch alone, or in size alone. */
    uint64_t family;
    int32_t batch, size[CLF_MAX_RANK];
    double pixels; /* of the output */
} audit_record;

typedef struct audit_solver {
    const char *name;
    double ms;
    long timed, wins;
} audit_solver;

typedef struct audit_cliff {
    const audit_record *slow, *fast;
    bool by_batch; /* else by size */
    bool inverted; /* the slow one is the smaller; else `ratio` is of time per operation */
    double ratio;
} audit_cliff;

/* What switching off the naive solver of one direction would do. */
typedef struct audit_naive {
    double ms, lost_ms;
    long won, only_choice;
} audit_naive;

typedef struct audit {
    audit_record *records;
    size_t record_count;
    name_table solver_names;
    audit_solver *solvers;
    audit_cliff *cliffs;
    size_t cliff_count;
    name_table *keys; /* one table for each file */
    size_t file_count;
    name_table unsupported;
    long skipped, duplicates, zero_times, odd_sizes;
    double total_ms, naive_ms, best_ms;
    audit_naive naive[AUDIT_DIRECTIONS];
} audit;

/* Reads and closes the source. Bad lines are reported and counted. False if the file as a whole is
 * of no use. */
bool audit_read(audit *study, source *from);
void audit_free(audit *study);

static inline bool naive_won(const audit_record *record) {
    return record->naive_ms > 0 && (record->rival_ms == 0 || record->naive_ms < record->rival_ms);
}

/* Fills `cliffs`, worst first. */
void audit_find_cliffs(audit *study);

typedef struct audit_advice {
    char setting[64], benefit[160], cost[200];
    double saves_ms;
} audit_advice;

enum { AUDIT_MOST_ADVICE = 5 };
size_t audit_advise(const audit *study, audit_advice advice[AUDIT_MOST_ADVICE]);

void audit_report(const audit *study, bool json);
