/* A dense float32 layer on given data, under this build of the library or another. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

/* The part of the interface that every release has. */
// clang-format off
#define LIBRARY_FUNCTIONS(F) \
    F(device_open) F(device_synchronize) \
    F(plan_create) F(plan_destroy) F(plan_workspace_size) F(plan_packed_size) F(plan_pack) F(plan_run) \
    F(buffer_create) F(buffer_destroy) F(buffer_write) F(buffer_read)
// clang-format on

typedef struct library {
#define DECLARE(name) __typeof__(clf_##name) *name; // NOLINT(bugprone-macro-parentheses)
    LIBRARY_FUNCTIONS(DECLARE)
#undef DECLARE
    clf_device *device;
} library;

/* A NULL path is this build, which also names a GPU for result_file.py. */
library library_open(const char *path, const char *device, int threads);

/* The two factors, and the result. In a weight gradient the filter is dy. */
enum { IMAGE, FILTER, RESULT, TENSORS };

typedef struct values {
    float *of[TENSORS];
    size_t count[TENSORS];
} values;

values values_draw(const clf_conv_desc *conv);
void values_free(values *v);

typedef struct layer {
    const library *library;
    clf_plan *plan;
    clf_run_args args;
    void *buffer[TENSORS], *packed;
    double seconds; /* the best so far */
} layer;

layer layer_open(const library *lib, const clf_conv_desc *conv, bool packed, const values *v);
void layer_close(layer *l);

/* Times two layers in turn, and exits if their results differ by more than rounding. */
void layers_race(layer *a, layer *b, const values *v, int rounds);

/* The share of its tiles that a layer of this build repairs, or -1 unless it is the CPU's Winograd.
 */
double layer_repaired_share(const layer *l);
