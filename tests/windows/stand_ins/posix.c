#include "posix.h"

#include "cmocka.h"
#include "sys/mman.h"

#include <stdlib.h>
#include <windows.h>

int setenv(const char *name, const char *value, int replace) {
    return replace || !getenv(name) ? _putenv_s(name, value) : 0;
}

int unsetenv(const char *name) { return _putenv_s(name, ""); }

char *mkdtemp(char *pattern) {
    char *digits = pattern + strlen(pattern) - 6;
    for (unsigned attempt = 0; attempt < 1000; attempt++) {
        snprintf(digits, 7, "%06lx", (GetCurrentProcessId() * 1000 + attempt) & 0xffffff);
        if (CreateDirectoryA(pattern, NULL))
            return pattern;
    }
    return NULL;
}

void *mmap(void *place, size_t bytes, int protection, int flags, int file, long offset) {
    assert_true(protection == PROT_NONE && !flags && file == -1 && !offset);
    return VirtualAlloc(place, bytes, MEM_RESERVE, PAGE_NOACCESS);
}

int mprotect(void *start, size_t bytes, int protection) {
    assert_int_equal(protection, PROT_READ | PROT_WRITE);
    return VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE) ? 0 : -1;
}

int munmap(void *start, size_t bytes) {
    (void)bytes;
    return VirtualFree(start, 0, MEM_RELEASE) ? 0 : -1;
}
