/* interpreter.h: the job's CPython, if it has one. */
#pragma once

#include "ipc/protocol.h"
#include "python/frames.h"

/* Leaves a notice if there is one that we cannot read. */
void interpreter_find(void);
/* For reading the calling thread. */
const struct python *interpreter(void);
/* The calling thread's, or 0 if it runs no Python or the interpreter is shutting down. */
uintptr_t interpreter_thread_state(void);
/* Whether a return address is in the main part of the interpreter's loop. */
bool interpreter_loop_holds(uint64_t address);

/* What identifies the frames in a stack's definition. */
void interpreter_name_frames(const struct python *python, const struct python_frame *frames,
                             size_t count, struct wire_python_frame *out);
/* Defines their code objects, ahead of a new stack. */
void interpreter_define_code(const struct python *python, const struct python_frame *frames,
                             size_t count);
