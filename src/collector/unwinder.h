/* unwinder.h: our private copy of libunwind, made safe to run inside someone else's process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* On failure leaves a notice. */
bool unwinder_open(void);
/* The calling thread's return addresses, innermost first. Returns how many there are. It is fast
 * because it remembers each address's frame, which it cannot be made to forget. */
size_t unwinder_backtrace(uint64_t *addresses, size_t capacity);
/* The same, a hundred times slower, with each frame's stack pointer. It remembers only what was
 * learnt in this `generation` of the modules. */
size_t unwinder_step(uint64_t *addresses, uint64_t *stack_pointers, size_t capacity,
                     uint32_t generation);
