/* Numbers distinct strings in order of first appearance, and counts each. Zero is an empty table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct name_entry {
    char *text;
    long count;
    uint64_t hash;
} name_entry;

typedef struct name_table {
    name_entry *entries;
    size_t count;
    uint32_t *slots; /* an entry's index plus one */
    size_t slot_count;
} name_table;

#define NAME_ABSENT SIZE_MAX

size_t names_add(name_table *table, const char *text);
size_t names_find(const name_table *table, const char *text);
void names_free(name_table *table);
