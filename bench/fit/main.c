/* Measures and refits the constants of the estimates: see docs/costs.md. */
#include "base/clock.h"
#include "base/error.h"
#include "draw.h"
#include "fit.h"
#include "measure.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: fit_costs measure [--device D] [--threads N] [--problems N] [--seconds S] [--seed N]\n"
    "                         [--solvers LIST] [--each N] [--with TEXT]\n"
    "                         TIMINGS [WORKLOAD_TO_AVOID...]\n"
    "       fit_costs fit [--pull P] [--only TEXT] [--write SOURCE_FOLDER] TIMINGS\n";

enum { FEWEST_HELD_OUT = 20, MOST_DRAWS_IN_VAIN = 10000 };

typedef struct settings {
    const char *device, *only, *source, *solvers, *with;
    double threads, problems, seconds, seed, each, pull;
} settings;

static clf_status write_timings(const settings *s, clf_device *device, const workload *benchmarks,
                                FILE *file) {
    machine m = machine_of(device);
    machine_write(&m, file);
    double start = clf_now();
    long done = 0;
    for (uint64_t draws = 0, in_vain = 0;
         (double)done < s->problems && clf_now() - start < s->seconds; draws++) {
        sample drawn;
        draw_sample(device, (uint64_t)s->seed << 32 | draws, benchmarks, &drawn);
        drawn.problem.solvers = s->solvers;
        if (strstr(drawn.text, s->with))
            list_contenders(device, (int)s->each, &drawn);
        in_vain = drawn.count ? 0 : in_vain + 1;
        if (in_vain == MOST_DRAWS_IN_VAIN)
            return clf_fail(CLF_INVALID_ARGUMENT, "--with and --solvers leave nothing to time");
        if (in_vain)
            continue;
        done++;
        clf_status status = time_contenders(device, &drawn);
        if (status != CLF_OK) {
            fprintf(stderr, "On %s:\n", drawn.text);
            return status;
        }
        sample_write(&drawn, file);
        fflush(file); /* an interrupted run keeps what it has measured */
    }
    printf("Timed %ld problems on %s in %.0f s\n", done, device->model, clf_now() - start);
    return CLF_OK;
}

static clf_status save_timings(const settings *s, clf_device *device, const workload *benchmarks,
                               const char *path) {
    FILE *file = fopen(path, "wx");
    if (!file)
        return clf_fail(CLF_IO_ERROR, "cannot create %s: %s", path, strerror(errno));
    clf_status status = write_timings(s, device, benchmarks, file);
    bool has_failed = ferror(file);
    if (fclose(file) != 0 || has_failed)
        return clf_fail(CLF_IO_ERROR, "cannot write %s: %s", path, strerror(errno));
    return status;
}

static clf_status measure(const settings *s, const char *path, char **avoided) {
    workload benchmarks = {0};
    clf_status status = CLF_OK;
    for (; *avoided && status == CLF_OK; avoided++)
        if (!workload_add(&benchmarks, *avoided))
            status = clf_fail(CLF_INVALID_ARGUMENT, "cannot read all of %s", *avoided);
    clf_device_desc desc = {.size = sizeof desc, .name = s->device, .threads = (int32_t)s->threads};
    clf_device *device = NULL;
    if (status == CLF_OK)
        status = clf_device_open(&desc, &device);
    if (status == CLF_OK)
        status = save_timings(s, device, &benchmarks, path);
    clf_device_close(device);
    workload_free(&benchmarks);
    return status;
}

static void print_changes(const trial *t) {
    for (const trial_table *table = t->tables; table < t->tables + t->table_count; table++) {
        printf("%s\n", table->table->file);
        for (int i = 0; i < table->table->count; i++) {
            const clf_cost *row = &table->table->rows[i];
            if (table->values[i] != row->value)
                printf("    %-28s %10g -> %-10g %s\n", row->name, row->value, table->values[i],
                       row->unit);
        }
    }
}

static void print_score(const char *title, score s) {
    printf("%-18s %8ld %8ld %6.1f%% %6.1f%% %12.0f%% %6.2f\n", title, s.problems, s.timings,
           100 * s.error, 100 * s.regret, 100 * s.worst_regret, s.speed);
}

static clf_status refit(const settings *s, timings *t) {
    static trial values;
    trial_begin(&values, &t->device.device);
    if (t->stale)
        printf("%ld timings are of other solvers or versions, and are left out\n", t->stale);
    score fitted = score_estimates(t, false);
    score before = score_estimates(t, true);
    CLF_TRY(fit_costs(t, &values, s->pull, s->only));
    score after = score_estimates(t, true);
    print_changes(&values);
    printf("\n%s, %s, %d threads\n", t->device.device.model, t->device.device.architecture,
           t->device.device.threads);
    puts("                   problems  timings   error  regret  worst regret  speed");
    print_score("Fitted to, before", fitted);
    print_score("Fitted to, after", score_estimates(t, false));
    print_score("Held out, before", before);
    print_score("Held out, after", after);
    if (!s->source)
        return CLF_OK;
    if (after.problems < FEWEST_HELD_OUT)
        return clf_fail(CLF_INVALID_ARGUMENT, "too few problems are held out to trust the fit");
    if (after.error >= before.error || after.regret > before.regret) {
        puts("The tables stay, since the new values do no better on the held-out problems");
        return CLF_OK;
    }
    CLF_TRY(trial_write(&values, s->source));
    printf("Rewrote the tables under %s\n", s->source);
    return CLF_OK;
}

static clf_status fit(const settings *s, const char *path) {
    static timings t;
    clf_status status = timings_read(path, &t);
    if (status == CLF_OK)
        status = refit(s, &t);
    timings_free(&t);
    return status;
}

static bool read_options(int argc, char **argv, settings *s) {
    static const struct option options[] = {
        {"threads", required_argument, NULL, 0}, {"problems", required_argument, NULL, 0},
        {"seconds", required_argument, NULL, 0}, {"seed", required_argument, NULL, 0},
        {"each", required_argument, NULL, 0},    {"pull", required_argument, NULL, 0},
        {"device", required_argument, NULL, 0},  {"only", required_argument, NULL, 0},
        {"write", required_argument, NULL, 0},   {"solvers", required_argument, NULL, 0},
        {"with", required_argument, NULL, 0},    {0}};
    enum { NUMBERS = 6 };
    double *const numbers[NUMBERS] = {&s->threads, &s->problems, &s->seconds,
                                      &s->seed,    &s->each,     &s->pull};
    const char **const texts[] = {&s->device, &s->only, &s->source, &s->solvers, &s->with};
    for (int index, found; (found = getopt_long(argc, argv, "", options, &index)) != -1;) {
        if (found != 0)
            return false;
        if (index >= NUMBERS) {
            *texts[index - NUMBERS] = optarg;
            continue;
        }
        char *end;
        *numbers[index] = strtod(optarg, &end);
        if (*end || !(*numbers[index] > 0 && *numbers[index] < 1e9)) {
            fprintf(stderr, "--%s needs a number above 0\n", options[index].name);
            return false;
        }
    }
    return true;
}

int main(int argc, char **argv) {
    settings s = {.only = "",
                  .with = "",
                  .problems = 800,
                  .seconds = INFINITY,
                  .seed = 1,
                  .each = 5,
                  .pull = 0.1};
    bool is_valid = read_options(argc, argv, &s) && argc - optind >= 2;
    bool measures = is_valid && strcmp(argv[optind], "measure") == 0;
    if (!measures && !(is_valid && strcmp(argv[optind], "fit") == 0 && argc - optind == 2)) {
        fputs(usage, stderr);
        return 2;
    }
    const char *path = argv[optind + 1];
    if ((measures ? measure(&s, path, argv + optind + 2) : fit(&s, path)) == CLF_OK)
        return 0;
    fprintf(stderr, "error: %s\n", clf_last_error());
    return 1;
}
