#include "attach/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "ipc/protocol.h"

#define PATIENCE_NS (30 * SECOND)
#define PARTING_NS (300 * MILLISECOND)
#define MAX_NOISE_BYTES (256 * KIB)
#define COMPLAINT_BYTES 400
#define NOT_FOUND_STATUS 127
#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

bool address_parse(struct address *address, const char *word, struct error *err)
{
    const char *colon = strrchr(word, ':');
    size_t length = colon ? (size_t)(colon - word) : 0;
    *address = (struct address){0};
    if (length == 0)
        return error_set(err, "'%.100s' names no host; write HOST: or HOST:JOB for each", word);
    /* ssh may hand the name to a shell, and the job always goes through one. */
    if (*word == '-' || length >= sizeof address->host ||
        strspn(word, LETTERS_AND_DIGITS ".-_@:") < length)
        return error_set(err, "'%.*s' is not a host's name", (int)MIN(length, 100), word);
    const char *job = colon + 1;
    if (strlen(job) >= sizeof address->job || job[strspn(job, LETTERS_AND_DIGITS)])
        return error_set(err, "'%.100s' is neither a job's id nor a process id", job);
    memcpy(address->host, word, length);
    memcpy(address->job, job, strlen(job));
    return true;
}

static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* In a session of its own, the command neither takes the viewer's terminal nor gets its keys'
 * signals. Returns 0 or an errno. */
static int spawn(struct link *link, int socket, const char *const *words)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, link->complaints, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    int failure =
        posix_spawnp(&link->pid, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int spawn_ssh(struct link *link, int socket, const struct address *address)
{
    char *ssh = xasprintf("%s \"$@\"", variable_or(SSH_VARIABLE, "ssh"));
    char *relay = xasprintf("%s relay %s", variable_or(REMOTE_VARIABLE, "gputop"), address->job);
    int failure = spawn(link, socket,
                        (const char *[]){"/bin/sh", "-c", ssh, "sh", "-T", "-oBatchMode=yes", "--",
                                         address->host, relay, NULL});
    free(ssh);
    free(relay);
    return failure;
}

static int spawn_srun(struct link *link, int socket, const struct address *address)
{
    char *relay = xasprintf("%s relay --slurm %s %s", variable_or(REMOTE_VARIABLE, "gputop"),
                            address->slurm_job, address->job);
    int failure =
        spawn(link, socket,
              (const char *[]){"srun", "--jobid", address->slurm_job, "--overlap", "--nodes=1",
                               "--ntasks=1", "--nodelist", address->host, "--job-name=gputop",
                               "--unbuffered", "--quiet", "/bin/sh", "-c", relay, NULL});
    free(relay);
    return failure;
}

bool link_start(struct link *link, const struct address *address, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(err, "cannot make a socket");
    *link = (struct link){.socket = ends[0], .complaints = memfd_create("stderr", MFD_CLOEXEC)};
    int failure = link->complaints < 0  ? errno
                  : *address->slurm_job ? spawn_srun(link, ends[1], address)
                                        : spawn_ssh(link, ends[1], address);
    close(ends[1]);
    if (failure == 0)
        return true;
    close(link->socket);
    close(link->complaints);
    errno = failure;
    return error_set_errno(err, "cannot run %s", *address->slurm_job ? "srun" : "ssh");
}

/* Its status, or -1 if it runs on. It is not reaped, so that its id stays its own. */
static int await_exit(const struct link *link)
{
    for (int64_t deadline_ns = monotonic_ns() + PARTING_NS;; sleep_ns(2 * MILLISECOND)) {
        siginfo_t ending = {0};
        if (waitid(P_PID, (id_t)link->pid, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            ending.si_pid)
            return ending.si_status;
        if (monotonic_ns() > deadline_ns)
            return -1;
    }
}

/* The relay's own line if there is one, since srun adds its remarks after it. */
static const char *choose_line(struct bytes *text)
{
    const char *last = "", *own = NULL;
    char *rest = (char *)bytes_as_text(text);
    for (char *line; (line = strsep(&rest, "\r\n"));) {
        last = *line ? line : last;
        own = starts_with(line, "gputop: ") ? line + strlen("gputop: ") : own;
    }
    return own ? own : last;
}

static bool explain_end(const struct link *link, struct bytes *noise, struct error *err)
{
    int status = await_exit(link);
    struct bytes complaints = {0};
    off_t size = lseek(link->complaints, 0, SEEK_CUR), kept = CLAMP(size, 0, (off_t)(4 * KIB));
    vector_reserve(&complaints, (size_t)kept);
    if (read_all_at(link->complaints, complaints.at, (size_t)kept, (uint64_t)(size - kept)))
        complaints.count = (size_t)kept;
    const char *said = choose_line(&complaints);
    if (status == NOT_FOUND_STATUS)
        error_set(err,
                  "gputop was not found there, or ssh here (%.*s); set " REMOTE_VARIABLE
                  " to its path there",
                  COMPLAINT_BYTES, said);
    else if (strstr(said, "is not a gputop command"))
        error_set(err, "it has an older gputop; install " GPUTOP_VERSION " there");
    else if (*said)
        error_set(err, "%.*s", COMPLAINT_BYTES, said);
    else if (noise->count > 0)
        error_set(err, "the login ended before gputop ran, and printed '%.*s'", COMPLAINT_BYTES,
                  choose_line(noise));
    else
        error_set(err, "the connection ended with status %d before gputop ran", status);
    vector_free(&complaints);
    return false;
}

static bool take_greeting(const char *line, struct address *address, struct error *err)
{
    char version[32], protocol[16], job[JOB_ID_LENGTH + 1], own_protocol[16];
    snprintf(own_protocol, sizeof own_protocol, "%d", PROTOCOL_VERSION);
    _Static_assert(JOB_ID_LENGTH == 6, "the width in the format");
    if (sscanf(line, RELAY_GREETING " %31s %15s %6[0-9a-zA-Z]", version, protocol, job) != 3)
        return error_set(err, "its gputop sent a greeting that cannot be read");
    if (strcmp(protocol, own_protocol) != 0)
        return error_set(err,
                         "it has gputop %s, which speaks another protocol than " GPUTOP_VERSION
                         " here; install the same on both",
                         version);
    snprintf(address->job, sizeof address->job, "%s", job);
    return true;
}

/* Login scripts may print anything first. Nothing follows the greeting until the hub is asked. */
static const char *find_greeting(struct bytes *received)
{
    const char *text = bytes_as_text(received);
    const char *line =
        memmem(text, received->count, "\n" RELAY_GREETING " ", sizeof RELAY_GREETING + 1);
    return line && strchr(line + 1, '\n') ? line + 1 : NULL;
}

static bool receive(struct link *link, struct bytes *received, int64_t deadline_ns,
                    struct error *err)
{
    char more[4 * KIB];
    if (received->count > MAX_NOISE_BYTES)
        return error_set(err, "its login scripts print without end; keep them quiet for commands");
    if (poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1,
             poll_timeout_until(deadline_ns)) == 0)
        return error_set(err, "no answer in %d s; a login script may be waiting for input",
                         (int)(PATIENCE_NS / SECOND));
    ssize_t got = recv(link->socket, more, sizeof more, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        return explain_end(link, received, err);
    bytes_append(received, more, (size_t)MAX(got, 0));
    return true;
}

bool link_await(struct link *link, struct address *address, struct error *err)
{
    struct bytes received = {0};
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    const char *greeting;
    while (!(greeting = find_greeting(&received)) && receive(link, &received, deadline_ns, err))
        continue;
    bool is_greeted = greeting && take_greeting(greeting, address, err);
    vector_free(&received);
    return is_greeted;
}

/* The relay ends with its input. srun needs the time to end its step. */
void link_close(struct link *link)
{
    shutdown(link->socket, SHUT_WR);
    if (await_exit(link) < 0 && kill(-link->pid, SIGTERM) == 0 && await_exit(link) < 0)
        kill(-link->pid, SIGKILL);
    waitpid(link->pid, NULL, 0);
    close(link->socket);
    close(link->complaints);
}
