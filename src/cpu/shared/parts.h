/* Joins the parts of sums that threads have shared, in pairs and always in the same order. */
#pragma once

#include "cpu/device.h"

typedef struct clf_parts {
    float *sums; /* [item][part][floats] */
    int64_t items, count, floats;
    void (*finish)(const void *data, int64_t item, float *totals);
    const void *data;
} clf_parts;

void clf_join_parts(const clf_cpu *cpu, const clf_parts *parts, int threads, clf_math math);

/* For items that each take `finishing` cycles once they are added up. */
double clf_joining_cycles(const clf_cpu *cpu, int64_t items, int64_t count, int64_t floats,
                          double finishing);
