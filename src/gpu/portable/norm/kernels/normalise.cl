/* Group, instance and batch normalisation. A first pass sums each channel's values, the sums are
 * merged into each set's statistics, and a second pass writes the result. Where a block can take
 * whole sets, one launch does all that. Else the first launch leaves partial sums, and each block
 * of the next merges those that it needs.
 *
 * A launch meets the barriers of the steps that it skips too, since PoCL copies all the code that
 * follows a barrier under a condition. */
#define CHANNELS_LAST SHAPE_0
#define BACKWARD SHAPE_1
#define PACK_TYPE SHAPE_2

#include "../../kernels/prelude.h"

#include "../../kernels/parameters.h"
#include "norm_parameters.h"

#include "../../kernels/elements.h"
#include "../../kernels/packs.h"
#include "../../kernels/places.h"
#include "../../kernels/quick_math.h"
#include "activation.h"
#include "share.h"
#include "sums.h"
#include "teams.h"
#include "passes.h"

typedef struct memory {
    GLOBAL char *x, *other, *out, *w, *bias, *mean, *deviation, *running_mean, *running_variance;
    GLOBAL char *dw, *dbias;
    GLOBAL sums *partials;
    LOCAL sums *exchange, *totals;
} memory;

FUNCTION float inverse_deviation_of(const clf_norm_parameters *p, float variance) {
    return 1 / square_root(variance + p->formula.epsilon);
}

FUNCTION unsigned set_of(const clf_norm_parameters *p, unsigned channel) {
    take(&channel, p->members);
    return channel;
}

/* Each of a tile's channels has a line, but for those of a flat plane, which share one. */
FUNCTION unsigned line_of(const clf_norm_parameters *p, const share *s, unsigned channel) {
    return CHANNELS_LAST && p->is_flat ? set_of(p, channel) - set_of(p, s->first_channel)
                                       : channel - s->first_channel;
}

/* Between the passes each line has one thread. This is the first of its channels in the tile. */
FUNCTION unsigned own_channel(const clf_norm_parameters *p, const share *s) {
    if (!CHANNELS_LAST || !p->is_flat || THREAD == 0)
        return s->first_channel + THREAD;
    return (set_of(p, s->first_channel) + THREAD) * p->members.size;
}

/* What the caller gave for one channel, as stored. Converting it would wait for each load. */
typedef struct given {
    unsigned weight, bias, mean, spread;
} given;

FUNCTION given load_given(const clf_norm_parameters *p, const share *s, const memory *m,
                          unsigned channel) {
    int dtype = p->formula.parameter_dtype;
    given g = {0, 0, 0, 0};
    unsigned set = set_of(p, channel), owner = p->is_flat ? set : channel;
    if (p->formula.has_weight)
        g.weight = load_stored(m->w, owner, dtype);
    if (!BACKWARD && p->formula.finishing.has_bias)
        g.bias = load_stored(m->bias, owner, dtype);
    if (p->inference || (p->updates_running && s->part == 0)) {
        g.mean = load_stored(m->running_mean, set, dtype);
        g.spread = load_stored(m->running_variance, set, dtype);
    } else if (BACKWARD) {
        clf_offset index = (clf_offset)s->image * p->sets + set;
        g.mean = load_stored(m->mean, index, p->statistics_dtype);
        g.spread = load_stored(m->deviation, index, p->statistics_dtype);
    }
    return g;
}

/* The line that normalises with the given statistics. */
FUNCTION line given_line(const clf_norm_parameters *p, given g) {
    int dtype = p->inference ? p->formula.parameter_dtype : p->statistics_dtype;
    float spread = value_of(g.spread, dtype);
    line l = {value_of(g.mean, dtype), p->inference ? inverse_deviation_of(p, spread) : spread, 0,
              0};
    return l;
}

/* Leaves the sums of the tile's channels in `totals`. */
FUNCTION void sum_tile(const clf_norm_parameters *p, const share *s, const memory *m,
                       LOCAL const line *lines) {
    bool is_wanted = p->steps & CLF_NORM_STEP_SUM, is_active = is_wanted && s->is_active;
    float centre[OWN];
    sums own[OWN];
    UNROLLED
    for (int j = 0; j < OWN; j++) {
        centre[j] = BACKWARD && is_active ? lines[line_of(p, s, s->channel + j)].centre : 0;
        own[j] = no_sums();
    }
    if (is_active)
        sum_share(p, s, m->x, m->other, centre, own);
    merge_team(own, OWN, is_active ? s->position : CLF_NORM_THREADS, is_wanted ? p->depth : 1,
               m->exchange + s->lane * (CHANNELS_LAST ? 1 : p->depth / 2),
               CHANNELS_LAST ? p->lanes : 1);
    if (is_active && s->position == 0) {
        UNROLLED
        for (int j = 0; j < OWN; j++) {
#if BACKWARD
            own[j].weighted *= lines[line_of(p, s, s->channel + j)].of_x;
#endif
            m->totals[s->lane * OWN + j] = own[j];
        }
    }
    BARRIER();
}

/* Gives each of the first `count` threads the sums of `width` neighbouring channels, from `first`
 * on, over `rows` of the workspace from `first_row` on; or, after sum_tile(), from its totals.
 * Backward, the channels of a set count by their weights. */
FUNCTION sums gather(const clf_norm_parameters *p, const share *s, const memory *m,
                     clf_norm_teams teams, unsigned count, unsigned first, clf_divisor width,
                     unsigned first_row, unsigned rows) {
    unsigned position = THREAD, team = take(&position, teams.count);
    unsigned entries = team < count && position < teams.size ? rows * width.size : 0;
#if BACKWARD
    bool is_weighted = p->formula.has_weight && width.size > 1 && !p->is_flat;
    unsigned weights[4];
#endif
    sums total = no_sums();
    ROLLED
    for (unsigned entry = position; entry < entries; entry += 4 * teams.size) {
        sums terms[4];
        UNROLLED
        for (unsigned k = 0; k < 4; k++) {
            unsigned row = smaller(entry + k * teams.size, entries - 1);
            unsigned channel = first + team * width.size + take(&row, width);
            if (p->steps & CLF_NORM_STEP_SUM)
                terms[k] = m->totals[channel - s->first_channel];
            else
                terms[k] = m->partials[p->partials_in +
                                       (clf_offset)(first_row + row) * p->channels + channel];
#if BACKWARD
            weights[k] = is_weighted ? load_stored(m->w, channel, p->formula.parameter_dtype) : 0;
#endif
        }
        UNROLLED
        for (unsigned k = 0; k < 4; k++) {
#if BACKWARD
            float weight = is_weighted ? value_of(weights[k], p->formula.parameter_dtype) : 1;
            terms[k].plain *= weight;
            terms[k].weighted *= weight;
#endif
            if (entry + k * teams.size < entries)
                total = merged(total, terms[k]);
        }
    }
    merge_team(&total, 1, position, count ? teams.size : 1, m->exchange + team, teams.count.size);
    return total;
}

FUNCTION void save_statistics(const clf_norm_parameters *p, const memory *m, clf_offset index,
                              float mean, float inverse_deviation) {
    store_element(m->mean, index, p->statistics_dtype, mean);
    store_element(m->deviation, index, p->statistics_dtype, inverse_deviation);
}

#if BACKWARD

FUNCTION void record_gradients(const clf_norm_parameters *p, const memory *m, unsigned channel,
                               sums total) {
    if (p->writes_dw)
        store_element(m->dw, channel, p->formula.parameter_dtype, total.weighted);
    if (p->writes_dbias)
        store_element(m->dbias, channel, p->formula.parameter_dtype, total.plain);
}

/* Batch norm's sums are its parameters' gradients. */
FUNCTION void record(const clf_norm_parameters *p, const memory *m, unsigned image, unsigned set,
                     sums total, given g) {
    if (!(p->steps & CLF_NORM_STEP_GRADIENTS))
        record_gradients(p, m, set, total);
}

FUNCTION line final_line(const clf_norm_parameters *p, line plain, sums set, float weight,
                         float bias) {
    line l = {0, 0, plain.of_x * weight, 0};
    if (p->inference)
        return l;
    float scale = (p->members.size > 1 && !p->is_flat ? plain.of_x : l.of_dy) / p->population;
    l.centre = plain.centre;
    l.of_x = -scale * set.weighted * plain.of_x;
    l.intercept = -scale * set.plain;
    return l;
}

#else

FUNCTION float variance_of(const clf_norm_parameters *p, sums total) {
    return total.squares < 0 ? 0 : total.squares / p->population;
}

FUNCTION void record(const clf_norm_parameters *p, const memory *m, unsigned image, unsigned set,
                     sums total, given g) {
    float mean = total.centre + total.rest, variance = variance_of(p, total);
    if (p->saves_statistics)
        save_statistics(p, m, (clf_offset)image * p->sets + set, mean,
                        inverse_deviation_of(p, variance));
    if (p->updates_running) {
        int dtype = p->formula.parameter_dtype;
        float kept = 1 - p->momentum;
        store_element(m->running_mean, set, dtype,
                      kept * value_of(g.mean, dtype) + p->momentum * mean);
        store_element(m->running_variance, set, dtype,
                      kept * value_of(g.spread, dtype) + p->momentum * variance * p->unbias);
    }
}

FUNCTION line final_line(const clf_norm_parameters *p, line plain, sums set, float weight,
                         float bias) {
    line l = {plain.centre, plain.of_x * weight, 0, bias};
    if (p->inference)
        return l;
    l.centre = set.centre;
    l.of_x = inverse_deviation_of(p, variance_of(p, set)) * weight;
    l.intercept -= set.rest * l.of_x;
    return l;
}

#endif

/* Merges each channel's sums over the parts, and for the gradients over the images too. */
FUNCTION void gather_channels(const clf_norm_parameters *p, const share *s, const memory *m) {
    bool collapses = p->steps & CLF_NORM_STEP_COLLAPSE;
    bool records = BACKWARD && p->steps & CLF_NORM_STEP_GRADIENTS && s->image + s->part == 0;
    unsigned count = collapses || records ? s->tile_channels : 0;
    unsigned channel = s->first_channel + THREAD;
    clf_divisor one = {1, 0, 0};
    sums total = gather(p, s, m, p->channel_teams, count, s->first_channel, one,
                        s->image * p->parts, (collapses ? 1 : p->images) * p->parts);
    if (THREAD < count && collapses)
        m->partials[p->partials_out + (clf_offset)s->image * p->channels + channel] = total;
#if BACKWARD
    if (THREAD < count && records)
        record_gradients(p, m, channel, total);
#endif
}

/* Gives the thread of each line its set's sums. */
FUNCTION sums gather_sets(const clf_norm_parameters *p, const share *s, const memory *m) {
    unsigned first = set_of(p, s->first_channel), members = p->members.size;
    unsigned last = set_of(p, s->first_channel + s->tile_channels - 1);
    unsigned count = p->steps & CLF_NORM_STEP_STATISTICS ? last - first + 1 : 0;
    sums total = gather(p, s, m, p->set_teams, count, first * members, p->members,
                        s->image * p->parts, p->parts);
    if (THREAD < count)
        m->totals[THREAD] = total;
    BARRIER();
    return m->totals[smaller(set_of(p, own_channel(p, s)), last) - first];
}

/* Forward, `other` is the residual, and `first` and `second` are the running statistics. Backward
 * they are dy, dw and dbias, and in inference the running statistics come as `mean` and
 * `deviation`.
 */
KERNEL(CLF_NORM_THREADS, CLF_NORM_RESIDENT(CHANNELS_LAST, BACKWARD, PACK))
normalise(BUFFER(x), BUFFER(other), BUFFER(out), BUFFER(w), BUFFER(bias), BUFFER(mean),
          BUFFER(deviation), BUFFER(first), BUFFER(second), BUFFER(workspace),
          const clf_norm_parameters parameters) {
    SHARED sums exchange[OWN * CLF_NORM_THREADS / 2], totals[CLF_NORM_WIDEST_TILE(OWN)];
    SHARED line lines[CLF_NORM_THREADS];
    const clf_norm_parameters *p = &parameters;
    RELEASE_NEXT_KERNEL();
    memory m = {ADDRESS(x),
                ADDRESS(other),
                ADDRESS(out),
                ADDRESS(w),
                ADDRESS(bias),
                ADDRESS(mean),
                ADDRESS(deviation),
                BACKWARD ? ADDRESS(mean) : ADDRESS(first),
                BACKWARD ? ADDRESS(deviation) : ADDRESS(second),
                ADDRESS(first),
                ADDRESS(second),
                (GLOBAL sums *)ADDRESS(workspace),
                exchange,
                totals};
    share s = share_of(p);
    unsigned channel = own_channel(p, &s);
    bool has_channel = channel - s.first_channel < s.tile_channels;
    given g = {0, 0, 0, 0};
    AWAIT_INPUTS();
    if (has_channel && p->steps & ((BACKWARD ? CLF_NORM_STEP_SUM : 0) | CLF_NORM_STEP_APPLY))
        g = load_given(p, &s, &m, channel);
    if (BACKWARD) {
        if (p->steps & CLF_NORM_STEP_SUM)
            lines[THREAD] = given_line(p, g);
        BARRIER();
    }
    sum_tile(p, &s, &m, lines);
    if (p->steps == CLF_NORM_STEP_SUM && THREAD < s.tile_channels)
        m.partials[(clf_offset)(s.image * p->parts + s.part) * p->channels + s.first_channel +
                   THREAD] = totals[THREAD];
    gather_channels(p, &s, &m);
    sums set = gather_sets(p, &s, &m);
    bool applies = p->steps & CLF_NORM_STEP_APPLY;
    if (applies && has_channel) {
        int dtype = p->formula.parameter_dtype;
        line plain = given_line(p, g);
        line l = lines[THREAD] =
            final_line(p, plain, set, p->formula.has_weight ? value_of(g.weight, dtype) : 1,
                       value_of(g.bias, dtype));
        if (!BACKWARD && p->saves_tables && s.part == 0)
            save_statistics(p, &m, (clf_offset)s.image * p->channels + channel,
                            l.intercept - l.centre * l.of_x, l.of_x);
        unsigned number = channel;
        bool records = take(&number, p->members) == 0 && s.part == 0;
        if (records && !p->inference)
            record(p, &m, s.image, number, set, g);
        else if (records && !BACKWARD && p->saves_statistics)
            save_statistics(p, &m, number, plain.centre, plain.of_x);
    }
    BARRIER();
    if (!applies || !s.is_active || !p->has_output)
        return;
    line own[OWN];
    UNROLLED
    for (int j = 0; j < OWN; j++)
        own[j] = lines[line_of(p, &s, s.channel + j)];
    apply_share(p, &s, own, m.x, m.other, m.out);
}
