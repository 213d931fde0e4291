#include "formats/prometheus.h"

#include <inttypes.h>

#include "analysis/account.h"
#include "base/text.h"

#define LABEL_CHARACTERS 200

struct page {
    struct bytes *out;
    const struct catalog *catalog; /* the status's */
    struct bytes job;              /* the label that every sample has */
    /* A family is announced with its first sample, so that none is empty. */
    const char *name, *type, *help;
};

/* What is printable has no newline, which leaves two characters to escape. */
static void add_label(struct bytes *labels, const char *name, const char *value)
{
    struct bytes printable = {0};
    text_append_printable(&printable, value, LABEL_CHARACTERS);
    bytes_printf(labels, "%s%s=\"", labels->count ? "," : "", name);
    for (size_t i = 0; i < printable.count; i++) {
        if (printable.at[i] == '"' || printable.at[i] == '\\')
            vector_push(labels, '\\');
        vector_push(labels, printable.at[i]);
    }
    vector_push(labels, '"');
    vector_free(&printable);
}

static void begin_family(struct page *page, const char *name, const char *type, const char *help)
{
    page->name = name;
    page->type = type;
    page->help = help;
}

static void begin_sample(struct page *page, const char *suffix, const char *labels)
{
    if (page->help)
        bytes_printf(page->out, "# HELP gputop_%s %s\n# TYPE gputop_%s %s\n", page->name,
                     page->help, page->name, page->type);
    page->help = NULL;
    bytes_printf(page->out, "gputop_%s%s{%s%s%s} ", page->name, suffix, bytes_as_text(&page->job),
                 *labels ? "," : "", labels);
}

static void put_count(struct page *page, const char *suffix, const char *labels, uint64_t count)
{
    begin_sample(page, suffix, labels);
    bytes_printf(page->out, "%" PRIu64 "\n", count);
}

static void put_billionths(struct page *page, const char *suffix, const char *labels,
                           uint64_t value)
{
    begin_sample(page, suffix, labels);
    bytes_printf(page->out, "%" PRIu64 ".%09" PRIu64 "\n", value / SECOND, value % SECOND);
}

/* The number alone may repeat: it is each process's own ordinal where NVML does not answer. */
static const char *label_device(const struct page *page, uint32_t id, struct bytes *labels)
{
    const struct gputop_device *device = catalog_device(page->catalog, id);
    labels->count = 0;
    bytes_printf(labels, "gpu=\"%u\"", device->number);
    add_label(labels, "uuid", catalog_text(page->catalog, device->uuid));
    return bytes_as_text(labels);
}

static void put_run(struct page *page, const struct status *status)
{
    begin_family(page, "running", "gauge", "1 while the job runs, and 0 once it has ended.");
    put_count(page, "", "", job_goes_on(status));
    begin_family(page, "updated_timestamp_seconds", "gauge", "When these figures were taken.");
    put_billionths(page, "", "", (uint64_t)status->now_ns);
    begin_family(page, "kernels_total", "counter", "Kernels that were traced.");
    put_count(page, "", "", status->counts.kernels);
    begin_family(page, "events_lost_total", "counter", "Events that are in no other figure.");
    put_count(page, "", "reason=\"dropped\"", count_gap_events(page->catalog, GPUTOP_GAP_DROPPED));
    put_count(page, "", "reason=\"untimed\"", count_gap_events(page->catalog, GPUTOP_GAP_UNTIMED));
}

static void put_busy(struct page *page, const struct metrics_figures *figures)
{
    uint32_t devices = catalog_count(page->catalog, GPUTOP_DEF_DEVICE);
    struct bytes labels = {0};
    begin_family(page, "gpu_busy_seconds_total", "counter",
                 "Time in which the GPU ran the job's traced work.");
    for (uint32_t id = 1; id <= devices; id++)
        put_billionths(page, "", label_device(page, id, &labels),
                       (uint64_t)catalog_device(page->catalog, id)->busy_ns);
    begin_family(page, "gpu_busy_ratio", "gauge",
                 "Share of the last few seconds in which the GPU ran the job's work.");
    size_t readings = REPLY_COUNT(&figures->recent, struct device_reading);
    for (uint32_t id = 1; id <= MIN(devices, readings); id++) {
        int64_t busy_ns = REPLY_ROWS(&figures->recent, struct device_reading)[id - 1].busy_ns;
        int64_t traced_ns =
            figures->recent_to_ns - figures->recent_from_ns -
            untraced_time(page->catalog, id, figures->recent_from_ns, figures->recent_to_ns);
        if (traced_ns > 0)
            put_billionths(page, "", label_device(page, id, &labels),
                           (uint64_t)(SECOND * MIN((double)busy_ns / (double)traced_ns, 1)));
    }
    vector_free(&labels);
}

static void put_account(struct page *page, const struct account *account)
{
    struct bytes labels = {0};
    begin_family(page, "gpu_idle_seconds_total", "counter",
                 "Time in which the GPU was idle, by what the launching thread was doing.");
    for (uint32_t id = 1; id <= catalog_count(page->catalog, GPUTOP_DEF_DEVICE); id++) {
        struct time_split split = account_split(account, id, ALL_PHASES);
        for (uint64_t cause = CAUSE_INPUT; cause < CAUSES; cause++) {
            label_device(page, id, &labels);
            add_label(&labels, "cause", cause_name(cause));
            put_billionths(page, "", bytes_as_text(&labels), split.ns[cause]);
        }
    }
    vector_free(&labels);
    struct step_class steps = account_steps(account);
    if (steps.count == 0)
        return;
    begin_family(page, "step_seconds", "summary", "Length of the steps since the warm-up.");
    put_billionths(page, "", "quantile=\"0.5\"", steps.p50_ns);
    put_billionths(page, "", "quantile=\"0.99\"", steps.p99_ns);
    put_billionths(page, "_sum", "", steps.total_ns);
    put_count(page, "_count", "", steps.count);
}

struct kernel_series {
    struct bytes label;
    uint64_t count, total_ns;
};

/* Names that differ can come out as one label, and a series must not appear twice. */
static size_t gather_kernels(const struct reply *totals, struct kernel_series *series)
{
    size_t count = 0;
    for (size_t i = 0; i < MIN(REPLY_COUNT(totals, struct name_total), METRICS_KERNELS); i++) {
        const struct name_total *total = &REPLY_ROWS(totals, struct name_total)[i];
        const struct gputop_op *op = catalog_op(totals->catalog, total->op);
        struct bytes label = {0};
        add_label(&label, "kernel", catalog_text(totals->catalog, op->short_name));
        size_t same = 0;
        while (same < count &&
               strcmp(bytes_as_text(&series[same].label), bytes_as_text(&label)) != 0)
            same++;
        if (same == count)
            series[count++] = (struct kernel_series){.label = label};
        else
            vector_free(&label);
        series[same].count += total->count;
        series[same].total_ns += total->total_ns;
    }
    return count;
}

static void put_kernels(struct page *page, const struct reply *totals)
{
    struct kernel_series series[METRICS_KERNELS];
    size_t count = gather_kernels(totals, series);
    begin_family(page, "kernel_seconds_total", "counter",
                 "GPU time of the kernels that have taken the most.");
    for (size_t i = 0; i < count; i++)
        put_billionths(page, "", bytes_as_text(&series[i].label), series[i].total_ns);
    begin_family(page, "kernel_runs_total", "counter", "How often those kernels have run.");
    for (size_t i = 0; i < count; i++) {
        put_count(page, "", bytes_as_text(&series[i].label), series[i].count);
        vector_free(&series[i].label);
    }
}

void prometheus_write(struct metrics_figures *figures, struct bytes *out)
{
    struct page page = {.out = out, .catalog = figures->status.catalog};
    struct account account = account_take(&figures->account);
    /* Prometheus keeps "job" for the name of a scrape. */
    add_label(&page.job, "job_id", catalog_text(page.catalog, catalog_run(page.catalog)->job));
    put_run(&page, reply_status(&figures->status));
    put_busy(&page, figures);
    put_account(&page, &account);
    put_kernels(&page, &figures->kernels);
    vector_free(&page.job);
    account_free(&account);
    reply_free(&figures->status);
    reply_free(&figures->kernels);
    reply_free(&figures->account);
    reply_free(&figures->recent);
}
