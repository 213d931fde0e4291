#include "tui/viewer.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "analysis/account_source.h"
#include "analysis/step_source.h"
#include "base/numbers.h"
#include "base/text.h"
#include "tui/display.h"
#include "tui/job_input.h"
#include "tui/navigation.h"
#include "tui/refresh.h"
#include "tui/screen.h"
#include "tui/snapshot_menu.h"
#include "tui/terminal.h"

#define MESSAGE_NS (20 * SECOND)
#define FAILURE_MESSAGE_NS (2 * SECOND)
/* After a key, the screen waits this long for what the key asked for, rather than flicker. */
#define DRAWING_PATIENCE_NS (25 * MILLISECOND)
/* And further keys wait this long for a screen on which they mean what their typist thinks. */
#define TYPING_PATIENCE_NS (250 * MILLISECOND)

struct viewer {
    struct viewer_options options;
    struct viewer_outcome outcome;
    bool leaving;
    int signals, wake;

    struct source *accounted,
        *stepped; /* the options' source with an account, and with steps too */
    struct view_state state;
    struct scene scene;
    struct refresh refresh;
    int64_t replay_clock_ns, watching_until_ns;

    struct display display;
    struct zones zones;
    bool needs_drawing;
    int64_t unanswered_ns; /* when the first key came that has not been drawn, or 0 */
    VECTOR(struct input) typed;
    int64_t typed_ns; /* when the first of those came */
    struct pointer pointer;

    struct errand saving;
    struct snapshot snapshot;
    struct bytes saved; /* a line for each snapshot */
    char *message;
    int64_t message_until_ns;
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

static void run_replay_clock(struct viewer *viewer, int64_t now_ns)
{
    struct view_state *state = &viewer->state;
    if (state->is_replay && !state->paused)
        state->replayed_ns +=
            (int64_t)ldexp((double)(now_ns - viewer->replay_clock_ns), state->replay_speed);
    viewer->replay_clock_ns = now_ns;
}

static void report_failure(struct viewer *viewer, const struct error *err)
{
    const struct job_watch *job = viewer->options.job;
    say(viewer, job && job->ended && job->status >= 0
                    ? xasprintf("This picture is frozen: %s. The job has exited with %d.",
                                err->text, job->status)
                    : xasprintf("This picture is frozen: %s. The job is not affected.", err->text));
    viewer->message_until_ns = monotonic_ns() + FAILURE_MESSAGE_NS;
}

static void take_news(struct viewer *viewer)
{
    struct error err;
    struct scene *scene = &viewer->scene;
    uint64_t offset = viewer->state.output.offset;
    enum refresh_news news = refresh_collect(&viewer->refresh, scene, &viewer->state, &err);
    viewer->needs_drawing |= news != REFRESH_NOTHING;
    if (news == REFRESH_FAILED)
        report_failure(viewer, &err);
    if (viewer->state.mode == MODE_TYPING && viewer->state.output.offset != offset)
        job_input_answer(viewer->options.job->socket, scene->job_screen);
    if (!viewer->options.job && viewer->options.exit_with_job && scene_catalog(scene))
        viewer->leaving |= catalog_run(scene_catalog(scene))->state != GPUTOP_RUN_RUNNING;
}

static void save(void *snapshot)
{
    snapshot_save(snapshot);
}

static void start_snapshot(struct viewer *viewer, bool as_chosen)
{
    if (!viewer->saving.running) {
        viewer->snapshot = snapshot_plan(&viewer->state, &viewer->scene, as_chosen);
        viewer->snapshot.source = viewer->options.source;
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

static void want_new_screen(struct viewer *viewer)
{
    refresh_want(&viewer->refresh);
    viewer->needs_drawing = true;
    if (!viewer->unanswered_ns)
        viewer->unanswered_ns = monotonic_ns();
}

static void refit(struct viewer *viewer)
{
    struct view_state *state = &viewer->state;
    display_refit(&viewer->display, &state->width, &state->height);
    tell_keeper(viewer, KEEPER_RESIZE, (uint32_t)state->height << 16 | (uint32_t)state->width);
    want_new_screen(viewer);
}

/* As the header has it, though the hub stays open for some moments more. */
static bool job_is_running(const struct viewer *viewer)
{
    const struct status *status = scene_status(&viewer->scene);
    const struct catalog *catalog = scene_catalog(&viewer->scene);
    return job_goes_on(status) && catalog && catalog_run(catalog)->state == GPUTOP_RUN_RUNNING;
}

static void inspect(struct viewer *viewer, enum action action)
{
    struct view_state *state = &viewer->state;
    if (!job_is_running(viewer))
        state->remark = "Only a running job can be measured.";
    else if (state->selected.key && state->selected.kind != GPUTOP_OP_KERNEL)
        state->remark = "Select a kernel first.";
    else if (!source_inspect(viewer->options.source,
                             action == ACTION_SAMPLE_KERNELS ? INSPECT_STALLS : INSPECT_COUNTERS,
                             state->selected.key))
        state->remark = "That works only in a viewer on the job's own host.";
}

static void switch_in_job(struct viewer *viewer, enum action action)
{
    const struct status *status = scene_status(&viewer->scene);
    bool is_on = status->tracing == TRACING_ON || status->tracing == TRACING_RESTING;
    if (!job_is_running(viewer))
        viewer->state.remark = "Only a running job can be switched.";
    else if (action == ACTION_SWITCH_STACKS)
        source_wish(viewer->options.source,
                    status->lacks_stacks ? WISH_STACKS_ON : WISH_STACKS_OFF);
    else
        source_wish(viewer->options.source, is_on ? WISH_TRACING_OFF : WISH_TRACING_ON);
    /* The next key must see what this one has done. */
    viewer->state.form++;
}

static void stop_watching(struct viewer *viewer)
{
    source_wish(viewer->options.source, WISH_LET_GO);
    viewer->watching_until_ns = END_OF_TIME;
    say(viewer, xstrdup("The time of --duration is over."));
}

static void perform(struct viewer *viewer, enum action action)
{
    struct view_state *state = &viewer->state;
    if (action == ACTION_QUIT) {
        state->mode = MODE_ASKING_TO_QUIT;
        viewer->leaving = !job_is_ours_and_running(viewer);
    } else if (action == ACTION_SUSPEND) {
        display_await_receipts(&viewer->display, viewer->options.keyboard);
        terminal_suspend();
        refit(viewer);
    } else if (action == ACTION_REDRAW) {
        refit(viewer);
    } else if (action == ACTION_MOUSE) {
        state->leaves_mouse = !state->leaves_mouse;
        terminal_use_mouse(!state->leaves_mouse);
        state->remark = state->leaves_mouse ? "The mouse selects text now. M takes it back." : NULL;
    } else if (action == ACTION_SWITCH_TRACING || action == ACTION_SWITCH_STACKS) {
        switch_in_job(viewer, action);
    } else if (action == ACTION_SAMPLE_KERNELS || action == ACTION_READ_COUNTERS) {
        inspect(viewer, action);
    } else if (action != ACTION_NONE && scene_catalog(&viewer->scene)) {
        start_snapshot(viewer, action == ACTION_SAVE_AS_CHOSEN);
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

static void press(struct viewer *viewer, struct input input)
{
    enum mode *mode = &viewer->state.mode;
    if (input.key != MOUSE_RELEASE)
        say(viewer, NULL);
    if (*mode == MODE_ASKING_TO_QUIT)
        answer_quit_question(viewer, input.key);
    else if (*mode == MODE_TYPING && input.key == ESCAPE)
        *mode = MODE_BROWSING;
    else if (*mode == MODE_TYPING)
        job_input_press(viewer->options.job->socket, viewer->scene.job_screen, input.key);
    else
        perform(viewer,
                navigate(&viewer->state, &viewer->scene, &viewer->zones, &viewer->pointer, input));
    want_new_screen(viewer);
}

static int64_t typing_ns(const struct viewer *viewer)
{
    return viewer->typed.count == 0                          ? END_OF_TIME
           : scene_is_behind(&viewer->scene, &viewer->state) ? viewer->typed_ns + TYPING_PATIENCE_NS
                                                             : 0;
}

static void take_typed(struct viewer *viewer)
{
    struct input *typed = viewer->typed.at;
    size_t taken = 0;
    while (taken < viewer->typed.count && !viewer->leaving && monotonic_ns() >= typing_ns(viewer))
        press(viewer, typed[taken++]);
    if (taken > 0)
        memmove(typed, typed + taken, (viewer->typed.count -= taken) * sizeof *typed);
}

static void read_terminal(struct viewer *viewer)
{
    if (viewer->typed.count == 0)
        viewer->typed_ns = monotonic_ns();
    for (struct input input; terminal_read(&input);)
        if (input.key == TERMINAL_RECEIPT)
            pacer_take_receipt(&viewer->display.pacer, monotonic_ns());
        else
            vector_push(&viewer->typed, input);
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

static int64_t drawing_ns(const struct viewer *viewer)
{
    if (!viewer->needs_drawing)
        return END_OF_TIME;
    return viewer->unanswered_ns && refresh_is_awaited(&viewer->refresh)
               ? viewer->unanswered_ns + DRAWING_PATIENCE_NS
               : 0;
}

static void draw(struct viewer *viewer)
{
    screen_draw(&viewer->display.grid, &viewer->zones, &viewer->scene, &viewer->state,
                viewer->message);
    viewer->display.is_sent = viewer->needs_drawing = false;
    viewer->unanswered_ns = 0;
}

static void wait_for_news(struct viewer *viewer)
{
    struct pollfd ready[] = {
        {.fd = viewer->options.keyboard, .events = POLLIN},
        {.fd = viewer->signals, .events = POLLIN},
        {.fd = viewer->wake, .events = POLLIN},
        {.fd = job_is_ours_and_running(viewer) ? viewer->options.job->socket : -1,
         .events = POLLIN}};
    const int64_t deadlines[] = {
        refresh_start_ns(&viewer->refresh, display_frame_ns(&viewer->display)),
        typing_ns(viewer),
        drawing_ns(viewer),
        display_send_ns(&viewer->display),
        viewer->message_until_ns,
        viewer->watching_until_ns};
    int64_t soonest_ns = END_OF_TIME;
    for (size_t i = 0; i < COUNT_OF(deadlines); i++)
        soonest_ns = MIN(soonest_ns, deadlines[i]);
    poll(ready, COUNT_OF(ready), poll_timeout_until(soonest_ns));
    if (ready[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        viewer->outcome.signal = SIGHUP;
    else if (ready[0].revents)
        read_terminal(viewer);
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
        refresh_start(&viewer->refresh, &viewer->state, display_frame_ns(&viewer->display));
        if (now_ns >= viewer->message_until_ns)
            say(viewer, NULL);
        if (now_ns >= viewer->watching_until_ns)
            stop_watching(viewer);
        if (now_ns >= drawing_ns(viewer))
            draw(viewer);
        display_send(&viewer->display);
        wait_for_news(viewer);
        run_replay_clock(viewer, monotonic_ns());
        take_news(viewer);
        take_typed(viewer);
        if (errand_collect(&viewer->saving, false))
            take_snapshot_outcome(viewer);
    }
    display_await_receipts(&viewer->display, viewer->options.keyboard);
}

static void finish_errands(struct viewer *viewer)
{
    if (viewer->saving.running)
        fputs("Finishing the snapshot...\n", stderr);
    if (errand_collect(&viewer->saving, true))
        take_snapshot_outcome(viewer);
    fputs(bytes_as_text(&viewer->saved), stderr);
    viewer->outcome.source_is_busy = !refresh_finish(&viewer->refresh);
    if (!viewer->outcome.source_is_busy) {
        source_free(viewer->stepped);
        source_free(viewer->accounted);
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
                             .watching_until_ns = options->watching_ns
                                                      ? monotonic_ns() + options->watching_ns
                                                      : END_OF_TIME,
                             .message_until_ns = END_OF_TIME};
    *outcome = viewer.outcome;
    if (viewer.signals < 0 || viewer.wake < 0)
        return error_set_errno(err, "cannot start the viewer");
    if (!terminal_open(options->keyboard, err))
        return false;
    viewer.saving.wake = viewer.wake;
    viewer.scene = scene_new();
    viewer.accounted = source_with_account(options->source, false);
    viewer.stepped = source_with_steps(viewer.accounted);
    refresh_init(&viewer.refresh, viewer.stepped, viewer.wake);
    display_open(&viewer.display);
    interact(&viewer);
    terminal_close();

    finish_errands(&viewer);
    *outcome = viewer.outcome;
    close(viewer.signals);
    scene_free(&viewer.scene);
    display_free(&viewer.display);
    vector_free(&viewer.zones.all);
    vector_free(&viewer.typed);
    vector_free(&viewer.saved);
    free(viewer.message);
    return true;
}
