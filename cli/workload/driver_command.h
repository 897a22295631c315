/* MIOpenDriver's convolution commands, bare or inside a log line. */
#pragma once

#include "workload/reading.h"

/* Reads the first command at `*line`, and leaves there what follows a shell's ; or &&. */
line_kind read_driver_command(char **line, reading *result);

/* How many of these words make up one command that was typed without quotes; 0 if none starts. */
int driver_command_words(int count, char *const *words);
