#include "collector/modules.h"

#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "collector/dictionary.h"

#define MAX_MODULES 4096
/* Unloading one library and loading another in its place takes longer than this. */
#define FRESH_NS (20 * MICROSECOND)

/* All that follows is touched only in callbacks of the loader, which holds its lock meanwhile. */
static struct known_module {
    uint64_t start, end, identity;
    bool in_a_stack;
} known[MAX_MODULES];
static size_t known_count;
static unsigned long long changes_seen;

static _Atomic uint32_t generation;
static _Atomic int64_t refreshed_ns;

struct visit {
    bool begun;
    const uint64_t *addresses;
    size_t count;
};

/* Returns whether it is new. */
static bool remember(struct known_module module)
{
    for (size_t i = 0; i < known_count; i++)
        if (known[i].identity == module.identity)
            return false;
    for (size_t i = known_count; i-- > 0;) {
        if (known[i].start < module.end && known[i].end > module.start) {
            generation += known[i].in_a_stack;
            known[i] = known[--known_count];
        }
    }
    if (known_count < MAX_MODULES)
        known[known_count++] = module;
    return true;
}

static void define(const struct dl_phdr_info *info, const struct known_module *found)
{
    static struct {
        struct wire_module place;
        char path[PATH_MAX];
    } module;
    module.place = (struct wire_module){.start = found->start,
                                        .end = found->end,
                                        .bias = info->dlpi_addr,
                                        .generation = generation};
    const char *name = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
    bool resolve = name[0] != '/' || !info->dlpi_name[0];
    if (!resolve || !realpath(name, module.path))
        snprintf(module.path, sizeof module.path, "%s", name);
    dictionary_define(MESSAGE_MODULE, &module, sizeof module.place + strlen(module.path));
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    struct visit *visit = argument;
    if (!visit->begun && changes_seen == info->dlpi_adds + info->dlpi_subs)
        return 1;
    visit->begun = true;
    changes_seen = info->dlpi_adds + info->dlpi_subs;

    struct known_module module = {.start = UINT64_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            uint64_t start = info->dlpi_addr + segment->p_vaddr;
            module.start = MIN(module.start, start);
            module.end = MAX(module.end, start + segment->p_memsz);
        }
    }
    module.identity = hash_bytes(info->dlpi_name, strlen(info->dlpi_name)) +
                      hash_number(hash_number(module.start) + module.end);
    if (module.end != 0 && remember(module))
        define(info, &module);
    return 0;
}

static bool modules_are_fresh(int64_t now_ns)
{
    return now_ns - atomic_load_explicit(&refreshed_ns, memory_order_acquire) <= FRESH_NS;
}

uint32_t modules_refresh(int64_t now_ns)
{
    if (!modules_are_fresh(now_ns)) {
        dl_iterate_phdr(visit_module, &(struct visit){0});
        atomic_store_explicit(&refreshed_ns, now_ns, memory_order_release);
    }
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

static int mark_modules(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)info, (void)size;
    const struct visit *visit = argument;
    for (struct known_module *module = known; module < known + known_count; module++)
        for (size_t i = 0; !module->in_a_stack && i < visit->count; i++)
            module->in_a_stack =
                visit->addresses[i] > module->start && visit->addresses[i] <= module->end;
    return 1;
}

void modules_note_stack(const uint64_t *addresses, size_t count)
{
    struct visit visit = {.addresses = addresses, .count = count};
    dl_iterate_phdr(visit_module, &visit);
    dl_iterate_phdr(mark_modules, &visit);
}
