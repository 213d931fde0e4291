/* stall_book.h: a process's PC samples and cubins as they come in, and their way into the trace. */
#pragma once

#include "hub/recorder.h"
#include "ipc/protocol.h"

struct stall_book;

/* With `keeps_to_traced`, it leaves out the kernels of which the trace has no launch. */
struct stall_book *stall_book_new(struct trace *trace, struct recorder *recorder,
                                  bool keeps_to_traced);
/* The names are the collector's, for what `stall` has as definitions. */
void stall_book_add(struct stall_book *book, const struct wire_stall *stall, const char *function,
                    const char *reason);
/* The payload of MESSAGE_CUBIN. False if it makes no sense. */
bool stall_book_add_piece(struct stall_book *book, struct cursor payload);
/* Starts putting what has been added into the trace. */
void stall_book_close(struct stall_book *book);
/* To be called now and then. Returns whether some of that is still to be done. */
bool stall_book_poll(struct stall_book *book);
