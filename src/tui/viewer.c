#include "tui/viewer.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/text.h"
#include "tui/errand.h"
#include "tui/navigation.h"
#include "tui/screen.h"
#include "tui/snapshot.h"
#include "tui/terminal.h"

#define FRAME_NS (60 * MILLISECOND)
#define PAUSED_FRAME_NS (250 * MILLISECOND)
#define MESSAGE_NS (20 * SECOND)
#define LAST_FETCH_PATIENCE_MS 500

struct fetch {
    struct source *source;
    struct view_state state;
    bool with_figures;
    int64_t began_ns;
    struct scene scene;
    bool fetched;
    struct error err;
};

struct viewer {
    struct viewer_options options;
    struct viewer_outcome outcome;
    bool leaving;
    int signals, wake;

    struct view_state state;
    struct view_state shown; /* the state that `scene` was fetched for */
    struct scene scene;
    struct grid grid;
    bool needs_drawing, needs_fetching;
    int64_t next_frame_ns, next_figures_ns, replay_clock_ns;

    struct errand fetching, saving;
    struct fetch fetch;
    struct snapshot snapshot;
    struct bytes saved; /* a line for each snapshot */
    char *message;
    int64_t message_until_ns;
    bool source_failed;
};

static bool job_is_ours_and_running(const struct viewer *viewer)
{
    return viewer->options.job && !viewer->options.job->ended;
}

static void tell_keeper(const struct viewer *viewer, enum keeper_message_kind kind, uint32_t value)
{
    if (job_is_ours_and_running(viewer))
        keeper_send(viewer->options.job->socket, kind, value);
}

/* Takes the text over. NULL clears the message. */
static void say(struct viewer *viewer, char *text)
{
    free(viewer->message);
    viewer->message = text;
    viewer->message_until_ns = text ? monotonic_ns() + MESSAGE_NS : END_OF_TIME;
    viewer->needs_drawing = true;
}

static void fetch_scene(void *argument)
{
    struct fetch *fetch = argument;
    fetch->fetched =
        scene_fetch(&fetch->scene, fetch->source, &fetch->state, fetch->with_figures, &fetch->err);
}

static void start_fetch(struct viewer *viewer, int64_t now_ns)
{
    if (viewer->state.is_replay && !viewer->state.paused && !viewer->shown.paused)
        viewer->state.replayed_ns += now_ns - viewer->replay_clock_ns;
    viewer->replay_clock_ns = now_ns;
    viewer->fetch =
        (struct fetch){.source = viewer->options.source,
                       .state = viewer->state,
                       .began_ns = now_ns,
                       .with_figures = viewer->needs_fetching || now_ns >= viewer->next_figures_ns};
    viewer->next_frame_ns = now_ns + (viewer->state.paused ? PAUSED_FRAME_NS : FRAME_NS);
    viewer->needs_fetching = false;
    errand_start(&viewer->fetching, fetch_scene, &viewer->fetch);
}

static void take_scene(struct viewer *viewer)
{
    struct fetch *fetch = &viewer->fetch;
    viewer->source_failed = !fetch->fetched;
    viewer->needs_drawing = true;
    if (!fetch->fetched) {
        scene_free(&fetch->scene);
        const struct job_watch *job = viewer->options.job;
        say(viewer, job && job->ended && job->status >= 0
                        ? xasprintf("This picture is frozen: %s. The job has exited with %d.",
                                    fetch->err.text, job->status)
                        : xasprintf("This picture is frozen: %s. The job is not affected.",
                                    fetch->err.text));
        viewer->next_frame_ns = monotonic_ns() + SECOND;
        viewer->message_until_ns = viewer->next_frame_ns + SECOND;
        return;
    }
    scene_update(&viewer->scene, &fetch->scene);
    viewer->shown = fetch->state;
    if (fetch->with_figures)
        viewer->next_figures_ns = scene_figures_due_ns(fetch->began_ns, monotonic_ns());
    if (!viewer->scene.is_moving)
        viewer->next_frame_ns = END_OF_TIME;
    if (!viewer->options.job && viewer->options.exit_with_job)
        viewer->leaving |= catalog_run(viewer->scene.status.catalog)->state != GPUTOP_RUN_RUNNING;
}

static void save(void *snapshot)
{
    snapshot_save(snapshot);
}

static void start_snapshot(struct viewer *viewer)
{
    const struct scene *scene = &viewer->scene;
    if (!viewer->saving.running) {
        bool paused = viewer->state.paused;
        viewer->snapshot =
            (struct snapshot){.source = viewer->options.source,
                              .rules = viewer->options.rules,
                              .from_ns = paused ? scene->from_ns : scene->now_ns - RECENT_NS,
                              .to_ns = paused ? scene->to_ns : scene->now_ns};
        errand_start(&viewer->saving, save, &viewer->snapshot);
    }
    say(viewer, xstrdup("Saving a snapshot..."));
}

static void take_snapshot_outcome(struct viewer *viewer)
{
    text_append_printable(&viewer->saved, viewer->snapshot.outcome, SIZE_MAX);
    bytes_append_text(&viewer->saved, "\n");
    say(viewer, viewer->snapshot.outcome);
}

static void refit(struct viewer *viewer)
{
    struct view_state *state = &viewer->state;
    terminal_refit(&state->width, &state->height);
    tell_keeper(viewer, KEEPER_RESIZE, (uint32_t)state->height << 16 | (uint32_t)state->width);
    viewer->needs_fetching = viewer->needs_drawing = true;
}

static void perform(struct viewer *viewer, enum action action)
{
    struct view_state *state = &viewer->state;
    if (action == ACTION_QUIT) {
        state->mode = MODE_ASKING_TO_QUIT;
        viewer->leaving = !job_is_ours_and_running(viewer);
    } else if (action == ACTION_HELP) {
        state->mode = MODE_HELP;
    } else if (action == ACTION_SUSPEND || action == ACTION_REDRAW) {
        if (action == ACTION_SUSPEND)
            terminal_suspend();
        refit(viewer);
    } else if (action == ACTION_NONE || !viewer->scene.status.catalog) {
        return;
    } else if (action == ACTION_SNAPSHOT) {
        start_snapshot(viewer);
    } else {
        if (action == ACTION_TYPE && state->can_type && state->view == VIEW_OUTPUT)
            state->mode = MODE_TYPING;
        navigate(state, &viewer->scene, action);
        viewer->needs_fetching = true;
    }
}

static void answer_quit_question(struct viewer *viewer, int key)
{
    if (key == 'l') {
        viewer->leaving = true;
    } else if (key == 'i' || key == CONTROL('c')) {
        tell_keeper(viewer, KEEPER_INTERRUPT, 0);
        viewer->options.exit_with_job = true;
        viewer->state.mode = MODE_BROWSING;
        say(viewer, xstrdup("Interrupted the job. gputop ends when it does."));
    } else if (key == ESCAPE || key == 'c') {
        viewer->state.mode = MODE_BROWSING;
    }
}

static void press(struct viewer *viewer, int key)
{
    enum mode *mode = &viewer->state.mode;
    say(viewer, NULL);
    if (*mode == MODE_BROWSING)
        perform(viewer, action_for_key(key));
    else if (*mode == MODE_ASKING_TO_QUIT)
        answer_quit_question(viewer, key);
    else if (*mode == MODE_HELP || key == ESCAPE)
        *mode = MODE_BROWSING;
    else if (key <= UINT8_MAX && job_is_ours_and_running(viewer))
        keeper_type(viewer->options.job->socket, (uint8_t)key);
}

static void on_signal(struct viewer *viewer)
{
    struct signalfd_siginfo info;
    if (read(viewer->signals, &info, sizeof info) != sizeof info)
        return;
    int signal = (int)info.ssi_signo;
    if (signal == SIGWINCH || signal == SIGCONT)
        refit(viewer);
    else if (signal == SIGTSTP)
        perform(viewer, ACTION_SUSPEND);
    else if (signal == SIGUSR1 || signal == SIGUSR2) /* they mean nothing to a viewer */
        tell_keeper(viewer, KEEPER_SIGNALLED, (uint32_t)signal);
    else
        viewer->outcome.signal = signal;
}

static void on_job_news(struct viewer *viewer)
{
    struct job_watch *job = viewer->options.job;
    job_watch_read(job);
    if (!job->ended)
        return;
    viewer->leaving = viewer->options.exit_with_job || job->exec_errno != 0 ||
                      viewer->state.mode == MODE_ASKING_TO_QUIT;
    viewer->state.can_type = false;
    if (viewer->state.mode == MODE_TYPING)
        viewer->state.mode = MODE_BROWSING;
    viewer->needs_drawing = true;
}

/* A scene is drawn as it was asked for, but for what takes no fetching. */
static void draw(struct viewer *viewer)
{
    struct view_state *state = &viewer->state, shown = viewer->shown;
    shown.mode = state->mode;
    shown.can_type = state->can_type;
    if (viewer->source_failed || !viewer->scene.status.catalog) {
        shown.width = state->width;
        shown.height = state->height;
    }
    int scroll_limit = screen_draw(&viewer->grid, &viewer->scene, &shown, viewer->message);
    if (shown.view == state->view && state->scroll > scroll_limit) {
        state->scroll = scroll_limit;
        viewer->needs_fetching = true;
    }
    terminal_show(&viewer->grid);
    viewer->needs_drawing = false;
}

static void wait_for_news(struct viewer *viewer)
{
    struct pollfd ready[] = {
        {.fd = viewer->options.keyboard, .events = POLLIN},
        {.fd = viewer->signals, .events = POLLIN},
        {.fd = viewer->wake, .events = POLLIN},
        {.fd = job_is_ours_and_running(viewer) ? viewer->options.job->socket : -1,
         .events = POLLIN}};
    int64_t fetch_ns = viewer->fetching.running ? END_OF_TIME
                       : viewer->needs_fetching ? 0
                                                : viewer->next_frame_ns;
    poll(ready, COUNT_OF(ready), poll_timeout_until(MIN(fetch_ns, viewer->message_until_ns)));
    if (ready[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        viewer->outcome.signal = SIGHUP;
    else if (ready[0].revents)
        for (int key; !viewer->leaving && (key = terminal_read_key()) >= 0;)
            press(viewer, key);
    if (ready[1].revents)
        on_signal(viewer);
    if (ready[2].revents)
        eventfd_read(viewer->wake, &(eventfd_t){0});
    if (ready[3].revents && !viewer->leaving)
        on_job_news(viewer);
}

static void interact(struct viewer *viewer)
{
    refit(viewer);
    while (!viewer->leaving && !viewer->outcome.signal) {
        int64_t now_ns = monotonic_ns();
        if (!viewer->fetching.running &&
            (viewer->needs_fetching || now_ns >= viewer->next_frame_ns))
            start_fetch(viewer, now_ns);
        if (now_ns >= viewer->message_until_ns)
            say(viewer, NULL);
        if (viewer->needs_drawing)
            draw(viewer);
        wait_for_news(viewer);
        if (errand_collect(&viewer->fetching, false))
            take_scene(viewer);
        if (errand_collect(&viewer->saving, false))
            take_snapshot_outcome(viewer);
    }
}

/* A snapshot is worth waiting for. A picture that nobody will see is not. */
static void finish_errands(struct viewer *viewer)
{
    if (viewer->saving.running)
        fputs("Finishing the snapshot...\n", stderr);
    if (errand_collect(&viewer->saving, true))
        take_snapshot_outcome(viewer);
    fputs(bytes_as_text(&viewer->saved), stderr);
    for (int waited = 0; viewer->fetching.running && waited < LAST_FETCH_PATIENCE_MS; waited++)
        if (!errand_collect(&viewer->fetching, false))
            sleep_ns(MILLISECOND);
    viewer->outcome.source_is_busy = viewer->fetching.running;
    if (!viewer->fetching.running) {
        scene_free(&viewer->fetch.scene);
        close(viewer->wake);
    }
}

static int watch_signals(void)
{
    static const int watched[] = {SIGWINCH, SIGCONT, SIGTSTP, SIGUSR1, SIGUSR2,
                                  SIGHUP,   SIGINT,  SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        sigaddset(&set, watched[i]);
    return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool viewer_run(const struct viewer_options *options, struct viewer_outcome *outcome,
                struct error *err)
{
    static struct viewer viewer; /* a hanging fetch refers to it until the process ends */
    viewer = (struct viewer){.options = *options,
                             .signals = watch_signals(),
                             .wake = eventfd(0, EFD_CLOEXEC),
                             .state = {.rules = options->rules,
                                       .is_replay = options->replay,
                                       .can_type = options->job != NULL},
                             .replay_clock_ns = monotonic_ns(),
                             .message_until_ns = END_OF_TIME};
    *outcome = viewer.outcome;
    if (viewer.signals < 0 || viewer.wake < 0)
        return error_set_errno(err, "cannot start the viewer");
    if (!terminal_open(options->keyboard, err))
        return false;
    viewer.fetching.wake = viewer.saving.wake = viewer.wake;
    viewer.grid.ascii = terminal_is_ascii();
    interact(&viewer);
    terminal_close();

    finish_errands(&viewer);
    *outcome = viewer.outcome;
    close(viewer.signals);
    scene_free(&viewer.scene);
    grid_free(&viewer.grid);
    vector_free(&viewer.saved);
    free(viewer.message);
    return true;
}
