/* floor.h: the least that any tool can ask of CUPTI: GPU records, which it throws away. It can also
 * take a callback on each launch and do nothing in it, and ask for records as often as a live view
 * must. Loaded by worker.py after CUPTI, or by the driver. */
#pragma once

/* 0 on success. */
int floor_start(int with_callbacks, int with_flushes);
/* Returns how many bytes of records there were. */
long floor_stop(void);
int InitializeInjection(void);
