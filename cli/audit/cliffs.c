#include "audit/audit.h"
#include "cliff.h"

#include <stdlib.h>

/* Shorter runs are mostly the cost of the launch. */
#define LEAST_CLIFF_MS 0.05

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef const audit_record *member;

static int by_size(member a, member b) {
    int order = ORDER(a->pixels, b->pixels);
    for (int axis = 0; axis < CLF_MAX_RANK && !order; axis++)
        order = ORDER(a->size[axis], b->size[axis]);
    return order;
}

static int batch_last(const void *left, const void *right) {
    member a = *(const member *)left, b = *(const member *)right;
    int order = a->family != b->family ? ORDER(a->family, b->family) : by_size(a, b);
    return order ? order : ORDER(a->batch, b->batch);
}

static int size_last(const void *left, const void *right) {
    member a = *(const member *)left, b = *(const member *)right;
    int order = a->family != b->family ? ORDER(a->family, b->family) : ORDER(a->batch, b->batch);
    return order ? order : by_size(a, b);
}

static int worst_first(const void *left, const void *right) {
    const audit_cliff *a = left, *b = right;
    return a->ratio != b->ratio ? ORDER(b->ratio, a->ratio) : ORDER(a->slow, b->slow);
}

static bool contains(member larger, member smaller) {
    for (int axis = 0; axis < CLF_MAX_RANK; axis++)
        if (larger->size[axis] < smaller->size[axis])
            return false;
    return true;
}

static void compare(audit *study, member smaller, member larger, bool by_batch) {
    bool same_size = by_size(smaller, larger) == 0, same_batch = smaller->batch == larger->batch;
    if (smaller->family != larger->family || same_size != by_batch || same_batch == by_batch ||
        !contains(larger, smaller))
        return;
    double work = larger->batch * larger->pixels / (smaller->batch * smaller->pixels);
    double time = larger->best_ms / smaller->best_ms;
    audit_cliff cliff = {.by_batch = by_batch, .inverted = time < 1};
    cliff.slow = cliff.inverted ? smaller : larger;
    cliff.fast = cliff.inverted ? larger : smaller;
    cliff.ratio = cliff.inverted ? 1 / time : time / work;
    if (cliff.slow->best_ms >= LEAST_CLIFF_MS &&
        cliff.ratio > (cliff.inverted ? CLIFF_TIME_RATIO : CLIFF_RATE_RATIO)) {
        study->cliffs = make_room(study->cliffs, study->cliff_count, sizeof cliff);
        study->cliffs[study->cliff_count++] = cliff;
    }
}

void audit_find_cliffs(audit *study) {
    member *sorted = (member *)allocate(study->record_count, sizeof(member));
    size_t count = 0;
    for (size_t i = 0; i < study->record_count; i++)
        if (study->records[i].best_ms > 0 && study->records[i].batch > 0)
            sorted[count++] = &study->records[i];
    for (int by_batch = 0; by_batch < 2; by_batch++) {
        qsort((void *)sorted, count, sizeof(member), by_batch ? batch_last : size_last);
        for (size_t i = 1; i < count; i++)
            compare(study, sorted[i - 1], sorted[i], by_batch);
    }
    if (study->cliffs)
        qsort(study->cliffs, study->cliff_count, sizeof *study->cliffs, worst_first);
    free((void *)sorted);
}
