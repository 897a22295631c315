/* Normalisation by its formula, in double precision, with the variance from a second pass. */
#include "base/arithmetic.h"
#include "reference/oracle.h"

enum { MOST_MEMOS = 1 << 16 };

/* The share of a mean's size that counts towards a result's magnitude. With docs/accuracy.md's
 * bound it lets a float32 mean be a few units in the last place off. */
#define MEAN_SHARE 0.01

/* Images, channels and pixels, each from its first up to its end. */
typedef struct box {
    int64_t first[3], end[3];
} box;

typedef struct place {
    int64_t n, c, pixel;
} place;

/* What the elements of one set share. */
typedef struct memo {
    int64_t set; /* plus 1 */
    double mean, variance;
    clf_expected g, gh; /* the backward pass's two means */
} memo;

static int64_t all_channels(const clf_norm_problem *p) { return p->groups * p->channels; }

static double data(const clf_oracle *o, clf_role role, place at) {
    const clf_norm_problem *p = &o->problem->norm;
    bool last = role == CLF_X ? p->x_channels_last : p->y_channels_last;
    int64_t channels = all_channels(p);
    return clf_reference_at(&o->tensor[role],
                            last ? (at.n * p->pixels + at.pixel) * channels + at.c
                                 : (at.n * channels + at.c) * p->pixels + at.pixel);
}

static double weight(const clf_oracle *o, int64_t c) {
    return o->problem->norm.weight ? clf_reference_at(&o->tensor[CLF_W], c) : 1;
}

static int64_t set_number(const clf_norm_problem *p, place at) {
    if (p->method == CLF_RMS_NORM)
        return at.n * p->pixels + at.pixel;
    return p->method == CLF_BATCH_NORM ? at.c : at.n * p->groups + at.c / p->channels;
}

static box channel_box(const clf_norm_problem *p, int64_t c) {
    return (box){{0, c, 0}, {p->batch, c + 1, p->pixels}};
}

static box set_box(const clf_norm_problem *p, place at) {
    int64_t c = at.c / p->channels * p->channels;
    if (p->method == CLF_RMS_NORM)
        return (box){{at.n, 0, at.pixel}, {at.n + 1, p->channels, at.pixel + 1}};
    if (p->method == CLF_BATCH_NORM)
        return channel_box(p, c);
    return (box){{at.n, c, 0}, {at.n + 1, c + p->channels, p->pixels}};
}

static double volume(box b) {
    return (double)((b.end[0] - b.first[0]) * (b.end[1] - b.first[1]) * (b.end[2] - b.first[2]));
}

static void add(clf_expected *sum, double term) {
    sum->value += term;
    sum->energy += term * term;
    sum->magnitude += __builtin_fabs(term);
}

typedef double term_at(const clf_oracle *o, place at, double centre);

static clf_expected sum_over(const clf_oracle *o, box b, term_at *term, double centre) {
    clf_expected sum = {0};
    for (int64_t n = b.first[0]; n < b.end[0]; n++)
        for (int64_t c = b.first[1]; c < b.end[1]; c++)
            for (int64_t pixel = b.first[2]; pixel < b.end[2]; pixel++)
                add(&sum, term(o, (place){n, c, pixel}, centre));
    return sum;
}

static clf_expected mean_over(const clf_oracle *o, box b, term_at *term, double centre) {
    clf_expected sum = sum_over(o, b, term, centre);
    return (clf_expected){.value = sum.value / volume(b), .magnitude = sum.magnitude / volume(b)};
}

static double inverse_deviation_of(const clf_oracle *o, double variance) {
    const clf_norm_problem *p = &o->problem->norm;
    if (p->epsilon_is_floor)
        return 1 / __builtin_sqrt(variance < p->epsilon ? p->epsilon : variance);
    return 1 / __builtin_sqrt(variance + p->epsilon);
}

/* These two are the statistics that the run is given. */
static double given_mean(const clf_oracle *o, place at) {
    const clf_norm_problem *p = &o->problem->norm;
    return clf_reference_at(&o->tensor[p->inference ? CLF_RUNNING_MEAN : CLF_MEAN],
                            set_number(p, at));
}

static double given_inverse_deviation(const clf_oracle *o, place at) {
    const clf_norm_problem *p = &o->problem->norm;
    if (p->inference)
        return inverse_deviation_of(o, clf_reference_at(&o->tensor[CLF_RUNNING_VARIANCE], at.c));
    return clf_reference_at(&o->tensor[CLF_INVERSE_DEVIATION], set_number(p, at));
}

static double deviation(const clf_oracle *o, place at, double centre) {
    return data(o, CLF_X, at) - centre;
}

static double squared_deviation(const clf_oracle *o, place at, double centre) {
    double d = deviation(o, at, centre);
    return d * d;
}

static double normalised(const clf_oracle *o, place at) {
    return deviation(o, at, given_mean(o, at)) * given_inverse_deviation(o, at);
}

static double dy(const clf_oracle *o, place at, double unused) {
    (void)unused;
    return data(o, CLF_Y, at);
}

static double dy_h(const clf_oracle *o, place at, double unused) {
    return dy(o, at, unused) * normalised(o, at);
}

static double g(const clf_oracle *o, place at, double unused) {
    return dy(o, at, unused) * weight(o, at.c);
}

static double g_h(const clf_oracle *o, place at, double unused) {
    return g(o, at, unused) * normalised(o, at);
}

static int64_t memo_count(const clf_norm_problem *p) {
    place last = {clf_max(p->batch - 1, 0), all_channels(p) - 1, p->pixels - 1};
    return clf_min(set_number(p, last) + 1, MOST_MEMOS);
}

static const memo *memo_for(clf_oracle *o, place at) {
    const clf_norm_problem *p = &o->problem->norm;
    int64_t set = set_number(p, at);
    memo *m = (memo *)o->memo + set % memo_count(p);
    if (m->set == set + 1)
        return m;
    m->set = set + 1;
    box b = set_box(p, at);
    if (o->problem->direction == CLF_FORWARD) {
        m->mean = p->method == CLF_RMS_NORM ? 0 : mean_over(o, b, deviation, 0).value;
        m->variance = mean_over(o, b, squared_deviation, m->mean).value;
    } else {
        m->g = mean_over(o, b, g, 0);
        m->gh = mean_over(o, b, g_h, 0);
    }
    return m;
}

/* The mean of equal values is exact. */
static clf_expected mean_of(const memo *m) {
    double size = __builtin_sqrt(m->variance) + MEAN_SHARE * __builtin_fabs(m->mean);
    return (clf_expected){
        .value = m->mean, .energy = m->variance, .magnitude = m->variance == 0 ? 0 : size};
}

static clf_expected forward(clf_oracle *o, place at) {
    const clf_norm_problem *p = &o->problem->norm;
    const clf_epilogue *epilogue = &o->problem->epilogue;
    clf_expected y = {0};
    if (p->inference) {
        add(&y, normalised(o, at) * weight(o, at.c));
    } else {
        const memo *m = memo_for(o, at);
        double scale = inverse_deviation_of(o, m->variance) * weight(o, at.c);
        add(&y, deviation(o, at, m->mean) * scale);
        if (p->method != CLF_RMS_NORM)
            y.magnitude += mean_of(m).magnitude * __builtin_fabs(scale);
    }
    if (epilogue->bias)
        add(&y, clf_reference_at(&o->tensor[CLF_BIAS], at.c));
    if (epilogue->residual)
        add(&y, data(o, CLF_RESIDUAL, at));
    y.value = clf_reference_activation(epilogue, y.value);
    return y;
}

static clf_expected table_entry(clf_oracle *o, clf_role role, place at) {
    const memo *m = memo_for(o, at);
    double scale = inverse_deviation_of(o, m->variance) * weight(o, at.c);
    clf_expected entry = {0};
    if (role == CLF_INVERSE_DEVIATION) {
        add(&entry, scale);
        return entry;
    }
    add(&entry, -m->mean * scale);
    entry.magnitude += mean_of(m).magnitude * __builtin_fabs(scale);
    entry.energy += m->variance * scale * scale;
    if (o->problem->epilogue.bias)
        add(&entry, clf_reference_at(&o->tensor[CLF_BIAS], at.c));
    return entry;
}

static clf_expected data_gradient(clf_oracle *o, place at) {
    double scale = given_inverse_deviation(o, at);
    clf_expected dx = {0};
    add(&dx, scale * g(o, at, 0));
    if (o->problem->norm.inference)
        return dx;
    const memo *m = memo_for(o, at);
    double h = normalised(o, at);
    dx.value -= scale * (m->g.value + h * m->gh.value);
    dx.magnitude += __builtin_fabs(scale) * (m->g.magnitude + __builtin_fabs(h) * m->gh.magnitude);
    return dx;
}

static clf_expected running(const clf_oracle *o, clf_role role, int64_t c, clf_expected batch) {
    clf_expected sum = {0};
    add(&sum, (1 - CLF_TRIAL_MOMENTUM) * clf_reference_at(&o->tensor[role], c));
    add(&sum, CLF_TRIAL_MOMENTUM * batch.value);
    sum.magnitude += CLF_TRIAL_MOMENTUM * batch.magnitude;
    return sum;
}

static clf_expected element(clf_oracle *o, clf_role role, const int64_t *index) {
    const clf_norm_problem *p = &o->problem->norm;
    place at = {index[0], index[1] * p->channels + index[2], index[CLF_DIMENSIONS - 1]};
    if (p->saves_tables)
        return table_entry(o, role, at);
    double count = volume(set_box(p, at));
    clf_expected single = {0};
    switch (role) {
    case CLF_Y:
        return forward(o, at);
    case CLF_DX:
        return data_gradient(o, at);
    case CLF_DW:
        return sum_over(o, channel_box(p, at.c), dy_h, 0);
    case CLF_DBIAS:
        return sum_over(o, channel_box(p, at.c), dy, 0);
    case CLF_MEAN:
        return p->inference ? (clf_expected){.value = given_mean(o, at)} : mean_of(memo_for(o, at));
    case CLF_INVERSE_DEVIATION:
        add(&single, p->inference ? given_inverse_deviation(o, at)
                                  : inverse_deviation_of(o, memo_for(o, at)->variance));
        return single;
    case CLF_RUNNING_MEAN:
        return running(o, role, at.c, mean_of(memo_for(o, at)));
    default:
        single.value = memo_for(o, at)->variance * count / (count - 1);
        return running(o, role, at.c, single);
    }
}

static double terms(const clf_problem *problem, clf_role role, int64_t samples) {
    const clf_norm_problem *p = &problem->norm;
    double channel = volume(channel_box(p, 0));
    if (role == CLF_DW || role == CLF_DBIAS)
        return channel;
    double all = channel * (double)all_channels(p);
    return p->inference ? 1 : clf_fmin(volume(set_box(p, (place){0})), all / (double)samples);
}

static clf_distribution distribution(const clf_problem *problem, clf_role role) {
    const clf_norm_problem *p = &problem->norm;
    if (clf_problem_tensor(problem, role).access == CLF_WRITTEN)
        return (clf_distribution){__builtin_nanf(""), 0};
    if (role == CLF_INVERSE_DEVIATION || role == CLF_RUNNING_VARIANCE || role == CLF_W)
        return (clf_distribution){1, 0.25F};
    if (role == CLF_MEAN || role == CLF_RUNNING_MEAN)
        return (clf_distribution){0.5F, 0.125F};
    /* So that the sums of dy stay within float16. */
    if (role == CLF_Y && volume(channel_box(p, 0)) > 1 << 16)
        return (clf_distribution){0, 0x1p-8F};
    return (clf_distribution){role == CLF_X ? 0.5F : 0, 1};
}

static size_t memo_bytes(const clf_problem *problem) {
    return (size_t)memo_count(&problem->norm) * sizeof(memo);
}

const clf_oracle_row clf_norm_oracle = {element, terms, distribution, memo_bytes};
