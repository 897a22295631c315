#include "support.h"

#include "base/random.h"
#include "core/dtype.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("bench_cpu: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(2);
}

void must(clf_status status) {
    if (status != CLF_OK)
        die("%s", clf_last_error());
}

void *allocate_pages(size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, 4096, bytes ? bytes : 1) != 0)
        die("there is no memory for %zu bytes", bytes);
    return memory;
}

size_t tensor_sizes(const clf_conv_desc *conv, int tensor, int64_t size[2 + CLF_MAX_RANK]) {
    bool transposed = conv->flags & CLF_CONV_TRANSPOSED;
    size[0] = conv->batch;
    size[1] = tensor == TENSOR_X ? conv->in_channels : conv->out_channels;
    if (tensor == TENSOR_W) {
        size[0] = transposed ? conv->in_channels : conv->out_channels;
        size[1] = (transposed ? conv->out_channels : conv->in_channels) / conv->groups;
    }
    if (tensor == TENSOR_Y)
        must(clf_conv_output_size(conv, size + 2));
    else
        memcpy(size + 2, tensor == TENSOR_X ? conv->input : conv->filter, sizeof conv->input);
    int64_t bytes = clf_dtype_size(conv->dtype);
    for (int i = 0; i < 2 + conv->rank; i++)
        bytes *= size[i];
    return (size_t)bytes;
}

size_t tensor_bytes(const clf_conv_desc *conv, int tensor) {
    int64_t size[2 + CLF_MAX_RANK];
    return tensor_sizes(conv, tensor, size);
}

/* A prime number of fresh values, repeated, is as good as all fresh and far quicker. */
void fill_random(clf_dtype dtype, void *tensor, size_t bytes) {
    static clf_random random = {1};
    size_t period = 65521 * (size_t)clf_dtype_size(dtype);
    size_t fresh = bytes < period ? bytes : period;
    for (int64_t i = 0; i < (int64_t)fresh / clf_dtype_size(dtype); i++)
        clf_store(dtype, tensor, i, clf_random_normal(&random));
    for (size_t at = period; at < bytes; at += period)
        memcpy((char *)tensor + at, tensor, bytes - at < period ? bytes - at : period);
}

double relative_distance(clf_dtype dtype, const void *actual, const void *expected, size_t bytes) {
    double difference = 0;
    double norm = 0;
    for (int64_t i = 0; i < (int64_t)bytes / clf_dtype_size(dtype); i++) {
        double value = clf_load(dtype, expected, i);
        double gap = clf_load(dtype, actual, i) - value;
        difference += gap * gap;
        norm += value * value;
    }
    return difference == 0 ? 0 : sqrt(difference / norm);
}
