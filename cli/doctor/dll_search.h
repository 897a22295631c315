/* Finds DLLs in the order in which Windows does, and reads each once. Names ignore case. */
#pragma once

#include "doctor/pe_file.h"

typedef enum dll_state {
    DLL_FOUND,
    DLL_MISSING,
    DLL_DAMAGED,
    DLL_OTHER_MACHINE,
    DLL_ASSUMED /* a part of Windows, seen from another system */
} dll_state;

typedef struct dll {
    dll_state state;
    char *name, *path;
    const char *fault; /* if damaged */
    pe_file file;
    bool is_system;
    bool is_needed; /* for the caller's use */
} dll;

typedef struct dll_search {
    name_table folders, names;
    dll **by_name;
    char *system_folder;
} dll_search;

/* Returns the file itself, whose folder is searched first. */
dll *dll_search_open(dll_search *search, const char *path);
void dll_search_close(dll_search *search);

/* Never NULL. It lives as long as the search. */
dll *dll_find(dll_search *search, const char *name);

/* A name such as api-ms-win-crt-heap-l1-1-0.dll, which Windows maps to one of its own DLLs. */
bool is_api_set(const char *name);

/* By its name or its first bytes. */
bool is_windows_binary(const char *path);
