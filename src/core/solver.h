/* A solver is one algorithm. For a problem it offers candidates, and it builds a plan from one. */
#pragma once

#include "core/device.h"
#include "core/problem.h"

enum { CLF_CONFIG_VALUES = 9, CLF_MOST_CANDIDATES = 128 };

/* A solver's choices. `build` only ever sees a configuration that `offer` gave for that problem. */
typedef struct clf_config {
    int32_t value[CLF_CONFIG_VALUES];
} clf_config;

typedef struct clf_candidate {
    const clf_solver *solver;
    clf_config config;
    double seconds; /* estimated */
    size_t workspace_bytes;
    /* What `pack` writes when problem.packed is set. 0 if `run` reads raw weights all the same. */
    size_t packed_bytes;
} clf_candidate;

/* Sorted by estimate, best first. When full it drops the worst, but keeps one without workspace. */
typedef struct clf_candidates {
    clf_candidate item[CLF_MOST_CANDIDATES];
    int count;
    const clf_solver *offering;
    size_t max_workspace;
    bool only_leader; /* is wanted, so solvers may leave out what clf_is_outdone() */
} clf_candidates;

static inline void clf_clear_candidates(clf_candidates *candidates, size_t max_workspace) {
    candidates->count = 0;
    candidates->max_workspace = max_workspace;
    candidates->only_leader = false;
}

/* Whether candidates are not worth estimating, if none of them can come to less than `seconds`. */
static inline bool clf_is_outdone(const clf_candidates *candidates, double seconds) {
    return candidates->only_leader && candidates->count && candidates->item[0].seconds < seconds;
}

/* The tensors of a run, by their role in the problem. Each is aligned to its element at least, the
 * packed weights to 16 bytes, and the workspace to CLF_WORKSPACE_ALIGNMENT. The residual may be the
 * written tensor itself, and a norm may run in place. */
typedef struct clf_operands {
    clf_buffer tensor[CLF_ROLES]; /* CLF_W is the packed form if the candidate has packed_bytes */
    clf_buffer workspace;
    void *stream;
    float momentum; /* of a batch norm's running statistics */
} clf_operands;

/* None for a role that the problem lacks, whatever the caller left there. */
static inline clf_buffer clf_used_operand(const clf_problem *problem, const clf_operands *operands,
                                          clf_role role) {
    return clf_problem_uses(problem, role) ? operands->tensor[role] : (clf_buffer){0};
}

enum { CLF_WORKSPACE_ALIGNMENT = 128 };

/* The problems that a solver was written for. It is asked about no others, so a new type or feature
 * reaches it only once it is listed here. */
typedef struct clf_scope {
    clf_kind kind;
    uint32_t dtypes;   /* 1 << dtype, for each that its tensors may have */
    uint32_t features; /* CLF_FEATURE values */
} clf_scope;

/* A set grows only once every solver that names it has learnt the addition. */
enum {
    CLF_FLOAT_DTYPES = 1 << CLF_FLOAT32 | 1 << CLF_FLOAT16 | 1 << CLF_BFLOAT16,
    CLF_FUSED_FEATURES = CLF_FEATURE_BIAS | CLF_FEATURE_RESIDUAL | CLF_FEATURE_CLAMP |
                         CLF_FEATURE_SILU | CLF_FEATURE_GELU | CLF_FEATURE_LEAKY_RELU
};
#define CLF_CONVOLUTIONS                                                                           \
    {                                                                                              \
        CLF_KIND_CONV, CLF_FLOAT_DTYPES,                                                           \
            CLF_FUSED_FEATURES | CLF_FEATURE_SCALING | CLF_FEATURE_BACKWARD                        \
    }

struct clf_solver {
    const char *name;   /* stable: tuning records and users' settings hold it */
    const char *family; /* solvers that users may switch off together */
    int version;        /* raise it when configurations change their meaning or their ranking */
    const char *config_names[CLF_CONFIG_VALUES];
    /* For each value, its phrases for 0, 1, 2... between bars. The last serves all greater values,
     * and # stands for the value: "||split # ways" is silent for 0 and 1. */
    const char *config_words[CLF_CONFIG_VALUES];
    /* Optional, in their place: for words that depend on the problem. */
    void (*describe)(const clf_device *device, const clf_problem *problem, const clf_config *config,
                     char *text, size_t capacity);
    clf_scope accepts;
    /* Such a solver is asked about convolutions that sum nothing, and about no others. */
    bool for_empty_sums;
    /* Its estimates rank its own candidates to about a tenth, so Find may try fewer of them. */
    bool ranks_closely;

    /* Calls clf_offer() for each candidate and returns NULL, or says why it does not apply. It is
     * on the path of every new plan: it takes microseconds, and makes no system call. */
    const char *(*offer)(const clf_device *device, const clf_problem *problem,
                         clf_candidates *candidates);
    /* Optional. Fills plan->state: `state_bytes` zeroed bytes that the plan owns. */
    clf_status (*build)(clf_plan *plan);
    size_t state_bytes;
    /* Optional. Releases what `build` acquired, even if it failed midway. */
    void (*destroy)(clf_plan *plan);
    /* Needed by candidates with packed_bytes. */
    clf_status (*pack)(const clf_plan *plan, clf_buffer raw, clf_buffer packed, void *stream);
    /* Never allocates, reads a file or synchronises, and gives the same bits every time. */
    clf_status (*run)(const clf_plan *plan, const clf_operands *operands);
};

/* Adds a candidate of the solver now offering, unless it needs too much workspace. */
void clf_offer(clf_candidates *candidates, clf_candidate candidate);

/* Asks one solver, adding to `candidates`. Returns why it does not apply, or NULL. */
const char *clf_ask_solver(const clf_solver *solver, const clf_device *device,
                           const clf_problem *problem, clf_candidates *candidates);

/* Whether the word is its name or its family's. */
bool clf_solver_is_called(const clf_solver *solver, const char *word, size_t length);

/* Whether the user's list, which may be NULL, asks for the solver by its own name. */
bool clf_is_named(const clf_solver *solver, const char *list);

/* Whether the user's list, which may be NULL, switches the solver off, or names only others of its
 * kind. */
bool clf_is_excluded(const clf_solver *solver, const clf_device *device, const char *list);

/* Asks the solvers that problem->solvers permits. A child plan avoids only those switched off. */
void clf_ask_solvers(const clf_device *device, const clf_problem *problem, bool is_child,
                     clf_candidates *candidates);

/* Lists the candidates for a child plan. `max_workspace` is what a plan may ask of its user. */
void clf_list_candidates(const clf_device *device, const clf_problem *problem, size_t max_workspace,
                         clf_candidates *candidates);

/* What the user must provide for a candidate: its workspace, and room to align it. */
static inline size_t clf_workspace_to_ask(size_t bytes) {
    return bytes ? bytes + CLF_WORKSPACE_ALIGNMENT : 0;
}

/* Handles come aligned from their driver. */
static inline clf_buffer clf_align_workspace(const clf_device *device, void *base) {
    uintptr_t gap = device->buffers_are_handles ? 0 : -(uintptr_t)base % CLF_WORKSPACE_ALIGNMENT;
    return (clf_buffer){base, (int64_t)gap};
}

/* Writes "name=value name=value". */
void clf_format_config(const clf_candidate *candidate, char *text, size_t capacity);

/* The same in words, for people. */
void clf_describe_config(const clf_device *device, const clf_problem *problem,
                         const clf_candidate *candidate, char *text, size_t capacity);

/* Backward-data as one forward problem for each stride phase. It suits any device. */
extern const clf_solver clf_phases_solver;

/* A layer without the taps that only ever meet padding. It suits any device. */
extern const clf_solver clf_cropped_solver;

/* Any fused convolution, on a device with a stager. */
extern const clf_solver clf_composed_solver;
