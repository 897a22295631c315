#include "base/environment.h"
#include "base/files.h"

#include <stdlib.h>
#include <unistd.h>

const char *clf_setting(const char *name) {
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

bool clf_cache_folder(char path[CLF_PATH_SIZE]) {
    /* The XDG specification has a relative path ignored. */
    const char *cache = clf_setting("XDG_CACHE_HOME");
    if (cache && cache[0] == '/')
        return clf_join_path(path, cache, "cliffless");
    const char *home = clf_setting("HOME");
    return home && clf_join_path(path, home, ".cache/cliffless");
}

void clf_host_name(char name[CLF_HOST_NAME_SIZE]) {
    name[0] = name[CLF_HOST_NAME_SIZE - 1] = '\0';
    gethostname(name, CLF_HOST_NAME_SIZE - 1);
}
