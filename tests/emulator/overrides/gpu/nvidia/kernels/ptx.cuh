// The emulator's override of the real ptx.cuh.
#pragma once

#include "core/dtype.h"
#include "gpu/nvidia/kernels/parameters.h"

#define DEVICE inline

template <typename T> T &shared_value(uint32_t address) {
    return *static_cast<T *>(emulator::shared_at(address, sizeof(T)));
}

DEVICE uint32_t shared_memory() { return emulator::own_shared_start(); }
DEVICE void await_previous_kernel() {}
DEVICE void await_copies() {}
DEVICE bool is_chosen_lane() { return threadIdx.x % 32 == 0; }
DEVICE uint32_t fresh_lane_index() { return threadIdx.x % 32; }

template <int Threads> DEVICE void sync_first_threads() {
    emulator::meet(emulator::self->block->first_threads, Threads);
}

DEVICE uint32_t load_shared(uint32_t address) { return shared_value<uint32_t>(address); }
DEVICE void store_shared(uint32_t address, uint4 v) { shared_value<uint4>(address) = v; }
template <typename Char> Char *step_pointer(Char *pointer, int64_t bytes) {
    return pointer + bytes;
}
DEVICE const char *multiple_on(const char *pointer, uint32_t bytes, uint32_t times) {
    return pointer + uint64_t(bytes) * times;
}
template <typename T> void store_global(char *to, T value) { *reinterpret_cast<T *>(to) = value; }

DEVICE void prefetch_line(const void *) {}
DEVICE float quick_power_of_2(float x) { return x < -126 ? 0 : std::exp2(x); }
DEVICE float quick_reciprocal(float x) { return 1 / x; }
DEVICE float quick_sine(float x) { return std::sin(x) + 0x1p-21F; }

DEVICE void load_matrices(uint32_t address, uint32_t (&m)[4]) {
    emulator::Offers rows = emulator::exchange(&shared_value<uint4>(address).x, 4);
    for (int i = 0; i < 4; i++)
        m[i] = rows[8 * i + threadIdx.x % 32 / 4][threadIdx.x % 4];
}

DEVICE void load_matrices_transposed(uint32_t address, uint32_t (&m)[4]) {
    emulator::Offers rows = emulator::exchange(&shared_value<uint4>(address).x, 4);
    int column = threadIdx.x % 32 / 4;
    auto half = [&](int row) { return rows[row][column / 2] >> column % 2 * 16 & 0xffff; };
    for (int i = 0; i < 4; i++)
        m[i] = half(8 * i + threadIdx.x % 4 * 2) | half(8 * i + threadIdx.x % 4 * 2 + 1) << 16;
}

DEVICE uint32_t transpose_matrix(uint32_t m) {
    emulator::Offers lanes = emulator::exchange(&m, 1);
    int column = threadIdx.x % 32 / 4;
    auto half = [&](int row) { return lanes[4 * row + column / 2][0] >> column % 2 * 16 & 0xffff; };
    return half(threadIdx.x % 4 * 2) | half(threadIdx.x % 4 * 2 + 1) << 16;
}

DEVICE void copy_async(uint32_t to, const void *from, int bytes) {
    emulator::require(uintptr_t(from) % 16 == 0 && bytes >= 0 && bytes <= 16, "bad cp.async");
    shared_value<uint4>(to) = {};
    if (bytes)
        std::memcpy(&shared_value<uint4>(to), from, bytes);
}

DEVICE void copy_chunk_async(uint32_t to, const void *from, bool wanted) {
    copy_async(to, from, wanted ? 16 : 0);
}

DEVICE void copy_word_async(uint32_t to, const uint32_t *words, int index, uint32_t wanted) {
    shared_value<uint32_t>(to) = wanted ? words[index] : 0;
}

DEVICE void barrier_init(uint32_t barrier, int arrivals) {
    shared_value<emulator::Barrier>(barrier) = {uint32_t(arrivals), uint32_t(arrivals), 0, 0};
}

DEVICE void barrier_arrive(uint32_t barrier, bool = false) {
    emulator::update_barrier(barrier, 1, 0);
}

DEVICE void barrier_wait(uint32_t barrier, uint32_t parity) {
    const emulator::Barrier &state = shared_value<emulator::Barrier>(barrier);
    emulator::wait_until([&] { return state.parity != parity; });
}

DEVICE float from_float16(uint16_t bits) { return clf_from_float16(bits); }

DEVICE uint32_t to_float16_pair(float low, float high) {
    return clf_to_float16(low) | uint32_t(clf_to_float16(high)) << 16;
}

DEVICE uint32_t add_pairs(uint32_t a, uint32_t b) {
    auto half = [&](int shift) { return from_float16(a >> shift) + from_float16(b >> shift); };
    return to_float16_pair(half(0), half(16));
}

DEVICE uint32_t add_sizes_times(uint32_t sum, uint32_t a, uint32_t b) {
    auto half = [&](int shift) {
        return from_float16(sum >> shift) +
               std::fabs(from_float16(a >> shift)) * from_float16(b >> shift);
    };
    return to_float16_pair(half(0), half(16));
}

DEVICE uint32_t to_bfloat16_pair(float low, float high) {
    return clf_to_bfloat16(low) | uint32_t(clf_to_bfloat16(high)) << 16;
}

// The 32 bytes that one row of an operand gives to one product.
template <clf_tc_math Math> struct OperandRow {
    static constexpr int DEPTH = Math == CLF_TC_TF32 ? 8 : 16;
    float value[DEPTH];

    template <typename Word> explicit OperandRow(Word word) {
        for (int i = 0; i < DEPTH; i++) {
            uint32_t bits = word(i * 8 / DEPTH);
            uint16_t half = bits >> i % 2 * 16;
            value[i] = Math == CLF_TC_TF32      ? __uint_as_float(bits & 0xffffe000)
                       : Math == CLF_TC_FLOAT16 ? clf_from_float16(half)
                                                : clf_from_bfloat16(half);
        }
    }

    // Rounds towards zero, as tensor cores do.
    void add_product(const OperandRow &other, float &sum) const {
        double exact = sum;
        for (int i = 0; i < DEPTH; i++)
            exact += double(value[i]) * other.value[i];
        sum = float(__builtin_bit_cast(double, __builtin_bit_cast(uint64_t, exact) >> 29 << 29));
    }
};

// This lane's upper or lower row of operand A, from the first four words that each lane offered.
template <clf_tc_math Math> OperandRow<Math> row_of_a(emulator::Offers lanes, int lower) {
    return OperandRow<Math>(
        [&](int i) { return lanes[threadIdx.x % 32 / 4 * 4 + i % 4][i / 4 * 2 + lower]; });
}

template <clf_tc_math Math> DEVICE void mma(float *sums, const uint32_t *a, const uint32_t *b) {
    const uint32_t own[] = {a[0], a[1], a[2], a[3], b[0], b[1]};
    emulator::Offers lanes = emulator::exchange(own, 6);
    for (int i = 0; i < 4; i++) {
        int column = threadIdx.x % 4 * 2 + i % 2;
        OperandRow<Math> right([&](int j) { return lanes[4 * column + j % 4][4 + j / 4]; });
        row_of_a<Math>(lanes, i / 2).add_product(right, sums[i]);
    }
}
