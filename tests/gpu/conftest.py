"""These tests need a real GPU. Run them with -s to see the figures that they measure.

With GPUTOP_TEST_KEEP set to a folder, each test leaves its recordings, snapshots and screens there.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from support import gpu
from support.sandbox import Sandbox


@pytest.fixture(scope="session", autouse=True)
def real_gpu() -> None:
    if reason := gpu.why_no_gpu():
        pytest.skip(reason)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    if reason := gpu.why_no_gpu():
        terminalreporter.write_line(
            f"The GPU tests were SKIPPED, and prove nothing here: {reason}."
        )


@pytest.fixture
def sandbox(request: pytest.FixtureRequest) -> Iterator[Sandbox]:
    """A sandbox with the real driver."""
    with Sandbox(doubles=False) as box:
        yield box
        gpu.keep_files(box.work, re.sub(r"\W+", "-", request.node.name).strip("-"))


@pytest.fixture(scope="session")
def nvcc() -> None:
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not on PATH")


@pytest.fixture(scope="session")
def unsynced(nvcc: None, tmp_path_factory: pytest.TempPathFactory) -> Path:
    return gpu.compile_program("unsynced", tmp_path_factory.mktemp("bin") / "unsynced")
