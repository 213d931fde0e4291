/* chrome_json.h: Chrome's trace format, spelled as PyTorch's profiler spells it, for Perfetto. */
#pragma once

#include "formats/extract.h"

/* `name` is for messages. */
bool chrome_json_write(struct extract *extract, int fd, const char *name, struct error *err);
bool chrome_json_write_gzip(struct extract *extract, int fd, const char *name, struct error *err);
