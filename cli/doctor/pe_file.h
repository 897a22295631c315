/* The imports and exports of a Windows DLL or program. The file is only read, and nothing in it is
 * trusted. */
#pragma once

#include "workload/names.h"

#include <stdbool.h>

/* A function that goes by its ordinal is named "#12". */
typedef struct pe_import {
    char *library;
    name_table functions;
    bool delayed; /* loaded at the first call */
} pe_import;

typedef struct pe_file {
    unsigned machine;
    pe_import *imports;
    size_t import_count;
    name_table exports;
    char **forwards; /* for each export, "LIBRARY.FUNCTION" if it stands for that, else NULL */
} pe_file;

/* Whether the file starts as one does. */
bool pe_has_signature(const char *path);

/* Returns NULL, or what is wrong with the file. Either way, finish with pe_free(). */
const char *pe_read(const char *path, pe_file *file);
void pe_free(pe_file *file);

const char *pe_machine_name(unsigned machine);
