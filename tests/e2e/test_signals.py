"""Under `record` the job gets each signal once, however it was sent."""

import os
import re
import select
import shlex
import signal
import sys
import time

import pytest
from support import processes
from support.paths import GPUTOP, SIGNAL_JOB
from support.running import RunningJob
from support.sandbox import Sandbox
from support.waiting import wait_until

# Sent to gputop alone, it is passed on after any second copy of an earlier signal would be.
LAST = signal.SIGRTMAX - 1


def start(sandbox: Sandbox, number: int) -> RunningJob:
    job = RunningJob(sandbox, command=[sys.executable, SIGNAL_JOB, str(int(number))])
    assert job.read_line() == "ready"
    return job


def assert_no_more_signals(job: RunningJob) -> None:
    os.kill(job.gputop.pid, LAST)
    run = job.finish()
    assert (run.status, run.stdout) == (7, "")
    assert "ends early" not in run.stderr


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGRTMIN"])
@pytest.mark.parametrize(
    "target", ["gputop", "by name", "group", "each, job first", "each, job last"]
)
def test_signal_arrives_once(sandbox: Sandbox, target: str, name: str) -> None:
    number = signal.Signals[name]
    job = start(sandbox, number)
    each = [job.gputop.pid, job.hub, job.keeper, job.pid]
    targets = {
        "gputop": [job.gputop.pid],
        "by name": [job.gputop.pid, job.hub],
        "group": [-job.gputop.pid],
        "each, job first": each[::-1],
        "each, job last": each,
    }
    for pid in targets[target]:
        os.kill(pid, number)
    assert job.read_line() == f"got {number.value}"
    assert_no_more_signals(job)


def test_groups_signal_arrives_once_however_late_gputop_reads_it(sandbox: Sandbox) -> None:
    job = start(sandbox, signal.SIGTERM)
    os.kill(job.gputop.pid, signal.SIGSTOP)
    wait_until(lambda: processes.is_stopped(job.gputop.pid), "gputop to stop")
    os.killpg(job.gputop.pid, signal.SIGTERM)
    assert job.read_line() == "got 15"
    time.sleep(0.5)  # the delay is what is tested
    os.kill(job.gputop.pid, signal.SIGCONT)
    assert_no_more_signals(job)


def test_signal_to_the_keeper_alone_hides_no_later_one(sandbox: Sandbox) -> None:
    job = start(sandbox, signal.SIGTERM)
    os.kill(job.keeper, signal.SIGTERM)

    def is_passed_on() -> list[object]:
        job.gputop.terminate()
        return select.select([job.gputop.stdout], [], [], 0.3)[0]

    wait_until(is_passed_on, "a signal to reach the job")
    assert job.read_line() == "got 15"


def test_repeated_signal_is_passed_on_each_time(sandbox: Sandbox) -> None:
    job = start(sandbox, signal.SIGTERM)
    for _ in range(3):
        os.kill(job.gputop.pid, signal.SIGTERM)
        assert job.read_line() == "got 15"
    assert_no_more_signals(job)


def test_job_in_a_group_of_its_own_gets_the_groups_signal(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox, command=["setsid", sys.executable, SIGNAL_JOB, "15"])
    assert job.read_line() == "ready"
    os.killpg(job.gputop.pid, signal.SIGTERM)
    assert job.read_line() == "got 15"
    assert_no_more_signals(job)


def test_fatal_signal_gives_its_status_and_a_summary(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    job.launch(10)
    job.wait_for_kernels(10)
    job.gputop.terminate()
    assert job.gputop.wait(60) == 128 + signal.SIGTERM
    assert "10 kernels" in job.finish().stderr


def test_ctrl_c_on_a_terminal_arrives_once(sandbox: Sandbox) -> None:
    terminal = sandbox.terminal([GPUTOP, "record", "--", sys.executable, SIGNAL_JOB, "2"])
    terminal.wait_for("ready")
    terminal.keys("C-c")
    terminal.wait_for("got 2")
    os.kill(terminal.pid(), LAST)
    assert terminal.exit_status() == 7
    assert terminal.wait_for("exited with 7").count("got 2") == 1


def test_ctrl_z_stops_the_job_and_fg_resumes_it(sandbox: Sandbox) -> None:
    sandbox.env["PS1"] = "prompt> "
    terminal = sandbox.terminal(["sh", "-i"])
    terminal.wait_for("prompt>")
    script = 'echo "ready $((6 * 7))"; read word; echo "heard $word"; exit 4'
    terminal.type(shlex.join([str(GPUTOP), "record", "--", "sh", "-c", script]) + "\n")
    terminal.wait_for("ready 42")
    job = sandbox.job_pid()
    terminal.keys("C-z")
    terminal.wait_for(re.compile(r"Stopped.*prompt>", re.S))
    wait_until(lambda: processes.is_stopped(job), "the job to stop")
    terminal.type('fg; echo "status $?"\n')
    wait_until(lambda: not processes.is_stopped(job), "the job to go on")
    terminal.type("hello\n")
    assert "heard hello" in terminal.wait_for("status 4")
