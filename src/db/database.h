/* One device's records, read once into memory. Nothing here fails: trouble is a warning. */
#pragma once

#include "base/map.h"
#include "db/record.h"

/* Untrusted: use it only to pick among the candidates that solvers offer. */
typedef struct clf_advice {
    const clf_solver *solver;
    clf_result result;
} clf_advice;

enum { CLF_MOST_RECORDS = 1 << 20, CLF_RECORDS_IN_PAGE = 1 << 12 };

typedef struct clf_database {
    const clf_device *device;
    char device_key[CLF_DEVICE_KEY_SIZE];
    char user_folder[CLF_PATH_SIZE], system_folder[CLF_PATH_SIZE];
    /* The rest is guarded by CLF_SECTION_RECORDS. */
    bool loaded, warned_of_saving;
    /* In pages, since moving them to a larger array would touch twice the memory. */
    clf_advice *pages[CLF_MOST_RECORDS / CLF_RECORDS_IN_PAGE];
    size_t count;
    size_t system_count; /* the system's records come first */
    clf_map by_key, by_scale;
    int64_t saved;
} clf_database;

/* Reads no file yet. */
void clf_database_open(clf_database *database, const clf_device *device);
void clf_database_close(clf_database *database);

bool clf_database_is_empty(clf_database *database);
bool clf_database_look_up(clf_database *database, const clf_record_key *key, clf_advice *advice);

/* For the same layer at the closest batch and resolution, within a factor of about 4. */
bool clf_database_look_near(clf_database *database, const clf_record_key *key, clf_advice *advice);

/* Dates the record, and keeps it in memory and on disk. */
void clf_database_save(clf_database *database, clf_record record);
