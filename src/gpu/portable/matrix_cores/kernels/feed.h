/* Filling a tile. In each turn of a step a thread carries two runs of eight elements: the same
 * terms of two rows, or two terms of the same rows. Where memory has such runs it loads each at
 * once. Otherwise it loads single elements, and runs cross the dense side so that lanes can follow
 * it. */

typedef struct operand {
    input from;
    const spot *table;
    unsigned size, rows_left; /* of the tile, and of the tensor from there on */
} operand;

FUNCTION input input_of(const clf_operand *tensor, const clf_factor *factor, const char *base,
                        task t) {
    return {tensor, factor, base + (factor->origin + t.group * tensor->address.group)};
}

/* The host knows the strides, but not the address. */
FUNCTION bool has_runs(input from) {
    clf_offset lifts = (clf_offset)from.factor->lift[0] + from.factor->lift[1];
    return from.factor->has_runs && ((clf_offset)from.base + lifts) % sizeof(run) == 0;
}

FUNCTION bool runs_along_terms(input from, bool is_wide) {
    return is_wide == (from.tensor->dense_side == 1);
}

/* What a loop knows of a factor when it is compiled. */
typedef enum feeding { NARROW, WIDE, NARROW_ALONG, WIDE_ALONG } feeding;

#define MOST_TURNS ((2 * ROWS + THREADS - 1) / THREADS)

typedef struct feed {
    operand of;
    feeding how;
    bool is_wide, is_along_terms;
    unsigned row, term;       /* where the thread's first run starts */
    spot rows[MOST_TURNS][2]; /* kept where there are registers to spare */
    unsigned bits[MOST_TURNS][2][RUN];
} feed;

/* Threads that carry, and how often each does in a step. */
FUNCTION unsigned carriers_of(const operand *o) { return smaller(2 * o->size, THREADS); }
FUNCTION unsigned turns_of(const operand *o) { return 2 * o->size / carriers_of(o); }

FUNCTION unsigned row_in_turn(const feed *f, unsigned turn) { return f->row + turn * THREADS / 2; }

FUNCTION feed feed_of(const operand *o, feeding how) {
    feed f = {*o, how, how == WIDE || how == WIDE_ALONG};
    f.is_along_terms = how >= NARROW_ALONG || runs_along_terms(o->from, f.is_wide);
    unsigned rows_abreast = carriers_of(o) / 4, runs_abreast = smaller(o->size / RUN, 8);
    if (f.is_along_terms && f.is_wide)
        f.row = THREAD / 4, f.term = THREAD % 4 * RUN;
    else if (f.is_along_terms)
        f.row = THREAD % rows_abreast, f.term = THREAD / rows_abreast * RUN;
    else if (f.is_wide)
        f.row = (THREAD % runs_abreast + THREAD / 128 * 8) * RUN,
        f.term = THREAD / runs_abreast % 16 * 2;
    else
        f.row = THREAD / 16 * RUN, f.term = THREAD % 16 * 2;
    UNROLLED
    for (unsigned i = 0; i < 2 * MOST_TURNS; i++)
        if (how == WIDE_ALONG && i / 2 < turns_of(o))
            f.rows[i / 2][i % 2] = o->table[row_in_turn(&f, i / 2) + i % 2 * rows_abreast];
    return f;
}

FUNCTION bool carries(const feed *f) {
    return carriers_of(&f->of) == THREADS || THREAD < carriers_of(&f->of);
}

FUNCTION void fetch_turn(feed *f, unsigned turn, unsigned term) {
    unsigned row = row_in_turn(f, turn);
    if (f->is_wide && !f->is_along_terms) /* such a run must not pass the last row */
        row = smaller(row, f->of.rows_left - RUN);
    const spot *rows = f->of.table + row,
               *terms = f->of.table + f->of.size + term % LISTED_TERMS + f->term;
    const spot *along =
        (const spot *)__builtin_assume_aligned(f->is_along_terms ? terms : rows, sizeof(run));
    const spot *across = f->is_along_terms ? rows : terms;
    const unsigned apart = f->is_along_terms ? carriers_of(&f->of) / 4 : 1;
    const spot starts[2] = {f->how == WIDE_ALONG ? f->rows[turn][0] : across[0],
                            f->how == WIDE_ALONG ? f->rows[turn][1] : across[apart]};
    if (f->is_wide) {
        UNROLLED
        for (int i = 0; i < 2; i++)
            read_run(f->of.from, *along, starts[i], f->bits[turn][i]);
        return;
    }
    spot members[RUN];
    UNROLLED
    for (int j = 0; j < RUN; j++)
        members[j] = along[j];
    UNROLLED
    for (int j = 0; j < RUN; j++) {
        UNROLLED
        for (int i = 0; i < 2; i++)
            f->bits[turn][i][j] = element_of(f->of.from, starts[i], members[j]);
    }
}

FUNCTION void fetch(feed *f, unsigned term) {
    UNROLLED
    for (unsigned turn = 0; turn < MOST_TURNS; turn++)
        if (turn < turns_of(&f->of) && carries(f))
            fetch_turn(f, turn, term);
}

FUNCTION void stash_along(const feed *f, unsigned turn, unsigned index, run *tile) {
    UNROLLED
    for (int i = 0; i < 2; i++) {
        const unsigned *own = f->bits[turn][i];
        run whole;
        UNROLLED
        for (int j = 0; j < RUN / 2; j++)
            whole.pair[j] = f->is_wide ? own[j] : lower_halves(own[2 * j], own[2 * j + 1]);
        tile[index ^ run_index(i * carriers_of(&f->of) / 4, 0)] = whole;
    }
}

FUNCTION void stash_across(const feed *f, unsigned turn, unsigned index, run *tile) {
    const unsigned *first = f->bits[turn][0], *second = f->bits[turn][1];
    UNROLLED
    for (unsigned j = 0; j < RUN; j++)
        tile[index ^ run_index(j, 0)].pair[f->term % RUN / 2] =
            !f->is_wide ? lower_halves(first[j], second[j])
            : j % 2     ? upper_halves(first[j / 2], second[j / 2])
                        : lower_halves(first[j / 2], second[j / 2]);
}

/* Turns lie whole periods of the swizzle apart. */
FUNCTION void stash(const feed *f, unsigned term, run *tile) {
    if (!carries(f))
        return;
    /* The term's top bit is 0. It stops the compiler from keeping the addresses of both ways. */
    unsigned index = run_index(f->row, f->term) | (f->how >= NARROW_ALONG ? 0 : term >> 31);
    if (f->is_along_terms) {
        UNROLLED
        for (unsigned turn = 0; turn < MOST_TURNS; turn++)
            if (turn < turns_of(&f->of))
                stash_along(f, turn, index, tile + turn * TILE_RUNS(THREADS / 2));
    } else {
        UNROLLED
        for (unsigned turn = 0; turn < MOST_TURNS; turn++)
            if (turn < turns_of(&f->of))
                stash_across(f, turn, index, tile + turn * TILE_RUNS(THREADS / 2));
    }
}
