/* A clf_product of float16 or bfloat16 on matrix cores, for HIP and CUDA. One step is fetched into
 * registers while the step before is multiplied. With a single set of tiles a block stays under
 * 32 KiB, so that two share the 64 KiB of CDNA or Turing, and hide each other's barriers. */
#define ROWS SHAPE_0
#define COLUMNS SHAPE_1
#if defined(__NVCC__)
#define THREADS SHAPE_3
#else
#define THREADS SHAPE_2
#endif
#define WIDTH COLUMNS
#define LISTED_TERMS THREADS

#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"
#include "cores_parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/places.h"
#include "tap_masks.h"
#include "tile.h"

#include "../../kernels/gemm_tables.h"

#if defined(__NVCC__)
#include <gpu/portable/matrix_cores/kernels/mma_sync.h>

#include "fragments_nvidia.h"
#else
#include "fragments_amd.h"
#endif

#include "reads.h"

#include "feed.h"
#include "waves.h"

#include "exact.h"
#include "results.h"

static_assert(COLUMNS <= ROWS && ROWS <= THREADS, "a thread lists one row and one column");

/* Otherwise clang loads all the parameters at the start, and spills them. They follow TENSORS. */
FUNCTION const clf_cores_parameters *read_afresh(const clf_cores_parameters *parameters) {
#if defined(__AMDGCN__)
    auto arguments = __builtin_amdgcn_kernarg_segment_ptr();
    asm volatile("" : "+s"(arguments));
    return (const clf_cores_parameters *)((const char *)arguments + 6 * sizeof(char *));
#else
    return parameters;
#endif
}

typedef struct block {
    const clf_cores_parameters *parameters;
    task t;
    spot *spots;
    run *tiles;
    operand data, filter;
} block;

/* From the block's term `first` on. */
FUNCTION void list_terms(const block *b, unsigned first) {
    const clf_cores_parameters *all = read_afresh(b->parameters);
    unsigned term = b->t.term + first + THREAD;
    unsigned index = smaller(term, all->product.terms.count - 1);
    digits d = {take(&index, all->chunk)};
    UNROLLED
    for (int i = 2; i >= 0; i--)
        d.axis[i] = take(&index, all->product.terms.axis[i]);
    d.lead += index * all->chunk.size;
    bool is_real = term < b->t.term_end;
    b->spots[ROWS + THREAD] = spot_of({&all->product.data, &all->data}, 1, d, is_real);
    b->spots[FILTER_TABLE + COLUMNS + THREAD] =
        spot_of({&all->product.filter, &all->filter}, 1, d, is_real);
}

/* So that the first turn may multiply too, while it waits for its loads. */
FUNCTION void clear_tiles(run *tiles) {
    UNROLLED
    for (unsigned i = 0; i < TILE_RUNS(ROWS + COLUMNS); i += THREADS)
        if (i + THREAD < TILE_RUNS(ROWS + COLUMNS))
            tiles[i + THREAD] = {};
}

/* The flags are constants: a branch on them makes the loop wait for loads, and copy the sums. */
FUNCTION void add_terms(const block *b, feeding of_data, feeding of_filter, bool is_bfloat16,
                        bool is_exact, wave_sums sums) {
    feed data = feed_of(&b->data, of_data), filter = feed_of(&b->filter, of_filter);
    run *data_tile = b->tiles, *filter_tile = b->tiles + TILE_RUNS(ROWS);
    ROLLED
    for (unsigned term = 0;; term += DEPTH) {
        fetch(&data, term);
        fetch(&filter, term);
        if (term > 0 && is_exact)
            multiply_exactly(is_bfloat16, data_tile, filter_tile, sums);
        else if (term > 0 || MIXES_LOADS_IN)
            multiply(is_bfloat16, data_tile, filter_tile, sums);
        BARRIER();
        if ((term + DEPTH) % LISTED_TERMS == 0)
            list_terms(b, term + DEPTH);
        stash(&data, term, data_tile);
        stash(&filter, term, filter_tile);
        BARRIER();
        if (b->t.term + term >= b->t.term_end)
            return;
    }
}

/* Forward passes have loops of their own, which know that runs lie along the terms. */
FUNCTION void add_terms_as(bool is_bfloat16, const block *b, wave_sums sums) {
    bool data_is_wide = has_runs(b->data.from), filter_is_wide = has_runs(b->filter.from);
    bool are_along = runs_along_terms(b->data.from, data_is_wide) &&
                     runs_along_terms(b->filter.from, filter_is_wide);
    if (are_along && data_is_wide && filter_is_wide)
        add_terms(b, WIDE_ALONG, WIDE_ALONG, is_bfloat16, false, sums);
    else if (are_along && data_is_wide)
        add_terms(b, WIDE_ALONG, NARROW_ALONG, is_bfloat16, false, sums);
    else if (are_along && filter_is_wide)
        add_terms(b, NARROW_ALONG, WIDE_ALONG, is_bfloat16, false, sums);
    else if (data_is_wide && filter_is_wide)
        add_terms(b, WIDE, WIDE, is_bfloat16, false, sums);
    else if (filter_is_wide)
        add_terms(b, NARROW, WIDE, is_bfloat16, false, sums);
    else
        add_terms(b, NARROW, NARROW, is_bfloat16, false, sums);
}

KERNEL(THREADS, RESIDENT(SHAPE_4)) matrix_cores(TENSORS, const clf_cores_parameters parameters) {
    SHARED run memory[LARGER(TILE_RUNS(ROWS + COLUMNS), STAGE_FLOATS / 4)];
    SHARED quad tables[TABLE_BYTES / 16];
    spot *spots = (spot *)tables;
    const clf_cores_parameters *all = read_afresh(&parameters);
    const clf_product *p = &all->product;
    RELEASE_NEXT_KERNEL();
    task t = task_of(p, all->row_blocks, all->column_blocks, 0);
    input data = input_of(&p->data, &all->data, ADDRESS(data), t);
    input filter = input_of(&p->filter, &all->filter, ADDRESS(filter), t);
    const block b = {&parameters,
                     t,
                     spots,
                     memory,
                     {data, spots, ROWS, p->rows.count - t.row},
                     {filter, spots + FILTER_TABLE, COLUMNS, p->columns.count - t.column}};
    list_inputs(p, t, data, filter, spots);
    list_terms(&b, 0);
    if (MIXES_LOADS_IN)
        clear_tiles(memory);
    BARRIER();
    bool is_bfloat16 = HAS_BFLOAT16 && p->dtype == CLF_KERNEL_BFLOAT16;
    wave_sums sums = {};
    AWAIT_INPUTS();
    if (needs_exact_sums(&b.data, &b.filter, is_bfloat16))
        add_terms(&b, NARROW, NARROW, is_bfloat16, true, sums);
    else if (is_bfloat16)
        add_terms_as(true, &b, sums);
    else
        add_terms_as(false, &b, sums);

    all = read_afresh(&parameters);
    p = &all->product;
    place *table = (place *)tables;
    clf_offset *residuals = (clf_offset *)(table + ROWS + COLUMNS);
    list_outputs(p, t, ADDRESS(bias), table, residuals);
    clf_offset added = p->finishing.has_residual ? (clf_offset)ADDRESS(residual) : 0;
    bool in_quads = all->stores_quads && ((clf_offset)ADDRESS(out) | added) % 8 == 0;
    ROLLED
    for (unsigned pass = 0; pass < COLUMN_FRAGMENTS; pass++) {
        stage_sums(sums, p->out.dense_side, (float *)memory);
        BARRIER();
        if (in_quads && p->finishing.is_plain)
            store_plain_pass(p, pass, (const float *)memory, table, ADDRESS(out));
        else
            store_pass(p, in_quads, pass, (const float *)memory, table, residuals, ADDRESS(out),
                       ADDRESS(residual));
        BARRIER();
    }
}
