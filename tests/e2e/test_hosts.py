"""Jobs on several hosts in one viewer, report or snapshot, through a stand-in for ssh."""

import json
import os
import re
import signal
from collections.abc import Iterator

import pytest
from support import wire
from support.hosts import Hosts, clock_errors_ns
from support.paths import GPUTOP, PHASES
from support.running import RunningJob
from support.sandbox import Sandbox
from support.waiting import wait_until

STEPS = 40
BOTH = ("ant:", "bee:")


def step(compute_ns: int, communication_ns: int) -> str:
    reduce = f"ncclDevKernel_AllReduce*1*{communication_ns}"
    return f"embed*1*100000 gemm*4*{compute_ns // 4} {reduce} fused_adam*1*100000 sync"


@pytest.fixture(scope="module")
def pair() -> Iterator[Hosts]:
    """The second computes for longer, so the first waits for it."""
    with Hosts() as hosts:
        ant, bee = hosts.add("ant", ahead_s=-3), hosts.add("bee", ahead_s=7.5)
        bee.job.do("only_bee*3 sync")
        for _ in range(STEPS):
            ant.job.send_line(step(4_000_000, 9_000_000))
            bee.job.send_line(step(12_000_000, 1_000_000))
        for host in (ant, bee):
            assert [host.job.read_line() for _ in range(STEPS)] == ["done"] * STEPS
        yield hosts


def report(hosts: Hosts) -> dict:
    found: dict = json.loads(hosts.desk.output_of([GPUTOP, "report", *BOTH, "--json"]))
    return found


def test_clocks_seconds_apart_line_up(pair: Hosts) -> None:
    # On a busy machine, every round trip of one attempt may be slow.
    wait_until(lambda: max(map(abs, clock_errors_ns(pair, *BOTH))) < 500_000, "clocks to agree")
    text = pair.desk.output_of([GPUTOP, "report", *BOTH])
    assert re.search(r"clock of ant: -(3\.0|2\.9)\d s ± \d", text)
    assert re.search(r"clock of bee: \+7\.[45]\d s ± \d", text)
    assert "ant GPU1" in text
    assert "bee GPU1" in text


def test_report_adds_hosts_up_and_finds_the_one_waited_for(pair: Hosts) -> None:
    found = wait_until(lambda: (got := report(pair))["ranks"] and got, "both hubs' accounts")
    kernels = {kernel["name"]: kernel for kernel in found["kernels"]}
    gemm = kernels["gemm"]
    assert (gemm["count"], kernels["only_bee"]["count"]) == (8 * STEPS, 3)
    assert (gemm["min_ns"], gemm["max_ns"]) == (1_000_000, 3_000_000)
    assert gemm["total_ns"] == STEPS * 16_000_000
    assert gemm["p50_ns"] == pytest.approx(1_000_000, rel=0.05)
    assert gemm["p99_ns"] == pytest.approx(3_000_000, rel=0.05)
    first, second = found["ranks"]
    assert (first["rank"], first["waited_for_ns"]) == (0, 0)
    assert (second["rank"], second["wait_ns"]) == (1, 0)
    assert first["wait_ns"] == pytest.approx(second["waited_for_ns"], abs=2)
    assert first["wait_ns"] > first["communication_ns"] / 2


def test_viewer_shows_all_hosts_and_outlives_the_loss_of_one(pair: Hosts) -> None:
    bee = pair.all["bee"]
    viewer = pair.desk.terminal([GPUTOP, "attach", *BOTH])
    viewer.wait_for_all("ant GPU1", "bee GPU1", "rank 1 bee", "2 hosts, clocks ±", "7 Ranks")
    viewer.keys("w", "2")
    viewer.wait_for(re.compile(rf"gemm .* {8 * STEPS} "))
    viewer.keys("3")
    viewer.wait_for(re.compile(rf"\b{8 * STEPS}\b.*launch", re.S))
    viewer.keys("4")
    viewer.wait_for("fused_adam")
    viewer.keys("7")
    viewer.wait_for(re.compile(r">rank 1 bee .*% +\+7\.\d+ s ±.*\n rank 0 ant "))
    viewer.keys("Enter")
    viewer.wait_for(re.compile(r"\[1 Timeline\].*rank 1 bee.*\n>[^\n]*stream", re.S))

    bee.login.unlink()
    os.kill(bee.relay_pid(), signal.SIGKILL)
    viewer.wait_for("bee is lost, and in no figure until it rejoins: ssh: connect to host bee")
    viewer.wait_for(re.compile("bee GPU1 .*not traced"))
    viewer.keys("2")
    viewer.wait_for(re.compile(rf"gemm .* {4 * STEPS} "))
    bee.come_up()
    viewer.wait_for(re.compile(rf"gemm .* {8 * STEPS} "))
    viewer.keys("q")
    assert viewer.exit_status() == 0


def test_snapshot_has_each_event_once_across_pages() -> None:
    counts = {"ant": 45_000, "bee": 5_000}
    with Hosts() as hosts:
        for name, ahead_s in (("ant", 2), ("bee", -2)):
            hosts.add(name, ahead_s)
        for _ in range(5):
            for name, host in hosts.all.items():
                host.job.do(f"of_{name}*{counts[name] // 5}*100 sync")
        hosts.desk.output_of([GPUTOP, "snapshot", *BOTH, "--last", "10m", "-o", "all.gputop"])
        saved = hosts.desk.report("all.gputop")
        assert {kernel["name"][3:]: kernel["count"] for kernel in saved["kernels"]} == counts
        assert "bee GPU1" in hosts.desk.output_of([GPUTOP, "report", "all.gputop"])
        nameless = ["all.gputop", "--anonymous", "-o", "nameless.gputop"]
        hosts.desk.output_of([GPUTOP, "convert", *nameless])
        text = hosts.desk.output_of([GPUTOP, "report", "nameless.gputop"])
        assert "host2 GPU1" in text
        assert not re.search(r"\b(ant|bee)\b", text)


@pytest.mark.parametrize(
    ("login", "message"),
    [
        (None, "cat: ssh: connect to host cat port 22: No route to host"),
        ("", "cat: no job is running there"),
        ("exec sh -c /no/gputop", "gputop was not found there"),
        (f"printf '\\ngputop-relay 9.9 {wire.VERSION + 1} abcdef\\n'; exit", "it has gputop 9.9"),
        ("printf 'Use the \\033[2Jportal\\n'; exit", "before gputop ran, and printed 'Use the "),
        (
            f"printf '\\ngputop-relay 1 {wire.VERSION} abcdef\\n'; head -c1 >/dev/null; exec yes",
            "what came from that host was damaged on the way",
        ),
        ("exec yes", "its login scripts print without end"),
    ],
)
def test_host_that_cannot_serve_is_explained(login: str | None, message: str) -> None:
    with Hosts() as hosts:
        if login is not None:
            (hosts.logins / "cat").write_text(login)
        done = hosts.desk.gputop("report", "cat:")
        assert (done.returncode, done.stdout) == (1, "")
        assert message in done.stderr
        assert "\033" not in done.stderr


def test_wrong_words_are_refused(pair: Hosts) -> None:
    job = pair.all["ant"].job.id
    for words, status, message in [
        (["--", "-oProxyCommand=true:"], 2, "is not a host's name"),
        (["ant:a;b"], 2, "neither a job's id nor a process id"),
        (["ant:", job], 2, "names no host"),
        (["ant:", "--from", "1s"], 2, "take a snapshot first"),
        (["ant:", f"ant:{job}"], 1, "lead to the same job"),
        (["ant:", "cat:"], 1, "cat: ssh: connect"),
        (["--slurm", "x"], 1, "takes a job's number"),
    ]:
        done = pair.desk.gputop("report", *words)
        assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert "on this host" in pair.desk.gputop("stacks", "ant:").stderr


def test_one_of_several_jobs_has_to_be_named() -> None:
    with Hosts() as hosts:
        ant = hosts.add("ant")
        ant.box.start([GPUTOP, "record", "--", "sleep", "600"])
        several = "ant: 2 jobs are running there"
        wait_until(lambda: several in hosts.desk.gputop("report", "ant:").stderr, "a second job")
        assert "phases" in hosts.desk.output_of([GPUTOP, "report", f"ant:{ant.job.id}"])


def test_ranks_of_one_host_are_listed_too(sandbox: Sandbox) -> None:
    os.mkfifo(sandbox.work / "early")
    script = 'RANK=0 "$0" <early & RANK=1 "$0"; wait'
    job = RunningJob(sandbox, command=["sh", "-c", script, PHASES])
    with (sandbox.work / "early").open("w") as early:
        # Both end a step before either begins the next, as an all-reduce would make them.
        for _ in range(STEPS):
            print(step(100_000, 4_000_000), file=early, flush=True)
            job.send_line(step(4_000_000, 100_000))
            assert [job.read_line(), job.read_line()] == ["done", "done"]
    recorded = job.finish()
    viewer = sandbox.terminal([GPUTOP, "view", recorded.path], (80, 24))
    viewer.wait_for("7 Ranks")
    viewer.keys("7")
    shown = viewer.wait_for(re.compile(r">rank 1 phases .*%\n rank 0 phases .*%"))
    assert "across hosts" not in shown
