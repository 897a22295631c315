/* How waves share a block's sums, and multiply a step. A fragments header gives:
 *
 *     WAVE, FRAGMENT_DEPTH            lanes in a wave; terms in a fragment of 16 rows
 *     HAS_BFLOAT16                    beside float16
 *     MIXES_LOADS_IN                  whether loading and multiplying are one stretch of code
 *     fragment                        a lane's share of a factor
 *     load_rows(), load_columns()     that of the data, and of the filter
 *     accumulator, multiply_add()     its share of 16x16 sums
 *     sum_row(), sum_column()         where each of those lies
 *
 * Waves take fragments of columns in turn, so their j-th fragments together are one range. */

#define WAVE_COLUMNS (COLUMNS >= 64 ? 2 : 1)
#define WAVE_ROWS (THREADS / WAVE / WAVE_COLUMNS)
#define ROW_FRAGMENTS (ROWS / WAVE_ROWS / 16)
#define PASS_COLUMNS (16 * WAVE_COLUMNS)
#define COLUMN_FRAGMENTS (COLUMNS / PASS_COLUMNS)
#define LANE_SUMS (256 / WAVE)

typedef accumulator wave_sums[COLUMN_FRAGMENTS][ROW_FRAGMENTS];

FUNCTION unsigned fragment_row(int i) {
    return (THREAD / WAVE / WAVE_COLUMNS * ROW_FRAGMENTS + i) * 16;
}

FUNCTION unsigned fragment_column(int j) {
    return j * PASS_COLUMNS + THREAD / WAVE % WAVE_COLUMNS * 16;
}

FUNCTION void multiply(bool is_bfloat16, const run *data, const run *filter, wave_sums sums) {
    UNROLLED
    for (int term = 0; term < DEPTH; term += FRAGMENT_DEPTH) {
        fragment a[ROW_FRAGMENTS];
        UNROLLED
        for (int i = 0; i < ROW_FRAGMENTS; i++)
            a[i] = load_rows(data, fragment_row(i), term);
        UNROLLED
        for (int j = 0; j < COLUMN_FRAGMENTS; j++) {
            fragment b = load_columns(filter, fragment_column(j), term);
            UNROLLED
            for (int i = 0; i < ROW_FRAGMENTS; i++)
                multiply_add(&sums[j][i], a[i], b, is_bfloat16);
        }
    }
}
