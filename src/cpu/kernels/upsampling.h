/* Which inputs a run of outputs reads along one axis, under a transposed filter at stride 2. `lead`
 * is 1 if the run's first output takes the odd taps, and 0 if the even ones. */
#pragma once

#include "cpu/kernels/common.h"

/* How many come before the last input that the first output reads. */
INLINE int inputs_before(int taps, int lead) { return (taps - 1 - lead) / 2; }

INLINE int inputs_read(int outputs, int taps, int lead) {
    return inputs_before(taps, lead) + (outputs - 1 + lead) / 2 + 1;
}

/* Where a product goes, which may be outside the run. */
INLINE int output_of(int input, int tap, int taps, int lead) {
    return 2 * (input - inputs_before(taps, lead)) + tap - lead;
}
