/* The source text of portable modules, for drivers that compile at run time.
 *
 * A module's name is its file's, followed by the numbers that shape it: "gemm-64-32" is gemm.cl
 * with SHAPE_0 as 64 and SHAPE_1 as 32. */
#pragma once

#include "cliffless.h"

enum { CLF_MODULE_NAME_SIZE = 64 };

/* The module with its includes spliced in. Give the text to clf_free(). */
clf_status clf_module_source(const char *module, char **source);
