// The kernel of product.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/hopper_wide.cuh"
#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/kernels/wgmma.cuh"

using E = Element<MATH>;

constexpr int PANEL = CLF_PRODUCT_PANEL, PANEL_BYTES = CLF_PRODUCT_PANEL_BYTES,
              CHUNK = CLF_PRODUCT_CHUNK;

struct Box {
    int along, line, image;
};

// After its last step, each warpgroup has a stage for its results. They lie there in chunks of
// columns, swizzled as TMA takes them.
constexpr int CHUNK_BYTES = PANEL * 2 * CHUNK;

DEVICE Box box_of_c(const clf_product &p, int row, uint32_t column) {
    int along = take_digit(column, p.image_columns);
    return {along, row, int(column)};
}

// Null outside the matrix.
template <typename Bits>
DEVICE Bits *element_at(const clf_product_matrix &m, Bits *data, const Box &box, int along,
                        int line) {
    along += box.along, line += box.line;
    bool exists = along < m.length && line < m.lines && box.image < m.images;
    return exists ? data + box.image * m.image_stride + line * m.line_stride + along : nullptr;
}

template <int Width> DEVICE Box tile_at(const clf_product &p, uint32_t outer) {
    int inner = take_digit(outer, p.inner_tiles);
    return {int(p.rows_are_inner ? outer : inner) * Width,
            int(p.rows_are_inner ? inner : outer) * p.rows, 0};
}

// One warp brings a, and another b. Its loop sets the pace of small tiles, so it only counts.
template <int Width, bool IsB, bool Mapped>
DEVICE void produce(const clf_product &p, const uint16_t *data, uint32_t shared, Ring ring) {
    const clf_product_matrix &m = IsB ? p.b : p.a;
    int count = IsB ? Width : p.rows, a_bytes = p.rows * CLF_TC_ROW_BYTES;
    auto copy = [&](uint32_t to, const Box &box, int lines) {
        if constexpr (Mapped) {
            if (is_chosen_lane())
                copy_box(to, m.map, ring.full(), box.along, box.line, box.image, 0);
        } else {
#pragma unroll 8
            for (int i = lane_index(); i < lines * PANEL; i += 32) {
                const uint16_t *from = element_at(m, data, box, i % PANEL, i / PANEL);
                shared_value<uint16_t>(to + swizzled(i / PANEL, i / 8) + i % 8 * 2) =
                    from ? __ldg(from) : 0;
            }
        }
    };
#pragma unroll 1
    for (int index = blockIdx.x; index < p.tiles; index += gridDim.x) {
        Box tile = tile_at<Width>(p, index);
        Box first = box_of_c(p, 0, IsB ? tile.along : 0);
        first.along += IsB ? 0 : tile.line;
#pragma unroll 1
        for (int step = 0, depth = 0; step < p.steps; step++, ring.advance(p.stages)) {
            uint32_t to = shared + ring.stage * p.stage_bytes + IsB * a_bytes;
            ring.await_empty();
            if (Mapped && is_chosen_lane())
                barrier_expect(ring.full(), m.step_bytes);
            if (m.is_transposed) {
                Box box = {first.along, depth, first.image};
#pragma unroll 1
                for (int done = 0; done < count; done += PANEL, to += PANEL_BYTES) {
                    copy(to, box, PANEL);
                    if ((box.along += PANEL) == p.image_columns.value && IsB)
                        box.along = 0, box.image++;
                }
            } else {
                copy(to, {depth, first.along, first.image}, count);
            }
            if ((depth += PANEL) == p.image_depth)
                depth = 0, first.image++;
            if constexpr (!Mapped) {
                fence_async_proxy();
                barrier_arrive(ring.full());
            }
        }
#pragma unroll 1
        for (int row = 0; row < p.rows; row += PANEL, ring.advance(p.stages)) {
            bool brings_residual = Mapped && IsB && p.residual.is_mapped;
            ring.await_empty();
            if (Mapped && !is_chosen_lane())
                continue;
            barrier_expect(ring.full(), brings_residual ? Width / CHUNK * CHUNK_BYTES : 0);
#pragma unroll 1
            for (int chunk = 0; chunk < Width / CHUNK && brings_residual; chunk++) {
                Box box = box_of_c(p, tile.line + row, tile.along + chunk * CHUNK);
                load_box(shared + ring.stage * p.stage_bytes + chunk * CHUNK_BYTES, p.residual.map,
                         ring.full(), box.along, box.line, box.image, 0, 0);
            }
        }
        __syncwarp();
    }
}

// `held` is the barrier of the stage that the last tile's results are leaving, or 0.
template <int Width, bool TransposeA, bool TransposeB, int Quarters = 4>
DEVICE void multiply(const clf_product &p, uint32_t shared, int warpgroup, uint32_t held,
                     Ring &ring, float (&sums)[1][Width / 2]) {
    auto describe = [](bool is_transposed, uint32_t start, int quarter) {
        return matrix_descriptor(start, is_transposed ? PANEL_BYTES : 16) +
               quarter * (is_transposed ? CLF_TC_ROW_BYTES : 2);
    };
#pragma unroll 1
    for (int step = 0; step < p.steps; step++, ring.advance(p.stages)) {
        uint32_t stage = shared + ring.stage * p.stage_bytes;
        ring.await_full();
        wgmma_fence();
#pragma unroll
        for (int quarter = 0; quarter < Quarters; quarter++)
            wide_wgmma_shared<MATH, Width, TransposeA, TransposeB>(
                sums[0], describe(TransposeA, stage + warpgroup * PANEL_BYTES, quarter),
                describe(TransposeB, stage + p.rows * CLF_TC_ROW_BYTES, quarter));
        wgmma_commit();
        wgmma_wait<1>();
        if (step == 0)
            await_stores<0>();
        if (held)
            barrier_arrive(held);
        held = ring.empty();
    }
    wgmma_wait<0>();
    Wgmma<>::pin(sums);
    barrier_arrive(held);
}

template <int Width, bool TransposeA>
DEVICE void multiply_briefly(const clf_product &p, uint32_t shared, int warpgroup, uint32_t held,
                             Ring &ring, float (&sums)[1][Width / 2]) {
    if (p.quarters == 1)
        multiply<Width, TransposeA, true, 1>(p, shared, warpgroup, held, ring, sums);
    else if (p.quarters == 2)
        multiply<Width, TransposeA, true, 2>(p, shared, warpgroup, held, ring, sums);
    else
        multiply<Width, TransposeA, true, 3>(p, shared, warpgroup, held, ring, sums);
}

DEVICE uint32_t staged_at(uint32_t start, int row, int column) {
    return start + column / CHUNK * CHUNK_BYTES + row * 2 * CHUNK +
           (column / 8 ^ row / 2) % 4 * 16 + column % 8 * 2;
}

// Results take the place of the residual.
template <int Width, bool Plain>
DEVICE void stage_results(const clf_product &p, bool has_residual, uint32_t biases, int row,
                          uint32_t start, const float (&sums)[Width / 2]) {
    int lane = lane_index();
    uint32_t own = biases + 4 * (Width + row + lane / 4);
    const float of_row[] = {shared_value<float>(own), shared_value<float>(own + 32)};
#pragma unroll
    for (int column = 0; column < Width; column += 16) {
        uint32_t place = staged_at(start, lane % 16, column % CHUNK + lane / 16 * 8) +
                         column / CHUNK * CHUNK_BYTES,
                 pairs[4];
        float v[8];
#pragma unroll
        for (int i = 0; i < 8; i++) {
            float2 of_column =
                shared_value<float2>(biases + 4 * (column + i / 4 * 8 + lane % 4 * 2));
            v[i] = p.epilogue.alpha * sums[column / 2 + i] +
                   ((i % 2 ? of_column.y : of_column.x) + of_row[i / 2 % 2]);
        }
        if (!Plain && has_residual) {
            load_matrices(place, pairs);
#pragma unroll
            for (int i = 0; i < 8; i++)
                v[i] += p.epilogue.residual_scale * E::widen(pairs[i / 2] >> i % 2 * 16);
        }
        if (!Plain)
            activate_briefly(p.epilogue, v);
#pragma unroll
        for (int i = 0; i < 4; i++)
            pairs[i] = E::narrow_pair(v[2 * i], v[2 * i + 1]);
        store_matrices<false>(place, pairs);
    }
}

// Pairs a warp's part of a tensor that is laid out as c with its places in shared memory.
template <typename Bits, typename Move>
DEVICE void for_elements(const clf_product &p, Bits *data, int row, int column, int width,
                         uint32_t start, Move move) {
#pragma unroll 1
    for (int i = 0; i < width / CHUNK * 16; i++) {
        int own = i / 16 * CHUNK + lane_index();
        if (Bits *element = element_at(p.c, data, box_of_c(p, row, column + own), 0, i % 16))
            move(*element, shared_value<uint16_t>(staged_at(start, i % 16, own)));
    }
    __syncwarp();
}

DEVICE void store_results(const clf_product &p, uint16_t *c, int row, int column, int width,
                          uint32_t start) {
    fence_async_proxy();
    __syncwarp();
    if (!p.c.is_mapped)
        return for_elements(p, c, row, column, width, start,
                            [](uint16_t &to, uint16_t from) { to = from; });
    if (!is_chosen_lane())
        return;
#pragma unroll 1
    for (int done = 0; done < width; done += CHUNK, start += CHUNK_BYTES) {
        Box box = box_of_c(p, row, column + done);
        store_box(p.c.map, start, box.along, box.line, box.image, 0, 0);
    }
    commit_stores();
}

// The columns' biases, and then the rows'. One kind is zero.
DEVICE void fetch_biases(const clf_product &p, const uint16_t *bias, const Box &tile, int width,
                         uint32_t to) {
    for (int i = threadIdx.x; i < width + p.rows; i += 2 * p.rows) {
        int index = p.bias_by_rows ? tile.line + i - width : tile.along + i;
        bool exists = bias && (i >= width) == p.bias_by_rows &&
                      index < (p.bias_by_rows ? p.c.lines : p.c.length);
        shared_value<float>(to + 4 * i) = exists ? E::widen(bias[index]) : 0;
    }
}

template <int Width>
DEVICE void consume(const clf_product &p, uint16_t *c, const uint16_t *bias,
                    const uint16_t *residual, uint32_t shared, int warp, Ring ring) {
    uint32_t held = 0;
#pragma unroll 1
    for (int index = blockIdx.x, turn = 0; index < p.tiles; index += gridDim.x, turn ^= 1) {
        Box tile = tile_at<Width>(p, index);
        uint32_t biases = shared + p.bias_offset + turn * 4 * (Width + p.rows), start = 0;
        if (bias || index < 2 * gridDim.x)
            fetch_biases(p, bias, tile, Width, biases);
        float sums[1][Width / 2] = {};
        Wgmma<>::pin(sums);
        if (p.quarters < 4 && p.a.is_transposed)
            multiply_briefly<Width, true>(p, shared, warp / 4, held, ring, sums);
        else if (p.quarters < 4)
            multiply_briefly<Width, false>(p, shared, warp / 4, held, ring, sums);
        else if (p.a.is_transposed && p.b.is_transposed)
            multiply<Width, true, true>(p, shared, warp / 4, held, ring, sums);
        else if (p.a.is_transposed)
            multiply<Width, true, false>(p, shared, warp / 4, held, ring, sums);
        else if (p.b.is_transposed)
            multiply<Width, false, true>(p, shared, warp / 4, held, ring, sums);
        else
            multiply<Width, false, false>(p, shared, warp / 4, held, ring, sums);
        if (p.rows == PANEL)
            sync_first_threads<2 * PANEL>();
        else
            sync_first_threads<2 * CLF_PRODUCT_MOST_ROWS>();
#pragma unroll 1
        for (int warpgroup = 0; warpgroup < p.rows / PANEL; warpgroup++, ring.advance(p.stages)) {
            ring.await_full();
            if (warpgroup != warp / 4) {
                barrier_arrive(ring.empty());
                continue;
            }
            start = shared + ring.stage * p.stage_bytes + warp % 4 * (CHUNK_BYTES / 4);
            held = ring.empty();
        }
        int row = tile.line + 16 * warp;
        if (residual && !p.residual.is_mapped)
            for_elements(p, residual, row, tile.along, Width, start,
                         [](uint16_t from, uint16_t &to) { to = from; });
        if (p.epilogue.reads_or_activates)
            stage_results<Width, false>(p, residual, biases, 16 * warp, start, sums[0]);
        else
            stage_results<Width, true>(p, false, biases, 16 * warp, start, sums[0]);
        store_results(p, c, row, tile.along, Width, start);
        __syncwarp();
    }
    await_stores<0>();
}

template <int Width>
DEVICE void compute_tiles(const uint16_t *a, const uint16_t *b, uint16_t *c, const uint16_t *bias,
                          const uint16_t *residual, const clf_product &p) {
    uint32_t shared = computed_once(shared_memory());
    int warp = warp_index(), producer = warp - p.rows / 16;
    bool is_mapped = p.a.is_mapped && p.b.is_mapped;
    Ring ring = {shared + p.barrier_offset};
    if (threadIdx.x < 2 * p.stages)
        barrier_init(ring.barriers + 8 * threadIdx.x, threadIdx.x % 2 ? 2 * p.rows
                                                      : is_mapped     ? 2
                                                                      : 64);
    if (threadIdx.x == 32 && is_mapped && p.c.is_mapped) {
        prefetch_map(p.a.map);
        prefetch_map(p.b.map);
        prefetch_map(p.c.map);
    }
    fence_async_proxy();
    __syncthreads();
    await_previous_kernel();
    if (producer < 0)
        consume<Width>(p, c, bias, residual, shared, warp, ring);
    else if (is_mapped)
        producer ? produce<Width, true, true>(p, b, shared, ring)
                 : produce<Width, false, true>(p, a, shared, ring);
    else
        producer ? produce<Width, true, false>(p, b, shared, ring)
                 : produce<Width, false, false>(p, a, shared, ring);
}

constexpr int MOST_THREADS = 2 * CLF_PRODUCT_MOST_ROWS + CLF_PRODUCT_LOADING_THREADS;
constexpr int blocks_together(int width) { return width <= CLF_PRODUCT_WIDEST_SHARING ? 2 : 1; }

#define KERNEL(width)                                                                              \
    extern "C" __global__ __launch_bounds__(                                                       \
        MOST_THREADS,                                                                              \
        blocks_together(width)) void product_##width(const uint16_t *a, const uint16_t *b,         \
                                                     uint16_t *c, const uint16_t *bias,            \
                                                     const uint16_t *residual,                     \
                                                     const __grid_constant__ clf_product p) {      \
        compute_tiles<width>(a, b, c, bias, residual, p);                                          \
    }

CLF_PRODUCT_WIDTHS(KERNEL)
