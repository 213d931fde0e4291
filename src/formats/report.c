#include "formats/report.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/account_source.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/inspection_page.h"
#include "formats/json.h"
#include "formats/verdict_json.h"
#include "formats/verdict_page.h"
#include "trace/call_tree.h"
#include "trace/labels.h"

#define SUMMARY_ROWS 5
#define TEXT_ROWS 20
#define NAME_COLUMNS 100
#define PAGE_COLUMNS 100
#define SMALLEST_INNER_RANGE 20 /* one part in so many */

static void put_text(struct bytes *out, const char *text)
{
    text_append_printable(out, text, 400);
}

/* Frees the label. */
static void put_label(struct bytes *out, char *label)
{
    put_text(out, label);
    free(label);
}

static uint32_t count_streams(const struct catalog *catalog, uint32_t device)
{
    uint32_t streams = 0;
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_LANE); id++) {
        const struct gputop_lane *lane = catalog_lane(catalog, id);
        streams += lane->kind == GPUTOP_LANE_STREAM && lane->device == device && lane->used;
    }
    return streams;
}

static bool ask_totals(struct source *source, enum gputop_op_kind kind, uint32_t limit,
                       struct reply *reply, struct error *err)
{
    struct query query = {.kind = QUERY_TOTALS, WHOLE_RUN, .op_kind = kind, .limit = limit};
    return source_ask(source, &query, reply, err);
}

struct estimate {
    uint64_t kernels, kernel_ns;
};

/* Of what ran between the bursts of a budget. */
static struct estimate estimate_untraced(const struct catalog *catalog)
{
    struct estimate estimate = {0};
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
        estimate.kernels += catalog_gap(catalog, id)->estimated_kernels;
        estimate.kernel_ns += catalog_gap(catalog, id)->estimated_kernel_ns;
    }
    return estimate;
}

static void put_causes(const struct catalog *catalog, const char *prefix, struct bytes *out)
{
    for (uint32_t cause = GPUTOP_CAUSE_PROFILER; cause <= GPUTOP_CAUSE_NO_HUB; cause++) {
        struct gputop_gap sum = {.reason = GPUTOP_GAP_NOT_TRACED, .cause = cause};
        for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
            const struct gputop_gap *gap = catalog_gap(catalog, id);
            if (gap->reason == sum.reason && gap->cause == cause && gap->to_ns > gap->from_ns)
                sum.to_ns =
                    MIN(sum.to_ns + (gap->to_ns - gap->from_ns - gap->traced_ns), END_OF_TIME);
        }
        if (sum.to_ns > 0)
            bytes_printf(out, "%sGap: %s (for %s, summed over processes).\n", prefix,
                         gap_description(&sum), format_duration(sum.to_ns).text);
    }
}

static void put_untraced(const struct catalog *catalog, const char *prefix, int64_t longest_ns,
                         struct bytes *out)
{
    int64_t all_ns = untraced_time(catalog, 0, 0, END_OF_TIME);
    struct estimate estimate = estimate_untraced(catalog);
    bytes_printf(out, "%sGap: not traced (for %s%s).", prefix, all_ns ? "" : "up to ",
                 format_duration(all_ns ? all_ns : longest_ns).text);
    if (estimate.kernels > 0)
        bytes_printf(out, " An estimated %s more kernels ran then, for %s.",
                     format_rounded(estimate.kernels).text,
                     format_duration((int64_t)MIN(estimate.kernel_ns, INT64_MAX)).text);
    bytes_append_text(out, "\n");
}

void report_warnings(const struct catalog *catalog, const char *prefix, struct bytes *out)
{
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_NOTICE); id++) {
        if (catalog_notice(catalog, id)->text == 0)
            continue;
        bytes_append_text(out, prefix);
        put_text(out, catalog_text(catalog, catalog_notice(catalog, id)->text));
        bytes_append_text(out, "\n");
    }
    for (uint32_t reason = 0; reason <= GPUTOP_GAP_UNRECORDED; reason++) {
        int64_t longest_ns = -1;
        for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_GAP); id++) {
            const struct gputop_gap *gap = catalog_gap(catalog, id);
            if (gap->reason == reason && gap->to_ns != 0 && gap->cause == GPUTOP_CAUSE_CHOICE)
                longest_ns = MAX(longest_ns, gap->to_ns - gap->from_ns);
        }
        uint64_t events = count_gap_events(catalog, reason);
        const char *description = gap_description(&(struct gputop_gap){.reason = reason});
        if (reason == GPUTOP_GAP_NOT_TRACED && longest_ns >= 0)
            put_untraced(catalog, prefix, longest_ns, out);
        else if (events > 0)
            bytes_printf(out, "%sGap: %s (%s).\n", prefix, description, format_count(events).text);
        else if (longest_ns >= 0)
            bytes_printf(out, "%sGap: %s (for up to %s).\n", prefix, description,
                         format_duration(longest_ns).text);
    }
    put_causes(catalog, prefix, out);
}

static void put_heading(const struct reply *status, struct bytes *out)
{
    const struct catalog *catalog = status->catalog;
    const struct gputop_run *run = catalog_run(catalog);
    if (run->job == 0) {
        bytes_printf(out,
                     "A trace of %s: ", format_duration(MAX(run->end_ns - run->start_ns, 0)).text);
        put_text(out, catalog_text(catalog, run->command));
        bytes_append_text(out, "\n");
        return;
    }
    bytes_append_text(out, "Job ");
    put_text(out, catalog_text(catalog, run->job));
    if (run->state == GPUTOP_RUN_EXITED)
        bytes_printf(out, " exited with %u after", run->status);
    else
        bytes_append_text(out, reply_status(status)->is_live ? " has run for" : " was seen for");
    bytes_printf(out, " %s: ", format_duration(MAX(run->end_ns - run->start_ns, 0)).text);
    put_text(out, catalog_text(catalog, run->command));
    bytes_append_text(out, "\n");
}

static void put_overview(const struct reply *status, struct bytes *out)
{
    const struct catalog *catalog = status->catalog;
    const struct counts *counts = &reply_status(status)->counts;
    if (counts->cpu_ns > 0)
        bytes_printf(out, "%s of CPU time was sampled.\n",
                     format_duration((int64_t)counts->cpu_ns).text);
    if (counts->kernels + counts->memcpys + counts->memsets + counts->host_tasks == 0) {
        bytes_append_text(
            out, catalog_fact_value(catalog, CPU_ONLY_FACT) ? "" : "No CUDA work has been seen.\n");
        return;
    }
    bytes_printf(out, "%s kernel%s (%s), %s %s (%s), %s memset%s, %s host call%s\n",
                 format_count(counts->kernels).text, plural(counts->kernels),
                 format_duration((int64_t)counts->kernel_ns).text,
                 format_count(counts->memcpys).text, counts->memcpys == 1 ? "copy" : "copies",
                 format_bytes(counts->memcpy_bytes).text, format_count(counts->memsets).text,
                 plural(counts->memsets), format_count(counts->host_tasks).text,
                 plural(counts->host_tasks));
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++) {
        const struct gputop_device *device = catalog_device(catalog, id);
        int64_t untraced_ns = untraced_time(catalog, id, device->first_ns, device->last_ns);
        int64_t span_ns = MAX(device->last_ns - device->first_ns - untraced_ns, device->busy_ns);
        uint32_t streams = count_streams(catalog, id);
        put_label(out, device_label(catalog, id));
        bytes_printf(out, ": busy %s%% of the %s %s, on %u stream%s\n",
                     format_percent((double)device->busy_ns, (double)span_ns).text,
                     format_duration(span_ns).text,
                     untraced_ns ? "that were traced" : "from its first work to its last", streams,
                     plural(streams));
    }
}

static void put_table(const struct reply *totals, const char *title, struct bytes *out)
{
    size_t rows = REPLY_COUNT(totals, struct name_total);
    if (rows == 0)
        return;
    bytes_printf(out, "\n%6s %9s %11s %9s %9s %9s  %s\n", "time%", "total", "calls", "mean", "p50",
                 "p99", title);
    for (size_t i = 0; i < rows; i++) {
        const struct name_total *row = &REPLY_ROWS(totals, struct name_total)[i];
        const struct gputop_op *op = catalog_op(totals->catalog, row->op);
        bytes_printf(out, "%6s %9s %11s %9s %9s %9s  ",
                     format_percent((double)row->total_ns, (double)totals->head.all_ns).text,
                     format_duration((int64_t)row->total_ns).text, format_count(row->count).text,
                     format_duration((int64_t)(row->total_ns / MAX(row->count, 1))).text,
                     format_duration((int64_t)row->p50_ns).text,
                     format_duration((int64_t)row->p99_ns).text);
        uint32_t name = op->kind == GPUTOP_OP_KERNEL ? op->short_name : op->name;
        text_append_printable(out, catalog_text(totals->catalog, name), NAME_COLUMNS);
        if (row->bytes)
            bytes_printf(out, ", %s", format_bytes(row->bytes).text);
        bytes_append_text(out, "\n");
    }
    if (totals->head.all_rows > rows)
        bytes_printf(out, "%60sand %s more\n", "", format_count(totals->head.all_rows - rows).text);
}

/* The top of a tree. Ranges within ranges are indented, where they matter. */
static void put_tree(const struct reply *sites, const struct frame_rules *rules,
                     enum tree_shape shape, enum weight weight, size_t most, struct bytes *out)
{
    struct call_tree tree = call_tree_build(sites, rules, shape, weight);
    const struct call_node *nodes = tree.nodes.at, *first = &nodes[nodes[0].first_child];
    bool on_gpu = weight == WEIGHT_GPU_NS;
    if (first == nodes ||
        (shape == TREE_BY_RANGE && first->kind != LINE_RANGE && !first->next_sibling))
        most = 0;
    else
        bytes_printf(out, "\n%6s %9s %11s  %s\n", "time%", on_gpu ? "GPU time" : "CPU time",
                     on_gpu ? "events" : "",
                     shape == TREE_BY_RANGE ? "launched in range" : "your line");
    int depth = 0;
    bool shown = true;
    for (uint32_t id = 0; most > 0 && (id = call_tree_next(&tree, 0, id, shown, &depth));) {
        uint64_t ns = nodes[id].weights[weight], all_ns = nodes[0].weights[weight];
        if (!(shown = depth == 1 ||
                      (nodes[id].kind == LINE_RANGE && ns >= all_ns / SMALLEST_INNER_RANGE)))
            continue;
        bytes_printf(out, "%6s %9s %11s  %*s", format_percent((double)ns, (double)all_ns).text,
                     format_duration((int64_t)ns).text,
                     on_gpu ? format_count(nodes[id].weights[WEIGHT_LAUNCHES]).text : "",
                     2 * (depth - 1), "");
        text_append_printable(out, call_node_label(&tree, id), NAME_COLUMNS);
        bytes_append_text(out, "\n");
        most--;
    }
    call_tree_free(&tree);
}

static bool put_origins(struct source *source, const struct frame_rules *rules, bool brief,
                        struct bytes *out, struct error *err)
{
    struct reply sites = {0};
    if (!source_ask(source, &(struct query){.kind = QUERY_SITES, WHOLE_RUN}, &sites, err))
        return false;
    size_t rows = brief ? SUMMARY_ROWS : TEXT_ROWS, before = out->count;
    put_tree(&sites, rules, TREE_BY_LINE, WEIGHT_GPU_NS, rows, out);
    if (!brief)
        put_tree(&sites, rules, TREE_BY_RANGE, WEIGHT_GPU_NS, rows, out);
    if (!brief || out->count == before)
        put_tree(&sites, rules, TREE_BY_LINE, WEIGHT_CPU_NS, rows, out);
    reply_free(&sites);
    return true;
}

static void put_facts(const struct catalog *catalog, struct bytes *out)
{
    if (catalog_run(catalog)->host) {
        bytes_append_text(out, "\nhost: ");
        put_text(out, catalog_text(catalog, catalog_run(catalog)->host));
    }
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_FACT); id++) {
        const struct gputop_fact *fact = catalog_fact(catalog, id);
        if (fact->key == 0)
            continue;
        bytes_append_text(out, "\n");
        put_text(out, catalog_text(catalog, fact->key));
        bytes_append_text(out, ": ");
        put_text(out, catalog_text(catalog, fact->value));
    }
    bytes_append_text(out, "\n");
}

struct judged {
    struct verdict verdict;
    struct bytes memory;
};

static void put_verdict(struct judged *judged, const struct catalog *run, bool brief,
                        const struct frame_rules *rules, struct bytes *out)
{
    struct bytes headline = {0};
    verdict_headline(&judged->verdict, PAGE_COLUMNS, &headline);
    put_text(out, bytes_as_text(&headline));
    bytes_append_text(out, headline.count ? "\n" : "");
    vector_free(&headline);
    if (brief)
        return;
    struct page page = verdict_page(&judged->verdict, run, rules, bytes_as_text(&judged->memory));
    page_print(&page, PAGE_COLUMNS, out);
    page_free(&page);
}

static bool put_inspection(struct source *source, enum report_style style, struct bytes *out,
                           struct error *err)
{
    struct reply inspection = {0};
    if (!source_ask(source, &(struct query){.kind = QUERY_INSPECTION}, &inspection, err))
        return false;
    if (style == REPORT_JSON) {
        inspection_put_json(inspection.catalog, out);
    } else {
        struct page page = inspection_page(inspection.catalog, NULL);
        page_print(&page, PAGE_COLUMNS, out);
        page_free(&page);
    }
    reply_free(&inspection);
    return true;
}

static bool write_text(struct source *source, const struct reply *status, struct judged *judged,
                       bool brief, const struct frame_rules *rules, struct bytes *out,
                       struct error *err)
{
    static const struct {
        enum gputop_op_kind kind;
        const char *title;
    } tables[] = {{GPUTOP_OP_KERNEL, "kernel"},
                  {GPUTOP_OP_MEMCPY, "copy"},
                  {GPUTOP_OP_MEMSET, "memset"},
                  {GPUTOP_OP_HOST_TASK, "host call"},
                  {GPUTOP_OP_HOST_FUNCTION, "on a stream"},
                  {GPUTOP_OP_RANGE, "range, on its thread"}};
    put_heading(status, out);
    put_overview(status, out);
    report_warnings(status->catalog, "", out);
    put_verdict(judged, status->catalog, brief, rules, out);
    struct reply totals = {0};
    uint32_t rows = brief ? SUMMARY_ROWS : TEXT_ROWS;
    bool written = true;
    for (size_t i = 0; written && i < (brief ? 1 : COUNT_OF(tables)); i++) {
        written = ask_totals(source, tables[i].kind, rows, &totals, err);
        put_table(&totals, tables[i].title, out);
        if (tables[i].kind == GPUTOP_OP_KERNEL)
            written = written && put_origins(source, rules, brief, out, err) &&
                      put_inspection(source, REPORT_TEXT, out, err);
    }
    reply_free(&totals);
    if (!brief)
        put_facts(status->catalog, out);
    return written;
}

static void put_json_kernels(const struct reply *totals, struct bytes *out)
{
    for (size_t i = 0; i < REPLY_COUNT(totals, struct name_total); i++) {
        const struct name_total *row = &REPLY_ROWS(totals, struct name_total)[i];
        const struct gputop_op *op = catalog_op(totals->catalog, row->op);
        bytes_printf(out, "%s\n  {\"name\": ", i ? "," : "");
        json_put_string(out, catalog_text(totals->catalog, op->name));
        bytes_append_text(out, ", \"short_name\": ");
        json_put_string(out, catalog_text(totals->catalog, op->short_name));
        bytes_printf(out,
                     ", \"count\": %" PRIu64 ", \"total_ns\": %" PRIu64 ", \"min_ns\": %" PRIu64
                     ", \"max_ns\": %" PRIu64 ", \"p50_ns\": %" PRIu64 ", \"p99_ns\": %" PRIu64 "}",
                     row->count, row->total_ns, row->min_ns, row->max_ns, row->p50_ns, row->p99_ns);
    }
}

static void put_json_devices(const struct catalog *catalog, const struct verdict *verdict,
                             struct bytes *out)
{
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++) {
        const struct gputop_device *device = catalog_device(catalog, id);
        bytes_printf(out, "%s\n  {\"name\": ", id > 1 ? "," : "");
        json_put_string(out, catalog_text(catalog, device->name));
        bytes_printf(out, ", \"busy_ns\": %" PRId64 ", \"span_ns\": %" PRId64 ", \"streams\": %u",
                     device->busy_ns, device->last_ns - device->first_ns,
                     count_streams(catalog, id));
        verdict_put_json_device(verdict, id, out);
        bytes_append_text(out, "}");
    }
}

static bool write_json(struct source *source, const struct reply *status,
                       const struct verdict *verdict, const struct frame_rules *rules,
                       struct bytes *out, struct error *err)
{
    struct reply totals = {0};
    if (!ask_totals(source, GPUTOP_OP_KERNEL, 0, &totals, err))
        return false;
    const struct catalog *catalog = status->catalog;
    const struct counts *counts = &reply_status(status)->counts;
    /* Kernels are counted from the same reply as their rows, so the two agree while a job runs. */
    bytes_printf(out,
                 "{\"schema\": 1,\n \"totals\": {\"kernels\": %" PRIu64 ", \"kernel_ns\": %" PRIu64
                 ", \"memcpys\": %" PRIu64 ", \"memcpy_bytes\": %" PRIu64 ", \"memsets\": %" PRIu64
                 ", \"host_tasks\": %" PRIu64 ", \"dropped\": %" PRIu64 ", \"untimed\": %" PRIu64
                 ", \"unlinked\": %" PRIu64 ", \"cpu_ns\": %" PRIu64 "},\n \"kernels\": [",
                 totals.head.all_events, totals.head.all_ns, counts->memcpys, counts->memcpy_bytes,
                 counts->memsets, counts->host_tasks, count_gap_events(catalog, GPUTOP_GAP_DROPPED),
                 count_gap_events(catalog, GPUTOP_GAP_UNTIMED),
                 count_gap_events(catalog, GPUTOP_GAP_UNLINKED), counts->cpu_ns);
    put_json_kernels(&totals, out);
    bytes_append_text(out, "],\n \"devices\": [");
    put_json_devices(catalog, verdict, out);
    struct estimate estimate = estimate_untraced(catalog);
    bytes_printf(out,
                 "],\n \"untraced\": {\"ns\": %" PRId64 ", \"estimated_kernels\": %" PRIu64
                 ", \"estimated_kernel_ns\": %" PRIu64 "},\n",
                 untraced_time(catalog, 0, 0, END_OF_TIME), estimate.kernels, estimate.kernel_ns);
    verdict_put_json(verdict, catalog, rules, out);
    bytes_append_text(out, ",\n \"inspected\": ");
    reply_free(&totals);
    bool written = put_inspection(source, REPORT_JSON, out, err);
    bytes_append_text(out, "}\n");
    return written;
}

bool report_write(struct source *source, enum report_style style, const struct frame_rules *rules,
                  struct bytes *out, struct error *err)
{
    struct reply status = {0};
    struct account account = {0};
    if (!account_of(source, &account, err) || !source_ask_status(source, &status, err)) {
        account_free(&account);
        return false;
    }
    struct judged judged = {.verdict = verdict_from(account, status.catalog, rules)};
    bool written =
        verdict_add_failures(&judged.verdict, source, rules,
                             style == REPORT_TEXT ? &judged.memory : NULL, err) &&
        (style == REPORT_JSON
             ? write_json(source, &status, &judged.verdict, rules, out, err)
             : write_text(source, &status, &judged, style == REPORT_SUMMARY, rules, out, err));
    verdict_free(&judged.verdict);
    vector_free(&judged.memory);
    reply_free(&status);
    return written;
}
