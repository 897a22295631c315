/* A batch of matrix products as a layer: rows are its batch, and the products are its groups.
 *
 * A layer's groups lie one after another in its channels, but a product's batch strides are free.
 * So CLF_CONV_GEMM gives each tensor's last stride, idle along an axis of size 1, to the groups. */
#pragma once

#include "cliffless.h"

/* Fills in the defaults, spells out every stride, and checks all. */
clf_status clf_gemm_complete(clf_gemm_desc *gemm);

/* Both take completed descriptions. */
clf_conv_desc clf_gemm_as_conv(const clf_gemm_desc *gemm);
clf_gemm_desc clf_gemm_of_conv(const clf_conv_desc *conv);

/* Whether a layer that is complete but for this check is a valid product. */
clf_status clf_gemm_check_conv(const clf_conv_desc *conv);

/* The simplest layout that gives a matrix's strides. */
clf_matrix_layout clf_matrix_layout_of(const clf_matrix_desc *matrix, int64_t rows, int64_t columns,
                                       int64_t batch);
