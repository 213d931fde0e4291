#include "hub/hub.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "formats/export.h"
#include "formats/recording_export.h"
#include "formats/recording_reader.h"
#include "formats/report.h"
#include "hub/account_watch.h"
#include "hub/control.h"
#include "hub/facts.h"
#include "hub/flight_recorder.h"
#include "hub/lifetime.h"
#include "hub/meeting.h"
#include "hub/memory_watch.h"
#include "hub/metrics_file.h"
#include "hub/output.h"
#include "hub/prune.h"
#include "hub/samples.h"
#include "hub/server.h"
#include "hub/step_watch.h"
#include "hub/thread_watch.h"
#include "sampler/peek.h"

#define HISTORY_BYTES (256 * MIB)
#define TICK_NS (50 * MILLISECOND)
#define ENDING_TICK_NS (2 * MILLISECOND)
#define SOCKET_CHECK_NS (500 * MILLISECOND)
#define FLUSH_INTERVAL_NS SECOND
#define IDLE_FLUSH_INTERVAL_NS (60 * SECOND)
/* A process that died with the job may have connected and not yet been read. */
#define QUIET_NS (20 * MILLISECOND)
#define LOOKUP_PATIENCE_NS (10 * SECOND)

enum phase {
    PHASE_RUNNING,    /* the job, or a CUDA process that outlived it */
    PHASE_LOOKING_UP, /* the last samples, symbols and facts */
    PHASE_LANDING,    /* the flight recorder's last snapshots */
    PHASE_FLUSHING,
    PHASE_CLOSING, /* the recording, and any export of it */
    PHASE_FINISHED,
};

struct hub {
    struct hub_options options;
    struct trace *trace;
    struct loop *loop;
    struct server *server;
    struct step_watch *steps;
    struct account_watch *account;
    struct worker *disk;
    struct recorder *recorder;
    struct intake_targets targets;
    struct samples *samples;
    struct control control;
    struct flight_recorder *flight;
    struct inspector *inspector;
    struct memory_watch memory;
    struct thread_watch threads;
    struct metrics_file metrics;
    struct operation listening_to_keeper;
    struct keeper_message from_keeper;
    enum phase phase;
    struct lifetime lifetime;
    struct outsiders outsiders;
    bool has_traced, is_inspecting;
    int64_t phase_began_ns, flushed_ns, socket_checked_ns; /* on the monotonic clock */
    uint32_t driver_notice;
};

struct export_task {
    struct task task;
    struct hub *hub;
    bool written;
    struct error err;
};

static int64_t trace_now_ns(const struct hub *hub)
{
    return monotonic_ns() + hub->targets.clock_offset_ns;
}

static void add_notice(struct hub *hub, const char *what, const char *cause)
{
    char *text = xasprintf("%s: %s.", what, cause);
    trace_add_notice(hub->trace, text);
    free(text);
}

static void bring_up_to_date(struct hub *hub)
{
    if (hub->phase != PHASE_RUNNING)
        return;
    if (hub->lifetime.ended_ns == 0)
        trace_edit_run(hub->trace)->end_ns = trace_now_ns(hub);
    usage_publish(&hub->trace->usage, hub->trace->catalog,
                  processes_awaited_since(&hub->targets.processes));
}

static void answer(void *context, const struct query *query, struct reply *reply)
{
    struct hub *hub = context;
    struct import import = {.to = reply->catalog, .from = hub->trace->catalog};
    if (query->kind == QUERY_PENDING) {
        processes_answer_pending(&hub->targets.processes, &import, reply);
    } else if (query->kind == QUERY_OUTPUT) {
        output_answer(hub->options.job, query, reply);
    } else if (query->kind == QUERY_STEP) {
        step_watch_answer(hub->steps, query, hub->phase != PHASE_RUNNING, reply);
    } else if (query->kind == QUERY_ACCOUNT) {
        account_watch_answer(hub->account, query, &import, reply);
    } else if (query->kind == QUERY_THREADS) {
        thread_watch_answer(&hub->threads, hub->trace->catalog, query, reply);
    } else if (query->kind == QUERY_STATUS) {
        bring_up_to_date(hub);
        trace_answer(hub->trace, query, &import, reply);
        struct status *status = REPLY_ROWS(reply, struct status);
        status->is_live = hub->phase != PHASE_FINISHED;
        status->is_closing = status->is_live && hub->phase != PHASE_RUNNING;
        status->has_output = hub->options.has_log;
        status->has_steps = true;
        if (hub->phase == PHASE_RUNNING) {
            status->now_ns = trace_now_ns(hub);
            status->is_catching_up =
                hub->lifetime.ended_ns != 0 && server_collectors_have_hung_up(hub->server);
            control_describe(&hub->control, status);
        }
    } else {
        trace_answer(hub->trace, query, &import, reply);
    }
    if (query->kind == QUERY_INSPECTION && hub->phase <= PHASE_LOOKING_UP)
        reply->head.progress = catalog_string(reply->catalog, inspector_progress(hub->inspector));
    map_free(&import.done);
}

static void notice_end(struct hub *hub)
{
    struct gputop_run run = *catalog_run(hub->trace->catalog);
    if (!lifetime_advance(&hub->lifetime, hub->server, &hub->targets.processes, &run))
        return;
    run.end_ns = trace_now_ns(hub);
    *trace_edit_run(hub->trace) = run;
}

/* Returns whether it is an outsider. */
static bool admit(struct hub *hub, pid_t pid)
{
    lifetime_note_member(&hub->lifetime, pid);
    bool is_outsider = outsiders_consider(&hub->outsiders, pid);
    if (is_outsider)
        samples_adopt(hub->samples, pid);
    return is_outsider;
}

static bool on_collector(void *hub, pid_t pid)
{
    return admit(hub, pid) && peek_is_refused_by(pid);
}

static void on_keeper(void *context, const struct keeper_message *message)
{
    struct hub *hub = context;
    if (!message || message->kind == KEEPER_JOB_EXITED)
        lifetime_note_keeper_end(&hub->lifetime, message);
    else if (message->kind == KEEPER_JOB_STARTED)
        admit(hub, (pid_t)message->value);
    else if (message->kind == KEEPER_LOG_STOPPED)
        add_notice(hub, "Some of the job's output is not in its log",
                   strerror((int)message->value));
    else if (message->kind == KEEPER_ASKED_TO_END)
        flight_recorder_excuse(hub->flight, trace_now_ns(hub));
}

static void on_own_keeper(void *owner, int result)
{
    struct hub *hub = owner;
    on_keeper(hub, result > 0 ? &hub->from_keeper : NULL);
    notice_end(hub);
    if (hub->lifetime.ended_ns == 0)
        loop_start(hub->loop, &hub->listening_to_keeper);
}

/* Such jobs would crowd out the recordings that somebody wanted. */
static bool was_never_asked_for(const struct hub *hub)
{
    return hub->options.key && !hub->lifetime.has_had_keeper && !hub->has_traced &&
           hub->options.tracing.starts_dormant;
}

static void export_recording(struct task *generic)
{
    struct export_task *task = (struct export_task *)generic;
    const struct hub_options *options = &task->hub->options;
    struct extract extract = {.source = recording_open(options->recording.path, &task->err),
                              WHOLE_RUN,
                              .rules = options->export_rules};
    task->written =
        extract.source && export_to(options->export_path, REPLACE_EXISTING, &extract, &task->err);
    source_free(extract.source);
}

static void after_export(struct task *generic)
{
    struct export_task *task = (struct export_task *)generic;
    if (!task->written)
        add_notice(task->hub, "The trace was not exported (`gputop convert JOB` tries again)",
                   task->err.text);
}

static void close_recording(struct hub *hub)
{
    struct bytes account = {0};
    account_watch_save(hub->account, &account);
    recorder_close(hub->recorder, &account);
    vector_free(&account);
    if (!hub->options.export_path)
        return;
    struct export_task *task = xcalloc(1, sizeof *task);
    *task =
        (struct export_task){.task = {.run = export_recording, .finish = after_export}, .hub = hub};
    worker_submit(hub->disk, &task->task);
}

static void keep_summary(struct hub *hub)
{
    struct error err;
    struct bytes account = {0};
    account_watch_save(hub->account, &account);
    char *path = job_summary_path(hub->options.job);
    bool kept = job_file_card(hub->options.job, &err);
    int fd = kept ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    kept = kept && (fd >= 0 || error_set_errno(&err, "cannot write %s", path)) &&
           recording_write_summary(hub->trace->catalog, usage_totals(&hub->trace->usage), &account,
                                   fd, path, &err);
    vector_free(&account);
    if (fd >= 0)
        close(fd);
    if (!kept) {
        job_remove_summary(hub->options.job);
        add_notice(hub, "No summary was kept", err.text);
    }
    free(path);
}

static bool phase_is_over(struct hub *hub, int64_t now_ns)
{
    switch (hub->phase) {
    case PHASE_RUNNING:
        return hub->lifetime.ended_ns != 0 && !processes_any_connected(&hub->targets.processes) &&
               now_ns > MAX(hub->lifetime.ended_ns, server_last_arrival_ns(hub->server)) + QUIET_NS;
    case PHASE_LOOKING_UP:
        if (hub->is_inspecting)
            return false;
        return now_ns > hub->phase_began_ns + LOOKUP_PATIENCE_NS ||
               (!samples_are_coming(hub->samples) && worker_backlog(hub->targets.lookups) == 0 &&
                !devices_are_undescribed(hub->targets.devices));
    case PHASE_LANDING:
        return flight_recorder_land(hub->flight, trace_now_ns(hub));
    case PHASE_FLUSHING:
        return metrics_file_finish(&hub->metrics, now_ns) && worker_backlog(hub->disk) == 0;
    default:
        return hub->phase != PHASE_FINISHED && worker_backlog(hub->disk) == 0;
    }
}

static void enter_next_phase(struct hub *hub, int64_t now_ns)
{
    if (hub->phase == PHASE_RUNNING) {
        server_refuse_collectors(hub->server);
        samples_stop(hub->samples);
        control_finish(&hub->control);
        processes_retire(&hub->targets.processes, trace_now_ns(hub), true);
        bring_up_to_date(hub);
    } else if (hub->phase == PHASE_LOOKING_UP) {
        account_watch_finish(hub->account);
        inspector_finish(hub->inspector);
    } else if (hub->phase == PHASE_LANDING) {
        recorder_flush(hub->recorder);
    } else if (hub->phase == PHASE_FLUSHING) {
        close_recording(hub);
    } else if (hub->phase == PHASE_CLOSING && !was_never_asked_for(hub)) {
        keep_summary(hub);
    }
    hub->phase++;
    hub->phase_began_ns = now_ns;
}

/* A job may find a driver on a path of its own, which shows once one of its processes connects. */
static void explain_absence_of_cuda(struct hub *hub)
{
    struct catalog *catalog = hub->trace->catalog;
    struct gputop_notice notice = {0};
    if (!hub->options.cpu_only && devices_driver_is_missing(hub->targets.devices) &&
        hub->targets.processes.all.count == 0)
        notice.text = catalog_string(catalog, "No NVIDIA driver was found (libcuda.so.1). Install "
                                              "one, or give the container its GPUs (--gpus all).");
    if (notice.text && !hub->driver_notice)
        hub->driver_notice = catalog_add(catalog, GPUTOP_DEF_NOTICE, &notice);
    else if (hub->driver_notice && catalog_notice(catalog, hub->driver_notice)->text != notice.text)
        *(struct gputop_notice *)catalog_edit(catalog, GPUTOP_DEF_NOTICE, hub->driver_notice) =
            notice;
}

/* Temporary folders get cleaned, and later processes and viewers have to find us. */
static void restore_socket(struct hub *hub, int64_t now_ns)
{
    if (hub->phase != PHASE_RUNNING ||
        (hub->lifetime.ended_ns == 0 && now_ns - hub->socket_checked_ns < SOCKET_CHECK_NS))
        return;
    hub->socket_checked_ns = now_ns;
    int listener = job_restore_socket(hub->options.job);
    if (listener < 0)
        return;
    server_replace_listener(hub->server, listener);
    if (hub->options.key && hub->lifetime.ended_ns == 0)
        meeting_restore(hub->options.key, hub->options.job);
    trace_add_notice(hub->trace, "The job's socket was removed, and has been made again. A process "
                                 "that came and went meanwhile is missing.");
}

static void tick(struct hub *hub, int64_t now_ns)
{
    restore_socket(hub, now_ns);
    notice_end(hub);
    control_tick(&hub->control, now_ns);
    hub->has_traced |= !hub->control.is_idle;
    server_tick(hub->server);
    worker_collect(hub->disk);
    if (hub->phase <= PHASE_LOOKING_UP) {
        samples_poll(hub->samples);
        hub->is_inspecting = inspector_tick(hub->inspector, now_ns);
        symbols_flush(hub->targets.symbols);
        worker_collect(hub->targets.lookups);
        devices_poll(hub->targets.devices);
        memory_watch_poll(&hub->memory, hub->trace, hub->phase != PHASE_RUNNING);
        explain_absence_of_cuda(hub);
        processes_retire(&hub->targets.processes, trace_now_ns(hub), false);
    }
    bring_up_to_date(hub);
    if (hub->phase == PHASE_RUNNING)
        account_watch_tick(hub->account, trace_now_ns(hub));
    bool is_idle = hub->control.is_idle && !recorder_has_events(hub->recorder);
    if (hub->phase == PHASE_RUNNING &&
        now_ns - hub->flushed_ns >= (is_idle ? IDLE_FLUSH_INTERVAL_NS : FLUSH_INTERVAL_NS)) {
        recorder_flush(hub->recorder);
        hub->flushed_ns = now_ns;
    }
    if (hub->phase == PHASE_RUNNING)
        flight_recorder_tick(hub->flight, trace_now_ns(hub));
    if (hub->phase == PHASE_RUNNING)
        metrics_file_tick(&hub->metrics, now_ns);
    if (phase_is_over(hub, now_ns))
        enter_next_phase(hub, now_ns);
}

static void prune(struct task *task)
{
    (void)task;
    prune_finished_jobs();
}

static void describe_run(struct hub *hub)
{
    const struct job *job = hub->options.job;
    struct catalog *catalog = hub->trace->catalog;
    struct gputop_run *run = trace_edit_run(hub->trace);
    run->start_ns = run->end_ns = hub->options.start_ns + hub->targets.clock_offset_ns;
    run->job = catalog_string(catalog, job->id);
    run->command = catalog_string(catalog, job->command);
    run->host = catalog_string(catalog, job->host);
    trace_set_fact(hub->trace, "hub loop", loop_backend(hub->loop));
    if (hub->options.cpu_only)
        trace_set_fact(hub->trace, CPU_ONLY_FACT, "off (--cpu-only)");
    control_describe_plan(&hub->options.tracing, hub->trace);
    if (hub->options.notice)
        trace_add_notice(hub->trace, hub->options.notice);
}

static void set_up(struct hub *hub)
{
    const char *io_uring = getenv("GPUTOP_IO_URING");
    struct intake_targets *targets = &hub->targets;
    /* Fixed for the whole run, so that stepping the wall clock moves nothing. */
    targets->clock_offset_ns = wall_offset_ns();
    targets->injects = !hub->options.stands_aside;
    hub->trace = trace_new(hub->options.buffer_bytes ? hub->options.buffer_bytes : HISTORY_BYTES);
    hub->trace->keeps_oldest = hub->options.keeps_oldest;
    hub->steps = step_watch_new(hub->trace);
    hub->loop = loop_new(!io_uring || strcmp(io_uring, "0") != 0);
    describe_run(hub);

    hub->disk = worker_new("disk");
    hub->recorder = recorder_new(hub->trace, &hub->options.recording, hub->disk);
    targets->processes = (struct processes){.trace = hub->trace, .recorder = hub->recorder};
    hub->account = account_watch_new(&targets->processes, hub->steps);
    targets->devices = devices_new(hub->trace, hub->recorder, targets->clock_offset_ns);
    targets->lookups = worker_new("symbols");
    targets->symbols = symbols_new(hub->trace->catalog, targets->lookups);
    hub->control =
        (struct control){.schedule = schedule_new(&hub->options.tracing, hub->options.start_ns),
                         .targets = targets,
                         .steps = hub->steps};
    control_tick(&hub->control, monotonic_ns());
    if (hub->options.cpu_rate_hz)
        hub->samples = hub->control.samples = samples_new(
            targets, hub->options.keeper_pid, hub->options.cpu_rate_hz, hub->control.is_idle);
    facts_describe_machine(hub->trace, targets->lookups);
    struct task *pruning = xcalloc(1, sizeof *pruning);
    pruning->run = prune;
    worker_submit(targets->lookups, pruning);

    hub->inspector = inspector_new(&hub->options.inspection, &targets->processes);
    hub->server =
        server_new(&(struct server_options){.loop = hub->loop,
                                            .listener = hub->options.listener,
                                            .targets = targets,
                                            .schedule = &hub->control.schedule,
                                            .inspector = hub->inspector,
                                            .answer = answer,
                                            .on_collector = on_collector,
                                            .on_keeper = hub->options.key ? on_keeper : NULL,
                                            .context = hub});
    hub->flight = flight_recorder_new(
        &(struct flight_options){.plan = hub->options.flight,
                                 .job = hub->options.job,
                                 .processes = &targets->processes,
                                 .output_keeps_all = hub->options.output_keeps_all,
                                 .answer = answer,
                                 .context = hub});
    hub->threads = (struct thread_watch){.job_id = hub->options.job->id,
                                         .keeper = hub->options.keeper_pid,
                                         .outsiders = &hub->outsiders};
    hub->metrics = (struct metrics_file){
        .path = hub->options.metrics_path, .trace = hub->trace, .answer = answer, .context = hub};
    hub->listening_to_keeper = (struct operation){.kind = OPERATION_RECEIVE,
                                                  .fd = hub->options.keeper,
                                                  .buffer = &hub->from_keeper,
                                                  .size = sizeof hub->from_keeper,
                                                  .on_complete = on_own_keeper,
                                                  .owner = hub};
    hub->lifetime = (struct lifetime){.job = hub->options.job,
                                      .key = hub->options.key,
                                      .card = hub->options.card,
                                      .start_ns = hub->options.start_ns};
    if (!hub->options.key)
        loop_start(hub->loop, &hub->listening_to_keeper);
}

void hub_run(const struct hub_options *options)
{
    static struct hub hub; /* the workers refer to it until the process ends */
    hub.options = *options;
    /* Each chunk takes megabytes for a moment, which would else be fresh pages every time. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
    set_up(&hub);
    int64_t last_tick_ns = 0;
    while (hub.phase != PHASE_FINISHED) {
        bool ending =
            hub.lifetime.ended_ns != 0 && !processes_any_connected(&hub.targets.processes);
        int64_t next_tick_ns = last_tick_ns + (ending ? ENDING_TICK_NS : TICK_NS);
        loop_run_once(hub.loop, next_tick_ns);
        flight_recorder_note_processes(hub.flight);
        if (monotonic_ns() >= next_tick_ns)
            tick(&hub, last_tick_ns = monotonic_ns());
    }
    while (server_peer_count(hub.server) > 0)
        loop_run_once(hub.loop, monotonic_ns() + 3600 * SECOND);
    unlink(options->job->socket_path);
    if (was_never_asked_for(&hub))
        job_remove(options->job);
}
