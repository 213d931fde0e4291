#include "collector/subscription.h"

#include <stdatomic.h>

/* Those beyond are counted with the last. */
#define DOMAINS 16
#define IDS 1024

enum {
    FOR_GUEST = 1,
    FOR_US = 2,
    /* It stays after we disable a callback, since a call may be in progress. */
    NOT_FOR_GUEST = 4,
};

static _Atomic uint8_t uses[DOMAINS][IDS];
static _Atomic CUpti_SubscriberHandle guest;
static _Atomic CUpti_CallbackFunc guest_callback, own_callback;
static CUpti_SubscriberHandle own;
static bool is_borrowed;

static _Atomic uint8_t *use_of(uint32_t domain, uint32_t id)
{
    return &uses[domain < DOMAINS ? domain : DOMAINS - 1][id < IDS ? id : IDS - 1];
}

CUptiResult subscription_open(CUpti_CallbackFunc callback)
{
    own_callback = callback;
    is_borrowed = (own = guest) != NULL;
    return is_borrowed ? CUPTI_SUCCESS : cupti.Subscribe(&own, callback, NULL);
}

CUptiResult subscription_enable(bool is_on, CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    _Atomic uint8_t *use = use_of(domain, id);
    bool is_shared = is_borrowed && *use & FOR_GUEST;
    if (is_borrowed && is_on)
        *use |= is_shared ? FOR_US : FOR_US | NOT_FOR_GUEST;
    else if (is_borrowed)
        *use &= ~FOR_US;
    return is_shared ? CUPTI_SUCCESS : cupti.EnableCallback(is_on, own, domain, id);
}

void subscription_close(void)
{
    if (!is_borrowed)
        cupti.Unsubscribe(own);
    for (uint32_t domain = 0; is_borrowed && domain < DOMAINS; domain++)
        for (uint32_t id = 0; id < IDS; id++)
            if (uses[domain][id] & FOR_US)
                subscription_enable(false, domain, id);
}

void CUPTIAPI subscription_relay(void *userdata, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *payload)
{
    uint8_t use = *use_of(domain, id);
    if (use & FOR_US)
        own_callback(NULL, domain, id, payload);
    if (!(use & NOT_FOR_GUEST))
        guest_callback(userdata, domain, id, payload);
}

void subscription_note_guest(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback)
{
    guest_callback = callback;
    guest = handle;
    for (uint32_t i = 0; i < DOMAINS * IDS; i++)
        uses[i / IDS][i % IDS] = 0;
}

void subscription_note_enabled(CUpti_SubscriberHandle handle, bool is_on, uint32_t domain,
                               uint32_t id)
{
    uint32_t domains = domain == EVERY_CALLBACK ? DOMAINS : 1, ids = id == EVERY_CALLBACK ? IDS : 1;
    for (uint32_t i = 0; handle == guest && i < domains * ids; i++) {
        _Atomic uint8_t *use = use_of(domains > 1 ? i / ids : domain, ids > 1 ? i % ids : id);
        *use = is_on ? (*use | FOR_GUEST) & ~NOT_FOR_GUEST : *use & ~FOR_GUEST;
    }
}

bool subscription_note_end(CUpti_SubscriberHandle handle)
{
    bool is_known = !handle || handle == guest;
    if (is_known)
        guest = NULL;
    return is_known;
}

bool subscription_is_in_use(void)
{
    for (uint32_t id = 0; guest && id < IDS; id++)
        if ((uses[CUPTI_CB_DOMAIN_DRIVER_API][id] | uses[CUPTI_CB_DOMAIN_RUNTIME_API][id]) &
            FOR_GUEST)
            return true;
    return false;
}
