/* Host memory. Everything goes through here, so that tests can make each allocation fail. */
#pragma once

#include "cliffless.h"

/* Both return memory aligned to a cache line, or NULL with the error message set. */
void *clf_allocate(size_t bytes);
void *clf_allocate_zeroed(size_t bytes);
void clf_free(void *memory);

/* Makes room for `needed` items in a growing array. On failure the array stays as it was. */
clf_status clf_reserve(void *array_pointer, size_t *capacity, size_t needed, size_t item_bytes);

/* The bytes that the process can still touch; infinite if unknown. */
double clf_host_room(void);

/* Fails if touching that much more memory would exhaust the machine or the process's cgroup. An
 * allocation would succeed all the same, and the process be killed later. */
clf_status clf_check_host_room(double bytes);
