// The emulator's override of the real hopper.cuh.
#pragma once

#include "gpu/nvidia/kernels/ptx.cuh"

#include <array>

// The swizzle works on the address's own bits.
DEVICE uint32_t swizzle_address(uint32_t address, uint32_t row_bytes = 128) {
    return address ^ (address >> 3 & (row_bytes - 16));
}

// Null outside the tensor.
DEVICE char *element_at(const emulator::Map &map, std::initializer_list<int64_t> coordinates) {
    char *element = map.base;
    int axis = 0;
    for (int64_t at : coordinates) {
        if (uint64_t(at) >= map.size[axis])
            return nullptr;
        element += at * map.stride[axis++];
    }
    return element;
}

DEVICE void barrier_expect(uint32_t barrier, int bytes) {
    emulator::update_barrier(barrier, 1, bytes);
}
DEVICE void prefetch_map(const clf_tensor_map &) {}
DEVICE void fence_async_proxy() {}
DEVICE void cluster_arrive() {}
DEVICE void cluster_leave() {}
DEVICE void cluster_wait() { emulator::meet_cluster(); }
template <int Registers> DEVICE void lower_registers() {}
template <int Registers> DEVICE void raise_registers() {}

DEVICE uint32_t round_to_tf32(uint32_t bits) {
    return std::isnan(__uint_as_float(bits)) ? 0x7fffe000 : (bits + 0x1000) & 0xffffe000;
}

DEVICE void copy_row(uint32_t to, const emulator::Map &map, int a, int b, int c, int d, int e) {
    uint32_t element = map.stride[0];
    emulator::require(a * element % 16 == 0, "misaligned TMA box");
    for (uint32_t i = 0; i < map.box[0]; i++) {
        const char *from = element_at(map, {a + int(i), b, c, d, e});
        uint32_t bits = 0;
        if (from)
            std::memcpy(&bits, from, element);
        bits = map.rounds_to_tf32 ? round_to_tf32(bits) : bits;
        std::memcpy(emulator::shared_at(swizzle_address(to + i * element), element), &bits,
                    element);
    }
}

DEVICE void copy_box(uint32_t to, const clf_tensor_map &opaque, uint32_t barrier, int a, int b,
                     int c, int d, int e = 0) {
    const auto &map = reinterpret_cast<const emulator::Map &>(opaque);
    // Only the rows of an image, which have five axes, may start inside the swizzle's pattern.
    emulator::require(to % (map.stride[4] ? 128 : 1024) == 0 && !map.has_windows, "bad TMA box");
    int rows = (int(map.box[1]) + map.step[0] - 1) / map.step[0];
    for (int row = 0; row < rows; row++)
        copy_row(to + 128 * row, map, a, b + row * map.step[0], c, d, e);
    emulator::update_barrier(barrier, 0, -128 * rows);
}

// `at` runs from width to the image, which follows the last of the `axes`.
DEVICE void walk_windows(uint32_t to, const clf_tensor_map &opaque, uint32_t barrier, int channel,
                         int axes, std::array<int, 4> at, std::array<int, 3> tap) {
    const auto &map = reinterpret_cast<const emulator::Map &>(opaque);
    emulator::require(to % 1024 == 0 && map.has_windows && (axes == 3) == (map.stride[4] != 0),
                      "bad TMA windows");
    for (uint32_t row = 0; row < map.box[1]; row++) {
        copy_row(to + 128 * row, map, channel, at[0] + tap[0], at[1] + tap[1], at[2] + tap[2],
                 at[3]);
        int i = 0;
        for (; i < axes && (at[i] += map.step[i]) >= int(map.size[1 + i]) + map.upper[i]; i++)
            at[i] = map.lower[i];
        at[axes] += i == axes;
    }
    emulator::update_barrier(barrier, 0, -128 * int(map.box[1]));
}

DEVICE void copy_windows(uint32_t to, const clf_tensor_map &map, uint32_t barrier, int channel,
                         int x, int y, int image, uint16_t across, uint16_t down) {
    walk_windows(to, map, barrier, channel, 2, {x, y, image}, {across, down});
}

DEVICE void load_box(uint32_t to, const clf_tensor_map &opaque, uint32_t barrier, int a, int b,
                     int c, int d, int e) {
    const auto &map = reinterpret_cast<const emulator::Map &>(opaque);
    uint32_t element = map.stride[0], row_bytes = map.box[0] * element;
    emulator::require(to % (8 * map.swizzled_bytes) == 0 && a * element % 16 == 0, "bad TMA load");
    for (uint32_t i = 0; i < map.box[0] * map.box[1]; i++) {
        const char *from = element_at(map, {a + i % map.box[0], b + i / map.box[0], c, d, e});
        std::memcpy(
            emulator::shared_at(swizzle_address(to + i * element, map.swizzled_bytes), element),
            from ? from : "\0\0\0", element);
    }
    emulator::update_barrier(barrier, 0, -int(row_bytes * map.box[1]));
}

DEVICE void prefetch_box(const clf_tensor_map &, int, int, int, int, int) {}

DEVICE void store_box(const clf_tensor_map &opaque, uint32_t from, int a, int b, int c, int d,
                      int e) {
    const auto map = reinterpret_cast<const emulator::Map &>(opaque);
    uint32_t element = map.stride[0], row_bytes = map.box[0] * element;
    emulator::require(from % (8 * row_bytes) == 0 && a * element % 16 == 0 &&
                          (a | b | c | d | e) >= 0 && !map.rounds_to_tf32,
                      "bad TMA store");
    emulator::self->stores.emplace_back([=] {
        for (uint32_t i = 0; i < map.box[0] * map.box[1]; i++)
            if (char *to = element_at(map, {a + i % map.box[0], b + i / map.box[0], c, d, e}))
                std::memcpy(
                    to,
                    emulator::shared_at(swizzle_address(from + i * element, row_bytes), element),
                    element);
    });
}

DEVICE void commit_stores() { emulator::self->stores.emplace_back(); }
template <int Pending> DEVICE void await_stores() {
    emulator::finish_groups(emulator::self->stores, Pending);
}

DEVICE float4 load_from_block(int rank, uint32_t address) {
    return shared_value<float4>(uint32_t(rank) << 24 | (address & 0xffffff));
}

template <bool Transposed> DEVICE void store_matrices(uint32_t address, const uint32_t (&m)[4]) {
    emulator::Offers lanes = emulator::exchange(m, 4);
    int matrix = threadIdx.x % 32 / 8, row = threadIdx.x % 8;
    uint16_t values[8];
    for (int column = 0; column < 8; column++) {
        int down = Transposed ? column : row, across = Transposed ? row : column;
        values[column] = lanes[4 * down + across / 2][matrix] >> across % 2 * 16;
    }
    std::memcpy(&shared_value<uint4>(address), values, sizeof values);
}

DEVICE void await_turn(int group) { emulator::meet(emulator::self->block->turns[group], 256); }
DEVICE void give_turn(int group) { emulator::arrive(emulator::self->block->turns[group], 256); }

DEVICE void wgmma_fence() {}
DEVICE void wgmma_pin(float &) {}
DEVICE void wgmma_commit() { emulator::self->products.emplace_back(); }

template <int Pending> DEVICE void wgmma_wait() {
    emulator::finish_groups(emulator::self->products, Pending);
    __syncwarp();
}

template <clf_tc_math Math, bool Transposed> OperandRow<Math> shared_row(uint64_t matrix, int row) {
    uint32_t bytes = 256 >> (matrix >> 62);
    emulator::require(bytes < 256 && (matrix << 2 >> 34) == bytes / 2, "unknown matrix descriptor");
    uint32_t start = (shared_memory() & 0xff000000) | (matrix & 0x3fff) << 4;
    if (!Transposed) {
        const uint32_t *halves[] = {
            &shared_value<uint4>(swizzle_address(start + bytes * row, bytes)).x,
            &shared_value<uint4>(swizzle_address(start + bytes * row + 16, bytes)).x};
        return OperandRow<Math>([&](int i) { return halves[i / 4][i % 4]; });
    }
    start += 2 * row / bytes * ((matrix >> 16 & 0x3fff) << 4) + 2 * row % bytes;
    auto element = [&](int i) -> uint32_t {
        return shared_value<uint16_t>(swizzle_address(start + bytes * i, bytes));
    };
    return OperandRow<Math>([&](int i) { return element(2 * i) | element(2 * i + 1) << 16; });
}

template <clf_tc_math Math, int Width, bool TransposeB>
void add_products(const OperandRow<Math> &upper, const OperandRow<Math> &lower, uint64_t b,
                  float *sums) {
    for (int i = 0; i < Width / 4; i++) {
        auto right = shared_row<Math, TransposeB>(b, i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2);
        upper.add_product(right, sums[i / 2 * 4 + i % 2]);
        lower.add_product(right, sums[i / 2 * 4 + i % 2 + 2]);
    }
}

template <clf_tc_math Math, int Width, bool TransposeB, bool Adds = true>
DEVICE void wgmma(float *sums, uint32_t (&a)[4], uint64_t b) {
    emulator::Offers lanes = emulator::exchange(a, 4);
    OperandRow<Math> upper = row_of_a<Math>(lanes, 0), lower = row_of_a<Math>(lanes, 1);
    emulator::self->products.emplace_back([=] {
        if (!Adds)
            std::memset(sums, 0, sizeof(float[Width / 2]));
        add_products<Math, Width, TransposeB>(upper, lower, b, sums);
    });
}

template <clf_tc_math Math, int Width, bool TransposeA, bool TransposeB>
DEVICE void wgmma_shared(float *sums, uint64_t a, uint64_t b) {
    emulator::self->products.emplace_back([=] {
        int row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
        add_products<Math, Width, TransposeB>(shared_row<Math, TransposeA>(a, row),
                                              shared_row<Math, TransposeA>(a, row + 8), b, sums);
    });
}
