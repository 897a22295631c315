/* Every change of layout and type: staging a box of a tensor as float32, and finishing a box of
 * sums through the epilogue. Both are one traversal, specialised by what it reads and writes. */
#include "cpu/shared/kernels/access.h"
#include "cpu/shared/kernels/activation.h"

/* What happens to a vector on its way out. */
typedef enum sink {
    COPY,
    /* alpha, bias and a clamp */
    DENSE_FLOAT32,
    DENSE_FLOAT16,
    DENSE_BFLOAT16,
    STRIDED_FLOAT32,
    /* dense, with a residual that is dense too, and any activation */
    FUSED_FLOAT32,
    FUSED_BFLOAT16,
    GENERAL
} sink;

typedef struct cursor {
    int64_t from, to, residual, bias;
} cursor;

INLINE cursor advance(cursor at, const clf_dim *dim, int64_t steps) {
    return (cursor){at.from + steps * dim->from, at.to + steps * dim->to,
                    at.residual + steps * dim->residual, at.bias + steps * dim->bias};
}

/* A local copy of the move, which stores cannot alias. */
typedef struct job {
    clf_move move;
    vec alpha, low, high;
    bool bias_varies; /* along a vector */
    bool is_plain;    /* the epilogue changes nothing */
} job;

INLINE job job_of(const clf_move *move, sink kind) {
    if (kind == COPY)
        return (job){.move = *move};
    clf_bounds bounds = clf_bounds_of(move->epilogue);
    return (job){*move,
                 vec_splat(move->epilogue->alpha),
                 vec_splat(bounds.low),
                 vec_splat(bounds.high),
                 move->bias && move->dim[0].bias,
                 move->epilogue->alpha == 1 && !move->bias && !move->epilogue->activation};
}

APART void write_general(const clf_move *m, vec value, int64_t to, int64_t residual, int64_t bias,
                         int count) {
    const clf_epilogue *epilogue = m->epilogue;
    const clf_dim *along = &m->dim[0];
    value *= epilogue->alpha;
    if (m->bias)
        value += load_strided(m->dtype, m->bias, bias, along->bias, count);
    if (m->residual)
        value += epilogue->residual_scale *
                 load_strided(m->dtype, m->residual, residual, along->residual, count);
    if (epilogue->beta != 0)
        value += epilogue->beta * load_strided(m->dtype, m->to, to, along->to, count);
    store_strided(m->dtype, m->to, to, along->to, activate(epilogue, value), count);
}

INLINE clf_dtype written_type(sink kind) {
    return kind == DENSE_FLOAT16                              ? CLF_FLOAT16
           : kind == DENSE_BFLOAT16 || kind == FUSED_BFLOAT16 ? CLF_BFLOAT16
                                                              : CLF_FLOAT32;
}

/* The bias of a row along which it does not change. Adding -0 changes no value. */
INLINE vec row_bias(const clf_move *m, sink kind, cursor at) {
    bool has_one = kind != COPY && kind != GENERAL && m->bias && !m->dim[0].bias;
    return vec_splat(has_one ? clf_load(written_type(kind), m->bias, at.bias) : -0.0F);
}

INLINE void write(const job *j, const clf_move *given, sink kind, cursor at, vec value, vec bias,
                  int count) {
    const clf_move *m = &j->move;
    if (kind == GENERAL) {
        write_general(given, value, at.to, at.residual, at.bias, count);
        return;
    }
    clf_dtype dtype = written_type(kind);
    if (kind != COPY) {
        if (j->bias_varies)
            bias = load_dense(dtype, m->bias, at.bias, count);
        value = value * j->alpha + bias;
    }
    if (kind == FUSED_FLOAT32 || kind == FUSED_BFLOAT16) {
        if (m->residual)
            value +=
                m->epilogue->residual_scale * load_dense(dtype, m->residual, at.residual, count);
        value = activate(m->epilogue, value);
    } else if (kind != COPY) {
        value = vec_clamp(value, j->low, j->high);
    }
    store_strided(dtype, m->to, at.to, kind == STRIDED_FLOAT32 ? m->dim[0].to : 1, value, count);
}

INLINE void move_rows(const job *j, const clf_move *given, clf_dtype source, sink kind,
                      cursor start, int64_t stride) {
    const clf_move *m = &j->move;
    /* What is known to be 1 lets all the tensors share a counter. */
    clf_dim along = m->dim[0];
    along.from = stride;
    if (kind < STRIDED_FLOAT32)
        along.to = along.bias = 1;
    int64_t whole = along.size & -LANES;
    int rest = (int)(along.size & (LANES - 1));
    for (int64_t row = 0; row < m->dim[1].size; row++, start = advance(start, &m->dim[1], 1)) {
        vec bias = row_bias(m, kind, start);
        _Pragma("GCC unroll 2") for (int64_t i = 0; i < whole; i += LANES) {
            cursor at = advance(start, &along, i);
            write(j, given, kind, at, load_strided(source, m->from, at.from, stride, LANES), bias,
                  LANES);
        }
        cursor at = advance(start, &along, whole);
        if (rest)
            write(j, given, kind, at, load_strided(source, m->from, at.from, stride, rest), bias,
                  rest);
    }
}

/* Before a square is transposed, one vector holds the bias of all its rows. */
INLINE void finish_columns(const job *j, vec *square, cursor at, int wide) {
    const clf_move *m = &j->move;
    vec bias = m->bias ? load_strided(CLF_FLOAT32, m->bias, at.bias, m->dim[1].bias, wide)
                       : vec_splat(-0.0F);
    UNROLLED for (int i = 0; i < LANES; i++) {
        square[i] = vec_clamp(square[i] * j->alpha + bias, j->low, j->high);
    }
}

/* Reads `tall` vectors of `wide` lanes, and writes `wide` vectors of `tall` lanes. */
INLINE void move_square(const job *j, const clf_move *given, clf_dtype source, sink kind, cursor at,
                        int tall, int wide, int64_t stride) {
    const clf_move *m = &j->move;
    vec square[LANES];
    int64_t from = at.from;
    UNROLLED for (int i = 0; i < LANES; i++) {
        square[i] = i < tall ? load_strided(source, m->from, from, stride, wide) : (vec){0};
        from += m->dim[0].from;
        OPAQUE(from);
    }
    if (kind == DENSE_FLOAT32 && !j->is_plain)
        finish_columns(j, square, at, wide);
    vec_transpose(square);
    if (kind != COPY && kind != DENSE_FLOAT32) { /* too long to be worth unrolling */
        _Pragma("GCC unroll 1") for (int i = 0; i < wide; i++, at = advance(at, &m->dim[1], 1))
            write(j, given, kind, at, square[i], row_bias(m, kind, at), tall);
        return;
    }
    UNROLLED for (int i = 0; i < LANES; i++, at.to += m->dim[1].to) {
        OPAQUE(at.to);
        if (i < wide)
            store_strided(CLF_FLOAT32, m->to, at.to, 1, square[i], tall);
    }
}

/* Stores wait for their lines one after another, and rows this short teach the prefetcher nothing.
 */
INLINE void fetch_next_rows(const clf_move *m, sink kind, cursor at, int64_t rows, int length) {
    int64_t bytes = clf_dtype_size(kind == GENERAL ? m->dtype : written_type(kind));
    const char *last =
        (char *)m->to + (at.to + LANES * m->dim[1].to + (length - 1) * m->dim[0].to) * bytes;
    _Pragma("GCC unroll 4") for (int64_t i = clf_min(rows, LANES); i > 0;
                                 i--, last += m->dim[1].to * bytes) __builtin_prefetch(last, 1);
}

/* The outermost loop is the one that keeps to a few rows of the tensor, as they may be far apart.
 */
INLINE void move_squares(const job *j, const clf_move *given, clf_dtype source, sink kind) {
    const clf_dim *dim = j->move.dim;
    int outer = kind == COPY ? 0 : 1;
    int64_t index[2];
    for (index[outer] = 0; index[outer] < dim[outer].size; index[outer] += LANES) {
        for (int64_t plane = 0; plane < dim[2].size; plane++) {
            cursor start = advance(advance((cursor){0}, &dim[2], plane), &dim[outer], index[outer]);
            for (index[!outer] = 0; index[!outer] < dim[!outer].size; index[!outer] += LANES) {
                cursor at = advance(start, &dim[!outer], index[!outer]);
                int tall = (int)clf_min(dim[0].size - index[0], LANES);
                int wide = (int)clf_min(dim[1].size - index[1], LANES);
                if (kind != COPY)
                    fetch_next_rows(&j->move, kind, at, dim[1].size - index[1] - LANES, tall);
                if (kind == COPY && dim[1].from == 2)
                    move_square(j, given, source, kind, at, tall, wide, 2);
                else if (tall == LANES && wide == LANES && kind <= DENSE_FLOAT32)
                    move_square(j, given, source, kind, at, LANES, LANES, 1);
                else
                    move_square(j, given, source, kind, at, tall, wide, 1);
            }
        }
    }
}

INLINE void copy_elements(const clf_move *m, clf_dtype source, cursor start) {
    for (int64_t row = 0; row < m->dim[1].size; row++, start = advance(start, &m->dim[1], 1))
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < m->dim[0].size;
                                     i++)((float *)m->to)[start.to + i * m->dim[0].to] =
            clf_load(source, m->from, start.from + i * m->dim[0].from);
}

/* Reads `count` groups of four elements, the last cut to `phases`, and writes a vector for each of
 * those phases. */
INLINE void deal_vectors(const float *from, float *to, int64_t pitch, int phases, int count) {
    enum { AHEAD = 512 };
    int reach = 4 * (count - 1) + phases;
    vec v[4];
    UNROLLED for (int i = 0; i < 4; i++) {
        int left = reach - i * LANES;
        if (i * LANES % LINE_FLOATS == 0)
            __builtin_prefetch(from + i * LANES + AHEAD);
        v[i] = left > 0 ? vec_load_up_to(from + i * LANES, left < LANES ? left : LANES) : (vec){0};
    }
    const vec low[] = {vec_evens(v[0], v[1]), vec_odds(v[0], v[1])};
    const vec high[] = {vec_evens(v[2], v[3]), vec_odds(v[2], v[3])};
    UNROLLED for (int i = 0; i < 4; i++) {
        if (i < phases)
            store_strided(CLF_FLOAT32, to, i * pitch, 1,
                          i < 2 ? vec_evens(low[i], high[i]) : vec_odds(low[i - 2], high[i - 2]),
                          count);
    }
}

static bool deals(const clf_dim *dim) {
    return dim[0].from == 4 && dim[0].to == 1 && dim[0].size >= LANES && dim[1].from == 1 &&
           dim[1].size >= 2 && dim[1].size <= 4;
}

/* Several phases of rows at stride 4, from one reading. */
APART void deal_rows(const clf_move *m) {
    const clf_dim along = m->dim[0], phases = m->dim[1], rows = m->dim[2];
    for (int64_t row = 0; row < rows.size; row++) {
        const float *from = (const float *)m->from + row * rows.from;
        float *to = (float *)m->to + row * rows.to;
        int64_t i = 0;
        for (; i + LANES < along.size; i += LANES)
            deal_vectors(from + 4 * i, to + i, phases.to, (int)phases.size, LANES);
        deal_vectors(from + 4 * i, to + i, phases.to, (int)phases.size, (int)(along.size - i));
    }
}

INLINE void traverse(const job *j, const clf_move *given, clf_dtype source, sink kind) {
    const clf_move *m = &j->move;
    if (kind == COPY && source == CLF_FLOAT32 && deals(m->dim)) {
        deal_rows(given);
        return;
    }
    if (m->transposes) {
        move_squares(j, given, source, kind);
        return;
    }
    cursor at = {0};
    for (int64_t plane = 0; plane < m->dim[2].size; plane++, at = advance(at, &m->dim[2], 1)) {
        bool gathers = source == CLF_FLOAT32 && (m->dim[0].from < 0 || m->dim[0].from > 2);
        if (kind == COPY && (m->dim[0].to != 1 || gathers))
            copy_elements(m, source, at);
        else if (m->dim[0].from == 1)
            move_rows(j, given, source, kind, at, 1);
        else if (kind == COPY && source == CLF_FLOAT32 && m->dim[0].from == 2)
            move_rows(j, given, source, kind, at, 2);
        else if (kind != COPY && m->dim[0].from == 0) /* an empty sum */
            move_rows(j, given, source, kind, at, 0);
        else
            move_rows(j, given, source, kind, at, m->dim[0].from);
    }
}

#define TRAVERSAL(name, source, kind)                                                              \
    APART void name(const clf_move *move) {                                                        \
        job j = job_of(move, kind);                                                                \
        traverse(&j, move, source, kind);                                                          \
    }

TRAVERSAL(stage_float32, CLF_FLOAT32, COPY)
TRAVERSAL(stage_float16, CLF_FLOAT16, COPY)
TRAVERSAL(stage_bfloat16, CLF_BFLOAT16, COPY)
TRAVERSAL(finish_float32, CLF_FLOAT32, DENSE_FLOAT32)
TRAVERSAL(finish_float16, CLF_FLOAT32, DENSE_FLOAT16)
TRAVERSAL(finish_bfloat16, CLF_FLOAT32, DENSE_BFLOAT16)
TRAVERSAL(finish_strided, CLF_FLOAT32, STRIDED_FLOAT32)
TRAVERSAL(finish_fused, CLF_FLOAT32, FUSED_FLOAT32)
TRAVERSAL(finish_fused_bfloat16, CLF_FLOAT32, FUSED_BFLOAT16)
TRAVERSAL(finish_general, CLF_FLOAT32, GENERAL)

void CLF_KERNEL(stage)(const clf_move *move) {
    static clf_move_kernel *const by_type[] = {stage_float32, stage_float16, stage_bfloat16};
    by_type[move->dtype](move);
}

void CLF_KERNEL(finish)(const clf_move *move) {
    static clf_move_kernel *const by_type[] = {finish_float32, finish_float16, finish_bfloat16};
    const clf_dim *along = &move->dim[0];
    bool simple = clf_is_simple(move->epilogue) && (uint64_t)along->bias <= 1;
    /* finish_float32's squares need a bias that is the same for a whole row. */
    bool suits = move->dtype != CLF_FLOAT32 || !move->transposes || !move->bias || !along->bias;
    if (simple && along->to == 1 && suits)
        by_type[move->dtype](move);
    else if (simple && move->dtype == CLF_FLOAT32 && along->to != 1)
        finish_strided(move);
    else if (move->dtype != CLF_FLOAT16 && along->to == 1 && (uint64_t)along->bias <= 1 &&
             (!move->residual || along->residual == 1) && move->epilogue->beta == 0)
        (move->dtype == CLF_FLOAT32 ? finish_fused : finish_fused_bfloat16)(move);
    else
        finish_general(move);
}
