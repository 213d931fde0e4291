/* pace.h: how fast a process was going at the end of a burst. It tells where the burst's last step
 * ends, and what the rest that follows is likely to miss. */
#pragma once

#include "trace/trace.h"

/* Zeroed is unknown. */
struct pace {
    uint32_t step_launches;
    double kernels_per_ns, kernel_share;
};

struct pace pace_measure(const struct trace *trace, uint32_t process, int64_t burst_began_ns,
                         const struct step_span *step);
/* Sets the gap's estimates. */
void pace_estimate(const struct pace *pace, struct gputop_gap *gap);
