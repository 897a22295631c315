#include "audit/audit.h"
#include "commands/commands.h"

#include <errno.h>
#include <string.h>

static int run_audit(const options *given) {
    audit study = {0};
    int status = 0;
    for (size_t i = 0; i < given->argument_count; i++) {
        source *from = source_open(given->arguments[i]);
        if (!from)
            complain("%s: %s", given->arguments[i], strerror(errno));
        if (!from || !audit_read(&study, from))
            status = EXIT_USAGE;
    }
    if (study.record_count) {
        audit_find_cliffs(&study);
        audit_report(&study, given->json);
    }
    audit_free(&study);
    return status;
}

const command audit_command = {
    .name = "audit",
    .operands = "FILE...",
    .summary = "Tell from MIOpen's find-db files where its search time went",
    .details = "MIOpen keeps a user's find-db in ~/.config/miopen/*.ufdb.txt, or on Windows in\n"
               "%USERPROFILE%\\.miopen\\db. A FILE of - is standard input. No GPU is needed.\n",
    .groups = FOR_JSON,
    .least_arguments = 1,
    .most_arguments = SIZE_MAX,
    .run = run_audit,
};
