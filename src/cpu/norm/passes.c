/* The passes of group and batch norm over one piece, and the statistics between them. */
#include "base/arithmetic.h"
#include "core/dtype.h"
#include "cpu/norm/norm.h"

typedef struct piece {
    int64_t layer, part;
    int64_t group, groups;
    int64_t set; /* the first group's place in the statistics */
    int64_t position, positions;
} piece;

static piece piece_of(const clf_norm_work *w, int64_t number) {
    const clf_norm_cut *cut = w->cut;
    int64_t groups = w->problem->norm.groups;
    int64_t slice = number / cut->across;
    piece p = {.layer = slice / cut->parts,
               .part = slice % cut->parts,
               .group = number % cut->across * cut->groups};
    p.groups = clf_min(cut->groups, groups - p.group);
    p.set = p.layer * groups + p.group;
    p.position = p.layer * cut->layer_positions + p.part * cut->part_positions;
    p.positions = clf_min(cut->part_positions, cut->layer_positions - p.part * cut->part_positions);
    return p;
}

/* The piece's channels from `done` on, as many as have room for their terms. */
static clf_norm_box box_of(const clf_norm_problem *n, const piece *p, int64_t done) {
    return (clf_norm_box){p->group * n->channels + done,
                          clf_min(p->groups * n->channels - done, CLF_NORM_SPAN), p->position,
                          p->positions};
}

/* Gives each channel of such a box its group's value. */
static void spread(const clf_norm_problem *n, int64_t done, int64_t count, const float *of_groups,
                   float *of_channels) {
    if (n->channels == 1) {
        memcpy(of_channels, of_groups + done, (size_t)count * sizeof(float));
        return;
    }
    int64_t i = 0;
    for (int64_t group = done / n->channels; i < count; group++)
        for (int64_t end = clf_min(count, (group + 1) * n->channels - done); i < end; i++)
            of_channels[i] = of_groups[group];
}

static bool is_forward(const clf_norm_work *w) { return w->problem->direction == CLF_FORWARD; }

static double set_size(const clf_norm_work *w) {
    return (double)(w->cut->layer_positions * w->problem->norm.channels);
}

static void load_statistics(const clf_norm_work *w, clf_norm_scratch *s, const piece *p) {
    const clf_norm_problem *n = &w->problem->norm;
    float *inverse = s->inverse_deviation;
    clf_norm_load(w, n->inference ? CLF_RUNNING_MEAN : CLF_MEAN, p->set, p->groups, 0, s->mean);
    clf_norm_load(w, n->inference ? CLF_RUNNING_VARIANCE : CLF_INVERSE_DEVIATION, p->set, p->groups,
                  0, inverse);
    for (int64_t i = 0; n->inference && i < p->groups; i++)
        inverse[i] = 1 / __builtin_sqrtf(inverse[i] + n->epsilon);
}

/* Sums about a value of the set are exactly 0 for equal values. */
static void centre_on_first_values(const clf_norm_work *w, clf_norm_scratch *s, const piece *p) {
    const clf_norm_problem *n = &w->problem->norm;
    int64_t first =
        clf_norm_offset(n, CLF_X, p->group * n->channels, p->layer * w->cut->layer_positions);
    int64_t step = n->channels * (n->x_channels_last ? 1 : n->pixels);
    for (int64_t i = 0; i < p->groups; i++)
        s->mean[i] = clf_load(w->problem->dtype, w->tensor[CLF_X], first + i * step);
}

static void keep_gradients(const clf_norm_work *w, clf_norm_scratch *s, const piece *p,
                           int64_t done) {
    const clf_norm_problem *n = &w->problem->norm;
    clf_norm_box box = box_of(n, p, done);
    int64_t slice = p->layer * w->cut->parts + p->part;
    clf_norm_gradients *to = w->gradients + slice * n->groups * n->channels + box.channel;
    clf_norm_terms *t = &s->terms;
    spread(n, done, box.channels, s->inverse_deviation, t->scale);
    for (int64_t i = 0; i < box.channels; i++)
        to[i] = (clf_norm_gradients){t->product[i] * t->scale[i], t->sum[i]};
}

/* The backward pass weights each channel's sums. */
static void add_to_groups(const clf_norm_work *w, clf_norm_scratch *s, clf_norm_box box,
                          int64_t done) {
    int64_t channels = w->problem->norm.channels;
    clf_norm_terms *t = &s->terms;
    if (!is_forward(w))
        clf_norm_load(w, CLF_W, box.channel, box.channels, 1, t->scale);
    int64_t i = 0;
    for (int64_t group = done / channels; i < box.channels; group++) {
        for (int64_t end = clf_min(box.channels, (group + 1) * channels - done); i < end; i++) {
            double weight = is_forward(w) ? 1 : t->scale[i];
            s->sums[group].sum += weight * t->sum[i];
            s->sums[group].product += weight * t->product[i];
        }
    }
}

static void sum_piece(const clf_norm_work *w, clf_norm_scratch *s, const piece *p) {
    const clf_norm_problem *n = &w->problem->norm;
    if (is_forward(w))
        centre_on_first_values(w, s, p);
    else
        load_statistics(w, s, p);
    for (int64_t i = 0; i < p->groups; i++)
        s->sums[i] = (clf_norm_sums){s->mean[i], 0, 0};
    for (int64_t done = 0; done < p->groups * n->channels; done += CLF_NORM_SPAN) {
        clf_norm_box box = box_of(n, p, done);
        spread(n, done, box.channels, s->mean, s->terms.centre);
        clf_norm_clear_sums(&s->terms, box.channels);
        clf_norm_run_box(w, s, box,
                         (clf_norm_roles){CLF_X, is_forward(w) ? CLF_ROLES : CLF_Y, CLF_ROLES});
        if (clf_norm_has_gradients(n))
            keep_gradients(w, s, p, done);
        add_to_groups(w, s, box, done);
    }
}

static void update_running(const clf_norm_work *w, clf_role role, int64_t channel, double value) {
    clf_dtype dtype = w->problem->norm.parameter_dtype;
    double old = clf_load(dtype, w->tensor[role], channel);
    clf_store(dtype, w->tensor[role], channel,
              (float)((1 - w->momentum) * old + w->momentum * value));
}

static void derive_statistics(const clf_norm_work *w, clf_norm_scratch *s, const piece *p) {
    const clf_norm_problem *n = &w->problem->norm;
    double size = set_size(w);
    double share = 1 / size;
    for (int64_t i = 0; i < p->groups; i++) {
        double offset = s->sums[i].sum * share;
        double variance = s->sums[i].product * share - offset * offset;
        variance = variance < 0 ? 0 : variance;
        s->mean[i] = (float)(s->sums[i].centre + offset);
        s->inverse_deviation[i] = (float)(1 / __builtin_sqrt(variance + n->epsilon));
        if (n->updates_running && p->part == 0) {
            update_running(w, CLF_RUNNING_MEAN, p->set + i, s->sums[i].centre + offset);
            update_running(w, CLF_RUNNING_VARIANCE, p->set + i, variance * size / (size - 1));
        }
    }
}

static void save_statistics(const clf_norm_work *w, const clf_norm_scratch *s, const piece *p) {
    clf_dtype dtype = w->problem->norm.statistics_dtype;
    for (int64_t i = 0; i < p->groups; i++) {
        clf_store(dtype, w->tensor[CLF_MEAN], p->set + i, s->mean[i]);
        clf_store(dtype, w->tensor[CLF_INVERSE_DEVIATION], p->set + i, s->inverse_deviation[i]);
    }
}

/* `to` becomes w times the inverse deviation. */
static void set_scale(const clf_norm_work *w, clf_norm_scratch *s, clf_norm_box box, int64_t done,
                      float *to) {
    float *inverse = s->terms.factor;
    spread(&w->problem->norm, done, box.channels, s->inverse_deviation, inverse);
    clf_norm_load(w, CLF_W, box.channel, box.channels, 1, to);
    for (int64_t i = 0; i < box.channels; i++)
        to[i] *= inverse[i];
}

/* Also for dx in inference, which is dy scaled. */
static clf_norm_roles set_forward_terms(const clf_norm_work *w, clf_norm_scratch *s,
                                        clf_norm_box box, int64_t done) {
    clf_norm_terms *t = &s->terms;
    set_scale(w, s, box, done, t->scale);
    clf_norm_load(w, CLF_BIAS, box.channel, box.channels, 0, t->shift);
    for (int64_t i = 0; i < box.channels; i++)
        t->other_scale[i] = 1;
    if (!is_forward(w)) {
        memset(t->centre, 0, (size_t)box.channels * sizeof(float));
        return (clf_norm_roles){CLF_Y, CLF_ROLES, CLF_DX};
    }
    spread(&w->problem->norm, done, box.channels, s->mean, t->centre);
    return (clf_norm_roles){CLF_X, w->problem->epilogue.residual ? CLF_RESIDUAL : CLF_ROLES, CLF_Y};
}

/* With r for the inverse deviation: dx = dy w r - (x - mean) r^3 E[g (x - mean)] - r E[g]. */
static clf_norm_roles set_backward_terms(const clf_norm_work *w, clf_norm_scratch *s,
                                         clf_norm_box box, int64_t done) {
    const clf_norm_problem *n = &w->problem->norm;
    clf_norm_terms *t = &s->terms;
    double share = 1 / set_size(w);
    set_scale(w, s, box, done, t->other_scale);
    spread(n, done, box.channels, s->mean, t->centre);
    int64_t i = 0;
    for (int64_t group = done / n->channels; i < box.channels; group++) {
        double r = s->inverse_deviation[group];
        for (int64_t end = clf_min(box.channels, (group + 1) * n->channels - done); i < end; i++) {
            t->scale[i] = (float)(-r * r * r * share * s->sums[group].product);
            t->shift[i] = (float)(-r * share * s->sums[group].sum);
        }
    }
    return (clf_norm_roles){CLF_X, CLF_Y, CLF_DX};
}

static void save_tables(const clf_norm_work *w, const clf_norm_terms *t, clf_norm_box box,
                        int64_t image) {
    const clf_norm_problem *n = &w->problem->norm;
    int64_t first = image * n->groups * n->channels + box.channel;
    for (int64_t i = 0; i < box.channels; i++) {
        clf_store(n->statistics_dtype, w->tensor[CLF_INVERSE_DEVIATION], first + i, t->scale[i]);
        clf_store(n->statistics_dtype, w->tensor[CLF_MEAN], first + i,
                  (float)(t->shift[i] - (double)t->centre[i] * t->scale[i]));
    }
}

static void apply_piece(const clf_norm_work *w, clf_norm_scratch *s, const piece *p) {
    const clf_norm_problem *n = &w->problem->norm;
    if (is_forward(w) && !n->inference)
        derive_statistics(w, s, p);
    else
        load_statistics(w, s, p);
    if (n->saves_statistics && p->part == 0)
        save_statistics(w, s, p);
    if (n->has_no_output && (!n->saves_tables || p->part > 0))
        return;
    for (int64_t done = 0; done < p->groups * n->channels; done += CLF_NORM_SPAN) {
        clf_norm_box box = box_of(n, p, done);
        clf_norm_roles roles = is_forward(w) || n->inference ? set_forward_terms(w, s, box, done)
                                                             : set_backward_terms(w, s, box, done);
        if (n->saves_tables) {
            save_tables(w, &s->terms, box, p->layer);
            continue;
        }
        clf_norm_seal_terms(&s->terms, box.channels);
        clf_norm_run_box(w, s, box, roles);
    }
}

static clf_norm_sums *sums_of_part(const clf_norm_work *w, const piece *p, int64_t part) {
    return w->sums + (p->layer * w->cut->parts + part) * w->problem->norm.groups + p->group;
}

void clf_norm_first_pass(const clf_norm_work *w, clf_norm_scratch *s, int64_t number) {
    piece p = piece_of(w, number);
    sum_piece(w, s, &p);
    memcpy(sums_of_part(w, &p, p.part), s->sums, (size_t)p.groups * sizeof *s->sums);
}

/* Each part adds up all its block's sums, in one order, which spares the threads a third meeting.
 */
void clf_norm_second_pass(const clf_norm_work *w, clf_norm_scratch *s, int64_t number) {
    piece p = piece_of(w, number);
    memcpy(s->sums, sums_of_part(w, &p, 0), (size_t)p.groups * sizeof *s->sums);
    for (int64_t part = 1; part < w->cut->parts; part++) {
        const clf_norm_sums *more = sums_of_part(w, &p, part);
        for (int64_t i = 0; i < p.groups; i++) {
            s->sums[i].sum += more[i].sum;
            s->sums[i].product += more[i].product;
        }
    }
    apply_piece(w, s, &p);
}

void clf_norm_both_passes(const clf_norm_work *w, clf_norm_scratch *s, int64_t number) {
    const clf_norm_problem *n = &w->problem->norm;
    piece p = piece_of(w, number);
    if (clf_norm_sums_sets(w->problem) || clf_norm_has_gradients(n))
        sum_piece(w, s, &p);
    if (is_forward(w) || n->dx)
        apply_piece(w, s, &p);
}

void clf_norm_write_gradients(const clf_norm_work *w, int64_t first, int64_t end) {
    const clf_norm_problem *n = &w->problem->norm;
    int64_t slices = w->cut->pieces / w->cut->across;
    for (int64_t channel = first; channel < end; channel++) {
        clf_norm_gradients total = {0, 0};
        for (int64_t slice = 0; slice < slices; slice++) {
            total.dw += w->gradients[slice * n->groups * n->channels + channel].dw;
            total.dbias += w->gradients[slice * n->groups * n->channels + channel].dbias;
        }
        if (n->dw)
            clf_store(n->parameter_dtype, w->tensor[CLF_DW], channel, (float)total.dw);
        if (n->dbias)
            clf_store(n->parameter_dtype, w->tensor[CLF_DBIAS], channel, (float)total.dbias);
    }
}
