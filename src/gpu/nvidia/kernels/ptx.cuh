// The PTX instructions of sm_80 and later, a function each; tests/emulator overrides this file.
// Shared memory is addressed by its 32-bit offsets throughout.
#pragma once

#include "gpu/nvidia/kernels/parameters.h"

#define DEVICE __device__ __forceinline__

// Lets the next kernel begin its set-up, then waits until the previous one's results are visible.
DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// The compiler takes this for a new value, so that what depends on it stays out of the registers of
// the loops around.
DEVICE uint32_t fresh_lane_index() {
    uint32_t lane = threadIdx.x % 32;
    asm volatile("" : "+r"(lane));
    __builtin_assume(lane < 32);
    return lane;
}

// True in one lane. The whole warp must ask.
DEVICE bool is_chosen_lane() {
#if __CUDA_ARCH__ >= 900
    uint32_t chosen;
    asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}"
                 : "=r"(chosen));
    return chosen;
#else
    return threadIdx.x % 32 == 0;
#endif
}

DEVICE uint32_t load_shared(uint32_t address) {
    uint32_t value;
    asm volatile("ld.shared.b32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
    return value;
}

template <typename T> DEVICE T &shared_value(uint32_t address) {
    return *static_cast<T *>(__cvta_shared_to_generic(address));
}

DEVICE void store_shared(uint32_t address, uint4 v) {
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(v.x), "r"(v.y),
                 "r"(v.z), "r"(v.w)
                 : "memory");
}

// The compiler would otherwise build each address anew from the kernel's arguments.
template <typename Char> DEVICE Char *step_pointer(Char *pointer, int64_t bytes) {
    asm("add.s64 %0, %0, %1;" : "+l"(pointer) : "l"(bytes));
    return pointer;
}

// pointer + bytes * times, in one instruction where adding would take two. ptxas would take a
// mad.wide apart.
DEVICE const char *multiple_on(const char *pointer, uint32_t bytes, uint32_t times) {
    asm("{.reg .b32 low, high; mov.b64 {low, high}, %0;\n"
        "mad.lo.cc.u32 low, %1, %2, low; madc.hi.u32 high, %1, %2, high;\n"
        "mov.b64 %0, {low, high};}"
        : "+l"(pointer)
        : "r"(bytes), "r"(times));
    return pointer;
}

template <typename T> DEVICE void store_global(char *to, T value) {
    __builtin_assume(__isGlobal(to));
    *reinterpret_cast<T *>(to) = value;
}

DEVICE void prefetch_line(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// These two are good to about two units in the last place, and flush subnormals.
DEVICE float quick_power_of_2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE float quick_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Good to 2^-21, beside what rounding x costs.
DEVICE float quick_sine(float x) {
    asm("sin.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

DEVICE void load_matrices(uint32_t address, uint32_t (&m)[4]) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
}

DEVICE void load_matrices_transposed(uint32_t address, uint32_t (&m)[4]) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
}

DEVICE uint32_t transpose_matrix(uint32_t m) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(m));
    return m;
}

// Copies `bytes` of 16, and fills the rest with zeros.
DEVICE void copy_async(uint32_t to, const void *from, int bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
}

// Copies 16 bytes if `wanted`, and zeros otherwise, in far fewer instructions.
DEVICE void copy_chunk_async(uint32_t to, const void *from, bool wanted) {
    asm volatile("{.reg .pred zeros; setp.eq.u32 zeros, %2, 0;\n"
                 "cp.async.cg.shared.global [%0], [%1], 16, zeros;}" ::"r"(to),
                 "l"(from), "r"(uint32_t(wanted))
                 : "memory");
}

// Copies words[index] if `wanted` is not 0, and zeros otherwise. Short rows gain from fetching
// their neighbours into the level 2 cache.
DEVICE void copy_word_async(uint32_t to, const uint32_t *words, int index, uint32_t wanted) {
    asm volatile("{.reg .pred zeros; .reg .b64 from;\n"
                 "setp.eq.u32 zeros, %3, 0; mad.wide.s32 from, %2, 4, %1;\n"
                 "cp.async.ca.shared.global.L2::256B [%0], [from], 4, zeros;}" ::"r"(to),
                 "l"(words), "r"(index), "r"(wanted)
                 : "memory");
}

DEVICE void barrier_init(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_arrive(uint32_t barrier) {
    asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" ::"r"(barrier)
                 : "memory");
}

// With `after_copies` the arrival comes later, when this thread's copy_async calls have landed.
DEVICE void barrier_arrive(uint32_t barrier, bool after_copies) {
    if (after_copies)
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier) : "memory");
    else
        barrier_arrive(barrier);
}

DEVICE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

#if __CUDA_ARCH__ >= 900
#define BARRIER_POLL "mbarrier.try_wait"
#else
#define BARRIER_POLL "mbarrier.test_wait"
#endif

DEVICE void barrier_wait(uint32_t barrier, uint32_t parity) {
    asm volatile("{.reg .pred done;\n"
                 "again: " BARRIER_POLL ".parity.shared.b64 done, [%0], %1;\n"
                 "@!done bra again;}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

DEVICE uint32_t shared_memory() {
    extern __shared__ __align__(1024) char memory[];
    return uint32_t(__cvta_generic_to_shared(memory));
}

// Waits for the block's first `Threads` threads.
template <int Threads> DEVICE void sync_first_threads() {
    asm volatile("bar.sync 1, %0;" ::"n"(Threads) : "memory");
}

DEVICE float from_float16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE uint32_t to_float16_pair(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// These two work on pairs of float16. The second gives sum + |a| * b.
DEVICE uint32_t add_pairs(uint32_t a, uint32_t b) {
    asm("add.rn.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

DEVICE uint32_t add_sizes_times(uint32_t sum, uint32_t a, uint32_t b) {
    asm("{.reg .b32 size; abs.f16x2 size, %1; fma.rn.f16x2 %0, size, %2, %0;}"
        : "+r"(sum)
        : "r"(a), "r"(b));
    return sum;
}

DEVICE uint32_t to_bfloat16_pair(float low, float high) {
    uint32_t pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

#define MMA_AS(types)                                                                              \
    asm("mma.sync.aligned.m16n8" types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "           \
        "{%0, %1, %2, %3};"                                                                        \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// sums[16][8] += a[16][32 bytes] * b[8][32 bytes]
template <clf_tc_math Math> DEVICE void mma(float *sums, const uint32_t *a, const uint32_t *b) {
    if constexpr (Math == CLF_TC_FLOAT16)
        MMA_AS("k16.row.col.f32.f16.f16.f32");
    else if constexpr (Math == CLF_TC_TF32)
        MMA_AS("k8.row.col.f32.tf32.tf32.f32");
    else
        MMA_AS("k16.row.col.f32.bf16.bf16.f32");
}
