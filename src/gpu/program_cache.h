/* Compiled programs on disk, a file each, in the folder "kernels" of the user's cache. A file
 * appears whole or not at all, and is checked before a driver sees it. Any failure only costs a
 * compilation.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What a program was made from. */
typedef struct clf_program_key {
    const char *module;
    const char *model, *driver, *options, *source;
} clf_program_key;

/* The program, for clf_free(), or NULL. */
void *clf_program_cache_load(const clf_program_key *key, size_t *bytes);
void clf_program_cache_store(const clf_program_key *key, const void *program, size_t bytes);
