#include "workload/reading.h"

#include <stdarg.h>
#include <string.h>

line_kind conclude(reading *result, line_kind kind, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->cause, sizeof result->cause, format, arguments);
    va_end(arguments);
    return kind;
}

/* CHWN. The sizes have been checked, so their product fits. */
static clf_tensor_desc outermost_last(int64_t outer, const int64_t *axes) {
    outer = outer ? outer : 1;
    return (clf_tensor_desc){CLF_STRIDED, {1, axes[0] * axes[1] * outer, axes[1] * outer, outer}};
}

line_kind finish_miopen_reading(reading *result, const char *const layouts[3]) {
    static const char *const dense[][3] = {{"NCHW", "NHWC", NULL}, {"NCDHW", "NDHWC", NULL}};
    static const char *const vectorised[] = {"NCHWc", "CHWNc", NULL};
    clf_conv_desc *conv = &result->conv;
    int64_t output[CLF_MAX_RANK];
    double flops;
    if (clf_conv_output_size(conv, output) != CLF_OK || clf_conv_flops(conv, &flops) != CLF_OK)
        return conclude(result, LINE_BAD, "%s", clf_last_error());
    bool transposed = conv->flags & CLF_CONV_TRANSPOSED;
    clf_tensor_desc *tensors[] = {&conv->x, &conv->w, &conv->y};
    const int64_t outer[] = {conv->batch, transposed ? conv->in_channels : conv->out_channels,
                             conv->batch};
    const int64_t *axes[] = {conv->input, conv->filter, output};
    for (size_t i = 0; i < COUNT(tensors); i++) {
        int index = layouts[i] ? word_index(layouts[i], dense[conv->rank == 3]) : 0;
        if (index >= 0)
            tensors[i]->layout = index ? CLF_NHWC : CLF_NCHW;
        else if (conv->rank == 2 && strcmp(layouts[i], "CHWN") == 0)
            *tensors[i] = outermost_last(outer[i], axes[i]);
        else if (word_index(layouts[i], vectorised) >= 0)
            return conclude(result, LINE_UNSUPPORTED, "%s", layouts[i]);
        else
            return conclude(result, LINE_BAD, "'%.40s' is not a layout of a %d-D convolution",
                            layouts[i], conv->rank);
    }
    return LINE_READ;
}
