/* The cache of compiled programs on disk. */
#include "base/environment.h"
#include "base/files.h"
#include "base/memory.h"
#include "gpu/program_cache.h"
#include "testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utime.h>

static const clf_program_key key = {"gemm-1", "model", "driver", "options", "source"};
static const char program[] = "a compiled program";
static char home[64], folder[CLF_PATH_SIZE], path[CLF_PATH_SIZE];

static clf_status remember_path(void *data, const char *name) {
    (void)data;
    clf_join_path(path, folder, name);
    return CLF_OK;
}

static int store_in_a_new_cache(void **state) {
    (void)state;
    strcpy(home, "/tmp/cliffless-kernels-XXXXXX");
    if (!mkdtemp(home) || setenv("XDG_CACHE_HOME", home, 1) || !clf_cache_folder(path))
        return -1;
    clf_join_path(folder, path, "kernels");
    clf_program_cache_store(&key, program, sizeof program);
    return clf_folder_list(folder, remember_path, NULL);
}

/* Fails if anything but the one program was left behind. */
static int remove_cache(void **state) {
    (void)state;
    return remove(path) || rmdir(folder) || !clf_cache_folder(path) || rmdir(path) || rmdir(home);
}

static bool is_cached(const clf_program_key *wanted) {
    size_t bytes = 0;
    void *found = clf_program_cache_load(wanted, &bytes);
    if (found) {
        assert_int_equal(bytes, sizeof program);
        assert_memory_equal(found, program, bytes);
    }
    clf_free(found);
    return bytes > 0 && found;
}

TEST(a_program_serves_only_what_it_was_made_from) {
    assert_true(is_cached(&key));
    for (int i = 0; i < 4; i++) {
        clf_program_key other = key;
        const char **fields[] = {&other.model, &other.driver, &other.options, &other.source};
        *fields[i] = "another";
        assert_false(is_cached(&other));
    }
}

TEST(a_damaged_file_is_ignored_and_replaced) {
    for (long at = 0; at < clf_file_look(path).bytes; at++) {
        FILE *file = fopen(path, "r+b");
        fseek(file, at, SEEK_SET);
        int byte = fgetc(file);
        fseek(file, at, SEEK_SET);
        fputc(byte ^ 1, file);
        fclose(file);
        assert_false(is_cached(&key));
        assert_int_equal(truncate(path, at), 0);
        assert_false(is_cached(&key));
        clf_program_cache_store(&key, program, sizeof program);
        assert_true(is_cached(&key));
    }
}

TEST(a_draft_is_left_to_its_writer_until_it_is_old) {
    char draft[CLF_PATH_SIZE + sizeof CLF_DRAFT_SUFFIX];
    snprintf(draft, sizeof draft, "%s" CLF_DRAFT_SUFFIX, path);
    assert_int_equal(rename(path, draft), 0);
    clf_program_cache_store(&key, program, sizeof program);
    assert_false(is_cached(&key));
    assert_int_equal(utime(draft, &(struct utimbuf){1000, 1000}), 0);
    clf_program_cache_store(&key, program, sizeof program);
    assert_true(is_cached(&key));
}

#define IN_A_NEW_CACHE(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, store_in_a_new_cache, remove_cache)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_A_NEW_CACHE(a_program_serves_only_what_it_was_made_from),
        IN_A_NEW_CACHE(a_damaged_file_is_ignored_and_replaced),
        IN_A_NEW_CACHE(a_draft_is_left_to_its_writer_until_it_is_old),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
