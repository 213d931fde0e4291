#include "tui/errand.h"

#include <sys/eventfd.h>

#include "base/thread.h"

static void *run(void *argument)
{
    struct errand *errand = argument;
    errand->work(errand->argument);
    errand->done = true;
    eventfd_write(errand->wake, 1);
    return NULL;
}

void errand_start(struct errand *errand, void (*work)(void *argument), void *argument)
{
    errand->work = work;
    errand->argument = argument;
    errand->done = false;
    errand->running = true;
    errand->has_thread = thread_start(&errand->thread, "errand", run, errand);
    if (!errand->has_thread)
        run(errand);
}

bool errand_collect(struct errand *errand, bool wait)
{
    if (!errand->running || !(errand->done || wait))
        return false;
    if (errand->has_thread)
        pthread_join(errand->thread, NULL);
    errand->running = false;
    return true;
}
