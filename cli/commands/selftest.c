/* A compact conformance and speed check, whose report is meant for a bug tracker. */
#include "commands/commands.h"
#include "output.h"
#include "session.h"
#include "system.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* One of each kind of layer, with sizes that leave partial tiles. */
static const char *const layers[] = {
    "n2,c32,19x17,k48,f3,p1",
    "n3,c72,9x11,k40,f1",
    "n2,c300,1x1,k20,f1",
    "n1,c40,3x4,k48,f3,p1",
    "n1,c3,37x35,k24,f7,s2,p3",
    "n1,c32,21x20,k3,f3,p1",
    "n2,c24,15x13,k24,f3,p1,g24",
    "n2,c24,15x13,k48,f5,p2,g24",
    "n2,c32,11x12,k32,f3,s2,p1,g8",
    "n1,c16,200,k24,f7,p18:0,d3",
    "n1,c16,5x7x9,k16,f3,p1",
    "n2,c16,1x9x10,k24,f3,p1",
    "n2,c16,7x8,k8,f4,s2,p1,transposed,op1",
    "n1,c16,12x12,k16,f3,p1,alpha=0.5,beta=2,bias,residual,silu",
    "n2,c24,11x16,k20,f3,p1,parts=8:16,scale,shift,pre-silu,replicate,bias,residual,stats=4",
    "n2,c32,19x17,k48,f3,p1,scale,shift,pre-silu",
    "n2,c32,16x16,k48,f3,p1,scale,shift,pre-silu,residual,stats=6",
    "n1,c16,9x12,k24,f3,p1,up2,image-bias,leaky",
    "groupnorm,n2,c40,19x17,g4,weight,bias,save,silu",
    "batchnorm,n3,c24,9x11,weight,bwd,dx,dw,dbias",
    "rmsnorm,n1,c24,5x7x9,weight",
    "nearest,n1,c12,9x11,scale=2",
    "maxpool,n2,c12,15x13,f3,s2,p1,indices",
    "pad-reflect,n1,c12,9x11,p2",
};

/* Each layer runs in each of these forms, and a convolution in every direction. */
static const struct {
    clf_dtype dtype;
    clf_math math;
    clf_layout layout;
} forms[] = {{CLF_FLOAT32, CLF_MATH_DEFAULT, CLF_NCHW},
             {CLF_FLOAT16, CLF_MATH_DEFAULT, CLF_NHWC},
             {CLF_FLOAT32, CLF_MATH_TF32, CLF_NHWC},
             {CLF_BFLOAT16, CLF_MATH_DEFAULT, CLF_NCHW}};

static const char *const timed_problems[] = {
    "n1,c128,64x64,k128,f3,p1",
    "n1,c128,64x64,k128,f3,p1,fp16,nhwc",
    "n1,c256,56x56,k64,f1",
    "n1,c144,56x56,k144,f3,p1,g144",
    "n4,c64,28x28,k64,f3,s2,p1,bwd-data",
    "n4,c64,28x28,k64,f3,p1,bwd-weights",
};

typedef struct solver_score {
    long checked, failed;
    double worst; /* error, as a share of what is allowed */
} solver_score;

typedef struct scorecard {
    name_table solvers;
    solver_score *scores;
    long failed;
} scorecard;

static void report(const char *verdict, const char *problem, const char *solver, const char *config,
                   const char *message) {
    progress_clear();
    printf("%s %s: %s %s: ", verdict, problem, solver, config);
    write_visible(stdout, message);
    putchar('\n');
}

static void report_failure(scorecard *card, const char *problem, const char *solver,
                           const char *config, const char *message) {
    report("FAILED", problem, solver, config, message);
    card->failed++;
}

static solver_score *score_of(scorecard *card, const char *solver) {
    size_t known = card->solvers.count, index = names_add(&card->solvers, solver);
    if (index == known) {
        card->scores = make_room(card->scores, known, sizeof *card->scores);
        card->scores[index] = (solver_score){0};
    }
    return &card->scores[index];
}

static void check_candidate(scorecard *card, const char *problem, const clf_search *search,
                            int32_t index, const clf_search_entry *entry) {
    clf_plan *plan = NULL;
    clf_trial trial = {.size = sizeof trial, .time_budget = 1e-9};
    clf_status status = clf_search_plan(search, index, &plan);
    /* Its kernels do not load here, so no program would be given it. */
    if (status == CLF_UNSUPPORTED) {
        report("SKIPPED", problem, entry->solver, entry->config, clf_last_error());
        return;
    }
    bool ran = status == CLF_OK && clf_plan_try(plan, &trial) == CLF_OK;
    solver_score *score = score_of(card, entry->solver);
    score->checked++;
    if (ran && trial.error <= trial.error_bound) {
        score->worst = fmax(score->worst, trial.error / trial.error_bound);
    } else {
        char message[64];
        snprintf(message, sizeof message, "error %.2g, allowed %.2g", trial.error,
                 trial.error_bound);
        report_failure(card, problem, entry->solver, entry->config,
                       ran ? message : clf_last_error());
        score->failed++;
    }
    clf_plan_destroy(plan);
}

/* Whether the list names the plan's solver or its family, or only switches solvers off. */
static bool is_asked_for(const session *state, const char *list, const clf_plan *plan) {
    clf_plan_info info = {.size = sizeof info, .solver = ""};
    clf_plan_get_info(plan, &info);
    const char *family = "";
    for (int32_t i = 0; clf_device_solver_name(state->device, i); i++)
        if (strcmp(clf_device_solver_name(state->device, i), info.solver) == 0)
            family = clf_device_solver_family(state->device, i);
    bool names_any = false;
    for (size_t length; *(list += strspn(list, ", \t")); list += length) {
        char word[64];
        length = strcspn(list, ", \t");
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        if (strcmp(word, info.solver) == 0 || strcmp(word, family) == 0)
            return true;
        names_any |= *word != '-';
    }
    return !names_any;
}

/* A list of solvers may leave a problem without one, which is no fault of the device, or may be
 * about another kind of problem. */
static bool is_ruled_out(const session *state, const char *problem, clf_plan_options request) {
    const char *list = request.solvers;
    list = list ? list : getenv("CLIFFLESS_SOLVERS");
    if (!list || !*list)
        return false;
    request.find = CLF_FIND_REPRODUCIBLE;
    clf_plan *plan;
    clf_status status = clf_op_plan(state->device, TEXT_OP(problem), &request, &plan);
    bool is_aside = status == CLF_OK && !is_asked_for(state, list, plan);
    clf_plan_destroy(plan);
    return status == CLF_UNSUPPORTED || is_aside;
}

static void check_new_solvers(const session *state, const workload_problem *problem,
                              clf_plan_options plan, name_table *seen, scorecard *card) {
    if (is_ruled_out(state, problem->text, plan))
        return;
    clf_search *search = NULL;
    clf_search_info info = {.size = sizeof info};
    if (clf_op_search(state->device, TEXT_OP(problem->text), &plan, &search) != CLF_OK ||
        clf_search_get_info(search, &info) != CLF_OK)
        report_failure(card, problem->text, "no", "plan", clf_last_error());
    for (int32_t i = 0; i < info.entry_count; i++) {
        clf_search_entry entry = {.size = sizeof entry};
        if (clf_search_get_entry(search, i, &entry) != CLF_OK ||
            entry.verdict > CLF_VERDICT_FAILED || names_find(seen, entry.solver) != NAME_ABSENT)
            continue;
        names_add(seen, entry.solver);
        check_candidate(card, problem->text, search, i, &entry);
    }
    clf_search_destroy(search);
}

/* Checks the best candidate of every solver that takes the problem. Some take only raw weights. */
static void check_problem(const session *state, const workload_problem *problem, scorecard *card) {
    clf_plan_options plan = state->given->plan;
    plan.find = CLF_FIND_REPRODUCIBLE;
    name_table seen = {0};
    check_new_solvers(state, problem, plan, &seen, card);
    if (plan.flags & CLF_PLAN_PACKED_WEIGHTS) {
        plan.flags ^= CLF_PLAN_PACKED_WEIGHTS;
        check_new_solvers(state, problem, plan, &seen, card);
    }
    names_free(&seen);
}

static void check_conformance(session *state) {
    workload *work = &state->work;
    for (size_t form = 0; form < COUNT(forms); form++) {
        work->overrides = (workload_overrides){.has_dtype = true,
                                               .has_math = true,
                                               .dtype = forms[form].dtype,
                                               .math = forms[form].math,
                                               .layout = forms[form].layout,
                                               .directions = TRAINING_DIRECTIONS};
        for (size_t i = 0; i < COUNT(layers); i++)
            if (!workload_add_text(work, "selftest", layers[i], strlen(layers[i])))
                session_fail(state, EXIT_WRONG);
    }
    scorecard card = {0};
    for (size_t i = 0; i < work->count; i++) {
        progress_show(i, work->count, work->problems[i].text);
        check_problem(state, &work->problems[i], &card);
    }
    progress_clear();
    if (!card.solvers.count && !card.failed)
        report_failure(&card, "every problem", "no", "plan", "no permitted solver takes one");
    printf("\n%-28s %7s %7s  %s\n", "solver", "checked", "failed", "worst error / allowed");
    for (size_t i = 0; i < card.solvers.count; i++)
        printf("%-28s %7ld %7ld  %.2f\n", card.solvers.entries[i].text, card.scores[i].checked,
               card.scores[i].failed, card.scores[i].worst);
    session_fail(state, card.failed ? EXIT_WRONG : 0);
    names_free(&card.solvers);
    free(card.scores);
}

static void check_speed(session *state) {
    printf("\n%-38s %9s %9s  %s\n", "problem", "time", "GFLOP/s", "solver");
    for (size_t i = 0; i < COUNT(timed_problems); i++) {
        if (is_ruled_out(state, timed_problems[i], state->given->plan))
            continue;
        measurement result = measure(state, timed_problems[i], &state->given->plan);
        printf("%-38s %9s %9.1f  %s %s\n", timed_problems[i], show_ms(result.ms).text,
               result.gflops, result.solver, result.config);
        if (result.status)
            printf("FAILED: %s\n", result.message);
        session_fail(state, result.status ? EXIT_WRONG : 0);
    }
}

static int selftest(const options *given) {
    session state = {.given = given};
    if (session_open_device(&state)) {
        char system[256];
        describe_system(system, sizeof system);
        printf("```text\nCliffless %s self-test on %s\n%s\n", clf_version(), system,
               state.device_text);
        check_conformance(&state);
        check_speed(&state);
        printf("\nResult: %s\n```\n", state.status ? "FAILED" : "passed");
    }
    return session_close(&state);
}

const command selftest_command = {
    .name = "selftest",
    .operands = "",
    .summary = "Check every solver of a device, and print a report for a bug tracker",
    .groups = FOR_DEVICE | FOR_PLANS,
    .run = selftest,
};
