"""Hubs that no gputop owns: after `gputop env`, on other hosts, and shared between ranks."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest
from support import processes, wire
from support.checks import assert_refused
from support.paths import CUDA_JOB, GPUTOP, PHASES
from support.sandbox import Sandbox
from support.stranger import (
    Stranger,
    hub_of,
    kernel_counts,
    listed_jobs,
    running_job,
    wait_for_hubs_to_end,
    without_ptrace,
)
from support.waiting import wait_until

AFTER_ENV = ["sh", "-ec", f'eval "$({shlex.quote(str(GPUTOP))} env)"; exec "$@"', "sh"]
REFUSING = PHASES.with_name("refusing")
LAUNCHERS = {
    "torchrun": "RANK={} LOCAL_WORLD_SIZE=3 MASTER_PORT=29500",
    "Open MPI": "OMPI_COMM_WORLD_RANK={} OMPI_COMM_WORLD_LOCAL_SIZE=3 PMIX_NAMESPACE=7",
    "Hydra": "PMI_RANK={} MPI_LOCALNRANKS=3",
    "srun": "SLURM_PROCID={} SLURM_STEP_NUM_TASKS=6 SLURM_STEP_NUM_NODES=2 SLURM_JOB_ID=5",
}


def watch_until_seen(sandbox: Sandbox, job: Stranger, *prefix: str | Path) -> None:
    terminal = sandbox.terminal([*prefix, GPUTOP, "attach", job.pid])
    terminal.wait_for(lambda shown: job.do("watched*1 sync") or "watched" in shown)
    terminal.keys("q")
    assert terminal.exit_status() == 0


def test_env_makes_a_job_attachable_without_ptrace(sandbox: Sandbox) -> None:
    job = Stranger(sandbox, [*AFTER_ENV, PHASES])
    job.do("unseen*10 sync spawn=5")
    name = running_job(sandbox)
    assert Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text() == ""
    assert "CUPTI: " not in sandbox.output_of([GPUTOP, "report", name])
    watch_until_seen(sandbox, job, *without_ptrace(sandbox))
    assert job.finish() == (0, "", "")
    wait_for_hubs_to_end(sandbox)
    assert listed_jobs(sandbox) == {name: "ended"}
    assert set(kernel_counts(sandbox, name)) == {"watched"}


def test_jobs_that_nobody_watched_leave_nothing(sandbox: Sandbox) -> None:
    script = 'for i in 1 2 3 4; do "$0" init a*5 sync exit=0; done'
    done = sandbox.run([*AFTER_ENV, "sh", "-ec", script, PHASES])
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    wait_for_hubs_to_end(sandbox)
    assert [*sandbox.tmp.glob("*/*"), *sandbox.state.glob("*/*")] == []


def test_env_quotes_its_values_and_yields_to_others(sandbox: Sandbox) -> None:
    folder = "it's $(a) `b` \\ folder"
    commands = sandbox.output_of([GPUTOP, "env", "--dir", folder])
    job = Stranger(sandbox, ["sh", "-ec", f'{commands}cd /; exec "$0"', PHASES])
    job.do()
    assert (sandbox.work / folder / running_job(sandbox)).is_dir()

    recorded = sandbox.run([*AFTER_ENV, GPUTOP, "record", "-o", "r.gputop", "--", PHASES], "a*7\n")
    assert kernel_counts(sandbox, "r.gputop") == {"a": 7}, recorded.stderr
    sampled = sandbox.output_of([*AFTER_ENV, GPUTOP, "--cpu-only", "--", "env"])
    assert "INJECTION" not in sampled
    inside = sandbox.gputop("record", "--", GPUTOP, "env")
    assert (inside.returncode, inside.stdout) == (0, "")
    sandbox.env["CUDA_INJECTION64_PATH"] = "/opt/libnsight.so"
    assert_refused(sandbox.gputop("env"), 1, "already loads /opt/libnsight.so")


def test_job_with_another_tmpdir_is_found_by_its_pid(sandbox: Sandbox) -> None:
    (sandbox.root / "own").mkdir()
    job = Stranger(sandbox, ["env", f"TMPDIR={sandbox.root}/own", GPUTOP, "record", "--", PHASES])
    job.do("a*9 sync")
    assert listed_jobs(sandbox) == {}
    snapshot = [GPUTOP, "snapshot", job.pid, "-o", "s.gputop"]
    wait_until(
        lambda: not sandbox.output_of(snapshot) and kernel_counts(sandbox, "s.gputop") == {"a": 9},
        "its kernels",
    )


def test_job_behind_a_private_tmp_starts_its_own_hub(sandbox: Sandbox) -> None:
    hide = ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec"]
    hide += ['mount -t tmpfs none "$TMPDIR"; exec "$@"', "sh"]
    if sandbox.run([*hide, "true"]).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    job = Stranger(sandbox, [GPUTOP, "record", "-o", "r.json.gz", "--", *hide, PHASES])
    job.do("first*5 sync")
    job.pid = str(sandbox.job_pid())
    watch_until_seen(sandbox, job)
    assert job.finish()[0] == 0
    wait_for_hubs_to_end(sandbox)
    (inner,) = sandbox.work.glob(f"r-{os.uname().nodename}-??????.json.gz")
    assert kernel_counts(sandbox, inner)["first"] == 5


def test_ranks_on_another_host_share_the_hub_that_the_first_starts(sandbox: Sandbox) -> None:
    elsewhere = f"GPUTOP_ORIGIN=first-host GPUTOP_RUNTIME_DIR={sandbox.root}/far/away"
    ranks = f'for r in 0 1 2; do cat go | {elsewhere} RANK=$r "$0" init r$r*1$r sync & done; wait'
    os.mkfifo(sandbox.work / "go")
    record = sandbox.start([GPUTOP, "record", "--no-cpu", "--", "sh", "-c", ranks, PHASES])
    sandbox.env["GPUTOP_RUNTIME_DIR"] = f"{sandbox.root}/far/away"
    with (sandbox.work / "go").open("w"):
        wait_until((sandbox.root / "far/away").exists, "a hub's folder")
        (name,) = wait_until(lambda: listed_jobs(sandbox), "a job")
        wait_until(
            lambda: wire.is_listening(sandbox.root / "far/away" / name / "socket"), "its hub"
        )
        wanted = {"r0": 10, "r1": 11, "r2": 12}
        wait_until(lambda: kernel_counts(sandbox, name) == wanted, "every rank's kernels")
    assert record.wait(60) == 0
    wait_for_hubs_to_end(sandbox)
    assert sandbox.report(name)["totals"]["cpu_ns"] == 0


def start_ranks(sandbox: Sandbox, launcher: str, *options: str) -> list[Stranger]:
    ranks = []
    for rank in range(3):
        variables = LAUNCHERS[launcher].format(rank).split()
        ranks.append(Stranger(sandbox, ["env", *variables, GPUTOP, *options, "--", PHASES]))
    for rank, job in enumerate(ranks):
        job.do(f"r{rank}*{10 + rank} sync")
    return ranks


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_with_a_gputop_each_share_a_hub(sandbox: Sandbox, launcher: str) -> None:
    ranks = start_ranks(sandbox, launcher, "-o", "all.gputop")
    name = running_job(sandbox)
    groups = json.loads(sandbox.output_of([GPUTOP, "stacks", "--json"]))["groups"]
    assert {thread["rank"] for group in groups for thread in group["threads"]} == {0, 1, 2}
    for job, status in zip(ranks, (0, 3, 0), strict=True):
        job.send_line(f"exit={status}")
        ended, _, summary = job.finish()
        assert ended == status
        assert (
            ("33 kernels" in summary and "all.gputop" in summary)
            if job is ranks[-1]
            else not summary
        )
    wait_for_hubs_to_end(sandbox)
    assert listed_jobs(sandbox) == {name: "exited 3"}
    assert kernel_counts(sandbox, "all.gputop") == {"r0": 10, "r1": 11, "r2": 12}


def test_a_file_for_each_rank_takes_a_hub_for_each(sandbox: Sandbox) -> None:
    for job in start_ranks(sandbox, "srun", "record", "-o", "%r.gputop"):
        assert job.finish()[0] == 0
    assert [kernel_counts(sandbox, f"{rank}.gputop") for rank in range(3)] == [
        {f"r{rank}": 10 + rank} for rank in range(3)
    ]


def test_ranks_in_other_folders_keep_their_own_files(sandbox: Sandbox) -> None:
    ranks = []
    for rank in "01":
        (sandbox.work / rank).mkdir()
        prefix = ["env", "-C", rank, *LAUNCHERS["torchrun"].format(rank).split()]
        ranks.append(Stranger(sandbox, [*prefix, GPUTOP, "-o", "r.gputop", "--", PHASES]))
        ranks[-1].do(f"r{rank}*3")
    for rank, job in enumerate(ranks):
        job.finish()
        assert kernel_counts(sandbox, f"{rank}/r.gputop") == {f"r{rank}": 3}


def test_ranks_outlive_their_hub_and_each_other(sandbox: Sandbox) -> None:
    first, *others = start_ranks(sandbox, "torchrun", "record")
    os.killpg(first.process.pid, signal.SIGKILL)
    others[0].do("later*4 sync")
    name, hub = running_job(sandbox), hub_of(sandbox)
    wait_until(lambda: kernel_counts(sandbox, name).get("later") == 4, "its kernels")
    os.kill(hub, signal.SIGKILL)
    wait_until(lambda: not processes.is_running(hub), "the hub to die")
    for job in others:
        job.send_line("a*1 sync exit=4")
        assert job.finish()[0] == 4


def test_outsiders_are_sampled_from_when_they_join(sandbox: Sandbox) -> None:
    spin = "import ctypes, time\ndef spin(s):\n end = time.process_time() + s\n"
    spin += (
        " while time.process_time() < end: pass\ndef early(): spin(0.5)\ndef late(): spin(0.4)\n"
    )
    spin += "early(); ctypes.CDLL('libcuda.so.1').cuInit(0); late()"
    elsewhere = ["env", "GPUTOP_ORIGIN=first-host", f"GPUTOP_RUNTIME_DIR={sandbox.root}/far"]
    command = [*elsewhere, *sandbox.preloading(), "python3", "-c", spin]
    sandbox.output_of([GPUTOP, "record", "-o", "r.gputop", "--", *command])
    wait_for_hubs_to_end(sandbox)
    (far,) = sandbox.work.glob("r-*.gputop")
    sandbox.output_of([GPUTOP, "convert", far, "-o", "far.folded"])
    assert ";late (" in (sandbox.work / "far.folded").read_text()
    assert 0 < sandbox.report(far)["totals"]["cpu_ns"] < 0.8e9


def test_a_process_lets_its_hub_read_it_only_if_that_was_refused(sandbox: Sandbox) -> None:
    telling = sandbox.preloading(CUDA_JOB.with_name("libtelling_ptracer.so"))
    allowed = Stranger(sandbox, [*AFTER_ENV, *telling, PHASES])
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() == 0 or not scope.exists() or scope.read_text() == "0\n":
        assert allowed.do() == []
    allowed.finish()
    wait_for_hubs_to_end(sandbox)
    refused = Stranger(sandbox, [REFUSING, "perf+others", *AFTER_ENV, *telling, PHASES])
    assert refused.read_line() == f"ptracer {hub_of(sandbox)}"
