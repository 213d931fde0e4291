#include "collector/autograd.h"

#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "collector/dictionary.h"
#include "collector/interpreter.h"

/* Looking costs dozens of system calls, so its result is kept while one call shows that the
 * caller's innermost frames are where they were. It expires, for what that cannot show. */
#define WATCHED_FRAMES 12
#define WATCHED_WORDS (2 * WATCHED_FRAMES + 1)
#define PAGE_BYTES 4096
#define KEPT_NS (25 * MILLISECOND)
#define ABSENCE_KEPT_NS MILLISECOND

struct autograd {
    uint32_t caller, flags;
    int64_t expires_ns;
    struct watched_word {
        uintptr_t address;
        uint64_t value;
        const uint8_t *copy; /* where reading `ranges` leaves it */
    } words[WATCHED_WORDS];
    struct iovec ranges[WATCHED_WORDS]; /* one for each page that holds any */
    size_t word_count, range_count, copied_size;
    uint8_t copies[WATCHED_WORDS * PAGE_BYTES];
};

static _Atomic pid_t own_pid;

static bool read_ranges(const struct iovec *ranges, size_t count, void *out, size_t size)
{
    return process_vm_readv(own_pid, &(struct iovec){out, size}, 1, ranges, count, 0) ==
           (ssize_t)size;
}

static bool read_safely(uintptr_t address, void *out, size_t size)
{
    return read_ranges(&(struct iovec){(void *)address, size}, 1, out, size);
}

static bool is_waiting_for_backward(const struct python *python, uintptr_t thread_state)
{
    struct python_frame top;
    char name[32] = {0}, file[1024] = {0};
    if (python_walk(python, thread_state, &top, 1) == 0)
        return false;
    python_code_name(python, top.code, name, sizeof name - 1);
    if (strcmp(name, "_engine_run_backward") == 0)
        return true;
    /* Before PyTorch 2.3 these called the engine themselves. */
    return (strcmp(name, "backward") == 0 || strcmp(name, "grad") == 0) &&
           python_code_file(python, top.code, file, sizeof file - 1) &&
           ends_with(file, "torch/autograd/__init__.py");
}

static int by_address(const void *a, const void *b)
{
    return COMPARE(((const struct watched_word *)a)->address,
                   ((const struct watched_word *)b)->address);
}

static void plan_reading(struct autograd *state)
{
    qsort(state->words, state->word_count, sizeof *state->words, by_address);
    state->range_count = state->copied_size = 0;
    for (size_t i = 0; i < state->word_count; i++) {
        struct watched_word *word = &state->words[i];
        if (i == 0 || word->address / PAGE_BYTES != word[-1].address / PAGE_BYTES)
            state->ranges[state->range_count++] = (struct iovec){(void *)word->address, 0};
        struct iovec *range = &state->ranges[state->range_count - 1];
        size_t size = word->address + sizeof word->value - (uintptr_t)range->iov_base;
        state->copied_size += size - range->iov_len;
        range->iov_len = size;
        word->copy = state->copies + state->copied_size - sizeof word->value;
    }
}

static bool watch(struct autograd *state, const struct python *python, uintptr_t thread_state,
                  const struct python_frame *frames, size_t count)
{
    state->words[0].address = python_top_frame_slot(python, thread_state);
    state->word_count = 1;
    for (size_t i = 0; i < MIN(count, WATCHED_FRAMES); i++) {
        state->words[state->word_count++].address = frames[i].address + python->layout->frame.code;
        state->words[state->word_count++].address =
            frames[i].address + python->layout->frame.position;
    }
    plan_reading(state);
    bool read = read_ranges(state->ranges, state->range_count, state->copies, state->copied_size);
    for (size_t i = 0; i < state->word_count; i++)
        memcpy(&state->words[i].value, state->words[i].copy, sizeof state->words[i].value);
    return read;
}

static bool is_unchanged(struct autograd *state)
{
    bool same = read_ranges(state->ranges, state->range_count, state->copies, state->copied_size);
    for (size_t i = 0; same && i < state->word_count; i++)
        same = memcmp(&state->words[i].value, state->words[i].copy, sizeof(uint64_t)) == 0;
    return same;
}

static uint32_t define_caller(struct thread *thread, const struct python *python,
                              uintptr_t thread_state)
{
    struct stack_scratch *scratch = &thread->scratch;
    size_t count = python_walk(python, thread_state, scratch->python_frames, MAX_STACK_DEPTH);
    if (!watch(thread->autograd, python, thread_state, scratch->python_frames, count))
        return 0;
    scratch->stack = (struct wire_stack){.python_count = (uint16_t)count};
    interpreter_name_frames(python, scratch->python_frames, count, (void *)scratch->rest);
    interpreter_define_code(python, scratch->python_frames, count);
    if (!is_waiting_for_backward(python, thread_state) || !is_unchanged(thread->autograd))
        return 0;
    return dictionary_define(MESSAGE_STACK, &scratch->stack, wire_stack_key_size(&scratch->stack));
}

static void look_for_caller(struct thread *thread, int64_t now_ns)
{
    struct autograd *state = thread->autograd;
    struct python python = *interpreter();
    python.read = read_safely;
    uintptr_t caller = 0;
    state->flags = 0;
    /* Whoever calls backward() has run the forward pass, so it is among the threads that we know.
     */
    for (const struct thread *other = threads_first(); other; other = other->next) {
        uintptr_t candidate = other->is_autograd ? 0 : other->python_state;
        if (candidate && candidate != caller && is_waiting_for_backward(&python, candidate)) {
            state->flags = caller ? WIRE_STACK_AMBIGUOUS : 0;
            caller = candidate;
        }
    }
    state->caller = caller && !state->flags ? define_caller(thread, &python, caller) : 0;
    state->expires_ns = now_ns + (state->caller ? KEPT_NS : ABSENCE_KEPT_NS);
}

uint32_t autograd_caller(struct thread *thread, int64_t now_ns, uint32_t *flags)
{
    if (!thread->is_autograd || !interpreter()->layout)
        return 0;
    if (!thread->autograd) {
        own_pid = getpid();
        if (!(thread->autograd = calloc(1, sizeof *thread->autograd)))
            return 0;
    }
    struct autograd *state = thread->autograd;
    if (now_ns >= state->expires_ns || (state->caller && !is_unchanged(state)))
        look_for_caller(thread, now_ns);
    *flags |= state->flags;
    return state->caller;
}
