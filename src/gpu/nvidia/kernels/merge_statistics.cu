// The second and third launch of statistics.h.
#include "gpu/nvidia/kernels/statistics.h"
#include "gpu/nvidia/kernels/tile_iterator.cuh"

constexpr int THREADS = 32 * CLF_MERGING_WARPS;

struct alignas(16) Total {
    double plain, squares;

    DEVICE void add(const Total &other) { plain += other.plain, squares += other.squares; }
};

// Gives each of the first `Kept` threads the total of those a multiple of that after it.
template <int Kept> DEVICE Total added_up(Total own) {
    Total &place = shared_value<Total>(shared_memory() + sizeof(Total) * threadIdx.x);
#pragma unroll
    for (int half = THREADS / 2; half >= Kept; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half)
            place = own;
        __syncthreads();
        if (threadIdx.x < half)
            own.add((&place)[half]);
    }
    return own;
}

// A block takes one run of some cells: a lane for each cell, and the parts in turns among its
// warps.
extern "C" __global__
__launch_bounds__(THREADS) void merge_parts(float *, float *,
                                            const __grid_constant__ clf_merging k) {
    const clf_partials &partials = k.partials;
    uint32_t run = blockIdx.x;
    int cell = take_digit(run, k.cell_tiles) * CLF_MERGED_CELLS + lane_index();
    uint32_t image = run;
    int first = take_digit(image, k.image_runs) * k.run_parts;
    int end = cell < partials.cells ? min(first + k.run_parts, k.image_parts) : 0;
    Total own = {};
    await_previous_kernel();
#pragma unroll 8
    for (int i = first + threadIdx.x / 32; i < end; i += CLF_MERGING_WARPS) {
        int part = image * k.image_parts + i;
        float2 moments = {};
        if (lies_in_y(k.order, part * k.part_positions))
            moments =
                reinterpret_cast<const float2 *>(partials.moments)[part * partials.cells + cell];
        double mean = moments.x, plain = (k.part_positions << partials.cell_log2) * mean;
        own.add({plain, plain * mean + moments.y});
    }
    own = added_up<CLF_MERGED_CELLS>(own);
    if (threadIdx.x < CLF_MERGED_CELLS && cell < partials.cells)
        reinterpret_cast<Total *>(k.runs)[run * partials.cells + cell] = own;
}

// A block for each image and group.
extern "C" __global__
__launch_bounds__(THREADS) void merge_groups(float *mean, float *inverse_deviation,
                                             const __grid_constant__ clf_merging k) {
    uint32_t image = blockIdx.x;
    int first_cell = take_digit(image, k.groups) * k.group_cells.value;
    const Total *runs = reinterpret_cast<const Total *>(k.runs) +
                        image * k.image_runs.value * k.partials.cells + first_cell;
    Total own = {};
    await_previous_kernel();
    for (uint32_t i = threadIdx.x; i < k.image_runs.value * k.group_cells.value; i += THREADS) {
        uint32_t run = i;
        int cell = take_digit(run, k.group_cells);
        own.add(runs[run * k.partials.cells + cell]);
    }
    own = added_up<1>(own);
    if (threadIdx.x > 0)
        return;
    double centre = own.plain / k.population;
    float variance = own.squares / k.population - centre * centre;
    mean[blockIdx.x] = centre;
    inverse_deviation[blockIdx.x] = 1 / sqrtf((variance < 0 ? 0 : variance) + k.epsilon);
}
