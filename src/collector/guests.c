#include "collector/guests.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "collector/buffers.h"
#include "collector/dictionary.h"
#include "collector/gpu_clock.h"
#include "collector/redirect.h"
#include "collector/subscription.h"
#include "collector/turns.h"

#define KINDS 128 /* those beyond are counted with the last */
/* Before 13.1 update 1, a restart after cuptiFinalize can crash on graphs, or mislabel them. */
#define FIRST_CUPTI_THAT_RESTARTS 130101

#define WATCHED(X)                                                                                 \
    X(Subscribe)                                                                                   \
    X(Subscribe_v2)                                                                                \
    X(Unsubscribe)                                                                                 \
    X(EnableCallback)                                                                              \
    X(EnableDomain)                                                                                \
    X(EnableAllDomains)                                                                            \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityRegisterTimestampCallback)                                                           \
    X(ActivitySetAttribute)                                                                        \
    X(ActivityEnable)                                                                              \
    X(ActivityEnableAndDump)                                                                       \
    X(ActivityEnableContext)                                                                       \
    X(ActivityEnableDriverApi)                                                                     \
    X(ActivityEnableRuntimeApi)                                                                    \
    X(ActivityDisable)                                                                             \
    X(ActivityDisableContext)                                                                      \
    X(ActivityFlushAll)                                                                            \
    X(Finalize)                                                                                    \
    X(ProfilerInitialize)                                                                          \
    X(PCSamplingEnable)

#define DECLARE(name) void *(name);
static struct {
    WATCHED(DECLARE)
} first;

static struct {
    atomic_bool kinds[KINDS];
    _Atomic int kinds_in_contexts[KINDS];
    _Atomic int buffers, other_subscribers;
    _Atomic CUpti_BuffersCallbackRequestFunc on_request;
    _Atomic CUpti_BuffersCallbackCompleteFunc on_complete;
    atomic_bool has_finalised, is_displaced; /* the second by our buffers */
    const char *_Atomic lasting_cause;
} guest;

/* Used in on_NAME, which has the signature of cuptiNAME. The books are kept before the call ends.
 */
#define FORWARD(name, ...)                                                                         \
    (turns_begin_guest_call(), ((__typeof__(on_##name) *)first.name)(__VA_ARGS__))

static CUptiResult finish(CUptiResult result)
{
    turns_end_guest_call();
    return result;
}

static size_t kind_index(CUpti_ActivityKind kind)
{
    return MIN((size_t)kind, KINDS - 1);
}

static void note_wish_for_ranges(void)
{
    dictionary_printf(MESSAGE_NOTICE,
                      "The job's own profiler wants NVTX ranges, and may lack those "
                      "that go to gputop. Use --no-nvtx to leave them to it.");
}

static CUptiResult on_Subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                void *userdata)
{
    CUptiResult result = FORWARD(Subscribe, handle, callback ? subscription_relay : NULL, userdata);
    if (result == CUPTI_SUCCESS && callback)
        subscription_note_guest(*handle, callback);
    else
        guest.other_subscribers += result == CUPTI_SUCCESS;
    return finish(result);
}

/* All that such a subscriber does goes by its handle, so it is at work until it unsubscribes. */
static CUptiResult on_Subscribe_v2(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback,
                                   void *userdata, void *options)
{
    CUptiResult result = FORWARD(Subscribe_v2, handle, callback, userdata, options);
    guest.other_subscribers += result == CUPTI_SUCCESS;
    return finish(result);
}

static CUptiResult on_Unsubscribe(CUpti_SubscriberHandle handle)
{
    CUptiResult result = FORWARD(Unsubscribe, handle);
    if (result == CUPTI_SUCCESS && !subscription_note_end(handle) && guest.other_subscribers > 0)
        guest.other_subscribers--;
    return finish(result);
}

static CUptiResult note_callbacks(CUptiResult result, CUpti_SubscriberHandle handle, bool is_on,
                                  uint32_t domain, uint32_t id)
{
    if (result == CUPTI_SUCCESS)
        subscription_note_enabled(handle, is_on, domain, id);
    if (is_on && domain == CUPTI_CB_DOMAIN_NVTX)
        note_wish_for_ranges();
    return finish(result);
}

static CUptiResult on_EnableCallback(uint32_t is_on, CUpti_SubscriberHandle handle,
                                     CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return note_callbacks(FORWARD(EnableCallback, is_on, handle, domain, id), handle, is_on, domain,
                          id);
}

static CUptiResult on_EnableDomain(uint32_t is_on, CUpti_SubscriberHandle handle,
                                   CUpti_CallbackDomain domain)
{
    return note_callbacks(FORWARD(EnableDomain, is_on, handle, domain), handle, is_on, domain,
                          EVERY_CALLBACK);
}

static CUptiResult on_EnableAllDomains(uint32_t is_on, CUpti_SubscriberHandle handle)
{
    return note_callbacks(FORWARD(EnableAllDomains, is_on, handle), handle, is_on, EVERY_CALLBACK,
                          EVERY_CALLBACK);
}

static void CUPTIAPI relay_request(uint8_t **records, size_t *size, size_t *max_records)
{
    guest.on_request(records, size, max_records);
    guest.buffers += *records != NULL;
}

static void CUPTIAPI relay_complete(CUcontext context, uint32_t stream, uint8_t *records,
                                    size_t size, size_t valid_size)
{
    if (buffers_accept(records, valid_size))
        return;
    guest.on_complete(context, stream, records, size, valid_size);
    guest.buffers -= records != NULL && guest.buffers > 0;
}

/* Where CUPTI has gone on recording since we left, our buffer must not get the guest's records. */
static bool end_displacement(void)
{
    bool was_displaced = atomic_exchange(&guest.is_displaced, false);
    if (was_displaced && !cupti_can_stop_kernels())
        cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    return was_displaced;
}

/* Not before the guest records again: it may have finished for good, or been unloaded. */
static void begin_recording(void)
{
    turns_begin_guest_call();
    if (guest.on_request && end_displacement())
        cupti.ActivityRegisterCallbacks(relay_request, relay_complete);
}

#define RECORD(name, ...) (begin_recording(), ((__typeof__(on_##name) *)first.name)(__VA_ARGS__))

static CUptiResult on_ActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                                CUpti_BuffersCallbackCompleteFunc on_complete)
{
    if (!on_request || !on_complete)
        return finish(FORWARD(ActivityRegisterCallbacks, on_request, on_complete));
    turns_begin_guest_call();
    end_displacement();
    guest.on_complete = on_complete;
    guest.on_request = on_request;
    __typeof__(on_ActivityRegisterCallbacks) *original = first.ActivityRegisterCallbacks;
    return finish(original(relay_request, relay_complete));
}

/* CUPTI will go on calling it for our records, so its library has to stay. */
static CUptiResult on_ActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc read_clock)
{
    Dl_info owner;
    CUptiResult result = FORWARD(ActivityRegisterTimestampCallback, read_clock);
    if (result == CUPTI_SUCCESS && read_clock) {
        if (dladdr(read_clock, &owner) && !dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD))
            dlerror();
        gpu_clock_note_custom(read_clock);
    }
    return finish(result);
}

static CUptiResult on_ActivitySetAttribute(CUpti_ActivityAttribute name, size_t *size, void *value)
{
    return finish(FORWARD(ActivitySetAttribute, name, size, value));
}

static CUptiResult note_kind(CUptiResult result, CUpti_ActivityKind kind, bool is_on)
{
    if (result == CUPTI_SUCCESS)
        guest.kinds[kind_index(kind)] = is_on;
    if (is_on && kind == CUPTI_ACTIVITY_KIND_MARKER)
        note_wish_for_ranges();
    return finish(result);
}

static CUptiResult on_ActivityEnable(CUpti_ActivityKind kind)
{
    return note_kind(RECORD(ActivityEnable, kind), kind, true);
}

static CUptiResult on_ActivityEnableAndDump(CUpti_ActivityKind kind)
{
    return note_kind(RECORD(ActivityEnableAndDump, kind), kind, true);
}

static CUptiResult on_ActivityDisable(CUpti_ActivityKind kind)
{
    return note_kind(FORWARD(ActivityDisable, kind), kind, false);
}

static CUptiResult on_ActivityEnableDriverApi(CUpti_CallbackId id, uint8_t is_on)
{
    CUptiResult result = RECORD(ActivityEnableDriverApi, id, is_on);
    return is_on ? note_kind(result, CUPTI_ACTIVITY_KIND_DRIVER, true) : finish(result);
}

static CUptiResult on_ActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t is_on)
{
    CUptiResult result = RECORD(ActivityEnableRuntimeApi, id, is_on);
    return is_on ? note_kind(result, CUPTI_ACTIVITY_KIND_RUNTIME, true) : finish(result);
}

static CUptiResult on_ActivityEnableContext(CUcontext context, CUpti_ActivityKind kind)
{
    CUptiResult result = RECORD(ActivityEnableContext, context, kind);
    guest.kinds_in_contexts[kind_index(kind)] += result == CUPTI_SUCCESS;
    return finish(result);
}

static CUptiResult on_ActivityDisableContext(CUcontext context, CUpti_ActivityKind kind)
{
    CUptiResult result = FORWARD(ActivityDisableContext, context, kind);
    _Atomic int *contexts = &guest.kinds_in_contexts[kind_index(kind)];
    *contexts -= result == CUPTI_SUCCESS && *contexts > 0;
    return finish(result);
}

static CUptiResult on_ActivityFlushAll(uint32_t flags)
{
    return finish(FORWARD(ActivityFlushAll, flags));
}

static CUptiResult on_Finalize(void)
{
    CUptiResult result = FORWARD(Finalize);
    guest.has_finalised = true;
    if (result != CUPTI_SUCCESS)
        return finish(result);
    subscription_note_end(NULL);
    for (size_t kind = 0; kind < KINDS; kind++) {
        guest.kinds[kind] = false;
        guest.kinds_in_contexts[kind] = 0;
    }
    guest.buffers = guest.other_subscribers = 0;
    guest.on_request = NULL;
    guest.is_displaced = false;
    return finish(result);
}

static CUptiResult on_ProfilerInitialize(void *options)
{
    guest.lasting_cause = "it reads hardware counters";
    return finish(FORWARD(ProfilerInitialize, options));
}

static CUptiResult on_PCSamplingEnable(void *options)
{
    guest.lasting_cause = "it samples instructions";
    return finish(FORWARD(PCSamplingEnable, options));
}

#define REDIRECT(name) {"cupti" #name, on_##name, &first.name},
static const struct redirection watched[] = {WATCHED(REDIRECT)};

void guests_check_redirection(bool is_whole)
{
    if (!is_whole)
        dictionary_printf(MESSAGE_NOTICE,
                          "This system does not let gputop hand CUPTI over, so a profiler inside "
                          "the job may get no GPU events. Use --dormant for such a run.");
}

void guests_watch(void *library)
{
    guests_check_redirection(redirect_exports(library, watched, COUNT_OF(watched)));
}

void guests_note_lasting_cause(const char *cause)
{
    guest.lasting_cause = cause;
}

void *guests_original(void *function)
{
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        if (function == watched[i].replacement)
            return *watched[i].original;
    return function;
}

bool guests_record(CUpti_ActivityKind kind)
{
    return guest.kinds[kind_index(kind)] || guest.kinds_in_contexts[kind_index(kind)] > 0;
}

bool guests_are_at_work(void)
{
    for (unsigned kind = 0; kind < KINDS; kind++)
        if (guests_record((CUpti_ActivityKind)kind))
            return true;
    return guest.buffers > 0 || guest.other_subscribers > 0 || subscription_is_in_use();
}

const char *guests_lasting_cause(void)
{
    if (guest.has_finalised && cupti.version < FIRST_CUPTI_THAT_RESTARTS)
        return "it shut CUPTI down, and only 13.1 update 1 and later restart safely";
    return guest.lasting_cause;
}

void guests_note_displaced(void)
{
    guest.is_displaced = true;
}
