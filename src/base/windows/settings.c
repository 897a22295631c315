/* Variables come from the process itself: the C runtime's copy is not UTF-8, and misses what a
 * program such as Python sets through another runtime. */
#include "base/environment.h"
#include "base/files.h"
#include "base/windows/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_CHARACTERS = 2 * CLF_PATH_SIZE };

typedef struct kept_text {
    struct kept_text *next;
    char text[];
} kept_text;

/* Callers may hold a value for ever, so each distinct one is kept. */
static const char *keep(const char *text) {
    static SRWLOCK lock = SRWLOCK_INIT;
    static kept_text *first;
    AcquireSRWLockExclusive(&lock);
    kept_text *found = first;
    while (found && strcmp(found->text, text) != 0)
        found = found->next;
    if (!found && (found = malloc(sizeof *found + strlen(text) + 1))) {
        memcpy(found->text, text, strlen(text) + 1);
        found->next = first;
        first = found;
    }
    ReleaseSRWLockExclusive(&lock);
    return found ? found->text : NULL;
}

const char *clf_setting(const char *name) {
    wchar_t wide_name[64];
    wchar_t wide[MOST_CHARACTERS];
    char value[3 * MOST_CHARACTERS];
    if (!clf_widen(name, wide_name, ARRAYSIZE(wide_name)))
        return NULL;
    DWORD length = GetEnvironmentVariableW(wide_name, wide, MOST_CHARACTERS);
    bool is_set = length > 0 && length < MOST_CHARACTERS && clf_narrow(wide, value, sizeof value);
    return is_set ? keep(value) : NULL;
}

bool clf_cache_folder(char path[CLF_PATH_SIZE]) {
    const char *local = clf_setting("LOCALAPPDATA");
    return local && clf_join_path(path, local, "cliffless");
}

void clf_host_name(char name[CLF_HOST_NAME_SIZE]) {
    DWORD capacity = CLF_HOST_NAME_SIZE;
    if (!GetComputerNameA(name, &capacity))
        name[0] = '\0';
}
