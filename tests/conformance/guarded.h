/* A device buffer between two guard zones, with a copy on the host. Guards are NaN in every type,
 * so a stray read spoils the result just as a stray write spoils the guard. On the CPU one end also
 * touches an unmapped page, where even a harmless stray read crashes. */
#pragma once

#include "core/device.h"

typedef struct guarded {
    clf_device *device;
    clf_buffer data;
    size_t bytes;
    size_t before, after; /* the guards' sizes */
    char *image;          /* the host's copy, guards included */
    void *allocation;
    size_t mapped_bytes;
} guarded;

typedef enum guard_edge { GUARD_BOTH, FAULT_BEFORE, FAULT_AFTER } guard_edge;

/* The data starts `shift` bytes past a multiple of `alignment`. Exits if memory runs out. */
guarded guarded_create(clf_device *device, size_t bytes, size_t alignment, size_t shift,
                       guard_edge edge);
void guarded_destroy(guarded *buffer);

static inline void *guarded_host(const guarded *buffer) { return buffer->image + buffer->before; }
static inline size_t guarded_total(const guarded *buffer) {
    return buffer->before + buffer->bytes + buffer->after;
}

void guarded_upload(const guarded *buffer);

/* What is on the device now, guards included. The caller frees it. */
char *guarded_fetch(const guarded *buffer);

/* Whether the device still holds the host's copy: all of it, or only the guards. */
bool guarded_unchanged(const guarded *buffer, bool guards_only);

/* For calls whose failure leaves the suite unable to go on. */
void must(clf_status status);
void *must_allocate(size_t bytes);
