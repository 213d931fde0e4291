/* remote.h: a hub as a source. */
#pragma once

#include "trace/source.h"

/* Takes over a stream socket that leads to a hub. */
struct source *source_over_socket(int fd);
/* Likewise, for one that leads to `gputop relay`. */
struct source *source_over_relay(int fd);
/* The hub stays alive for as long as the source is open. NULL with err set if there is none. */
struct source *source_connect(const char *socket_path, struct error *err);
