#include "gpu/embedded.h"

#include <string.h>

int clf_find_embedded(const char *folder, const char *name) {
    size_t length = strlen(folder);
    for (int i = 0; clf_embedded_files[i].name; i++) {
        const char *path = clf_embedded_files[i].name;
        if (!strncmp(path, folder, length) && path[length] == '/' &&
            !strcmp(path + length + 1, name))
            return i;
    }
    return -1;
}

int clf_count_embedded(void) {
    int count = 0;
    while (clf_embedded_files[count].name)
        count++;
    return count;
}
