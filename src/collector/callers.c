#include "collector/callers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"

#include "collector/dictionary.h"
#include "collector/interpreter.h"
#include "collector/pool.h"
#include "python/pytorch.h"

/* Reading a caller costs hundreds of system calls, so it is kept while one shows that the caller
 * has not run, or another that its frames are where they were. It expires, for what those cannot
 * show: a second caller, and other code at the same addresses. */
#define WATCHED_FRAMES 64
#define DEFINITION_KEPT_NS SECOND
#define WATCHED_WORDS (3 * WATCHED_FRAMES + 1)
#define PAGE_BYTES 4096
#define KEPT_NS (25 * MILLISECOND)
/* A CPU clock can miss a short run, as when a hypervisor reports stolen time late. So it is
 * believed only between calls too close together for the caller to have had a turn. */
#define SHORTEST_TURN_NS (100 * MICROSECOND)
#define ABSENCE_KEPT_NS MILLISECOND
#define LONGEST_ABSENCE_KEPT_NS (16 * MILLISECOND)

struct caller_search {
    uint32_t caller, caller_thread, flags;
    int64_t expires_ns, absence_kept_ns, defined_ns, last_call_ns;
    uint32_t caller_tid;
    int64_t caller_cpu_ns; /* when its frames were last seen to be unchanged */
    struct watched_word {
        uintptr_t address;
        uint64_t value;
        const uint8_t *copy; /* where reading `ranges` leaves it */
    } words[WATCHED_WORDS];
    struct iovec ranges[WATCHED_WORDS]; /* one for each page that holds any */
    size_t word_count, range_count, copied_size;
    uint8_t copies[]; /* a page for each word */
};

static _Atomic pid_t own_pid;
static atomic_bool cpu_clocks_are_fine; /* in some sandboxes they move in steps of milliseconds */

static bool read_ranges(const struct iovec *ranges, size_t count, void *out, size_t size)
{
    return process_vm_readv(own_pid, &(struct iovec){out, size}, 1, ranges, count, 0) ==
           (ssize_t)size;
}

static bool read_safely(uintptr_t address, void *out, size_t size)
{
    return read_ranges(&(struct iovec){(void *)address, size}, 1, out, size);
}

/* -1 if it has gone. */
static int64_t cpu_time_ns(uint32_t tid)
{
    enum {
        SCHEDULER_CLOCK_OF_THREAD = 6
    };
    struct timespec spent;
    return clock_gettime((clockid_t)(~tid << 3 | SCHEDULER_CLOCK_OF_THREAD), &spent) == 0
               ? spent.tv_sec * SECOND + spent.tv_nsec
               : -1;
}

static bool is_asleep(uint32_t tid)
{
    int64_t before_ns = cpu_time_ns(tid);
    return before_ns >= 0 && cpu_time_ns(tid) == before_ns;
}

/* A coarse clock can tick between two readings, but not between each of several. */
static bool has_fine_clock(uint32_t own_tid)
{
    for (int i = 0; i < 8; i++)
        if (is_asleep(own_tid))
            return false;
    return true;
}

static bool may_be_caller(const struct python *python, const struct thread *worker,
                          const struct thread *other, uintptr_t thread_state)
{
    struct python_frame top;
    char function[32] = {0}, file[1024] = {0};
    if ((!worker->is_autograd && !is_asleep(other->tid)) ||
        python_walk(python, thread_state, &top, 1) == 0)
        return false;
    python_code_file(python, top.code, file, sizeof file - 1);
    if (!worker->is_autograd)
        return strstr(file, "-packages/") != NULL;
    python_code_name(python, top.code, function, sizeof function - 1);
    return waits_for_backward(function, file);
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct watched_word *)a)->address,
                   ((const struct watched_word *)b)->address);
}

static void plan_reading(struct caller_search *search)
{
    qsort(search->words, search->word_count, sizeof *search->words, by_address);
    search->range_count = search->copied_size = 0;
    for (size_t i = 0; i < search->word_count; i++) {
        struct watched_word *word = &search->words[i];
        if (i == 0 || word->address / PAGE_BYTES != word[-1].address / PAGE_BYTES)
            search->ranges[search->range_count++] = (struct iovec){(void *)word->address, 0};
        struct iovec *range = &search->ranges[search->range_count - 1];
        size_t size = word->address + sizeof word->value - (uintptr_t)range->iov_base;
        search->copied_size += size - range->iov_len;
        range->iov_len = size;
        word->copy = search->copies + search->copied_size - sizeof word->value;
    }
}

static bool watch(struct caller_search *search, const struct python *python, uintptr_t thread_state,
                  const struct python_frame *frames, size_t count)
{
    search->words[0].address = python_top_frame_slot(python, thread_state);
    search->word_count = 1;
    for (size_t i = 0; i < MIN(count, WATCHED_FRAMES); i++) {
        search->words[search->word_count++].address =
            frames[i].address + python->layout->frame.code;
        search->words[search->word_count++].address =
            frames[i].address + python->layout->frame.previous;
        search->words[search->word_count++].address =
            frames[i].address + python->layout->frame.position;
    }
    plan_reading(search);
    bool read =
        read_ranges(search->ranges, search->range_count, search->copies, search->copied_size);
    for (size_t i = 0; i < search->word_count; i++)
        memcpy(&search->words[i].value, search->words[i].copy, sizeof search->words[i].value);
    return read;
}

static bool is_unchanged(struct caller_search *search)
{
    bool same =
        read_ranges(search->ranges, search->range_count, search->copies, search->copied_size);
    for (size_t i = 0; same && i < search->word_count; i++)
        same = memcmp(&search->words[i].value, search->words[i].copy, sizeof(uint64_t)) == 0;
    return same;
}

static bool has_not_moved(struct caller_search *search)
{
    int64_t cpu_ns = cpu_clocks_are_fine ? cpu_time_ns(search->caller_tid) : -1;
    if (cpu_ns >= 0 && cpu_ns == search->caller_cpu_ns)
        return true;
    bool same = is_unchanged(search);
    search->caller_cpu_ns = same ? cpu_ns : -1;
    return same;
}

static uint32_t define_caller(struct thread *thread, const struct python *python,
                              const struct thread *caller, uintptr_t thread_state)
{
    struct stack_scratch *scratch = &thread->scratch;
    size_t count = python_walk(python, thread_state, scratch->python_frames, MAX_STACK_DEPTH);
    if (!watch(thread->caller_search, python, thread_state, scratch->python_frames, count))
        return 0;
    scratch->stack = (struct wire_stack){.python_count = (uint16_t)count};
    interpreter_name_frames(python, scratch->python_frames, count, (void *)scratch->rest);
    interpreter_define_code(python, scratch->python_frames, count);
    if (!may_be_caller(python, thread, caller, thread_state) ||
        !is_unchanged(thread->caller_search))
        return 0;
    return dictionary_define(MESSAGE_STACK, &scratch->stack, wire_stack_key_size(&scratch->stack));
}

static void look_for_caller(struct thread *thread, int64_t now_ns)
{
    struct caller_search *search = thread->caller_search;
    thread->was_slow = true;
    struct python python = *interpreter();
    python.read = read_safely;
    const struct thread *caller = NULL;
    uintptr_t caller_state = 0;
    bool several = false;
    /* Whoever gives out GPU work has called CUDA too, so it is among the threads that we know. */
    for (const struct thread *other = threads_first(); other; other = other->next) {
        uintptr_t state = other->is_autograd ? 0 : other->python_state;
        if (state && state != caller_state && other != thread &&
            may_be_caller(&python, thread, other, state)) {
            several = caller != NULL;
            caller = other;
            caller_state = state;
        }
    }
    if (!caller || several) {
        search->caller = 0;
    } else if (!search->caller || search->caller_tid != caller->tid ||
               now_ns > search->defined_ns + DEFINITION_KEPT_NS || !has_not_moved(search)) {
        search->caller = define_caller(thread, &python, caller, caller_state);
        search->caller_tid = caller->tid;
        search->caller_cpu_ns = -1;
        search->defined_ns = now_ns;
    }
    search->caller_thread = search->caller ? caller->lane : 0;
    if (thread->is_autograd)
        search->flags = several ? WIRE_STACK_AMBIGUOUS : 0;
    else
        search->flags = search->caller ? WIRE_STACK_AWAITED : 0;
    /* A pool that nobody waits for must not pay for looking all the time. */
    search->absence_kept_ns =
        search->caller || thread->is_autograd
            ? ABSENCE_KEPT_NS
            : CLAMP(2 * search->absence_kept_ns, ABSENCE_KEPT_NS, LONGEST_ABSENCE_KEPT_NS);
    search->expires_ns = now_ns + (search->caller ? KEPT_NS : search->absence_kept_ns);
}

void find_caller(struct thread *thread, int64_t now_ns, struct wire_stack *stack)
{
    if (!interpreter()->layout)
        return;
    if (!thread->caller_search) {
        own_pid = getpid();
        cpu_clocks_are_fine = has_fine_clock(thread->tid);
        if (!(thread->caller_search = reserve_memory(sizeof *thread->caller_search +
                                                     WATCHED_WORDS * (size_t)PAGE_BYTES)))
            return;
    }
    struct caller_search *search = thread->caller_search;
    if (now_ns - search->last_call_ns >= SHORTEST_TURN_NS)
        search->caller_cpu_ns = -1;
    search->last_call_ns = now_ns;
    if (now_ns >= search->expires_ns || (search->caller && !has_not_moved(search)))
        look_for_caller(thread, now_ns);
    stack->caller = search->caller;
    stack->caller_thread = search->caller_thread;
    stack->flags = search->flags;
}
