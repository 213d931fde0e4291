#include "ipc/keeper.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define TYPING_PATIENCE_MS 250

void keeper_send(int socket, enum keeper_message_kind kind, uint32_t value)
{
    struct keeper_message message = {.kind = kind, .value = value};
    send(socket, &message, sizeof message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void keeper_type(int socket, uint8_t byte)
{
    poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, TYPING_PATIENCE_MS);
    keeper_send(socket, KEEPER_TYPE, byte);
}

void job_watch_read(struct job_watch *watch)
{
    struct keeper_message message;
    ssize_t size = recv(watch->socket, &message, sizeof message, 0);
    /* A keeper that ends with an order unread resets the socket, but its last words are there. */
    if (size < 0 && errno == ECONNRESET)
        size = recv(watch->socket, &message, sizeof message, 0);
    bool heard = size == sizeof message;
    if (heard && message.kind == KEEPER_EXEC_FAILED)
        watch->exec_errno = (int)message.value;
    if (heard && message.kind == KEEPER_WITNESSED)
        keeper_send(watch->socket, KEEPER_WITNESSED, message.value);
    watch->ended = !heard || message.kind == KEEPER_JOB_EXITED;
    if (watch->ended)
        watch->status = heard ? (int)message.value : -1;
}
