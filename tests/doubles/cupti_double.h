/* cupti_double.h: what the CUPTI double's files share. */
#ifndef GPUTOP_DOUBLES_CUPTI_DOUBLE_H
#define GPUTOP_DOUBLES_CUPTI_DOUBLE_H

#include "driver.h"

/* Records: cupti_records.c. The size is 0 for a kind that the double does not produce. */
size_t fake_record_size(CUpti_ActivityKind kind);
void fake_record_write(uint8_t *record, const struct fake_work *work);
/* Readies records for delivery: those unfinished at now_ns lose their times. Not thread-safe. */
void fake_records_finish(uint8_t *records, size_t size, uint64_t now_ns);

/* Profiling: cupti_profiling.c. */
void fake_profiling_note(const struct fake_work *work);

/* Buffers: cupti_buffers.c. */
bool fake_buffers_take(CUpti_ActivityKind kind);
bool fake_buffers_take_any(void);
void fake_buffers_add(const struct fake_work *work);
void fake_buffers_flush_finished(void);
/* Forgets its client, and the buffers that it still holds. */
void fake_buffers_reset(void);
/* After a fatal error nothing is recorded or delivered, and activity calls fail. */
void fake_buffers_shut_down(void);

#endif
