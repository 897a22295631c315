#include "core/text.h"
#include "core/checks.h"
#include "core/dtype.h"
#include "core/norm/norm.h"

const char *const clf_norm_words[] = {"groupnorm", "instancenorm", "batchnorm", "rmsnorm", NULL};

/* By bit. The exact epsilon is spoken by its value. */
static const char *const flag_words[] = {"weight",    "",        "inference", "bias", "residual",
                                         "save",      "running", "dx",        "dw",   "dbias",
                                         "no-output", "floor",   "tables",    NULL};

static bool read_word(void *data, const char *word) {
    clf_norm_desc *norm = data;
    if (clf_read_float(word, "eps=", &norm->epsilon)) {
        norm->flags |= CLF_NORM_EXACT_EPSILON;
        return true;
    }
    return clf_read_flag(word, flag_words, &norm->flags) || clf_read_dtype(word, &norm->dtype) ||
           clf_read_dtype(clf_after(word, "params="), &norm->parameter_dtype) ||
           clf_read_dtype(clf_after(word, "stats="), &norm->statistics_dtype) ||
           clf_read_layout(word, &norm->layout) ||
           clf_read_layout(clf_after(word, "y="), &norm->y_layout) ||
           clf_read_pass(word, &norm->direction) ||
           clf_read_activation(word, &norm->activation, &norm->clamp_min, &norm->clamp_max,
                               &norm->negative_slope) ||
           clf_read_integer(word, "g", &norm->groups) ||
           clf_read_input(word, &norm->batch, &norm->channels, norm->input, &norm->rank);
}

clf_status clf_norm_read(const char *text, clf_desc *desc) {
    clf_norm_desc *norm = &desc->norm;
    clf_word first;
    text = clf_next_word(text, first);
    norm->size = sizeof *norm;
    norm->method = (clf_norm_method)clf_index_of(first, clf_norm_words);
    norm->batch = norm->groups = 1;
    CLF_TRY(clf_read_words(text, read_word, norm, "groupnorm,n1,c512,64x64,g32,weight,bias,silu"));
    CLF_REQUIRE(norm->channels && norm->rank,
                "the problem needs channels and a size, as c64,56x56");
    return clf_spread("groups", &norm->groups, 1, 1, false);
}

void clf_norm_write(const clf_desc *desc, char *text) {
    const clf_norm_desc *norm = &desc->norm;
    clf_append(text, "%s", clf_norm_words[norm->method]);
    clf_append_input(text, norm->batch, norm->channels, norm->input, norm->rank);
    clf_append_setting(text, ",g", &norm->groups, 1, 1);
    clf_append_type(text, norm->dtype, CLF_MATH_DEFAULT);
    if (norm->parameter_dtype != CLF_FLOAT32)
        clf_append(text, ",params=%s", clf_dtypes[norm->parameter_dtype].word);
    if (norm->statistics_dtype != CLF_FLOAT32)
        clf_append(text, ",stats=%s", clf_dtypes[norm->statistics_dtype].word);
    clf_append_layout(text, ",", norm->layout);
    if (norm->y_layout != norm->layout)
        clf_append_layout(text, ",y=", norm->y_layout);
    if (norm->direction == CLF_BACKWARD)
        clf_append(text, ",bwd");
    if (norm->epsilon != CLF_DEFAULT_EPSILON)
        clf_append_float(text, ",eps=", norm->epsilon);
    clf_append_flags(text, flag_words, norm->flags);
    clf_append_activation(text, ",", norm->activation, norm->clamp_min, norm->clamp_max,
                          norm->negative_slope);
}
