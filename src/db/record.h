/* A record is what Find measured for a problem on a device. On disk it is one checksummed line, as
 * docs/database.md defines it. */
#pragma once

#include "core/solver.h"

enum { CLF_RECORD_SIZE = 2048, CLF_DEVICE_KEY_SIZE = 160 };

#define CLF_ALL_SOLVERS "*"

/* Everything that changes the winner. */
typedef struct clf_record_key {
    const char *device, *problem;
    const char *solvers;   /* the user's list, or CLF_ALL_SOLVERS */
    int64_t max_workspace; /* -1 without a limit */
    bool packed;
} clf_record_key;

typedef struct clf_result {
    clf_config config;
    int64_t nanoseconds;
    int64_t pick_nanoseconds; /* of the candidate with the best estimate */
    int64_t written;          /* Unix milliseconds */
    int32_t handicap;         /* the winner's estimate, in thousandths of the best estimate */
    bool exhaustive;
} clf_result;

typedef struct clf_record {
    clf_record_key key;
    const char *solver;
    int32_t version;
    int64_t workspace_bytes;
    clf_result result;
} clf_record;

void clf_device_key(const clf_device *device, char key[CLF_DEVICE_KEY_SIZE]);
uint64_t clf_record_key_hash(const clf_record_key *key);

/* The device's solver that the record speaks of, or NULL if that has changed or gone. */
const clf_solver *clf_record_solver(const clf_record *record, const clf_device *device);

/* Later wins. Ties go the same way on every machine, whatever the order of reading. */
bool clf_result_supersedes(const clf_result *result, const clf_result *other);

void clf_format_config_values(const clf_config *config, char *text, size_t capacity);

/* Writes the line with its newline, and returns its length. */
size_t clf_record_format(const clf_record *record, char line[CLF_RECORD_SIZE]);

/* Takes a line without its ending, and cuts it into the record's strings. Returns what is wrong
 * with it, or NULL. */
const char *clf_record_parse(char *line, size_t length, clf_record *record);
