/* Small things that the benchmark's parts share. Any failure ends the program. */
#pragma once

#include "onednn.h"

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void must(clf_status status);

void *allocate_pages(size_t bytes);

/* As the public header lists a tensor's dimensions. Returns its bytes when dense. */
size_t tensor_sizes(const clf_conv_desc *conv, int tensor, int64_t size[2 + CLF_MAX_RANK]);
size_t tensor_bytes(const clf_conv_desc *conv, int tensor);

void fill_random(clf_dtype dtype, void *tensor, size_t bytes);

/* The L2 norm of the difference over that of `expected`. */
double relative_distance(clf_dtype dtype, const void *actual, const void *expected, size_t bytes);
