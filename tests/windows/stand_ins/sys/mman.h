/* Enough to put a buffer between pages that fault. */
#pragma once

#include <stddef.h>

enum { PROT_NONE = 0, PROT_READ = 1, PROT_WRITE = 2, MAP_PRIVATE = 0, MAP_ANONYMOUS = 0 };
#define MAP_FAILED NULL
#define sysconf(page_size) 4096

/* The first only reserves pages, and the second makes them readable and writable. */
void *mmap(void *place, size_t bytes, int protection, int flags, int file, long offset);
int mprotect(void *start, size_t bytes, int protection);
int munmap(void *start, size_t bytes);
