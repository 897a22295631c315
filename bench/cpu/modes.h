/* The benchmark's modes. Each prints its report, and returns whether all results were right. */
#pragma once

#include "contest.h"
#include "workload/workload.h"

typedef struct settings {
    rules rules;
    workload_overrides overrides;
    bool apart;        /* times each problem alone, and reports geometric means */
    bool summary;      /* leaves out the line for each problem */
    double most_gflop; /* leaves out larger problems */
    long seed;
} settings;

bool compare_workload(const settings *s, const char *argument);
bool compare_random_problems(const settings *s, long count);
bool sweep_for_cliffs(const settings *s);
bool compare_types(const settings *s, const char *argument);
bool compare_with_peak(const settings *s, const char *argument);

/* The caller frees them. */
entry *read_entries(const settings *s, const char *argument, size_t *count);
const char *name_of_workload(const char *argument);

double gflop_of(const clf_conv_desc *conv);
void print_heading(void);
void print_entry(const entry *e);
