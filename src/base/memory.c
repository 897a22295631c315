#include "base/memory.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

/* Less than this is not worth asking the system about. */
#define NEGLIGIBLE_BYTES 0x1p26

#ifdef _WIN32
static void *allocate_aligned(size_t bytes) { return _aligned_malloc(bytes, CACHE_LINE); }

void clf_free(void *memory) { _aligned_free(memory); }
#else
static void *allocate_aligned(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, CACHE_LINE, bytes) == 0 ? memory : NULL;
}

void clf_free(void *memory) { free(memory); }
#endif

void *clf_allocate(size_t bytes) {
    void *memory = bytes <= PTRDIFF_MAX ? allocate_aligned(bytes ? bytes : 1) : NULL;
    if (!memory)
        clf_set_message("out of host memory: %zu bytes were needed", bytes);
    return memory;
}

void *clf_allocate_zeroed(size_t bytes) {
    void *memory = clf_allocate(bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

clf_status clf_reserve(void *array_pointer, size_t *capacity, size_t needed, size_t item_bytes) {
    if (needed <= *capacity)
        return CLF_OK;
    /* Pages cost nothing until touched, whereas each move touches new ones. */
    size_t larger = needed > 4 * *capacity ? needed + 15 : 4 * *capacity;
    void *grown = clf_allocate(larger * item_bytes);
    if (!grown)
        return CLF_OUT_OF_MEMORY;
    void *old;
    memcpy(&old, array_pointer, sizeof old);
    if (old)
        memcpy(grown, old, *capacity * item_bytes);
    clf_free(old);
    memcpy(array_pointer, &grown, sizeof grown);
    *capacity = larger;
    return CLF_OK;
}

clf_status clf_check_host_room(double bytes) {
    if (bytes < NEGLIGIBLE_BYTES)
        return CLF_OK;
    double room = clf_host_room();
    if (bytes <= 0.95 * room)
        return CLF_OK;
    return clf_fail(CLF_OUT_OF_MEMORY, "out of host memory: %.0f MiB are needed, %.0f are free",
                    bytes * 0x1p-20, room * 0x1p-20);
}
