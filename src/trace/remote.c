#include "trace/remote.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "ipc/framing.h"
#include "ipc/packer.h"
#include "ipc/socket.h"
#include "trace/reply_codec.h"

#define PATIENCE_NS (10 * SECOND)

struct remote {
    struct source source;
    int fd;
    pthread_mutex_t sending; /* over what is unsent */
    struct bytes unsent, received;
    struct packer *packer; /* NULL on this host */
    struct bytes packed_unsent, packed_received;
    size_t unanswered; /* queries that timed out are answered late, and those replies skipped */
};

static void queue(struct remote *remote, enum message_type type, const void *payload, size_t size)
{
    pthread_mutex_lock(&remote->sending);
    message_append(&remote->unsent, type, payload, size);
    pthread_mutex_unlock(&remote->sending);
}

/* Returns whether any is left. */
static bool send_some(struct remote *remote)
{
    struct bytes *unsent = remote->packer ? &remote->packed_unsent : &remote->unsent;
    pthread_mutex_lock(&remote->sending);
    if (remote->packer)
        packer_pack(remote->packer, &remote->unsent, unsent);
    if (unsent->count > 0) {
        ssize_t sent = send(remote->fd, unsent->at, unsent->count, MSG_DONTWAIT | MSG_NOSIGNAL);
        bytes_drop_front(unsent, (size_t)MAX(sent, 0));
    }
    bool has_more = unsent->count > 0;
    pthread_mutex_unlock(&remote->sending);
    return has_more;
}

/* Sends what it can, then waits until it can receive or send more. */
static bool exchange(struct remote *remote, struct error *err)
{
    struct pollfd ready = {.fd = remote->fd, .events = POLLIN | (send_some(remote) ? POLLOUT : 0)};
    size_t had = remote->received.count;
    if (remote->packer &&
        !packer_unpack(remote->packer, &remote->packed_received, &remote->received))
        return error_set(err, "what came from that host was damaged on the way");
    if (remote->received.count > had)
        return true;
    if (poll(&ready, 1, PATIENCE_NS / MILLISECOND) == 0)
        return error_set(err, "the job's hub does not answer; it may have been stopped");
    if (ready.revents == POLLOUT)
        return true;
    struct bytes *in = remote->packer ? &remote->packed_received : &remote->received;
    ssize_t got = read_more(remote->fd, in, 256 * KIB);
    return got > 0 || (got < 0 && errno == EAGAIN) || error_set(err, "the job's hub has gone");
}

static bool ask_hub_all(struct source *source, struct question *questions, size_t count,
                        struct error *err)
{
    struct remote *remote = (struct remote *)source;
    for (size_t i = 0; i < count; i++)
        queue(remote, MESSAGE_QUERY, &questions[i].query, sizeof(struct query));
    for (remote->unanswered += count; remote->unanswered > 0;) {
        struct cursor in = cursor_over(&remote->received), payload;
        struct message header;
        enum framing framing = message_take(&in, &header, &payload);
        if (framing == FRAMING_PARTIAL) {
            if (!exchange(remote, err))
                return false;
            continue;
        }
        if (framing == FRAMING_WHOLE && header.type == MESSAGE_REFUSAL)
            return error_set(err, "%.*s", (int)payload.left, payload.at);
        bool is_reply = framing == FRAMING_WHOLE && header.type == MESSAGE_REPLY;
        struct question *asked = is_reply && --remote->unanswered < count
                                     ? &questions[count - 1 - remote->unanswered]
                                     : NULL;
        if (!is_reply || (asked && !reply_decode(asked->reply, &asked->query, payload)))
            return error_set(err, "the job's hub sent a reply that cannot be read");
        bytes_drop_front(&remote->received, remote->received.count - in.left);
    }
    return true;
}

static bool ask_hub(struct source *source, const struct query *query, struct reply *reply,
                    struct error *err)
{
    return ask_hub_all(source, &(struct question){*query, reply}, 1, err);
}

static void tell_hub(struct source *source, enum wish wish)
{
    queue((struct remote *)source, MESSAGE_WISH, &(uint32_t){wish}, sizeof(uint32_t));
    send_some((struct remote *)source);
}

static bool ask_to_inspect(struct source *source, struct wire_request request)
{
    queue((struct remote *)source, MESSAGE_INSPECT, &request, sizeof request);
    send_some((struct remote *)source);
    return true;
}

static void free_remote(struct source *source)
{
    struct remote *remote = (struct remote *)source;
    close(remote->fd);
    vector_free(&remote->unsent);
    vector_free(&remote->received);
    packer_free(remote->packer);
    vector_free(&remote->packed_unsent);
    vector_free(&remote->packed_received);
    free(remote);
}

struct source *source_over_socket(int fd)
{
    static const struct source_ops ops = {ask_hub, free_remote, ask_hub_all, tell_hub,
                                          ask_to_inspect};
    struct remote *remote = xcalloc(1, sizeof *remote);
    source_init(&remote->source, &ops);
    pthread_mutex_init(&remote->sending, NULL);
    remote->fd = fd;
    struct hello hello = {.version = PROTOCOL_VERSION, .role = PEER_READER};
    message_append(&remote->unsent, MESSAGE_HELLO, &hello, sizeof hello);
    return &remote->source;
}

struct source *source_over_relay(int fd)
{
    struct source *source = source_over_socket(fd);
    ((struct remote *)source)->packer = packer_new();
    return source;
}

struct source *source_connect(const char *socket_path, struct error *err)
{
    int fd = socket_connect(socket_path);
    if (fd < 0) {
        errno = -fd;
        error_set_errno(err, "cannot reach the hub at %s", socket_path);
        return NULL;
    }
    return source_over_socket(fd);
}
