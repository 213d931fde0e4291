/* framing.h: messages in a stream of bytes, for the hub and its readers. */
#pragma once

#include "base/bytes.h"
#include "ipc/protocol.h"

void message_append(struct bytes *out, enum message_type type, const void *payload, size_t size);

enum framing {
    FRAMING_WHOLE,
    FRAMING_PARTIAL,
    FRAMING_OVERSIZED
};

/* If `in` starts with a whole message, steps past it and points `payload` at its contents. */
enum framing message_take(struct cursor *in, struct message *header, struct cursor *payload);
