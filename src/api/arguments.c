#include "api/arguments.h"

#include <string.h>

/* Anything larger is an uninitialised field, not a later version. */
enum { LARGEST_STRUCT = 4096 };

static clf_status read_size(const char *name, const void *given, size_t *size) {
    memcpy(size, given, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_STRUCT)
        return clf_fail(CLF_INVALID_ARGUMENT, "%s->size is %zu: set it to sizeof the struct", name,
                        *size);
    return CLF_OK;
}

clf_status clf_import_struct(const char *name, const void *given, void *own, size_t own_size) {
    size_t size = 0;
    if (given) {
        CLF_TRY(read_size(name, given, &size));
        for (size_t i = own_size; i < size; i++)
            if (((const char *)given)[i])
                return clf_fail(CLF_UNSUPPORTED, "%s sets a field that needs a newer Cliffless",
                                name);
        memcpy(own, given, size < own_size ? size : own_size);
    }
    if (size < own_size)
        memset((char *)own + size, 0, own_size - size);
    memcpy(own, &own_size, sizeof own_size);
    return CLF_OK;
}

clf_status clf_export_struct(const char *name, void *given, const void *own, size_t own_size) {
    size_t size;
    CLF_TRY(read_size(name, given, &size));
    memset(given, 0, size);
    memcpy(given, own, size < own_size ? size : own_size);
    memcpy(given, &size, sizeof size);
    return CLF_OK;
}

clf_status clf_export_text(char *given, size_t capacity, const char *own) {
    size_t needed = strlen(own) + 1;
    if (needed > capacity)
        return clf_fail(CLF_INVALID_ARGUMENT, "capacity is %zu, but the text needs %zu bytes",
                        capacity, needed);
    memcpy(given, own, needed);
    return CLF_OK;
}
