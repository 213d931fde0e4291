"""Fixtures for the end-to-end tests."""

from collections.abc import Iterator

import pytest
from support.paths import CUDA_JOB
from support.sandbox import Recorded, Sandbox


@pytest.fixture(params=["io_uring", "poll"])
def either_loop(request: pytest.FixtureRequest, sandbox: Sandbox) -> None:
    """Where io_uring is refused, the hub uses poll both times."""
    if request.param == "poll":
        sandbox.env["GPUTOP_IO_URING"] = "0"


@pytest.fixture(scope="session")
def known() -> Iterator[Recorded]:
    """A recording of every kind of work, which no test may change."""
    with Sandbox(doubles=True) as box:
        yield box.record(CUDA_JOB, "known", "3")
