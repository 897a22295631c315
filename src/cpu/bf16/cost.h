#pragma once

#include "cpu/bf16/kernels/contracts.h"
#include "cpu/shared/cost.h"

#define CLF_COSTS bf16_costs
#define CLF_COSTS_FILE "cpu/bf16/bf16.costs"
#include "core/cost_table.h"

/* More for each step, by a thread that keeps `held_bytes` in use. */
static inline double clf_bf16_spill_cycles(const clf_cpu *cpu, double held_bytes) {
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    double lost = clf_fmax(0, 1 - c->usable_cache * (double)cpu->level2_bytes / held_bytes);
    return cpu->bf16->has_tile_registers * clf_fmin(1, 3 * lost) * c->spilled_step;
}

/* Four products of tiles. */
static inline double clf_bf16_step_cycles(const clf_cpu *cpu) {
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    if (!cpu->bf16->has_tile_registers)
        return c->vector_step * cpu->fma_cycles * (cpu->slow_bf16_vectors ? c->slow_vectors : 1);
    return c->step;
}

/* AMX slows down for milliseconds at a time, and not on all cores at once. */
static inline clf_thread_schedule clf_bf16_schedule(const clf_cpu *cpu, int64_t items, double mean,
                                                    double longest) {
    const bf16_costs *c = bf16_costs_of(&cpu->device);
    clf_thread_schedule s = clf_schedule_items(cpu, items, mean, longest);
    s.cycles += c->start * (s.threads > 1) + c->stealing * (items > s.threads && s.threads > 1);
    return s;
}
