/* Strict math beside a loop of nothing but multiply-adds, on the same threads, before and after. */
#include "base/clock.h"
#include "cpu/device.h"
#include "modes.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Twelve sums hide the multiplier's latency. A burst lasts about as long as a layer. */
enum { SUMS = 12, ROUNDS_IN_A_BURST = 1000000, BURSTS = 20 };

#if defined(__x86_64__)

#define MULTIPLY_ADDS(kind)                                                                        \
    ".irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n"                                                         \
    "vfmadd231ps %%" kind "12, %%" kind "13, %%" kind "\\sum\n"                                    \
    ".endr\n"

#define BURST(kind)                                                                                \
    __asm__ volatile("vzeroall\n1:\n" MULTIPLY_ADDS(kind) "dec %0\njnz 1b\nvzeroupper"             \
                     : "+r"(rounds)                                                                \
                     :                                                                             \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",       \
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

static void burst(void *data, int32_t index) {
    const clf_cpu *cpu = data;
    long rounds = ROUNDS_IN_A_BURST;
    (void)index;
    if (cpu->kernels->lanes == 16)
        BURST("zmm");
    else
        BURST("ymm");
}

#else

static void burst(void *data, int32_t index) {
    (void)data;
    (void)index;
}

#endif

static double measure_peak(const clf_cpu *cpu) {
    if (strncmp(cpu->device.architecture, "avx", 3) != 0)
        die("the peak can be measured only with AVX2 or AVX-512");
    double best = INFINITY;
    for (int i = 0; i < BURSTS; i++) {
        double start = clf_now();
        cpu->parallel_for(cpu->parallel_for_data, cpu->device.threads, burst, (void *)cpu);
        best = fmin(best, clf_now() - start);
    }
    return 2e-9 * SUMS * ROUNDS_IN_A_BURST * cpu->kernels->lanes * cpu->device.threads / best;
}

bool compare_with_peak(const settings *s, const char *argument) {
    size_t count;
    entry *entries = read_entries(s, argument, &count);
    for (size_t i = 0; i < count; i++)
        entries[i].conv.math = CLF_MATH_STRICT;
    rules alone = s->rules;
    alone.sides &= ~(1U << PEER);
    double peak = measure_peak(clf_cpu_of(s->rules.device));
    run_contest(&alone, entries, count);
    peak = fmax(peak, measure_peak(clf_cpu_of(s->rules.device)));
    double gflop = 0;
    double total[SIDES] = {0};
    bool right = true;
    for (const entry *e = entries; e < entries + count; e++) {
        right = right && !e->wrong;
        if (!s->summary || e->wrong)
            print_entry(e);
        gflop += (double)e->count * gflop_of(&e->conv);
        for (int side = CLF_NCHW; side < SIDES; side++)
            total[side] += (double)e->count * e->seconds[side];
    }
    printf("%s, strict, of a peak of %.0f GFLOP/s", name_of_workload(argument), peak);
    for (int side = CLF_NCHW; side < SIDES; side++)
        if (total[side] > 0)
            printf("; %s %.0f%%", side == CLF_NCHW ? "NCHW" : "NHWC",
                   100 * gflop / total[side] / peak);
    putchar('\n');
    free(entries);
    return right;
}
