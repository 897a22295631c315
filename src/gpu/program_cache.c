#include "gpu/program_cache.h"

#include "base/environment.h"
#include "base/file_contents.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>

enum { LARGEST_PROGRAM = 64 << 20, ABANDONED_DRAFT_MILLISECONDS = 60000 };

/* The file's name holds one hash of the key. The program is followed by its own hash, seeded with
 * another. */
enum { NAME_SEED = 1, CHECKSUM_SEED };

static uint64_t hash_key(uint64_t hash, const clf_program_key *key) {
    hash = clf_hash_text(clf_hash_text(hash, key->model), key->driver);
    return clf_hash_text(clf_hash_text(hash, key->options), key->source);
}

static uint64_t checksum(const clf_program_key *key, const void *program, size_t bytes) {
    return clf_hash(hash_key(CHECKSUM_SEED, key), program, bytes);
}

static bool locate(const clf_program_key *key, char folder[CLF_PATH_SIZE],
                   char path[CLF_PATH_SIZE]) {
    char name[128];
    snprintf(name, sizeof name, "%.64s.%016" PRIx64, key->module, hash_key(NAME_SEED, key));
    return clf_cache_folder(path) && clf_join_path(folder, path, "kernels") &&
           clf_join_path(path, folder, name);
}

void *clf_program_cache_load(const clf_program_key *key, size_t *bytes) {
    char folder[CLF_PATH_SIZE];
    char path[CLF_PATH_SIZE];
    size_t length = 0;
    char *contents =
        locate(key, folder, path) ? clf_file_contents(path, LARGEST_PROGRAM, &length) : NULL;
    if (!contents)
        return NULL;
    uint64_t stored;
    if (length > sizeof stored) {
        *bytes = length - sizeof stored;
        memcpy(&stored, contents + *bytes, sizeof stored);
        if (stored == checksum(key, contents, *bytes))
            return contents;
    }
    clf_log("%s is damaged, so it is compiled again", path);
    clf_free(contents);
    return NULL;
}

/* A writer that died would otherwise keep the name from all others. */
static void remove_abandoned_draft(const char *path) {
    char draft[CLF_PATH_SIZE + sizeof CLF_DRAFT_SUFFIX];
    snprintf(draft, sizeof draft, "%s" CLF_DRAFT_SUFFIX, path);
    clf_file_facts facts = clf_file_look(draft);
    if (facts.kind == CLF_FILE &&
        clf_unix_milliseconds() - facts.changed > ABANDONED_DRAFT_MILLISECONDS)
        clf_file_remove(draft);
}

void clf_program_cache_store(const clf_program_key *key, const void *program, size_t bytes) {
    char folder[CLF_PATH_SIZE];
    char path[CLF_PATH_SIZE];
    uint64_t sum = checksum(key, program, bytes);
    char *contents = locate(key, folder, path) ? clf_allocate(bytes + sizeof sum) : NULL;
    if (!contents)
        return;
    memcpy(contents, program, bytes);
    memcpy(contents + bytes, &sum, sizeof sum);
    remove_abandoned_draft(path);
    if (clf_folder_create(folder) != CLF_OK ||
        clf_file_publish(path, contents, bytes + sizeof sum, false) != CLF_OK)
        clf_log("%s is not cached: %s", key->module, clf_message());
    clf_free(contents);
}
