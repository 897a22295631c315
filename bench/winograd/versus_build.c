/* Times workloads in float32 under this build and under another, a layer at a time and in turn.
 *
 *     bench_versus_build [--device D] [--threads N] [--rounds N] [--raw-weights] [--nhwc] [--tf32]
 *                        [--training] [--tensors FOLDER] [--verbose] LIBRARY WORKLOAD...
 *
 * It prints a JSON object for each workload. With --tensors, each line of a workload is a layer of
 * its own, whose input and weights are the files N.x and N.w that activations.py writes. */
#include "../find/common.h"
#include "layer.h"
#include "workload/workload.h"

#include <getopt.h>
#include <string.h>

typedef struct contest {
    library ours, theirs;
    workload_overrides overrides;
    const char *tensors;
    bool packed, verbose;
    int rounds;
    double seconds[2], winograd_flops, repaired_flops;
} contest;

static void read_tensors(const contest *c, long index, values *v) {
    for (int i = IMAGE; i <= FILTER; i++) {
        char path[CLF_PATH_SIZE];
        snprintf(path, sizeof path, "%s/%ld.%c", c->tensors, index, "xw"[i]);
        FILE *file = fopen(path, "rb");
        if (!file || fread(v->of[i], sizeof(float), v->count[i], file) != v->count[i]) {
            fprintf(stderr, "error: %s is missing or short\n", path);
            exit(1);
        }
        fclose(file);
    }
}

static void add_layer(contest *c, const workload_problem *problem, long index) {
    values v = values_draw(&problem->conv);
    if (c->tensors)
        read_tensors(c, index, &v);
    layer ours = layer_open(&c->ours, &problem->conv, c->packed, &v);
    layer theirs = layer_open(&c->theirs, &problem->conv, c->packed, &v);
    layers_race(&ours, &theirs, &v, c->rounds);
    c->seconds[0] += ours.seconds * (double)problem->count;
    c->seconds[1] += theirs.seconds * (double)problem->count;
    double flops, share = layer_repaired_share(&ours);
    must(clf_conv_flops(&problem->conv, &flops));
    if (share >= 0) {
        c->winograd_flops += flops * (double)problem->count;
        c->repaired_flops += flops * (double)problem->count * share;
    }
    clf_plan_info info = {.size = sizeof info};
    must(clf_plan_get_info(ours.plan, &info));
    if (c->verbose)
        fprintf(stderr, "%-50s %9.3f ms %5.2fx  repaired %6.3f  %s %s\n", problem->text,
                ours.seconds * 1e3, theirs.seconds / ours.seconds, share, info.solver, info.config);
    layer_close(&ours);
    layer_close(&theirs);
    values_free(&v);
}

static void add_problems(contest *c, const char *argument, long index) {
    workload work = {.overrides = c->overrides};
    if (!workload_add(&work, argument))
        exit(1);
    for (size_t i = 0; i < work.count; i++)
        add_layer(c, &work.problems[i], index);
    workload_free(&work);
}

static void compare(contest c, const char *path) {
    FILE *lines = c.tensors ? fopen(path, "r") : NULL;
    char line[CLF_CONV_TEXT_SIZE];
    for (long index = 0; lines && fscanf(lines, "%1023s", line) == 1; index++)
        add_problems(&c, line, index);
    if (lines)
        fclose(lines);
    else
        add_problems(&c, path, 0);
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    printf(
        "{\"Workload\": \"%.*s%s%s%s%s\", \"Other, ms\": %.2f, \"This, ms\": %.2f, \"Speed\": %.3f",
        (int)strcspn(name, "."), name, c.overrides.layout == CLF_NHWC ? ", NHWC" : "",
        c.packed ? "" : ", raw weights", c.overrides.has_math ? ", tf32 math" : "",
        c.overrides.directions ? ", three directions" : "", c.seconds[1] * 1e3, c.seconds[0] * 1e3,
        c.seconds[1] / c.seconds[0]);
    if (c.winograd_flops > 0)
        printf(", \"Tiles repaired, %%\": %.2f", 100 * c.repaired_flops / c.winograd_flops);
    puts("}");
    fflush(stdout);
}

int main(int argc, char **argv) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'}, {"threads", required_argument, NULL, 't'},
        {"rounds", required_argument, NULL, 'r'}, {"raw-weights", no_argument, NULL, 'w'},
        {"nhwc", no_argument, NULL, 'l'},         {"tf32", no_argument, NULL, 'm'},
        {"training", no_argument, NULL, 'a'},     {"tensors", required_argument, NULL, 'f'},
        {"verbose", no_argument, NULL, 'v'},      {0}};
    contest c = {
        .overrides = {.has_dtype = true, .math = CLF_MATH_TF32}, .packed = true, .rounds = 5};
    const char *device = "cpu";
    int threads = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'd':
            device = optarg;
            break;
        case 't':
            threads = (int)strtol(optarg, NULL, 10);
            break;
        case 'r':
            c.rounds = (int)strtol(optarg, NULL, 10);
            break;
        case 'w':
            c.packed = false;
            break;
        case 'l':
            c.overrides.layout = CLF_NHWC;
            break;
        case 'm':
            c.overrides.has_math = true;
            break;
        case 'a':
            c.overrides.directions = TRAINING_DIRECTIONS;
            break;
        case 'f':
            c.tensors = optarg;
            break;
        case 'v':
            c.verbose = true;
            break;
        default:
            return 2;
        }
    }
    if (argc - optind < 2) {
        fputs("usage: bench_versus_build [OPTION...] LIBRARY WORKLOAD...\n", stderr);
        return 2;
    }
    c.ours = library_open(NULL, device, threads);
    c.theirs = library_open(argv[optind], device, threads);
    for (int i = optind + 1; i < argc; i++)
        compare(c, argv[i]);
    return 0;
}
