"""Where the hub listens, and what it does with peers that it cannot understand."""

import os
import socket
import stat
import subprocess

import pytest
from support import wire
from support.checks import assert_exact, assert_refused
from support.paths import CUDA_JOB, GPUTOP
from support.running import RunningJob
from support.sandbox import Sandbox
from support.wire import Connection, Type


def refusal(link: Connection) -> str:
    while (message := link.receive()) and message[0] == Type.ORDER:
        continue
    assert message
    assert message[0] == Type.REFUSAL
    assert link.receive() is None
    return message[1].decode()


@pytest.mark.usefixtures("either_loop")
def test_bad_peers_are_refused_and_the_job_is_still_traced(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    path = sandbox.job_folders()[0] / "socket"
    for role in (wire.COLLECTOR, wire.READER):
        with Connection.to(path) as link:
            link.greet(role, wire.VERSION + 1)
            assert "another protocol" in refusal(link)
    with Connection.to(path) as link:
        link.greet(wire.READER)
        link.send(Type.QUERY, b"cut")
        assert "not a query" in refusal(link)
    with Connection.to(path) as link:
        link.greet(wire.COLLECTOR)
        link.send(Type.STRING, b"out of order", definition=9)
        assert "cannot read" in refusal(link)
    job.launch(100)
    assert_exact(sandbox, job.finish())
    sandbox.wait_until_idle()


def test_files_are_private_whatever_the_umask(sandbox: Sandbox) -> None:
    before = os.umask(0)
    try:
        assert sandbox.gputop("record", "--", "true").returncode == 0
    finally:
        os.umask(before)
    sandbox.wait_until_idle()
    made = [*sandbox.tmp.rglob("*"), *sandbox.state.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o700, 0o600}


@pytest.mark.parametrize("fault", ["open to others", "link", "file", "another's"])
def test_folder_that_is_not_private_is_refused(sandbox: Sandbox, fault: str) -> None:
    folder = sandbox.tmp / f"gputop-{os.getuid()}"
    if fault == "link":
        sandbox.state.chmod(0o700)
        folder.symlink_to(sandbox.state)
    elif fault == "file":
        folder.touch(0o600)
    elif fault == "open to others":
        folder.mkdir()
        folder.chmod(0o750)
    else:
        folder.mkdir(0o700)
        try:
            os.chown(folder, os.getuid() + 1, -1)
        except OSError:
            pytest.skip("only root can give a folder away")
    assert_refused(sandbox.gputop("record", "--", "touch", "ran"), 1, "not a private folder")
    assert_refused(sandbox.gputop("list"), 1, "not a private folder")
    assert not (sandbox.work / "ran").exists()


def test_chosen_folder_must_suit_a_socket(sandbox: Sandbox) -> None:
    for folder in ("relative", str(sandbox.tmp / ("x" * 100))):
        sandbox.env["GPUTOP_RUNTIME_DIR"] = folder
        assert_refused(sandbox.gputop("record", "--", "true"), 1, "GPUTOP_RUNTIME_DIR")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can be another user")
def test_another_user_is_turned_away_even_where_the_path_is_open(sandbox: Sandbox) -> None:
    job = RunningJob(sandbox)
    path = sandbox.job_folders()[0] / "socket"
    for part in (path, *path.parents[:4]):
        part.chmod(0o777)
    os.seteuid(12345)
    try:
        link = Connection.to(path)
    finally:
        os.seteuid(0)
    with link:
        assert link.receive() is None
    path.parents[1].chmod(0o700)
    job.launch(1)
    assert_exact(sandbox, job.finish())


def test_a_hub_that_ends_as_it_is_reached_leaves_its_recording(sandbox: Sandbox) -> None:
    sandbox.gputop("record", "--", CUDA_JOB, "known", "3")
    sandbox.wait_until_idle()
    report = [GPUTOP, "report", sandbox.job_id()]
    expected = sandbox.output_of(report)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(sandbox.job_folders()[0] / "socket"))
        listener.listen()
        listener.settimeout(60)
        reader = sandbox.start(report, stderr=subprocess.STDOUT)
        listener.accept()[0].close()
    assert (reader.communicate(timeout=60)[0], reader.returncode) == (expected, 0)
