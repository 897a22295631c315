#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* False for an unknown kernel or too large a block. */
bool emulate_kernel(const char *name, unsigned x, unsigned y, unsigned block,
                    const void *arguments);

/* Elements of a clf_dtype. */
float emulator_load(const void *values, size_t index, int dtype);
void emulator_store(void *values, size_t index, int dtype, float value);

#ifdef __cplusplus
}
#endif
