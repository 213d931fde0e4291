#include "backtraces.h"

#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tally.h"

#define MAX_FRAMES 128
#define MAX_LAUNCHES 64

static CUmodule kernels;

static void launch(void)
{
    static char names[MAX_LAUNCHES][8];
    static int launches;
    char *name = names[launches];
    snprintf(name, sizeof *names, "k%d", launches++ % MAX_LAUNCHES);
    kernel_launch(kernel_load(kernels, name), NULL, 10000);

    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES), first = 0;
    while (first < count && frames[first] != __builtin_return_address(0))
        first++;
    printf("%s", name);
    for (int i = first; i < count; i++) {
        Dl_info place;
        if (dladdr(frames[i], &place))
            printf(" %s+%#tx", basename(place.dli_fname),
                   (char *)frames[i] - (char *)place.dli_fbase);
    }
    printf("\n");
}

static void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        launch();
}

/* With the sizes swapped, the two callers launch from the very same stack address. */
static void inner(size_t padding)
{
    memset(alloca(padding), 0, padding);
    launch();
}

static void one_caller(size_t own, size_t callees)
{
    memset(alloca(own), 0, own);
    inner(callees);
}

static void another_caller(size_t own, size_t callees)
{
    memset(alloca(own), 1, own);
    inner(callees);
}

static void *launch_from_everywhere(void *context)
{
    CHECK(cuCtxSetCurrent(context));
    for (int round = 0; round < 2; round++) {
        recurse(round * 30);
        recurse(1);
        one_caller(64, 1024);
        another_caller(64, 1024);
        one_caller(1024, 64);
    }
    return NULL;
}

void launch_with_backtraces(CUcontext context, CUmodule module)
{
    pthread_t thread;
    kernels = module;
    launch_from_everywhere(context);
    if (pthread_create(&thread, NULL, launch_from_everywhere, context) != 0)
        abort();
    pthread_join(thread, NULL);
}
