// The kernel of product.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/hopper_wide.cuh"
#include "gpu/nvidia/kernels/product_load.cuh"
#include "gpu/nvidia/kernels/product_output.cuh"
#include "gpu/nvidia/kernels/wgmma.cuh"

// In a pair, a stage is empty once both blocks are done with it. The whole warp must call.
DEVICE void release(const clf_product &p, uint32_t barrier) {
    barrier_arrive(barrier);
    if (p.pairs && is_chosen_lane())
        barrier_arrive_in_block(~blockIdx.x & 1, barrier);
}

struct Operands {
    Ring ring;
    Place a, b;
};

template <int Width, bool TransposeA, bool TransposeB, int Quarters = 4>
DEVICE void multiply(const clf_product &p, int steps, Operands &at, float (&sums)[1][Width / 2]) {
    auto describe = [](bool is_transposed, uint32_t start, int quarter) {
        return matrix_descriptor(start, is_transposed ? PANEL_BYTES : 16) +
               quarter * (is_transposed ? CLF_TC_ROW_BYTES : 2);
    };
    uint32_t held = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
        at.ring.await_full();
        wgmma_fence();
#pragma unroll
        for (int quarter = 0; quarter < Quarters; quarter++)
            wide_wgmma_shared<MATH, Width, TransposeA, TransposeB>(
                sums[0], describe(TransposeA, at.a.address, quarter),
                describe(TransposeB, at.b.address, quarter));
        wgmma_commit();
        at.a.advance(p.a);
        at.b.advance(p.b);
        wgmma_wait<1>();
        if (held)
            release(p, held);
        held = at.ring.empty();
        at.ring.advance(p.stages);
    }
    wgmma_wait<0>();
    Wgmma<>::pin(sums);
    release(p, held);
}

template <int Width, bool TransposeA>
DEVICE void multiply_as_laid_out(const clf_product &p, int steps, Operands &at,
                                 float (&sums)[1][Width / 2]) {
    if (!p.b.is_transposed)
        multiply<Width, TransposeA, false>(p, steps, at, sums);
    else if (p.quarters == 4)
        multiply<Width, TransposeA, true>(p, steps, at, sums);
    else if (p.quarters == 1)
        multiply<Width, TransposeA, true, 1>(p, steps, at, sums);
    else if (p.quarters == 2)
        multiply<Width, TransposeA, true, 2>(p, steps, at, sums);
    else
        multiply<Width, TransposeA, true, 3>(p, steps, at, sums);
}

template <int Width>
DEVICE void consume(const clf_product &p, uint16_t *c, const uint16_t *bias,
                    const uint16_t *residual, uint32_t shared, int warp, Ring ring) {
    Operands at = {ring, {p.a, shared + warp / 4 * PANEL_BYTES}, {p.b, shared}};
    Staging<Width> staging(p, shared, warp, ring.barriers + 16 * p.stages + 8 * warp);
#pragma unroll 1
    for (int index = blockIdx.x, turn = 0; index < p.tiles; index += gridDim.x, turn ^= 1) {
        Tile tile = tile_at<Width>(p, index);
        int row = tile.row + WARP_ROWS * warp;
        Biases<Width> biases(p, bias, row, tile.column, shared + p.bias_offset + turn * 2 * Width);
        if (residual)
            staging.fetch_residual(p, residual, row, tile.column);
        float sums[1][Width / 2] = {};
        Wgmma<>::pin(sums);
        if (p.a.is_transposed)
            multiply_as_laid_out<Width, true>(p, tile.steps, at, sums);
        else
            multiply_as_laid_out<Width, false>(p, tile.steps, at, sums);
        if (p.splits > 1) {
            store_sums(p, reinterpret_cast<float *>(c), tile.split, row, tile.column, sums[0]);
            continue;
        }
        if (bias && !p.bias_by_rows)
            biases.share_columns(p);
        biases.add(p, bias, sums[0]);
        staging.finish(p, c, residual, row, tile.column, sums[0]);
    }
    await_stores<0>();
}

template <int Width>
DEVICE void compute_tiles(const uint16_t *a, const uint16_t *b, uint16_t *c, const uint16_t *bias,
                          const uint16_t *residual, const clf_product &p) {
    uint32_t shared = computed_once(shared_memory());
    int warp = warp_index(), warps = p.rows / WARP_ROWS, producer = warp - warps;
    bool is_mapped = p.a.is_mapped && p.b.is_mapped;
    Ring ring = {shared + p.barrier_offset};
    int readers = (32 + p.pairs) * warps, writers = is_mapped ? 2 : 64;
    if (int i = threadIdx.x; i < 2 * p.stages + warps)
        barrier_init(ring.barriers + 8 * i, i >= 2 * p.stages ? 1 : i % 2 ? readers : writers);
    if (threadIdx.x == 32 && is_mapped && p.c.is_mapped) {
        prefetch_map(p.a.map);
        prefetch_map(p.b.map);
        prefetch_map(p.c.map);
    }
    fence_async_proxy();
    __syncthreads();
    if (p.pairs)
        share_barriers_with_cluster();
    await_previous_kernel();
    if (producer < 0)
        consume<Width>(p, c, bias, residual, shared, warp, ring);
    else if (producer == 0)
        bring<Width, false>(p, a, shared, ring);
    else
        bring<Width, true>(p, b, shared, ring);
}

constexpr int most_threads(int width) {
    return 2 * CLF_PRODUCT_MOST_ROWS(width) + CLF_PRODUCT_LOADING_THREADS;
}

#define KERNEL(width)                                                                              \
    extern "C" __global__ __launch_bounds__(most_threads(width), 1) void product_##width(          \
        const uint16_t *a, const uint16_t *b, uint16_t *c, const uint16_t *bias,                   \
        const uint16_t *residual, const __grid_constant__ clf_product p) {                         \
        compute_tiles<width>(a, b, c, bias, residual, p);                                          \
    }

CLF_PRODUCT_WIDTHS(KERNEL)
