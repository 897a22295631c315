#include "contest.h"

#include "base/clock.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A long list is timed in parts, each with far more weights than any cache holds. */
enum { MOST_LINES = 256, PART_WEIGHT_BYTES = 256 << 20 };

/* Both thread pools stop spinning well within this pause, so neither slows the other. */
enum { PAUSE_MICROSECONDS = 12000 };
static const double SHORTEST_TURN_SECONDS = 0.03;

typedef struct line {
    entry *entry;
    bool repeats; /* the line before */
    peer *peer;
    clf_plan *plan[SIDES];
    void *weights[SIDES];
    double best[SIDES];
} line;

typedef struct part {
    const rules *rules;
    line lines[MOST_LINES];
    int count;
    size_t tensor_bytes[DTYPES][TENSORS], output_bytes, workspace_bytes;
    void *input[DTYPES][TENSORS], *output, *workspace;
} part;

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

bool peer_is_optimised(const clf_conv_desc *conv) {
    peer *p = peer_create(conv);
    bool optimised = p && strncmp(peer_kernel(p), "ref", 3) != 0;
    peer_destroy(p);
    return optimised;
}

static bool takes_part(const line *l, int side) {
    return side == PEER ? l->peer != NULL : l->plan[side] != NULL;
}

static bool is_packed(const part *p, const line *l) {
    return !p->rules->raw_weights && l->entry->conv.direction != CLF_BACKWARD_WEIGHTS;
}

static void plan_line(part *p, line *l) {
    entry *e = l->entry;
    if (p->rules->sides & 1U << PEER && !(l->peer = peer_create(&e->conv)))
        die("oneDNN cannot do one of the problems; --no-peer leaves it out");
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        size_t bytes = larger(tensor_bytes(&e->conv, tensor),
                              l->peer ? peer_tensor_bytes(l->peer, tensor) : 0);
        size_t *most = &p->tensor_bytes[e->conv.dtype][tensor];
        *most = larger(*most, bytes);
        p->output_bytes = larger(p->output_bytes, tensor == TENSOR_W ? 0 : bytes);
    }
    if (l->peer) {
        p->workspace_bytes = larger(p->workspace_bytes, peer_scratch_bytes(l->peer));
        snprintf(e->kernel[PEER], sizeof e->kernel[PEER], "%s", peer_kernel(l->peer));
    }
    for (int side = CLF_NCHW; side < SIDES; side++) {
        if (!(p->rules->sides & 1U << side))
            continue;
        clf_conv_desc conv = e->conv;
        conv.layout = (clf_layout)side;
        conv.x.layout = conv.w.layout = conv.y.layout = CLF_LAYOUT_DEFAULT;
        clf_plan_options options = {.size = sizeof options,
                                    .flags = is_packed(p, l) ? CLF_PLAN_PACKED_WEIGHTS : 0};
        clf_plan_info info = {.size = sizeof info};
        must(clf_plan_create(p->rules->device, &conv, &options, &l->plan[side]));
        must(clf_plan_get_info(l->plan[side], &info));
        snprintf(e->kernel[side], sizeof e->kernel[side], "%s", info.solver);
        e->workspace_bytes = larger(e->workspace_bytes, clf_plan_workspace_size(l->plan[side]));
        p->workspace_bytes = larger(p->workspace_bytes, e->workspace_bytes);
    }
}

static void give_weights(const part *p, line *l, int side) {
    const clf_conv_desc *conv = &l->entry->conv;
    void *raw = p->input[conv->dtype][TENSOR_W];
    if (side == PEER) {
        l->weights[side] = allocate_pages(peer_tensor_bytes(l->peer, TENSOR_W));
        peer_reorder(l->peer, TENSOR_W, CLF_NCHW, raw, l->weights[side], true);
    } else if (is_packed(p, l)) {
        l->weights[side] = allocate_pages(clf_plan_packed_size(l->plan[side]));
        must(clf_plan_pack(l->plan[side], raw, 0, l->weights[side], NULL));
    } else {
        size_t bytes = tensor_bytes(conv, TENSOR_W);
        l->weights[side] = memcpy(allocate_pages(bytes), raw, bytes);
    }
}

/* Returns where the result is. */
static void *run_line(const part *p, const line *l, int side) {
    const clf_conv_desc *conv = &l->entry->conv;
    void *tensor[TENSORS] = {p->input[conv->dtype][TENSOR_X], l->weights[side],
                             p->input[conv->dtype][TENSOR_Y]};
    int written = written_tensor(conv);
    if (written != TENSOR_W)
        tensor[written] = p->output;
    if (side == PEER) {
        peer_run(l->peer, tensor, p->workspace);
    } else {
        must(clf_plan_run(l->plan[side], &(clf_run_args){.size = sizeof(clf_run_args),
                                                         .x = tensor[TENSOR_X],
                                                         .w = tensor[TENSOR_W],
                                                         .packed_w = tensor[TENSOR_W],
                                                         .dy = tensor[TENSOR_Y],
                                                         .out = tensor[written],
                                                         .workspace = p->workspace,
                                                         .workspace_bytes = p->workspace_bytes}));
    }
    return tensor[written];
}

/* Both libraries round, so they may differ by twice what either may err. */
static bool agrees_with_peer(const part *p, const line *l, int side) {
    static const double bounds[] = {2e-5, 2e-3, 1e-2};
    const clf_conv_desc *conv = &l->entry->conv;
    int written = written_tensor(conv);
    void *own[TENSORS];
    for (int tensor = 0; tensor < TENSORS; tensor++) {
        own[tensor] = allocate_pages(peer_tensor_bytes(l->peer, tensor));
        if (tensor != written)
            peer_reorder(l->peer, tensor, (clf_layout)side, p->input[conv->dtype][tensor],
                         own[tensor], true);
    }
    size_t bytes = tensor_bytes(conv, written);
    void *expected = allocate_pages(bytes);
    peer_run(l->peer, own, p->workspace);
    peer_reorder(l->peer, written, (clf_layout)side, expected, own[written], false);
    double distance = relative_distance(conv->dtype, run_line(p, l, side), expected, bytes);
    free(expected);
    for (int tensor = 0; tensor < TENSORS; tensor++)
        free(own[tensor]);
    return distance <= bounds[conv->dtype];
}

/* The reference settles a disagreement: oneDNN's long sums can pass the bound. */
static bool is_right(const part *p, const line *l, int side) {
    if (l->peer && agrees_with_peer(p, l, side))
        return true;
    clf_trial trial = {.size = sizeof trial, .time_budget = 1e-9};
    must(clf_plan_try(l->plan[side], &trial));
    if (l->peer)
        fprintf(stderr, "bench_cpu: %s differs from oneDNN, and from the reference by %.2g\n",
                l->entry->kernel[side], trial.error);
    return trial.error <= trial.error_bound;
}

static void set_up(part *p) {
    for (clf_dtype dtype = 0; dtype <= CLF_BFLOAT16; dtype++) {
        for (int tensor = 0; tensor < TENSORS; tensor++) {
            p->input[dtype][tensor] = allocate_pages(p->tensor_bytes[dtype][tensor]);
            fill_random(dtype, p->input[dtype][tensor], p->tensor_bytes[dtype][tensor]);
        }
    }
    p->output = memset(allocate_pages(p->output_bytes), 0, p->output_bytes);
    p->workspace = memset(allocate_pages(p->workspace_bytes), 0, p->workspace_bytes);
    for (line *l = p->lines; l < p->lines + p->count; l++) {
        for (int side = 0; side < SIDES; side++) {
            if (!takes_part(l, side))
                continue;
            give_weights(p, l, side);
            l->best[side] = INFINITY;
            if (side != PEER && !l->repeats && !p->rules->unchecked && !is_right(p, l, side))
                l->entry->wrong = true;
        }
    }
}

static void take_turn(part *p, int side) {
    usleep(PAUSE_MICROSECONDS);
    double end = clf_now() + SHORTEST_TURN_SECONDS;
    do {
        for (line *l = p->lines; l < p->lines + p->count; l++) {
            if (!takes_part(l, side))
                continue;
            double start = clf_now();
            run_line(p, l, side);
            l->best[side] = fmin(l->best[side], clf_now() - start);
        }
    } while (clf_now() < end);
}

static void time_part(part *p) {
    set_up(p);
    for (int turn = 0; turn < p->rules->rounds * SIDES; turn++)
        if (p->rules->sides & 1U << turn % SIDES)
            take_turn(p, turn % SIDES);
    for (line *l = p->lines; l < p->lines + p->count; l++) {
        for (int side = 0; side < SIDES; side++) {
            l->entry->seconds[side] +=
                l->best[side] / (p->rules->distinct ? 1 : (double)l->entry->count);
            clf_plan_destroy(l->plan[side]);
            free(l->weights[side]);
        }
        peer_destroy(l->peer);
    }
    for (int i = 0; i < DTYPES * TENSORS; i++)
        free(p->input[i / TENSORS][i % TENSORS]);
    free(p->output);
    free(p->workspace);
    *p = (part){.rules = p->rules};
}

static void spell_out_defaults(clf_conv_desc *conv) {
    conv->rank += conv->rank ? 0 : 2;
    conv->groups += !conv->groups;
    for (int axis = 0; axis < conv->rank; axis++) {
        conv->stride[axis] += !conv->stride[axis];
        conv->dilation[axis] += !conv->dilation[axis];
    }
}

void run_contest(const rules *r, entry *entries, size_t count) {
    static part p;
    size_t weight_bytes = 0;
    p.rules = r;
    for (entry *e = entries; e < entries + count; e++) {
        spell_out_defaults(&e->conv);
        for (long i = 0; i < (r->distinct ? 1 : e->count); i++) {
            if (p.count == MOST_LINES || weight_bytes > PART_WEIGHT_BYTES) {
                time_part(&p);
                weight_bytes = 0;
            }
            p.lines[p.count] = (line){.entry = e, .repeats = i > 0};
            plan_line(&p, &p.lines[p.count++]);
            weight_bytes += tensor_bytes(&e->conv, TENSOR_W);
        }
    }
    if (p.count > 0)
        time_part(&p);
}
