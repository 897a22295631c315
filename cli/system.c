#include "system.h"

#include "system/calls.h"
#include "workload/support.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_exists(const char *path) { return access(path, F_OK) == 0; }

size_t folder_length(const char *path) {
    size_t length = strlen(path);
    while (length > 0 && !strchr(PATH_SEPARATORS, path[--length])) {
    }
    return length;
}

bool folder_is_writable(const char *path) {
    char *ancestor = copy_text(path);
    for (size_t length; !path_exists(ancestor) && (length = folder_length(ancestor)) > 0;)
        ancestor[length] = '\0';
    const char *existing = path_exists(ancestor) ? ancestor : *path == '/' ? "/" : ".";
    bool writable = !is_regular_file(existing) && can_create_in(existing);
    free(ancestor);
    return writable;
}

static char *join(const char *first, size_t length, char separator, const char *second) {
    size_t capacity = length + strlen(second) + 2;
    char *joined = allocate(capacity, 1);
    snprintf(joined, capacity, "%.*s%c%s", (int)length, first, separator, second);
    return joined;
}

char *join_path(const char *folder, size_t length, const char *name) {
    return join(folder, length, PATH_SEPARATORS[0], name);
}

char *file_in(const char *folder, size_t length, const char *name) {
    char *path = join_path(folder, length, name);
    if (is_regular_file(path))
        return path;
    free(path);
    return NULL;
}

char *find_drop_in(void) {
    static const char *const places[] = {BUILT_DROP_IN, INSTALLED_FOLDER "/" DROP_IN_NAME};
    char *program = own_path(), *found = NULL;
    for (size_t i = 0; program && !found && i < COUNT(places); i++) {
        char *path = join_path(program, folder_length(program), places[i]);
        found = full_path(path);
        free(path);
    }
    free(program);
    return found;
}

char *find_program(const char *name) {
    if (is_regular_file(name))
        return full_path(name);
    const char *folders = strpbrk(name, PATH_SEPARATORS) ? NULL : getenv("PATH");
    char *found = NULL;
    while (!found && folders && *folders) {
        size_t length = strcspn(folders, (char[]){LIST_SEPARATOR, '\0'});
        found = file_in(folders, length, name);
        folders += length + (folders[length] != '\0');
    }
    return found;
}

void add_to_list(const char *variable, const char *item, bool in_front) {
    const char *old = getenv(variable);
    char *list = !old || !*old ? copy_text(item)
                 : in_front    ? join(item, strlen(item), LIST_SEPARATOR, old)
                               : join(old, strlen(old), LIST_SEPARATOR, item);
    set_variable(variable, list);
    free(list);
}

static bool release_output(output_file *output, bool succeeded) {
    if (!succeeded)
        complain("cannot write %s: %s", output->path, strerror(errno));
    if (output->draft)
        remove(output->draft);
    free(output->path);
    free(output->draft);
    *output = (output_file){0};
    return succeeded;
}

bool output_open(output_file *output, const char *path) {
    *output = (output_file){.path = copy_text(path)};
    if (is_replaceable(path)) {
        size_t capacity = strlen(path) + 32;
        output->draft = allocate(capacity, 1);
        snprintf(output->draft, capacity, "%s.%ld.tmp", path, (long)getpid());
    }
    output->file = fopen(output->draft ? output->draft : path, "w");
    return output->file || release_output(output, false);
}

bool output_finish(output_file *output) {
    bool written = !ferror(output->file);
    written &= fclose(output->file) == 0;
    return release_output(output,
                          written && (!output->draft || replace_file(output->draft, output->path)));
}

bool output_possible(const char *path) {
    output_file output;
    if (!is_replaceable(path)) {
        struct stat status;
        bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        if (!folder && (access(path, W_OK) == 0 || errno == ENOENT))
            return true;
        complain("cannot write %s: %s", path, strerror(folder ? EISDIR : errno));
        return false;
    }
    if (!output_open(&output, path))
        return false;
    fclose(output.file);
    return release_output(&output, true);
}
