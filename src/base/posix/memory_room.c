/* How much host memory can still be touched, by Linux's own accounts. */
#include "base/arithmetic.h"
#include "base/files.h"
#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct query {
    const char *label;
    char rest[CLF_PATH_SIZE];
} query;

static clf_status keep_rest(void *data, char *line, size_t length) {
    query *asked = data;
    size_t label = strlen(asked->label);
    if (!asked->rest[0] && length > label && strncmp(line, asked->label, label) == 0)
        snprintf(asked->rest, sizeof asked->rest, "%s", line + label);
    return CLF_OK;
}

static double read_number(const char *folder, const char *name, const char *label, double absent) {
    char path[CLF_PATH_SIZE];
    query asked = {.label = label};
    if (!clf_join_path(path, folder, name) || clf_file_read_lines(path, keep_rest, &asked))
        return absent;
    char *end;
    double number = (double)strtoull(asked.rest, &end, 10);
    return end == asked.rest ? absent : number;
}

/* Cached files give way, so only anonymous memory counts as used. */
static double cgroup_room(void) {
    static const char root[] = "/sys/fs/cgroup";
    double room = read_number(root, "memory/memory.limit_in_bytes", "", INFINITY) -
                  read_number(root, "memory/memory.stat", "total_rss ", 0);
    query own = {.label = "0::/"};
    char folder[CLF_PATH_SIZE];
    if (clf_file_read_lines("/proc/self/cgroup", keep_rest, &own) ||
        !clf_join_path(folder, root, own.rest))
        return room;
    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
        room = clf_fmin(room, read_number(folder, "memory.max", "", INFINITY) -
                                  read_number(folder, "memory.stat", "anon ", 0));
    return room;
}

double clf_host_room(void) {
    return clf_fmin(1024 * read_number("/proc", "meminfo", "MemAvailable:", INFINITY),
                    cgroup_room());
}
