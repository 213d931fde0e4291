"""A CUDA C++ program whose work is known exactly."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pytest
from support import gpu
from support.chrome import GPU_CATEGORIES, ChromeTrace
from support.sandbox import Sandbox

# Each variant's nvcc flags, arguments, and number of default streams among its two threads.
VARIANTS = {
    "legacy-stream": ([], [], 1),
    "per-thread-stream": (["--default-stream", "per-thread"], [], 2),
    "device-reset": ([], ["reset"], 1),
}
# CUPTI maps GPU times onto the host's clock, and only approximately.
CLOCK_TOLERANCE_NS = 500_000


@dataclass(frozen=True)
class Run:
    expected: dict[str, Any]
    default_streams: int
    report: dict[str, Any]
    trace: ChromeTrace


@pytest.fixture(scope="module", params=VARIANTS)
def run(request: pytest.FixtureRequest, nvcc: None) -> Iterator[Run]:
    flags, arguments, default_streams = VARIANTS[request.param]
    print(f"\nknown work, {request.param}:")
    with Sandbox(doubles=False) as sandbox:
        program = gpu.compile_program("known_work", sandbox.root / "known_work", *flags)
        recorded = sandbox.record(program, *arguments)
        print(recorded.stderr)
        gpu.keep_files(sandbox.work, f"known-work-{request.param}")
        assert recorded.status == 0
        report, trace = sandbox.report(recorded.path), sandbox.convert(recorded.path)
        yield Run(recorded.expected(), default_streams, report, trace)


def test_counts_are_exact(run: Run) -> None:
    kernels = {kernel["name"]: kernel["count"] for kernel in run.expected["kernels"]}
    copies = sum(run.expected["copies"].values())
    totals = {
        "kernels": sum(kernels.values()),
        "memcpys": copies,
        "memcpy_bytes": copies * run.expected["copy_bytes"],
        "memsets": run.expected["memsets"],
        "dropped": 0,
        "untimed": 0,
    }
    print(f"\nexpected {totals}\nreported {run.report['totals']}")
    assert {kernel["name"]: kernel["count"] for kernel in run.report["kernels"]} == kernels
    assert {key: run.report["totals"][key] for key in totals} == totals
    assert Counter(copy.name for copy in run.trace.spans("gpu_memcpy")) == run.expected["copies"]


def test_every_duration_is_within_two_percent(run: Run) -> None:
    reported = {kernel["name"]: kernel for kernel in run.report["kernels"]}
    worst = 0.0
    for kernel in run.expected["kernels"]:
        low, high = (
            reported[kernel["name"]][key] / kernel["spin_ns"] - 1 for key in ("min_ns", "max_ns")
        )
        print(f"\n{kernel['name']}: {low:+.2%} to {high:+.2%}", end="")
        worst = max(worst, abs(low), abs(high))
    assert worst <= 0.02


def test_kernels_have_their_streams_and_shapes(run: Run) -> None:
    kernels = run.trace.spans("kernel")

    def streams(*lengths_us: int) -> int:
        names = {f"void spin<{length}u>()" for length in lengths_us}
        return len({kernel.args["stream"] for kernel in kernels if kernel.name in names})

    assert (streams(1000), streams(2000), streams(5000)) == (1, 1, 1)
    assert streams(1000, 2000, 5000) == 3
    assert streams(3000) == run.default_streams
    assert {(*kernel.args["grid"], *kernel.args["block"]) for kernel in kernels} == {
        (2, 3, 1, 32, 1, 1)
    }


def test_graph_nodes_appear_one_by_one(run: Run) -> None:
    replays: dict[int, list[str]] = {}
    for node in run.trace.spans(*GPU_CATEGORIES):
        if node.args.get("in graph"):
            replays.setdefault(node.args["correlation"], []).append(node.category)
    nodes = ["gpu_memset", "kernel", "gpu_memcpy", "kernel"]
    assert list(replays.values()) == [nodes] * run.expected["replays"]


def test_all_work_is_tied_to_its_call(run: Run) -> None:
    calls = {call.args.get("correlation"): call for call in run.trace.spans("cuda_driver")}
    call_names = {"kernel": "LaunchKernel", "gpu_memcpy": "Memcpy", "gpu_memset": "Memset"}
    assert run.report["totals"]["unlinked"] == 0
    delays_ns = []
    for work in run.trace.spans(*GPU_CATEGORIES):
        call = calls[work.args["correlation"]]
        assert (
            "GraphLaunch" if work.args.get("in graph") else call_names[work.category]
        ) in call.name
        delays_ns.append(work.start_ns - call.start_ns)
    print(
        f"\n{len(delays_ns)} GPU events tied; the soonest began {min(delays_ns)} ns after its call"
    )
    assert min(delays_ns) > -CLOCK_TOLERANCE_NS
