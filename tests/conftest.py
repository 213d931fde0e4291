"""Fixtures for every test. Being here also puts tests/ on the import path, for `support`."""

from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("support")

from support.sandbox import Sandbox  # noqa: E402


@pytest.fixture
def sandbox() -> Iterator[Sandbox]:
    """A sandbox in which the test doubles stand in for the driver, CUPTI and NVML."""
    with Sandbox(doubles=True) as box:
        yield box
