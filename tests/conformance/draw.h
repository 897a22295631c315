#pragma once

#include "base/random.h"
#include "cliffless.h"

/* A valid random layer of at most `most_work` multiply-adds, of one of the kinds that solvers
 * specialise in or of none, with any direction, type, strides and epilogue. */
clf_conv_desc draw_conv(clf_random *random, double most_work);
