/* POSIX calls that the suites use and mingw-w64 lacks. Every test's source starts with this. */
#pragma once

int setenv(const char *name, const char *value, int replace);
int unsetenv(const char *name);
char *mkdtemp(char *pattern);
