#include "collector/pc_sampling.h"

#include <cupti_pcsampling.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arrays.h"
#include "base/clock.h"
#include "collector/cubins.h"
#include "collector/dictionary.h"
#include "collector/pool.h"

#define FIRST_CUPTI_THAT_SAMPLES 26 /* 12.8; earlier ones cannot beside tracing */
#define PCS 2048
#define MOST_REASONS 64
#define MOST_ROUNDS 256 /* of fetching what is ready */
#define FETCH_NS (200 * MILLISECOND)
#define LAUNCH_PATIENCE_NS (10 * SECOND)
#define STOP_ATTEMPTS 5
/* CUPTI's own choice is 512 MiB, of the job's GPU. */
#define HARDWARE_BUFFER_BYTES (64 * MIB)

/* CUpti_PCSamplingPCData, which was shorter before 12.4. */
struct sampled_pc {
    size_t size;
    uint64_t cubinCrc, pcOffset;
    uint32_t functionIndex, pad;
    char *functionName;
    size_t stallReasonCount;
    CUpti_PCSamplingStallReason *stallReason;
    uint32_t correlationId;
};

struct batch {
    CUpti_PCSamplingData data;
    struct sampled_pc pcs[PCS];
    CUpti_PCSamplingStallReason counts[PCS][MOST_REASONS];
};

#define FUNCTIONS(X)                                                                               \
    X(Enable)                                                                                      \
    X(Disable)                                                                                     \
    X(Start)                                                                                       \
    X(Stop)                                                                                        \
    X(GetData)                                                                                     \
    X(GetNumStallReasons)                                                                          \
    X(GetStallReasons)                                                                             \
    X(SetConfigurationAttribute)
static struct {
#define DECLARE(name) __typeof__(cuptiPCSampling##name) *(name);
    FUNCTIONS(DECLARE)
} sampling;

#define CALL(name, ...)                                                                            \
    sampling.name(&(CUpti_PCSampling##name##Params){CUpti_PCSampling##name##ParamsSize, NULL,      \
                                                    run->context, __VA_ARGS__})

static struct run {
    CUcontext context;
    struct outcome *outcome;
    uint32_t interval_log2;
    bool is_enabled, is_started;
    size_t reason_count;
    uint32_t reasons[MOST_REASONS], reason_names[MOST_REASONS];
    uint64_t dropped;
    struct sampled_cubins cubins;
    struct batch fetched, last; /* CUPTI fills the second as it is disabled */
    size_t stall_count;
    struct wire_stall stalls[1 << 18]; /* of which only the pages that are used cost anything */
} * run;

static bool bind_functions(void)
{
    bool is_whole = cupti.version >= FIRST_CUPTI_THAT_SAMPLES;
#define BIND(name) is_whole &= (sampling.name = cupti_find("cuptiPCSampling" #name)) != NULL;
    FUNCTIONS(BIND)
    return is_whole;
}

static void prepare_batch(struct batch *batch)
{
    batch->data = (CUpti_PCSamplingData){
        .size = sizeof batch->data, .collectNumPcs = PCS, .pPcData = (void *)batch->pcs};
    for (size_t i = 0; i < PCS; i++)
        batch->pcs[i] =
            (struct sampled_pc){.size = sizeof *batch->pcs, .stallReason = batch->counts[i]};
}

/* Each reason comes twice: for all samples, and for those of cycles in which nothing was issued. */
static CUptiResult choose_reasons(void)
{
    static char texts[2 * MOST_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    char *names[COUNT_OF(texts)];
    uint32_t indexes[COUNT_OF(texts)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        names[i] = texts[i];
    CUptiResult result = CALL(GetNumStallReasons, &count);
    count = MIN(count, COUNT_OF(texts));
    if (result != CUPTI_SUCCESS ||
        (result = CALL(GetStallReasons, count, indexes, names)) != CUPTI_SUCCESS)
        return result;
    for (size_t i = 0; i < count && run->reason_count < MOST_REASONS; i++) {
        if (strstr(names[i], "_stalled_") && !strstr(names[i], "_not_issued")) {
            run->reasons[run->reason_count] = indexes[i];
            run->reason_names[run->reason_count++] = dictionary_string(names[i]);
        }
    }
    return CUPTI_SUCCESS;
}

static CUptiResult configure(void)
{
#define SETTING(type, ...)                                                                         \
    {                                                                                              \
        .attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, .attributeData = {      \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
    CUpti_PCSamplingConfigurationInfo settings[] = {
        SETTING(SAMPLING_PERIOD, .samplingPeriodData = {run->interval_log2}),
        SETTING(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&run->last.data}),
        SETTING(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = {HARDWARE_BUFFER_BYTES}),
        SETTING(STALL_REASON, .stallReasonData = {run->reason_count, run->reasons}),
        SETTING(COLLECTION_MODE,
                .collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}),
        SETTING(ENABLE_START_STOP_CONTROL, .enableStartStopControlData = {1})};
    return sampling.SetConfigurationAttribute(&(CUpti_PCSamplingConfigurationInfoParams){
        CUpti_PCSamplingConfigurationInfoParamsSize, NULL, run->context, COUNT_OF(settings),
        settings});
}

static void start(void)
{
    struct outcome *outcome = run->outcome;
    if (!outcome_check(outcome, CALL(Enable, )))
        return;
    run->is_started = outcome_check(outcome, choose_reasons()) &&
                      outcome_check(outcome, configure()) && outcome_check(outcome, CALL(Start, ));
    run->is_enabled = run->is_started || CALL(Disable, ) != CUPTI_SUCCESS;
}

static void take_pc(const struct sampled_pc *pc)
{
    struct sampled_cubins *cubins = &run->cubins;
    if (index_of(cubins->ids, cubins->count, pc->cubinCrc) == cubins->count &&
        cubins->count < MAX_SAMPLED_CUBINS)
        cubins->ids[cubins->count++] = pc->cubinCrc;
    /* The name is left to CUPTI, which shares it with activity records. */
    struct wire_stall stall = {.cubin = pc->cubinCrc,
                               .function = dictionary_string(pc->functionName),
                               .offset = (uint32_t)pc->pcOffset};
    for (size_t i = 0; i < MIN(pc->stallReasonCount, MOST_REASONS); i++) {
        stall.reason = 0;
        stall.samples = pc->stallReason[i].samples;
        for (size_t r = 0; r < run->reason_count; r++)
            if (run->reasons[r] == pc->stallReason[i].pcSamplingStallReasonIndex)
                stall.reason = run->reason_names[r];
        if (!stall.reason || !stall.samples)
            continue;
        if (run->stall_count < COUNT_OF(run->stalls))
            run->stalls[run->stall_count++] = stall;
        else
            run->dropped += stall.samples;
    }
}

static void take_batch(struct batch *batch)
{
    for (size_t i = 0; i < MIN(batch->data.totalNumPcs, PCS); i++)
        take_pc(&batch->pcs[i]);
    run->dropped += batch->data.droppedSamples;
    batch->data.totalNumPcs = batch->data.droppedSamples = 0;
}

static void fetch(void)
{
    for (int round = 0; round < MOST_ROUNDS; round++) {
        CUptiResult result = CALL(GetData, &run->fetched.data);
        run->dropped += result == CUPTI_ERROR_OUT_OF_MEMORY;
        if (result != CUPTI_SUCCESS)
            return;
        bool was_empty = run->fetched.data.totalNumPcs == 0;
        take_batch(&run->fetched);
        if (was_empty && run->fetched.data.remainingNumPcs == 0)
            return;
    }
}

static void stop(void)
{
    CALL(Stop, );
    fetch();
    run->is_enabled = CALL(Disable, ) != CUPTI_SUCCESS;
    if (!run->is_enabled)
        take_batch(&run->last);
}

static void send_stalls(int64_t deadline_ns)
{
    enum {
        IN_MESSAGE = 2 * MIB / sizeof(struct wire_stall)
    };
    for (size_t count; (count = MIN(run->stall_count, IN_MESSAGE)) > 0; run->stall_count -= count)
        if (!answer_offer(MESSAGE_STALLS, run->stalls + run->stall_count - count,
                          count * sizeof *run->stalls, deadline_ns))
            return;
}

static void sample_for(int64_t duration_ns)
{
    int64_t end_ns = monotonic_ns() + duration_ns;
    size_t cubins_tried = 0;
    for (int64_t due_ns = monotonic_ns() + FETCH_NS;
         monotonic_ns() < end_ns && !holding_is_cancelled(); sleep_ns(5 * MILLISECOND)) {
        if (monotonic_ns() < due_ns)
            continue;
        fetch();
        send_stalls(monotonic_ns() + FETCH_NS);
        /* Now, since the process may not live to the end. */
        if (run->cubins.count > cubins_tried && cubins_send(&run->cubins, true))
            cubins_tried = run->cubins.count;
        due_ns = monotonic_ns() + FETCH_NS;
    }
    enum hold_result result = HOLD_NOT_IDLE;
    for (int attempt = 0; result == HOLD_NOT_IDLE && attempt < STOP_ATTEMPTS; attempt++)
        result = holding_run(run->context, stop);
    if (run->is_enabled)
        outcome_fail(
            run->outcome, true,
            "PC sampling could not be switched off, and stays on while its context lasts.");
    if (run->dropped)
        outcome_fail(run->outcome, false,
                     "Some PC samples were dropped; use a longer --pc-interval.");
    send_stalls(INT64_MAX);
    cubins_send(&run->cubins, false);
}

void pc_sampling_run(const struct wire_inspection *order, struct outcome *outcome)
{
    if (run) {
        outcome_fail(outcome, true, "an earlier sampling in this process could not be ended.");
        return;
    }
    if (!bind_functions()) {
        outcome_fail(outcome, true,
                     "that takes CUPTI 12.8 or later. Use a newer build of the job.");
        return;
    }
    if (!(run = reserve_memory(sizeof *run))) {
        outcome_fail(outcome, true, "the process is out of memory.");
        return;
    }
    run->outcome = outcome;
    run->interval_log2 = order->interval_log2;
    prepare_batch(&run->fetched);
    prepare_batch(&run->last);
    if (!(run->context = holding_await_context(LAUNCH_PATIENCE_NS)))
        outcome_fail(outcome, false, "the process launched nothing meanwhile.");
    else if (outcome_check_hold(outcome, holding_run(run->context, start)) && run->is_started)
        sample_for(order->duration_ms * MILLISECOND);
    /* Otherwise CUPTI may yet write to it. */
    if (!run->is_enabled) {
        munmap(run, sizeof *run);
        run = NULL;
    }
}
