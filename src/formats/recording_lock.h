/* recording_lock.h: keeps gputop's other commands from replacing a recording that a job is still
 * writing, which would go on into a file with no name. It takes a file system that has locks. */
#pragma once

#include "base/error.h"

/* Until it is unlocked, or the last copy of the descriptor is closed. */
void recording_lock(int fd);
void recording_unlock(int fd);
/* False if the file of that name is locked. A link to one may be replaced. */
bool recording_lock_check(const char *path, struct error *err);
