#include "hub/intake.h"

#include <string.h>

#include "hub/facts.h"
#include "hub/stack_builder.h"
#include "trace/names.h"

#define BATCH_EVENTS 256
#define MOST_COST_NS (60 * SECOND) /* in one report */

/* What one of the collector's ids stands for. */
struct definition {
    enum message_type type;
    uint32_t id;               /* the hub's; for a string or a stream, 0 until first needed */
    char *text;                /* of a string */
    struct wire_stream stream; /* of a stream */
    uint32_t caller_thread;    /* of a stack: a lane */
};

struct intake {
    struct intake_targets *targets;
    struct processes *processes;
    struct catalog *catalog;
    struct process *process;
    VECTOR(struct definition) definitions;
    struct stack_builder *stacks;
    uint32_t devices[MAX_ORDINALS];
    bool packages_described, has_stream;
};

static int64_t now_ns(const struct intake *intake)
{
    return monotonic_ns() + intake->targets->clock_offset_ns;
}

struct intake *intake_open(struct intake_targets *targets, const struct hello *hello)
{
    struct intake *intake = xcalloc(1, sizeof *intake);
    intake->targets = targets;
    intake->processes = &targets->processes;
    intake->catalog = targets->processes.trace->catalog;
    intake->stacks = stack_builder_new(intake->catalog, targets->symbols);
    intake->process = processes_connect(intake->processes, hello, now_ns(intake));
    return intake;
}

void intake_close(struct intake *intake)
{
    processes_disconnect(intake->processes, intake->process, now_ns(intake));
    for (size_t id = 0; id < intake->definitions.count; id++)
        free(intake->definitions.at[id].text);
    vector_free(&intake->definitions);
    stack_builder_free(intake->stacks);
    free(intake);
}

uint32_t intake_step_launches(const struct intake *intake)
{
    return intake->process->pace.step_launches;
}

static struct definition *find(const struct intake *intake, uint32_t id, enum message_type type)
{
    struct definition *definition =
        id < intake->definitions.count ? &intake->definitions.at[id] : NULL;
    return definition && definition->type == type ? definition : NULL;
}

static uint32_t hub_id(const struct intake *intake, uint32_t id, enum message_type type)
{
    const struct definition *definition = find(intake, id, type);
    return definition ? definition->id : 0;
}

bool intake_is_at_work(const struct intake *intake)
{
    return intake->has_stream &&
           catalog_process(intake->catalog, intake->process->id)->state == GPUTOP_PROCESS_TRACING;
}

uint32_t intake_kernel_id(const struct intake *intake, uint32_t name_key)
{
    for (uint32_t id = 1; id < intake->definitions.count; id++) {
        uint32_t op = hub_id(intake, id, MESSAGE_STRING);
        if (op && catalog_op(intake->catalog, op)->name == name_key)
            return id;
    }
    return 0;
}

const char *intake_text(const struct intake *intake, uint32_t id)
{
    const struct definition *definition = find(intake, id, MESSAGE_STRING);
    return definition ? definition->text : "";
}

static char *payload_text(struct cursor payload)
{
    return xasprintf("%.*s", (int)MIN(payload.left, MAX_NAME_BYTES),
                     payload.left ? (const char *)payload.at : "");
}

static void add_module(struct intake *intake, struct cursor *payload)
{
    struct wire_module place;
    cursor_read(payload, &place, sizeof place);
    char *path = payload_text(*payload);
    stack_builder_add_module(intake->stacks, &place, path);
    char *packages = strstr(path, "-packages/");
    if (packages && !intake->packages_described) {
        packages[strlen("-packages")] = 0;
        facts_describe_packages(intake->processes->trace, intake->targets->lookups, path);
        intake->packages_described = true;
    }
    free(path);
}

static void define_stack(struct intake *intake, struct cursor *payload,
                         struct definition *definition)
{
    struct wire_stack stack;
    cursor_read(payload, &stack, sizeof stack);
    definition->caller_thread = hub_id(intake, stack.caller_thread, MESSAGE_THREAD);
    definition->id = stack_builder_build(intake->stacks, &stack,
                                         hub_id(intake, stack.caller, MESSAGE_STACK), payload);
}

static uint32_t define_op(struct intake *intake, struct gputop_op op)
{
    const struct definition *name = find(intake, op.name, MESSAGE_STRING);
    /* A collector that has no room for more names leaves them out. */
    name_op(intake->catalog, &op, name ? name->text : "(other)");
    return catalog_intern(intake->catalog, GPUTOP_DEF_OP, &op);
}

static uint32_t define_thread(struct intake *intake, struct cursor *payload)
{
    struct wire_thread thread;
    cursor_read(payload, &thread, sizeof thread);
    struct gputop_lane lane = {
        .kind = GPUTOP_LANE_THREAD,
        .number = thread.tid,
        .name = catalog_string_n(intake->catalog, thread.name, sizeof thread.name)};
    return process_lane(intake->processes, intake->process, lane);
}

static void add_remark(struct intake *intake, enum message_type type, struct cursor payload)
{
    char *text = payload_text(payload), *value = strchr(text, '=');
    if (type == MESSAGE_NOTICE) {
        trace_add_notice(intake->processes->trace, text);
    } else if (value) {
        *value = 0;
        trace_set_fact(intake->processes->trace, text, value + 1);
    }
    free(text);
}

static bool define(struct intake *intake, struct message header, struct cursor payload)
{
    if (header.id != MAX(intake->definitions.count, 1) || header.id > MAX_COLLECTOR_DEFINITIONS)
        return false;
    struct definition definition = {.type = header.type};
    struct gputop_op op;
    struct wire_device device;
    switch (header.type) {
    case MESSAGE_STRING:
        definition.text = payload_text(payload);
        break;
    case MESSAGE_MODULE:
        add_module(intake, &payload);
        break;
    case MESSAGE_CODE:
        stack_builder_add_code(intake->stacks, &payload);
        break;
    case MESSAGE_STACK:
        define_stack(intake, &payload, &definition);
        break;
    case MESSAGE_OP:
        cursor_read(&payload, &op, sizeof op);
        definition.id = define_op(intake, op);
        break;
    case MESSAGE_DEVICE:
        if (cursor_read(&payload, &device, sizeof device) && device.ordinal < MAX_ORDINALS)
            intake->devices[device.ordinal] = devices_define(intake->targets->devices, &device);
        break;
    case MESSAGE_STREAM:
        cursor_read(&payload, &definition.stream, sizeof definition.stream);
        intake->has_stream = true;
        break;
    case MESSAGE_THREAD:
        definition.id = define_thread(intake, &payload);
        break;
    default:
        add_remark(intake, header.type, payload);
    }
    vector_reach(&intake->definitions, header.id);
    intake->definitions.at[header.id] = definition;
    return !payload.failed;
}

static uint32_t define_stream(struct intake *intake, const struct wire_stream *stream)
{
    uint32_t ordinal = stream->ordinal;
    struct gputop_lane lane = {.kind = GPUTOP_LANE_STREAM,
                               .device = ordinal < MAX_ORDINALS ? intake->devices[ordinal] : 0,
                               .number = stream->number};
    if (lane.device == 0)
        lane.device =
            devices_define(intake->targets->devices, &(struct wire_device){.ordinal = ordinal});
    return process_lane(intake->processes, intake->process, lane);
}

static inline uint32_t stream_lane(struct intake *intake, uint32_t id)
{
    struct definition *definition = find(intake, id, MESSAGE_STREAM);
    if (definition && definition->id == 0)
        definition->id = define_stream(intake, &definition->stream);
    return definition ? definition->id : 0;
}

/* Takes what a launch names out of its value. */
static void take_launched(struct intake *intake, struct gputop_event *event, struct call *launched)
{
    uint32_t name_id = event->value >> 32;
    struct definition *name = find(intake, name_id, MESSAGE_STRING);
    if (name && name->id == 0)
        name->id = define_op(intake, (struct gputop_op){.kind = GPUTOP_OP_KERNEL, .name = name_id});
    launched->lane = stream_lane(intake, (uint32_t)event->value);
    launched->op = name ? name->id : event->op;
    event->value = 0;
}

static bool to_trace_time(const struct intake *intake, int64_t *from_ns, int64_t *to_ns)
{
    int64_t offset = intake->targets->clock_offset_ns;
    bool valid =
        *from_ns > MAX(-offset, 0) && *from_ns <= *to_ns && *to_ns < END_OF_TIME - MAX(offset, 0);
    *from_ns = valid ? *from_ns + offset : 0;
    *to_ns = valid ? *to_ns + offset : 0;
    return valid;
}

static void link_work(struct intake *intake, struct gputop_event *work, bool timed)
{
    const struct call *launch =
        process_link_work(intake->process, work, catalog_op(intake->catalog, work->op));
    if (!timed)
        return;
    uint32_t launch_stack = launch ? launch->stack : 0;
    work->stack =
        work->stack ? stack_builder_graft(intake->stacks, launch_stack, work->stack) : launch_stack;
    if (launch && ranges_are_used(&intake->process->ranges))
        project_work(&intake->process->projections, launch, work);
}

static void link_call(struct intake *intake, struct gputop_event *event, uint32_t caller_thread,
                      bool is_open)
{
    struct call launched = {.caller_thread = caller_thread};
    uint32_t task = catalog_op(intake->catalog, event->op)->task;
    if (task == GPUTOP_TASK_LAUNCH || task == GPUTOP_TASK_GRAPH_LAUNCH)
        take_launched(intake, event, &launched);
    if (!is_open && task_launches_work(task) && ranges_are_used(&intake->process->ranges))
        ranges_note_launch(&intake->process->ranges, event->lane, event->start_ns);
    (is_open ? process_open_call : process_close_call)(
        intake->process, event, catalog_op(intake->catalog, event->op), &launched);
}

enum fate {
    FATE_RECORDED,
    FATE_NOTED,   /* a call in progress, or work that is counted as untimed */
    FATE_DROPPED, /* it lacks what it takes to show it */
};

/* Gives the event the hub's times and ids. */
static enum fate take_event(struct intake *intake, struct gputop_event *event, bool is_open)
{
    if (is_open)
        event->end_ns = event->start_ns;
    bool timed = to_trace_time(intake, &event->start_ns, &event->end_ns);
    event->op = hub_id(intake, event->op, MESSAGE_OP);
    bool on_host = catalog_op(intake->catalog, event->op)->kind == GPUTOP_OP_HOST_TASK;
    event->lane =
        on_host ? hub_id(intake, event->lane, MESSAGE_THREAD) : stream_lane(intake, event->lane);
    if (event->op == 0 || event->lane == 0 || (on_host ? !timed : is_open))
        return is_open ? FATE_NOTED : FATE_DROPPED;
    const struct definition *stack = find(intake, event->stack, MESSAGE_STACK);
    event->stack = stack ? stack->id : 0;
    if (on_host)
        link_call(intake, event, stack ? stack->caller_thread : 0, is_open);
    else
        link_work(intake, event, timed);
    return timed && !is_open ? FATE_RECORDED : FATE_NOTED;
}

static void count_dropped(struct intake *intake, uint64_t events)
{
    int64_t now = now_ns(intake);
    process_add_gap(
        intake->processes, intake->process,
        (struct gputop_gap){
            .from_ns = now, .to_ns = now, .events = events, .reason = GPUTOP_GAP_DROPPED});
}

static bool add_events(struct intake *intake, struct cursor payload, bool are_open)
{
    uint64_t dropped = 0;
    if (are_open)
        intake->process->open_calls.count = 0;
    struct gputop_event batch[BATCH_EVENTS];
    for (size_t count; (count = MIN(payload.left / sizeof *batch, BATCH_EVENTS)) > 0;) {
        size_t kept = 0;
        cursor_read(&payload, batch, count * sizeof *batch);
        for (size_t i = 0; i < count; i++) {
            enum fate fate = take_event(intake, &batch[i], are_open);
            if (kept < i)
                batch[kept] = batch[i];
            kept += fate == FATE_RECORDED;
            dropped += fate == FATE_DROPPED;
        }
        recorder_add_all(intake->processes->recorder, batch, kept);
    }
    if (dropped > 0)
        count_dropped(intake, dropped);
    process_account(intake->processes, intake->process, now_ns(intake));
    return payload.left == 0;
}

static bool add_annotation(struct intake *intake, struct cursor payload)
{
    struct wire_annotation annotation;
    char name[MAX_RANGE_NAME_BYTES + 1];
    if (!cursor_read(&payload, &annotation, sizeof annotation) || payload.left >= sizeof name ||
        annotation.kind > ANNOTATION_NAME_STREAM)
        return false;
    name[payload.left] = 0;
    cursor_read(&payload, name, payload.left);
    if (annotation.kind >= ANNOTATION_NAME_THREAD) {
        process_set_title(intake->processes, intake->process,
                          annotation.kind == ANNOTATION_NAME_THREAD ? GPUTOP_LANE_THREAD
                                                                    : GPUTOP_LANE_STREAM,
                          (uint32_t)annotation.number, name);
        return true;
    }
    const struct definition *domain = find(intake, annotation.domain, MESSAGE_STRING);
    annotation.domain = domain ? catalog_string(intake->catalog, domain->text) : 0;
    annotation.thread = hub_id(intake, annotation.thread, MESSAGE_THREAD);
    int64_t end_ns = annotation.time_ns;
    if (!to_trace_time(intake, &annotation.time_ns, &end_ns))
        return false;
    if (annotation.kind == ANNOTATION_CUT_OFF)
        ranges_cut_off(&intake->process->ranges, end_ns);
    else if (annotation.thread == 0 || !ranges_add(&intake->process->ranges, &annotation, name))
        count_dropped(intake, 1);
    intake->process->last_heard_ns = MAX(intake->process->last_heard_ns, end_ns);
    return true;
}

bool intake_handle(struct intake *intake, struct message header, struct cursor payload)
{
    uint32_t state;
    int64_t cost_ns;
    struct gputop_gap gap;
    switch (header.type) {
    case MESSAGE_EVENTS:
    case MESSAGE_OPEN_CALLS:
        return add_events(intake, payload, header.type == MESSAGE_OPEN_CALLS);
    case MESSAGE_ANNOTATION:
        return add_annotation(intake, payload);
    case MESSAGE_STATE:
        if (!cursor_read(&payload, &state, sizeof state) || state > GPUTOP_PROCESS_ENDED)
            return false;
        intake->process->said_goodbye = state == GPUTOP_PROCESS_ENDED;
        process_set_state(intake->processes, intake->process, state);
        return true;
    case MESSAGE_GAP:
        if (!cursor_read(&payload, &gap, sizeof gap) || gap.reason > GPUTOP_GAP_UNRECORDED ||
            !to_trace_time(intake, &gap.from_ns, &gap.to_ns))
            return false;
        gap.traced_ns = CLAMP(gap.traced_ns, 0, gap.to_ns - gap.from_ns);
        gap.work_until_ns = gap.work_again_ns = 0;
        process_add_gap(intake->processes, intake->process, gap);
        return true;
    case MESSAGE_IN_RANGE:
        return intake->process->has_been_in_range = true;
    case MESSAGE_COST:
        cursor_read(&payload, &cost_ns, sizeof cost_ns);
        intake->process->cost_ns += CLAMP(cost_ns, 0, MOST_COST_NS);
        return !payload.failed;
    default:
        return header.type >= MESSAGE_STRING && header.type <= MESSAGE_NOTICE &&
               define(intake, header, payload);
    }
}
