#include "api/arguments.h"
#include "core/describe.h"
#include "core/text.h"

static clf_status import_checked(const clf_conv_desc *conv, clf_conv_desc *own,
                                 clf_problem *problem) {
    CLF_REQUIRE_POINTER(conv);
    CLF_TRY(clf_import_struct("conv", conv, own, sizeof *own));
    CLF_TRY(clf_problem_from_conv(own, problem));
    return clf_conv_complete(own);
}

clf_status clf_conv_output_size(const clf_conv_desc *conv, int64_t output[CLF_MAX_RANK]) {
    CLF_REQUIRE_POINTER(conv);
    CLF_REQUIRE_POINTER(output);
    clf_conv_desc own;
    CLF_TRY(clf_import_struct("conv", conv, &own, sizeof own));
    CLF_TRY(clf_conv_complete(&own));
    for (int axis = 0; axis < own.rank; axis++)
        output[axis] = clf_conv_output(&own, axis);
    return CLF_OK;
}

clf_status clf_conv_flops(const clf_conv_desc *conv, double *flops) {
    CLF_REQUIRE_POINTER(flops);
    clf_conv_desc own;
    clf_problem problem;
    CLF_TRY(import_checked(conv, &own, &problem));
    *flops = clf_problem_flops(&problem);
    return CLF_OK;
}

clf_status clf_conv_parse(const char *text, clf_conv_desc *conv) {
    CLF_REQUIRE_POINTER(text);
    CLF_REQUIRE_POINTER(conv);
    clf_conv_desc own;
    clf_problem problem;
    CLF_TRY(clf_text_parse(text, &own));
    CLF_TRY(clf_problem_from_conv(&own, &problem));
    return clf_export_struct("conv", conv, &own, sizeof own);
}

clf_status clf_conv_format(const clf_conv_desc *conv, char *text, size_t capacity) {
    CLF_REQUIRE_POINTER(text);
    clf_conv_desc own;
    clf_problem problem;
    CLF_TRY(import_checked(conv, &own, &problem));
    char whole[CLF_CONV_TEXT_SIZE];
    clf_text_format(&own, whole);
    return clf_export_text(text, capacity, whole);
}
