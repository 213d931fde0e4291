#include "formats/extract.h"

#include <string.h>

#include "base/progress.h"
#include "base/text.h"
#include "trace/inspection.h"
#include "trace/labels.h"

static uint32_t without_folder(struct catalog *catalog, uint32_t path)
{
    char *text = anonymous_path(catalog_text(catalog, path));
    uint32_t id = catalog_string(catalog, text);
    free(text);
    return id;
}

static bool names_host(const struct catalog *catalog, uint32_t text, const struct map *hosts)
{
    for (size_t i = 0; i < hosts->capacity; i++)
        if (hosts->entries[i].value &&
            strstr(catalog_text(catalog, text),
                   catalog_text(catalog, (uint32_t)hosts->entries[i].key)))
            return true;
    return false;
}

static void number_host(struct catalog *catalog, struct map *hosts, uint32_t *host)
{
    if (*host == 0)
        return;
    uint64_t *number = map_slot(hosts, *host);
    *number = *number ? *number : hosts->count;
    char *name = xasprintf("host%u", (unsigned)*number);
    *host = catalog_string(catalog, name);
    free(name);
}

/* Several hosts have to stay apart, so they get numbers. */
static void anonymise_hosts(struct catalog *catalog)
{
    struct map hosts = {0};
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_PROCESS); id++)
        number_host(
            catalog, &hosts,
            &((struct gputop_process *)catalog_edit(catalog, GPUTOP_DEF_PROCESS, id))->host);
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++)
        number_host(catalog, &hosts,
                    &((struct gputop_device *)catalog_edit(catalog, GPUTOP_DEF_DEVICE, id))->host);
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_LANE); id++)
        if (catalog_lane(catalog, id)->kind == GPUTOP_LANE_COUNTER)
            number_host(catalog, &hosts,
                        &((struct gputop_lane *)catalog_edit(catalog, GPUTOP_DEF_LANE, id))->title);
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_FACT); id++) {
        uint32_t key = catalog_fact(catalog, id)->key;
        if (starts_with(catalog_text(catalog, key), CLOCK_FACT) || names_host(catalog, key, &hosts))
            *(struct gputop_fact *)catalog_edit(catalog, GPUTOP_DEF_FACT, id) =
                (struct gputop_fact){0};
    }
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_NOTICE); id++)
        if (*fact_text(catalog, HOSTS_FACT) && catalog_notice(catalog, id)->text)
            ((struct gputop_notice *)catalog_edit(catalog, GPUTOP_DEF_NOTICE, id))->text =
                catalog_string(catalog, "A notice that named a host is left out.");
    map_free(&hosts);
}

/* Writers copy only the strings that something refers to, so dropping references is enough. */
void anonymise_catalog(struct catalog *catalog)
{
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_FRAME); id++) {
        struct gputop_frame *frame = catalog_edit(catalog, GPUTOP_DEF_FRAME, id);
        frame->module = without_folder(catalog, frame->module);
        frame->file = without_folder(catalog, frame->file);
    }
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_DEVICE); id++)
        ((struct gputop_device *)catalog_edit(catalog, GPUTOP_DEF_DEVICE, id))->uuid = 0;
    anonymise_hosts(catalog);
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_FACT); id++) {
        struct gputop_fact *fact = catalog_edit(catalog, GPUTOP_DEF_FACT, id);
        const char *key = catalog_text(catalog, fact->key);
        if (key[0] == '$' || strcmp(key, "git commit") == 0)
            *fact = (struct gputop_fact){0};
    }
    for (uint32_t id = 1; id <= catalog_count(catalog, GPUTOP_DEF_NOTICE); id++) {
        struct gputop_notice *notice = catalog_edit(catalog, GPUTOP_DEF_NOTICE, id);
        if (strchr(catalog_text(catalog, notice->text), '/'))
            notice->text = catalog_string(catalog, "A notice that named a path is left out.");
    }
    if (catalog_count(catalog, GPUTOP_DEF_RUN) == 0)
        return;
    struct gputop_run *run = catalog_edit(catalog, GPUTOP_DEF_RUN, 1);
    const char *command = catalog_text(catalog, run->command);
    size_t program_length =
        command[0] == '\'' ? strcspn(command + 1, "'") + 1 : strcspn(command, " ");
    uint32_t program = catalog_string_n(catalog, command, program_length);
    run->command = catalog_string(catalog, path_name(catalog_text(catalog, program)));
    run->host = 0;
    run->job = *fact_text(catalog, HOSTS_FACT) ? 0 : run->job; /* as HOST:JOB */
}

bool extract_status(struct extract *extract, struct reply *status, struct error *err)
{
    if (!source_ask_status(extract->source, status, err))
        return false;
    if (extract->is_partial &&
        (reply_status(status)->complete_from_ns || reply_status(status)->complete_to_ns))
        catalog_add(status->catalog, GPUTOP_DEF_NOTICE,
                    &(struct gputop_notice){
                        catalog_string(status->catalog,
                                       "Part of this trace's time is missing: the job's history in "
                                       "memory did not hold it (see --buffer and --policy).")});
    if (extract->anonymous)
        anonymise_catalog(status->catalog);
    return true;
}

static bool next_page(struct extract *extract, const struct query *query, struct reply *page,
                      struct error *err)
{
    if (extract->cancel && *extract->cancel)
        return error_set(err, "interrupted; nothing was written");
    if (!source_ask(extract->source, query, page, err))
        return false;
    if (extract->anonymous)
        anonymise_catalog(page->catalog);
    extract->is_partial |= page->head.is_partial != 0;
    const struct gputop_run *run = catalog_run(page->catalog);
    int64_t from_ns = MAX(run->start_ns, extract->from_ns);
    progress_show("Copying", (double)MAX(query->page_ns - from_ns, 0) /
                                 (double)MAX(MIN(run->end_ns, extract->to_ns) - from_ns, 1));
    for (size_t i = 0; i < REPLY_COUNT(page, struct gputop_event); i++) {
        uint32_t kind =
            catalog_op(page->catalog, REPLY_ROWS(page, struct gputop_event)[i].op)->kind;
        extract->events += kind != GPUTOP_OP_NONE;
        extract->kernels += kind == GPUTOP_OP_KERNEL;
    }
    return true;
}

bool extract_pages(struct extract *extract,
                   bool (*consume)(const struct reply *page, void *context, struct error *err),
                   void *context, struct error *err)
{
    struct query query = {
        .kind = QUERY_EVENTS, .from_ns = extract->from_ns, .to_ns = extract->to_ns};
    struct reply page = {0};
    bool fine;
    extract->events = extract->kernels = 0;
    extract->is_partial = false;
    do
        fine = next_page(extract, &query, &page, err) && consume(&page, context, err);
    while (fine && (query.page_ns = page.head.next_page_ns) != 0);
    reply_free(&page);
    return fine;
}

bool extract_inspection(struct extract *extract, struct reply *inspection, struct error *err)
{
    if (!source_ask(extract->source, &(struct query){.kind = QUERY_INSPECTION}, inspection, err))
        return false;
    if (extract->anonymous)
        anonymise_catalog(inspection->catalog);
    return true;
}

bool extract_inspection_into(struct extract *extract, struct catalog *catalog, struct error *err)
{
    struct reply inspection = {0};
    if (!extract_inspection(extract, &inspection, err))
        return false;
    struct import import = {.to = catalog, .from = inspection.catalog};
    inspection_import(&import, 0);
    map_free(&import.done);
    reply_free(&inspection);
    return true;
}

static bool extract_stall_tree(struct extract *extract, struct call_tree *tree, struct error *err)
{
    struct reply inspection = {0};
    if (!extract_inspection(extract, &inspection, err))
        return false;
    *tree = call_tree_build(&inspection, &extract->rules, TREE_TOP_DOWN, WEIGHT_STALLS);
    extract->events = tree->nodes.at[0].weights[WEIGHT_STALLS];
    extract->kernels = 0;
    reply_free(&inspection);
    return true;
}

bool extract_call_tree(struct extract *extract, struct call_tree *tree, struct error *err)
{
    if (extract->rules.weighs_stalls)
        return extract_stall_tree(extract, tree, err);
    struct query query = {
        .kind = QUERY_SITES, .from_ns = extract->from_ns, .to_ns = extract->to_ns};
    struct reply sites = {0};
    if (!source_ask(extract->source, &query, &sites, err))
        return false;
    if (extract->anonymous)
        anonymise_catalog(sites.catalog);
    const struct frame_rules *rules = &extract->rules;
    *tree = call_tree_build(&sites, rules, TREE_TOP_DOWN,
                            rules->without_cpu   ? WEIGHT_GPU_NS
                            : rules->without_gpu ? WEIGHT_CPU_NS
                                                 : WEIGHT_BOTH_NS);
    extract->events = extract->kernels = 0;
    for (size_t i = 0; i < REPLY_COUNT(&sites, struct stack_total); i++) {
        const struct stack_total *site = &REPLY_ROWS(&sites, struct stack_total)[i];
        uint32_t kind = catalog_op(sites.catalog, site->op)->kind;
        if (kind == GPUTOP_OP_RUNNING ? rules->without_cpu : rules->without_gpu)
            continue;
        extract->events += site->count;
        extract->kernels += kind == GPUTOP_OP_KERNEL ? site->count : 0;
    }
    reply_free(&sites);
    return true;
}

bool extract_has_gap(const struct extract *extract, const struct gputop_gap *gap)
{
    return gap->to_ns != 0 && gap->from_ns < extract->to_ns && gap->to_ns >= extract->from_ns;
}

/* Events that were lost cannot be shared out, but time and estimates can. */
struct gputop_gap extract_cut_gap(const struct extract *extract, const struct gputop_gap *whole)
{
    struct gputop_gap gap = extract_has_gap(extract, whole) ? *whole : (struct gputop_gap){0};
    int64_t from_ns = MAX(gap.from_ns, extract->from_ns), to_ns = MIN(gap.to_ns, extract->to_ns);
    if (gap.reason != GPUTOP_GAP_NOT_TRACED || to_ns - from_ns >= gap.to_ns - gap.from_ns ||
        to_ns < from_ns)
        return gap;
    double share = (double)(to_ns - from_ns) / (double)(gap.to_ns - gap.from_ns);
    gap.from_ns = from_ns;
    gap.to_ns = to_ns;
    gap.traced_ns = (int64_t)(share * (double)gap.traced_ns);
    gap.estimated_kernels = (uint64_t)(share * (double)MIN(gap.estimated_kernels, INT64_MAX));
    gap.estimated_kernel_ns = (uint64_t)(share * (double)MIN(gap.estimated_kernel_ns, INT64_MAX));
    return gap;
}
