#include "keeper/witness.h"

#include "base/clock.h"

/* A sender that walks a list of processes reaches gputop and the keeper within this. */
#define SAME_SIGNAL_NS (150 * MILLISECOND)

bool witness_saw(struct witness *witness, int signal)
{
    bool asked = witness->seen_ns[signal] == END_OF_TIME;
    witness->seen_ns[signal] = END_OF_TIME;
    witness->due_ns[signal] = 0;
    return !asked;
}

void witness_caught_up(struct witness *witness, int signal, int64_t now_ns)
{
    if (signal > 0 && signal < NSIG)
        witness->seen_ns[signal] = now_ns;
}

void witness_heard_of(struct witness *witness, int signal, int64_t now_ns)
{
    if (signal <= 0 || signal >= NSIG || witness->due_ns[signal] != 0)
        return;
    if (witness->seen_ns[signal] == 0 || now_ns - witness->seen_ns[signal] > SAME_SIGNAL_NS)
        witness->due_ns[signal] = now_ns + SAME_SIGNAL_NS;
}

static int next_signal(const struct witness *witness)
{
    int next = 0;
    for (int signal = 1; signal < NSIG; signal++)
        if (witness->due_ns[signal] && (!next || witness->due_ns[signal] < witness->due_ns[next]))
            next = signal;
    return next;
}

int witness_take_due(struct witness *witness, int64_t now_ns)
{
    int signal = next_signal(witness);
    if (witness->due_ns[signal] > now_ns)
        return 0;
    witness->due_ns[signal] = 0;
    return signal;
}

int64_t witness_next_due(const struct witness *witness)
{
    int signal = next_signal(witness);
    return signal ? witness->due_ns[signal] : END_OF_TIME;
}
