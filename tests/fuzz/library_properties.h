#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads the bytes as a problem string, as a record and as a database file. Aborts on a fault. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* How many inputs were valid, so that a driver can tell that it reached past the parsers. */
extern long valid_problems, valid_records;
