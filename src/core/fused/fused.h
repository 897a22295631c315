/* A forward convolution with a prologue, or with more of an epilogue than clf_epilogue holds. Its
 * description is a convolution's, but it is a kind of problem of its own, so that no plain solver
 * meets it. The problem is the completed description itself, and x and y are the user's. */
#pragma once

#include "core/kind.h"

enum {
    CLF_PROLOGUE_FLAGS = CLF_CONV_SCALE | CLF_CONV_SHIFT | CLF_CONV_FACTOR,
    CLF_FUSION_FLAGS = CLF_PROLOGUE_FLAGS | CLF_CONV_IMAGE_BIAS | CLF_CONV_JOIN_FRAMES
};

static inline bool clf_has_prologue(const clf_conv_desc *conv) {
    return conv->flags & CLF_PROLOGUE_FLAGS || conv->input_activation;
}

static inline bool clf_is_upsampled(const clf_conv_desc *conv) {
    bool any = false;
    for (int axis = 0; axis < conv->rank; axis++)
        any |= conv->upsample[axis] > 1;
    return any;
}

/* complete.c */
bool clf_is_fused(const clf_conv_desc *conv);
clf_status clf_complete_fusion(clf_conv_desc *conv);

/* text.c. `upsamples` counts the values of that list. */
bool clf_read_fusion(const char *word, clf_conv_desc *conv, int *upsamples);
void clf_write_fusion(const clf_conv_desc *conv, char *text);

/* kind.c. The rest takes a completed description. */
clf_status clf_fused_pose(const clf_conv_desc *conv, clf_problem *problem);

/* The layer alone, on an input that is already joined and upsampled, and with zeros for padding. */
clf_conv_desc clf_plain_layer(const clf_conv_desc *conv);
clf_status clf_plain_problem(const clf_conv_desc *conv, clf_problem *layer);

/* Whether, beyond parts, padding and statistics, it adds to that layer only what a loader can do to
 * each element in passing: a scale, a shift, and an activation. */
bool clf_is_pointwise_fusion(const clf_conv_desc *conv);

static inline int clf_part_count(const clf_conv_desc *conv) {
    int count = 1;
    while (count < CLF_MAX_PARTS && conv->parts[count])
        count++;
    return count;
}

static inline clf_role clf_part_role(int part) {
    return part ? (clf_role)(CLF_SECOND_PART + part - 1) : CLF_X;
}

/* The channels, or frames, that come before a part. */
static inline int64_t clf_part_start(const clf_conv_desc *conv, int part) {
    int64_t start = 0;
    while (part--)
        start += conv->parts[part];
    return start;
}
