"""Perfetto's own trace processor, through a tool that is not part of this repository.

PERFETTO_QUERY names the tool, which is run as `TOOL TRACE SQL` and prints tab-separated rows."""

import os
import subprocess
from pathlib import Path

from .paths import REPO

_TOOL = Path(os.environ.get("PERFETTO_QUERY", REPO.parent / "shared" / "tools" / "perfetto-query"))
_NO_ENGINE, _NO_INTERPRETER = 2, 127


class UnavailableError(Exception):
    pass


def query(trace: Path, sql: str) -> list[list[str]]:
    if not os.access(_TOOL, os.X_OK):
        raise UnavailableError("no perfetto-query; PERFETTO_QUERY names it")
    done = subprocess.run(
        [_TOOL, trace, sql], capture_output=True, text=True, timeout=120, check=False
    )
    if done.returncode in (_NO_ENGINE, _NO_INTERPRETER):
        raise UnavailableError("perfetto-query lacks node or its engine; see PERFETTO_DIST")
    assert done.returncode == 0, done.stderr
    return [line.split("\t") for line in done.stdout.splitlines()]
