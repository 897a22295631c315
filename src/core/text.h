/* Problem strings, as docs/problems.md defines them. They do not depend on the locale. */
#pragma once

#include "cliffless.h"

/* Checks only the syntax. */
clf_status clf_text_parse(const char *text, clf_conv_desc *conv);

/* For a completed description. Defaults are left out, so equal layers print alike. */
void clf_text_format(const clf_conv_desc *conv, char text[CLF_CONV_TEXT_SIZE]);

/* The words for each enumeration, by value. Each list ends in NULL. */
extern const char *const clf_dtype_words[];
extern const char *const clf_math_words[];
extern const char *const clf_direction_words[];
extern const char *const clf_activation_words[];
