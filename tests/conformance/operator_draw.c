#include "base/arithmetic.h"
#include "core/dtype.h"
#include "core/kind.h"
#include "core/text.h"
#include "operators.h"

static bool one_in(clf_random *random, int n) { return clf_random_between(random, 1, n) == 1; }

static int pick(clf_random *random, int low, int high) {
    return (int)clf_random_between(random, low, high);
}

static void maybe(clf_random *random, int n, char *text, const char *word) {
    if (one_in(random, n))
        clf_append(text, ",%s", word);
}

/* Each power of two up to `most` is about as likely, and round sizes more so. */
static int64_t draw_size(clf_random *random, double most) {
    int bits = 0;
    while ((double)(2 << bits) <= most && bits < 24)
        bits++;
    int64_t low = (int64_t)1 << pick(random, 0, bits);
    return one_in(random, 3) ? low : clf_random_between(random, low, 2 * low - 1);
}

/* Appends batch, channels, size, type and layout, and returns the type's word. */
static const char *append_tensor(clf_random *random, double elements, int64_t channels, int rank,
                                 int64_t *size, char *text) {
    elements /= (double)channels;
    int64_t batch = one_in(random, 40)  ? 0
                    : one_in(random, 2) ? 1
                                        : draw_size(random, clf_fmin(elements / 2, 200));
    elements /= (double)clf_max(batch, 1);
    for (int axis = rank - 1; axis >= 0; axis--) {
        size[axis] = one_in(random, 6) && elements >= 1 ? (int64_t)clf_fmin(elements, 20000)
                                                        : draw_size(random, elements / 2);
        elements /= (double)size[axis];
    }
    const char *type = clf_dtypes[one_in(random, 2) ? CLF_FLOAT32 : pick(random, 1, 2)].word;
    clf_append_input(text, batch, channels, size, rank);
    clf_append(text, ",%s", type);
    maybe(random, 2, text, "nhwc");
    return type;
}

static bool is_valid(const char *text) {
    clf_op_info info = {.size = sizeof info};
    return clf_op_get_info(&(clf_op){sizeof(clf_op), .text = text}, &info) == CLF_OK;
}

static void append_norm_pass(clf_random *random, clf_norm_method method, char *text) {
    static const char *const activations[] = {"relu",  "silu",       "gelu",
                                              "leaky", "leaky=-0.5", "clamp=-0.5:6"};
    bool inference = method == CLF_BATCH_NORM && one_in(random, 3);
    if (inference)
        clf_append(text, ",inference");
    if (method != CLF_RMS_NORM && pick(random, 1, 5) <= 2) {
        clf_append(text, ",bwd%s", one_in(random, 2) ? ",dx,dw,dbias" : "");
        maybe(random, 2, text, "dx");
        maybe(random, 2, text, "dw");
        maybe(random, 2, text, "dbias");
        return;
    }
    if (!one_in(random, 3))
        clf_append(text, ",bias");
    maybe(random, 3, text, "residual");
    maybe(random, 2, text, activations[pick(random, 0, CLF_COUNT(activations) - 1)]);
    if (method != CLF_RMS_NORM)
        maybe(random, 2, text, "save");
    if (!inference && method == CLF_BATCH_NORM)
        maybe(random, 2, text, "running");
}

void draw_norm(clf_random *random, double most_elements, char text[CLF_CONV_TEXT_SIZE]) {
    static const char *const words[] = {"groupnorm", "instancenorm", "batchnorm", "rmsnorm"};
    static const clf_norm_method methods[] = {CLF_GROUP_NORM, CLF_GROUP_NORM,    CLF_BATCH_NORM,
                                              CLF_BATCH_NORM, CLF_INSTANCE_NORM, CLF_RMS_NORM};
    clf_norm_method method = methods[pick(random, 0, CLF_COUNT(methods) - 1)];
    do {
        int64_t groups = method == CLF_GROUP_NORM ? draw_size(random, 32) : 1;
        int64_t widest = one_in(random, 8) ? 8192 : 256;
        int64_t channels = groups * draw_size(random, (double)widest / (double)groups);
        int64_t size[CLF_MAX_RANK];
        text[0] = '\0';
        clf_append(text, "%s", words[method]);
        const char *type =
            append_tensor(random, most_elements, channels, pick(random, 1, 3), size, text);
        clf_append_setting(text, ",g", &groups, 1, 1);
        if (one_in(random, 2))
            clf_append(text, ",params=%s", type);
        if (one_in(random, 3))
            clf_append(text, ",stats=%s", type);
        maybe(random, 4, text, one_in(random, 2) ? "y=nchw" : "y=nhwc");
        maybe(random, 2, text, one_in(random, 2) ? "eps=1e-6" : "eps=0.001");
        if (method == CLF_RMS_NORM)
            maybe(random, 3, text, "floor");
        if ((method == CLF_GROUP_NORM || method == CLF_INSTANCE_NORM) && one_in(random, 5)) {
            static const char *const kept[] = {"save", "save", "tables", "tables,bias",
                                               "tables,weight,bias"};
            clf_append(text, ",no-output,%s", kept[pick(random, 0, CLF_COUNT(kept) - 1)]);
            continue;
        }
        if (!one_in(random, 4))
            clf_append(text, ",weight");
        append_norm_pass(random, method, text);
    } while (!is_valid(text));
}

static void append_nearest(clf_random *random, const int64_t *size, int rank, char *text) {
    static const char *const scales[] = {"1", "2", "2", "3", "4", "1.5", "2.3", "0.5", "0.7"};
    int form = pick(random, 0, 3);
    if (form == 0)
        clf_append(text, ",scale=2");
    for (int axis = 0; axis < rank && form == 1; axis++)
        clf_append(text, "%s%s",
                   axis ? "x" : ",scale=", scales[pick(random, 0, CLF_COUNT(scales) - 1)]);
    for (int axis = 0; axis < rank && form > 1; axis++)
        clf_append(text, "%s%d", axis ? "x" : ",out=",
                   form == 2 ? 2 * (int)size[axis] - pick(random, 0, 1)
                             : pick(random, 1, 3 * (int)size[axis]));
    maybe(random, 3, text, "bwd");
}

static void append_random_axes(clf_random *random, const char *prefix, int low, int high, int rank,
                               char *text) {
    for (int axis = 0; axis < rank; axis++)
        clf_append(text, "%s%d", axis ? "x" : prefix, pick(random, low, high));
}

static void append_pooling(clf_random *random, int rank, char *text) {
    if (one_in(random, 2)) {
        clf_append(text, "%s", one_in(random, 2) ? ",f2" : ",f3,s2,p1");
    } else {
        append_random_axes(random, ",f", 1, 5, rank, text);
        append_random_axes(random, ",s", 1, 3, rank, text);
        append_random_axes(random, ",p", 0, 2, rank, text);
        if (one_in(random, 3))
            append_random_axes(random, ",d", 1, 3, rank, text);
    }
    maybe(random, 3, text, "ceil");
    maybe(random, 2, text, "indices");
    maybe(random, 3, text, "bwd");
}

void draw_resample(clf_random *random, double most_elements, char text[CLF_CONV_TEXT_SIZE]) {
    static const char *const words[] = {"nearest", "nearest",     "nearest-exact",
                                        "maxpool", "maxpool",     "maxpool",
                                        "pad",     "pad-reflect", "pad-replicate"};
    const char *word = words[pick(random, 0, CLF_COUNT(words) - 1)];
    do {
        int rank = pick(random, 1, 3);
        int64_t size[CLF_MAX_RANK];
        text[0] = '\0';
        clf_append(text, "%s", word);
        append_tensor(random, most_elements / (2 << rank), draw_size(random, 256), rank, size,
                      text);
        if (word[0] == 'n')
            append_nearest(random, size, rank, text);
        if (word[0] == 'm')
            append_pooling(random, rank, text);
        for (int axis = 0; axis < rank && word[0] == 'p'; axis++) {
            int before = pick(random, -1, 4);
            clf_append(text, "%s%d:%d", axis ? "x" : ",p", before, pick(random, -1, 3));
        }
        if (strcmp(word, "pad") == 0)
            maybe(random, 2, text, one_in(random, 2) ? "value=0.1" : "value=-inf");
    } while (!is_valid(text));
}

static void append_parts(clf_random *random, const char *prefix, int64_t left, int64_t unit,
                         char *text) {
    for (int part = 0; left > 0; part++) {
        int64_t size = part == CLF_MAX_PARTS - 1
                           ? left
                           : clf_min(clf_round_up(draw_size(random, (double)left), unit), left);
        clf_append(text, "%s%d", part ? ":" : prefix, (int)size);
        left -= size;
    }
}

static void append_layer(clf_random *random, int rank, int64_t groups, char *text) {
    clf_append(text, ",k%d,g%d", (int)(groups * draw_size(random, 24)), (int)groups);
    if (one_in(random, 2)) {
        clf_append(text, ",f3,p1");
    } else {
        append_random_axes(random, ",f", 1, 4, rank, text);
        for (int axis = 0; axis < rank; axis++)
            clf_append(text, "%s%d:%d", axis ? "x" : ",p", pick(random, 0, 3), pick(random, 0, 2));
    }
    if (one_in(random, 4))
        append_random_axes(random, ",s", 1, 3, rank, text);
    maybe(random, 6, text, "d2");
    maybe(random, 5, text, one_in(random, 3) ? "transposed,op1" : "transposed");
    maybe(random, 5, text, one_in(random, 2) ? "strict" : "tf32");
    maybe(random, 6, text, one_in(random, 2) ? "y=nchw" : "y=nhwc");
}

/* A light one is what a kernel of its own may take. */
static void append_fusion(clf_random *random, int rank, bool is_light, char *text) {
    static const char *const before[] = {"pre-silu", "pre-relu",  "pre-leaky=0.25",
                                         "pre-silu", "pre-snake", "pre-gelu"};
    static const char *const after[] = {"relu", "silu", "leaky", "clamp=-0.5:6", "snake"};
    static const char *const flags[] = {"scale", "shift", "bias", "factor", "image-bias"};
    for (int i = 0; i < (int)CLF_COUNT(flags) - 2 * is_light; i++)
        maybe(random, 3, text, flags[i]);
    maybe(random, 2, text, before[pick(random, 0, (int)CLF_COUNT(before) - 1 - is_light)]);
    maybe(random, 3, text, after[pick(random, 0, (int)CLF_COUNT(after) - 1 - is_light)]);
    maybe(random, 3, text, one_in(random, 2) ? "replicate" : "reflect");
    maybe(random, 3, text, one_in(random, 4) ? "alpha=-2,beta=0.5" : "residual");
    maybe(random, 5, text, one_in(random, 2) ? "stats=1" : "stats=2");
    if (!is_light && one_in(random, 3))
        append_random_axes(random, ",up", 1 + one_in(random, 2), 2, rank, text);
}

/* The first axis outermost, as a video that has been through a 2-D layer lies. */
static void append_frame_strides(int64_t channels, const int64_t *size, int rank, char *text) {
    int64_t plane = (rank > 1 ? size[1] : 1) * (rank > 2 ? size[2] : 1);
    int64_t strides[] = {size[0] * channels * plane, plane, channels * plane,
                         rank > 2 ? size[2] : 1, 1};
    for (int i = 0; i < rank + 2; i++)
        clf_append(text, "%s%d", i ? ":" : ",x=", (int)strides[i]);
}

static bool is_small_and_fused(const char *text, double most_work) {
    clf_desc desc;
    clf_problem problem;
    return clf_desc_parse(text, &desc) == CLF_OK && clf_desc_pose(&desc, &problem) == CLF_OK &&
           problem.kind == CLF_KIND_FUSED && clf_problem_flops(&problem) / 2 <= most_work;
}

void draw_fused(clf_random *random, double most_work, char text[CLF_CONV_TEXT_SIZE]) {
    char words[CLF_CONV_TEXT_SIZE];
    bool is_light = one_in(random, 4);
    do {
        int rank = pick(random, 1, 3);
        int64_t groups = one_in(random, 4) ? draw_size(random, 8) : 1;
        int64_t members = draw_size(random, 160.0 / (double)groups), size[CLF_MAX_RANK];
        int64_t channels = groups * clf_round_up(members, is_light ? 8 : 1);
        words[0] = text[0] = '\0';
        append_tensor(random, most_work / 32, channels, rank, size, words);
        append_layer(random, rank, groups, words);
        append_fusion(random, rank, is_light, words);
        int join = pick(random, 0, 4);
        if (join < 2)
            append_parts(random, join ? ",frames=" : ",parts=", join ? size[0] : channels,
                         is_light && !join ? 32 : 1, words);
        if (one_in(random, 5))
            append_frame_strides(channels, size, rank, words);
        clf_append(text, "%s", words + (words[0] == ','));
    } while (!is_small_and_fused(text, most_work));
}
