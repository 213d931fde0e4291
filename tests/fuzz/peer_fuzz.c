/* What comes in at a hub's socket: a collector's messages, and readers' queries among them. */
#include <fcntl.h>

#include "fuzz.h"
#include "hub/inspector.h"
#include "ipc/framing.h"

/* A hub's parts last as long as its process. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return 1;
}

/* These replace the hub's threads. Only the tasks of the disk and of cubins are run, since the
 * others would read whatever files the input names. */
struct worker {
    bool runs_tasks;
};

struct worker *worker_new(const char *thread_name)
{
    static struct worker running = {true}, other;
    bool runs = strcmp(thread_name, "disk") == 0 || strcmp(thread_name, "cubins") == 0;
    return runs ? &running : &other;
}

void worker_submit(struct worker *worker, struct task *task)
{
    if (worker->runs_tasks)
        task->run(task);
    if (worker->runs_tasks && task->finish)
        task->finish(task);
    free(task);
}

void worker_collect(struct worker *worker)
{
    (void)worker;
}

size_t worker_backlog(const struct worker *worker)
{
    (void)worker;
    return 0;
}

static void ask(struct source *source, struct cursor payload)
{
    struct query query = {0};
    struct reply reply = {0};
    struct error err;
    cursor_read(&payload, &query, MIN(payload.left, sizeof query));
    assert_true(source_ask(source, &query, &reply, &err));
    reply_free(&reply);
}

static void list_pending(struct processes *processes)
{
    struct reply reply = {.catalog = catalog_new()};
    struct import import = {.to = reply.catalog, .from = processes->trace->catalog};
    processes_answer_pending(processes, &import, &reply);
    map_free(&import.done);
    reply_free(&reply);
}

/* A collector's answers count only once it has been given an order. */
static void order_inspection(struct inspector *inspector, struct intake *intake,
                             struct cursor payload)
{
    struct wire_request request = {0};
    struct wire_inspection order;
    cursor_read(&payload, &request, sizeof request);
    inspector_tick(inspector, monotonic_ns());
    inspector_ask(inspector, request);
    inspector_offer(inspector, intake, &order);
}

void fuzz_one(struct cursor input)
{
    static int nowhere;
    nowhere = nowhere ? nowhere : open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct trace *trace = trace_new(MIB / 8);
    struct source *source = source_from_trace(trace);
    struct recorder *recorder = recorder_new(
        trace, &(struct recorder_options){.path = "nowhere", .fd = nowhere}, worker_new("disk"));
    struct intake_targets targets = {.processes = {.trace = trace, .recorder = recorder},
                                     .devices = devices_new(trace, recorder, 0),
                                     .symbols = symbols_new(trace->catalog, worker_new("")),
                                     .lookups = worker_new("")};
    struct intake *intake = intake_open(&targets, &(struct hello){.pid = 7, .name = "job"});
    static const struct inspection_plan plan = {.counters = "sm__throughput"};
    struct inspector *inspector = inspector_new(&plan, &targets.processes);
    struct message header;
    for (struct cursor payload; message_take(&input, &header, &payload) == FRAMING_WHOLE;) {
        if (header.type == MESSAGE_QUERY)
            ask(source, payload);
        else if (header.type == MESSAGE_INSPECT)
            order_inspection(inspector, intake, payload);
        else if (header.type >= MESSAGE_STALLS && header.type <= MESSAGE_INSPECTED
                     ? !inspector_handle(inspector, intake, header, payload)
                     : !intake_handle(intake, header, payload))
            break;
    }
    inspector_forget(inspector, intake);
    list_pending(&targets.processes);
    intake_close(intake);
    processes_retire(&targets.processes, monotonic_ns(), true);
    usage_publish(&trace->usage, trace->catalog, END_OF_TIME);
    recorder_flush(recorder);
    recorder_close(recorder, &(struct bytes){0});
    read_everything(source);
    source_free(source);
}

static uint32_t define(struct bytes *out, enum message_type type, const void *payload, size_t size)
{
    static uint32_t last_id;
    size_t start = out->count;
    message_append(out, type, payload, size);
    return ((struct message *)(void *)(out->at + start))->id = ++last_id;
}

static uint32_t define_text(struct bytes *out, enum message_type type, const char *text)
{
    return define(out, type, text, strlen(text));
}

static uint32_t define_stack(struct bytes *out)
{
    struct {
        struct wire_module place;
        char path[24];
    } module = {{.start = 0x1000, .end = 0x9000}, "/site-packages/lib.so"};
    struct {
        struct wire_code code;
        char rest[12];
    } code = {{.identity = 5, .minor = 12, .first_line = 3, .name_size = 4, .file_size = 4},
              "stepa.py\xd8\x01\x02"};
    struct {
        struct wire_stack header;
        uint64_t addresses[2];
        struct wire_python_frame python;
        uint16_t place;
    } stack = {{.native_count = 2, .python_count = 1}, {0x2000, 0x3000}, {.code = 5}, 1};
    define(out, MESSAGE_MODULE, &module, sizeof module);
    define(out, MESSAGE_CODE, &code, sizeof code);
    return define(out, MESSAGE_STACK, &stack, sizeof stack);
}

static void annotate(struct bytes *out, enum annotation_kind kind, uint32_t thread, int64_t time_ns)
{
    struct {
        struct wire_annotation annotation;
        char name[8];
    } message = {{time_ns, kind == ANNOTATION_START || kind == ANNOTATION_END, kind, thread, 0, 0},
                 "step 12"};
    message_append(out, MESSAGE_ANNOTATION, &message, sizeof message);
}

static void inspect(struct bytes *out, uint32_t name)
{
    struct wire_stall stall = {.cubin = 9, .function = name, .reason = name, .samples = 4};
    struct {
        struct wire_cubin piece;
        char bytes[8];
    } cubin = {{.id = 9, .size = 8}, "\177ELF"};
    struct {
        struct wire_metric read;
        char name[16];
    } metric = {{.value = 50, .launches = 3}, "sm__throughput"};
    for (uint32_t kind = INSPECT_STALLS; kind <= INSPECT_COUNTERS; kind++) {
        struct wire_request request = {.kind = kind};
        message_append(out, MESSAGE_INSPECT, &request, sizeof request);
        message_append(out, MESSAGE_STALLS, &stall, sizeof stall);
        message_append(out, MESSAGE_CUBIN, &cubin, sizeof cubin);
        message_append(out, MESSAGE_METRIC, &metric, sizeof metric);
        message_append(out, MESSAGE_INSPECTED, &(struct wire_inspected){0},
                       sizeof(struct wire_inspected));
    }
}

void fuzz_write_seeds(void)
{
    struct bytes out = {0};
    define(&out, MESSAGE_DEVICE, &(struct wire_device){.name = "GPU"}, sizeof(struct wire_device));
    define_text(&out, MESSAGE_FACT, "CUDA=13.0");
    define_text(&out, MESSAGE_NOTICE, "A notice.");
    uint32_t stream = define(&out, MESSAGE_STREAM, &(struct wire_stream){0, 7}, 8),
             thread = define(&out, MESSAGE_THREAD, &(struct wire_thread){7, "main"}, 20),
             name = define_text(&out, MESSAGE_STRING, "_Z4gemmILi128EfEvPKT0_PS0_i"),
             stack = define_stack(&out);
    struct gputop_op call = {.kind = GPUTOP_OP_HOST_TASK, .name = name, .task = GPUTOP_TASK_LAUNCH},
                     work = {.kind = GPUTOP_OP_KERNEL, .name = name};
    uint32_t launch = define(&out, MESSAGE_OP, &call, sizeof call),
             kernel = define(&out, MESSAGE_OP, &work, sizeof work);
    for (enum annotation_kind kind = 0; kind <= ANNOTATION_NAME_STREAM; kind++) {
        int64_t time_ns = SECOND + kind * MILLISECOND;
        struct gputop_event events[] = {
            {time_ns + 1, time_ns + 9, launch_value(stream, name), thread, launch, stack, kind},
            {time_ns + 20, time_ns + 900, 0, stream, kernel, kind % 2 * stack, kind}};
        annotate(&out, kind, thread, time_ns);
        message_append(&out, MESSAGE_OPEN_CALLS, events, kind % 4 ? 0 : sizeof *events);
        message_append(&out, MESSAGE_EVENTS, events, sizeof events);
    }
    struct gputop_gap gap = {SECOND, 2 * SECOND, .reason = GPUTOP_GAP_NOT_TRACED};
    message_append(&out, MESSAGE_GAP, &gap, sizeof gap);
    message_append(&out, MESSAGE_COST, &(int64_t){5}, sizeof(int64_t));
    message_append(&out, MESSAGE_STATE, &(uint32_t){GPUTOP_PROCESS_TRACING}, sizeof(uint32_t));
    inspect(&out, name);
    for (uint32_t kind = 0; kind <= QUERY_STEP; kind++) {
        struct query query = {SECOND,
                              2 * SECOND,
                              .kind = kind,
                              .op_kind = GPUTOP_OP_KERNEL,
                              .width = 4,
                              .lane_count = 2,
                              .lanes = {1, STREAMS_OF(0, 0)}};
        message_append(&out, MESSAGE_QUERY, &query,
                       kind == QUERY_FIND ? sizeof query : offsetof(struct query, lanes[2]));
    }
    add_seed(&out);
}
