#include "workload/names.h"

#include "workload/support.h"

#include <stdlib.h>
#include <string.h>

static uint64_t hash_of(const char *text) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3u;
    return hash ^ hash >> 32;
}

static uint32_t *slot_of(const name_table *table, const char *text, uint64_t hash) {
    for (uint64_t probe = hash;; probe++) {
        uint32_t *slot = &table->slots[probe & (table->slot_count - 1)];
        if (!*slot)
            return slot;
        const name_entry *entry = &table->entries[*slot - 1];
        if (entry->hash == hash && strcmp(entry->text, text) == 0)
            return slot;
    }
}

static void double_slots(name_table *table) {
    free(table->slots);
    table->slot_count = table->slot_count ? 2 * table->slot_count : 64;
    table->slots = allocate(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->count; i++)
        *slot_of(table, table->entries[i].text, table->entries[i].hash) = (uint32_t)i + 1;
}

size_t names_add(name_table *table, const char *text) {
    if (2 * table->count >= table->slot_count)
        double_slots(table);
    uint64_t hash = hash_of(text);
    uint32_t *slot = slot_of(table, text, hash);
    if (!*slot) {
        table->entries = make_room(table->entries, table->count, sizeof *table->entries);
        table->entries[table->count++] = (name_entry){.text = copy_text(text), .hash = hash};
        *slot = (uint32_t)table->count;
    }
    table->entries[*slot - 1].count++;
    return *slot - 1;
}

size_t names_find(const name_table *table, const char *text) {
    uint32_t slot = table->count ? *slot_of(table, text, hash_of(text)) : 0;
    return slot ? slot - 1 : NAME_ABSENT;
}

void names_free(name_table *table) {
    for (size_t i = 0; i < table->count; i++)
        free(table->entries[i].text);
    free(table->entries);
    free(table->slots);
    *table = (name_table){0};
}
