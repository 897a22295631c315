/* How many processors affinity and control groups leave to this process. */
#include "base/arithmetic.h"
#include "base/processor.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PATH_SIZE = 1024, MOST_PROCESSORS = 8192 };

/* The file's first two numbers. Those that are missing, or are words, read as 0. */
static void read_numbers(const char *folder, const char *name, int64_t number[2]) {
    char path[2 * PATH_SIZE + 32];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest;
    number[0] = strtoll(line, &rest, 10);
    number[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_in(const char *folder) {
    int64_t limit[2];
    read_numbers(folder, "cpu.max", limit);
    if (limit[0] <= 0) {
        int64_t period[2];
        read_numbers(folder, "cpu.cfs_quota_us", limit);
        read_numbers(folder, "cpu.cfs_period_us", period);
        limit[1] = period[0];
    }
    return limit[0] > 0 && limit[1] > 0 ? (limit[0] - 1) / limit[1] + 1 : INT_MAX;
}

/* A container often sees its own group at the top, under a name that does not exist there. */
static int64_t quota_from(const char *mount, const char *controllers, char *group) {
    int64_t quota = INT_MAX;
    for (;;) {
        char folder[2 * PATH_SIZE];
        snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group);
        quota = clf_min(quota, quota_in(folder));
        char *last = strrchr(group, '/');
        if (!last)
            return quota;
        *last = '\0';
    }
}

int clf_cgroup_quota(const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return 0;
    int64_t quota = INT_MAX;
    char line[PATH_SIZE];
    while (fgets(line, sizeof line, file)) { /* "id:controllers:group", with no controllers in v2 */
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group)
            continue;
        *group++ = '\0';
        if (!*controllers || strstr(controllers, "cpu"))
            quota = clf_min(quota, quota_from(mount, controllers, group));
    }
    fclose(file);
    return quota == INT_MAX ? 0 : (int)quota;
}

int clf_usable_processors(void) {
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t mask[MOST_PROCESSORS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) == 0)
        count = CPU_COUNT_S(sizeof mask, mask);
#endif
    int quota = clf_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return (int)clf_max(1, quota ? clf_min(count, quota) : count);
}
