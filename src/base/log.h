/* Warnings, and the log that CLIFFLESS_LOG asks for. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

bool clf_logging(void);

/* Writes one line if logging. */
void clf_log(const char *format, ...) CLF_PRINTF(1, 2);

/* Goes to the user's handler, else to the log. */
void clf_warn(const char *format, ...) CLF_PRINTF(1, 2);
void clf_send_warnings_to(clf_warning_handler handler, void *user_data);
