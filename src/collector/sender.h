/* sender.h: our one thread in the job. It gathers events, talks to the hub and changes state. */
#pragma once

#include <stdbool.h>

/* Connects and starts tracing before it returns, so that the job's first launch is seen. */
bool sender_start(void);
/* Sends the last events. Waits a few seconds at most, whatever the hub or CUPTI do. */
void sender_finish(void);
