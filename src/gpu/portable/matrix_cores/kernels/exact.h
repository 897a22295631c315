/* On gfx11, WMMA is off by a last bit even where nothing needs rounding, as in -1 + 3 * 8 + 8 * 4.
 * So a block whose factors may be integers uses plain multiply-adds. */

#if defined(ADDS_INEXACTLY)

FUNCTION bool is_integer_at(const operand *o, bool is_bfloat16) {
    unsigned lane = THREAD % WAVE;
    spot row = o->table[lane * o->size / WAVE], term = o->table[o->size + lane];
    float value = half_of(element_of(o->from, row, term), 0, is_bfloat16);
    return value == __builtin_truncf(value);
}

/* Every wave samples the same diagonal of the first step, so all agree. */
FUNCTION bool needs_exact_sums(const operand *data, const operand *filter, bool is_bfloat16) {
    bool of_data = is_integer_at(data, is_bfloat16), of_filter = is_integer_at(filter, is_bfloat16);
    return __builtin_amdgcn_ballot_w32(!(of_data && of_filter)) == 0;
}

#else

FUNCTION bool needs_exact_sums(const operand *, const operand *, bool) { return false; }

#endif

FUNCTION float element_at(const run *tile, unsigned row, unsigned term, bool is_bfloat16) {
    unsigned pair = tile[run_index(row, term)].pair[term % RUN / 2];
    return half_of(pair >> term % 2 * 16, 0, is_bfloat16);
}

FUNCTION void multiply_exactly(bool is_bfloat16, const run *data, const run *filter,
                               wave_sums sums) {
    ROLLED
    for (unsigned term = 0; term < DEPTH; term++) {
        UNROLLED
        for (int i = 0; i < ROW_FRAGMENTS * LANE_SUMS; i++) {
            int which = i / LANE_SUMS, own = i % LANE_SUMS;
            float a = element_at(data, fragment_row(which) + sum_row(own), term, is_bfloat16);
            UNROLLED
            for (int j = 0; j < COLUMN_FRAGMENTS; j++)
                sums[j][which][own] +=
                    a * element_at(filter, fragment_column(j) + sum_column(own), term, is_bfloat16);
        }
    }
}
