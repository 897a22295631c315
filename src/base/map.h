/* A growing map from well-mixed 64-bit hashes to small numbers. A zeroed one is empty. */
#pragma once

#include "cliffless.h"

typedef struct clf_map {
    struct clf_map_slot *slots;
    size_t capacity, count;
} clf_map;

/* -1 if the key is absent. */
int64_t clf_map_get(const clf_map *map, uint64_t key);
clf_status clf_map_set(clf_map *map, uint64_t key, uint32_t value);

/* Starts to fetch the key's place, so that other work can hide the cache miss. */
void clf_map_prefetch(const clf_map *map, uint64_t key);

void clf_map_clear(clf_map *map);
