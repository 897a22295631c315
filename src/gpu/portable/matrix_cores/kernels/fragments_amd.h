/* The fragments of AMD's matrix cores: WMMA on gfx11 and gfx12, and MFMA on CDNA. Terms may come in
 * any order that the two factors share, so a lane always reads whole runs. */

#define HAS_BFLOAT16 true
#define MIXES_LOADS_IN false /* without a branch, clang multiplies after the barrier */
#define VECTOR(type, count) type __attribute__((vector_size((count) * sizeof(type))))
#define AS(type, value) __builtin_bit_cast(type, value)

#if defined(__GFX11__)

#define WAVE 32
#define FRAGMENT_DEPTH 16
#define ADDS_INEXACTLY /* see exact.h */

typedef VECTOR(float, 8) accumulator;
typedef VECTOR(_Float16, 16) halves;
typedef VECTOR(short, 16) shorts;

/* Both halves of a wave hold all of it. */
typedef struct fragment {
    run first, second;
} fragment;

FUNCTION fragment load_rows(const run *tile, unsigned row, unsigned term) {
    return {tile[run_index(row, THREAD % 16, term)], tile[run_index(row, THREAD % 16, term + RUN)]};
}

FUNCTION void multiply_add(accumulator *sums, fragment a, fragment b, bool is_bfloat16) {
    if (is_bfloat16)
        *sums = __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32(AS(shorts, a), AS(shorts, b), *sums);
    else
        *sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(AS(halves, a), AS(halves, b), *sums);
}

FUNCTION unsigned sum_row(int i) { return 2 * i + THREAD % WAVE / 16; }

#elif defined(__GFX12__)

#define WAVE 32
#define FRAGMENT_DEPTH 16

typedef VECTOR(float, 8) accumulator;
typedef VECTOR(_Float16, 8) halves;
typedef VECTOR(short, 8) shorts;
typedef run fragment;

FUNCTION void multiply_add(accumulator *sums, fragment a, fragment b, bool is_bfloat16) {
    if (is_bfloat16)
        *sums =
            __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(AS(shorts, a), AS(shorts, b), *sums);
    else
        *sums =
            __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(AS(halves, a), AS(halves, b), *sums);
}

#else

#define WAVE 64
#define FRAGMENT_DEPTH 32

typedef VECTOR(float, 4) accumulator;
typedef VECTOR(_Float16, 4) halves;
typedef VECTOR(short, 4) shorts;
typedef VECTOR(unsigned, 2) pairs;
typedef run fragment;

FUNCTION accumulator with_halves(accumulator sums, pairs a, pairs b) {
#if defined(__gfx90a__)
    /* Its float16 instruction flushes subnormals, which start at 6e-5. */
    UNROLLED
    for (int i = 0; i < 4; i++)
        sums = __builtin_amdgcn_mfma_f32_16x16x4f32(half_of(a[i / 2], i % 2, false),
                                                    half_of(b[i / 2], i % 2, false), sums, 0, 0, 0);
    return sums;
#else
    return __builtin_amdgcn_mfma_f32_16x16x16f16(AS(halves, a), AS(halves, b), sums, 0, 0, 0);
#endif
}

FUNCTION void multiply_add(accumulator *sums, fragment a, fragment b, bool is_bfloat16) {
    UNROLLED
    for (int i = 0; i < 4; i += 2) {
        pairs left = {a.pair[i], a.pair[i + 1]}, right = {b.pair[i], b.pair[i + 1]};
        *sums = is_bfloat16 ? __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
                                  AS(shorts, left), AS(shorts, right), *sums, 0, 0, 0)
                            : with_halves(*sums, left, right);
    }
}

#endif

#if !defined(__GFX11__)

FUNCTION fragment load_rows(const run *tile, unsigned row, unsigned term) {
    return tile[run_index(row, THREAD % 16, term + THREAD % WAVE / 16 * RUN)];
}

FUNCTION unsigned sum_row(int i) { return THREAD % WAVE / 16 * (256 / WAVE) + i; }

#endif

FUNCTION fragment load_columns(const run *tile, unsigned column, unsigned term) {
    return load_rows(tile, column, term);
}

FUNCTION unsigned sum_column(int i) { return THREAD % 16; }
