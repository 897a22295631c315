#include "guarded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTES = 1024 };

void must(clf_status status) {
    if (status == CLF_OK)
        return;
    printf("cannot go on: %s: %s\n", clf_status_name(status), clf_last_error());
    exit(1);
}

void *must_allocate(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (!memory)
        abort();
    return memory;
}

static void map_between_faults(guarded *buffer, size_t alignment, guard_edge edge) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t usable = (buffer->bytes + alignment + GUARD_BYTES + page - 1) / page * page;
    buffer->mapped_bytes = usable + 2 * page;
    buffer->allocation =
        mmap(NULL, buffer->mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *start = (char *)buffer->allocation + page;
    if (buffer->allocation == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
        abort();
    buffer->before = edge == FAULT_BEFORE ? 0 : (usable - buffer->bytes) / alignment * alignment;
    buffer->after = usable - buffer->bytes - buffer->before;
    buffer->data = (clf_buffer){start, (int64_t)buffer->before};
}

guarded guarded_create(clf_device *device, size_t bytes, size_t alignment, size_t shift,
                       guard_edge edge) {
    guarded buffer = {device, .bytes = bytes, .before = GUARD_BYTES + shift, .after = GUARD_BYTES};
    if (edge != GUARD_BOTH && strcmp(device->name, "cpu") == 0) {
        map_between_faults(&buffer, alignment, edge);
    } else {
        must(clf_buffer_create(device, guarded_total(&buffer), &buffer.allocation));
        buffer.data = (clf_buffer){buffer.allocation, (int64_t)buffer.before};
    }
    buffer.image = must_allocate(guarded_total(&buffer));
    memset(buffer.image, 0xff, guarded_total(&buffer));
    return buffer;
}

void guarded_destroy(guarded *buffer) {
    if (buffer->mapped_bytes)
        munmap(buffer->allocation, buffer->mapped_bytes);
    else
        clf_buffer_destroy(buffer->device, buffer->allocation);
    free(buffer->image);
    *buffer = (guarded){0};
}

void guarded_upload(const guarded *buffer) {
    must(clf_buffer_write(buffer->device, buffer->data.base, 0, buffer->image,
                          guarded_total(buffer)));
}

char *guarded_fetch(const guarded *buffer) {
    char *copy = must_allocate(guarded_total(buffer));
    must(clf_buffer_read(buffer->device, buffer->data.base, 0, copy, guarded_total(buffer)));
    return copy;
}

bool guarded_unchanged(const guarded *buffer, bool guards_only) {
    char *now = guarded_fetch(buffer);
    if (guards_only)
        memcpy(now + buffer->before, guarded_host(buffer), buffer->bytes);
    bool same = memcmp(now, buffer->image, guarded_total(buffer)) == 0;
    free(now);
    return same;
}
