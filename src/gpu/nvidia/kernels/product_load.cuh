// How product.h's kernel brings its operands: one warp brings a, and another b.
#pragma once

#include "gpu/nvidia/kernels/product_places.cuh"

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

enum Load { LINES, PANELS, WINDOWS, ELEMENTS };

template <bool IsB, Load Kind>
DEVICE void copy(const clf_product &p, const uint16_t *data, const Box &box, int lines, uint32_t to,
                 uint32_t barrier) {
    const clf_product_matrix &m = IsB ? p.b : p.a;
    int skipped = (blockIdx.x & 1) * m.box_lines; // of those that a pair shares
    if (Kind == ELEMENTS)
        copy_elements(p.grid, m, data, box, lines, to);
    else if (Kind == WINDOWS)
        map_windows(p.grid, m, box, to, barrier);
    else if (IsB && p.pairs)
        copy_box_to_pair(to + skipped * CLF_TC_ROW_BYTES, m.map, barrier, box.along,
                         box.line + skipped, box.image, 0);
    else
        copy_box(to, m.map, barrier, box.along, box.line, box.image, 0);
}

// `step` starts at some depth, and some row or column.
template <int Width, bool IsB, Load Kind>
DEVICE void copy_step(const clf_product &p, const uint16_t *data, Box step, uint32_t to,
                      uint32_t barrier) {
    int count = IsB ? Width : p.rows;
    bool is_transposed = Kind == ELEMENTS  ? (IsB ? p.b : p.a).is_transposed
                         : Kind == WINDOWS ? IsB
                                           : Kind == PANELS;
    if (!is_transposed)
        return copy<IsB, Kind>(p, data, step, count, to, barrier);
    Box box = {step.line, step.along, step.image};
#pragma unroll(IsB &&Kind == PANELS ? 4 : 1)
    for (int done = 0; done < count; done += PANEL, to += PANEL_BYTES) {
        copy<IsB, Kind>(p, data, box, PANEL, to, barrier);
        if ((box.along += PANEL) == p.image_columns.value && IsB)
            box.along = 0, box.image++;
    }
}

// Its loop sets the pace of small tiles, so it only counts. One lane runs it, unless by elements.
template <int Width, bool IsB, Load Kind>
DEVICE void produce(const clf_product &p, const uint16_t *data, uint32_t shared, Ring ring) {
    const clf_product_matrix &m = IsB ? p.b : p.a;
    Place to(m, shared);
#pragma unroll 1
    for (int index = blockIdx.x; index < p.tiles; index += gridDim.x) {
        Tile tile = tile_at<Width>(p, index);
        Box first = box_of_c(p, 0, IsB ? tile.column : 0);
        uint32_t images = tile.split * p.split_steps;
        int done = take_digit(images, p.walk.run);
        Box box = {done * PANEL, first.along + (IsB ? 0 : tile.row), first.image + int(images)};
#pragma unroll 1
        for (int step = 0; step < tile.steps; step++, ring.advance(p.stages), to.advance(m)) {
            ring.await_empty();
            if (Kind != ELEMENTS)
                barrier_expect(ring.full(), m.step_bytes);
            copy_step<Width, IsB, Kind>(p, data, box, to.address, ring.full());
            if (Kind == ELEMENTS) {
                fence_async_proxy();
                barrier_arrive(ring.full());
            }
            bool ends_run = ++done == p.walk.run.value;
            box.along += ends_run ? p.walk.depth[1] : p.walk.depth[0];
            box.image += ends_run ? p.walk.image[1] : p.walk.image[0];
            done = ends_run ? 0 : done;
        }
        if (m.is_kept)
            break;
    }
    // The block must outlast its partner's arrivals.
    int further =
        m.is_kept ? (p.tiles - 1 - blockIdx.x) / gridDim.x * p.steps : IsB * p.pairs * p.stages;
#pragma unroll 1
    for (; further > 0; further--, ring.advance(p.stages)) {
        ring.await_empty();
        if (m.is_kept)
            barrier_arrive(ring.full());
    }
}

template <int Width, bool IsB>
DEVICE void bring(const clf_product &p, const uint16_t *data, uint32_t shared, Ring ring) {
    const clf_product_matrix &m = IsB ? p.b : p.a;
    if (!p.a.is_mapped || !p.b.is_mapped)
        return produce<Width, IsB, ELEMENTS>(p, data, shared, ring);
    if (!is_chosen_lane())
        return;
    if (m.is_windows)
        produce<Width, IsB, WINDOWS>(p, data, shared, ring);
    else if (m.is_transposed)
        produce<Width, IsB, PANELS>(p, data, shared, ring);
    else
        produce<Width, IsB, LINES>(p, data, shared, ring);
}
