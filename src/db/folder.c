#include "db/folder.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/map.h"

#include <inttypes.h>
#include <stdio.h>

/* Busy writers could keep a reader going for ever. */
enum { MOST_LISTINGS = 16 };
enum { DRAFT_LIFE_MILLISECONDS = 24 * 3600 * 1000 };

void clf_database_folder(clf_database_kind kind, char path[CLF_PATH_SIZE]) {
    bool own = kind == CLF_DATABASE_USER;
    const char *setting = clf_setting(own ? "CLIFFLESS_DB" : "CLIFFLESS_SYSTEM_DB");
    char cache[CLF_PATH_SIZE];
    bool found = setting ? snprintf(path, CLF_PATH_SIZE, "%s", setting) < CLF_PATH_SIZE
                         : own && clf_cache_folder(cache) && clf_join_path(path, cache, "db");
    if (!found)
        path[0] = '\0';
}

static bool ends_with(const char *name, const char *suffix) {
    return strlen(name) > strlen(suffix) && !strcmp(name + strlen(name) - strlen(suffix), suffix);
}

static bool may_warn(const clf_reader *reader) {
    return reader->summary.damaged_lines + reader->summary.skipped_files < reader->most_warnings;
}

typedef struct file_reading {
    clf_reader *reader;
    const char *path;
    int64_t line_number;
} file_reading;

/* A header that is torn, or has run into the first record, is only a damaged line. */
static bool names_another_version(const char *line) {
    static const char any_header[] = "cliffless-db ";
    if (strncmp(line, any_header, strlen(any_header)) != 0)
        return false;
    const char *version = line + strlen(any_header);
    size_t digits = strspn(version, "0123456789");
    return digits > 0 && (!version[digits] || version[digits] == ' ') &&
           strncmp(version, &CLF_DATABASE_HEADER[strlen(any_header)], digits) != 0;
}

/* Each line vouches for itself, so a file that has lost its header is still read. */
static clf_status read_line(void *data, char *line, size_t length) {
    file_reading *reading = data;
    clf_reader *reader = reading->reader;
    reading->line_number++;
    if (length == 0 ||
        (length == strlen(CLF_DATABASE_HEADER) - 1 && !memcmp(line, CLF_DATABASE_HEADER, length)))
        return CLF_OK;
    if (reading->line_number == 1 && names_another_version(line))
        return clf_fail(CLF_IO_ERROR, "%.600s is in another version's format", reading->path);
    clf_record record;
    const char *fault = clf_record_parse(line, length, &record);
    if (!fault)
        return reader->on_record(reader->data, &record);
    if (may_warn(reader))
        clf_warn("%s:%" PRId64 ": %s", reading->path, reading->line_number, fault);
    reader->summary.damaged_lines++;
    return CLF_OK;
}

clf_status clf_read_file(const char *path, clf_reader *reader) {
    file_reading reading = {reader, path, 0};
    clf_status status = clf_file_read_lines(path, read_line, &reading);
    if (status == CLF_OK) {
        reader->summary.files++;
        return reader->on_file ? reader->on_file(reader->data, path) : CLF_OK;
    }
    if (status != CLF_IO_ERROR)
        return status;
    /* A file that has vanished was compacted into a new one. */
    if (clf_file_look(path).kind != CLF_NO_FILE) {
        if (may_warn(reader))
            clf_warn("%s; it is skipped", clf_message());
        reader->summary.skipped_files++;
    }
    return CLF_OK;
}

typedef struct folder_reading {
    clf_reader *reader;
    const char *folder;
    clf_map seen;
} folder_reading;

static clf_status read_if_new(void *data, const char *name) {
    folder_reading *reading = data;
    char path[CLF_PATH_SIZE];
    uint64_t hash = clf_hash_text(0, name);
    if (!ends_with(name, CLF_DATABASE_SUFFIX) || clf_map_get(&reading->seen, hash) >= 0 ||
        !clf_join_path(path, reading->folder, name))
        return CLF_OK;
    CLF_TRY(clf_map_set(&reading->seen, hash, 0));
    int64_t largest = reading->reader->largest_file;
    if (largest && clf_file_look(path).bytes > largest)
        return CLF_OK;
    return clf_read_file(path, reading->reader);
}

/* Records may move to a new file meanwhile, so it lists the folder until nothing is new. */
clf_status clf_read_folder(const char *folder, clf_reader *reader) {
    folder_reading reading = {reader, folder, {0}};
    clf_status status = CLF_OK;
    size_t known = SIZE_MAX;
    for (int i = 0; i < MOST_LISTINGS && status == CLF_OK && known != reading.seen.count; i++) {
        known = reading.seen.count;
        status = clf_folder_list(folder, read_if_new, &reading);
    }
    clf_map_clear(&reading.seen);
    return status;
}

clf_status clf_folder_add(const char *folder, const char *contents, size_t bytes, bool durable) {
    CLF_TRY(clf_folder_create(folder));
    char name[32];
    char path[CLF_PATH_SIZE];
    snprintf(name, sizeof name, "%016" PRIx64 CLF_DATABASE_SUFFIX, clf_unique_number());
    if (!clf_join_path(path, folder, name))
        return clf_fail(CLF_IO_ERROR, "the database's path is too long");
    return clf_file_publish(path, contents, bytes, durable);
}

typedef struct sweep {
    const char *folder;
    int64_t largest_file, count;
} sweep;

static clf_status sweep_file(void *data, const char *name) {
    sweep *state = data;
    char path[CLF_PATH_SIZE];
    if (!clf_join_path(path, state->folder, name))
        return CLF_OK;
    if (ends_with(name, CLF_DATABASE_SUFFIX))
        state->count += clf_file_look(path).bytes <= state->largest_file;
    else if (ends_with(name, CLF_DATABASE_SUFFIX CLF_DRAFT_SUFFIX) &&
             clf_file_look(path).changed < clf_unix_milliseconds() - DRAFT_LIFE_MILLISECONDS)
        clf_file_remove(path);
    return CLF_OK;
}

int64_t clf_folder_sweep(const char *folder, int64_t largest_file) {
    sweep state = {folder, largest_file, 0};
    clf_folder_list(folder, sweep_file, &state);
    return state.count;
}
