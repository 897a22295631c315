// NOLINTBEGIN(bugprone-reserved-identifier): these are the allocators' own names.
#include "allocations.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

static atomic_long allocations;

long count_allocations(void) { return allocations; }

#pragma GCC visibility push(default)

#if defined(SANITIZER_ALLOCATES)

int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const volatile void *, size_t),
                                              void (*on_free)(const volatile void *));

static void on_malloc(const volatile void *memory, size_t bytes) {
    (void)memory;
    (void)bytes;
    allocations++;
}

static void on_free(const volatile void *memory) { (void)memory; }

__attribute__((constructor)) static void watch(void) {
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

#else

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

void *malloc(size_t bytes) {
    allocations++;
    return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
    allocations++;
    return __libc_calloc(count, bytes);
}

void *realloc(void *memory, size_t bytes) {
    allocations++;
    return __libc_realloc(memory, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
    allocations++;
    *memory = __libc_memalign(alignment, bytes);
    return *memory ? 0 : ENOMEM;
}

#endif

#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier)
