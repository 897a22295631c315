/* Holds every solver of one device to the reference, on seeded random problems or on given ones.
 *
 *     conformance [--device D] [--threads N] [--cases N] [--seed N] [--work MULTIPLY_ADDS]
 *                 [--solver NAME] [--configs N] [--with TEXT] [--verbose 1] [--repeats N]
 *                 [PROBLEM...]
 *
 * Case i uses seed + i, so a failure names the seed that repeats it with --cases 1. A given
 * problem is repeated likewise, on other data each time. --with tries raw weights alone, on the
 * candidates whose configuration holds the text. */
#include "core/describe.h"
#include "draw.h"
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SKIPPED = 77, MOST_SOLVERS = 64, MOST_REPORTS = 25 };

typedef struct suite {
    clf_device *device;
    const char *only_solver, *only_with;
    long cases, repeats, seed;
    long configs; /* configs: how many of a solver's candidates each case tries */
    double work;
    bool verbose;
    long passed, failed, runs[MOST_SOLVERS];
} suite;

static void report(suite *s, const char *title, const char *wrong) {
    if (!wrong)
        s->passed++;
    else if (s->failed++ < MOST_REPORTS)
        printf("FAILED %s: %s\n", title, wrong);
}

static void keep_those_with(const char *text, clf_candidates *list) {
    int kept = 0;
    for (int i = 0; i < list->count; i++) {
        char config[128];
        clf_format_config(&list->item[i], config, sizeof config);
        if (strstr(config, text))
            list->item[kept++] = list->item[i];
    }
    list->count = kept;
}

/* The best estimate, which users get, and a random few of the others. */
static void try_solver(suite *s, int index, fixture *f, const clf_problem *problem,
                       const char *title, clf_random *random) {
    static clf_candidates list;
    const clf_solver *solver = s->device->solvers[index];
    clf_clear_candidates(&list, SIZE_MAX);
    clf_ask_solver(solver, s->device, problem, &list);
    if (s->only_with)
        keep_those_with(s->only_with, &list);
    for (int i = 0; i < list.count && i < s->configs; i++) {
        int64_t pick = i == 0 ? 0 : clf_random_between(random, i, list.count - 1);
        clf_candidate candidate = list.item[pick];
        list.item[pick] = list.item[i];
        char config[128];
        char whole[2 * CLF_CONV_TEXT_SIZE];
        clf_format_config(&candidate, config, sizeof config);
        snprintf(whole, sizeof whole, "%s, %s weights, %s %s", title,
                 problem->packed ? "packed" : "raw", solver->name, config);
        if (s->verbose)
            puts(whole);
        report(s, whole, fixture_verify(f, problem, &candidate));
        s->runs[index]++;
    }
}

static void require_solver_without_workspace(suite *s, const clf_problem *problem,
                                             const char *title) {
    static clf_candidates list;
    clf_list_candidates(s->device, problem, 0, &list);
    report(s, title, list.count ? NULL : "no solver takes it without workspace");
}

static void run_case(suite *s, const clf_conv_desc *conv, long seed, clf_random *random) {
    clf_problem problem;
    char text[CLF_CONV_TEXT_SIZE];
    char title[CLF_CONV_TEXT_SIZE + 64];
    must(clf_problem_from_conv(conv, &problem));
    must(clf_conv_format(conv, text, sizeof text));
    int64_t kind = clf_random_between(random, -2, DATA_KINDS - 1);
    fixture f = fixture_create(s->device, &problem, kind < 0 ? NORMAL_DATA : kind, random);
    snprintf(title, sizeof title, "seed %ld, %s, %s", seed, text, data_kind_names[f.kind]);
    problem.packed =
        clf_written_role(&problem) != CLF_W && !s->only_with && clf_random_between(random, 0, 1);
    if (!s->only_solver)
        require_solver_without_workspace(s, &problem, title);
    for (int i = 0; s->device->solvers[i]; i++)
        if (!s->only_solver || strcmp(s->only_solver, s->device->solvers[i]->name) == 0)
            try_solver(s, i, &f, &problem, title, random);
    fixture_destroy(&f);
}

static void run_cases(suite *s, const char *given) {
    for (long seed = s->seed; seed < s->seed + (given ? s->repeats : s->cases); seed++) {
        clf_random random = {(uint64_t)seed << 20};
        clf_conv_desc conv = {.size = sizeof conv};
        if (given)
            must(clf_conv_parse(given, &conv));
        else
            conv = draw_conv(&random, s->work);
        run_case(s, &conv, seed, &random);
    }
}

/* Returns the index of the first problem. */
static int read_options(int argc, char **argv, suite *s, clf_device_desc *device) {
    int i = 1;
    for (; i + 1 < argc && strncmp(argv[i], "--", 2) == 0; i += 2) {
        const char *name = argv[i] + 2;
        double number = strtod(argv[i + 1], NULL);
        if (!strcmp(name, "device"))
            device->name = argv[i + 1];
        else if (!strcmp(name, "solver"))
            s->only_solver = argv[i + 1];
        else if (!strcmp(name, "with"))
            s->only_with = argv[i + 1];
        else if (!strcmp(name, "threads"))
            device->threads = (int32_t)number;
        else if (!strcmp(name, "cases"))
            s->cases = (long)number;
        else if (!strcmp(name, "repeats"))
            s->repeats = (long)number;
        else if (!strcmp(name, "seed"))
            s->seed = (long)number;
        else if (!strcmp(name, "configs"))
            s->configs = (long)number;
        else if (!strcmp(name, "work"))
            s->work = number;
        else if (!strcmp(name, "verbose"))
            s->verbose = number != 0;
        else
            break;
    }
    return i;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    suite s = {.cases = 400, .repeats = 1, .seed = 1, .configs = 3, .work = 4e6};
    clf_device_desc desc = {.size = sizeof desc, .name = "cpu"};
    int first_problem = read_options(argc, argv, &s, &desc);
    clf_status status = clf_device_open(&desc, &s.device);
    if (status == CLF_UNAVAILABLE) {
        printf("skipped: %s\n", clf_last_error());
        return SKIPPED;
    }
    must(status);
    printf("%s: %s, %s\n", s.device->name, s.device->model, s.device->architecture);
    for (int i = first_problem; i < argc; i++)
        run_cases(&s, argv[i]);
    if (first_problem == argc)
        run_cases(&s, NULL);
    for (int i = 0; s.device->solvers[i]; i++)
        printf("  %-24s %ld runs\n", s.device->solvers[i]->name, s.runs[i]);
    printf("%ld passed, %ld failed\n", s.passed, s.failed);
    clf_device_close(s.device);
    return s.failed > 0 || s.passed == 0;
}
