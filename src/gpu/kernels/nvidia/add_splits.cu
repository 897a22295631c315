// Adds up the weight gradient's partial sums, always in the same order. Neighbouring threads write
// neighbouring weights. Compiled once for each type.
#include "gpu/kernels/nvidia/element.cuh"

using E = Element<MATH>;

extern "C" __global__
__launch_bounds__(CLF_TC_ADDING_THREADS) void add_splits(const float *partial, E::Bits *dw,
                                                         const __grid_constant__ clf_tc_adding p) {
    int parts = 1 << p.parts_log2, width = CLF_TC_ADDING_THREADS >> p.parts_log2;
    int part = threadIdx.x * parts / CLF_TC_ADDING_THREADS;
    uint32_t filter = blockIdx.x * width + (threadIdx.x & (width - 1));
    bool real = filter < p.weights;
    int row = take_digit(filter, p.filter_length);
    FlatIndex at = unflatten(p.order, row);
    int tap =
        (at.tap[0] * p.order.filter[1].value + at.tap[1]) * p.order.filter[2].value + at.tap[2];
    partial += filter * p.rows + (p.tap_rows ? tap * p.tap_rows + at.channel : row);
    int k = take_digit(filter, p.out_channels);
    dw += filter * p.w.group + k * p.w.outer + offset_of(p.w, at);
    await_previous_kernel();

    float sum = 0;
#pragma unroll 8
    for (int split = part; split < (real ? p.splits : 0); split += parts)
        sum += partial[int64_t(split) * p.sums];
    uint32_t own = shared_memory() + 4 * threadIdx.x;
    shared_value<float>(own) = sum;
    __syncthreads();
    if (part > 0 || !real)
        return;
    for (int other = 1; other < parts; other++)
        sum += shared_value<float>(own + 4 * other * width);
    sum = p.alpha * sum + (p.beta != 0 ? p.beta * E::widen(*dw) : 0);
    *dw = E::wide ? __float_as_uint(sum) : E::narrow_pair(sum, 0);
}
