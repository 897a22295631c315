/* The user's list of solvers and families to permit or switch off. */
#pragma once

#include "core/solver.h"

enum { CLF_MOST_SOLVERS = 64, CLF_FILTER_SIZE = 512 };

/* Bit i stands for device->solvers[i]. */
typedef struct clf_filter {
    uint64_t excluded;
    uint64_t banned;            /* those excluded by name, which child plans must avoid too */
    char text[CLF_FILTER_SIZE]; /* the known names, between commas */
} clf_filter;

/* `source` names the list in messages. With `forgiving`, an unknown name is only a warning: it may
 * be meant for another device. */
clf_status clf_filter_parse(const clf_device *device, const char *list, const char *source,
                            bool forgiving, clf_filter *filter);
