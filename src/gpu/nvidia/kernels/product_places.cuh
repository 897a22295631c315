// Where product.h's kernel finds its tiles, and their elements.
#pragma once

#include "gpu/nvidia/kernels/hopper_bulk.cuh"
#include "gpu/nvidia/kernels/product.h"
#include "gpu/nvidia/kernels/warp.cuh"

constexpr int PANEL = CLF_PRODUCT_PANEL, PANEL_BYTES = CLF_PRODUCT_PANEL_BYTES;

struct Box {
    int along, line, image;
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

// Where a line of the grid starts.
struct Corner {
    int at[3], image;

    DEVICE Corner(const clf_product_grid &grid, uint32_t line) {
#pragma unroll
        for (int axis = 2; axis >= 0; axis--)
            at[axis] = take_digit(line, grid.lines[axis]) * grid.stride[axis] - grid.pad[axis];
        image = line;
    }

    DEVICE int64_t offset(const clf_tc_strides &s) const {
        return image * s.outer + at[0] * s.axis[0] + at[1] * s.axis[1] + at[2] * s.axis[2];
    }
};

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

// Of an operand's next step in shared memory.
struct Place {
    uint32_t first, end, address;

    DEVICE Place(const clf_product_matrix &m, uint32_t shared)
        : first(shared + m.offset), end(shared + m.end), address(first) {}

    DEVICE void advance(const clf_product_matrix &m) {
        address = address + m.room == end ? first : address + m.room;
    }
};
