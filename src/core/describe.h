/* From the user's description of a layer to a problem. */
#pragma once

#include "core/problem.h"

/* Fills in the defaults, clears what is unused, and checks sizes, enumerations and the epilogue. */
clf_status clf_conv_complete(clf_conv_desc *conv);

/* For a completed description. */
int64_t clf_conv_output(const clf_conv_desc *conv, int axis);

/* Completes a copy of `conv`, checks its tensors too, and builds the problem. Every byte of the
 * result is set, so problems may be hashed and compared as memory. */
clf_status clf_problem_from_conv(const clf_conv_desc *conv, clf_problem *problem);
