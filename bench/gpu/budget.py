"""Whether `--budget 0.5` holds on eager GPT-2 decoding.

Half a percent is far below what two runs can tell apart, so the cost is put together from what can
be measured: the time that tracing was on, and how much slower each token was from a little before
each burst to a little after it, which takes in the switching. Exits 1 if the
interval of that product reaches above the budget.
"""

import argparse
import itertools
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from estimates import Estimate, estimate_mean
from support import gpu
from support.paths import GPUTOP
from support.sandbox import Sandbox
from support.usage import verdict

JOB = Path(__file__).with_name("budget_job.py")
# Starting comes before a burst, and waiting for its work and stopping after it.
MARGIN_NS = 300_000_000
FEWEST_BURSTS = 5
Span = tuple[int, int]


def excess_ns(tokens: list[Span], burst: Span) -> float:
    """Against the tokens in the seconds on both sides, since a host's speed drifts."""
    start_ns, end_ns = burst[0] - MARGIN_NS, burst[1] + MARGIN_NS
    inside = [end - start for start, end in tokens if start_ns <= start < end_ns]
    around = [
        end - start
        for start, end in tokens
        if start_ns - 2e9 <= start < start_ns or end_ns <= start < end_ns + 2e9
    ]
    return sum(inside) - len(inside) * statistics.mean(around)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=0.5)
    parser.add_argument("--seconds", type=float, default=400)
    options = parser.parse_args()
    if reason := gpu.why_no_gpu():
        sys.exit(f"This benchmark needs a GPU: {reason}.")
    with Sandbox(doubles=False) as sandbox:
        record = [str(GPUTOP), "record", "--budget", str(options.budget), "-o", "job.gputop", "--"]
        done = sandbox.run(
            [*record, sys.executable, JOB, str(options.seconds)], timeout_s=options.seconds + 120
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        gaps = sandbox.convert(sandbox.work / "job.gputop").spans("gap")
    rests = [gap for gap in gaps if gap.name == "not traced"]
    tokens = list(itertools.pairwise(map(int, done.stdout.split())))
    bursts = [(one.end_ns, other.start_ns) for one, other in itertools.pairwise(rests)]
    excesses_ns = [excess_ns(tokens, burst) for burst in bursts]
    for rest, burst, excess in zip(rests, bursts, excesses_ns, strict=False):
        print(
            f"a rest of {(rest.end_ns - rest.start_ns) / 1e9:.1f} s, "
            f"then a burst of {(burst[1] - burst[0]) / 1e6:.0f} ms "
            f"that cost {excess / 1e6:.0f} ms"
        )
    if len(bursts) < FEWEST_BURSTS:
        sys.exit(f"There were only {len(bursts)} bursts after a rest; give it more --seconds.")
    traced_ns = statistics.mean(end - start for start, end in bursts)
    share = traced_ns * len(bursts) / (bursts[-1][1] - rests[0].start_ns)
    cost = estimate_mean([excess / traced_ns for excess in excesses_ns])
    percent = Estimate(*(100 * share * bound for bound in cost))
    print(
        f"{len(bursts)} bursts of {traced_ns / 1e6:.0f} ms: {share:.2%} traced, at a cost of {cost}"
    )
    met = verdict(f"{percent} percent, of {options.budget}", percent.high <= options.budget)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
