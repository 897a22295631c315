/* The fragments of mma.sync, from Turing on. Turing multiplies only float16, eight terms at a time.
 */

#define WAVE 32
#define FRAGMENT_DEPTH 16
#define HAS_BFLOAT16 (!IS_TURING)
#define MIXES_LOADS_IN (!IS_TURING)

typedef float accumulator[8];

/* Four matrices of 8x8, in the order in which the instructions name their registers: rows have the
 * first run of all 16 and then the second, and columns both runs of eight and then of the rest. */
typedef run fragment;

FUNCTION fragment load_rows(const run *tile, unsigned row, unsigned term) {
    return load_matrices(tile + run_index(row, THREAD % 16, term + THREAD % WAVE / 16 * RUN));
}

FUNCTION fragment load_columns(const run *tile, unsigned column, unsigned term) {
    unsigned own = THREAD % 8 + THREAD % WAVE / 16 * 8;
    return load_matrices(tile + run_index(column, own, term + THREAD / 8 % 2 * RUN));
}

FUNCTION void multiply_add(accumulator *sums, fragment a, fragment b, bool is_bfloat16) {
    UNROLLED
    for (int half = 0; half < 2; half++) {
        const unsigned *own = b.pair + 2 * half;
#if !IS_TURING
        mma_16_terms(*sums + 4 * half, a.pair, own[0], own[1], is_bfloat16);
#else
        mma_8_terms(*sums + 4 * half, a.pair, own[0]);
        mma_8_terms(*sums + 4 * half, a.pair + 2, own[1]);
#endif
    }
}

FUNCTION unsigned sum_row(int i) { return THREAD % WAVE / 4 + i / 2 % 2 * 8; }
FUNCTION unsigned sum_column(int i) { return i / 4 * 8 + THREAD % 4 * 2 + i % 2; }
