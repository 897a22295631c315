/* Results kept by `run --save` for `run --against`. docs/cli.md defines the file. */
#pragma once

#include "session.h"

typedef struct saved_result {
    char solver[64];
    double ms;
    int64_t workspace_bytes;
} saved_result;

typedef struct baseline {
    char device[256];
    name_table problems;
    saved_result *results; /* in the order of `problems` */
} baseline;

/* These report their own failure. */
bool baseline_load(baseline *saved, const char *path);
bool baseline_may_save(const char *path);
bool baseline_save(const char *path, const session *state, const measurement *results);

const saved_result *baseline_find(const baseline *saved, const char *problem);
void baseline_free(baseline *saved);
