#include "cpu/shared/sums.h"

#include <string.h>

void clf_add_floats(float *restrict to, const float *restrict from, int64_t floats) {
    for (int64_t i = 0; i < floats; i++)
        to[i] += from[i];
}

void clf_carry_sums(clf_long_sum *sum) {
    float *restrict sums = sum->sums;
    float *restrict totals = sum->totals;
    if (!sum->has_totals)
        memset(totals, 0, (size_t)sum->floats * sizeof(float));
    for (int64_t i = 0; i < sum->floats; i++) { /* Knuth's two-sum */
        float total = totals[i] + sums[i];
        float taken = total - totals[i];
        float rest = (totals[i] - (total - taken)) + (sums[i] - taken);
        totals[i] = total;
        sums[i] = __builtin_isnan(rest) ? 0 : rest; /* an infinite total has none */
    }
    sum->has_totals = true;
    sum->additions = 0;
}
