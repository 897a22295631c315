/* Cliffless beside oneDNN on the CPU. docs/benchmarks.md gives the method. */
#include "../row.h"
#include "modes.h"
#include "support.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench_cpu [OPTION...] [WORKLOAD or PROBLEM...]\n"
    "  --random N        N random problems, with the seeds from --seed S (default 1) upward\n"
    "  --sweeps          look for cliffs in batch, channels and size\n"
    "  --types           time fp16 and bf16 beside fp32, in place of oneDNN\n"
    "  --peak            time strict math beside the processor's peak, in place of oneDNN\n"
    "  --apart           time each problem alone; report the geometric mean, capped at 4\n"
    "  --direction D     fwd, bwd-data, bwd-weights or all (default: as each line says)\n"
    "  --layout L        nchw or nhwc (default: both)\n"
    "  --dtype T         fp32 (default), fp16 or bf16\n"
    "  --strict          Cliffless uses strict math\n"
    "  --raw-weights     Cliffless does not pack its weights\n"
    "  --threads N       for both libraries\n"
    "  --summary         leave out the line for each problem\n"
    "To keep a run short:\n"
    "  --rounds N        turns for each side (default 3)\n"
    "  --distinct        time a repeated line once, and count it as often as it appears\n"
    "  --most-gflop G    leave out larger problems\n"
    "  --unchecked       do not compare the results\n"
    "  --no-peer         leave out oneDNN\n";

typedef struct request {
    settings settings;
    int threads;
    long random_problems;
    bool sweeps, types, peak;
} request;

static int choose(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    die("'%s' is not a choice\n%s", word, usage);
}

static double positive(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value < 1e9))
        die("'%s' is not a positive number", text);
    return value;
}

static void read_value(request *r, int option, const char *value) {
    settings *s = &r->settings;
    if (option == 'd') {
        int direction =
            choose(value, (const char *[]){"fwd", "bwd-data", "bwd-weights", "all", NULL});
        s->overrides.directions = direction == 3 ? TRAINING_DIRECTIONS : DIRECTION_BIT(direction);
    } else if (option == 'l') {
        s->rules.sides &=
            ~(1U << (CLF_NHWC - choose(value, (const char *[]){"nchw", "nhwc", NULL})));
    } else if (option == 'y') {
        s->overrides.dtype =
            (clf_dtype)choose(value, (const char *[]){"fp32", "fp16", "bf16", NULL});
    } else if (option == 'r') {
        r->random_problems = (long)positive(value);
    } else if (option == 's') {
        s->seed = (long)positive(value);
    } else if (option == 't') {
        r->threads = (int)positive(value);
    } else if (option == 'n') {
        s->rules.rounds = (int)ceil(positive(value));
    } else {
        s->most_gflop = positive(value);
    }
}

static void read_options(int argc, char **argv, request *r) {
    static const struct option options[] = {
        {"direction", 1, NULL, 'd'}, {"layout", 1, NULL, 'l'},
        {"dtype", 1, NULL, 'y'},     {"random", 1, NULL, 'r'},
        {"seed", 1, NULL, 's'},      {"threads", 1, NULL, 't'},
        {"rounds", 1, NULL, 'n'},    {"most-gflop", 1, NULL, 'g'},
        {"sweeps", 0, NULL, 'W'},    {"apart", 0, NULL, 'A'},
        {"strict", 0, NULL, 'X'},    {"raw-weights", 0, NULL, 'R'},
        {"summary", 0, NULL, 'S'},   {"distinct", 0, NULL, 'D'},
        {"unchecked", 0, NULL, 'U'}, {"no-peer", 0, NULL, 'P'},
        {"help", 0, NULL, 'H'},      {"types", 0, NULL, 'T'},
        {"peak", 0, NULL, 'K'},      {0}};
    settings *s = &r->settings;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'H' || option == '?') {
            fputs(usage, option == 'H' ? stdout : stderr);
            exit(option == 'H' ? 0 : 2);
        }
        if (option >= 'a')
            read_value(r, option, optarg);
        r->sweeps |= option == 'W';
        r->types |= option == 'T';
        r->peak |= option == 'K';
        s->apart |= option == 'A';
        s->summary |= option == 'S';
        s->rules.raw_weights |= option == 'R';
        s->rules.distinct |= option == 'D';
        s->rules.unchecked |= option == 'U';
        s->rules.sides &= option == 'P' ? ~(1U << PEER) : ~0U;
        s->overrides.math = option == 'X' ? CLF_MATH_STRICT : s->overrides.math;
    }
    if (optind == argc && !r->sweeps && !r->random_problems)
        die("there is nothing to measure\n%s", usage);
}

int main(int argc, char **argv) {
    request r = {.settings = {.rules = {.sides = (1U << SIDES) - 1, .rounds = 3},
                              .overrides = {.has_dtype = true, .has_math = true},
                              .most_gflop = INFINITY,
                              .seed = 1}};
    settings *s = &r.settings;
    peer_bind_threads(argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    read_options(argc, argv, &r);
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu", .threads = r.threads};
    clf_device_info info = {.size = sizeof info};
    must(clf_device_open(&desc, &s->rules.device));
    must(clf_device_get_info(s->rules.device, &info));
    print_row("'versions': {'oneDNN': '%s'}, 'hardware': '%s (%s), %d threads'",
              peer_start(info.threads), info.model, info.architecture, info.threads);
    if (!s->summary)
        print_heading();
    bool right = true;
    for (int i = optind; i < argc; i++)
        right &= (r.types  ? compare_types
                  : r.peak ? compare_with_peak
                           : compare_workload)(s, argv[i]);
    if (r.random_problems)
        right &= compare_random_problems(s, r.random_problems);
    if (r.sweeps)
        right &= sweep_for_cliffs(s);
    clf_device_close(s->rules.device);
    return !right;
}
