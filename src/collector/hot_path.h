/* hot_path.h: keeping the code that runs at every launch short, and in one piece.
 *
 * Between two launches the job pushes that code out of the processor's caches and predictors, so
 * each call and each further line of it costs a miss. The collector is linked with LTO for this. */
#pragma once

/* Takes in all that it calls, from any file, but for what is marked below. */
#define HOT_PATH __attribute__((hot, flatten))
/* Not at most launches. Ways that lead to it are moved aside too. */
#define RARE __attribute__((noinline, cold))
/* At every launch of some jobs or threads only. */
#define APART __attribute__((noinline))
