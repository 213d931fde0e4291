/* A library that calls back through an inlined function. The build names its entry point. */
#ifndef ENTRY
#define ENTRY first
#define FRAME_BYTES 256
#endif

void ENTRY(void (*callback)(void));

static inline __attribute__((always_inline)) void inlined_helper(void (*callback)(void))
{
    callback(); /* the inlined call */
}

void ENTRY(void (*callback)(void))
{
    volatile char locals[FRAME_BYTES];
    locals[0] = 0;
    inlined_helper(callback); /* the call of the helper */
    locals[1] = locals[0];
}
