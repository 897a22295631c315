/* The 16-bit types beside float32, each problem in all three within one pass. */
#include "modes.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>

bool compare_types(const settings *s, const char *argument) {
    size_t count;
    entry *problems = read_entries(s, argument, &count);
    entry *entries = allocate_pages(DTYPES * count * sizeof *entries);
    for (size_t i = 0; i < DTYPES * count; i++) {
        entries[i] = problems[i / DTYPES];
        entries[i].conv.dtype = (clf_dtype)(i % DTYPES);
    }
    rules alone = s->rules;
    alone.sides &= ~(1U << PEER);
    run_contest(&alone, entries, DTYPES * count);
    double total[DTYPES][SIDES] = {{0}};
    bool right = true;
    for (const entry *e = entries; e < entries + DTYPES * count; e++) {
        right = right && !e->wrong;
        if (!s->summary || e->wrong)
            print_entry(e);
        for (int side = CLF_NCHW; side < SIDES; side++)
            total[e->conv.dtype][side] += (double)e->count * e->seconds[side];
    }
    printf("%s, time over fp32's", name_of_workload(argument));
    for (int side = CLF_NCHW; side < SIDES; side++)
        if (total[CLF_FLOAT32][side] > 0)
            printf("; %s fp16 %.2f, bf16 %.2f", side == CLF_NCHW ? "NCHW" : "NHWC",
                   total[CLF_FLOAT16][side] / total[CLF_FLOAT32][side],
                   total[CLF_BFLOAT16][side] / total[CLF_FLOAT32][side]);
    putchar('\n');
    free(entries);
    free(problems);
    return right;
}
