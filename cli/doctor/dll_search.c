#include "doctor/dll_search.h"

#include "system.h"
#include "workload/support.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool is_api_set(const char *name) {
    return strncasecmp(name, "api-ms-", 7) == 0 || strncasecmp(name, "ext-ms-", 7) == 0;
}

bool is_windows_binary(const char *path) {
    const char *ending = strrchr(path, '.');
    return (ending && (!strcasecmp(ending, ".dll") || !strcasecmp(ending, ".exe"))) ||
           pe_has_signature(path);
}

static char *lower_case(const char *text) {
    char *lower = copy_text(text);
    for (char *next = lower; *next; next++)
        *next = (char)tolower((unsigned char)*next);
    return lower;
}

#ifdef _WIN32

static void add_system_folders(dll_search *search) {
    char *folder = windows_folder(false);
    search->system_folder = windows_folder(true);
    names_add(&search->folders, search->system_folder);
    names_add(&search->folders, folder);
    free(folder);
}

/* Returns whether the name is settled without the search path. */
static bool ask_system(dll *found) {
    found->path = is_api_set(found->name) ? api_set_host(found->name) : NULL;
    if (!found->path)
        return false;
    found->is_system = true;
    found->fault = pe_read(found->path, &found->file);
    found->state = found->fault ? DLL_DAMAGED : DLL_FOUND;
    return true;
}

#else

static void add_system_folders(dll_search *search) { (void)search; }

static bool ask_system(dll *found) {
    static const char *const common[] = {"advapi32.dll", "bcrypt.dll",
                                         "cfgmgr32.dll", "comdlg32.dll",
                                         "crypt32.dll",  "dbghelp.dll",
                                         "dxgi.dll",     "gdi32.dll",
                                         "iphlpapi.dll", "kernel32.dll",
                                         "msvcrt.dll",   "ntdll.dll",
                                         "ole32.dll",    "oleaut32.dll",
                                         "psapi.dll",    "rpcrt4.dll",
                                         "setupapi.dll", "shell32.dll",
                                         "shlwapi.dll",  "ucrtbase.dll",
                                         "user32.dll",   "userenv.dll",
                                         "version.dll",  "winmm.dll",
                                         "ws2_32.dll",   NULL};
    char *lower = lower_case(found->name);
    if (is_api_set(lower) || word_index(lower, common) >= 0)
        found->state = DLL_ASSUMED;
    free(lower);
    return found->state == DLL_ASSUMED;
}

#endif

/* Whether the search ends here. Windows passes over a file for another processor. */
static bool try_file(dll *found, char *path, unsigned machine) {
    pe_free(&found->file);
    free(found->path);
    found->path = path;
    found->fault = pe_read(path, &found->file);
    bool suits = !machine || found->file.machine == machine;
    found->state = found->fault ? DLL_DAMAGED : suits ? DLL_FOUND : DLL_OTHER_MACHINE;
    return found->state != DLL_OTHER_MACHINE;
}

static void try_folders(const dll_search *search, dll *found) {
    for (size_t i = 0; i < search->folders.count; i++) {
        const char *folder = search->folders.entries[i].text;
        char *path = find_ignoring_case(folder, found->name);
        if (path && try_file(found, path, search->by_name[0]->file.machine)) {
            found->is_system = search->system_folder && !strcasecmp(folder, search->system_folder);
            return;
        }
    }
}

/* A new entry is missing until it is found. */
static dll *entry_for(dll_search *search, const char *name, bool *is_new) {
    char *key = lower_case(name);
    size_t count = search->names.count, index = names_add(&search->names, key);
    free(key);
    *is_new = index == count;
    if (*is_new) {
        search->by_name = make_room(search->by_name, count, sizeof(dll *));
        search->by_name[index] = allocate(1, sizeof(dll));
        *search->by_name[index] = (dll){DLL_MISSING, .name = copy_text(name)};
    }
    return search->by_name[index];
}

dll *dll_find(dll_search *search, const char *name) {
    bool is_new;
    dll *found = entry_for(search, name, &is_new);
    /* Windows is asked to load API sets, so a name must not lead to another folder. */
    if (is_new && !strpbrk(name, "\\/:") && !ask_system(found))
        try_folders(search, found);
    return found;
}

dll *dll_search_open(dll_search *search, const char *path) {
    *search = (dll_search){0};
    size_t length = folder_length(path);
    char *own_folder = join_path(path, length, "");
    own_folder[length ? length : 1] = '\0';
    names_add(&search->folders, own_folder);
    free(own_folder);
    add_system_folders(search);
    names_add(&search->folders, ".");
    const char *variable = getenv("PATH");
    char *list = copy_text(variable ? variable : "");
    for (char *cursor = list, *folder; (folder = cut_field(&cursor, LIST_SEPARATOR));)
        if (*folder)
            names_add(&search->folders, folder);
    free(list);

    bool is_new;
    dll *root = entry_for(search, path + length + 1, &is_new);
    try_file(root, copy_text(path), 0);
    return root;
}

void dll_search_close(dll_search *search) {
    for (size_t i = 0; i < search->names.count; i++) {
        pe_free(&search->by_name[i]->file);
        free(search->by_name[i]->name);
        free(search->by_name[i]->path);
        free(search->by_name[i]);
    }
    free(search->by_name);
    free(search->system_folder);
    names_free(&search->names);
    names_free(&search->folders);
}
