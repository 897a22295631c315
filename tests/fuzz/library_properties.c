#include "library_properties.h"

#include "base/hash.h"
#include "core/describe.h"
#include "db/folder.h"
#include "mock_device.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

long valid_problems, valid_records;

static void require(bool holds, const char *property, const char *text) {
    if (holds)
        return;
    fprintf(stderr, "not true: %s\nfor: %s\n", property, text);
    abort();
}

/* Every solver's estimate must stand any valid problem. */
static void check_planning(const clf_conv_desc *conv, const char *text) {
    static clf_device *cpu;
    static clf_candidates candidates;
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu"};
    clf_problem problem;
    require(cpu || clf_device_open(&desc, &cpu) == CLF_OK, "the CPU opens", text);
    require(clf_problem_from_conv(conv, &problem) == CLF_OK, "what parses is valid", text);
    clf_list_candidates(cpu, &problem, SIZE_MAX, &candidates);
    require(candidates.count > 0 && candidates.item[0].seconds >= 0, "a solver takes it", text);
}

static void check_problem(const char *text) {
    clf_conv_desc conv = {.size = sizeof conv};
    if (clf_conv_parse(text, &conv) != CLF_OK)
        return;
    valid_problems++;
    check_planning(&conv, text);
    char first[CLF_CONV_TEXT_SIZE];
    char second[CLF_CONV_TEXT_SIZE];
    require(!clf_conv_format(&conv, first, sizeof first) && !clf_conv_parse(first, &conv) &&
                !clf_conv_format(&conv, second, sizeof second) && !strcmp(first, second),
            "a problem's string reads back as itself", text);
}

static clf_status check_record(void *data, const clf_record *record) {
    char first[CLF_RECORD_SIZE];
    char second[CLF_RECORD_SIZE];
    clf_record again;
    (void)data;
    valid_records++;
    size_t length = clf_record_format(record, first) - 1;
    memcpy(second, first, length);
    second[length] = '\0';
    require(!clf_record_parse(second, length, &again), "a rewritten record parses", first);
    require(clf_record_key_hash(&again.key) == clf_record_key_hash(&record->key) &&
                !memcmp(&again.result.config, &record->result.config, sizeof(clf_config)) &&
                again.result.written == record->result.written,
            "a rewritten record says the same", first);

    mock_device *mock = mock_open(mock_upset);
    clf_database *database = &mock->device.planner->database;
    database->user_folder[0] = database->system_folder[0] = '\0';
    clf_database_save(database, *record);
    clf_conv_desc conv = {.size = sizeof conv};
    clf_plan *plan = NULL;
    clf_conv_parse(MOCK_PROBLEM, &conv);
    require(!clf_plan_create(&mock->device, &conv, NULL, &plan) && mock_id(plan) >= 0 &&
                mock_id(plan) < mock->count,
            "no record spoils a plan", first);
    clf_plan_destroy(plan);
    clf_device_close(&mock->device);
    return CLF_OK;
}

/* The bytes appear twice: under a right checksum, which no fuzzer would guess, and as they are. */
static void check_file(const uint8_t *data, size_t size) {
    int file = memfd_create("fuzz", 0);
    dprintf(file, "%016" PRIx64 "\t%.*s\n", clf_hash(0, data, size), (int)size, (const char *)data);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    clf_reader reader = {.on_record = check_record};
    require(write(file, data, size) == (ssize_t)size && !clf_read_file(path, &reader) &&
                reader.summary.files == 1,
            "any file is read to its end", path);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    memcpy(text, data, size);
    check_problem(text);
    check_file((const uint8_t *)text, size);
    free(text);
    return 0;
}
