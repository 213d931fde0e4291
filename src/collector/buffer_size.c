#include "collector/buffer_size.h"

#include "base/clock.h"
#include "base/numbers.h"

#define FEWEST_RECORDS 2
#define RECORDS_WHEN_SLOW 124
#define STRETCH_NS (25 * MILLISECOND)
#define MOST_BUFFERS_PER_SECOND 250
/* The buffer being filled nearly always has unfinished work in it, so it must fill soon. */
#define FEWEST_BUFFERS_PER_SECOND 25
/* So that a long prompt is remembered through its answer, but a model's loading is soon forgotten.
 */
#define MEMORY_PER_STRETCH_NS (10 * STRETCH_NS)
#define LONGEST_MEMORY_NS (10 * SECOND)
/* Small buffers cost a quiet job nothing, so it need not forget. */
#define REMEMBERED_RECORDS 8192

/* What the open stretch will hold, if it goes on as it began. */
static double records_in_stretch(const struct buffer_size *size)
{
    return (double)(size->records - size->stretch_from) * STRETCH_NS /
           (double)MAX(size->stretch_ns, 1);
}

static void remember(struct buffer_size *size, double records, int64_t stretches)
{
    unsigned power = 63 - (unsigned)__builtin_clzll((uint64_t)records | 1);
    struct stretch_class *class = &size->classes[MIN(power, STRETCH_CLASSES - 1)];
    class->records = records;
    class->earned_ns +=
        MIN(stretches, LONGEST_MEMORY_NS / MEMORY_PER_STRETCH_NS) * MEMORY_PER_STRETCH_NS;
    class->until_at = size->records + REMEMBERED_RECORDS;
}

void buffer_size_observe(struct buffer_size *size, int64_t duration_ns)
{
    size->records++;
    if ((size->stretch_ns += MIN(duration_ns, STRETCH_NS)) < STRETCH_NS)
        return;
    remember(size, records_in_stretch(size), 1);
    if (duration_ns >= 2 * STRETCH_NS)
        remember(size, 1, duration_ns / STRETCH_NS - 1);
    size->stretch_from = size->records;
    size->stretch_ns = 0;
}

/* The open stretch's, if none is remembered. */
static double recall_fewest(struct buffer_size *size, int64_t now_ns)
{
    double fewest = records_in_stretch(size);
    for (size_t i = STRETCH_CLASSES; i-- > 0;) {
        struct stretch_class *class = &size->classes[i];
        int64_t left_ns = MAX(class->until_ns - now_ns, 0) + class->earned_ns;
        class->until_ns = now_ns + MIN(left_ns, LONGEST_MEMORY_NS);
        class->earned_ns = 0;
        if (left_ns > 0 || size->records < class->until_at)
            fewest = class->records;
    }
    return fewest;
}

size_t buffer_size_choose(struct buffer_size *size, int64_t now_ns)
{
    if (size->records == size->chosen_at || now_ns <= size->chosen_ns)
        return 0;
    double latest_rate =
        (double)(size->records - size->chosen_at) * SECOND / (double)(now_ns - size->chosen_ns);
    double rate = size->records_per_second += (latest_rate - size->records_per_second) / 4;
    size->chosen_at = size->records;
    size->chosen_ns = now_ns;

    double records = recall_fewest(size, now_ns);
    records = CLAMP(records, rate / MOST_BUFFERS_PER_SECOND,
                    MAX(rate / FEWEST_BUFFERS_PER_SECOND, RECORDS_WHEN_SLOW));
    return (size_t)CLAMP(records, FEWEST_RECORDS, MOST_RECORDS_IN_BUFFER);
}
