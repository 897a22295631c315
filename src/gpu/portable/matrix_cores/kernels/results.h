/* Storing sums, a pass of columns at a time. They go through shared memory with the result's dense
 * side along its lines, so stores follow the layout whatever the fragments' own. */

#define STAGE_FLOATS (ROWS * PASS_COLUMNS + 4 * ROWS)

FUNCTION void stage_fragments(const accumulator *sums, bool columns_are_dense, float *stage) {
    unsigned row_step = columns_are_dense ? PASS_COLUMNS + 4 : 1;
    unsigned column_step = columns_are_dense ? 1 : ROWS + 4;
    UNROLLED
    for (int i = 0; i < ROW_FRAGMENTS * LANE_SUMS; i++) {
        int which = i / LANE_SUMS, own = i % LANE_SUMS;
        stage[(fragment_row(which) + sum_row(own)) * row_step +
              (fragment_column(0) + sum_column(own)) * column_step] = sums[which][own];
    }
}

/* Hands over the first column of fragments, and moves the others up. The branch makes the steps
 * constants. */
FUNCTION void stage_sums(wave_sums sums, bool columns_are_dense, float *stage) {
    if (columns_are_dense)
        stage_fragments(sums[0], true, stage);
    else
        stage_fragments(sums[0], false, stage);
    UNROLLED
    for (int i = 0; i < (COLUMN_FRAGMENTS - 1) * ROW_FRAGMENTS * LANE_SUMS; i++) {
        int j = i / LANE_SUMS / ROW_FRAGMENTS, which = i / LANE_SUMS % ROW_FRAGMENTS;
        sums[j][which][i % LANE_SUMS] = sums[j + 1][which][i % LANE_SUMS];
    }
}

#define OWN_QUADS (ROWS * PASS_COLUMNS / 4 / THREADS)
#define QUADS_AT_ONCE (OWN_QUADS < 4 ? OWN_QUADS : 4)

/* A thread's quads all lie at one place along the dense side, and there are no holes to test. */
FUNCTION void store_plain_pass(const clf_product *p, unsigned pass, const float *stage,
                               const place *table, char *out) {
    const place *columns = table + ROWS + pass * PASS_COLUMNS;
    bool by_columns = p->out.dense_side;
    unsigned first_line = by_columns ? 4 * THREAD / PASS_COLUMNS : 4 * THREAD / ROWS;
    unsigned line_step = by_columns ? 4 * THREADS / PASS_COLUMNS : 4 * THREADS / ROWS;
    const place *dense =
        by_columns ? columns + 4 * THREAD % PASS_COLUMNS : table + 4 * THREAD % ROWS;
    const place *lines = by_columns ? table : columns;
    if (dense->at[0] == NOWHERE)
        return;
    out += dense->offset;
    const float biases[4] = {dense[0].bias, dense[1].bias, dense[2].bias, dense[3].bias};
    ROLLED
    for (unsigned first = 0; first < OWN_QUADS; first += QUADS_AT_ONCE) {
        unsigned bits[4 * QUADS_AT_ONCE];
        place at[QUADS_AT_ONCE];
        UNROLLED
        for (unsigned i = 0; i < QUADS_AT_ONCE; i++) {
            unsigned line = first_line + (first + i) * line_step;
            quad all = ((const quad *)stage)[THREAD + (first + i) * THREADS + line];
            const float sums[4] = {all.x, all.y, all.z, all.w};
            at[i] = lines[line];
            UNROLLED
            for (int j = 0; j < 4; j++)
                bits[4 * i + j] = finish_plainly(&p->finishing, sums[j], biases[j] + at[i].bias);
        }
        narrow(bits, 4 * QUADS_AT_ONCE, p->finishing.dtype);
        UNROLLED
        for (unsigned i = 0; i < QUADS_AT_ONCE; i++)
            if (at[i].at[0] != NOWHERE)
                store_quad(out + at[i].offset, p->finishing.dtype == CLF_KERNEL_FLOAT32,
                           bits + 4 * i);
    }
}

/* Adds a multiple of four aligned 16-bit elements. */
FUNCTION void add_quad(float *values, float scale, const char *at, int dtype) {
    clf_offset all = *(const clf_offset *)at;
    UNROLLED
    for (int i = 0; i < 4; i++)
        values[i] +=
            scale * half_of((unsigned)(all >> i / 2 * 32), i % 2, dtype == CLF_KERNEL_BFLOAT16);
}

FUNCTION void finish_quad(const clf_finishing *how, quad sums, const place *dense, float bias,
                          char *out, const char *residual) {
    float values[4] = {sums.x, sums.y, sums.z, sums.w};
    unsigned bits[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        values[i] = how->alpha * values[i] + (dense[i].bias + bias);
    if (how->has_residual)
        add_quad(values, how->residual_scale, residual, how->dtype);
    if (how->beta != 0)
        add_quad(values, how->beta, out, how->dtype);
    UNROLLED
    for (int i = 0; i < 4; i++)
        bits[i] = bits_of(after_activation(how, values[i]));
    narrow(bits, 4, how->dtype);
    store_quad(out, how->dtype == CLF_KERNEL_FLOAT32, bits);
}

FUNCTION void store_pass(const clf_product *p, bool in_quads, unsigned pass, const float *stage,
                         const place *table, const clf_offset *residuals, char *out,
                         const char *residual) {
    unsigned first_column = ROWS + pass * PASS_COLUMNS, width = in_quads ? 4 : 1;
    ROLLED
    for (unsigned i = THREAD * width; i < ROWS * PASS_COLUMNS; i += THREADS * width) {
        unsigned line = p->out.dense_side ? i / PASS_COLUMNS : i / ROWS;
        unsigned dense = p->out.dense_side ? first_column + i % PASS_COLUMNS : i % ROWS;
        unsigned other = p->out.dense_side ? line : first_column + line;
        const float *sums = stage + i + 4 * line;
        place at = joined(table[dense], table[other]);
        if (!exists(&p->out, at))
            continue;
        const char *added = residual + (residuals[dense] + residuals[other]);
        if (in_quads)
            finish_quad(&p->finishing, *(const quad *)sums, table + dense, table[other].bias,
                        out + at.offset, added);
        else
            finish(&p->finishing, *sums, at.bias, out + at.offset, added);
    }
}
