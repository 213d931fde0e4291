#include "tui/header.h"

#include "base/numbers.h"
#include "base/text.h"
#include "trace/labels.h"

#define SHORTEST_COMMAND 6

/* Frees the text. */
static int put_field(struct grid *grid, int x, int y, unsigned style, char *text)
{
    int used = *text ? grid_text(grid, x, y, grid->width - x, style, text) + 2 : 0;
    free(text);
    return used;
}

/* NULL if all that the job does is shown. */
static const char *describe_tracing(const struct status *status, const struct catalog *catalog)
{
    static const char *const modes[] = {
        [TRACING_IN_RANGE] = "live in range", [TRACING_RESTING] = "between bursts",
        [TRACING_OFF] = "tracing off",        [TRACING_DORMANT] = "dormant",
        [TRACING_DELAYED] = "delayed",        [TRACING_OVER] = "duration over"};
    const char *mode = status->tracing < COUNT_OF(modes) ? modes[status->tracing] : NULL;
    if (status->tracing == TRACING_IN_RANGE && !any_process_is(catalog, GPUTOP_PROCESS_TRACING) &&
        !any_process_is(catalog, GPUTOP_PROCESS_YIELDED))
        mode = "awaiting range";
    return status->complete_to_ns && status->tracing <= TRACING_RESTING ? "history full" : mode;
}

static char *describe_state(const struct canvas *canvas, unsigned *style)
{
    const struct view_state *state = canvas->state;
    const struct window *window = scene_window(canvas->scene);
    const struct gputop_run *run = catalog_run(scene_catalog(canvas->scene));
    const struct status *status = scene_status(canvas->scene);
    const char *paused = state->paused && window->is_moving ? " paused" : "";
    int64_t until_ns = state->is_replay  ? window->now_ns
                       : status->is_live ? status->now_ns
                                         : run->end_ns;
    int64_t elapsed_ns = MAX(until_ns - run->start_ns, 0);
    bool is_brief = !state->is_replay && !status->is_live && elapsed_ns < SECOND;
    struct label elapsed = is_brief ? format_duration(elapsed_ns) : format_elapsed(elapsed_ns);
    *style = STYLE_BOLD | (state->paused ? COLOR_WARNING : COLOR_GOOD);
    if (state->is_replay && state->replay_speed != 0)
        return xasprintf(state->replay_speed > 0 ? "replay ×%d%s %s" : "replay ×1/%d%s %s",
                         1 << abs(state->replay_speed), paused, elapsed.text);
    if (state->is_replay)
        return xasprintf("replay%s %s", paused, elapsed.text);
    if (run->state == GPUTOP_RUN_EXITED) {
        *style = STYLE_BOLD | (run->status ? COLOR_WARNING : 0);
        return xasprintf("exited %u%s %s", run->status, paused, elapsed.text);
    }
    if (run->state == GPUTOP_RUN_LOST && run->job)
        return xasprintf("ended%s %s", paused, elapsed.text);
    if (!window->is_moving)
        return xasprintf("recording%s %s", paused, elapsed.text);
    const char *mode = describe_tracing(status, scene_catalog(canvas->scene));
    if (mode)
        *style = STYLE_BOLD | COLOR_WARNING;
    return xasprintf("%s%s %s%s",
                     mode            ? mode
                     : state->paused ? "paused"
                                     : "live",
                     mode ? paused : "", elapsed.text, status->lacks_stacks ? ", no stacks" : "");
}

static void draw_title(const struct canvas *canvas)
{
    struct grid *grid = canvas->grid;
    const struct scene *scene = canvas->scene;
    const struct catalog *catalog = scene_catalog(scene);
    uint64_t kernels = canvas->state->is_replay ? scene->figures.replayed_kernels
                                                : scene_status(scene)->counts.kernels;
    uint64_t pending = 0, lost = count_gap_events(catalog, GPUTOP_GAP_DROPPED) +
                                 count_gap_events(catalog, GPUTOP_GAP_UNTIMED);
    for (size_t i = 0; i < REPLY_COUNT(&scene->picture.pending, struct pending); i++)
        pending += REPLY_ROWS(&scene->picture.pending, struct pending)[i].count;

    unsigned style;
    char *state = describe_state(canvas, &style);
    int x =
        put_field(grid, 0, 0, STYLE_BOLD | STYLE_REVERSE | COLOR_ACCENT, xstrdup(" gputop ")) - 1;
    x += put_field(grid, x, 0, style, state);
    char *counted = xasprintf("%s kernel%s", format_count(kernels).text, plural(kernels));
    char *missed = xasprintf("lost %s", format_count(lost).text);
    /* The command gets what is left. Room for the pending is always kept, so nothing shakes. */
    int room = grid->width - x - text_columns(counted) - text_columns(missed) - 5 -
               (scene_status(scene)->is_live ? (int)sizeof " 1,000 pending" : 0);
    if (room >= SHORTEST_COMMAND)
        x += grid_text(grid, x, 0, room, STYLE_BOLD,
                       catalog_text(catalog, catalog_run(catalog)->command)) +
             2;
    x += put_field(grid, x, 0, 0, counted);
    x += put_field(grid, x, 0, lost ? STYLE_BOLD | COLOR_WARNING : STYLE_DIM, missed);
    if (pending > 0)
        put_field(grid, x, 0, STYLE_DIM, xasprintf("%s pending", format_count(pending).text));
}

static int draw_meter(struct grid *grid, int x, int y, int width, double share)
{
    int filled = (int)(CLAMP(share, 0, 1) * width + 0.5);
    grid_fill(grid, (struct rect){x, y, filled, 1}, L'▇', COLOR_GOOD);
    grid_fill(grid, (struct rect){x + filled, y, width - filled, 1}, L'▁', STYLE_DIM);
    return width;
}

/* A reading that is missing is left out, never shown as zero. */
static void describe_readings(const struct device_reading *reading, uint64_t memory_bytes,
                              bool brief, int columns, struct bytes *out)
{
    const uint64_t *counters = reading->counters;
    const char *space = brief ? " " : "  ";
    if (reading->known & 1U << GPUTOP_COUNTER_MEMORY_BYTES) {
        bytes_printf(out, "%s%s%.1f", space, brief ? "" : "mem ",
                     (double)counters[GPUTOP_COUNTER_MEMORY_BYTES] / GIB);
        if (memory_bytes)
            bytes_printf(out, "/%.0f", (double)memory_bytes / GIB);
        bytes_append_text(out, brief ? "G" : " GiB");
    }
    if (reading->known & 1U << GPUTOP_COUNTER_POWER_MILLIWATTS)
        bytes_printf(out, "%s%3.0f%sW", space,
                     (double)counters[GPUTOP_COUNTER_POWER_MILLIWATTS] / 1000, brief ? "" : " ");
    if (reading->known & 1U << GPUTOP_COUNTER_TEMPERATURE_CELSIUS)
        bytes_printf(out, "%s%.0f%s", space, (double)counters[GPUTOP_COUNTER_TEMPERATURE_CELSIUS],
                     "°C");
    static const char *const activities[] = {"SM", "tensor", "DRAM"};
    for (unsigned i = 0; !brief && i < COUNT_OF(activities); i++)
        if (reading->known & 1U << (GPUTOP_COUNTER_SM_ACTIVITY + i) &&
            (int)out->count + text_columns(activities[i]) + (int)sizeof "  100%" <= columns)
            bytes_printf(out, "  %s %2.0f%%", activities[i],
                         (double)counters[GPUTOP_COUNTER_SM_ACTIVITY + i] / 100);
}

/* A long kernel is reported only when it ends, and until then the GPU would look idle. */
static bool awaits_kernel(const struct scene *scene, uint32_t device, int64_t before_ns)
{
    const struct pending *rows = REPLY_ROWS(&scene->picture.pending, struct pending);
    for (size_t i = 0; i < REPLY_COUNT(&scene->picture.pending, struct pending); i++)
        if (rows[i].count > 0 && rows[i].since_ns < before_ns &&
            catalog_lane(scene_catalog(scene), rows[i].lane)->device == device)
            return true;
    return false;
}

static struct period device_period(const struct scene *scene, uint32_t id)
{
    const struct gputop_device *device = catalog_device(scene_catalog(scene), id);
    struct period period = scene->figures.busy_period;
    return period.scope == SCOPE_WHOLE_RUN
               ? (struct period){period.scope, device->first_ns, device->last_ns}
               : period;
}

/* Negative if too little of the time was traced. */
static double busy_share(const struct scene *scene, uint32_t id)
{
    const struct catalog *catalog = scene_catalog(scene);
    const struct reply *devices = &scene->figures.devices;
    struct period period = device_period(scene, id);
    int64_t span_ns = period.to_ns - period.from_ns;
    int64_t traced_ns = span_ns - untraced_time(catalog, id, period.from_ns, period.to_ns);
    int64_t busy_ns = period.scope == SCOPE_WHOLE_RUN ? catalog_device(catalog, id)->busy_ns
                      : id < REPLY_COUNT(devices, struct device_reading)
                          ? REPLY_ROWS(devices, struct device_reading)[id - 1].busy_ns
                          : 0;
    if (span_ns > 0 && traced_ns < MIN(span_ns / 10, SECOND / 10))
        return -1;
    return CLAMP((double)busy_ns / (double)MAX(traced_ns, 1), 0, 1);
}

static void draw_device(const struct canvas *canvas, uint32_t id, struct rect area)
{
    struct grid *grid = canvas->grid;
    const struct figures *figures = &canvas->scene->figures;
    const struct catalog *catalog = scene_catalog(canvas->scene);
    const struct gputop_device *device = catalog_device(catalog, id);
    int end = area.x + area.width, x = area.x + 1, y = area.y;
    bool brief = area.width < 72;
    char *label = device_short_label(catalog, id);
    x += grid_printf(grid, x, y, end - x, STYLE_BOLD, "%s ", label);
    free(label);
    if (!brief) {
        const char *name = catalog_text(catalog, device->name);
        name += starts_with(name, "NVIDIA ") ? sizeof "NVIDIA" : 0;
        x += grid_text(grid, x, y, MIN(area.width / 5, 30), 0, name) + 2;
    }
    /* The last row is the job's. */
    bool is_read = id < REPLY_COUNT(&figures->devices, struct device_reading);
    if (!is_read && (figures->busy_period.scope != SCOPE_WHOLE_RUN || !figures->devices.catalog))
        return;
    const struct device_reading *reading =
        is_read ? &REPLY_ROWS(&figures->devices, struct device_reading)[id - 1]
                : &(struct device_reading){0};
    double share = busy_share(canvas->scene, id);
    if (share < 0) {
        x += grid_text(grid, x, y, end - x, STYLE_DIM, "not traced");
    } else if (share == 0 &&
               awaits_kernel(canvas->scene, id, device_period(canvas->scene, id).to_ns)) {
        x += grid_text(grid, x, y, end - x, STYLE_BOLD, "kernel pending");
    } else {
        /* The verdict below leaves the warm-up out, and would seem to contradict it. */
        const char *scope =
            figures->busy_period.scope == SCOPE_WHOLE_RUN && area.width >= 96 ? " overall" : "";
        int meter_width = CLAMP(area.width / 2 - 32, 4, 30) - text_columns(scope);
        x += grid_text(grid, x, y, end - x, 0, "busy ");
        if (!brief)
            x += draw_meter(grid, x, y, meter_width, share) + 1;
        x += grid_printf(grid, x, y, end - x, STYLE_BOLD, "%3.0f%%", 100 * share);
        x += grid_text(grid, x, y, end - x, 0, scope);
    }

    struct bytes readings = {0};
    describe_readings(reading, device->memory_bytes, brief, end - x, &readings);
    grid_text(grid, x, y, end - x, 0, bytes_as_text(&readings));
    vector_free(&readings);
}

static void draw_sum_of_devices(const struct canvas *canvas, struct rect area)
{
    const struct catalog *catalog = scene_catalog(canvas->scene);
    uint32_t count = catalog_count(catalog, GPUTOP_DEF_DEVICE), traced = 0, idlest = 0;
    double sum = 0, least = 0;
    for (uint32_t id = 1; canvas->scene->figures.devices.catalog && id <= count; id++) {
        double share = catalog_device(catalog, id)->last_ns ? busy_share(canvas->scene, id) : -1;
        if (share < 0)
            continue;
        sum += share;
        if (traced++ == 0 || share < least) {
            least = share;
            idlest = id;
        }
    }
    int x = 1 + put_field(canvas->grid, 1, area.y, STYLE_BOLD, xasprintf("%u GPUs", count));
    if (traced == 0)
        return;
    char *label = device_short_label(catalog, idlest);
    put_field(canvas->grid, x, area.y, 0,
              xasprintf("%u traced, busy %.0f%% on average, least %.0f%% on %s", traced,
                        100 * sum / traced, 100 * least, label));
    free(label);
}

/* By host, in the order of their names, and then by number. */
static bool comes_before(const struct catalog *catalog, uint32_t id, uint32_t other)
{
    const struct gputop_device *x = catalog_device(catalog, id),
                               *y = catalog_device(catalog, other);
    return x->host != y->host
               ? strverscmp(catalog_text(catalog, x->host), catalog_text(catalog, y->host)) < 0
               : map_key(x->number, id) < map_key(y->number, other);
}

static void draw_devices(const struct canvas *canvas)
{
    const struct catalog *catalog = scene_catalog(canvas->scene);
    struct rect area = canvas->layout.devices;
    int count = (int)catalog_count(catalog, GPUTOP_DEF_DEVICE);
    if (area.height == 0)
        return;
    if (layout_sums_devices(catalog, canvas->state)) {
        draw_sum_of_devices(canvas, area);
        return;
    }
    int width = area.width / ((count + area.height - 1) / area.height);
    for (uint32_t id = 1; id <= (uint32_t)count && width > 0; id++) {
        int place = 0;
        for (uint32_t other = 1; other <= (uint32_t)count; other++)
            place += comes_before(catalog, other, id);
        draw_device(
            canvas, id,
            (struct rect){place / area.height * width, area.y + place % area.height, width, 1});
    }
}

static int draw_step(const struct canvas *canvas, int x, int y)
{
    const struct step_span *step = &scene_window(canvas->scene)->step;
    const struct lock *lock = &canvas->state->lock;
    if (step->to_ns <= step->from_ns)
        return lock->is_on ? put_field(canvas->grid, x, y, STYLE_BOLD | COLOR_WARNING,
                                       xstrdup("no step to lock on"))
                           : 0;
    return put_field(canvas->grid, x, y, lock->is_on ? STYLE_HEADING : 0,
                     xasprintf("%sstep%s%s: %s",
                               !lock->is_on        ? ""
                               : lock->trigger.key ? "locked on triggered "
                                                   : "locked on ",
                               step->number ? " " : "",
                               step->number ? format_count(step->number).text : "",
                               format_duration(step->to_ns - step->from_ns).text));
}

static void draw_job(const struct canvas *canvas)
{
    const struct figures *figures = &canvas->scene->figures;
    const struct catalog *catalog = scene_catalog(canvas->scene);
    const struct counts *counts = &scene_status(canvas->scene)->counts;
    const char *job = catalog_text(catalog, catalog_run(catalog)->job);
    struct grid *grid = canvas->grid;
    size_t count = REPLY_COUNT(&figures->devices, struct device_reading);
    struct device_reading own =
        count ? REPLY_ROWS(&figures->devices, struct device_reading)[count - 1]
              : (struct device_reading){0};
    int x = 1, y = canvas->layout.job.y;
    if (canvas->layout.job.height == 0)
        return;
    if (own.known & 1U << GPUTOP_COUNTER_CPU_LOAD) {
        x += grid_text(grid, x, y, grid->width - x, STYLE_BOLD, "CPU  ");
        x += put_field(grid, x, y, 0,
                       xasprintf("%.0f%%", (double)own.counters[GPUTOP_COUNTER_CPU_LOAD] / 100));
    }
    /* Processes that have ended read as 0. */
    if (own.known & 1U << GPUTOP_COUNTER_RESIDENT_BYTES &&
        own.counters[GPUTOP_COUNTER_RESIDENT_BYTES])
        x += put_field(
            grid, x, y, 0,
            xasprintf("rss %s", format_bytes(own.counters[GPUTOP_COUNTER_RESIDENT_BYTES]).text));
    x += draw_step(canvas, x, y);
    if (figures->kernels_per_second)
        x += put_field(grid, x, y, 0,
                       xasprintf("%s kernels/s", format_rounded(figures->kernels_per_second).text));
    else if (!canvas->state->lock.is_on && !scene_window(canvas->scene)->is_moving &&
             counts->kernels)
        x += put_field(grid, x, y, 0,
                       xasprintf("%s in kernels  %s copied",
                                 format_duration((int64_t)counts->kernel_ns).text,
                                 format_bytes(counts->memcpy_bytes).text));
    x += put_field(grid, x, y, STYLE_DIM, xstrdup(fact_text(catalog, HOSTS_FACT)));
    int job_x = grid->width - text_columns(job) - (int)sizeof "job ";
    if (*job && job_x >= x)
        put_field(grid, job_x, y, STYLE_DIM, xasprintf("job %s", job));
}

static void draw_verdict(const struct canvas *canvas)
{
    const struct figures *figures = &canvas->scene->figures;
    struct rect area = canvas->layout.verdict;
    struct bytes text = {0};
    if (area.height == 0)
        return;
    verdict_headline(&figures->verdict, (size_t)MAX(area.width - 2, 0), &text);
    grid_text(canvas->grid, 1, area.y, area.width - 2,
              !text.count                             ? STYLE_DIM
              : verdict_is_healthy(&figures->verdict) ? COLOR_GOOD
                                                      : STYLE_BOLD | COLOR_WARNING,
              !text.count && figures->is_analysing ? "Analysing…" : bytes_as_text(&text));
    canvas_add_zone(canvas, area, ZONE_ACTION, ACTION_IDLE);
    vector_free(&text);
}

void draw_header(const struct canvas *canvas)
{
    draw_title(canvas);
    draw_devices(canvas);
    draw_job(canvas);
    draw_verdict(canvas);
}
