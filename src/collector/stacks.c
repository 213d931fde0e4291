#include "collector/stacks.h"

#include "base/clock.h"
#include "base/hash.h"

#include "base/arrays.h"
#include "collector/callers.h"
#include "collector/dictionary.h"
#include "collector/fingerprint.h"
#include "collector/interpreter.h"
#include "collector/modules.h"
#include "collector/stack_cache.h"
#include "collector/unwinder.h"

/* Neither side of a fork waits longer than this for the other, whatever locks that one needs. */
#define FORK_PATIENCE_NS (500 * MILLISECOND)

/* A thread that makes only a few calls is not worth a cache. */
#define STACKS_BEFORE_CACHE 8

static bool can_unwind;
static atomic_bool switched_off;
static _Atomic int forks_in_progress;

void stacks_init(void)
{
    can_unwind = unwinder_open();
    interpreter_find();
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

/* Finds the native frame that runs each Python frame. `shared` is a return address that this
 * unwind and the stack's have in common, though they start from different depths. */
static void place_python_frames(struct stack_scratch *scratch, uint64_t shared, uint16_t *places)
{
    const struct wire_stack *stack = &scratch->stack;
    const uint64_t *addresses = scratch->rest;
    size_t stepped = unwinder_step(scratch->stepped, MAX_STACK_DEPTH, stack->generation);
    size_t native = index_of(addresses, stack->native_count, shared), step = 0;
    while (step < stepped && scratch->stepped[step].address != shared)
        step++;

    for (size_t first = 0, last = 0; last < stack->python_count; last++) {
        uintptr_t loop = scratch->python_frames[last].loop;
        if (loop == 0 && last + 1 < stack->python_count)
            continue;
        /* A frame's locals lie between its stack pointer and its caller's. */
        while (native < stack->native_count &&
               (loop > 1 ? step + 1 >= stepped || scratch->stepped[step + 1].stack_pointer <= loop
                         : !interpreter_loop_holds(addresses[native])))
            native++, step++;
        while (first <= last)
            places[first++] = (uint16_t)native;
        if (loop == 1 && native < stack->native_count)
            native++, step++;
    }
}

static uint32_t define_stack(struct stack_scratch *scratch, uint64_t shared)
{
    const struct wire_stack *stack = &scratch->stack;
    size_t key_size = wire_stack_key_size(stack),
           places = stack->native_count ? stack->python_count : 0;
    modules_note_stack(scratch->rest, stack->native_count);
    interpreter_define_code(interpreter(), scratch->python_frames, stack->python_count);
    if (places > 0)
        place_python_frames(scratch, shared, (void *)((uint8_t *)scratch + key_size));
    return dictionary_define_keyed(MESSAGE_STACK, stack, key_size,
                                   key_size + places * sizeof(uint16_t));
}

static size_t unwind(struct stack_scratch *scratch, uint32_t generation)
{
    if (generation == 0 && !unwinder_must_step())
        return unwinder_backtrace(scratch->rest, MAX_STACK_DEPTH);
    size_t count = unwinder_step(scratch->stepped, MAX_STACK_DEPTH, generation);
    for (size_t i = 0; i < count; i++)
        scratch->rest[i] = scratch->stepped[i].address;
    return count;
}

/* Leaves the return addresses in the scratch. */
__attribute__((noinline, cold)) static uint32_t read_stack(struct thread *thread,
                                                           struct wire_stack stack)
{
    struct stack_scratch *scratch = &thread->scratch;
    thread->was_slow = true;
    stack.native_count = (uint16_t)unwind(scratch, stack.generation);
    if (thread->python_state) {
        stack.python_count = (uint16_t)python_walk(interpreter(), thread->python_state,
                                                   scratch->python_frames, MAX_STACK_DEPTH);
        interpreter_name_frames(interpreter(), scratch->python_frames, stack.python_count,
                                (void *)(scratch->rest + stack.native_count));
    }
    scratch->stack = stack;
    uint32_t id = dictionary_find(MESSAGE_STACK, &scratch->stack, wire_stack_key_size(&stack));
    if (id == 0 && !dictionary_is_full())
        id = define_stack(scratch, (uintptr_t)__builtin_return_address(0));
    return id;
}

static struct stack_cache *cache_of(struct thread *thread)
{
    if (thread->stacks_taken > STACKS_BEFORE_CACHE)
        return thread->stack_cache;
    if (thread->stacks_taken++ < STACKS_BEFORE_CACHE)
        return NULL;
    return thread->stack_cache = stack_cache_open(thread->stack_cache);
}

__attribute__((noinline)) uint32_t stack_capture(struct thread *thread, int64_t now_ns)
{
    if (!can_unwind || atomic_load_explicit(&switched_off, memory_order_relaxed) ||
        !begin_unwinding(thread))
        return 0;
    struct wire_stack stack = {.generation = modules_refresh(now_ns)};
    uintptr_t python_state = interpreter_thread_state();
    atomic_store_explicit(&thread->python_state, python_state, memory_order_relaxed);
    uint64_t rest = 0;
    bool is_cacheable = !python_state || fingerprint_take(python_state, &thread->trail, &rest);
    if ((is_cacheable && rest == 0) || thread->is_autograd) {
        find_caller(thread, now_ns, &stack);
        rest += hash_bytes(&stack, sizeof stack);
    }

    const uintptr_t *base = __builtin_frame_address(0);
    struct stack_cache *cache = is_cacheable ? cache_of(thread) : NULL;
    uint32_t id = cache ? stack_cache_find(cache, base, stack.generation, rest) : 0;
    if (id == 0 && (id = read_stack(thread, stack)) != 0 && cache)
        stack_cache_add(cache, base, stack.generation, rest, id, thread->scratch.rest,
                        thread->scratch.stack.native_count);
    atomic_store_explicit(&thread->unwinding, false, memory_order_release);
    return id;
}

void stacks_switch(bool on)
{
    switched_off = !on;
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
