#include "gpu/portable/cost.h"

#include "base/arithmetic.h"
#include "core/dtype.h"
#include "core/phase.h"

#define CLF_COSTS kernel_costs
#define CLF_COSTS_FILE "gpu/portable/kernel.costs"
#include "core/cost_table.h"

/* Cycles are those of a multiprocessor with this many float32 lanes. */
enum { LANES = 128, WARP = 32 };

static double overlapped(double a, double b, double showing) {
    double larger = clf_fmax(a, b), smaller = clf_fmin(a, b);
    return larger + (smaller > 0 ? showing * smaller * smaller / larger : 0);
}

double clf_kernel_seconds(const clf_gpu *gpu, const clf_kernel_work *work) {
    const kernel_costs *c = kernel_costs_of(&gpu->device);
    const clf_device *device = &gpu->device;
    double hertz = device->peak_flops / (2.0 * LANES * device->threads);
    int64_t blocks = clf_ceil_div((int64_t)work->blocks, device->threads);
    double warps = (double)blocks * work->threads / WARP;
    double waves = clf_fmax((double)blocks / work->resident, 1);
    waves += c->last_wave * ((double)clf_ceil_div(blocks, work->resident) - waves);
    double loading = overlapped(work->load_cycles * c->load_cycles,
                                work->sectors * c->sector_cycles, c->units_showing);
    double busy =
        warps * overlapped(work->instructions * c->issue_cycles, loading, c->units_showing);
    double waiting = waves * (work->instructions * c->lone_warp_cycles +
                              work->load_cycles * c->lone_load_cycles +
                              work->round_trips * c->round_trip_cycles);
    double working = overlapped(busy, waiting, c->waiting_showing) / hertz;
    double moving = work->bytes / device->bytes_per_second / c->memory_efficiency;
    double launch = gpu->api == CLF_GPU_CUDA ? c->cuda_launch : c->opencl_launch;
    return launch + overlapped(working, moving, c->memory_showing);
}

double clf_interleaved_bytes(const clf_gpu *gpu, const clf_problem *problem) {
    const kernel_costs *c = kernel_costs_of(&gpu->device);
    clf_view view = clf_problem_view(problem, clf_written_role(problem));
    int64_t element = clf_dtype_size(problem->dtype), nearest = CLF_SECTOR_BYTES / element;
    for (int i = 0; i < CLF_DIMENSIONS; i++)
        nearest = view.size[i] > 1 ? clf_min(nearest, clf_abs(view.stride[i])) : nearest;
    double sectors = (double)clf_view_elements(&view) * (double)(nearest * element);
    return nearest > 1 ? c->interleaving * sectors * sectors / (sectors + c->cached_bytes) : 0;
}

double clf_moved_bytes(const clf_gpu *gpu, const clf_problem *problem, bool by_phases) {
    if (!by_phases || problem->direction != CLF_BACKWARD_DATA)
        return clf_problem_bytes(problem) + clf_interleaved_bytes(gpu, problem);
    clf_phase first = clf_phase_of(problem, 0);
    return clf_problem_bytes(problem) +
           (double)clf_phase_count(problem) * clf_interleaved_bytes(gpu, &first.forward);
}
