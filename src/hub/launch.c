#include "hub/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/files.h"
#include "base/numbers.h"
#include "base/text.h"
#include "formats/chunk.h"
#include "formats/export.h"
#include "formats/recording_lock.h"
#include "hub/file_names.h"
#include "hub/hub.h"
#include "hub/job_variables.h"
#include "hub/meeting.h"
#include "hub/metrics_file.h"
#include "ipc/framing.h"
#include "ipc/keeper.h"
#include "trace/remote.h"

#define KEEPER_PATH "lib/gputop/" KEEPER_PROGRAM
#define DEFAULT_RECORDING_BYTES GIB

/* The first five are the keeper's, in the order of KEEPER_VARIABLE. */
enum {
    TO_LAUNCHER,
    TO_HUB,
    CARD,
    LOGS,
    TERMINAL,
    FROM_KEEPER,
    LISTENER,
    RECORDING,
    SHARED_CARD,
    DESCRIPTORS
};

struct plan {
    const struct launch_options *options;
    struct job *job;
    char *output, *metrics;
    bool runs_command;
    bool stands_aside, takes_nvtx;
    char *notice; /* set if something of the job is not to be traced */
    int64_t start_ns;
    int fds[DESCRIPTORS]; /* the hub keeps those from FROM_KEEPER on */
};

static void set_job_variables(const struct plan *plan)
{
    struct job_variables variables =
        job_variables_for(&(struct job_wishes){.key = plan->job->id,
                                               .tracing = &plan->options->tracing,
                                               .hub_options = plan->options->option_words,
                                               .has_hub_here = true,
                                               .takes_nvtx = plan->takes_nvtx});
    for (size_t i = 0; i < variables.count; i++) {
        if (variables.at[i].value)
            setenv(variables.at[i].name, variables.at[i].value, true);
        else
            unsetenv(variables.at[i].name);
    }
    job_variables_free(&variables);
}

static void become_keeper(const struct plan *plan)
{
    struct bytes settings = {0};
    for (int i = TO_LAUNCHER; i <= TERMINAL; i++) {
        fcntl(plan->fds[i], F_SETFD, 0);
        bytes_printf(&settings, "%d ", plan->fds[i]);
    }
    unsigned long long blocked = 0;
    for (int signal = 1; signal <= 64; signal++)
        blocked |= (unsigned long long)(sigismember(plan->options->job_mask, signal) == 1)
                   << (signal - 1);
    bytes_printf(&settings, "%llu", blocked);
    setenv(KEEPER_VARIABLE, bytes_as_text(&settings), true);
    if (!plan->stands_aside)
        set_job_variables(plan);
    else
        job_variables_undo_env();
    /* Its command line is the job's and does not say gputop, so that `pkill -f` finds it exactly
     * when it finds the job. */
    VECTOR(char *) words = {0};
    vector_push(&words, KEEPER_PROGRAM);
    for (char **word = plan->options->command; words.at[words.count - 1]; word++)
        vector_push(&words, *word);
    execv(installed_path(KEEPER_PATH), words.at);
}

static pid_t fork_keeper(const struct plan *plan)
{
    pid_t keeper = fork();
    if (keeper == 0)
        become_keeper(plan);
    if (keeper <= 0)
        fprintf(stderr, "gputop: cannot start " KEEPER_PROGRAM ": %s\n", strerror(errno));
    if (keeper == 0)
        _exit(1);
    return keeper;
}

static void become_hub(const struct plan *plan)
{
    const struct launch_options *options = plan->options;
    /* The job's orphans become our children, not init's: so the sampler finds them, and as their
     * ancestor may read them. They get no signal from us, and we do not wait for them. */
    if (options->cpu_rate_hz)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t keeper = options->key ? 0 : fork_keeper(plan);
    if (keeper < 0)
        _exit(1);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    sigset_t faults; /* blocked, they would end us without a sanitizer's report */
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
    signal(SIGCHLD, SIG_IGN); /* so that the keeper and those orphans leave no zombies */
    setsid();
    prctl(PR_SET_NAME, "gputop-hub");
    release_standard_streams();
    close_other_descriptors(&plan->fds[FROM_KEEPER], DESCRIPTORS - FROM_KEEPER);

    bool exports = plan->output && plan->fds[RECORDING] < 0;
    bool keeps_all = plan->output && export_needs_events(plan->output) && !options->max_bytes;
    hub_run(&(struct hub_options){.job = plan->job,
                                  .start_ns = plan->start_ns,
                                  .listener = plan->fds[LISTENER],
                                  .key = options->key,
                                  .keeper = plan->fds[FROM_KEEPER],
                                  .card = plan->fds[SHARED_CARD],
                                  .recording = {.path = plan->job->recording,
                                                .fd = plan->fds[RECORDING],
                                                .max_bytes = options->max_bytes || keeps_all
                                                                 ? options->max_bytes
                                                                 : DEFAULT_RECORDING_BYTES},
                                  .buffer_bytes = options->buffer_bytes,
                                  .keeps_oldest = options->keeps_oldest,
                                  .tracing = options->tracing,
                                  .flight = options->flight,
                                  .inspection = options->inspection,
                                  .output_keeps_all = keeps_all,
                                  .export_path = exports ? plan->output : NULL,
                                  .export_rules = options->rules,
                                  .metrics_path = plan->metrics,
                                  .notice = plan->notice,
                                  .has_log = options->terminal >= 0,
                                  .keeper_pid = keeper,
                                  .cpu_rate_hz = options->cpu_rate_hz,
                                  .stands_aside = plan->stands_aside,
                                  .cpu_only = options->cpu_only});
    _exit(0);
}

bool launch_check_parts(struct error *err)
{
    char *collector = collector_path(), *keeper = installed_path(KEEPER_PATH);
    const char *missing = access(collector, R_OK) != 0 ? collector
                          : access(keeper, X_OK) != 0  ? keeper
                                                       : NULL;
    bool are_there =
        !missing ||
        error_set(err, "%s is missing; keep gputop's bin and lib folders together", missing);
    free(collector);
    free(keeper);
    return are_there;
}

static void look_for_rivals(struct plan *plan)
{
    const char *injection = rival_in(INJECTION_VARIABLE), *nvtx = rival_in(NVTX_VARIABLE);
    bool traces = !plan->options->cpu_only, wants_nvtx = traces && !plan->options->without_nvtx;
    plan->stands_aside = !traces || injection;
    plan->takes_nvtx = wants_nvtx && !nvtx;
    if (traces && plan->stands_aside)
        plan->notice = xasprintf("Not traced: " INJECTION_VARIABLE " already loads %s. Unset it, "
                                 "or leave the other profiler, to trace here.",
                                 path_name(injection));
    else if (wants_nvtx && !plan->takes_nvtx)
        plan->notice = xasprintf("No NVTX ranges: " NVTX_VARIABLE
                                 " already loads %s. Unset it to see them here.",
                                 path_name(nvtx));
}

/* A mistyped command, tried twice, must not push the last real run's file out of FILE.old. */
static bool command_exists(const char *program)
{
    const char *folders = getenv("PATH");
    if (strchr(program, '/') || !folders)
        return !strchr(program, '/') || access(program, X_OK) == 0;
    for (const char *folder = folders, *end;; folder = end + 1) {
        end = strchrnul(folder, ':');
        char *path =
            xasprintf("%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "", program);
        bool found = access(path, X_OK) == 0;
        free(path);
        if (found || !*end)
            return found;
    }
}

static bool name_files(struct plan *plan, struct launch *launch, struct error *err)
{
    const struct launch_options *options = plan->options;
    if (options->output && (!plan->runs_command || command_exists(options->command[0]))) {
        launch->output = expand_file_name(options->output, plan->job);
        plan->output = absolute_path(launch->output);
        if (ends_with(plan->output, RECORDING_EXTENSION))
            plan->job->recording = xstrdup(plan->output);
    }
    if (!options->metrics)
        return true;
    char *name = expand_file_name(options->metrics, plan->job);
    plan->metrics = absolute_path(name);
    free(name);
    if (plan->output && strcmp(plan->output, plan->metrics) == 0)
        return error_set(err, "-o and --metrics both name %s", plan->output);
    return metrics_file_check(plan->metrics, err);
}

/* An earlier file of that name is kept, since it may be all that is left of another run. */
static bool open_output(struct plan *plan, struct error *err)
{
    struct stat info;
    if (!plan->output)
        return true;
    if (!recording_lock_check(plan->output, err))
        return false;
    if (lstat(plan->output, &info) == 0) {
        char *older = xasprintf("%s.old", plan->output);
        errno = EISDIR;
        bool moved = !S_ISDIR(info.st_mode) && rename(plan->output, older) == 0;
        free(older);
        if (!moved)
            return error_set_errno(err, "cannot replace %s", plan->output);
    }
    int fd = open(plan->output, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set_errno(err, "cannot write %s", plan->output);
    if (ends_with(plan->output, RECORDING_EXTENSION)) {
        recording_lock(fd);
        plan->fds[RECORDING] = fd;
    } else { /* an export is written at the end; this only showed that it can be */
        close(fd);
        unlink(plan->output);
    }
    return true;
}

static bool open_terminal(struct plan *plan, struct error *err)
{
    int model = plan->options->terminal;
    if (model < 0)
        return true;
    int fd = plan->fds[TERMINAL] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || grantpt(fd) != 0 || unlockpt(fd) != 0)
        return error_set_errno(err, "cannot make a terminal for the job (try `gputop record`)");
    struct termios modes;
    struct winsize size;
    if (tcgetattr(model, &modes) == 0)
        tcsetattr(fd, TCSANOW, &modes);
    if (ioctl(model, TIOCGWINSZ, &size) == 0)
        ioctl(fd, TIOCSWINSZ, &size);
    plan->fds[LOGS] = open(plan->job->data_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return true;
}

static bool open_pair(int *one, int *other, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set_errno(err, "cannot make a socket");
    *one = ends[0];
    *other = ends[1];
    return true;
}

/* All that a hub needs, before there is one. */
static bool create_job(struct plan *plan, struct launch *launch, struct error *err)
{
    const struct launch_options *options = plan->options;
    struct job *job = plan->job;
    job->command = text_quote_command(options->command);
    if (!job_reserve(job, options->data_root, err) || !name_files(plan, launch, err))
        return false;
    /* Before its card, so that a job that is listed can be reached. */
    if ((plan->fds[LISTENER] = socket_listen(job->socket_path)) < 0)
        return error_set(err, "cannot listen at %s: %s; set TMPDIR to a local folder",
                         job->socket_path, strerror(-plan->fds[LISTENER]));
    int *card = &plan->fds[options->key ? SHARED_CARD : CARD];
    return (*card = job_create(job, options->data_root, err)) >= 0;
}

static bool fork_hub(struct plan *plan, struct error *err)
{
    if (!open_output(plan, err))
        return false;
    pid_t hub = fork();
    if (hub == 0)
        become_hub(plan);
    return hub > 0 || error_set_errno(err, "cannot start the hub");
}

/* We connect before the hub exists, so that it cannot end without having seen us. */
static bool start_with_own_hub(struct plan *plan, struct launch *launch, struct error *err)
{
    return create_job(plan, launch, err) && open_terminal(plan, err) &&
           (launch->hub = source_connect(plan->job->socket_path, err)) &&
           open_pair(&launch->keeper, &plan->fds[TO_LAUNCHER], err) &&
           open_pair(&plan->fds[FROM_KEEPER], &plan->fds[TO_HUB], err) && fork_hub(plan, err);
}

/* Leaves a connection to it in TO_HUB. */
static bool find_or_start_hub(struct plan *plan, struct launch *launch, struct error *err)
{
    const char *key = plan->options->key;
    char id[JOB_ID_LENGTH + 1];
    int lock = meeting_lock(err);
    if (lock < 0)
        return false;
    bool was_there = (plan->fds[TO_HUB] = meeting_connect(key, id)) >= 0;
    if (was_there && job_read(plan->job, id) && plan->options->output)
        launch->output = expand_file_name(plan->options->output, plan->job);
    bool is_there =
        was_there || (create_job(plan, launch, err) && meeting_open(key, plan->job, err) &&
                      ((plan->fds[TO_HUB] = meeting_connect(key, id)) >= 0 ||
                       error_set(err, "cannot reach %s", plan->job->socket_path)) &&
                      fork_hub(plan, err));
    if (!is_there)
        meeting_close(key, plan->job);
    flock(lock, LOCK_UN); /* the hub may not have closed its copy yet */
    close(lock);
    return is_there;
}

static bool start_with_shared_hub(struct plan *plan, struct launch *launch, struct error *err)
{
    if (!open_pair(&launch->keeper, &plan->fds[TO_LAUNCHER], err) ||
        !find_or_start_hub(plan, launch, err))
        return false;
    struct bytes greeting = {0};
    struct hello hello = {
        .version = PROTOCOL_VERSION, .role = PEER_KEEPER, .pid = (uint32_t)getpid()};
    message_append(&greeting, MESSAGE_HELLO, &hello, sizeof hello);
    /* From here on the job runs whatever becomes of the hub. */
    send(plan->fds[TO_HUB], greeting.at, greeting.count, MSG_NOSIGNAL);
    vector_free(&greeting);
    launch->hub = source_connect(plan->job->socket_path, err);
    fork_keeper(plan);
    launch->shared_hub = plan->fds[TO_HUB];
    plan->fds[TO_HUB] = -1;
    return true;
}

static struct plan begin_plan(const struct launch_options *options, struct launch *launch)
{
    *launch = (struct launch){.keeper = -1, .shared_hub = -1};
    struct plan plan = {.options = options, .job = &launch->job, .start_ns = monotonic_ns()};
    memset(plan.fds, -1, sizeof plan.fds);
    return plan;
}

static bool end_plan(struct plan *plan, struct launch *launch, bool started)
{
    for (int i = 0; i < DESCRIPTORS; i++)
        if (plan->fds[i] >= 0)
            close(plan->fds[i]);
    free(plan->output);
    free(plan->metrics);
    free(plan->notice);
    if (!started) {
        job_remove(&launch->job);
        launch_free(launch);
    }
    return started;
}

bool launch_job(const struct launch_options *options, struct launch *launch, struct error *err)
{
    struct plan plan = begin_plan(options, launch);
    plan.runs_command = true;
    look_for_rivals(&plan);
    return end_plan(
        &plan, launch,
        launch_check_parts(err) &&
            (options->key ? start_with_shared_hub : start_with_own_hub)(&plan, launch, err));
}

bool launch_hub_alone(const struct launch_options *options, struct error *err)
{
    struct launch launch;
    struct plan plan = begin_plan(options, &launch);
    bool started = end_plan(&plan, &launch, find_or_start_hub(&plan, &launch, err));
    if (started)
        launch_free(&launch);
    return started;
}

void launch_free(struct launch *launch)
{
    source_free(launch->hub);
    if (launch->keeper >= 0)
        close(launch->keeper);
    if (launch->shared_hub >= 0)
        close(launch->shared_hub);
    free(launch->output);
    job_free(&launch->job);
}
