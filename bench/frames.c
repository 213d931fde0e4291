/* frames.c: how long a frame takes at 200x50 with 10 million events in a 512 MiB history.
 * Usage: frames RECORDING. Exits 1 if a p99 misses the target.
 *
 * The recording's events are repeated until there are enough. A frame is all that a key causes:
 * every query of the picture and of the figures, over a hub's socket, then drawing, then writing to
 * a pseudo-terminal. The viewer itself adds the figures to only two frames a second, on another
 * thread. As in the viewer, the overview strip is asked for by the clock. Each frame shows a new
 * window at a random place. */
#include <pty.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/thread.h"
#include "formats/recording_reader.h"
#include "hub/server.h"
#include "ipc/socket.h"
#include "trace/remote.h"
#include "tui/screen.h"
#include "tui/terminal.h"

#define EVENTS 10000000
#define BUFFER_BYTES (512 * MIB)
#define COLUMNS 200
#define ROWS 50
#define FRAMES_PER_ZOOM 1000
#define FRAMES_IN_A_ROW 50
#define MAX_ZOOMS 20
#define TARGET_NS (5 * MILLISECOND)

static const struct scenario {
    const char *name;
    uint32_t devices, streams; /* with 0 streams, those of the recording */
    bool is_unfolded;
} scenarios[] = {{"1 GPU", 1, 0, false},
                 {"8 GPUs x 30 streams, folded", 8, 30, false},
                 {"8 GPUs x 30 streams, unfolded", 8, 30, true}};

static FILE *results;

static void die(const char *message)
{
    fprintf(stderr, "frames: %s\n", message);
    exit(2);
}

static uint64_t next_random(void)
{
    static uint64_t count;
    return hash_number(hash_number(++count)) >> 8;
}

struct pattern {
    VECTOR(struct gputop_event) events; /* their lanes are those of `status` */
    struct reply status;
};

/* The second half of the recording, which leaves out the warm-up. */
static struct pattern read_pattern(const char *path, struct catalog *catalog)
{
    struct error err;
    struct pattern pattern = {0};
    struct reply page = {0};
    struct source *source = recording_open(path, &err);
    if (!source ||
        !source_ask(source, &(struct query){.kind = QUERY_STATUS}, &pattern.status, &err))
        die(err.text);
    const struct status *status = reply_status(&pattern.status);
    struct query query = {.kind = QUERY_EVENTS,
                          .from_ns = status->events_from_ns / 2 + status->events_to_ns / 2,
                          .to_ns = status->events_to_ns};
    query.page_ns = query.from_ns;
    for (; query.page_ns && source_ask(source, &query, &page, &err);
         query.page_ns = page.head.next_page_ns) {
        struct import import = {.to = catalog, .from = page.catalog};
        for (size_t i = 0; i < REPLY_COUNT(&page, struct gputop_event); i++) {
            struct gputop_event event =
                import_event(&import, NULL, &REPLY_ROWS(&page, struct gputop_event)[i]);
            uint32_t kind = catalog_lane(page.catalog, event.lane)->kind;
            if (kind == GPUTOP_LANE_STREAM || kind == GPUTOP_LANE_THREAD ||
                kind == GPUTOP_LANE_COUNTER)
                vector_push(&pattern.events, event);
        }
        map_free(&import.done);
    }
    reply_free(&page);
    source_free(source);
    if (pattern.events.count == 0)
        die("the recording has no events to repeat");
    return pattern;
}

/* Each GPU gets a process of its own. */
static uint32_t place_event(struct catalog *catalog, const struct gputop_lane *recorded,
                            const struct scenario *scenario, uint32_t device)
{
    struct gputop_lane lane = {.kind = recorded->kind,
                               .process = recorded->process ? device : 0,
                               .device = recorded->device ? device : 0,
                               .number = recorded->number,
                               .used = 1};
    if (lane.kind == GPUTOP_LANE_STREAM && scenario->streams)
        lane.number = (uint32_t)(next_random() % scenario->streams);
    return catalog_intern(catalog, GPUTOP_DEF_LANE, &lane);
}

static void fill(struct trace *trace, const char *path, const struct scenario *scenario)
{
    struct catalog *catalog = trace->catalog;
    struct pattern pattern = read_pattern(path, catalog);
    for (uint32_t i = 0; i < scenario->devices; i++) {
        catalog_add(catalog, GPUTOP_DEF_DEVICE, &(struct gputop_device){.number = i});
        catalog_add(catalog, GPUTOP_DEF_PROCESS,
                    &(struct gputop_process){.pid = 100 + i, .rank = i});
    }
    size_t count = pattern.events.count;
    int64_t first_ns = pattern.events.at[0].start_ns,
            period_ns = pattern.events.at[count - 1].end_ns - first_ns;
    trace_edit_run(trace)->start_ns = first_ns;
    for (size_t i = 0; i < EVENTS; i++) {
        size_t step = i / scenario->devices;
        struct gputop_event event = pattern.events.at[step % count];
        event.start_ns += (int64_t)(step / count) * period_ns;
        event.end_ns += (int64_t)(step / count) * period_ns;
        event.lane = place_event(catalog, catalog_lane(pattern.status.catalog, event.lane),
                                 scenario, (uint32_t)(i % scenario->devices) + 1);
        trace_add_events(trace, &event, 1);
    }
    usage_publish(&trace->usage, catalog, END_OF_TIME);
    if (trace->store.complete_from_ns)
        die("the events do not fit in the history");
    vector_free(&pattern.events);
    reply_free(&pattern.status);
}

static void answer(void *trace, const struct query *query, struct reply *reply)
{
    struct import import = {.to = reply->catalog, .from = ((struct trace *)trace)->catalog};
    trace_answer(trace, query, &import, reply);
    map_free(&import.done);
}

/* Until its one reader has come and gone. */
static void *serve(void *argument)
{
    struct server_options *options = argument;
    struct server *server = server_new(options);
    while (!server_last_arrival_ns(server) || server_peer_count(server) > 0)
        loop_run_once(options->loop, monotonic_ns() + SECOND);
    return NULL;
}

struct bench {
    struct source *source;
    struct view_state state;
    struct scene scene;
    struct grid grid;
    struct zones zones;
    struct damage damage;
};

enum timing {
    PICTURE, /* a frame without the figures, as most are */
    WHOLE,
    WHOLE_CPU, /* in all threads; other load stretches this less */
    TIMINGS
};

static void show_frame(struct bench *bench, int64_t took_ns[TIMINGS])
{
    int64_t began_ns = monotonic_ns(), began_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct fetcher fetcher = {.source = bench->source,
                              .state = &bench->state,
                              .held_overview = bench->scene.figures.overview_mark};
    struct picture picture = {0};
    struct figures figures = {0};
    figures_fetch(&figures, &fetcher);
    scene_take_figures(&bench->scene, &figures);
    int64_t picture_began_ns = monotonic_ns();
    picture_fetch(&picture, &fetcher);
    if (fetcher.has_failed)
        die(fetcher.err.text);
    scene_take_picture(&bench->scene, &picture, &bench->state);
    screen_draw(&bench->grid, &bench->zones, &bench->scene, &bench->state, NULL);
    damage_mend(&bench->damage, &bench->grid, terminal_codes(), SIZE_MAX);
    terminal_write(&bench->damage.to_send);
    took_ns[PICTURE] = monotonic_ns() - picture_began_ns;
    took_ns[WHOLE] = monotonic_ns() - began_ns;
    took_ns[WHOLE_CPU] = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - began_cpu_ns;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static int64_t percentile(int64_t *times, int percent)
{
    qsort(times, FRAMES_PER_ZOOM, sizeof *times, by_value);
    return times[(FRAMES_PER_ZOOM * percent + 99) / 100 - 1];
}

struct zoom {
    int64_t span_ns;
    int64_t times[TIMINGS][FRAMES_PER_ZOOM];
};

static void time_frame(struct bench *bench, const struct window *run, struct zoom *zoom, int number)
{
    int64_t took_ns[TIMINGS];
    int64_t own_ns = zoom->span_ns - (int64_t)(next_random() % (uint64_t)(zoom->span_ns / 8));
    int64_t offset_ns =
        (int64_t)(next_random() % (uint64_t)(run->now_ns - run->earliest_ns - own_ns + 1));
    window_move_to(&bench->state, run, run->earliest_ns + offset_ns, own_ns);
    show_frame(bench, took_ns);
    for (int timing = 0; timing < TIMINGS; timing++)
        zoom->times[timing][number] = took_ns[timing];
}

/* Returns whether the target was met. */
static bool print_zoom(struct zoom *zoom)
{
    fprintf(results, "%10s", format_duration(zoom->span_ns).text);
    for (int timing = 0; timing < TIMINGS; timing++)
        fprintf(results, "%10.2f%6.2f", (double)percentile(zoom->times[timing], 50) / MILLISECOND,
                (double)percentile(zoom->times[timing], 99) / MILLISECOND);
    fputc('\n', results);
    return percentile(zoom->times[WHOLE], 99) <= TARGET_NS;
}

/* They take turns, so that a machine whose speed drifts treats them alike. */
static bool time_zooms(struct bench *bench)
{
    static struct zoom zooms[MAX_ZOOMS];
    const struct window run = *scene_window(&bench->scene);
    size_t count = 0;
    for (int64_t span_ns = run.now_ns - run.earliest_ns;
         span_ns >= MICROSECOND && count < MAX_ZOOMS; span_ns /= 4)
        zooms[count++].span_ns = span_ns;
    for (int first = 0; first < FRAMES_PER_ZOOM; first += FRAMES_IN_A_ROW)
        for (size_t i = 0; i < count; i++)
            for (int number = first; number < first + FRAMES_IN_A_ROW; number++)
                time_frame(bench, &run, &zooms[i], number);
    bool is_met = true;
    for (size_t i = 0; i < count; i++)
        is_met &= print_zoom(&zooms[i]);
    return is_met;
}

static bool time_scenario(const char *path, const struct scenario *scenario)
{
    char folder[] = "/tmp/gputop-frames-XXXXXX";
    char *socket = xasprintf("%s/" SOCKET_NAME, mkdtemp(folder) ? folder : "");
    struct error err;
    pthread_t hub;
    struct trace *trace = trace_new(BUFFER_BYTES);
    fill(trace, path, scenario);
    struct server_options options = {.loop = loop_new(false),
                                     .listener = socket_listen(socket),
                                     .answer = answer,
                                     .context = trace};
    struct bench bench = {
        .source = source_connect(socket, &err),
        .state = {.width = COLUMNS, .height = ROWS, .timeline.opens_all = scenario->is_unfolded},
        .scene = scene_new(),
        .grid = terminal_blank_grid()};
    unlink(socket);
    rmdir(folder);
    free(socket);
    if (!bench.source || !thread_start(&hub, "hub", serve, &options))
        die("cannot start a hub");
    terminal_refit(&bench.state.width, &bench.state.height);

    int64_t began_ns = monotonic_ns(), took_ns[TIMINGS];
    show_frame(&bench, took_ns);
    window_pause(&bench.state, scene_window(&bench.scene));
    show_frame(&bench, took_ns);
    fprintf(results, "%s: the first two frames, which build the summaries, take %s\n",
            scenario->name, format_duration(monotonic_ns() - began_ns).text);
    fprintf(results, "%10s%16s%16s%16s  (ms, p50 and p99)\n", "window", "picture", "with figures",
            "in CPU time");
    bool is_met = time_zooms(&bench);

    source_free(bench.source);
    pthread_join(hub, NULL);
    trace_free(trace);
    scene_free(&bench.scene);
    grid_free(&bench.grid);
    damage_free(&bench.damage);
    vector_free(&bench.zones.all);
    return is_met;
}

/* In place of stdout. Another process reads it, as a terminal would. */
static void open_terminal(void)
{
    int outer, inner;
    struct error err;
    if (openpty(&outer, &inner, NULL, NULL, &(struct winsize){.ws_row = ROWS, .ws_col = COLUMNS}) !=
        0)
        die("cannot open a pseudo-terminal");
    if (fork() == 0) {
        close(inner);
        for (char sink[64 * KIB]; read(outer, sink, sizeof sink) > 0;)
            continue;
        _exit(EXIT_SUCCESS);
    }
    results = fdopen(dup(STDOUT_FILENO), "w");
    setlinebuf(results);
    dup2(inner, STDOUT_FILENO);
    setenv("TERM", "xterm-256color", true);
    setenv("LC_ALL", "C.UTF-8", true);
    if (!terminal_check(&err) || !terminal_open(inner, &err))
        die(err.text);
}

/* How long a hypervisor has kept this machine's cores waiting. It lands in the frames' tail. */
static int64_t stolen_ns(void)
{
    enum {
        STEAL_COLUMN = 8
    };
    char line[256];
    FILE *file = fopen("/proc/stat", "r");
    if (!file || !fgets(line, sizeof line, file))
        die("cannot read /proc/stat");
    fclose(file);
    char *rest = line + strlen("cpu");
    int64_t ticks = 0;
    for (int column = 1; column <= STEAL_COLUMN; column++)
        ticks = strtoll(rest, &rest, 10);
    return ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        die("usage: frames RECORDING");
    open_terminal();
    int64_t stolen_before_ns = stolen_ns();
    bool is_met = true;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        is_met &= time_scenario(argv[1], &scenarios[i]);
    terminal_close();
    fprintf(results, "time taken by a hypervisor meanwhile: %s\n",
            format_duration(stolen_ns() - stolen_before_ns).text);
    fprintf(results, "p99 within %s at every zoom: %s\n", format_duration(TARGET_NS).text,
            is_met ? "met" : "MISSED");
    return is_met ? EXIT_SUCCESS : EXIT_FAILURE;
}
