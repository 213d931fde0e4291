/* backtraces.h: launches whose stacks another unwinder, libgcc's, has seen too. */
#ifndef GPUTOP_JOBS_BACKTRACES_H
#define GPUTOP_JOBS_BACKTRACES_H

#include <cuda.h>

/* Prints a line for each launch: its kernel, then its callers as FILE+0xOFFSET, innermost first. */
void launch_with_backtraces(CUcontext context, CUmodule module);

#endif
