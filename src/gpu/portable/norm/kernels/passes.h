/* The two passes of `normalise` over a thread's share of the data. Each issues several packs' loads
 * before it uses the first. */

#define IN_FLIGHT CLF_NORM_IN_FLIGHT(PACK)

/* Forward, out = (x - centre) * of_x + intercept. Backward adds dy * of_dy. */
typedef struct line {
    float centre, of_x, of_dy, intercept;
} line;

/* Sums are of x - centre: its first two powers, or backward dy and the product with dy. Forward the
 * centre follows the mean, from round to round. */
FUNCTION void sum_share(const clf_norm_parameters *p, const share *s, GLOBAL const char *x,
                        GLOBAL const char *dy, float *centre, sums *own) {
    int dtype = type_of_pack(p->formula.finishing.dtype);
    ROLLED
    for (unsigned number = s->position; number < s->slots; number += IN_FLIGHT * p->depth) {
        spot at[IN_FLIGHT];
        pack xs[IN_FLIGHT], dys[IN_FLIGHT];
        UNROLLED
        for (int k = 0; k < IN_FLIGHT; k++) {
            at[k] = spot_of(p, s, number + k * p->depth);
            xs[k] = load_pack(x, at[k].index, dtype, false);
            if (BACKWARD)
                dys[k] = load_pack(dy, at[k].index, dtype, false);
        }
        if (!BACKWARD && number == s->position) {
            if (CHANNELS_LAST)
                unpack(xs[0], dtype, centre);
            else
                centre[0] = value_of(load_stored(x, at[0].index + at[0].first, dtype), dtype);
        }
        float first[OWN] = {0}, second[OWN] = {0};
        unsigned count = 0;
        UNROLLED
        for (int k = 0; k < IN_FLIGHT; k++) {
            if (at[k].count == 0)
                continue;
            float values[PACK], factors[PACK];
            unpack(xs[k], dtype, values);
            if (BACKWARD)
                unpack(dys[k], dtype, factors);
            count += at[k].count / OWN;
            UNROLLED
            for (int i = 0; i < PACK; i++) {
                float offset = values[i] - centre[i % OWN], factor = BACKWARD ? factors[i] : offset;
                if (CHANNELS_LAST || mask_of(at[k]) >> i & 1) {
                    first[i % OWN] += factor;
                    second[i % OWN] += factor * offset;
                }
            }
        }
        UNROLLED
        for (int j = 0; j < OWN; j++) {
#if BACKWARD
            sums round = {first[j], second[j]};
            own[j] = merged(own[j], round);
#else
            float rest = first[j] * quick_reciprocal((float)LARGER(count, 1));
            sums round = {(float)count, centre[j], rest, second[j] - first[j] * rest};
            own[j] = merged(own[j], round);
            centre[j] = own[j].centre;
#endif
        }
    }
}

/* `other` is dy, or forward the residual. */
FUNCTION void apply_share(const clf_norm_parameters *p, const share *s, const line *lines,
                          GLOBAL const char *x, GLOBAL const char *other, GLOBAL char *out) {
    int dtype = type_of_pack(p->formula.finishing.dtype);
    int round = IN_FLIGHT * p->depth;
    ROLLED
    for (int number = (s->slots - 1) / round * round + s->position; number >= 0; number -= round) {
        spot at[IN_FLIGHT];
        pack xs[IN_FLIGHT], others[IN_FLIGHT];
        UNROLLED
        for (int k = 0; k < IN_FLIGHT; k++) {
            at[k] = spot_of(p, s, number + k * p->depth);
            if (!BACKWARD || !p->inference)
                xs[k] = load_pack(x, at[k].index, dtype, true);
            if (BACKWARD || p->formula.finishing.has_residual)
                others[k] = load_pack(other, at[k].index, dtype, true);
        }
        UNROLLED
        for (int k = 0; k < IN_FLIGHT; k++) {
            if (at[k].count == 0)
                continue;
            float values[PACK] = {0}, factors[PACK];
            if (!BACKWARD || !p->inference)
                unpack(xs[k], dtype, values);
            if (BACKWARD)
                unpack(others[k], dtype, factors);
            UNROLLED
            for (int i = 0; i < PACK; i++) {
                line l = lines[i % OWN];
                values[i] = (values[i] - l.centre) * l.of_x + l.intercept;
                if (BACKWARD)
                    values[i] += factors[i] * l.of_dy;
            }
            if (!BACKWARD)
                add_and_activate(&p->formula, others[k], values);
            store_masked(out, at[k].index, dtype, values,
                         CHANNELS_LAST ? WHOLE_PACK : mask_of(at[k]));
        }
    }
}
