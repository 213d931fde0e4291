/* replayed_hosts.c: stands in for the hubs of many hosts, whose ranks all replay one recording.
 * Usage: replayed_hosts RECORDING RANKS SECONDS SOCKET
 *
 * Each datagram on SOCKET brings a viewer's link. For each line of input it prints what the first
 * link has carried: frames, then bytes in both directions, before and after compression. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "analysis/audit.h"
#include "attach/link.h"
#include "base/files.h"
#include "formats/recording_reader.h"
#include "import/copy.h"
#include "ipc/framing.h"
#include "ipc/packer.h"
#include "trace/reply_codec.h"

#define MAX_LINKS 1024
#define OWN_DESCRIPTORS 2

static struct trace *trace;
static struct reply account;
static int64_t epoch_ns;
static uint64_t frames, plain_bytes, packed_bytes;
static struct relay {
    struct packer *packer;
    struct bytes packed, received;
} relays[MAX_LINKS];

static void check(bool is_fine, const char *what)
{
    if (!is_fine) {
        fprintf(stderr, "replayed_hosts: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

static void load(const char *path, long ranks, int64_t length_ns)
{
    struct error err = {0};
    struct source *recording = recording_open(path, &err);
    check(recording != NULL, err.text);
    trace = trace_new(4 * GIB);
    for (long rank = 0; rank < ranks; rank++)
        check(copy_source(trace, recording, &(struct selection){0}, &err), err.text);
    usage_publish(&trace->usage, trace->catalog, END_OF_TIME);
    struct source *own = source_borrowing_trace(trace);
    check(audit(own, 0, END_OF_TIME, NULL, &account, &err), err.text);

    VECTOR(struct gputop_event) events = {0};
    for (uint32_t id = 0; id < trace->store.lanes.count; id++) {
        const struct lane *lane = &trace->store.lanes.at[id];
        for (size_t block = lane->first; block < lane->blocks.count; block++)
            for (uint32_t i = 0; i < lane->blocks.at[block].count; i++)
                vector_push(&events, block_event(&lane->blocks.at[block], i, id));
    }
    const struct gputop_run *run = catalog_run(trace->catalog);
    int64_t period_ns = run->end_ns - run->start_ns;
    for (int64_t played_ns = period_ns; played_ns < length_ns + period_ns; played_ns += period_ns) {
        for (size_t i = 0; i < events.count; i++) {
            events.at[i].start_ns += period_ns;
            events.at[i].end_ns += period_ns;
        }
        trace_add_events(trace, events.at, events.count);
    }
    trace_edit_run(trace)->state = GPUTOP_RUN_RUNNING;
    epoch_ns = run->end_ns - monotonic_ns();
    vector_free(&events);
    source_free(own);
    source_free(recording);
}

static void answer(size_t host, const struct query *query, struct bytes *out)
{
    char job[32];
    snprintf(job, sizeof job, "j%zu", host);
    trace_edit_run(trace)->job = catalog_string(trace->catalog, job);
    struct reply reply = {.catalog = catalog_new()};
    struct import import = {.to = reply.catalog, .from = trace->catalog};
    trace_answer(trace, query, &import, &reply);
    if (query->kind == QUERY_STATUS) {
        struct status *status = REPLY_ROWS(&reply, struct status);
        status->now_ns = status->events_to_ns = epoch_ns + monotonic_ns();
        status->is_live = status->has_steps = true;
    }
    frames += host == 0 && query->kind == QUERY_PENDING;
    size_t start = message_begin(out);
    reply_encode(query->kind == QUERY_ACCOUNT ? &account : &reply, out);
    message_end(out, start, MESSAGE_REPLY);
    map_free(&import.done);
    reply_free(&reply);
}

/* False once the link has ended. */
static bool serve(size_t host, int link)
{
    struct relay *relay = &relays[host];
    relay->packer = relay->packer ? relay->packer : packer_new();
    vector_reserve(&relay->packed, relay->packed.count + 64 * KIB);
    ssize_t got = read(link, bytes_end(&relay->packed), 64 * KIB);
    if (got <= 0)
        return false;
    relay->packed.count += (size_t)got;
    for (size_t had = SIZE_MAX; had != relay->received.count;) {
        had = relay->received.count;
        check(packer_unpack(relay->packer, &relay->packed, &relay->received), "a damaged query");
    }
    struct cursor in = cursor_over(&relay->received), payload;
    struct bytes out = {0}, packed = {0};
    struct query query;
    for (struct message header; message_take(&in, &header, &payload) == FRAMING_WHOLE;)
        if (header.type == MESSAGE_QUERY && cursor_read(&payload, &query, sizeof query))
            answer(host, &query, &out);
    plain_bytes += host == 0 ? relay->received.count - in.left + out.count : 0;
    bytes_drop_front(&relay->received, relay->received.count - in.left);
    packer_pack(relay->packer, &out, &packed);
    packed_bytes += host == 0 ? (size_t)got + packed.count : 0;
    bool is_sent = send(link, packed.at, packed.count, MSG_NOSIGNAL) == (ssize_t)packed.count;
    vector_free(&out);
    vector_free(&packed);
    return is_sent;
}

static int take_link(int door)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    int link;
    check(recvmsg(door, &message, 0) >= 0 && message.msg_controllen > 0, "no link came");
    memcpy(&link, control + CMSG_LEN(0), sizeof link);
    dprintf(link, "\n" RELAY_GREETING " " GPUTOP_VERSION " %d replay\n", PROTOCOL_VERSION);
    return link;
}

int main(int argc, char **argv)
{
    static struct pollfd ready[OWN_DESCRIPTORS + MAX_LINKS];
    check(argc == 5, "usage: replayed_hosts RECORDING RANKS SECONDS SOCKET");
    load(argv[1], strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10) * SECOND);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[4]);
    int door = socket(AF_UNIX, SOCK_DGRAM, 0);
    check(bind(door, (struct sockaddr *)&address, sizeof address) == 0, "cannot make the socket");
    ready[0] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    ready[1] = (struct pollfd){.fd = door, .events = POLLIN};
    struct pollfd *links = ready + OWN_DESCRIPTORS;
    for (size_t hosts = 0; poll(ready, OWN_DESCRIPTORS + hosts, -1) > 0;) {
        char line;
        if (ready[0].revents && read(STDIN_FILENO, &line, 1) <= 0)
            break;
        if (ready[0].revents)
            dprintf(STDOUT_FILENO, "%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", frames, plain_bytes,
                    packed_bytes);
        for (size_t host = 0; host < hosts; host++)
            if (links[host].revents && !serve(host, links[host].fd))
                links[host].fd = -1;
        if (ready[1].revents && hosts < MAX_LINKS)
            links[hosts++] = (struct pollfd){.fd = take_link(door), .events = POLLIN};
    }
    return EXIT_SUCCESS;
}
