#include "base/map.h"

#include "base/error.h"
#include "base/memory.h"

typedef struct clf_map_slot {
    uint32_t low, high; /* the key, in halves so that a slot has no padding */
    uint32_t value;     /* plus one; 0 in a free slot */
} slot;

static slot *place_of(const clf_map *map, uint32_t low, uint32_t high) {
    for (size_t i = low;; i++) {
        slot *place = &map->slots[i & (map->capacity - 1)];
        if (!place->value || (place->low == low && place->high == high))
            return place;
    }
}

int64_t clf_map_get(const clf_map *map, uint64_t key) {
    if (map->count == 0)
        return -1;
    return (int64_t)place_of(map, (uint32_t)key, (uint32_t)(key >> 32))->value - 1;
}

void clf_map_prefetch(const clf_map *map, uint64_t key) {
    if (map->count > 0)
        __builtin_prefetch(&map->slots[key & (map->capacity - 1)]);
}

static clf_status grow(clf_map *map) {
    clf_map grown = {.capacity = map->capacity ? 4 * map->capacity : 64, .count = map->count};
    grown.slots = clf_allocate_zeroed(grown.capacity * sizeof(slot));
    if (!grown.slots)
        return CLF_OUT_OF_MEMORY;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *place_of(&grown, map->slots[i].low, map->slots[i].high) = map->slots[i];
    clf_free(map->slots);
    *map = grown;
    return CLF_OK;
}

clf_status clf_map_set(clf_map *map, uint64_t key, uint32_t value) {
    if (4 * map->count >= 3 * map->capacity)
        CLF_TRY(grow(map));
    slot entry = {(uint32_t)key, (uint32_t)(key >> 32), value + 1};
    slot *place = place_of(map, entry.low, entry.high);
    map->count += !place->value;
    *place = entry;
    return CLF_OK;
}

void clf_map_clear(clf_map *map) {
    clf_free(map->slots);
    *map = (clf_map){0};
}
