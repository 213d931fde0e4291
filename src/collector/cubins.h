/* cubins.h: where the driver keeps the job's GPU code. None of it is copied until it is asked for.
 */
#pragma once

#include "collector/libraries.h"

#define MAX_SAMPLED_CUBINS 1024

/* From callbacks. */
void cubins_note(const CUpti_ModuleResourceData *module);
void cubins_forget(const CUpti_ModuleResourceData *module);
/* Whenever an unloading may have gone unseen. */
void cubins_forget_all(void);

/* Those in which samples have fallen. */
struct sampled_cubins {
    uint64_t ids[MAX_SAMPLED_CUBINS];
    bool is_sent[MAX_SAMPLED_CUBINS];
    size_t count;
};

/* For the inspecting thread: sends the hub those that it lacks. While CUPTI is sampling, it gives
 * way to a stalled hub and to a cancellation, and returns false if that cut one short. */
bool cubins_send(struct sampled_cubins *cubins, bool is_sampling);
