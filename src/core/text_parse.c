#include "base/arithmetic.h"
#include "base/error.h"
#include "core/gemm.h"
#include "core/text.h"

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ", \t\r\n"
enum { LONGEST_WORD = 127 };

typedef struct parser {
    clf_conv_desc conv;
    /* How many values each list held. They are checked once the rank is known. */
    int filters, strides, dilations, pads, output_pads, tensor_strides[4];
    bool same_padding, has_in_channels, has_out_channels;
    /* A string that starts with "gemm" fills this instead of `conv`. */
    bool is_product, has_rows;
    clf_gemm_desc gemm;
    int matrix_strides[3];
} parser;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool read_integer(const char **cursor, int64_t *value) {
    if (!is_digit((*cursor)[**cursor == '-']))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(*cursor, &end, 10);
    *cursor = end;
    return errno == 0;
}

/* Reads "1x2x3", or with `second` also "1:0x2". Returns how many items there were, 0 for an error.
 */
static int read_list(const char *text, char separator, int most, int64_t *first, int64_t *second) {
    for (int count = 0; count < most && read_integer(&text, &first[count]); count++, text++) {
        if (second) {
            second[count] = first[count];
            if (*text == ':' && (text++, !read_integer(&text, &second[count])))
                return 0;
        }
        if (*text != separator)
            return *text ? 0 : count + 1;
    }
    return 0;
}

static bool read_floats(const char *text, int count, float *const *values) {
    char local[LONGEST_WORD + 1];
    size_t length = strlen(text);
    for (size_t i = 0; i <= length; i++)
        local[i] = (char)(text[i] == '.' ? localeconv()->decimal_point[0] : text[i]);
    char *cursor = local;
    for (int i = 0; i < count; i++) {
        char *end;
        *values[i] = strtof(cursor, &end);
        if (end == cursor || *end != (i + 1 < count ? ':' : '\0'))
            return false;
        cursor = end + 1;
    }
    return true;
}

static int index_of(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    return -1;
}

static const char *after(const char *word, const char *prefix) {
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool read_layout(const char *word, clf_layout *layout) {
    static const char *const words[] = {"ncw", "nchw", "ncdhw", "nwc", "nhwc", "ndhwc", NULL};
    int index = index_of(word, words);
    if (index >= 0)
        *layout = index < 3 ? CLF_NCHW : CLF_NHWC;
    return index >= 0;
}

static bool read_keyword(parser *state, const char *word) {
    static const char *const flag_words[] = {"transposed", "bias", "residual", "unaligned", NULL};
    static const uint32_t flags[] = {CLF_CONV_TRANSPOSED, CLF_CONV_BIAS, CLF_CONV_RESIDUAL,
                                     CLF_CONV_UNALIGNED};
    clf_conv_desc *conv = &state->conv;
    int flag = index_of(word, flag_words);
    int dtype = index_of(word, clf_dtype_words);
    int math = index_of(word, clf_math_words);
    int direction = index_of(word, clf_direction_words);
    int activation = index_of(word, clf_activation_words);
    if (flag >= 0)
        conv->flags |= flags[flag];
    else if (dtype >= 0)
        conv->dtype = (clf_dtype)dtype;
    else if (math >= 0)
        conv->math = (clf_math)math;
    else if (direction >= 0)
        conv->direction = (clf_direction)direction;
    else if (activation >= 0 && activation != CLF_CLAMP)
        conv->activation = (clf_activation)activation;
    else if (strcmp(word, "same") == 0)
        state->same_padding = true;
    else
        return read_layout(word, &conv->layout);
    return true;
}

static bool read_assignment(parser *state, const char *word) {
    clf_conv_desc *conv = &state->conv;
    const char *value = strchr(word, '=') + 1;
    if (after(word, "alpha=")) {
        conv->flags |= CLF_CONV_EXACT_ALPHA;
        return read_floats(value, 1, (float *[]){&conv->alpha});
    }
    if (after(word, "beta="))
        return read_floats(value, 1, (float *[]){&conv->beta});
    if (after(word, "residual=")) {
        conv->flags |= CLF_CONV_RESIDUAL;
        return read_floats(value, 1, (float *[]){&conv->residual_scale}) &&
               conv->residual_scale != 0;
    }
    if (after(word, "clamp=")) {
        conv->activation = CLF_CLAMP;
        return read_floats(value, 2, (float *[]){&conv->clamp_min, &conv->clamp_max});
    }
    static const char *const names[] = {"x=", "w=", "y=", "r="};
    clf_tensor_desc *tensors[] = {&conv->x, &conv->w, &conv->y, &conv->residual};
    for (size_t i = 0; i < CLF_COUNT(names); i++) {
        if (!after(word, names[i]))
            continue;
        if (read_layout(value, &tensors[i]->layout))
            return true;
        tensors[i]->layout = CLF_STRIDED;
        state->tensor_strides[i] =
            read_list(value, ':', 2 + CLF_MAX_RANK, tensors[i]->strides, NULL);
        return state->tensor_strides[i] > 0;
    }
    return false;
}

static bool read_axes(const char *text, int64_t *values, int64_t *second, int *count) {
    *count = read_list(text, 'x', CLF_MAX_RANK, values, second);
    return *count > 0;
}

static bool read_size(parser *state, const char *word) {
    clf_conv_desc *conv = &state->conv;
    switch (word[0]) {
    case 'n':
        return read_list(word + 1, 'x', 1, &conv->batch, NULL);
    case 'c':
        state->has_in_channels = true;
        return read_list(word + 1, 'x', 1, &conv->in_channels, NULL);
    case 'k':
        state->has_out_channels = true;
        return read_list(word + 1, 'x', 1, &conv->out_channels, NULL);
    case 'g':
        return read_list(word + 1, 'x', 1, &conv->groups, NULL);
    case 'f':
        return read_axes(word + 1, conv->filter, NULL, &state->filters);
    case 's':
        return read_axes(word + 1, conv->stride, NULL, &state->strides);
    case 'd':
        return read_axes(word + 1, conv->dilation, NULL, &state->dilations);
    case 'p':
        return read_axes(word + 1, conv->pad_before, conv->pad_after, &state->pads);
    case 'o':
        return word[1] == 'p' &&
               read_axes(word + 2, conv->output_padding, NULL, &state->output_pads);
    default:
        return conv->rank == 0 && read_axes(word, conv->input, NULL, &conv->rank);
    }
}

/* One value stands for every axis. A written 0 is refused where a descriptor would take it for the
 * default. */
static clf_status spread(const char *name, int64_t *values, int count, int rank, bool may_be_zero) {
    if (count > 1 && count != rank)
        return clf_fail(CLF_INVALID_ARGUMENT, "%s has %d values, but the input size has %d", name,
                        count, rank);
    for (int axis = 0; count > 0 && axis < rank; axis++) {
        values[axis] = values[count == 1 ? 0 : axis];
        if (values[axis] == 0 && !may_be_zero)
            return clf_fail(CLF_INVALID_ARGUMENT, "%s is 0, but must be at least 1", name);
    }
    return CLF_OK;
}

static void pad_to_same_size(clf_conv_desc *conv) {
    for (int axis = 0; axis < conv->rank; axis++) {
        /* Sizes out of range are reported later, and must not overflow here. */
        int64_t taps = clf_min(clf_max(conv->filter[axis], 1), INT32_MAX);
        int64_t total = (taps - 1) * clf_min(clf_max(conv->dilation[axis], 1), INT32_MAX);
        conv->pad_before[axis] = total / 2;
        conv->pad_after[axis] = total - total / 2;
    }
}

static clf_status finish(parser *state) {
    clf_conv_desc *conv = &state->conv;
    const char *missing = !state->has_in_channels    ? "input channels, as c64"
                          : !conv->rank              ? "input size, as 56x56"
                          : !state->has_out_channels ? "output channels, as k64"
                          : !state->filters          ? "filter, as f3"
                                                     : NULL;
    if (missing)
        return clf_fail(CLF_INVALID_ARGUMENT, "the problem lacks its %s", missing);
    CLF_TRY(spread("groups", &conv->groups, 1, 1, false));
    CLF_TRY(spread("filter", conv->filter, state->filters, conv->rank, false));
    CLF_TRY(spread("stride", conv->stride, state->strides, conv->rank, false));
    CLF_TRY(spread("dilation", conv->dilation, state->dilations, conv->rank, false));
    CLF_TRY(spread("padding", conv->pad_before, state->pads, conv->rank, true));
    CLF_TRY(spread("padding", conv->pad_after, state->pads, conv->rank, true));
    CLF_TRY(spread("output padding", conv->output_padding, state->output_pads, conv->rank, true));
    for (size_t i = 0; i < CLF_COUNT(state->tensor_strides); i++)
        if (state->tensor_strides[i] && state->tensor_strides[i] != 2 + conv->rank)
            return clf_fail(CLF_INVALID_ARGUMENT, "%c= needs %d strides", "xwyr"[i],
                            2 + conv->rank);
    if (state->same_padding && state->pads)
        return clf_fail(CLF_INVALID_ARGUMENT, "the problem has both 'same' and a padding");
    if (state->same_padding)
        pad_to_same_size(conv);
    return CLF_OK;
}

static bool read_matrix(const char *value, clf_matrix_desc *matrix, int *count) {
    static const char *const words[] = {"rows", "columns", NULL};
    int64_t strides[3] = {0};
    int layout = index_of(value, words);
    *count = layout < 0 ? read_list(value, ':', 3, strides, NULL) : 0;
    *matrix = (clf_matrix_desc){layout < 0 ? CLF_BY_STRIDES : (clf_matrix_layout)layout, strides[0],
                                strides[1], strides[2]};
    return layout >= 0 || *count >= 2;
}

static bool read_product_word(parser *state, const char *word) {
    clf_gemm_desc *gemm = &state->gemm;
    clf_matrix_desc *matrices[] = {&gemm->a, &gemm->b, &gemm->c};
    int dtype = index_of(word, clf_dtype_words);
    int math = index_of(word, clf_math_words);
    gemm->dtype = dtype >= 0 ? (clf_dtype)dtype : gemm->dtype;
    gemm->math = math >= 0 ? (clf_math)math : gemm->math;
    if (dtype >= 0 || math >= 0)
        return true;
    if (word[0] >= 'a' && word[0] <= 'c' && word[1] == '=')
        return read_matrix(word + 2, matrices[word[0] - 'a'],
                           &state->matrix_strides[word[0] - 'a']);
    if (after(word, "alpha="))
        return read_floats(word + 6, 1, (float *[]){&gemm->alpha}) && gemm->alpha != 0;
    if (after(word, "beta="))
        return read_floats(word + 5, 1, (float *[]){&gemm->beta});
    if (after(word, "batch"))
        return read_list(word + 5, 'x', 1, &gemm->batch, NULL) && gemm->batch != 0;
    state->has_rows |= word[0] == 'm';
    int64_t *size = word[0] == 'm' ? &gemm->m : word[0] == 'n' ? &gemm->n : &gemm->k;
    return strchr("mnk", word[0]) && read_list(word + 1, 'x', 1, size, NULL);
}

static clf_status finish_product(parser *state) {
    if (!state->has_rows || !state->gemm.n || !state->gemm.k)
        return clf_fail(CLF_INVALID_ARGUMENT, "a product needs m, and n and k of at least 1");
    for (int i = 0; i < 3; i++)
        if (state->matrix_strides[i] == 2 && state->gemm.batch > 1)
            return clf_fail(CLF_INVALID_ARGUMENT, "%c= needs a third stride, for the batch",
                            'a' + i);
    CLF_TRY(clf_gemm_complete(&state->gemm));
    state->conv = clf_gemm_as_conv(&state->gemm);
    return CLF_OK;
}

static bool read_word(parser *state, const char *word, bool is_first) {
    if (state->is_product)
        return read_product_word(state, word);
    state->is_product = is_first && strcmp(word, "gemm") == 0;
    return state->is_product ||
           (strchr(word, '=') ? read_assignment(state, word)
                              : read_keyword(state, word) || read_size(state, word));
}

clf_status clf_text_parse(const char *text, clf_conv_desc *conv) {
    parser state = {.conv = {.size = sizeof *conv, .batch = 1, .groups = 1}};
    const char *first = text + strspn(text, SEPARATORS);
    for (text = first; *text; text += strspn(text, SEPARATORS)) {
        size_t length = strcspn(text, SEPARATORS);
        char word[LONGEST_WORD + 1] = "";
        for (size_t i = 0; i < length && i < LONGEST_WORD; i++)
            word[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
        if (length > LONGEST_WORD || !read_word(&state, word, text == first))
            return clf_fail(CLF_INVALID_ARGUMENT,
                            "cannot read '%.40s' in the problem; one looks like %s", word,
                            state.is_product ? "gemm,m256,n2,k256,batch8,b=columns"
                                             : "n1,c64,56x56,k64,f3,s1,p1,fp16,nhwc");
        text += length;
    }
    CLF_TRY(state.is_product ? finish_product(&state) : finish(&state));
    *conv = state.conv;
    return CLF_OK;
}
