#include "hub/pace.h"

struct count {
    const struct catalog *catalog;
    int64_t from_ns;
    uint64_t kernels, kernel_ns;
    struct map *launches; /* optional; by correlation id, which a graph's kernels share */
};

static void count_kernel(const struct gputop_event *event, void *context)
{
    struct count *count = context;
    if (event->start_ns < count->from_ns ||
        catalog_op(count->catalog, event->op)->kind != GPUTOP_OP_KERNEL)
        return;
    count->kernels++;
    count->kernel_ns += (uint64_t)(event->end_ns - event->start_ns);
    if (count->launches)
        *map_slot(count->launches, event->correlation) = 1;
}

static struct count count_kernels(const struct trace *trace, uint32_t process, int64_t from_ns,
                                  int64_t to_ns, struct map *launches)
{
    const struct store *store = &trace->store;
    struct count count = {.catalog = trace->catalog, .from_ns = from_ns, .launches = launches};
    for (uint32_t id = 0; id < store->lanes.count; id++)
        if (lane_is_selected(trace->catalog, id, STREAMS_OF(process, 0)))
            lane_visit(&store->lanes.at[id], id, from_ns, to_ns, count_kernel, &count);
    return count;
}

struct pace pace_measure(const struct trace *trace, uint32_t process, int64_t burst_began_ns,
                         const struct step_span *step)
{
    struct map launches = {0};
    int64_t to_ns = step->to_ns, span_ns = MAX(to_ns - step->from_ns, 1);
    struct count count = count_kernels(trace, process, step->from_ns, to_ns, &launches);
    struct pace pace = {.step_launches = (uint32_t)launches.count};
    map_free(&launches);

    /* The step may be a layer, say, with none of the pauses between rounds of them. So the rate is
     * that of many, but only from the burst's later half, since the first may hold a warm-up. */
    uint64_t most = count_kernels(trace, process, burst_began_ns, to_ns, NULL).kernels / 2;
    while (span_ns <= (to_ns - burst_began_ns) / 2) {
        struct count wider = count_kernels(trace, process, to_ns - 2 * span_ns, to_ns, NULL);
        if (wider.kernels > most)
            break;
        count = wider;
        span_ns *= 2;
    }
    pace.kernels_per_ns = (double)count.kernels / (double)span_ns;
    pace.kernel_share = (double)count.kernel_ns / (double)span_ns;
    return pace;
}

void pace_estimate(const struct pace *pace, struct gputop_gap *gap)
{
    double untraced_ns = (double)(gap->to_ns - gap->from_ns - gap->traced_ns);
    gap->estimated_kernels = (uint64_t)MIN(pace->kernels_per_ns * untraced_ns + 0.5, 0x1p62);
    gap->estimated_kernel_ns = (uint64_t)MIN(pace->kernel_share * untraced_ns, 0x1p62);
}
