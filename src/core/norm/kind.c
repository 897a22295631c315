/* Group, instance, batch and RMS normalisation. */
#include "core/checks.h"
#include "core/norm/norm.h"

#include <string.h>

static void generalize(clf_desc *desc, const clf_problem *problem) {
    (void)problem;
    desc->norm.epsilon = CLF_DEFAULT_EPSILON;
    desc->norm.negative_slope = CLF_DEFAULT_SLOPE;
    desc->norm.clamp_min = 0;
    desc->norm.clamp_max = 6;
}

static int output(const clf_desc *desc, int64_t size[CLF_MAX_RANK]) {
    memcpy(size, desc->norm.input, (size_t)desc->norm.rank * sizeof *size);
    return desc->norm.rank;
}

static clf_status pose(const clf_desc *desc, clf_problem *problem) {
    const clf_norm_desc *d = &desc->norm;
    clf_norm_problem *p = &problem->norm;
    bool by_channel = d->method == CLF_INSTANCE_NORM || d->method == CLF_BATCH_NORM;
    p->batch = d->batch;
    p->groups = by_channel ? d->channels : d->groups;
    p->channels = d->channels / p->groups;
    p->pixels = 1;
    for (int axis = 0; axis < d->rank; axis++)
        p->pixels *= d->input[axis];
    p->method = d->method == CLF_INSTANCE_NORM ? CLF_GROUP_NORM : d->method;
    p->parameter_dtype = d->parameter_dtype;
    p->statistics_dtype = d->statistics_dtype;
    p->epsilon = d->epsilon;
    p->x_channels_last = d->channels > 1 && (p->pixels == 1 || d->layout == CLF_NHWC);
    p->y_channels_last = d->channels > 1 && (p->pixels == 1 || d->y_layout == CLF_NHWC);
    p->weight = d->flags & CLF_NORM_WEIGHT;
    p->inference = d->flags & CLF_NORM_INFERENCE;
    p->saves_statistics = d->flags & CLF_NORM_SAVE_STATISTICS;
    p->saves_tables = d->flags & CLF_NORM_SAVE_TABLES;
    p->has_no_output = d->flags & CLF_NORM_NO_OUTPUT;
    p->epsilon_is_floor = d->flags & CLF_NORM_EPSILON_IS_FLOOR;
    p->updates_running = d->flags & CLF_NORM_UPDATE_RUNNING;
    p->dx = d->flags & CLF_NORM_DX;
    p->dw = d->flags & CLF_NORM_DW;
    p->dbias = d->flags & CLF_NORM_DBIAS;

    problem->kind = CLF_KIND_NORM;
    problem->direction = d->direction;
    problem->dtype = d->dtype;
    clf_epilogue *epilogue = &problem->epilogue;
    epilogue->alpha = 1;
    epilogue->bias = d->flags & CLF_NORM_BIAS;
    epilogue->residual = d->flags & CLF_NORM_RESIDUAL;
    epilogue->residual_scale = epilogue->residual ? 1 : 0;
    epilogue->activation = d->activation;
    epilogue->clamp_min = d->clamp_min;
    epilogue->clamp_max = d->clamp_max;
    epilogue->negative_slope = d->negative_slope;
    return CLF_OK;
}

static int access_to(const clf_problem *problem, clf_role role) {
    const clf_norm_problem *p = &problem->norm;
    bool forward = problem->direction == CLF_FORWARD;
    int saved =
        forward ? (p->saves_statistics || p->saves_tables) * CLF_WRITTEN : !p->inference * CLF_READ;
    int running = p->updates_running ? CLF_READ | CLF_WRITTEN : p->inference * CLF_READ;
    const int access[CLF_ROLES] = {[CLF_X] = CLF_READ,
                                   [CLF_Y] = forward ? !p->has_no_output * CLF_WRITTEN : CLF_READ,
                                   [CLF_W] = p->weight * CLF_READ,
                                   [CLF_BIAS] = problem->epilogue.bias * CLF_READ,
                                   [CLF_RESIDUAL] = problem->epilogue.residual * CLF_READ,
                                   [CLF_DX] = p->dx * CLF_WRITTEN,
                                   [CLF_DW] = p->dw * CLF_WRITTEN,
                                   [CLF_DBIAS] = p->dbias * CLF_WRITTEN,
                                   [CLF_MEAN] = saved,
                                   [CLF_INVERSE_DEVIATION] = saved,
                                   [CLF_RUNNING_MEAN] = running,
                                   [CLF_RUNNING_VARIANCE] = running};
    return access[role];
}

static clf_tensor tensor(const clf_problem *problem, clf_role role) {
    const clf_norm_problem *p = &problem->norm;
    const int64_t pixels[CLF_AXES] = {1, 1, p->pixels};
    const int64_t one[CLF_AXES] = {1, 1, 1};
    clf_tensor t = {.dtype = problem->dtype, .access = access_to(problem, role)};
    bool like_x = role == CLF_X || role == CLF_DX;
    if (like_x || role == CLF_Y || role == CLF_RESIDUAL) {
        t.view = clf_dense_view(p->batch, p->groups, p->channels, pixels,
                                like_x ? p->x_channels_last : p->y_channels_last);
        if (p->x_channels_last == p->y_channels_last)
            t.may_overwrite = 1U << (role == CLF_DX ? CLF_Y : CLF_X);
        t.may_overwrite |= 1U << CLF_RESIDUAL;
    } else if (role == CLF_MEAN || role == CLF_INVERSE_DEVIATION) {
        t.view = clf_dense_view(p->method == CLF_BATCH_NORM ? 1 : p->batch, p->groups,
                                p->saves_tables ? p->channels : 1, one, false);
        t.dtype = p->statistics_dtype;
    } else {
        t.view = clf_dense_view(1, p->groups, p->channels, one, false);
        t.dtype = p->parameter_dtype;
    }
    /* An empty batch has no statistics to write. */
    if (p->batch == 0 && problem->direction == CLF_FORWARD)
        t.view.size[0] = 0;
    return t;
}

static double flops(const clf_problem *problem) {
    const clf_norm_problem *p = &problem->norm;
    int applying = problem->direction == CLF_FORWARD ? 3 : 6;
    int summing = p->inference && !p->dw && !p->dbias ? 0 : 4;
    return (double)(p->batch * p->groups * p->channels * p->pixels) * (applying + summing);
}

static uint32_t features(const clf_problem *problem) {
    static const uint32_t of_method[] = {[CLF_GROUP_NORM] = CLF_FEATURE_GROUP_NORM,
                                         [CLF_BATCH_NORM] = CLF_FEATURE_BATCH_NORM,
                                         [CLF_RMS_NORM] = CLF_FEATURE_RMS_NORM};
    const clf_norm_problem *p = &problem->norm;
    return of_method[p->method] | (p->has_no_output ? CLF_FEATURE_NO_OUTPUT : 0) |
           (p->epsilon_is_floor ? CLF_FEATURE_EPSILON_IS_FLOOR : 0) |
           (p->x_channels_last != p->y_channels_last ? CLF_FEATURE_MIXED_LAYOUTS : 0);
}

const clf_kind_row clf_norm_kind = {
    .name = "norm",
    .op_offset = offsetof(clf_op, norm),
    .desc_size = sizeof(clf_norm_desc),
    .first_words = clf_norm_words,
    .parse = clf_norm_read,
    .complete = clf_norm_complete,
    .format = clf_norm_write,
    .generalize = generalize,
    .output = output,
    .pose = pose,
    .tensor = tensor,
    .flops = flops,
    .features = features,
};
