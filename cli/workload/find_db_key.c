/* c1-[d1-]h1-w1-FILTER-c2-[d2-]h2-w2-N-PAD-STRIDE-DILATION-bias-LAYOUTS-TYPES-DIR[_suffix...]
 * Tensor 1 is x in a forward key, and y in both backward ones. */
#include "workload/find_db.h"
#include "workload/workload.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_KEY = 511 };

typedef struct key_tensor {
    int64_t channels, size[CLF_MAX_RANK];
    const char *layout;
} key_tensor;

/* Reads `count` numbers with `separator` between them and a hyphen after. */
static bool scan_numbers(const char **cursor, int count, char separator, int64_t *values) {
    for (int i = 0; i < count; i++, ++*cursor)
        if (!scan_count(cursor, &values[i]) || values[i] > INT32_MAX ||
            **cursor != (i + 1 < count ? separator : '-'))
            return false;
    return true;
}

static bool scan_tensor(const char **cursor, int rank, key_tensor *tensor) {
    return scan_numbers(cursor, 1, '-', &tensor->channels) &&
           scan_numbers(cursor, rank, '-', tensor->size);
}

/* Returns the name of the field that could not be read, or NULL. */
static const char *scan_sizes(const char **cursor, clf_conv_desc *conv, key_tensor tensors[2]) {
    int rank = conv->rank;
    int64_t bias;
    return !scan_tensor(cursor, rank, &tensors[0])              ? "first tensor"
           : !scan_numbers(cursor, rank, 'x', conv->filter)     ? "filter"
           : !scan_tensor(cursor, rank, &tensors[1])            ? "second tensor"
           : !scan_numbers(cursor, 1, '-', &conv->batch)        ? "batch"
           : !scan_numbers(cursor, rank, 'x', conv->pad_before) ? "padding"
           : !scan_numbers(cursor, rank, 'x', conv->stride)     ? "stride"
           : !scan_numbers(cursor, rank, 'x', conv->dilation)   ? "dilation"
           : !scan_numbers(cursor, 1, '-', &bias)               ? "bias"
                                                                : NULL;
}

/* MIOpen stores outputs against the size rule for "same" padding, and where it has raised an empty
 * output to 1. Both read zeros past the end. */
static line_kind match_output(const int64_t *output, reading *result) {
    clf_conv_desc *conv = &result->conv;
    for (int axis = 0; axis < conv->rank; axis++) {
        int64_t input = conv->input[axis], stride = conv->stride[axis];
        if (!stride || !conv->dilation[axis])
            return conclude(result, LINE_BAD, "the key has a stride or dilation of 0");
        int64_t pad = conv->pad_after[axis] = conv->pad_before[axis];
        int64_t slack = input + 2 * pad - (conv->filter[axis] - 1) * conv->dilation[axis] - 1;
        int64_t by_rule = slack < 0 ? 0 : slack / stride + 1;
        if (output[axis] == by_rule && by_rule > 0)
            continue;
        bool same = output[axis] == (input + stride - 1) / stride;
        if (output[axis] <= by_rule || !(same || output[axis] == 1))
            return conclude(result, LINE_BAD,
                            "the key has an output size of %" PRId64
                            " where its other sizes give %" PRId64,
                            output[axis], by_rule);
        conv->pad_after[axis] += (output[axis] - 1) * stride - slack;
        result->odd_size = true;
    }
    return LINE_READ;
}

/* Unknown suffixes are passed over, since that is how MIOpen adds features. */
static line_kind read_suffixes(char *suffixes, reading *result) {
    line_kind kind = LINE_READ;
    for (const char *suffix; (suffix = cut_field(&suffixes, '_')) != NULL;) {
        if (suffix[0] == 'g' && (!suffix[1] || is_digit(suffix[1]))) {
            if (!parse_integer(suffix + 1, &result->conv.groups) || result->conv.groups < 1)
                return conclude(result, LINE_BAD, "the key has a bad group count '_%.40s'", suffix);
        } else if (strcmp(suffix, "cxTF32") == 0) {
            result->conv.math = CLF_MATH_TF32;
        } else if (suffix[0] == 'c' && suffix[1] && strchr("iwo", suffix[1]) &&
                   (suffix[2] == 'F' || suffix[2] == 'B')) {
            kind = conclude(result, LINE_UNSUPPORTED, "cast to %.16s", suffix + 2);
        }
    }
    return kind;
}

static line_kind read_types(const char *types, reading *result) {
    static const char *const own[] = {"FP32", "FP16", "BF16", NULL};
    int dtype = word_index(types, own);
    if (dtype >= 0) {
        result->conv.dtype = (clf_dtype)dtype;
        return LINE_READ;
    }
    if (!after_prefix(types, "FP") && !after_prefix(types, "BF") && !after_prefix(types, "INT"))
        return conclude(result, LINE_BAD, "'%.40s' is not one of MIOpen's types", types);
    return conclude(result, LINE_UNSUPPORTED, "%.40s", types);
}

static line_kind worse(line_kind a, line_kind b) { return a > b ? a : b; }

static line_kind read_tail(char *tail, key_tensor tensors[2], reading *result) {
    static const char *const directions[] = {"F", "B", "W", NULL};
    char *suffixes = tail, *words[6];
    size_t count = 0;
    cut_field(&suffixes, '_');
    while (count < COUNT(words) && tail)
        words[count++] = cut_field(&tail, '-');
    int direction = count == 3 || count == 5 ? word_index(words[count - 1], directions) : -1;
    if (direction < 0)
        return conclude(result, LINE_BAD, "the key does not end in LAYOUT-TYPE-F, -B or -W");
    clf_conv_desc *conv = &result->conv;
    tensors[0].layout = words[0];
    tensors[1].layout = words[count - 3];

    const key_tensor *x = &tensors[direction != CLF_FORWARD],
                     *y = &tensors[direction == CLF_FORWARD];
    result->directions = DIRECTION_BIT(direction);
    conv->direction = (clf_direction)direction;
    conv->in_channels = x->channels;
    conv->out_channels = y->channels;
    memcpy(conv->input, x->size, sizeof conv->input);
    const char *layouts[] = {x->layout, words[count == 5], y->layout};
    line_kind kind = match_output(y->size, result);
    if (kind != LINE_BAD)
        kind = read_suffixes(suffixes, result);
    if (kind != LINE_BAD)
        kind = worse(kind, read_types(words[count - 2], result));
    return kind == LINE_BAD ? kind : worse(kind, finish_miopen_reading(result, layouts));
}

line_kind read_find_db_key(const char *key, reading *result) {
    *result = (reading){.conv = {.size = sizeof result->conv, .rank = -1, .groups = 1}};
    if (strlen(key) > LONGEST_KEY)
        return conclude(result, LINE_BAD, "the key is longer than %d bytes", LONGEST_KEY);
    for (const char *c = key; *c && *c != 'x'; c++)
        result->conv.rank += *c == '-';
    if (result->conv.rank != 2 && result->conv.rank != 3)
        return conclude(result, LINE_BAD, "'%.60s' is not a 2-D or 3-D find-db key", key);
    if (result->conv.rank == 3 && strstr(key, "-NCHW-"))
        return conclude(result, LINE_BAD,
                        "a broken 3-D key (layout NCHW), which MIOpen itself never matches");
    key_tensor tensors[2] = {0};
    const char *cursor = key;
    const char *fault = scan_sizes(&cursor, &result->conv, tensors);
    if (fault)
        return conclude(result, LINE_BAD, "cannot read the %s in the %d-D key '%.100s'", fault,
                        result->conv.rank, key);
    char tail[LONGEST_KEY + 1];
    memcpy(tail, cursor, strlen(cursor) + 1);
    return read_tail(tail, tensors, result);
}
