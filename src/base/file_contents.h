#pragma once

#include <stddef.h>

/* All of a regular file, for clf_free(). NULL if it cannot be read or exceeds `most_bytes`. */
void *clf_file_contents(const char *path, size_t most_bytes, size_t *bytes);
