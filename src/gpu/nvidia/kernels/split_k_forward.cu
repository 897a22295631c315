// Ends a forward pass that mma.sync split: each warp adds up one piece, always in the same order,
// and writes it as the forward kernel would have. Here the parameters' tiles are the pieces.
#include "gpu/nvidia/kernels/output.cuh"
#include "gpu/nvidia/kernels/split_output.cuh"

extern "C" __global__ __launch_bounds__(32 * CLF_TC_PIECE_ADDING_WARPS) void split_k_forward(
    const char *workspace, const char *, char *y, const char *bias, const char *residual,
    const __grid_constant__ clf_tc_forward p) {
    using Output = WarpOutput<MATH, 1>;
    static_assert(Output::PIXELS == CLF_TC_SUM_PIECE_POSITIONS);
    await_previous_kernel();
    int piece = blockIdx.x * CLF_TC_PIECE_ADDING_WARPS + warp_index();
    if (piece >= p.tiles)
        return;
    Tile tile = tile_at<Output::PIXELS, CLF_TC_CHUNK_CHANNELS>(p, piece);
    OutputTensors tensors = {y, bias, residual};
    Output output(p, tensors, tile.group, tile.first_position,
                  shared_memory() + warp_index() * Output::Staged::CHUNK_BYTES);
    uint32_t own_bias = output.fetch_bias(tile.first_channel);
    float sums[1][4 * CLF_TC_SUM_PIECE_QUADS] = {};
#pragma unroll 4
    for (int split = 0; split < p.splits.value; split++) {
        auto from = reinterpret_cast<const float4 *>(workspace) + first_quad(p, piece, split);
#pragma unroll
        for (int i = 0; i < CLF_TC_SUM_PIECE_QUADS; i++) {
            float4 quad = from[32 * i];
            sums[0][4 * i] += quad.x;
            sums[0][4 * i + 1] += quad.y;
            sums[0][4 * i + 2] += quad.z;
            sums[0][4 * i + 3] += quad.w;
        }
    }
    output.write(sums, tile.first_channel, own_bias, NoStatistics());
}
