/* What system.c shares with the file for each operating system. */
#pragma once

#include "system.h"

void add_to_list(const char *variable, const char *item, bool in_front);

bool can_create_in(const char *existing_folder);

/* Free both. NULL if there is no such file. */
char *full_path(const char *path);
char *own_path(void);

/* Links, pipes and devices are written in place: a rename would replace the link itself. */
bool is_replaceable(const char *path);
bool replace_file(const char *draft, const char *path);
