#include "collector/stacks.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collector/dictionary.h"
#include "collector/unwinder.h"

/* Neither side of a fork waits longer than this for the other, whatever locks that one needs. */
#define FORK_PATIENCE_NS (500 * MILLISECOND)

static bool can_unwind;
static _Atomic int forks_in_progress;

void stacks_init(void)
{
    can_unwind = unwinder_open();
}

/* The loader calls this under its lock, which therefore guards the statics. */
static int define_module(struct dl_phdr_info *info, size_t size, void *is_first)
{
    static unsigned long long changes_seen;
    static struct {
        struct wire_module place;
        char path[PATH_MAX];
    } module;
    (void)size;
    if (*(bool *)is_first && changes_seen == info->dlpi_adds + info->dlpi_subs)
        return 1;
    *(bool *)is_first = false;
    changes_seen = info->dlpi_adds + info->dlpi_subs;

    module.place = (struct wire_module){
        .start = UINT64_MAX, .bias = info->dlpi_addr, .unloads = info->dlpi_subs};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            uint64_t start = info->dlpi_addr + segment->p_vaddr;
            module.place.start = MIN(module.place.start, start);
            module.place.end = MAX(module.place.end, start + segment->p_memsz);
        }
    }
    const char *name = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
    bool resolve = name[0] != '/' || !info->dlpi_name[0];
    if (!resolve || !realpath(name, module.path))
        snprintf(module.path, sizeof module.path, "%s", name);
    if (module.place.end != 0)
        dictionary_define(MESSAGE_MODULE, &module, sizeof module.place + strlen(module.path));
    return 0;
}

static bool begin_unwinding(struct thread *thread)
{
    for (int64_t waited_ns = 0; waited_ns < FORK_PATIENCE_NS; waited_ns += MILLISECOND) {
        thread->unwinding = true;
        if (forks_in_progress == 0)
            return true;
        thread->unwinding = false;
        sleep_ns(MILLISECOND);
    }
    return false;
}

uint32_t stack_capture(struct thread *thread)
{
    if (!can_unwind || !begin_unwinding(thread))
        return 0;
    int depth = unwinder_backtrace(thread->return_addresses, MAX_STACK_DEPTH);
    size_t size = (size_t)MAX(depth, 0) * sizeof(void *);
    uint32_t id = dictionary_find(MESSAGE_STACK, thread->return_addresses, size);
    if (id == 0) {
        bool is_first = true;
        dl_iterate_phdr(define_module, &is_first);
        id = dictionary_define(MESSAGE_STACK, thread->return_addresses, size);
    }
    atomic_store_explicit(&thread->unwinding, false, memory_order_release);
    return id;
}

void stacks_pause_for_fork(void)
{
    forks_in_progress++;
    int64_t deadline = monotonic_ns() + FORK_PATIENCE_NS;
    while (threads_any_unwinding() && monotonic_ns() < deadline)
        sleep_ns(10 * MICROSECOND);
}

void stacks_resume_after_fork(void)
{
    forks_in_progress--;
}
