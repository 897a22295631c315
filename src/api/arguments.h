/* Checks that every public function shares. */
#pragma once

#include "base/error.h"

#define CLF_REQUIRE_POINTER(pointer)                                                               \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return clf_fail(CLF_INVALID_ARGUMENT, "%s is NULL", #pointer);                         \
    } while (0)

/* Copies a caller's sized struct into this version's. An older, shorter one is extended with
 * zeros; a newer, longer one is accepted while the fields unknown here are zero. NULL gives all
 * zeros. */
clf_status clf_import_struct(const char *name, const void *given, void *own, size_t own_size);

/* Fills as much of a caller's sized struct as both versions know, keeping its size field. */
clf_status clf_export_struct(const char *name, void *given, const void *own, size_t own_size);

clf_status clf_export_text(char *given, size_t capacity, const char *own);
