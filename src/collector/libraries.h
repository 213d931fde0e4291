/* libraries.h: the job's own CUPTI and driver, opened at run time. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(GetVersion)                                                                                  \
    X(GetResultString)                                                                             \
    X(GetTimestamp)                                                                                \
    X(GetCallbackName)                                                                             \
    X(GetDeviceId)                                                                                 \
    X(GetGraphNodeId)                                                                              \
    X(GetStreamIdEx)                                                                               \
    X(Subscribe)                                                                                   \
    X(Unsubscribe)                                                                                 \
    X(EnableCallback)                                                                              \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivitySetAttribute)                                                                        \
    X(ActivityEnable)                                                                              \
    X(ActivityDisable)                                                                             \
    X(ActivityFlushAll)                                                                            \
    X(ActivityGetNextRecord)                                                                       \
    X(ActivityGetNumDroppedRecords)

/* cupti.Subscribe is cuptiSubscribe, and so on, once libraries_open has succeeded. */
extern struct cupti_functions {
#define DECLARE(name) __typeof__(cupti##name) *(name);
    CUPTI_FUNCTIONS(DECLARE)
#undef DECLARE
    uint32_t version;
} cupti;

/* On failure, these leave a notice with the remedy. The first makes no call to CUPTI. */
bool libraries_load(void);
bool libraries_open(void);
/* Another of its functions, or NULL. */
void *cupti_find(const char *name);
/* If not, it goes on recording them, and the job goes on paying for that. */
bool cupti_can_stop_kernels(void);
void cupti_never_stop_kernels(void);
const char *cupti_describe(CUptiResult result);

/* The calling thread's, or NULL. Not for use in a callback. */
CUcontext current_context(void);
/* Makes it current, and waits until its GPU work is done. */
bool wait_for_context(CUcontext context);
/* The definition of a stream on the device with this CUDA ordinal. */
uint32_t define_stream(uint32_t ordinal, uint32_t number);
/* For a device that matters though it may have no stream. */
void note_device(uint32_t ordinal);
/* Defines the devices of those two. For the sender alone: a callback may not call CUDA. */
void define_new_devices(void);
