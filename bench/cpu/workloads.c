/* Ratios for each problem of a workload, and for the whole. */
#include "modes.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double SHORTEST_JUDGED_SECONDS = 0.2e-3;
static const double LARGEST_RATIO = 4; /* in a geometric mean */

double gflop_of(const clf_conv_desc *conv) {
    double flops;
    must(clf_conv_flops(conv, &flops));
    return flops / 1e9;
}

void print_heading(void) {
    printf("%5s %9s %7s | %9s %6s %-8s | %9s %6s %-8s | problem\n", "count", "oneDNN ms", "GFLOP/s",
           "NCHW ms", "ratio", "solver", "NHWC ms", "ratio", "solver");
}

void print_entry(const entry *e) {
    char text[CLF_CONV_TEXT_SIZE];
    double peer_seconds = e->seconds[PEER];
    must(clf_conv_format(&e->conv, text, sizeof text));
    printf("%5ld %9.3f %7.0f", e->count, peer_seconds * 1e3,
           peer_seconds > 0 ? gflop_of(&e->conv) / peer_seconds : 0);
    for (int side = CLF_NCHW; side < SIDES; side++) {
        if (e->seconds[side] > 0)
            printf(" | %9.3f %6.2f %-8s", e->seconds[side] * 1e3, peer_seconds / e->seconds[side],
                   e->kernel[side]);
        else
            printf(" | %25s", "");
    }
    printf(" | %s%s\n", text, e->wrong ? "  WRONG" : "");
}

static void print_totals(const char *name, const entry *entries, size_t count, bool apart) {
    double total[SIDES] = {0};
    double logarithms[SIDES] = {0};
    double worst[SIDES] = {INFINITY, INFINITY, INFINITY};
    double gflop = 0;
    double worst_in_either = INFINITY;
    double workspace = 0;
    for (const entry *e = entries; e < entries + count; e++) {
        workspace = fmax(workspace, (double)e->workspace_bytes);
        if (e->seconds[PEER] > SHORTEST_JUDGED_SECONDS && e->seconds[CLF_NCHW] > 0 &&
            e->seconds[CLF_NHWC] > 0)
            worst_in_either = fmin(worst_in_either, e->seconds[PEER] / fmin(e->seconds[CLF_NCHW],
                                                                            e->seconds[CLF_NHWC]));
        gflop += (double)e->count * gflop_of(&e->conv);
        for (int side = 0; side < SIDES; side++) {
            double ratio = e->seconds[PEER] / e->seconds[side];
            total[side] += (double)e->count * e->seconds[side];
            logarithms[side] += log(fmin(ratio, LARGEST_RATIO));
            if (e->seconds[PEER] > SHORTEST_JUDGED_SECONDS)
                worst[side] = fmin(worst[side], ratio);
        }
    }
    printf("%s: oneDNN %.2f ms", name, total[PEER] * 1e3);
    for (int side = CLF_NCHW; side < SIDES; side++) {
        if (total[side] == 0)
            continue;
        printf("; %s %.2f ms, %.0f GFLOP/s", side == CLF_NCHW ? "NCHW" : "NHWC", total[side] * 1e3,
               gflop / total[side]);
        if (total[PEER] > 0)
            printf(apart ? ", geometric mean %.2fx" : ", %.2fx",
                   apart ? exp(logarithms[side] / (double)count) : total[PEER] / total[side]);
        if (total[PEER] > 0 && isfinite(worst[side]))
            printf(" (worst %.2fx)", worst[side]);
    }
    if (isfinite(worst_in_either))
        printf("; worst in the better layout %.2fx", worst_in_either);
    printf("; workspace %.1f MiB\n", workspace / (1 << 20));
}

entry *read_entries(const settings *s, const char *argument, size_t *kept) {
    workload work = {.overrides = s->overrides};
    if (!workload_add(&work, argument))
        die("%s cannot be read", argument);
    entry *entries = allocate_pages(work.count * sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; i < work.count; i++) {
        const clf_conv_desc *conv = &work.problems[i].conv;
        if (conv->direction == CLF_BACKWARD_BIAS ||
            conv->flags & (CLF_CONV_BIAS | CLF_CONV_RESIDUAL) || conv->activation ||
            conv->beta != 0)
            die("%s is not a plain convolution", work.problems[i].text);
        if (gflop_of(conv) <= s->most_gflop)
            entries[count++] = (entry){.conv = *conv, .count = work.problems[i].count};
    }
    if (count < work.count)
        printf("%zu larger problems were left out\n", work.count - count);
    workload_free(&work);
    *kept = count;
    return entries;
}

const char *name_of_workload(const char *argument) {
    const char *slash = strrchr(argument, '/');
    return slash ? slash + 1 : argument;
}

bool compare_workload(const settings *s, const char *argument) {
    size_t count;
    entry *entries = read_entries(s, argument, &count);
    for (size_t i = 0; i < count; i += s->apart ? 1 : count)
        run_contest(&s->rules, entries + i, s->apart ? 1 : count);
    bool right = true;
    for (size_t i = 0; i < count; i++) {
        right = right && !entries[i].wrong;
        if (!s->summary || entries[i].wrong)
            print_entry(&entries[i]);
    }
    if (count > !s->summary)
        print_totals(name_of_workload(argument), entries, count, s->apart);
    free(entries);
    return right;
}
