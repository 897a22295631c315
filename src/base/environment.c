#include "base/environment.h"

#include "base/hash.h"

#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

uint64_t clf_unique_number(void) {
    static atomic_uint calls;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char host[CLF_HOST_NAME_SIZE];
    clf_host_name(host);
    uint64_t parts[] = {(uint64_t)now.tv_sec, (uint64_t)now.tv_nsec, (uint64_t)getpid(),
                        (uintptr_t)&now, atomic_fetch_add(&calls, 1)};
    return clf_hash(clf_hash_text(0, host), parts, sizeof parts);
}

int64_t clf_unix_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
