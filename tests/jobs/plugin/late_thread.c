/* Preloaded, it makes the collector's thread start late, as on a crowded machine. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define DELAY_US 400000

static void *(*_Atomic delayed)(void *);

static void *run_late(void *argument)
{
    usleep(DELAY_US);
    return delayed(argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
                   void *argument)
{
    __typeof__(pthread_create) *create = dlsym(RTLD_NEXT, "pthread_create");
    Dl_info owner;
    if (!delayed && dladdr(run, &owner) && strstr(owner.dli_fname, "/libgputop.so")) {
        delayed = run;
        run = run_late;
    }
    return create(thread, options, run, argument);
}
