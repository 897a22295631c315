/* A database is a folder of files that never change. Writers add a file by renaming it into place,
 * and remove one only after its records have appeared in another. So nobody locks, waits or
 * appends, and no interleaving or death of processes loses a record. */
#pragma once

#include "db/record.h"

#define CLF_DATABASE_SUFFIX ".clfdb"
#define CLF_DATABASE_HEADER "cliffless-db 1\n"

/* "" if there is none. */
void clf_database_folder(clf_database_kind kind, char path[CLF_PATH_SIZE]);

typedef struct clf_reader {
    clf_status (*on_record)(void *data, const clf_record *record);
    /* Optional. Follows each file that was read to its end. */
    clf_status (*on_file)(void *data, const char *path);
    void *data;
    int64_t largest_file; /* larger ones are passed over; 0 for no limit */
    int64_t most_warnings;
    clf_database_summary summary; /* counts files, damaged lines and skipped files */
} clf_reader;

/* Damage is counted and warned of. A failure is the folder's, a callback's or lack of memory. */
clf_status clf_read_file(const char *path, clf_reader *reader);
clf_status clf_read_folder(const char *folder, clf_reader *reader);

/* `contents` start with the header. */
clf_status clf_folder_add(const char *folder, const char *contents, size_t bytes, bool durable);

/* Removes the drafts of long-dead writers, and counts the files up to `largest_file` bytes. */
int64_t clf_folder_sweep(const char *folder, int64_t largest_file);
