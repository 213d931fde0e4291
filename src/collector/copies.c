#include "collector/copies.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "collector/guests.h"
#include "collector/redirect.h"
#include "collector/second_copy.h"

/* Whoever has the lock may be waiting for the loader's, and we may hold that. */
#define PATIENCE_NS SECOND

static atomic_bool is_locked, is_stopped;
static _Thread_local struct {
    unsigned depth;
    bool has_lock;
} entered;
static void *_Atomic first_copy;

/* Under the lock. */
static unsigned long long loads_seen;
static uintptr_t known[16]; /* where the libraries that we have taken in lie */
static size_t known_count;
static struct {
    size_t done, seen;
    char path[PATH_MAX];
} search;

void copies_enter_loader(void)
{
    if (entered.depth++ > 0)
        return;
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    while (!(entered.has_lock = !atomic_exchange(&is_locked, true)) && monotonic_ns() < deadline_ns)
        sleep_ns(50 * MICROSECOND);
}

void copies_leave_loader(void)
{
    if (--entered.depth == 0 && entered.has_lock)
        is_locked = false;
}

void copies_stop_in_child(void)
{
    is_stopped = true;
    entered.depth = 0;
    is_locked = false;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Proton loads its own CUPTI and calls it at once, too soon for the sender to notice. It finds
 * CUPTI's path by the address of one function, which it follows with another that we see. */
static void *dlsym_for_proton(void *library, const char *name)
{
    copies_look();
    void *function = dlsym(library, name);
    return strcmp(name, "cuptiUnsubscribe") == 0 ? guests_original(function) : function;
}

/* Proton, or a copy of CUPTI, may be loaded just before it is called. */
void copies_before_dlsym(const char *name);
__attribute__((used)) void copies_before_dlsym(const char *name)
{
    if (name && (has_prefix(name, "cupti") || has_prefix(name, "PyInit_")))
        copies_look();
}

/* It ends in a jump, since dlsym goes by who called it. */
void copies_dlsym(void);
__asm__(".pushsection .text\n"
        ".hidden copies_dlsym\n"
        ".globl copies_dlsym\n"
        ".type copies_dlsym, @function\n"
        "copies_dlsym:\n"
        "  .cfi_startproc\n"
#if defined(__aarch64__)
        "  hint 34\n" /* bti c */
        "  stp x29, x30, [sp, -32]!\n"
        "  .cfi_adjust_cfa_offset 32\n"
        "  .cfi_offset x29, -32\n"
        "  .cfi_offset x30, -24\n"
        "  stp x0, x1, [sp, 16]\n"
        "  mov x0, x1\n"
        "  bl copies_before_dlsym\n"
        "  ldp x0, x1, [sp, 16]\n"
        "  ldp x29, x30, [sp], 32\n"
        "  .cfi_restore x29\n"
        "  .cfi_restore x30\n"
        "  .cfi_adjust_cfa_offset -32\n"
        "  b dlsym\n"
#else
        "  endbr64\n"
        "  sub $24, %rsp\n"
        "  .cfi_adjust_cfa_offset 24\n"
        "  mov %rdi, (%rsp)\n"
        "  mov %rsi, 8(%rsp)\n"
        "  mov %rsi, %rdi\n"
        "  call copies_before_dlsym\n"
        "  mov (%rsp), %rdi\n"
        "  mov 8(%rsp), %rsi\n"
        "  add $24, %rsp\n"
        "  .cfi_adjust_cfa_offset -24\n"
        "  jmp dlsym@PLT\n"
#endif
        "  .cfi_endproc\n"
        ".size copies_dlsym, . - copies_dlsym\n"
        ".popsection\n");

/* Wheels may put a hash in the name. */
static bool is_cupti(const char *path)
{
    return strstr(path, "/libcupti.so") || strstr(path, "/libcupti-");
}

/* Through these, Python loads a library and calls it at once. */
static bool is_foreign_interface(const char *path)
{
    return strstr(path, "/_ctypes.") || strstr(path, "/_cffi_backend.");
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

static int find_next(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (search.seen++ < search.done)
        return 0;
    search.done++;
    bool is_new = known_count < COUNT_OF(known) &&
                  (is_cupti(info->dlpi_name) || is_foreign_interface(info->dlpi_name) ||
                   strstr(info->dlpi_name, "/libproton."));
    /* Opening one again would wait for whatever the job is loading now, constructors and all. */
    for (size_t i = 0; i < known_count; i++)
        is_new &= known[i] != info->dlpi_addr;
    if (is_new) {
        known[known_count++] = info->dlpi_addr;
        snprintf(search.path, sizeof search.path, "%s", info->dlpi_name);
    }
    return is_new;
}

/* The handle is never closed, since our pointers lead into the library. */
static void take_in(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return;
    if (is_foreign_interface(path)) {
        redirect_import(library, "dlsym", copies_dlsym);
    } else if (!is_cupti(path)) {
        redirect_import(library, "dlsym", dlsym_for_proton);
    } else if (!first_copy) {
        guests_watch(library);
        first_copy = library;
    } else {
        second_copy_watch(library, first_copy);
    }
}

static void watch_imports_of_python(void)
{
    Dl_info info;
    struct link_map *map;
    void *function = dlsym(RTLD_DEFAULT, "PyImport_Import");
    if (function && dladdr1(function, &info, (void **)&map, RTLD_DL_LINKMAP))
        redirect_import(dlopen(*map->l_name ? map->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD), "dlsym",
                        copies_dlsym);
}

void copies_look(void)
{
    if (is_stopped)
        return;
    int saved_errno = errno;
    copies_enter_loader();
    unsigned long long loads = 0;
    if (entered.has_lock && dl_iterate_phdr(count_loads, &loads) && loads != loads_seen) {
        if (loads_seen == 0)
            watch_imports_of_python();
        loads_seen = loads;
        for (search.done = search.seen = 0; dl_iterate_phdr(find_next, NULL); search.seen = 0)
            take_in(search.path);
        dlerror(); /* the job must not find our failed attempts there */
    }
    if (entered.has_lock)
        second_copy_share_first();
    copies_leave_loader();
    errno = saved_errno;
}

void *copies_first(void)
{
    return first_copy;
}
