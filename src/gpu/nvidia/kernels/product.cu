// The kernel of product.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/epilogue.cuh"
#include "gpu/nvidia/kernels/hopper_bulk.cuh"
#include "gpu/nvidia/kernels/hopper_wide.cuh"
#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/kernels/wgmma.cuh"

using E = Element<MATH>;

constexpr int PANEL = CLF_PRODUCT_PANEL, PANEL_BYTES = CLF_PRODUCT_PANEL_BYTES;

struct Box {
    int along, line, image;
};

// After its last step, each warpgroup has a stage for its results. They lie there in chunks of
// columns, swizzled as TMA takes them, or else exactly as in c.
template <int Width> struct Staging {
    static constexpr int CHUNK = CLF_PRODUCT_CHUNK(Width), CHUNK_BYTES = PANEL * 2 * CHUNK;

    static DEVICE uint32_t start_of_warp(const clf_product &p, uint32_t stage, int warp) {
        return stage + warp % 4 * 16 * 2 * (p.stores_runs ? p.c.length : CHUNK);
    }

    static DEVICE uint32_t in_chunk(int row, int column) {
        uint32_t offset = 2 * (row * CHUNK + column);
        return offset ^ (offset >> 3 & (2 * CHUNK - 16));
    }
};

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

template <int Width> DEVICE Box tile_at(const clf_product &p, uint32_t index) {
    uint32_t outer = index >> p.pairs;
    int inner = take_digit(outer, p.inner_tiles);
    int row = (p.rows_are_inner ? inner : outer) << p.pairs | (index & p.pairs);
    return {int(p.rows_are_inner ? outer : inner) * Width, row * p.rows, 0};
}

// In a pair, a stage is empty once both blocks are done with it. The whole warp must call.
DEVICE void release(const clf_product &p, uint32_t barrier) {
    barrier_arrive(barrier);
    if (p.pairs && is_chosen_lane())
        barrier_arrive_in_block(~blockIdx.x & 1, barrier);
}

// One warp brings a, and another b. Its loop sets the pace of small tiles, so it only counts.
template <int Width, bool IsB, bool Mapped>
DEVICE void produce(const clf_product &p, const uint16_t *data, uint32_t shared, Ring ring) {
    constexpr int CHUNK = Staging<Width>::CHUNK, CHUNK_BYTES = Staging<Width>::CHUNK_BYTES;
    const clf_product_matrix &m = IsB ? p.b : p.a;
    int skipped = (blockIdx.x & 1) * m.box_lines; // of those that a pair shares
    int count = IsB ? Width : p.rows, a_bytes = p.rows * CLF_TC_ROW_BYTES;
    auto copy = [&](uint32_t to, const Box &box, int lines) {
        if constexpr (Mapped) {
            if (!is_chosen_lane())
                return;
            if (IsB && p.pairs)
                copy_box_to_pair(to + skipped * CLF_TC_ROW_BYTES, m.map, ring.full(), box.along,
                                 box.line + skipped, box.image, 0);
            else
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
            release(p, held);
        held = ring.empty();
    }
    wgmma_wait<0>();
    Wgmma<>::pin(sums);
    release(p, held);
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

// Results take the place of the residual.
template <int Width, bool Plain>
DEVICE void stage_results(const clf_product &p, bool has_residual, uint32_t biases, int row,
                          uint32_t start, const float (&sums)[Width / 2]) {
    using S = Staging<Width>;
    int lane = lane_index(), columns = p.c.length - lane / 16 * 8;
    uint32_t in_chunk = start + S::in_chunk(lane % 16, lane / 16 * 8);
    // Columns past the end of a run go to the spare room after the warpgroup's results.
    uint32_t in_run = start + 2 * (lane % 16 * p.c.length + lane / 16 * 8);
    uint32_t spare =
        start + PANEL * 2 * Width - row % PANEL * 2 * p.c.length + 16 * (row % PANEL * 2 + lane);
    uint32_t own = biases + 4 * (Width + row + lane / 4);
    const float of_row[] = {shared_value<float>(own), shared_value<float>(own + 32)};
#pragma unroll
    for (int column = 0; column < Width; column += 16) {
        uint32_t pairs[4];
        uint32_t place = (in_chunk ^ 2 * (column % S::CHUNK)) + column / S::CHUNK * S::CHUNK_BYTES;
        if (p.stores_runs)
            place = column < columns ? in_run + 2 * column : spare;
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
template <int Width, typename Bits, typename Move>
DEVICE void for_elements(const clf_product &p, Bits *data, int row, int column, uint32_t start,
                         Move move) {
    using S = Staging<Width>;
#pragma unroll 1
    for (int i = 0; i < Width / 32 * 16; i++) {
        int own = i / 16 * 32 + lane_index();
        uint32_t place =
            start + own / S::CHUNK * S::CHUNK_BYTES + S::in_chunk(i % 16, own % S::CHUNK);
        if (Bits *element = element_at(p.c, data, box_of_c(p, row, column + own), 0, i % 16))
            move(*element, shared_value<uint16_t>(place));
    }
    __syncwarp();
}

template <int Width>
DEVICE void store_results(const clf_product &p, uint16_t *c, int row, int column, uint32_t start) {
    using S = Staging<Width>;
    fence_async_proxy();
    __syncwarp();
    if (!p.c.is_mapped)
        return for_elements<Width>(p, c, row, column, start,
                                   [](uint16_t &to, uint16_t from) { to = from; });
    if (!is_chosen_lane())
        return;
    if (int rows = min(p.c.lines - row, 16); p.stores_runs && rows > 0)
        store_run(c + row * p.c.line_stride, start, 2 * rows * p.c.length);
#pragma unroll 1
    for (int done = 0; done < Width && !p.stores_runs; done += S::CHUNK, start += S::CHUNK_BYTES) {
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
                release(p, ring.empty());
                continue;
            }
            start = Staging<Width>::start_of_warp(p, shared + ring.stage * p.stage_bytes, warp);
            held = ring.empty();
        }
        int row = tile.line + 16 * warp;
        if (residual && !p.residual.is_mapped)
            for_elements<Width>(p, residual, row, tile.along, start,
                                [](uint16_t from, uint16_t &to) { to = from; });
        if (p.epilogue.reads_or_activates)
            stage_results<Width, false>(p, residual, biases, 16 * warp, start, sums[0]);
        else
            stage_results<Width, true>(p, false, biases, 16 * warp, start, sums[0]);
        store_results<Width>(p, c, row, tile.along, start);
        __syncwarp();
    }
    await_stores<0>();
}

// Neither block may use the other's barriers before they are set up, or after it has ended.
DEVICE void meet_partner(const clf_product &p) {
    if (!p.pairs)
        return;
    cluster_arrive();
    cluster_wait();
}

template <int Width>
DEVICE void compute_tiles(const uint16_t *a, const uint16_t *b, uint16_t *c, const uint16_t *bias,
                          const uint16_t *residual, const clf_product &p) {
    uint32_t shared = computed_once(shared_memory());
    int warp = warp_index(), producer = warp - p.rows / 16;
    bool is_mapped = p.a.is_mapped && p.b.is_mapped;
    Ring ring = {shared + p.barrier_offset};
    int readers = 2 * p.rows + p.pairs * p.rows / 16, writers = is_mapped ? 2 : 64;
    if (threadIdx.x < 2 * p.stages)
        barrier_init(ring.barriers + 8 * threadIdx.x, threadIdx.x % 2 ? readers : writers);
    if (threadIdx.x == 32 && is_mapped && p.c.is_mapped) {
        prefetch_map(p.a.map);
        prefetch_map(p.b.map);
        prefetch_map(p.c.map);
    }
    fence_async_proxy();
    __syncthreads();
    meet_partner(p);
    await_previous_kernel();
    if (producer < 0)
        consume<Width>(p, c, bias, residual, shared, warp, ring);
    else if (is_mapped)
        producer ? produce<Width, true, true>(p, b, shared, ring)
                 : produce<Width, false, true>(p, a, shared, ring);
    else
        producer ? produce<Width, true, false>(p, b, shared, ring)
                 : produce<Width, false, false>(p, a, shared, ring);
    meet_partner(p);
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
