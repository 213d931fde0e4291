"""NVTX ranges, marks and names, and host functions."""

import itertools
import os
import signal

import pytest
from support.paths import CUDA_JOB, GPUTOP
from support.phased import PhasedJob
from support.ranges import encloses, launches_by_range, projected_on_work
from support.running import RunningJob
from support.sandbox import Recorded, Sandbox
from support.waiting import wait_until

JOB = CUDA_JOB.parent / "programs" / "nvtx_job"
COPY = "Memcpy DtoH (Device -> Pageable)"


def record(sandbox: Sandbox, *arguments: str) -> Recorded:
    recorded = sandbox.record(JOB, *arguments)
    assert recorded.status == 0, recorded.stderr
    return recorded


def test_nested_ranges_hold_their_calls_and_their_work(sandbox: Sandbox) -> None:
    recorded = record(sandbox, "nested")
    assert recorded.stdout == sandbox.output_of([JOB, "nested"])
    trace = sandbox.convert(recorded.path)

    steps, layer = [f"step {number}" for number in (1000, 1001, 1002)], "fc1 \u4e16"
    ranges = trace.spans("user_annotation")
    in_steps = [name for step in steps for name in (step, layer)]
    assert [span.name for span in ranges] == ["before CUDA", *in_steps, "never popped"]
    launches = [span for span in trace.spans("cuda_driver") if span.name == "cuLaunchKernel"]
    counts = [sum(encloses(span, launch) for launch in launches) for span in ranges]
    assert counts == [0, *[3, 2] * 3, 1]
    marks = trace.spans("mark")
    assert [mark.name for mark in marks] == ['a "mark"\x1b[2J'] * 3
    assert len({(span.pid, span.tid) for span in ranges + launches + marks}) == 1

    work = [("none", [])]
    for step in steps:
        work += [("step", [step]), *[("step_fc1", [step, layer])] * 2, (COPY, [step])]
    assert projected_on_work(trace) == [*work, ("unfinished", ["never popped"])]
    first_step, first_kernel = trace.spans("gpu_user_annotation")[0], trace.spans("kernel")[1]
    assert first_step.start_ns == first_kernel.start_ns
    assert first_step.end_ns == trace.spans("kernel")[3].end_ns

    assert launches_by_range(sandbox, recorded.path) == {
        "step #": 12,
        f"  {layer}": 6,
        "never popped": 1,
        "[no range]": 1,
    }
    tracks = trace.track_names()
    assert tracks[ranges[0].pid, ranges[0].tid].startswith("trainer ")
    assert tracks[first_kernel.pid, first_kernel.tid].endswith(" compute \u00e9")


def test_domains_nest_apart_and_pop_through_the_payload_extension(sandbox: Sandbox) -> None:
    trace = sandbox.convert(record(sandbox, "domains").path)
    assert projected_on_work(trace) == 2 * [
        ("nccl", ["ncclAllReduce"]),
        ("nccl_plain", ["ncclAllReduce", "plain"]),
        ("plain", ["plain"]),
        ("none", []),
    ]
    tracks = trace.track_names()
    where = {span.name: tracks[span.pid, span.tid] for span in trace.spans("user_annotation")}
    assert where == {"ncclAllReduce": "main thread: NCCL", "plain": "main thread"}


def test_started_ranges_overlap_and_end_on_any_thread(sandbox: Sandbox) -> None:
    trace = sandbox.convert(record(sandbox, "overlapping").path)
    first, second = trace.spans("user_annotation")
    assert first.start_ns < second.start_ns < first.end_ns < second.end_ns
    assert projected_on_work(trace) == [
        ("first", ["first"]),
        ("first_second", ["first", "second"]),
        ("second", ["second"]),
        ("none", []),
    ]


def test_every_name_is_kept_while_totals_group_them(sandbox: Sandbox) -> None:
    count = 100_000
    job = RunningJob(sandbox, "-o", "names.gputop", command=[JOB, "many_names", str(count)])
    wait_until(lambda: job.totals()["kernels"] == count // 100, "the hub to catch up", 120)
    assert job.finish().status == 0
    assert sandbox.report(sandbox.work / "names.gputop")["totals"]["dropped"] == 0
    copy = sandbox.work / "copy.gputop"
    sandbox.output_of([GPUTOP, "convert", "names.gputop", "-o", copy])

    names = [f"aten::add, op_id = {i}, sizes = [[{i % 7}, 64]]" for i in range(count)]
    trace = sandbox.convert(copy)
    assert [span.name for span in trace.spans("user_annotation")] == ["epoch 1", *names]
    assert [span.name for span in trace.spans("gpu_user_annotation")] == ["epoch 1", *names[::100]]
    assert launches_by_range(sandbox, copy) == {
        "epoch #": count // 100,
        "  aten::add": count // 100,
    }


@pytest.mark.parametrize(("when", "name"), [("before", "child"), ("after", "parent")])
def test_only_the_process_that_uses_cuda_reports(sandbox: Sandbox, when: str, name: str) -> None:
    trace = sandbox.convert(record(sandbox, f"fork_{when}_cuda", "100000").path)
    assert [span.name for span in trace.spans("user_annotation", "mark")] == [name]
    assert projected_on_work(trace) == [(name, [name])]


def test_threads_that_come_and_go_end_their_ranges_and_share_lanes(sandbox: Sandbox) -> None:
    ranges = sandbox.convert(record(sandbox, "many_threads", "2000").path).spans("user_annotation")
    assert len(ranges) == 2000
    assert all(one.end_ns < other.start_ns for one, other in itertools.pairwise(ranges))
    assert len({span.tid for span in ranges}) == 512


def test_ranges_too_deep_are_counted_and_the_rest_unwind(sandbox: Sandbox) -> None:
    recorded = record(sandbox, "too_deep", "70")
    trace = sandbox.convert(recorded.path)
    assert len(trace.spans("user_annotation")) == 64
    assert sandbox.report(recorded.path)["totals"]["dropped"] == 6
    assert projected_on_work(trace) == [("level", ["level"])]


def test_ranges_from_before_cuda_end_even_when_later_ones_are_dropped(sandbox: Sandbox) -> None:
    count = 100_000
    recorded = record(sandbox, "many_before_cuda", str(count))
    trace = sandbox.convert(recorded.path)
    assert projected_on_work(trace) == [("none", [])]
    files = [span.name for span in trace.spans("user_annotation")].count("file")
    assert 0 < sandbox.report(recorded.path)["totals"]["dropped"] == count - files


def test_started_ranges_end_even_when_too_many_were_open(sandbox: Sandbox) -> None:
    recorded = record(sandbox, "too_many_started", "10000")
    trace = sandbox.convert(recorded.path)
    assert projected_on_work(trace) == [("none", []), ("later", ["later"])]
    assert sandbox.report(recorded.path)["totals"]["dropped"] == 10000 - 2048


def test_ranges_that_end_while_the_hub_is_behind_hold_no_later_work(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, "-o", "flood.gputop", command=[JOB, "flood", "40000"])
    assert job.read_line() == "ready"
    os.kill(job.hub, signal.SIGSTOP)
    job.send_line()
    assert job.read_line() == "flooded"
    os.kill(job.hub, signal.SIGCONT)
    wait_until(lambda: job.totals()["dropped"] > 0, "the hub to catch up")
    assert job.finish().status == 0
    assert launches_by_range(sandbox, sandbox.work / "flood.gputop") == {"run": 1}


def test_long_work_keeps_its_ranges_while_many_others_pass(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, "-o", "busy.gputop", command=[JOB, "busy_meanwhile", "100000"])
    job.wait_for_kernels(3)
    assert job.finish().status == 0
    assert projected_on_work(sandbox.convert(sandbox.work / "busy.gputop")) == [
        ("outer_inner", ["outer", "inner"]),
        ("outer", ["outer"]),
        ("none", []),
    ]


def test_ranges_are_whole_though_their_work_arrives_in_any_order(sandbox: Sandbox) -> None:
    """The double returns each flush's buffers newest first, and the host runs far ahead."""
    job = PhasedJob(sandbox)
    job.do(" ".join(["+step +a a*50*200000 - +b b*50*300000 - -"] * 30) + " sync")
    job.finish_whole()
    spans = job.trace().spans("gpu_user_annotation")
    assert sorted(span.name for span in spans) == ["a"] * 30 + ["b"] * 30 + ["step"] * 30
    assert all(span.end_ns - span.start_ns >= 25e6 for span in spans if span.name == "step")


def test_strings_registered_again_take_no_more_room(sandbox: Sandbox) -> None:
    trace = sandbox.convert(record(sandbox, "registering_again", "300000").path)
    assert [mark.name[:3] for mark in trace.spans("mark")] == ["yyy"]


def test_ranges_go_on_when_another_profiler_has_cupti(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_FAIL"] = "cuptiSubscribe:39"
    trace = sandbox.convert(record(sandbox, "overlapping").path)
    assert not trace.spans("kernel")
    assert [span.name for span in trace.spans("user_annotation")] == ["first", "second"]


def test_ranges_can_be_left_off(sandbox: Sandbox) -> None:
    sandbox.output_of([GPUTOP, "record", "--no-nvtx", "-o", "off.gputop", "--", JOB, "nested"])
    trace = sandbox.convert(sandbox.work / "off.gputop")
    assert trace.spans("kernel")
    assert not trace.spans("user_annotation")


def test_another_nvtx_tool_is_left_in_place(sandbox: Sandbox) -> None:
    sandbox.env["NVTX_INJECTION64_PATH"] = "/no/such/tool.so"
    recorded = sandbox.record("sh", "-c", f"echo $NVTX_INJECTION64_PATH; {JOB} overlapping")
    assert recorded.stdout == "/no/such/tool.so\n"
    assert "No NVTX ranges: NVTX_INJECTION64_PATH already loads tool.so" in recorded.stderr
    assert sandbox.report(recorded.path)["totals"]["kernels"] == 4


@pytest.mark.parametrize(("version", "lengths_ms"), [("130001", []), ("130100", [30, 20])])
def test_host_functions_show_where_cupti_reports_them(
    sandbox: Sandbox, version: str, lengths_ms: list[int]
) -> None:
    sandbox.env["FAKE_CUPTI_VERSION"] = version
    recorded = record(sandbox, "host_functions")
    trace = sandbox.convert(recorded.path)
    functions, kernel = trace.spans("host_function"), trace.spans("kernel")[0]
    assert [(span.end_ns - span.start_ns) / 1e6 for span in functions] == lengths_ms
    for span in functions:
        assert (span.pid, span.tid) == (kernel.pid, kernel.tid)
        assert span.args["caller"].startswith("host_functions ")
    assert [span.name for span in trace.spans("cuda_driver")].count("cuLaunchHostFunc") == 2
    report = sandbox.report(recorded.path)
    assert report["devices"][0]["busy_ns"] == report["totals"]["kernel_ns"] == 2_000_000
    assert report["totals"]["unlinked"] == report["totals"]["untimed"] == 0
