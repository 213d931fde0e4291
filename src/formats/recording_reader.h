/* recording_reader.h: a recording as a source. It reads only the chunks that a query needs. */
#pragma once

#include "trace/source.h"

/* `path` is a .gputop file or a folder of segments. What is cut or damaged in it becomes a notice,
 * when it is first met. NULL with err set if none of it can be read. */
struct source *recording_open(const char *path, struct error *err);
