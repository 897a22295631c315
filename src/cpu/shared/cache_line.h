/* The cache line that layouts, prefetches and estimates assume. */
#pragma once

enum { LINE_BYTES = 64, FLOAT_BYTES = 4, LINE_FLOATS = LINE_BYTES / FLOAT_BYTES };

/* Lines a whole number of pages apart compete for the same set of the nearest cache. */
enum { PAGE_FLOATS = 1024 };
