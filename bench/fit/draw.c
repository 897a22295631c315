#include "draw.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/random.h"
#include "core/describe.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* At the device's peak rates. */
#define LEAST_SECONDS 2e-6
#define MOST_SECONDS 3e-3
#define MOST_GPU_SECONDS 3e-4
#define MOST_BYTES 4e8

#define PICK(d, ...) pick(d, (const int[]){__VA_ARGS__}, CLF_COUNT(((const int[]){__VA_ARGS__})))

typedef struct drawing {
    clf_random random;
    bool for_gpu;
    char text[CLF_CONV_TEXT_SIZE];
} drawing;

static int between(drawing *d, int low, int high) {
    return (int)clf_random_between(&d->random, low, high);
}

static bool one_in(drawing *d, int odds) { return between(d, 1, odds) == 1; }

static int pick(drawing *d, const int *choices, size_t count) {
    return choices[between(d, 0, (int)count - 1)];
}

static int log_uniform(drawing *d, int low, int high) {
    return (int)lround(low * pow((double)high / low, between(d, 0, 1000) / 1000.0));
}

/* Mostly a small multiple of a power of two, as designers choose them. */
static int draw_width(drawing *d) {
    if (one_in(d, 8))
        return log_uniform(d, 4, 1200);
    if (one_in(d, 5)) /* scaled from another model's, and rounded */
        return 8 * log_uniform(d, 1, 256);
    int multiple = PICK(d, 4, 4, 4, 5, 6, 6, 7);
    return multiple << between(d, 2, 8);
}

/* Each call draws at most one number, since C leaves the order of arguments open. */
CLF_PRINTF(2, 3) static void say(drawing *d, const char *format, ...) {
    size_t used = strlen(d->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(d->text + used, sizeof d->text - used, format, arguments);
    va_end(arguments);
}

static void say_one_of(drawing *d, const char *const *words, size_t count) {
    say(d, "%s", words[between(d, 0, (int)count - 1)]);
}

#define SAY_ONE_OF(d, ...)                                                                         \
    say_one_of(d, (const char *[]){__VA_ARGS__}, CLF_COUNT(((const char *[]){__VA_ARGS__})))

static void draw_input(drawing *d, int rank) {
    say(d, "n%d,", one_in(d, 3) ? 1 : log_uniform(d, 1, d->for_gpu ? 256 : 32));
    if (rank == 3)
        say(d, "%dx", log_uniform(d, 2, 32));
    int side = rank == 1 ? log_uniform(d, 50, 50000) : log_uniform(d, 5, d->for_gpu ? 1024 : 320);
    if (side > 16 && one_in(d, 2)) /* to be halved again and again */
        side = (int)clf_round_up(side, side > 64 ? 32 : 8);
    if (rank > 1)
        say(d, "%dx", one_in(d, 3) ? side * 3 / 4 : side);
    say(d, "%d", side);
    SAY_ONE_OF(d, ",nchw", ",nhwc");
    if (d->for_gpu)
        SAY_ONE_OF(d, ",fp32", ",fp32", ",fp16", ",fp16", ",bf16");
    else
        SAY_ONE_OF(d, ",fp32", ",fp32", ",fp32", ",fp32", ",fp32", ",fp32", ",fp16", ",bf16");
}

/* Returns the filter's size. */
static int draw_channels(drawing *d, int rank) {
    int width = draw_width(d);
    int other = one_in(d, 2) ? width : draw_width(d);
    int few = PICK(d, 1, 2, 3, 3, 4, 8);
    int members = PICK(d, 2, 4, 8, 16, 32);
    int groups = (int)clf_max(width / members, 2);
    switch (between(d, 0, 9)) {
    case 0: /* a stem */
        say(d, ",c%d,k%d", few, width);
        return PICK(d, 3, 3, 4, 5, 7);
    case 1: /* a head */
        say(d, ",c%d,k%d", width, few);
        return PICK(d, 1, 3, 3, 7);
    case 2:
    case 3:
        say(d, ",c%d,k%d,g%d", width, width, width);
        return rank == 1 ? PICK(d, 3, 4, 7, 15, 31) : PICK(d, 3, 3, 5, 7);
    case 4:
        say(d, ",c%d,k%d,g%d", groups * members, groups * members, groups);
        return 3;
    default:
        say(d, ",c%d,k%d", width, other);
        return rank == 1 ? PICK(d, 1, 3, 5, 7, 11) : PICK(d, 1, 1, 1, 2, 3, 3, 3, 3, 5);
    }
}

static void draw_layer(drawing *d, int rank) {
    draw_input(d, rank);
    int filter = draw_channels(d, rank);
    int stride = (int)clf_min(PICK(d, 1, 1, 1, 1, 1, 2, 2, 4), filter + 1);
    if (rank == 1 && filter > 1 && one_in(d, 4)) { /* as in audio codecs */
        stride = PICK(d, 2, 4, 5, 8);
        filter = 2 * stride;
    }
    int dilation = stride == 1 && one_in(d, 8) ? between(d, 2, 6) : 1;
    int pad = one_in(d, 8) ? 0 : (filter - 1) / 2 * dilation;
    say(d, ",f%d,s%d,d%d,p%d", filter, stride, dilation, pad);
    if (stride > 1 && one_in(d, 4))
        say(d, ",transposed");
    if (d->for_gpu && strstr(d->text, "fp32") && one_in(d, 2))
        say(d, ",tf32");
}

static void draw_fused(drawing *d, int rank) {
    draw_layer(d, rank);
    SAY_ONE_OF(d, ",scale,shift,pre-silu", ",scale,shift,pre-silu,replicate",
               ",scale,shift,pre-relu", ",pre-leaky=0.1", ",pre-snake", ",reflect");
    SAY_ONE_OF(d, ",bias", ",bias,residual");
    SAY_ONE_OF(d, "", "", "", ",stats=8", ",stats=32");
}

static void draw_convolution(drawing *d, int rank) {
    draw_layer(d, rank);
    SAY_ONE_OF(d, "", ",bias", ",bias,relu", ",bias,residual,silu", ",bwd-data", ",bwd-data",
               ",bwd-weights", ",bwd-weights");
}

static void draw_norm(drawing *d, int rank) {
    int groups = PICK(d, 1, 8, 32, 32);
    int channels = (int)clf_round_up(draw_width(d), groups);
    if (one_in(d, 3))
        say(d, "groupnorm,g%d,", groups);
    else
        SAY_ONE_OF(d, "batchnorm,", "batchnorm,inference,", "instancenorm,", "rmsnorm,");
    draw_input(d, rank);
    say(d, ",c%d,weight", channels);
    SAY_ONE_OF(d, "", ",bias", ",bias,silu", ",bias,residual,relu", ",bwd,dx,dw,dbias");
}

static void draw_resampling(drawing *d, int rank) {
    SAY_ONE_OF(d, "nearest,scale=2,", "nearest,scale=2,bwd,", "maxpool,f2,", "maxpool,f3,s2,p1,",
               "maxpool,f3,s2,p1,bwd,", "pad,p1,", "pad-reflect,p2,");
    draw_input(d, rank);
    say(d, ",c%d", draw_width(d));
}

static bool have_one_shape(const clf_problem *a, const clf_problem *b) {
    return a->kind == CLF_KIND_CONV && a->batch == b->batch && a->groups == b->groups &&
           a->in_channels == b->in_channels && a->out_channels == b->out_channels &&
           !memcmp(a->in, b->in, sizeof a->in) && !memcmp(a->filter, b->filter, sizeof a->filter) &&
           !memcmp(a->stride, b->stride, sizeof a->stride);
}

static bool is_wanted(const clf_device *device, const workload *benchmarks, const clf_problem *p) {
    bool has_matrix_units = device->matrix_flops > 0 && p->dtype != CLF_FLOAT32;
    double bytes = clf_problem_bytes(p);
    double seconds =
        fmax(clf_problem_flops(p) / (has_matrix_units ? device->matrix_flops : device->peak_flops),
             bytes / device->bytes_per_second);
    double most = device->solvers == clf_gpu_solvers ? MOST_GPU_SECONDS : MOST_SECONDS;
    if (seconds < LEAST_SECONDS || seconds > most || bytes > MOST_BYTES)
        return false;
    for (size_t i = 0; i < benchmarks->count; i++) {
        clf_problem other;
        if (clf_problem_from_conv(&benchmarks->problems[i].conv, &other) == CLF_OK &&
            have_one_shape(p, &other))
            return false;
    }
    return true;
}

void draw_sample(const clf_device *device, uint64_t seed, const workload *benchmarks, sample *s) {
    drawing d = {{seed}, .for_gpu = device->solvers == clf_gpu_solvers};
    static void (*const others[])(drawing *, int) = {draw_norm, draw_resampling, draw_fused};
    size_t kind = (size_t)between(&d, 0, 12);
    do {
        d.text[0] = '\0';
        int rank = PICK(&d, 1, 2, 2, 2, 2, 2, 2, 3);
        (kind < CLF_COUNT(others) ? others[kind] : draw_convolution)(&d, rank);
    } while (sample_pose(s, d.text, one_in(&d, 3)) != CLF_OK ||
             !is_wanted(device, benchmarks, &s->problem));
}
