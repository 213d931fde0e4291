/* autograd.h: which call of backward() one of PyTorch's autograd threads is working for.
 *
 * Nothing links the two, but the caller waits in a known function for as long as the work lasts.
 * It could wake at any moment, so its frames are only ever read through the kernel. */
#pragma once

#include "collector/threads.h"

/* The definition of the caller's Python stack, or 0 if the thread is no autograd thread or nobody
 * is waiting. Sets WIRE_STACK_AMBIGUOUS in `flags` if several are. Uses the thread's scratch. */
uint32_t autograd_caller(struct thread *thread, int64_t now_ns, uint32_t *flags);
