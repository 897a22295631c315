/* A libFuzzer target for the workload and find-db readers. docs/miopen.md has the commands. */
#include "audit/audit.h"
#include "workload/workload.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever was accepted must be a problem whose string reads back as itself. */
static void require_round_trip(const workload_problem *problem) {
    clf_conv_desc conv = {.size = sizeof conv};
    char text[CLF_CONV_TEXT_SIZE];
    if (clf_conv_parse(problem->text, &conv) != CLF_OK ||
        clf_conv_format(&conv, text, sizeof text) != CLF_OK || strcmp(text, problem->text) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    workload work = {0};
    workload_add_text(&work, "input", (const char *)data, size);
    for (size_t i = 0; i < work.count; i++)
        require_round_trip(&work.problems[i]);
    workload_free(&work);

    audit study = {0};
    audit_read(&study, source_open_text("input", (const char *)data, size));
    audit_find_cliffs(&study);
    audit_report(&study, size % 2);
    audit_free(&study);
    return 0;
}
