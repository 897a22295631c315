#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[CLF_MESSAGE_SIZE];

void clf_set_message(const char *format, ...) {
    /* Formatted apart, so that a new message may quote the old one. */
    char text[CLF_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, sizeof message);
}

const char *clf_message(void) { return message; }
