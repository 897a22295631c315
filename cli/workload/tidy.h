/* Undoes what terminals, shells, word processors and web pages do to a line. */
#pragma once

#include <stdbool.h>

/* Blanks the mark with which sh (\), PowerShell (`) or cmd (^) continues a line, if it has one. */
bool drop_continuation(char *line);

/* Turns tabs, quotes and odd spaces into spaces and dashes into hyphens, drops colour codes, and
 * trims. Works in place, and returns the new start. */
char *tidy_line(char *line);
