/* What the process's surroundings say: settings, folders, identity and the date. */
#pragma once

#include "cliffless.h"

#include <stdbool.h>

/* NULL if the variable is unset or empty. */
const char *clf_setting(const char *name);

/* Cliffless's own folder in the user's cache. False if the user has none. */
bool clf_cache_folder(char path[CLF_PATH_SIZE]);

/* Empty if the machine has none. */
enum { CLF_HOST_NAME_SIZE = 256 };
void clf_host_name(char name[CLF_HOST_NAME_SIZE]);

/* Differs between calls, processes and machines. */
uint64_t clf_unique_number(void);

int64_t clf_unix_milliseconds(void);
