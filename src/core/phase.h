/* Backward-data rewritten as forward problems.
 *
 * Positions of x that are equal modulo the stride are reached by the same few taps, from
 * consecutive positions of y. So each such phase is a unit-stride forward pass over y, with those
 * taps reversed, that writes a strided slice of x. */
#pragma once

#include "core/problem.h"

typedef struct clf_phase {
    /* A phase that no tap reaches has no input channels: it sums nothing. */
    clf_problem forward;
    /* Where its tensors start, in elements from the parent's w, x and residual. */
    int64_t w_offset, out_offset, residual_offset;
} clf_phase;

/* The first step of every such rewrite: a forward problem that reads y and writes x, with the
 * weights' channels transposed. The filter, strides and padding are still the caller's to adapt. */
clf_problem clf_swap_sides(const clf_problem *backward);

int64_t clf_phase_count(const clf_problem *backward);
clf_phase clf_phase_of(const clf_problem *backward, int64_t index);
