"""The viewer on a job that never synchronises. bench/latency.py measures how soon it shows."""

from collections import Counter
from pathlib import Path

from support import screen
from support.chrome import ChromeTrace, Span
from support.paths import GPUTOP
from support.sandbox import Sandbox
from support.tmux import Terminal


def take_snapshot(terminal: Terminal, previous: Path | None = None) -> Path:
    terminal.keys("s")
    shown = terminal.wait_for(lambda text: screen.saved_snapshot(text) not in (None, previous))
    path = screen.saved_snapshot(shown)
    assert path
    return path


def quit_at_end(terminal: Terminal) -> None:
    terminal.wait_for(screen.has_exited)
    terminal.keys("q")
    assert terminal.exit_status() == 0


def identities(kernels: list[Span]) -> Counter[tuple[str, int, int, int]]:
    return Counter(
        (kernel.name, kernel.args["stream"], kernel.start_ns, kernel.end_ns) for kernel in kernels
    )


def compare_with_recording(label: str, snapshot: ChromeTrace, whole: ChromeTrace) -> bool:
    from_ns, to_ns = snapshot.window_ns()
    wanted = identities(
        [k for k in whole.spans("kernel") if k.start_ns < to_ns and k.end_ns >= from_ns]
    )
    held = identities(snapshot.spans("kernel"))
    missing_ms = [round((start_ns - to_ns) / 1e6) for _, _, start_ns, _ in wanted - held]
    print(
        f"\n{label}: {held.total()} of {wanted.total()} kernels in {(to_ns - from_ns) / 1e9:.3f} s"
    )
    if missing_ms:
        print(f"the missing ones start {min(missing_ms)} to {max(missing_ms)} ms from its end")
    return bool(wanted) and held == wanted


def test_snapshots_hold_every_kernel_of_their_windows(sandbox: Sandbox, unsynced: Path) -> None:
    terminal = sandbox.terminal([GPUTOP, "-o", "job.gputop", "--", unsynced, "1", "13000x1000"])
    # More than 10 s in, so that both ends of the window cut through running work.
    shown = terminal.wait_for(lambda text: screen.kernel_count(text) > 10_500, timeout_s=40)
    (sandbox.work / "screen-live.txt").write_text(shown)
    live_path = take_snapshot(terminal)
    terminal.keys("Space")
    terminal.wait_for(screen.is_paused)
    paused_path = take_snapshot(terminal, previous=live_path)
    terminal.keys("Space")
    quit_at_end(terminal)

    whole = sandbox.convert(sandbox.work / "job.gputop")
    live, paused = ChromeTrace(live_path), ChromeTrace(paused_path)
    live_is_complete = compare_with_recording("live snapshot", live, whole)
    paused_is_complete = compare_with_recording("paused snapshot", paused, whole)
    assert len(whole.spans("kernel")) == 13_000
    assert live_is_complete
    assert paused_is_complete
    from_ns, to_ns = live.window_ns()
    assert round((to_ns - from_ns) / 1e9, 1) == 10
    assert live_path.parent == sandbox.work


def test_launches_behind_a_long_kernel_show_as_pending(sandbox: Sandbox, unsynced: Path) -> None:
    job = ["1", "10x50", "1x2000000", "10x50"]
    terminal = sandbox.terminal([GPUTOP, "-o", "job.gputop", "--", unsynced, *job])

    def accounts_for_all(text: str) -> bool:
        pending = screen.pending_count(text)
        return pending >= 11 and screen.kernel_count(text) + pending == 21

    shown = terminal.wait_for(accounts_for_all)
    (sandbox.work / "screen-pending.txt").write_text(shown)
    print(f"\n{screen.kernel_count(shown)} kernels shown, {screen.pending_count(shown)} pending")
    terminal.wait_for(
        lambda text: screen.kernel_count(text) == 21 and not screen.pending_count(text)
    )
    quit_at_end(terminal)


def test_views_name_the_kernel_and_its_launcher(sandbox: Sandbox, unsynced: Path) -> None:
    terminal = sandbox.terminal([GPUTOP, "--", unsynced, "1", "1000x1000"])
    views = {"1": "stream ", "2": "spin", "3": "enqueue_spin"}
    terminal.wait_for(screen.kernel_count)
    for key, text in views.items():
        terminal.keys(key)
        (sandbox.work / f"screen-{key}.txt").write_text(terminal.wait_for(text))
    quit_at_end(terminal)
