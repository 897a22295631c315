/* Follows a DLL's imports as the loader would, and names what the loader's own message leaves out.
 */
#include "doctor/dll_search.h"
#include "doctor/report.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FORWARDS = 16 };

typedef struct walk {
    session *state;
    dll_search search;
    dll **queue; /* all that must load, in the order of discovery */
    size_t queued;
    long functions;
} walk;

/* What is loaded only at its first call may never be needed. */
typedef struct need {
    const dll *by;
    bool delayed;
} need;

static grade grade_of(need wanted) { return wanted.delayed ? NOTE : PROBLEM; }
static const char *verb_of(need wanted) { return wanted.delayed ? "may later need" : "needs"; }

static void enqueue(walk *all, dll *library) {
    if (library->is_needed)
        return;
    library->is_needed = true;
    all->queue = make_room(all->queue, all->queued, sizeof(dll *));
    all->queue[all->queued++] = library;
}

/* The library, if its exports can be checked; otherwise NULL, after reporting any fault. */
static const dll *require_library(walk *all, need wanted, const char *name) {
    /* Windows maps these differently for each of its own DLLs. */
    if (wanted.by->is_system && is_api_set(name))
        return NULL;
    dll *found = dll_find(&all->search, name);
    const char *by = wanted.by->name, *verb = verb_of(wanted);
    if (found->state == DLL_MISSING)
        report(all->state, grade_of(wanted), "install it, or add its folder to PATH",
               "%s %s %s, which was not found", by, verb, name);
    else if (found->state == DLL_DAMAGED)
        report(all->state, grade_of(wanted), "get a new copy of it",
               "%s %s %s, but %s cannot be loaded: %s", by, verb, name, found->path, found->fault);
    else if (found->state == DLL_OTHER_MACHINE)
        report(all->state, grade_of(wanted), "install the build for the same processor",
               "%s %s %s, but %s is for %s", by, verb, name, found->path,
               pe_machine_name(found->file.machine));
    else if (!wanted.delayed)
        enqueue(all, found);
    return found->state == DLL_FOUND ? found : NULL;
}

static const dll *require_forwarded_library(walk *all, need wanted, const char *name, int length) {
    size_t capacity = (size_t)length + sizeof ".dll";
    char *file = allocate(capacity, 1);
    snprintf(file, capacity, "%.*s%s", length, name, memchr(name, '.', length) ? "" : ".dll");
    const dll *found = require_library(all, wanted, file);
    free(file);
    return found;
}

static void require_function(walk *all, need wanted, const dll *from, const char *name) {
    all->functions++;
    for (int forwards = 0; from; forwards++) {
        size_t index = names_find(&from->file.exports, name);
        const char *forward = index == NAME_ABSENT ? NULL : from->file.forwards[index];
        const char *dot = forward ? strrchr(forward, '.') : NULL;
        if (index == NAME_ABSENT || (forward && !dot) || forwards == MOST_FORWARDS) {
            report(all->state, grade_of(wanted), "replace it with the version that is wanted",
                   "%s %s the function %s, which %s lacks", wanted.by->name, verb_of(wanted), name,
                   from->path);
            return;
        }
        if (!forward)
            return;
        wanted.by = from;
        name = dot + 1;
        from = require_forwarded_library(all, wanted, forward, (int)(dot - forward));
    }
}

static void require_imports(walk *all, const dll *library) {
    for (size_t i = 0; i < library->file.import_count; i++) {
        const pe_import *import = &library->file.imports[i];
        need wanted = {library, import->delayed};
        if (import->delayed && library->is_system)
            continue;
        const dll *from = require_library(all, wanted, import->library);
        for (size_t j = 0; from && j < import->functions.count; j++)
            require_function(all, wanted, from, import->functions.entries[j].text);
    }
}

static void walk_from(walk *all, dll *root) {
    enqueue(all, root);
    for (size_t i = 0; i < all->queued; i++) {
        const dll *next = all->queue[i];
        if (next->state == DLL_ASSUMED)
            report(all->state, NOTE, NULL, "%s is a part of Windows, and is checked only there",
                   next->name);
        else if (!next->is_system)
            report(all->state, FINE, NULL, "%s => %s", next->name, next->path);
        require_imports(all, next);
    }
    if (all->state->status == 0)
        report(all->state, FINE, NULL, "nothing is missing: %ld function%s checked", all->functions,
               plural(all->functions));
}

void check_imports(session *state, const char *path) {
    walk all = {.state = state};
    dll *root = dll_search_open(&all.search, path);
    if (root->state == DLL_FOUND) {
        walk_from(&all, root);
    } else {
        complain("%s is damaged, or is no Windows DLL or program: %s", path, root->fault);
        session_fail(state, EXIT_USAGE);
    }
    dll_search_close(&all.search);
    free(all.queue);
}
