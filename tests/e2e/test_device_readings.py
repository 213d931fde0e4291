"""What the hub reads from NVML."""

from collections import defaultdict
from pathlib import Path

import pytest
from support.paths import CUDA_JOB
from support.running import RunningJob
from support.sandbox import Sandbox
from support.waiting import wait_until

POWER = "power (mW)"
SM = "SM activity (0.01%)"
TENSOR = "tensor activity (0.01%)"
DRAM = "DRAM activity (0.01%)"
SLOWDOWN = "slowdown (0.01%)"


def readings_once_there_are(sandbox: Sandbox, count: int, counter: str) -> dict[str, list[int]]:
    job = RunningJob(sandbox)
    job.launch(1)
    job.wait_for_recording()

    def readings() -> dict[str, list[int]] | None:
        values = defaultdict(list)
        for event in sandbox.convert(Path(job.id)).document["traceEvents"]:
            if event["ph"] == "C":
                values[event["name"]].append(event["args"]["value"])
        return values if len(values[counter]) >= count else None

    values = wait_until(readings, f"{count} readings of {counter}")
    assert job.finish().status == 0
    return {name: found for name, found in values.items() if name in (SM, TENSOR, DRAM, SLOWDOWN)}


def test_activity_is_read_in_hundredths_of_a_percent(sandbox: Sandbox) -> None:
    readings = readings_once_there_are(sandbox, 4, SM)
    distinct = {name: set(values) for name, values in readings.items()}
    assert distinct == {SM: {6125}, TENSOR: {4050}, DRAM: {10000}}


def test_metrics_that_cannot_be_read_are_absent(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_BAD_METRICS"] = "refused:5,nan:10"
    assert set(readings_once_there_are(sandbox, 2, SM)) == {SM}


@pytest.mark.parametrize("call", ["QueryDeviceSupport", "SampleGet", "MetricsGet"])
def test_without_gpm_the_other_readings_go_on(sandbox: Sandbox, call: str) -> None:
    sandbox.env["FAKE_FAIL"] = f"nvmlGpm{call}:3"
    assert readings_once_there_are(sandbox, 3, POWER) == {}


def test_throttling_is_counted_from_when_it_begins(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_CLOCKS"] = "reasons:0x24,sm:1485,watts:300,from:1,until:2"
    sandbox.env["FAKE_FAIL"] = "nvmlDeviceGetCurrentClocksEventReasons:13"  # an older driver
    assert readings_once_there_are(sandbox, 2, SLOWDOWN)[SLOWDOWN][:2] == [2500, 0]
    job = sandbox.job_id()
    assert (
        "GPU1 throttled by: heat, a power limit of 300 W instead of 700 W "
        "(SM clock down to 1485 of 1980 MHz)"
    ) in " ".join(sandbox.gputop("report", job).stdout.split())
    assert sandbox.gputop("convert", job, "-o", "own.json").returncode == 0
    assert SLOWDOWN in str(sandbox.convert(sandbox.work / "own.json").document)


def test_a_card_at_its_default_power_cap_is_not_throttled(sandbox: Sandbox) -> None:
    sandbox.env["FAKE_CLOCKS"] = "reasons:0x4,sm:1485"
    assert SLOWDOWN not in readings_once_there_are(sandbox, 1, POWER)


def test_each_device_has_its_compute_capability(sandbox: Sandbox) -> None:
    recording = sandbox.record(CUDA_JOB, "two-devices").path
    report = " ".join(sandbox.gputop("report", recording).stdout.split())
    assert "GPU1 compute capability: 9.0" in report
    assert "GPU0 compute capability: 8.6" in report
