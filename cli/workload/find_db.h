/* MIOpen's find-db: lines of KEY=ITEM;ITEM;... where each item is one solver's measurement. */
#pragma once

#include "workload/reading.h"

enum { FIND_DB_MOST_ITEMS = 128 };

typedef struct find_db_item {
    const char *solver;
    double ms; /* 0 where MIOpen stored no real measurement */
    int64_t workspace_bytes;
} find_db_item;

/* The strings point into the line. */
typedef struct find_db_record {
    const char *key;
    size_t item_count; /* 0 for a bare key */
    find_db_item items[FIND_DB_MOST_ITEMS];
} find_db_record;

/* The sizes in `result` and all of `record` are also valid for LINE_UNSUPPORTED. */
line_kind read_find_db_line(char *line, reading *result, find_db_record *record);

line_kind read_find_db_key(const char *key, reading *result);
