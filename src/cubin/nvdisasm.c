#include "cubin/nvdisasm.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"

#define PATIENCE_NS (30 * SECOND)
#define MOST_TEXT_BYTES (256 * MIB)

/* Returns its pid, or 0. */
static pid_t start(char *symbols, int image, int output)
{
    const char *home = getenv("CUDA_HOME");
    char *in_home = xasprintf("%s/bin/nvdisasm", home ? home : "/usr/local/cuda");
    char *places[] = {"nvdisasm", in_home, "/usr/local/cuda/bin/nvdisasm"};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, image, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t pid = 0;
    for (size_t i = 0; pid == 0 && i < COUNT_OF(places); i++) {
        char *command[] = {places[i], "-c", "-fun", symbols, "/proc/self/fd/0", NULL};
        if (posix_spawnp(&pid, command[0], &actions, NULL, command, environ) != 0)
            pid = 0;
    }
    posix_spawn_file_actions_destroy(&actions);
    free(in_home);
    return pid;
}

/* False if it is still at work. */
static bool read_to_end(int fd, struct bytes *out)
{
    int64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    struct pollfd ready = {.fd = fd, .events = POLLIN};
    while (out->count < MOST_TEXT_BYTES && poll(&ready, 1, poll_timeout_until(deadline_ns)) == 1)
        if (read_more(fd, out, 64 * KIB) <= 0)
            return true;
    return false;
}

bool nvdisasm_run(const struct bytes *image, const uint32_t *symbols, size_t count,
                  struct bytes *out)
{
    struct bytes list = {0};
    for (size_t i = 0; i < count; i++)
        bytes_printf(&list, "%s%u", i ? "," : "", symbols[i]);
    bytes_as_text(&list);
    int file = memfd_create("cubin", MFD_CLOEXEC), ends[2] = {-1, -1};
    bool is_ready =
        file >= 0 && write_all(file, image->at, image->count) && pipe2(ends, O_CLOEXEC) == 0;
    pid_t pid = is_ready ? start((char *)list.at, file, ends[1]) : 0;
    close(file);
    close(ends[1]);
    if (pid && !read_to_end(ends[0], out))
        kill(pid, SIGKILL);
    close(ends[0]);
    if (pid)
        waitpid(pid, NULL, 0);
    bytes_as_text(out);
    vector_free(&list);
    return pid != 0;
}
