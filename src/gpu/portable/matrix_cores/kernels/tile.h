/* A tile in shared memory holds one step of terms for each row, as four runs of 16 bytes. */

typedef struct __attribute__((aligned(16))) run {
    unsigned pair[4];
} run;

#define DEPTH CLF_CORES_DEPTH
#define RUN CLF_CORES_RUN
#define TILE_RUNS(size) ((size) * (DEPTH / RUN))

/* Of one of the 16 rows from `first` on. The swizzle spreads over all banks both one run of eight
 * rows, and one row in every eight. Whole fragments move it by a constant, which spares registers.
 */
FUNCTION unsigned run_index(unsigned first, unsigned row, unsigned term) {
    unsigned swizzle = (row >> 1) ^ (first >> 4 & 3);
    return TILE_RUNS(first) + (TILE_RUNS(row) ^ term / RUN ^ swizzle);
}

FUNCTION unsigned run_index(unsigned row, unsigned term) {
    return run_index(row / 16 * 16, row % 16, term);
}

FUNCTION float half_of(unsigned pair, int which, bool is_bfloat16) {
    return is_bfloat16 ? float_of(which ? pair & 0xffff0000 : pair << 16)
                       : from_half(pair >> 16 * which);
}
