/* inspection.h: carries out the hub's orders to look inside kernels, on a thread that lasts as
 * long. All of this is for the sender. */
#pragma once

#include <stdbool.h>

/* Starts what has been ordered, and passes results on. */
void inspection_follow(bool is_tracing);
/* CUPTI's callbacks must go on meanwhile. */
bool inspection_is_running(void);
/* Has PC sampling end soon, if that is what runs. */
void inspection_stop_sampling(void);
/* Cuts it short, and waits a little for it to end. */
void inspection_end(bool exits);
