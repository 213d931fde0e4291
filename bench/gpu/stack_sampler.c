/* stack_sampler.c: samples the calling thread by the wall clock, so that waiting shows too. It
 * only copies the top of the stack: unwinding would cost more than what is measured. Loaded by
 * sampling.py. */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define WORDS 64
#define MOST_SAMPLES 16384
#define PERIOD_NS 499979

int sampler_start(void);
/* Returns how many of `sampler_words` it has filled. */
size_t sampler_stop(void);

/* Each begins with the instruction pointer. */
uintptr_t sampler_words[MOST_SAMPLES][WORDS];
static volatile size_t count;
static timer_t timer;

static void on_tick(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    if (count == MOST_SAMPLES)
        return;
    const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;
    uintptr_t *words = sampler_words[count++];
#if defined(__aarch64__)
    words[0] = registers->pc;
    words[1] = registers->regs[30];
    memcpy(words + 2, (const void *)registers->sp, (WORDS - 2) * sizeof *words);
#else
    words[0] = (uintptr_t)registers->gregs[REG_RIP];
    memcpy(words + 1, (const void *)registers->gregs[REG_RSP], (WORDS - 1) * sizeof *words);
#endif
}

int sampler_start(void)
{
    count = 0;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    struct sigaction action = {.sa_sigaction = on_tick, .sa_flags = SA_RESTART | SA_SIGINFO};
    return sigaction(SIGPROF, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer) ||
           timer_settime(timer, 0, &(struct itimerspec){{0, PERIOD_NS}, {0, PERIOD_NS}}, NULL);
}

size_t sampler_stop(void)
{
    timer_delete(timer);
    return count;
}
