#include "ipc/framing.h"

#include <string.h>

void message_append(struct bytes *out, enum message_type type, const void *payload, size_t size)
{
    static const uint8_t padding[8];
    struct message header = {.size = (uint32_t)size, .type = type};
    bytes_append(out, &header, sizeof header);
    bytes_append(out, payload, size);
    bytes_append(out, padding, message_total_size(size) - sizeof header - size);
}

enum framing message_take(struct cursor *in, struct message *header, struct cursor *payload)
{
    if (in->left < sizeof *header)
        return FRAMING_PARTIAL;
    memcpy(header, in->at, sizeof *header);
    if (header->size > MAX_MESSAGE_BYTES)
        return FRAMING_OVERSIZED;
    size_t total = message_total_size(header->size);
    if (in->left < total)
        return FRAMING_PARTIAL;
    *payload = (struct cursor){.at = in->at + sizeof *header, .left = header->size};
    in->at += total;
    in->left -= total;
    return FRAMING_WHOLE;
}
