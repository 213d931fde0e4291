#include "collector/unwinder.h"

#define UNW_LOCAL_ONLY
#include <dlfcn.h>
#include <errno.h>
#include <libunwind.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collector/dictionary.h"

#define LIBRARY_NAME "libgputop-unwind.so"
#define PAGE_BYTES 4096
#define KNOWN_PAGES 64
/* libunwind's names are macros for symbols that name the architecture. */
#define QUOTE(text) #text
#define SYMBOL(name) QUOTE(name)

static int (*backtrace_into)(void **addresses, int capacity);

/* Pages found readable during the unwind in progress. */
static _Thread_local struct known_pages {
    bool in_use;
    uintptr_t numbers[KNOWN_PAGES];
} known;

/* Where the unwind in progress began. Below it are libunwind's frames, with its registers. */
static _Thread_local uintptr_t unwind_base;

/* The kernel reads the mask before it rejects the operation, so the error tells which was bad. */
static bool is_readable(uintptr_t address)
{
    uintptr_t page = address / PAGE_BYTES;
    if (!known.in_use)
        known = (struct known_pages){.in_use = true};
    if (page == 0 || known.numbers[page % KNOWN_PAGES] == page)
        return page != 0;
    if (syscall(SYS_rt_sigprocmask, -1, page * PAGE_BYTES, NULL, sizeof(uint64_t)) != 0 &&
        errno == EFAULT)
        return false;
    known.numbers[page % KNOWN_PAGES] = page;
    return true;
}

/* libunwind's own reader tests an address by writing it to a pipe, which it reads from, and closes
 * on any error. If the job has closed that pipe and reused its numbers, those are the job's files.
 */
__attribute__((no_sanitize("address"))) static int
access_word(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write, void *context)
{
    (void)space, (void)context;
    /* It reads its registers in every unwind, and must write them to learn a frame's fast rule. */
    bool is_its_own = (uintptr_t)__builtin_frame_address(0) < address && address < unwind_base;
    if (!is_its_own &&
        (write || !is_readable(address) || !is_readable(address + sizeof *value - 1)))
        return -UNW_EINVAL;
    if (write)
        __builtin_memcpy((void *)address, value, sizeof *value);
    else
        __builtin_memcpy(value, (const void *)address, sizeof *value);
    return 0;
}

bool unwinder_open(void)
{
    static char path[PATH_MAX];
    Dl_info self;
    const char *slash = dladdr(path, &self) ? strrchr(self.dli_fname, '/') : NULL;
    snprintf(path, sizeof path, "%.*s" LIBRARY_NAME, slash ? (int)(slash + 1 - self.dli_fname) : 0,
             slash ? self.dli_fname : "");
    /* In the global scope it would take over the job's C++ exceptions. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unw_accessors_t *(*get_accessors)(unw_addr_space_t) = NULL;
    unw_addr_space_t *space = NULL;
    if (!library || !(get_accessors = dlsym(library, SYMBOL(unw_get_accessors))) ||
        !(space = dlsym(library, SYMBOL(unw_local_addr_space))) ||
        !(backtrace_into = dlsym(library, "unw_backtrace"))) {
        dictionary_printf(MESSAGE_NOTICE, "No launch stacks (%s). Install gputop again.",
                          dlerror());
        return false;
    }
    get_accessors(*space)->access_mem = access_word;
    return true;
}

int unwinder_backtrace(void **addresses, int capacity)
{
    known.in_use = false;
    unwind_base = (uintptr_t)__builtin_frame_address(0);
    return backtrace_into(addresses, capacity);
}
