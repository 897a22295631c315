#pragma once

/* How often the whole process has called an allocator so far. */
long count_allocations(void);
