/* redirect.h: sends the job's calls of a library's functions to ours, by changing the loader's
 * tables and never code. Libraries are handles from dlopen. One thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct redirection {
    const char *name;
    void *replacement;
    void **original; /* set first; NULL if the library has no such function */
};

/* For calls already bound, and for all later bindings and dlsym. It misses addresses that dlsym
 * gave earlier. False if the system refused a change. */
bool redirect_exports(void *library, const struct redirection *all, size_t count);
/* Likewise, for each function whose name has this prefix, to its namesake in another library. */
bool redirect_to_namesakes(void *library, const char *prefix, void *other);
/* For one library's own calls of a function. */
void redirect_import(void *library, const char *name, void *replacement);
