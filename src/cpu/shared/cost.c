#include "cpu/shared/cost.h"

#include "core/dtype.h"

/* `lanes` is a power of two. */
static double whole_vectors(int64_t count, int64_t lanes) {
    return (double)((count + lanes - 1) & -lanes);
}

double clf_tensor_line_cycles(const clf_cpu *cpu, const clf_problem *problem, clf_role role) {
    clf_view view = clf_problem_view(problem, role);
    return clf_line_cycles(cpu, (double)clf_view_elements(&view) * 4);
}

static inline __attribute__((always_inline)) double move_cycles(const clf_cpu *cpu, clf_dtype dtype,
                                                                double line_cycles,
                                                                int64_t elements, int64_t run,
                                                                int64_t across) {
    const clf_cpu_costs *c = clf_cpu_costs_of(&cpu->device);
    int64_t lanes = cpu->kernels->lanes;
    double per_element = lanes > 4 ? c->moved_element : c->moved_element_by_4_lanes;
    double per_run = c->moved_run + whole_vectors(run, lanes) * per_element;
    if (across)
        per_run = clf_fmin(c->gathered_run + c->gathered_element * (double)run,
                           c->transposing * per_element * whole_vectors(run, lanes) *
                               whole_vectors(across, lanes) / (double)across);
    double lines = (double)(run * clf_dtype_size(dtype)) / 64;
    lines += clf_fmin(c->run_end + c->run_start * lines, c->longest_run_start);
    return (double)elements / (double)run * (per_run + lines * line_cycles);
}

static __attribute__((noinline)) double tried_move_cycles(const clf_cpu *cpu, clf_dtype dtype,
                                                          double line_cycles, int64_t elements,
                                                          int64_t run, int64_t across) {
    return move_cycles(cpu, dtype, line_cycles, elements, run, across);
}

/* Planning calls this most. With trials set apart, its costs are constants and it calls nothing. */
double clf_move_cycles(const clf_cpu *cpu, clf_dtype dtype, double line_cycles, int64_t elements,
                       int64_t run, int64_t across) {
    if (cpu->device.cost_trial)
        return tried_move_cycles(cpu, dtype, line_cycles, elements, run, across);
    return move_cycles(cpu, dtype, line_cycles, elements, run, across);
}

double clf_gemm_cycles(const clf_cpu *cpu, int64_t rows, int64_t columns, int64_t depth) {
    const clf_cpu_costs *c = clf_cpu_costs_of(&cpu->device);
    const clf_microkernel *gemm = &cpu->kernels->gemm;
    double vectors = whole_vectors(columns, gemm->unit) / gemm->unit;
    double panels = whole_vectors(columns, gemm->columns) / gemm->columns;
    double row_tiles = (double)clf_ceil_div(rows, gemm->rows);
    double sums = (double)rows * vectors;
    double loads = ((double)rows * panels + 2 * vectors * row_tiles) * cpu->fma_cycles;
    double step =
        clf_fmax(clf_fmax(sums * cpu->fma_cycles, loads), CLF_FMA_LATENCY * row_tiles * panels);
    return (step + c->unhidden_loads * loads) * (double)depth + c->tile * row_tiles * panels +
           c->tile_store * sums * cpu->fma_cycles;
}

clf_thread_schedule clf_schedule_items(const clf_cpu *cpu, int64_t items, double mean,
                                       double longest) {
    const clf_cpu_costs *c = clf_cpu_costs_of(&cpu->device);
    double alone = (double)items * mean;
    int64_t threads = clf_min(items, cpu->device.threads);
    /* Threads never run quite alike. The slowest ends its last item late, and the quickest take
     * most of a last round that is not full. */
    double lag = clf_fmin(c->most_lag, c->lag * (double)(threads - 1));
    double whole = (double)clf_ceil_div(items, threads), even = (double)items / (double)threads;
    double rounds = whole - 1 - c->evening * clf_fmin(lag, 1) * (whole - even);
    double shared = rounds * (mean + c->claim) + longest * (1 + lag) + c->fork_and_join +
                    c->thread * (double)threads;
    return shared < alone ? (clf_thread_schedule){(int)threads, shared}
                          : (clf_thread_schedule){1, alone};
}
