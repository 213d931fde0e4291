/* record.c: `gputop record -- COMMAND`, which stands as little as it can between the job and
 * whatever started it. */
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/job.h"

static int watch_signals(void)
{
    /* These are about gputop itself, not for the job. */
    static const int own[] = {SIGCHLD, SIGPIPE, SIGTTIN, SIGTTOU, SIGXFSZ};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&set, own[i]);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* The shell is waiting for us, not for the job, so we have to stop with it. */
static void stop_like_the_job(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void let_terminal_stop_us(void)
{
    sigset_t background;
    sigemptyset(&background);
    sigaddset(&background, SIGTTIN);
    sigaddset(&background, SIGTTOU);
    sigprocmask(SIG_UNBLOCK, &background, NULL);
}

static void wait_for_job(struct job_watch *watch)
{
    int signals = watch_signals();
    let_terminal_stop_us();
    while (!watch->ended) {
        struct pollfd ready[] = {{.fd = signals, .events = POLLIN},
                                 {.fd = watch->socket, .events = POLLIN}};
        struct signalfd_siginfo info;
        poll(ready, COUNT_OF(ready), -1);
        if (ready[0].revents && read(signals, &info, sizeof info) == sizeof info) {
            keeper_send(watch->socket, KEEPER_SIGNALLED, info.ssi_signo);
            if (info.ssi_signo == SIGTSTP)
                stop_like_the_job();
        } else if (ready[1].revents) {
            job_watch_read(watch);
        }
    }
    close(signals);
}

int command_record(const struct arguments *arguments)
{
    struct launch launch;
    int status = start_job(arguments, -1, &launch);
    if (status != 0)
        return status;
    struct job_watch watch = {.socket = launch.keeper};
    wait_for_job(&watch);
    status = conclude_job(arguments, &launch, &watch);
    launch_free(&launch);
    return status;
}
