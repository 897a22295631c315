#include "cpu/shared/blocking.h"

#include "base/arithmetic.h"

clf_fill clf_fill_of(const int64_t total[CLF_LOOPS], const int64_t size[CLF_LOOPS], int64_t lanes) {
    clf_fill fill = {1, 1, 1};
    for (int loop = 0; loop < CLF_LOOPS; loop++) {
        if (size[loop] == total[loop])
            continue;
        int64_t used = loop == CLF_K ? clf_round_up(total[loop], lanes) : total[loop];
        *(loop == CLF_K  ? &fill.columns
          : loop < CLF_C ? &fill.rows
                         : &fill.sums) *=
            (double)used / (double)clf_round_up(total[loop], size[loop]);
    }
    return fill;
}

/* Trading size between loops is tried only where its microseconds cannot matter. */
static const double CYCLES_WORTH_TRADING = 1.5e6;

enum { MOST_TRADES = 6, MOST_UNEVEN_ROUNDS = 5 };

/* Each loop is cut into at most 2^halvings blocks. */
typedef struct cut {
    int halvings[CLF_LOOPS];
    int64_t size[CLF_LOOPS];
    double cycles;
} cut;

static int64_t size_after(const clf_blocking *b, int loop, int halvings) {
    int64_t size = ((b->total[loop] - 1) >> halvings) + 1;
    return b->unit[loop] > 1 ? clf_min(clf_round_up(size, b->unit[loop]), b->total[loop]) : size;
}

static cut start(const clf_blocking *b, bool smallest) {
    cut c = {0};
    for (int loop = 0; loop < CLF_LOOPS; loop++) {
        int64_t least = smallest ? 1 : clf_max(b->least[loop], 1);
        while ((b->total[loop] - 1) >> c.halvings[loop] >= 2 * least - 1)
            c.halvings[loop]++;
        c.size[loop] = size_after(b, loop, c.halvings[loop]);
    }
    c.cycles = b->estimate(b->data, c.size);
    return c;
}

/* Both return whether the loop has another size in that direction. */
static bool enlarge(const clf_blocking *b, cut *c, int loop) {
    int64_t before = c->size[loop];
    while (c->halvings[loop] > 0 && c->size[loop] == before)
        c->size[loop] = size_after(b, loop, --c->halvings[loop]);
    return c->size[loop] != before;
}

static bool shrink(const clf_blocking *b, cut *c, int loop) {
    int64_t before = c->size[loop];
    while (c->size[loop] == before && before > clf_max(b->unit[loop], 1))
        c->size[loop] = size_after(b, loop, ++c->halvings[loop]);
    return c->size[loop] != before;
}

/* Keeps the cut if it is the best so far. Returns whether it fits. */
static bool consider(const clf_blocking *b, cut *tried, cut *best) {
    tried->cycles = b->estimate(b->data, tried->size);
    if (tried->cycles >= 0 && tried->cycles < best->cycles)
        *best = *tried;
    return tried->cycles >= 0;
}

static cut grow(const clf_blocking *b, cut now) {
    bool full[CLF_LOOPS] = {false};
    for (;;) {
        cut best = {.cycles = now.cycles * 0.999}; /* a smaller gain is not worth the cache */
        for (int loop = CLF_LOOPS - 1; loop >= 0; loop--) { /* inner axes win ties */
            if (full[loop])
                continue;
            cut tried = now;
            full[loop] = !enlarge(b, &tried, loop) || !consider(b, &tried, &best);
        }
        if (best.size[0] == 0)
            return now;
        now = best;
    }
}

/* Doubles one loop once or twice, and halves another as often. Returns whether that helped. */
static bool trade(const clf_blocking *b, cut *now) {
    cut best = {.cycles = now->cycles * 0.99};
    for (int larger = CLF_LOOPS - 1; larger >= 0; larger--) {
        for (int smaller = 0; smaller < CLF_LOOPS && now->size[larger] < b->total[larger];
             smaller++) {
            cut tried = *now;
            for (int i = 0; i < 2 && smaller != larger && enlarge(b, &tried, larger) &&
                            shrink(b, &tried, smaller);
                 i++)
                consider(b, &tried, &best);
        }
    }
    if (best.size[0] > 0)
        *now = best;
    return best.size[0] > 0;
}

/* Powers of two seldom give every thread the same number of items, so one loop may be cut
 * otherwise.
 */
static cut fill_rounds(const clf_blocking *b, const cut *now) {
    int64_t blocks[CLF_C], items = 1;
    for (int loop = 0; loop < CLF_C; loop++)
        items *= blocks[loop] = clf_ceil_div(b->total[loop], now->size[loop]);
    int64_t rounds = clf_ceil_div(items, b->threads);
    if (items % b->threads == 0 || rounds > MOST_UNEVEN_ROUNDS)
        return *now;
    cut best = *now;
    best.cycles *= 0.99;
    for (int loop = 0; loop < CLF_C; loop++) {
        for (int64_t r = clf_max(1, rounds / 2); r <= rounds + 1 && b->total[loop] > 1; r++) {
            int64_t wanted = clf_max(1, r * b->threads * blocks[loop] / items);
            int64_t size =
                clf_round_up(clf_ceil_div(b->total[loop], wanted), clf_max(b->unit[loop], 1));
            cut tried = *now;
            tried.size[loop] = clf_min(size, b->total[loop]);
            if (tried.size[loop] != now->size[loop])
                consider(b, &tried, &best);
        }
    }
    return best;
}

double clf_grow_blocks(const clf_blocking *b, int64_t size[CLF_LOOPS]) {
    cut c = start(b, false);
    if (c.cycles < 0)
        c = start(b, true);
    c = grow(b, c);
    for (int i = 0; i < MOST_TRADES && c.cycles > CYCLES_WORTH_TRADING && trade(b, &c); i++)
        c = grow(b, c);
    if (b->threads > 2)
        c = fill_rounds(b, &c);
    memcpy(size, c.size, sizeof c.size);
    return b->estimate(b->data, size);
}
