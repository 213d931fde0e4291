"""A profiler inside the job gets what it would without gputop, which then takes CUPTI back."""

import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from support.paths import BUILD, CUDA_JOB, DOUBLES, GPUTOP, PHASES
from support.phased import PhasedJob, tell
from support.running import RunningJob
from support.sandbox import Sandbox
from support.waiting import wait_until

YIELDED = "not traced: another profiler had CUPTI"
RESTARTING_CUPTI = "130101"


@dataclass(frozen=True)
class Habits:
    library: str
    once: str
    start: str
    stop: str

    def profile(self, words: str) -> str:
        ending = tell(self.library, f"{self.stop} print")
        return f"{tell(self.library, self.start)} {words} sync {ending}"


OLDER_KINETO = Habits("linked", "subscribe streams", "clock register on", "off flush")
KINETO = Habits("linked", "", "clock register on", "off flush")
XLA = Habits("loading", "", "subscribe follow register on", "unsubscribe off flush finalize")
HABITS = {
    "older Kineto": OLDER_KINETO,
    "Kineto": KINETO,
    "XLA": XLA,
    "newer XLA": Habits("loading", "", "subscribe2 follow register on", "off flush unsubscribe"),
    "Proton": Habits(
        "proton", "", "subscribe on register follow", "off unsubscribe flush finalize"
    ),
    "registers once": Habits("loading", "register", "on", "off flush"),
}


def run_bare(sandbox: Sandbox, lines: list[str], *before_cuda: str) -> list[str]:
    done = sandbox.run([PHASES, *before_cuda], "\n".join(lines) + "\n")
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if line != "done"]


def gap_names(job: PhasedJob) -> set[str]:
    return {span.name for span in job.trace().spans("gap")}


@pytest.mark.parametrize("loaded", ["before CUDA", "after CUDA"])
@pytest.mark.parametrize("habits", HABITS.values(), ids=HABITS)
def test_both_get_their_own_work(sandbox: Sandbox, habits: Habits, loaded: str) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = RESTARTING_CUPTI
    early = [f"@{habits.library}"] if loaded == "before CUDA" else []
    lines = [
        f"before*20*3000000 {tell(habits.library, habits.once)} {habits.profile('theirs*30')}",
        "between*7*2000000 streams=1 sync",
        habits.profile("theirs*39 streams=1"),
        "after*9*1000000 sync",
    ]
    job = PhasedJob(sandbox, before_cuda=early)
    printed = []
    for line in lines:
        job.wait_until_traced()
        printed += job.do(line)
    assert printed == run_bare(sandbox, lines, *early)
    assert [line.split()[1] for line in printed] == ["30", "40"]
    assert job.finish_whole() == {"before": 20, "between": 7, "streamed": 1, "after": 9}
    assert gap_names(job) == {YIELDED}

    trace = job.trace()
    calls = [span for span in trace.spans("cuda_driver") if span.name == "cuLaunchKernel"]
    last_kernel = trace.spans("kernel")[-1]
    assert 0 < last_kernel.start_ns - calls[-9].start_ns < 1e9
    assert last_kernel.end_ns - last_kernel.start_ns == pytest.approx(1e6, rel=0.01)


def test_paused_profiler_keeps_its_buffer(sandbox: Sandbox) -> None:
    line = f"{tell('linked', 'register on')} a*5 @linked:off ~900 b*5 "
    line += f"@linked:on c*6 sync {tell('linked', 'off flush print')}"
    job = PhasedJob(sandbox)
    assert job.do(line) == run_bare(sandbox, [line])
    assert job.finish_whole() == {}


@pytest.mark.parametrize("options", ["--dormant", "--capture-range hot"])
def test_tracing_that_is_asked_for_meanwhile_waits(sandbox: Sandbox, options: str) -> None:
    job = PhasedJob(sandbox, *options.split(), before_cuda=["@linked"])
    job.do(f"{tell('linked', KINETO.start)} theirs*10 +hot theirs*10 -")
    snapshot = sandbox.start([GPUTOP, "snapshot", "--next", "1h"])
    wait_until(lambda: YIELDED in gap_names(job), "gputop to find CUPTI taken")
    (line,) = job.do(f"theirs*10 sync {tell('linked', 'off flush print')}")
    assert line.startswith("profiled 30 kernels, 0 untimed")
    job.wait_until_traced()
    assert job.finish_whole() == {}
    assert "; the job ended after" in snapshot.communicate(timeout=60)[1]


def test_range_that_another_profiler_holds_up_is_not_awaited(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, "--capture-range", "hot", before_cuda=["@linked"])
    terminal = sandbox.terminal([GPUTOP, "attach"])
    terminal.wait_for("awaiting range")
    job.do(f"{tell('linked', KINETO.start)} +hot theirs*10")
    terminal.wait_for("live in range")


def test_profiler_that_loads_cupti_before_tracing_starts_is_seen(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = RESTARTING_CUPTI
    line = f"{XLA.profile('theirs*10')} ~700 +hot inside*5 sync {XLA.profile('theirs*8')} -"
    job = PhasedJob(sandbox, "--capture-range", "hot")
    assert job.do(line) == run_bare(sandbox, [line])
    assert job.finish_whole() == {"inside": 5}


@pytest.mark.parametrize("cupti", ["130000", "130001"])
def test_finished_profiler_gets_nothing_more(sandbox: Sandbox, cupti: str) -> None:
    """One of these versions goes on recording kernels after a capture range."""
    sandbox.env["FAKE_CUPTI_VERSION"] = cupti
    profile = KINETO.profile("theirs*10")
    line = f"{profile} ~700 +hot inside*5 sync - ~1500 outside*100 sync {profile}"
    job = PhasedJob(sandbox, "--capture-range", "hot")
    assert job.do(line) == run_bare(sandbox, [line])
    assert job.finish_whole() == {"inside": 5}


def test_profiler_may_start_in_a_constructor(sandbox: Sandbox) -> None:
    sandbox.env["PROFILER_ON_LOAD"] = "subscribe"
    job = PhasedJob(sandbox)
    assert job.do("before*5 sync @linked") == []
    assert job.finish_whole() == {"before": 5}


def test_proton_finds_the_path_of_its_cupti(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, before_cuda=["@proton"])
    assert job.do("@proton:locate") == ["/libcupti.so.13"]


def test_ranges_go_on_from_the_first(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.do(KINETO.profile("+first ~60 +second - -"))
    job.finish_whole()
    assert [span.name for span in job.trace().spans("user_annotation")] == ["first", "second"]


def test_launches_on_other_threads_are_whole_or_left_out(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    job.do(f"crowd=1 {KINETO.profile('~50')} ~800 {KINETO.profile('~50')} ~800 crowd=0")
    assert job.finish_whole(under_way=3 * 2)["threaded"] > 0


def test_call_that_waits_on_another_thread_does_not_keep_the_profiler_waiting(
    sandbox: Sandbox,
) -> None:
    sandbox.env["FAKE_QUEUE_MS"] = "1"
    job = PhasedJob(sandbox)
    (line,) = job.do(f"long*1*4000000000 crowd=1 ~100 {KINETO.profile('crowd=0 theirs*10')}")
    assert re.match(r"profiled \d+ kernels, 0 untimed", line)
    job.wait_until_traced()
    job.do("after*5 sync")
    said = job.finish().stderr
    assert "CUPTI records for the rest of this process" in said
    assert "not handed" not in said
    assert (job.counts()["after"], job.counts().get("theirs")) == (5, None)


def test_long_kernel_does_not_keep_the_profiler_waiting(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox)
    assert job.do(f"endless*1*600000000000 {tell('loading', XLA.start)}") == []
    job.send_line("exit=0")
    assert job.finish().status == 0
    assert job.totals()["untimed"] == 1


def test_stays_away_where_a_return_is_not_safe(sandbox: Sandbox) -> None:
    line = f"before*5 {XLA.profile('theirs*8')} ~900 after*5 {XLA.profile('theirs*3')}"
    job = PhasedJob(sandbox, before_cuda=["@linked", "@loading:locate"])
    assert job.do(line) == run_bare(sandbox, [line])
    assert job.finish_whole() == {"before": 5}
    assert "shut CUPTI down" in sandbox.output_of([GPUTOP, "report", job.id])
    assert gap_names(job) == {YIELDED}


@pytest.mark.parametrize(
    ("word", "cause"),
    [("counters", "reads hardware counters"), ("samples", "samples instructions")],
)
def test_stays_away_from_a_profiler_that_looks_inside_kernels(
    sandbox: Sandbox, word: str, cause: str
) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = RESTARTING_CUPTI
    line = f"before*5 sync {tell('loading', word)} ~900 after*5"
    job = PhasedJob(sandbox)
    assert job.do(line) == run_bare(sandbox, [line]) == []
    assert job.finish_whole() == {"before": 5}
    assert cause in sandbox.output_of([GPUTOP, "report", job.id])
    assert gap_names(job) == {YIELDED}


@pytest.mark.parametrize(
    ("habits", "early"), [("Proton", ["@proton"]), ("XLA", ["@linked", "@loading:locate"])]
)
def test_second_copy_is_served_by_the_one_that_holds_the_driver(
    sandbox: Sandbox, habits: str, early: list[str]
) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = RESTARTING_CUPTI
    copy = shutil.copy(DOUBLES / "libcupti.so.13", sandbox.work / "libcupti.so")
    sandbox.env["PROFILER_CUPTI"] = str(copy)
    line = f"before*5 {HABITS[habits].profile('theirs*8')}"
    job = PhasedJob(sandbox, before_cuda=early)
    assert job.do(line) == run_bare(sandbox, [line])
    job.wait_until_traced()
    job.do("after*5 sync")
    counts = job.finish_whole()
    assert (counts["before"], counts["after"]) == (5, 5)


def test_second_copy_is_served_as_soon_as_cuda_has_started(sandbox: Sandbox) -> None:
    copy = shutil.copy(DOUBLES / "libcupti.so.13", sandbox.work / "libcupti.so")
    sandbox.env["PROFILER_CUPTI"] = str(copy)
    command = [PHASES, *f"@linked @loading:locate init {XLA.profile('theirs*8')}".split()]
    late = sandbox.preloading(CUDA_JOB.with_name("liblate_thread.so"))
    assert sandbox.record(*late, *command).stdout == sandbox.output_of(command)


IMPORTS_PROTON = """
import ctypes, importlib.util, sys
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
# A lookup that depends on who makes it still works.
assert ctypes.CDLL(None).getpid() > 0
try:
    importlib.util.module_from_spec(importlib.util.spec_from_file_location("proton", sys.argv[1]))
except ImportError:
    pass  # it is no extension, but has been loaded as one
ctypes.CDLL(sys.argv[1]).profiler_do(b"subscribe")
"""


def test_proton_is_noticed_as_python_imports_it(sandbox: Sandbox, python: str) -> None:
    copy = shutil.copy(DOUBLES / "libcupti.so.13", sandbox.work / "libcupti.so")
    sandbox.env["PROFILER_CUPTI"] = str(copy)
    library = BUILD / "tests" / "jobs" / "libproton.so"
    run = sandbox.record(*sandbox.preloading(), python, "-c", IMPORTS_PROTON, library)
    assert (run.status, run.stdout) == (0, ""), run.stderr


SUBSCRIBES_AT_ONCE = """
import ctypes, sys
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
callback, handle = ctypes.CFUNCTYPE(None)(lambda: None), ctypes.c_void_p()
cupti = ctypes.CDLL(sys.argv[1])
print(cupti.cuptiSubscribe(ctypes.byref(handle), callback, None), cupti.cuptiUnsubscribe(handle))
"""


def test_a_copy_that_ctypes_loads_is_noticed_in_time(sandbox: Sandbox, python: str) -> None:
    copy = shutil.copy(DOUBLES / "libcupti.so.13", sandbox.work / "libcupti.so")
    run = sandbox.record(*sandbox.preloading(), python, "-c", SUBSCRIBES_AT_ONCE, copy)
    assert (run.status, run.stdout) == (0, "0 0\n"), run.stderr


LOADS_COPIES = """
import ctypes, sys
assert ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
copies = [ctypes.CDLL(path) for path in sys.argv[1:]]
input()
"""


def test_a_third_copy_ends_tracing_and_says_why(sandbox: Sandbox) -> None:
    copies = [
        shutil.copy(DOUBLES / "libcupti.so.13", sandbox.work / f"libcupti.so.{n}") for n in "ab"
    ]
    command = [*sandbox.preloading(), sys.executable, "-c", LOADS_COPIES, *copies]
    job = sandbox.start([GPUTOP, "record", "--", *command], stdin=subprocess.PIPE)
    report = [GPUTOP, "report", sandbox.job_id()]
    wait_until(lambda: "a third copy of CUPTI" in sandbox.output_of(report), "the notice")
    job.communicate("\n")
    assert job.returncode == 0


def newer_copy(sandbox: Sandbox) -> Path:
    copy = sandbox.work / "libcupti.so"
    # So it takes its version from another variable.
    copy.write_bytes(
        (DOUBLES / "libcupti.so.13").read_bytes().replace(b"CUPTI_VERSION", b"OTHER_VERSION")
    )
    sandbox.env["FAKE_OTHER_VERSION"] = "130301"
    return copy


@pytest.mark.parametrize(("options", "result"), [([], "39"), (["--dormant"], "0")])
def test_a_newer_copy_is_refused_with_a_remedy_that_works(
    sandbox: Sandbox, python: str, options: list[str], result: str
) -> None:
    job = [*sandbox.preloading(), python, "-c", SUBSCRIBES_AT_ONCE, newer_copy(sandbox)]
    run = sandbox.gputop("record", *options, "--", *job)
    assert (run.returncode, run.stdout.split()[0]) == (0, result), run.stderr
    assert ("newer copy of CUPTI" in run.stderr) == (result != "0")


GOES_ON_LAUNCHING = """
import select, time
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
module, kernel, duration = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(100)
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuModuleLoadData(ctypes.byref(module), b"image") == 0
assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"later") == 0
arguments = (ctypes.c_void_p * 1)(ctypes.addressof(duration))
# For well past the time after which gputop would come back, and then until the input ends.
least = time.monotonic() + 2
while time.monotonic() < least or not select.select([0], [], [], 0)[0]:
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, arguments, None) == 0
    time.sleep(0.05)
"""


@pytest.mark.parametrize("is_newer", [False, True])
def test_cupti_is_taken_back_only_from_a_copy_that_was_served(
    sandbox: Sandbox, is_newer: bool
) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = RESTARTING_CUPTI
    copy = newer_copy(sandbox)
    if not is_newer:
        sandbox.env["FAKE_OTHER_VERSION"] = RESTARTING_CUPTI
    script = SUBSCRIBES_AT_ONCE + GOES_ON_LAUNCHING
    job = RunningJob(sandbox, command=[*sandbox.preloading(), sys.executable, "-c", script, copy])
    wait_until(lambda: is_newer or job.totals()["kernels"] > 0, "CUPTI to be taken back")
    run = job.finish()
    assert run.status == 0, run.stderr
    assert (job.totals()["kernels"] == 0) is is_newer
    assert ("it uses another copy of CUPTI" in run.stderr) is is_newer


def test_profiler_that_subscribed_before_cuda_is_left_alone(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, before_cuda=tell("linked", "subscribe register on").split())
    (line,) = job.do(f"theirs*4 sync {tell('linked', 'off flush print')}")
    assert line.startswith("profiled 4 kernels")
    assert "another profiler or debugger" in job.finish().stderr


def test_buffer_of_an_unseen_profiler_does_no_harm(sandbox: Sandbox) -> None:
    early = tell("linked", "register on").split()
    job = PhasedJob(sandbox, "--dormant", before_cuda=early)
    job.do("theirs*4")
    sandbox.start([GPUTOP, "snapshot", "--next", "1h"])
    job.wait_until_traced()
    run = job.finish()
    assert run.status == 0
    assert "has lost its GPU events" in run.stderr


def test_inner_gputop_stands_aside(sandbox: Sandbox) -> None:
    run = sandbox.record(GPUTOP, "record", "--", CUDA_JOB, "exit", "3")
    assert run.status == 3
    assert run.stderr.count("already loads libgputop.so") == 1
    assert sandbox.report(run.path)["totals"]["kernels"] == 100


def test_profiler_that_the_job_starts_is_named(sandbox: Sandbox) -> None:
    job = PhasedJob(sandbox, launcher=["env", "CUDA_INJECTION64_PATH=libm.so.6"])
    report = [GPUTOP, "report", job.id]
    wait_until(lambda: "as Nsight does" in sandbox.output_of(report), "the notice")
    assert job.finish_whole() == {}
