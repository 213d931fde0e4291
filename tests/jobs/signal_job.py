"""A job that prints the number of each signal it gets, and ends with status 7 after the last."""

import signal
import sys

LAST = signal.SIGRTMAX - 1

watched = {LAST, *map(int, sys.argv[1:])}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while (number := signal.sigwaitinfo(watched).si_signo) != LAST:
    print("got", number, flush=True)
sys.exit(7)
