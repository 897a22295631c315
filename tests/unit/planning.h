/* Tests of planning each get an empty database folder, and their warnings collected. */
#pragma once

#include "mock_device.h"
#include "testing.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static char scratch[CLF_PATH_SIZE / 2], folder[CLF_PATH_SIZE];
static char warnings[1 << 14];

static inline void collect_warning(void *data, const char *message) {
    (void)data;
    size_t used = strlen(warnings);
    snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

/* Valid until the next call. */
static inline const char *in_scratch(const char *name) {
    static char path[CLF_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    return path;
}

static inline int enter_scratch(void **state) {
    static const char *const settings[] = {"CLIFFLESS_FIND", "CLIFFLESS_SOLVERS", "CLIFFLESS_LOG",
                                           "CLIFFLESS_SYSTEM_DB", "CLIFFLESS_PLAN_CACHE"};
    (void)state;
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        unsetenv(settings[i]);
    const char *temporary = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/cliffless-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(scratch))
        return -1;
    snprintf(folder, sizeof folder, "%s/db", scratch);
    warnings[0] = '\0';
    clf_set_warning_handler(collect_warning, NULL);
    return setenv("CLIFFLESS_DB", folder, 1);
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *place) {
    (void)facts, (void)place;
    return kind == FTW_DP ? rmdir(path) : remove(path);
}

static inline int leave_scratch(void **state) {
    (void)state;
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define planning_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)

#define assert_mentions(text, words)                                                               \
    do {                                                                                           \
        if (!strstr(text, words))                                                                  \
            fail_msg("\"%s\" does not mention \"%s\"", text, words);                               \
    } while (0)

#define OPTIONS(...) (&(clf_plan_options){.size = sizeof(clf_plan_options), __VA_ARGS__})
#define MEASURE OPTIONS(.find = CLF_FIND_MEASURE)

static inline clf_conv_desc parsed(const char *text) {
    clf_conv_desc conv = {.size = sizeof conv};
    assert_ok(clf_conv_parse(text, &conv));
    return conv;
}

static inline clf_plan *plan_for(clf_device *device, const char *text,
                                 const clf_plan_options *options) {
    clf_conv_desc conv = parsed(text);
    clf_plan *plan = NULL;
    assert_ok(clf_plan_create(device, &conv, options, &plan));
    return plan;
}

#define assert_choice(mock, text, options, id, from)                                               \
    do {                                                                                           \
        clf_plan *chosen_ = plan_for(&(mock)->device, text, options);                              \
        assert_int_equal(mock_id(chosen_), id);                                                    \
        assert_int_equal(chosen_->source, from);                                                   \
        clf_plan_destroy(chosen_);                                                                 \
    } while (0)

/* As a new process would find it. */
#define assert_fresh_choice(text, options, id, from)                                               \
    do {                                                                                           \
        mock_device *fresh_ = mock_open(mock_upset);                                               \
        assert_choice(fresh_, text, options, id, from);                                            \
        clf_device_close(&fresh_->device);                                                         \
    } while (0)

static inline clf_database_summary summary_of(const char *path) {
    clf_database_summary summary = {.size = sizeof summary};
    assert_ok(clf_database_list(path, NULL, NULL, &summary));
    return summary;
}
