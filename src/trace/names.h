/* names.h: readable names for kernels, functions and the parts of a trace.
 * The caller frees every result. */
#pragma once

#include "trace/catalog.h"

/* A copy of the name if it is not a mangled C++ one. */
char *demangle(const char *name);
/* Without return type, namespaces, parameters and lambda noise; template arguments stay, since
 * they are what tells kernels apart. */
char *shorten_kernel_name(const char *demangled);
/* Without return type, parameters and template arguments; namespaces stay. */
char *shorten_function_name(const char *demangled);
/* Fills in the names of an op: from `name` for a kernel or a call, else from its fields. */
void name_op(struct catalog *catalog, struct gputop_op *op, const char *name);
