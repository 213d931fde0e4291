#include "collector/buffer_size.h"

#include "base/clock.h"
#include "base/numbers.h"

#define FEWEST_RECORDS 2
#define RECORDS_WHEN_SLOW 124
#define WORK_PER_BUFFER_NS (25 * MILLISECOND)
#define MOST_BUFFERS_PER_SECOND 100
/* The buffer being filled nearly always has unfinished work in it, so it must fill soon. */
#define FEWEST_BUFFERS_PER_SECOND 25
/* An era ends at either. Short kernels add up to so little work that, by that alone, a job would
 * pay for the loading of its model long after. */
#define ERA_RECORDS 8192
#define ERA_WORK_NS (400 * MILLISECOND)

static void count(struct work_count *counted, int64_t duration_ns)
{
    counted->records++;
    counted->work_ns += duration_ns;
}

static double records_for_a_buffer(struct work_count counted)
{
    return (double)counted.records * WORK_PER_BUFFER_NS / (double)MAX(counted.work_ns, 1);
}

/* Of two that may be unknown. */
static double fewer(double records, double others)
{
    return records == 0 || (others != 0 && others < records) ? others : records;
}

void buffer_size_observe(struct buffer_size *size, int64_t duration_ns)
{
    size->new_records++;
    count(&size->stretch, MIN(duration_ns, WORK_PER_BUFFER_NS));
    count(&size->era, MIN(duration_ns, WORK_PER_BUFFER_NS));
    if (size->stretch.work_ns >= WORK_PER_BUFFER_NS) {
        size->fewest = fewer(size->fewest, records_for_a_buffer(size->stretch));
        size->stretch = (struct work_count){0};
    }
    if (size->era.records >= ERA_RECORDS || size->era.work_ns >= ERA_WORK_NS) {
        size->fewest_before = size->fewest;
        size->fewest = 0;
        size->era = (struct work_count){0};
    }
}

size_t buffer_size_choose(struct buffer_size *size, int64_t now_ns)
{
    if (size->new_records == 0 || now_ns <= size->chosen_ns)
        return 0;
    double latest_rate = (double)size->new_records * SECOND / (double)(now_ns - size->chosen_ns);
    double rate = size->records_per_second += (latest_rate - size->records_per_second) / 4;
    size->new_records = 0;
    size->chosen_ns = now_ns;

    double records = fewer(size->fewest, size->fewest_before);
    if (records == 0)
        records = records_for_a_buffer(size->stretch);
    records = CLAMP(records, rate / MOST_BUFFERS_PER_SECOND,
                    MAX(rate / FEWEST_BUFFERS_PER_SECOND, RECORDS_WHEN_SLOW));
    return (size_t)CLAMP(records, FEWEST_RECORDS, MOST_RECORDS_IN_BUFFER);
}
