/* Defaults and checks for a normalisation. */
#include "core/checks.h"
#include "core/norm/norm.h"

#include <inttypes.h>

enum {
    SHARED_FLAGS =
        CLF_NORM_WEIGHT | CLF_NORM_EXACT_EPSILON | CLF_NORM_INFERENCE | CLF_NORM_EPSILON_IS_FLOOR,
    FORWARD_FLAGS = CLF_NORM_BIAS | CLF_NORM_RESIDUAL | CLF_NORM_SAVE_STATISTICS |
                    CLF_NORM_UPDATE_RUNNING | CLF_NORM_NO_OUTPUT | CLF_NORM_SAVE_TABLES,
    BACKWARD_FLAGS = CLF_NORM_DX | CLF_NORM_DW | CLF_NORM_DBIAS
};

static clf_status complete_groups(clf_norm_desc *norm) {
    if (norm->groups == 0)
        norm->groups = 1;
    CLF_TRY(clf_check_size("groups", -1, norm->groups, 1));
    CLF_REQUIRE(norm->groups == 1 || norm->method == CLF_GROUP_NORM,
                "groups applies only to group norm");
    CLF_REQUIRE(norm->channels % norm->groups == 0,
                "groups is %" PRId64 ", but must divide channels (%" PRId64 ")", norm->groups,
                norm->channels);
    return CLF_OK;
}

static clf_status complete_direction(clf_norm_desc *norm) {
    if (norm->direction == CLF_FORWARD) {
        CLF_REQUIRE(!(norm->flags & BACKWARD_FLAGS),
                    "flags asks for dx, dw or dbias, but the direction is forward");
        return CLF_OK;
    }
    CLF_REQUIRE(norm->method != CLF_RMS_NORM, "direction must be forward for RMS norm");
    CLF_REQUIRE(
        !(norm->flags & FORWARD_FLAGS) && !norm->activation,
        "the backward pass takes no bias, residual or activation, and writes no statistics");
    if (!(norm->flags & BACKWARD_FLAGS))
        norm->flags |= CLF_NORM_DX;
    return CLF_OK;
}

static clf_status check_statistics(const clf_norm_desc *norm) {
    bool inference = norm->flags & CLF_NORM_INFERENCE;
    bool updates = norm->flags & CLF_NORM_UPDATE_RUNNING;
    bool saves = norm->flags & CLF_NORM_SAVE_STATISTICS;
    CLF_REQUIRE(norm->method == CLF_BATCH_NORM || !(inference || updates),
                "flags asks for running statistics, which only batch norm has");
    CLF_REQUIRE(!inference || !updates,
                "flags asks to update the running statistics, but inference only reads them");
    CLF_REQUIRE(norm->method != CLF_RMS_NORM || !saves,
                "flags asks for statistics to be saved, but RMS norm has no backward pass");
    int64_t values = norm->batch;
    for (int axis = 0; axis < norm->rank; axis++)
        values *= norm->input[axis];
    CLF_REQUIRE(!updates || values != 1,
                "a running variance needs more than one value for each channel");
    return CLF_OK;
}

static clf_status check_lack_of_output(const clf_norm_desc *norm) {
    bool tables = norm->flags & CLF_NORM_SAVE_TABLES;
    if (!(norm->flags & CLF_NORM_NO_OUTPUT)) {
        CLF_REQUIRE(!tables, "flags asks for tables, which go only with no output");
        return CLF_OK;
    }
    CLF_REQUIRE(norm->method == CLF_GROUP_NORM || norm->method == CLF_INSTANCE_NORM,
                "flags asks for no output, which needs a group or instance norm");
    CLF_REQUIRE(tables == !(norm->flags & CLF_NORM_SAVE_STATISTICS),
                "flags asks for no output, so must ask for either statistics or tables");
    uint32_t idle = CLF_NORM_RESIDUAL | (tables ? 0 : CLF_NORM_WEIGHT | CLF_NORM_BIAS);
    CLF_REQUIRE(!norm->activation && !(norm->flags & idle),
                "flags asks for no output, which allows no residual or activation, and a weight or "
                "bias only in tables");
    return CLF_OK;
}

static clf_status complete_numbers(clf_norm_desc *norm) {
    CLF_TRY(clf_complete_epsilon(&norm->epsilon, norm->flags & CLF_NORM_EXACT_EPSILON));
    CLF_REQUIRE(norm->method == CLF_RMS_NORM || !(norm->flags & CLF_NORM_EPSILON_IS_FLOOR),
                "flags makes epsilon a floor, which only RMS norm allows");
    CLF_TRY(clf_check_choice("activation", (int)norm->activation, CLF_LEAKY_RELU));
    CLF_TRY(clf_complete_slope("negative_slope", norm->activation, &norm->negative_slope));
    return clf_complete_clamp(norm->activation, &norm->clamp_min, &norm->clamp_max);
}

static clf_status check_small_dtype(const char *name, clf_dtype dtype, const clf_norm_desc *norm) {
    CLF_REQUIRE(dtype == CLF_FLOAT32 || dtype == norm->dtype,
                "%s must be float32, or the same as dtype", name);
    return CLF_OK;
}

clf_status clf_norm_complete(clf_desc *desc) {
    clf_norm_desc *norm = &desc->norm;
    CLF_TRY(clf_check_choice("method", (int)norm->method, CLF_RMS_NORM));
    CLF_TRY(clf_check_flags(norm->flags, SHARED_FLAGS | FORWARD_FLAGS | BACKWARD_FLAGS));
    CLF_TRY(clf_check_choice("direction", (int)norm->direction, CLF_BACKWARD));
    CLF_TRY(clf_check_dtype(norm->dtype));
    CLF_TRY(check_small_dtype("parameter_dtype", norm->parameter_dtype, norm));
    CLF_TRY(check_small_dtype("statistics_dtype", norm->statistics_dtype, norm));
    CLF_TRY(clf_complete_dense_layout("layout", &norm->layout, CLF_NCHW));
    CLF_TRY(clf_complete_dense_layout("y_layout", &norm->y_layout, norm->layout));
    CLF_TRY(clf_complete_input(norm->batch, norm->channels, norm->input, &norm->rank));
    CLF_TRY(complete_groups(norm));
    CLF_TRY(complete_direction(norm));
    CLF_TRY(check_statistics(norm));
    CLF_TRY(check_lack_of_output(norm));
    return complete_numbers(norm);
}
