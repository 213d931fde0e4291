/* remote.h: a hub as a source. */
#pragma once

#include "trace/source.h"

/* The hub stays alive for as long as the source is open. NULL with err set if there is none. */
struct source *source_connect(const char *socket_path, struct error *err);
