/* thread.h: helper threads, which never take a signal meant for the process. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* `name` has at most 15 characters. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
