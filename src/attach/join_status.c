/* join_status.c: the status of a cluster, and the catalog that describes its run. */
#include "attach/joining.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/labels.h"

/* How long a host that has answered again is still mentioned: figures are older than pictures. */
#define MISSED_LATELY_NS (5 * SECOND)
#define MOST_HOSTS_LISTED 4
#define MOST_LOSSES_TOLD 3

/* One host's description, on its way into the cluster's. */
struct describer {
    struct members *members;
    struct member *member;
    struct import import;
    uint32_t host; /* its name, if there are several */
};

static int64_t cluster_now_ns(const struct members *members)
{
    int64_t now_ns = 0;
    FOR_EACH_MEMBER (members, member)
        now_ns = MAX(now_ns, job_goes_on(reply_status(&member->status))
                                 ? members->epoch_ns + monotonic_ns()
                                 : shared_time(member, reply_status(&member->status)->now_ns));
    return now_ns;
}

/* Of two times, where 0 is none. */
static int64_t earlier(int64_t a_ns, int64_t b_ns)
{
    return a_ns && b_ns ? MIN(a_ns, b_ns) : MAX(a_ns, b_ns);
}

static uint32_t string(struct describer *describer, uint32_t id)
{
    return import_definition(&describer->import, GPUTOP_DEF_STRING, id);
}

static uint32_t id_of(struct describer *describer, enum id_kind kind, uint32_t own)
{
    return own <= describer->member->shared_ids[kind].count
               ? shared_id(describer->members, describer->member, kind, own)
               : 0;
}

static void describe_devices(struct describer *describer)
{
    const struct catalog *from = describer->import.from;
    for (uint32_t own = 1, id; (id = id_of(describer, ID_DEVICE, own)); own++) {
        struct gputop_device device = *catalog_device(from, own);
        device.name = string(describer, device.name);
        device.uuid = string(describer, device.uuid);
        device.host = describer->host;
        device.first_ns = shared_time(describer->member, device.first_ns);
        device.last_ns = shared_time(describer->member, device.last_ns);
        *(struct gputop_device *)catalog_edit(describer->import.to, GPUTOP_DEF_DEVICE, id) = device;
    }
}

/* All of a missing host's time is a gap, or its GPUs would look idle. */
static void describe_processes(struct describer *describer, int64_t now_ns)
{
    const struct catalog *from = describer->import.from;
    struct catalog *to = describer->import.to;
    for (uint32_t own = 1, id; (id = id_of(describer, ID_PROCESS, own)); own++) {
        struct gputop_process process = *catalog_process(from, own);
        process.name = string(describer, process.name);
        process.host = describer->host;
        *(struct gputop_process *)catalog_edit(to, GPUTOP_DEF_PROCESS, id) = process;
        if (describer->member->is_missing && process.state != GPUTOP_PROCESS_SAMPLED)
            catalog_add(to, GPUTOP_DEF_GAP,
                        &(struct gputop_gap){
                            .from_ns = shared_time(describer->member, catalog_run(from)->start_ns),
                            .to_ns = now_ns,
                            .reason = GPUTOP_GAP_NOT_TRACED,
                            .process = id,
                            .cause = GPUTOP_CAUSE_NO_HUB});
    }
}

static void describe_lanes(struct describer *describer)
{
    for (uint32_t own = 1, id; (id = id_of(describer, ID_LANE, own)); own++) {
        struct gputop_lane lane = *catalog_lane(describer->import.from, own);
        bool is_of_host = lane.kind == GPUTOP_LANE_COUNTER && !lane.device;
        lane.process = id_of(describer, ID_PROCESS, lane.process);
        lane.device = id_of(describer, ID_DEVICE, lane.device);
        lane.owner = id_of(describer, ID_LANE, lane.owner);
        lane.name = string(describer, lane.name);
        lane.title = is_of_host ? describer->host : string(describer, lane.title);
        *(struct gputop_lane *)catalog_edit(describer->import.to, GPUTOP_DEF_LANE, id) = lane;
    }
}

static void describe_gaps(struct describer *describer)
{
    for (uint32_t id = 1; id <= catalog_count(describer->import.from, GPUTOP_DEF_GAP); id++) {
        struct gputop_gap gap = *catalog_gap(describer->import.from, id);
        int64_t *times[] = {&gap.from_ns, &gap.to_ns, &gap.work_until_ns, &gap.work_again_ns};
        for (size_t i = 0; i < COUNT_OF(times); i++)
            *times[i] = shared_time(describer->member, *times[i]);
        gap.traced_ns = CLAMP(gap.traced_ns, 0, gap.to_ns - gap.from_ns);
        gap.process = id_of(describer, ID_PROCESS, gap.process);
        catalog_add(describer->import.to, GPUTOP_DEF_GAP, &gap);
    }
}

/* Frees the text. */
static uint32_t take_string(struct catalog *catalog, char *text)
{
    uint32_t id = catalog_string(catalog, text);
    free(text);
    return id;
}

static void add_fact(struct catalog *catalog, uint32_t key, uint32_t value)
{
    catalog_add(catalog, GPUTOP_DEF_FACT, &(struct gputop_fact){key, value});
}

static void add_notice(struct catalog *catalog, char *text)
{
    catalog_add(catalog, GPUTOP_DEF_NOTICE, &(struct gputop_notice){take_string(catalog, text)});
}

/* A fact is told once, unless it differs from the first host's or is about a numbered GPU. */
static void describe_words(struct describer *describer, struct map *values)
{
    const struct catalog *from = describer->import.from;
    struct catalog *to = describer->import.to;
    const char *name = describer->member->name;
    for (uint32_t id = 1; id <= catalog_count(from, GPUTOP_DEF_FACT); id++) {
        uint32_t key = string(describer, catalog_fact(from, id)->key);
        uint32_t value = string(describer, catalog_fact(from, id)->value);
        uint64_t first = map_get(values, key);
        if (key == 0 || first == map_key(1, value))
            continue;
        if (describer->host && (first || starts_with(catalog_text(to, key), "GPU")))
            key = take_string(to, xasprintf("%s %s", name, catalog_text(to, key)));
        else
            *map_slot(values, key) = map_key(1, value);
        add_fact(to, key, value);
    }
    for (uint32_t id = 1; id <= catalog_count(from, GPUTOP_DEF_NOTICE); id++)
        if (catalog_notice(from, id)->text)
            add_notice(
                to, xasprintf("%s: %s", name, catalog_text(from, catalog_notice(from, id)->text)));
}

static void join_run(struct describer *describer, struct gputop_run *run, bool is_first)
{
    const struct gputop_run *own = catalog_run(describer->import.from);
    run->start_ns = earlier(run->start_ns, shared_time(describer->member, own->start_ns));
    run->end_ns = MAX(run->end_ns, shared_time(describer->member, own->end_ns));
    run->status = run->status ? run->status : own->status;
    if (is_first || own->state == GPUTOP_RUN_RUNNING || run->state == GPUTOP_RUN_EXITED)
        run->state = own->state;
    if (is_first)
        run->command = string(describer, own->command);
    if (!describer->host)
        run->job = take_string(describer->import.to,
                               xasprintf("%s:%s", describer->member->name,
                                         catalog_text(describer->import.from, own->job)));
}

static uint32_t name_hosts(const struct members *members, struct catalog *catalog)
{
    if (members->all.count > MOST_HOSTS_LISTED)
        return take_string(catalog, xasprintf("%zu hosts", members->all.count));
    struct bytes names = {0};
    FOR_EACH_MEMBER (members, member)
        bytes_printf(&names, "%s%s", names.count ? ", " : "", member->name);
    return take_string(catalog, (char *)bytes_as_text(&names));
}

static void tell_clocks(const struct members *members, struct catalog *catalog)
{
    int64_t worst_ns = 0;
    FOR_EACH_MEMBER (members, member) {
        struct clock_offset clock = member->clock;
        worst_ns = MAX(worst_ns, clock.uncertainty_ns);
        if (clock.is_known)
            add_fact(catalog, take_string(catalog, xasprintf(CLOCK_FACT "%s", member->name)),
                     take_string(catalog, xasprintf("%c%s ± %s", clock.ns < 0 ? '-' : '+',
                                                    format_duration(llabs(clock.ns)).text,
                                                    format_duration(clock.uncertainty_ns).text)));
        else if (member->status.catalog)
            add_notice(catalog, xasprintf("%s: its job had ended, so its clock is not corrected.",
                                          member->name));
    }
    size_t count = members->all.count;
    add_fact(catalog, catalog_string(catalog, HOSTS_FACT),
             take_string(catalog, xasprintf("%zu host%s%s%s", count, plural(count),
                                            worst_ns ? ", clocks ± " : "",
                                            worst_ns ? format_duration(worst_ns).text : "")));
    if (count > 1)
        add_fact(catalog, catalog_string(catalog, "across hosts"),
                 catalog_string(catalog, "percentiles are estimates, waits come from totals of "
                                         "communication, and steps are the first host's"));
}

static void tell_losses(const struct members *members, struct catalog *catalog)
{
    size_t count = 0;
    FOR_EACH_MEMBER (members, member) {
        bool was_missed =
            member->missed_ns && monotonic_ns() - member->missed_ns < MISSED_LATELY_NS;
        if ((member->is_missing || was_missed) && ++count <= MOST_LOSSES_TOLD)
            add_notice(catalog, member->is_missing
                                    ? xasprintf("%s is lost, and in no figure until it rejoins: %s",
                                                member->name, member->why.text)
                                    : xasprintf("%s has rejoined; figures may still lack it.",
                                                member->name));
    }
    if (count > MOST_LOSSES_TOLD)
        add_notice(catalog,
                   xasprintf("%zu more hosts are lost, or just were.", count - MOST_LOSSES_TOLD));
    if (members->is_full)
        add_notice(
            catalog,
            xstrdup("Some hosts' GPUs, processes or lanes are left out: there are too many."));
}

static void make_room(const struct members *members, struct catalog *catalog, bool with_lanes)
{
    for (size_t i = 0; i < members->origins[ID_DEVICE].count; i++)
        catalog_add(catalog, GPUTOP_DEF_DEVICE, &(struct gputop_device){0});
    for (size_t i = 0; i < members->origins[ID_PROCESS].count; i++)
        catalog_add(catalog, GPUTOP_DEF_PROCESS, &(struct gputop_process){0});
    for (size_t i = 0; with_lanes && i < members->origins[ID_LANE].count; i++)
        catalog_add(catalog, GPUTOP_DEF_LANE, &(struct gputop_lane){0});
}

void join_structure(struct joining *joining, bool with_lanes)
{
    struct members *members = joining->members;
    struct catalog *catalog = joining->reply->catalog;
    struct gputop_run run = {.host = name_hosts(members, catalog)};
    struct map values = {0};
    int64_t now_ns = cluster_now_ns(members);
    size_t next_part = 0, described = 0;
    make_room(members, catalog, with_lanes);
    tell_losses(members, catalog);
    FOR_EACH_MEMBER (members, member) {
        bool has_part =
            next_part < joining->parts.count && joining->parts.at[next_part].member == member;
        struct describer describer = {
            members,
            member,
            {.to = catalog,
             .from =
                 has_part ? joining->parts.at[next_part++].reply->catalog : member->status.catalog},
            members->all.count > 1 ? catalog_string(catalog, member->name) : 0};
        if (!describer.import.from)
            continue;
        join_run(&describer, &run, described++ == 0);
        describe_devices(&describer);
        describe_processes(&describer, now_ns);
        if (with_lanes)
            describe_lanes(&describer);
        describe_gaps(&describer);
        describe_words(&describer, &values);
        map_free(&describer.import.done);
    }
    map_free(&values);
    tell_clocks(members, catalog);
    catalog_add(catalog, GPUTOP_DEF_RUN, &run);
}

static void add_counts(struct counts *sum, const struct counts *more)
{
    add_up(&sum->kernels, more->kernels);
    add_up(&sum->kernel_ns, more->kernel_ns);
    add_up(&sum->memcpys, more->memcpys);
    add_up(&sum->memcpy_bytes, more->memcpy_bytes);
    add_up(&sum->memsets, more->memsets);
    add_up(&sum->host_tasks, more->host_tasks);
    add_up(&sum->cpu_ns, more->cpu_ns);
}

void join_status(struct joining *joining)
{
    const struct members *members = joining->members;
    struct status all = {.now_ns = cluster_now_ns(members),
                         .has_output = reply_status(&members->all.at[0].status)->has_output,
                         .has_steps = true};
    bool any_runs = false, any_moves = false;
    FOR_EACH_MEMBER (members, member) {
        const struct status *own = reply_status(&member->status);
        all.is_live |= own->is_live;
        if (job_goes_on(own)) {
            all.tracing = any_runs ? MIN(all.tracing, own->tracing) : own->tracing;
            any_runs = true;
        }
        if (member->is_missing)
            continue;
        add_counts(&all.counts, &own->counts);
        if (own->events_to_ns > own->events_from_ns) {
            all.events_from_ns =
                earlier(all.events_from_ns, shared_time(member, own->events_from_ns));
            all.events_to_ns = MAX(all.events_to_ns, shared_time(member, own->events_to_ns));
        }
        all.complete_from_ns =
            MAX(all.complete_from_ns, shared_time(member, own->complete_from_ns));
        all.complete_to_ns = earlier(all.complete_to_ns, shared_time(member, own->complete_to_ns));
        all.held_ns = MAX(all.held_ns, shared_time(member, own->held_ns));
        all.lacks_stacks |= own->lacks_stacks;
        any_moves |= job_goes_on(own) && !own->held_ns;
    }
    all.held_ns = any_moves ? 0 : all.held_ns;
    all.is_closing = all.is_live && !any_runs;
    bytes_append(&joining->reply->rows, &all, sizeof all);
    join_structure(joining, !joining->query->is_brief);
}
