/* The register tile of gemm.c on matrices with strides, so that neither needs packing or tables.
 * Thin products get taller or wider tiles, to keep enough sums in flight. */
#include "cpu/matrix/kernels/contracts.h"
#include "cpu/shared/kernels/common.h"

enum { WIDEST = 4, UNROLL = CLF_STEPS_PER_FETCH, FETCH_SHIFT = 24, ROWS_AHEAD = 16 };

/* With mask registers, a partial vector costs no more than a whole one, and may end any tile. */
enum { JOINS_PARTIAL = LANES == 16 };

typedef struct place {
    int64_t row, column, tiles;
    int last;      /* lanes of a partial vector */
    bool is_plain; /* sums are stored as they are */
    /* Where p->upcoming is being read, in fixed point. */
    const void *const *upcoming;
    int64_t fetched, pace;
} place;

INLINE void multiply_step(vec *sum, const float *const *a, int64_t offset, const float *b,
                          float *copy, bool copies, int rows, int vectors, int last) {
    vec column[WIDEST];
    UNROLLED for (int v = 0; v < vectors; v++) {
        column[v] = vec_held(vec_load_up_to(b + v * LANES, lanes_of(v, vectors, last)));
        if (copies)
            vec_store(copy + v * LANES, column[v]);
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        vec value = vec_splat(a[r][offset]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            sum[r * vectors + v] = vec_add_product(sum[r * vectors + v], value, column[v]);
        }
    }
}

INLINE void sum_tile(const clf_matrices *p, place *at, vec *sum, const float *const *a,
                     const float *b, int rows, int vectors, int last) {
    bool fetches = JOINS_PARTIAL ? vectors > 1 : vectors == PANEL_VECTORS && last == LANES;
    int64_t fetched = at->fetched;
    int64_t offset = 0;
    for (int64_t rounds = p->depth >> __builtin_ctz(UNROLL); rounds > 0; rounds--) {
        const float *upcoming = at->upcoming[fetched >> FETCH_SHIFT];
        fetched += fetches ? at->pace : 0;
        UNROLLED for (int i = 0; i < UNROLL; i++, b += p->b_step, offset += p->a_step) {
            if (fetches && i * LINE_FLOATS < PANEL)
                __builtin_prefetch(upcoming + i * LINE_FLOATS, 0, 2);
            OPAQUE(b);
            OPAQUE(offset);
            multiply_step(sum, a, offset, b, NULL, false, rows, vectors, last);
        }
    }
    at->fetched = fetched;
    for (int64_t left = p->depth & (UNROLL - 1); left > 0; left--, b += p->b_step) {
        multiply_step(sum, a, offset, b, NULL, false, rows, vectors, last);
        offset += p->a_step;
        OPAQUE(offset);
    }
}

INLINE void add_bias(const clf_matrices *p, vec *sum, int64_t row, int64_t column, int rows,
                     int vectors, int last) {
    if (p->bias_by_row) {
        UNROLLED for (int i = 0; i < rows * vectors; i++) { sum[i] += p->bias[row + i / vectors]; }
        return;
    }
    UNROLLED for (int v = 0; v < vectors; v++) {
        vec bias = vec_load_up_to(p->bias + column + v * LANES, lanes_of(v, vectors, last));
        UNROLLED for (int r = 0; r < rows; r++) { sum[r * vectors + v] += bias; }
    }
}

INLINE void apply_epilogue(const clf_matrices *p, vec *sum, const float *c, int64_t row,
                           int64_t column, int rows, int vectors, int last) {
    if (p->alpha != 1) {
        UNROLLED for (int i = 0; i < rows * vectors; i++) { sum[i] *= p->alpha; }
    }
    if (p->beta != 0) {
        UNROLLED for (int r = 0; r < rows; r++, c += p->c_row) {
            OPAQUE(c);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sum[r * vectors + v] =
                    vec_add_product(sum[r * vectors + v], vec_splat(p->beta),
                                    vec_load_up_to(c + v * LANES, lanes_of(v, vectors, last)));
            }
        }
    }
    if (p->bias)
        add_bias(p, sum, row, column, rows, vectors, last);
    if (p->clamps) {
        UNROLLED for (int i = 0; i < rows * vectors; i++) {
            sum[i] = vec_clamp(sum[i], vec_splat(p->bounds.low), vec_splat(p->bounds.high));
        }
    }
}

INLINE void end_tile(const clf_matrices *p, const place *at, vec *sum, float *c, int rows,
                     int vectors, int last) {
    if (!at->is_plain)
        apply_epilogue(p, sum, c, at->row, c - (p->c + at->row * p->c_row), rows, vectors, last);
    int64_t c_row = p->c_row;
    UNROLLED for (int r = 0; r < rows; r++, c += c_row) {
        OPAQUE(c);
        UNROLLED for (int v = 0; v < vectors; v++) {
            vec_store_up_to(c + v * LANES, sum[r * vectors + v], lanes_of(v, vectors, last));
        }
    }
}

INLINE void fetch_tile_of_c(const clf_matrices *p, const float *c, int rows, int vectors) {
    UNROLLED for (int r = 0; r < rows; r++, c += p->c_row) {
        OPAQUE(c);
        UNROLLED for (int i = 0; i < vectors * LANES; i += LINE_FLOATS) {
            __builtin_prefetch(c + i + LINE_FLOATS - 1, 1);
        }
    }
}

INLINE void multiply_tiles(const clf_matrices *p, place *at, int rows, int vectors, int last) {
    const float *a[TALLEST];
    UNROLLED for (int r = 0; r < rows; r++) { a[r] = p->a + (at->row + r) * p->a_row; }
    const float *b =
        p->b + (at->column >> __builtin_ctz(PANEL)) * p->column_pitch + (at->column & (PANEL - 1));
    float *c = p->c + at->row * p->c_row + at->column;
    for (int64_t left = at->tiles; left > 0; left--, c += vectors * LANES) {
        vec sum[TILE_ROWS * WIDEST];
        UNROLLED for (int i = 0; i < rows * vectors; i++) { sum[i] = (vec){0}; }
        if (p->fetches_c)
            fetch_tile_of_c(p, c, rows, vectors);
        sum_tile(p, at, sum, a, b, rows, vectors, last);
        OPAQUE(p); /* nothing is kept from before, as there are no registers to keep it in */
        end_tile(p, at, sum, c, rows, vectors, last);
        b += vectors == PANEL_VECTORS ? p->column_pitch : vectors * LANES;
    }
}

/* The stores cost next to nothing beside the multiplications. */
APART void multiply_and_copy(const clf_matrices *p, place *at) {
    const float *a[TILE_ROWS];
    UNROLLED for (int r = 0; r < TILE_ROWS; r++) { a[r] = p->a + r * p->a_row; }
    for (int64_t panel = 0; panel < p->columns / PANEL; panel++) {
        vec sum[TILE_ROWS * PANEL_VECTORS];
        UNROLLED for (int i = 0; i < TILE_ROWS * PANEL_VECTORS; i++) { sum[i] = (vec){0}; }
        const float *b = p->b + panel * p->column_pitch;
        float *copy = p->copy + panel * p->copy_pitch;
        const float *end = copy + p->depth * PANEL;
        int64_t a_step = p->a_step;
        int64_t b_step = p->b_step;
        /* Beyond the block's last panels, the rows further down are what comes next. */
        int64_t ahead = (panel + 2) * PANEL < p->columns ? 2 * PANEL : ROWS_AHEAD * b_step;
        for (int64_t offset = 0; copy != end; copy += PANEL, b += b_step, offset += a_step) {
            OPAQUE(offset);
            UNROLLED for (int i = 0; i < PANEL; i += LINE_FLOATS) {
                __builtin_prefetch(b + i + ahead, 0, 2);
            }
            multiply_step(sum, a, offset, b, copy, true, TILE_ROWS, PANEL_VECTORS, LANES);
        }
        OPAQUE(p);
        end_tile(p, at, sum, p->c + panel * PANEL, TILE_ROWS, PANEL_VECTORS, LANES);
    }
}

typedef void tile_function(const clf_matrices *p, place *at);

INLINE bool is_ever_called(int rows, int vectors) {
    return vectors <= (rows > TILE_ROWS ? 1 : PANEL_VECTORS) || (vectors == 3 && rows <= 4) ||
           (vectors == WIDEST && rows <= 2);
}

/* Shapes that this instruction set never calls compile to nothing. */
#define TILE(rows, vectors)                                                                        \
    static void tile_##rows##x##vectors(const clf_matrices *p, place *at) {                        \
        if (is_ever_called(rows, vectors))                                                         \
            multiply_tiles(p, at, rows, vectors, LANES);                                           \
    }                                                                                              \
    static void partial_##rows##x##vectors(const clf_matrices *p, place *at) {                     \
        if (is_ever_called(rows, vectors) && (JOINS_PARTIAL || (vectors) == 1))                    \
            multiply_tiles(p, at, rows, vectors, at->last &(LANES - 1));                           \
    }
#define TILES(rows) TILE(rows, 1) TILE(rows, 2) TILE(rows, 3) TILE(rows, 4)
#define NAMES(kind, rows)                                                                          \
    { kind##_##rows##x1, kind##_##rows##x2, kind##_##rows##x3, kind##_##rows##x4 }
#define TILE_NAMES(rows)                                                                           \
    { NAMES(tile, rows), NAMES(partial, rows) }

TILES(1)
TILES(2)
TILES(3)
TILES(4)
TILES(5)
TILES(6)
TILES(7)
TILES(8)

static tile_function *const tiles[TALLEST][2][WIDEST] = {
    TILE_NAMES(1), TILE_NAMES(2), TILE_NAMES(3), TILE_NAMES(4),
    TILE_NAMES(5), TILE_NAMES(6), TILE_NAMES(7), TILE_NAMES(8)};

/* Goes down all the rows with `count` tiles side by side, and moves past their columns. */
INLINE void cover(const clf_matrices *p, place *at, int vectors, bool is_partial, int64_t count) {
    if (count == 0)
        return;
    at->tiles = count;
    for (at->row = 0; at->row < p->rows;) {
        int64_t left = p->rows - at->row;
        int rows = vectors > PANEL_VECTORS ? next_tile(left, 4)
                   : vectors > 1           ? next_tile(left, TILE_ROWS)
                                           : next_tile(left, TALLEST);
        tiles[rows - 1][is_partial][vectors - 1](p, at);
        at->row += rows;
    }
    at->column += count * vectors * LANES;
}

/* With sixteen registers, tiles three vectors wide keep more sums in flight when they would have 3
 * or 4 rows anyway, and spare the last vector a tile of its own. */
INLINE int64_t count_triples(int64_t rows, int64_t vectors) {
    if (vectors < 3)
        return 0;
    bool suits = rows == 3 || rows == 4 || rows == 7 || rows == 8;
    return suits ? vectors / 3 - (vectors % 3 == 1) : vectors % 2;
}

APART void cover_all(const clf_matrices *p, place *at) {
    int64_t panels = (p->columns + (JOINS_PARTIAL ? PANEL - LANES - 1 : 0)) / PANEL;
    if (p->upcoming_count > 0) {
        int64_t fetches = clf_ceil_div(p->rows, TILE_ROWS) * panels * (p->depth / UNROLL);
        at->upcoming = p->upcoming;
        at->pace = ((p->upcoming_count << FETCH_SHIFT) - 1) / clf_max(fetches, 1);
    }
    bool is_dense = p->column_pitch == PANEL;
    if (is_dense && p->rows <= 2)
        cover(p, at, WIDEST, false, p->columns / (WIDEST * LANES));
    if (is_dense && PANEL_VECTORS == 2)
        cover(p, at, 3, false, count_triples(p->rows, (p->columns - at->column) / LANES));
    cover(p, at, PANEL_VECTORS, false, (p->columns - at->column) / PANEL);
    int vectors = (int)((p->columns - at->column) / LANES);
    int joined = JOINS_PARTIAL && at->last > 0 ? vectors : 0;
    cover(p, at, vectors, false, vectors > joined);
    cover(p, at, joined + 1, true, at->last > 0);
}

void CLF_KERNEL(outer)(const clf_matrices *p) {
    const void *nothing = p;
    place at = {.tiles = 1,
                .last = (int)(p->columns & (LANES - 1)),
                .is_plain = p->alpha == 1 && p->beta == 0 && !p->bias && !p->clamps,
                .upcoming = &nothing};
    if (p->copy)
        multiply_and_copy(p, &at);
    else if (p->rows > 0 && p->rows <= TALLEST && p->columns > 0 && p->columns <= LANES)
        tiles[p->rows - 1][at.last > 0][0](p, &at);
    else if (p->depth <= CLF_SWEEP_DEPTH && p->column_pitch == PANEL && !p->bias && !p->clamps)
        CLF_KERNEL(sweep)(p);
    else
        cover_all(p, &at);
}
