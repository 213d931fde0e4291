/* callbacks.h: host tasks, timed and given a stack on the job's own threads. */
#pragma once

#include "collector/libraries.h"
#include "gputop/records.h"

/* It follows no host tasks yet. */
CUptiResult callbacks_subscribe(void);
CUptiResult callbacks_follow_calls(bool follows);
void callbacks_unsubscribe(void);
/* Makes every callback return at once, without a call to CUPTI. */
void callbacks_mute(void);
/* Those that will be seen to return. */
size_t callbacks_read_open_calls(struct gputop_event *calls, size_t capacity);
/* Whether one of those is more than a wait. */
bool callbacks_may_be_queueing_work(void);
/* The time that new stacks have taken since the last call. */
int64_t callbacks_take_slow_ns(void);
/* True once CUPTI has said that it shut itself down. */
bool callbacks_saw_fatal_error(void);
/* False if it is not known, as when nothing is traced. Accepts the default streams. */
bool callbacks_stream_number(CUstream stream, uint32_t *number);
