/* POSIX threads. On Windows they are mingw-w64's, linked statically. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#ifdef _WIN32
/* There are no forks and no signal masks. */
#undef pthread_atfork
#undef pthread_sigmask
#define pthread_atfork(before, parent, child) ((void)(void (*[])(void)){before, parent, child})
#define pthread_sigmask(how, set, old) ((void)(set), (void)(old))
#define sigfillset(set) ((void)(set))
#define sigset_t _sigset_t
#endif
