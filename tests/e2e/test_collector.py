"""The collector as a library, and against a stand-in hub that gives it orders."""

import contextlib
import re
import select
import subprocess
import time
from collections.abc import Iterator

import pytest
from support import wire
from support.paths import COLLECTOR, CUDA_JOB, PHASES
from support.phased import tell
from support.sandbox import Sandbox
from support.waiting import read_line
from support.wire import StandInHub, State, Type

GAP_NOT_TRACED = 3


@pytest.fixture
def hub(sandbox: Sandbox) -> Iterator[StandInHub]:
    """Jobs in the sandbox look for it, but it is not listening yet."""
    sandbox.env |= {
        "CUDA_INJECTION64_PATH": str(COLLECTOR),
        "GPUTOP_RUNTIME_DIR": str(sandbox.tmp),
        "GPUTOP_JOB": "abcdef",
    }
    stand_in = StandInHub(sandbox.tmp / "abcdef" / "socket")
    with stand_in.listener:
        yield stand_in


def start_job(sandbox: Sandbox) -> subprocess.Popen[str]:
    return sandbox.start([CUDA_JOB, "on-demand"], stdin=subprocess.PIPE)


def launch(job: subprocess.Popen[str], kernels: int) -> None:
    print(kernels, file=job.stdin, flush=True)
    assert read_line(job.stdout) == "done"


def finish(job: subprocess.Popen[str]) -> None:
    _, stderr = job.communicate(timeout=60)
    assert (job.returncode, stderr) == (0, "")


def test_links_libc_alone(sandbox: Sandbox) -> None:
    needed = re.findall(r"NEEDED.*\[(.+)\]", sandbox.output_of(["readelf", "-d", COLLECTOR]))
    # Before 2.34, glibc came in several files.
    allowed = re.compile(r"ld-linux|lib(dl|pthread|asan|ubsan)\.")
    assert [name for name in needed if not allowed.match(name)] == ["libc.so.6"]


def test_exports_its_entry_point_alone(sandbox: Sandbox) -> None:
    symbols = sandbox.output_of(["nm", "-D", "--defined-only", COLLECTOR]).splitlines()
    assert [line.split()[-1] for line in symbols] == [
        "InitializeInjection",
        "InitializeInjectionNvtx2",
        "InitializeInjectionNvtxExtension",
        "gputop_start_late",
    ]


def test_goes_dormant_and_traces_again_on_order(sandbox: Sandbox, hub: StandInHub) -> None:
    hub.listen()
    sandbox.env["RANK"] = "5"
    job = start_job(sandbox)
    with hub.accept() as link:
        launch(job, 10)
        link.wait_for_kernels(10)
        version, role, _, pid, rank, _ = link.hello
        assert (version, role, pid, rank) == (wire.VERSION, wire.COLLECTOR, job.pid, 5)
        link.order(State.DORMANT)
        launch(job, 200)
        link.order(State.TRACING)
        launch(job, 30)
        finish(job)
        link.wait_for_state(State.ENDED)
    assert link.states == [State.TRACING, State.DORMANT, State.TRACING, State.ENDED]
    assert len(set(link.kernel_correlations)) == len(link.kernel_correlations) == 40
    assert link.gap_reasons == {GAP_NOT_TRACED}


def start_job_with_full_queue(sandbox: Sandbox, words: str) -> subprocess.Popen[str]:
    """Like the real CUPTI, the double does not survive being stopped under a call that waits."""
    sandbox.env["FAKE_QUEUE_MS"] = "1"
    job = sandbox.start([PHASES], stdin=subprocess.PIPE)
    print(words, file=job.stdin, flush=True)
    return job


FULL_QUEUES = {
    "short kernels": "slow*100000*5000000",
    "long kernels": "slow*100000*150000000",
    "shared by threads": "crowd=1 fast*1000000000*20000",
    "one for each thread": " ".join(f"filler={4001 + 317 * i}" for i in range(8)),
}


@pytest.mark.parametrize("work", FULL_QUEUES.values(), ids=FULL_QUEUES)
def test_stops_between_calls_of_a_job_whose_queue_is_full(
    sandbox: Sandbox, hub: StandInHub, work: str
) -> None:
    hub.listen()
    job = start_job_with_full_queue(sandbox, work)
    with hub.accept() as link:
        for _ in range(3):
            link.wait_for_kernels(len(link.kernel_correlations) + 2)
            link.order(State.DORMANT)
            time.sleep(0.2)
            link.order(State.TRACING)
        assert job.poll() is None


def test_hub_may_go_while_the_queue_is_full(sandbox: Sandbox, hub: StandInHub) -> None:
    hub.listen()
    job = start_job_with_full_queue(sandbox, "slow*400*5000000")
    with hub.accept() as link:
        link.wait_for_kernels(1)
        hub.listener.close()
    finish(job)


def test_call_that_outlasts_a_profilers_visit_is_not_forgotten(
    sandbox: Sandbox, hub: StandInHub
) -> None:
    hub.listen()
    visit = tell("linked", "register on off flush")
    job = start_job_with_full_queue(sandbox, f"long*1*4000000000 crowd=1 ~100 {visit} crowd=0")
    with hub.accept() as link:
        link.wait_for_state(State.YIELDED)
        link.wait_for_state(State.TRACING)
        link.order(State.DORMANT)
        finish(job)


def test_sends_its_definitions_again_after_a_hang_up(sandbox: Sandbox, hub: StandInHub) -> None:
    hub.listen()
    job = start_job(sandbox)
    with hub.accept() as first:
        launch(job, 10)
        first.wait_for_kernels(10)
    with hub.accept() as second:
        second.wait_for_state(State.TRACING)
        launch(job, 20)
        finish(job)
        second.wait_for_state(State.ENDED)
    assert second.hello == first.hello
    assert (Type.STRING, b"_Z4tickv") in first.definitions
    assert second.definitions[: len(first.definitions)] == first.definitions
    assert len(second.kernel_correlations) == 20


def test_is_dormant_until_a_hub_appears(sandbox: Sandbox, hub: StandInHub) -> None:
    job = start_job(sandbox)
    launch(job, 200)
    hub.listen()
    with hub.accept() as link:
        link.wait_for_state(State.TRACING)
        launch(job, 10)
        finish(job)
        link.wait_for_state(State.ENDED)
    assert len(link.kernel_correlations) == 10
    assert link.gap_reasons == {GAP_NOT_TRACED}


def test_yields_to_another_profiler(sandbox: Sandbox, hub: StandInHub) -> None:
    sandbox.env["FAKE_FAIL"] = "cuptiSubscribe:39"
    hub.listen()
    job = start_job(sandbox)
    with hub.accept() as link:
        launch(job, 10)
        finish(job)
        link.wait_for_state(State.ENDED)
    assert link.states == [State.YIELDED, State.ENDED]
    assert not link.kernel_correlations


def test_stays_away_once_refused(sandbox: Sandbox, hub: StandInHub) -> None:
    hub.listen()
    job = start_job(sandbox)
    with hub.accept() as link:
        link.send(Type.REFUSAL, b"why")
        # It leaves the reason unread, so its hanging up may come as a reset.
        with contextlib.suppress(ConnectionResetError):
            while link.receive():
                continue
    launch(job, 10)
    finish(job)
    assert not select.select([hub.listener], [], [], 0)[0]


def test_launch_from_a_known_place_makes_no_system_call(sandbox: Sandbox) -> None:
    recorded = sandbox.record(CUDA_JOB, "confined")
    if "seccomp is not available" in recorded.stderr:
        pytest.skip("this machine cannot forbid system calls")
    assert recorded.status == 0, recorded.stderr
    assert sandbox.report(recorded.path)["totals"]["kernels"] == 100
