/* unwinder.h: our private copy of libunwind, made safe to run inside someone else's process. */
#pragma once

#include <stdbool.h>

/* On failure leaves a notice. */
bool unwinder_open(void);
/* The calling thread's return addresses, innermost first. Returns how many there are. */
int unwinder_backtrace(void **addresses, int capacity);
