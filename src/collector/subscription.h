/* subscription.h: CUPTI's one subscription to callbacks.
 *
 * Some profilers keep it for life, though they have finished. So theirs goes through a relay, and
 * we can borrow it: each side gets just the callbacks that it has enabled. */
#pragma once

#include "collector/libraries.h"

/* Ours, while we have the turn. */
CUptiResult subscription_open(CUpti_CallbackFunc callback);
CUptiResult subscription_enable(bool is_on, CUpti_CallbackDomain domain, CUpti_CallbackId id);
void subscription_close(void);

/* What the job's profiler has done, while we do not have the turn. It must subscribe with this: */
void CUPTIAPI subscription_relay(void *userdata, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *payload);
void subscription_note_guest(CUpti_SubscriberHandle handle, CUpti_CallbackFunc callback);
#define EVERY_CALLBACK UINT32_MAX /* as a domain or an id */
void subscription_note_enabled(CUpti_SubscriberHandle handle, bool is_on, uint32_t domain,
                               uint32_t id);
/* Returns whether it was that one's. NULL stands for any. */
bool subscription_note_end(CUpti_SubscriberHandle handle);
/* Whether it follows the job's calls, and so is at work. */
bool subscription_is_in_use(void);
