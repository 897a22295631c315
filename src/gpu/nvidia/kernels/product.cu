// The kernel of product.h. Compiled once for each 16-bit MATH.
#include "gpu/nvidia/kernels/hopper_wide.cuh"
#include "gpu/nvidia/kernels/product_output.cuh"
#include "gpu/nvidia/kernels/wgmma.cuh"

constexpr int PANEL_BYTES = CLF_PRODUCT_PANEL_BYTES;

struct Tile {
    int row, column, split, steps;
};

template <int Width> DEVICE Tile tile_at(const clf_product &p, uint32_t index) {
    uint32_t split = index, outer = take_digit(split, p.split_tiles) >> p.pairs;
    int inner = take_digit(outer, p.inner_tiles);
    int row = (p.rows_are_inner ? inner : outer) << p.pairs | (index & p.pairs);
    return {row * p.rows, int(p.rows_are_inner ? outer : inner) * Width, int(split),
            min(p.split_steps, p.steps - int(split) * p.split_steps)};
}

// In a pair, a stage is empty once both blocks are done with it. The whole warp must call.
DEVICE void release(const clf_product &p, uint32_t barrier) {
    barrier_arrive(barrier);
    if (p.pairs && is_chosen_lane())
        barrier_arrive_in_block(~blockIdx.x & 1, barrier);
}

DEVICE void find_tap(const clf_product_grid &grid, uint32_t number, uint16_t (&tap)[3]) {
#pragma unroll
    for (int axis = 2; axis >= 0; axis--)
        tap[axis] =
            grid.first_tap[axis] + take_digit(number, grid.filter[axis]) * grid.tap_step[axis];
}

DEVICE void map_windows(const clf_product_grid &grid, const clf_product_matrix &m, const Box &box,
                        uint32_t to, uint32_t barrier) {
    Corner corner(grid, box.line);
    uint16_t tap[3];
    find_tap(grid, box.image, tap);
    if (!is_chosen_lane())
        return;
    if (grid.is_deep)
        copy_deep_windows(to, m.map, barrier, box.along, corner.at, corner.image, tap);
    else
        copy_windows(to, m.map, barrier, box.along, corner.at[2], corner.at[1], corner.image,
                     tap[2], tap[1]);
}

// Null in the padding.
DEVICE const uint16_t *in_window(const clf_product_grid &grid, const clf_product_matrix &m,
                                 const uint16_t *data, const Box &element) {
    Corner pixel(grid, element.line);
    uint16_t tap[3];
    find_tap(grid, element.image, tap);
    bool exists = element.along < m.length && element.line < m.lines;
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        exists &= uint32_t(pixel.at[axis] += tap[axis]) < grid.pixels[axis];
    return exists ? data + pixel.offset(grid.tensor) + element.along : nullptr;
}

// For a pointer that TMA cannot take.
DEVICE void copy_elements(const clf_product_grid &grid, const clf_product_matrix &m,
                          const uint16_t *data, const Box &box, int lines, uint32_t to) {
#pragma unroll 2
    for (int i = lane_index(); i < lines * PANEL; i += 32) {
        Box own = {box.along + i % PANEL, box.line + i / PANEL, box.image};
        const uint16_t *from =
            m.is_windows ? in_window(grid, m, data, own) : element_at(m, data, own, 0, 0);
        shared_value<uint16_t>(to + swizzled(i / PANEL, i / 8) + i % 8 * 2) =
            from ? __ldg(from) : 0;
    }
}

DEVICE uint32_t place_of(const clf_product_matrix &m, uint32_t shared, int step, const Ring &ring) {
    return shared + m.offset + (m.is_kept ? step : ring.stage) * m.room;
}

// One warp brings a, and another b. Its loop sets the pace of small tiles, so it only counts.
template <int Width, bool IsB, bool Mapped>
DEVICE void produce(const clf_product &p, const uint16_t *data, uint32_t shared, Ring ring) {
    const clf_product_matrix &m = IsB ? p.b : p.a;
    int skipped = (blockIdx.x & 1) * m.box_lines; // of those that a pair shares
    int count = IsB ? Width : p.rows;
    auto copy = [&](uint32_t to, const Box &box, int lines) {
        if constexpr (!Mapped)
            return copy_elements(p.grid, m, data, box, lines, to);
        if (m.is_windows)
            return map_windows(p.grid, m, box, to, ring.full());
        if (!is_chosen_lane())
            return;
        if (IsB && p.pairs)
            copy_box_to_pair(to + skipped * CLF_TC_ROW_BYTES, m.map, ring.full(), box.along,
                             box.line + skipped, box.image, 0);
        else
            copy_box(to, m.map, ring.full(), box.along, box.line, box.image, 0);
    };
#pragma unroll 1
    for (int index = blockIdx.x; index < p.tiles; index += gridDim.x) {
        Tile tile = tile_at<Width>(p, index);
        Box first = box_of_c(p, 0, IsB ? tile.column : 0);
        first.along += IsB ? 0 : tile.row;
        uint32_t images = tile.split * p.split_steps;
        int depth = take_digit(images, p.image_steps) * PANEL;
        first.image += images;
        bool loads = !m.is_kept || index == blockIdx.x;
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++, ring.advance(p.stages)) {
            uint32_t to = place_of(m, shared, step, ring);
            ring.await_empty();
            if (Mapped && is_chosen_lane())
                barrier_expect(ring.full(), loads ? m.step_bytes : 0);
            if (loads && m.is_transposed) {
                Box box = {first.along, depth, first.image};
#pragma unroll 1
                for (int done = 0; done < count; done += PANEL, to += PANEL_BYTES) {
                    copy(to, box, PANEL);
                    if ((box.along += PANEL) == p.image_columns.value && IsB)
                        box.along = 0, box.image++;
                }
            } else if (loads) {
                copy(to, {depth, first.along, first.image}, count);
            }
            if (p.inner_images > 1 && ++first.image == p.inner_images)
                first.image = 0, depth += PANEL;
            if (p.inner_images == 1 && (depth += PANEL) == p.image_steps.value * PANEL)
                depth = 0, first.image++;
            if constexpr (!Mapped) {
                fence_async_proxy();
                barrier_arrive(ring.full());
            }
        }
        __syncwarp();
    }
    // The block must outlast its partner's arrivals.
#pragma unroll 1
    for (int stage = 0; IsB && p.pairs && stage < p.stages; stage++, ring.advance(p.stages))
        ring.await_empty();
}

template <int Width, bool TransposeA, bool TransposeB, int Quarters = 4>
DEVICE void multiply(const clf_product &p, uint32_t shared, int warpgroup, int steps, Ring &ring,
                     float (&sums)[1][Width / 2]) {
    auto describe = [](bool is_transposed, uint32_t start, int quarter) {
        return matrix_descriptor(start, is_transposed ? PANEL_BYTES : 16) +
               quarter * (is_transposed ? CLF_TC_ROW_BYTES : 2);
    };
    uint32_t held = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++, ring.advance(p.stages)) {
        uint32_t a = place_of(p.a, shared, step, ring) + warpgroup * PANEL_BYTES;
        uint32_t b = place_of(p.b, shared, step, ring);
        ring.await_full();
        wgmma_fence();
#pragma unroll
        for (int quarter = 0; quarter < Quarters; quarter++)
            wide_wgmma_shared<MATH, Width, TransposeA, TransposeB>(
                sums[0], describe(TransposeA, a, quarter), describe(TransposeB, b, quarter));
        wgmma_commit();
        wgmma_wait<1>();
        if (held)
            release(p, held);
        held = ring.empty();
    }
    wgmma_wait<0>();
    Wgmma<>::pin(sums);
    release(p, held);
}

template <int Width, bool TransposeA>
DEVICE void multiply_briefly(const clf_product &p, uint32_t shared, int warpgroup, int steps,
                             Ring &ring, float (&sums)[1][Width / 2]) {
    if (p.quarters == 1)
        multiply<Width, TransposeA, true, 1>(p, shared, warpgroup, steps, ring, sums);
    else if (p.quarters == 2)
        multiply<Width, TransposeA, true, 2>(p, shared, warpgroup, steps, ring, sums);
    else
        multiply<Width, TransposeA, true, 3>(p, shared, warpgroup, steps, ring, sums);
}

template <int Width>
DEVICE void consume(const clf_product &p, uint16_t *c, const uint16_t *bias,
                    const uint16_t *residual, uint32_t shared, int warp, Ring ring) {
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
        if (p.quarters < 4 && p.a.is_transposed)
            multiply_briefly<Width, true>(p, shared, warp / 4, tile.steps, ring, sums);
        else if (p.quarters < 4)
            multiply_briefly<Width, false>(p, shared, warp / 4, tile.steps, ring, sums);
        else if (p.a.is_transposed && p.b.is_transposed)
            multiply<Width, true, true>(p, shared, warp / 4, tile.steps, ring, sums);
        else if (p.a.is_transposed)
            multiply<Width, true, false>(p, shared, warp / 4, tile.steps, ring, sums);
        else if (p.b.is_transposed)
            multiply<Width, false, true>(p, shared, warp / 4, tile.steps, ring, sums);
        else
            multiply<Width, false, false>(p, shared, warp / 4, tile.steps, ring, sums);
        if (bias && !p.bias_by_rows)
            biases.share_columns(p);
        if (p.splits > 1)
            store_sums(p, reinterpret_cast<float *>(c), tile.split, row, tile.column, sums[0]);
        else
            staging.finish(p, c, biases, bias, residual, row, tile.column, sums[0]);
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
    else if (is_mapped)
        producer ? produce<Width, true, true>(p, b, shared, ring)
                 : produce<Width, false, true>(p, a, shared, ring);
    else
        producer ? produce<Width, true, false>(p, b, shared, ring)
                 : produce<Width, false, false>(p, a, shared, ring);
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
