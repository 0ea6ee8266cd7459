"""Measures `attach` beside `memray attach`, and `keepers`, on a process that is already running."""

from __future__ import annotations

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from run import LOADS, MEMWHY, judged, print_heading, print_row

ROUNDS = 5
SECONDS = 2
PATIENCE = 60  # seconds, after which a load counts as stuck


class Window(NamedTuple):
    usual: float  # the tenth percentile of a piece's time, which noise moves least
    longest: float


Load = subprocess.Popen[str]


def window_of(load: Load, seconds: float = 0) -> Window:
    assert load.stdin and load.stdout
    time.sleep(seconds)
    print(file=load.stdin, flush=True)
    usual, longest = map(float, load.stdout.readline().split())
    return Window(usual, longest)


def worker_of(load: Load) -> int:
    """Under `run` it is memwhy's child."""
    children = Path(f"/proc/{load.pid}/task/{load.pid}/children").read_text().split()
    return int(children[-1]) if children else load.pid


def slowdown(load: Load, twin: Load) -> float:
    """The machine's speed drifts, so the two take turns on one core. The twin then rests again."""
    cores = os.sched_getaffinity(0)
    twin.send_signal(signal.SIGCONT)
    for each in (load, twin):
        os.sched_setaffinity(worker_of(each), [min(cores)])
        window_of(each)
    ratio = window_of(load, SECONDS).usual / window_of(twin).usual
    twin.send_signal(signal.SIGSTOP)
    os.sched_setaffinity(worker_of(load), cores)
    window_of(load)
    return ratio


@contextlib.contextmanager
def started(
    *arguments: str, allocator: str = "malloc", prefix: tuple[str, ...] = ()
) -> Iterator[Load]:
    command = [*prefix, sys.executable, str(LOADS / "steady.py"), *arguments]
    env = {**os.environ, "PYTHONMALLOC": allocator}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=env) as load:
        window_of(load)
        watchdog = threading.Timer(PATIENCE, load.kill)
        watchdog.start()
        try:
            yield load
        finally:
            watchdog.cancel()
            load.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def under_memwhy(pid: int) -> Iterator[None]:
    command = [MEMWHY, "attach", "-o", "attached.mwhy", str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as memwhy:
        assert memwhy.stderr and b"recording process" in memwhy.stderr.readline()
        yield
        memwhy.terminate()
        memwhy.communicate()


@contextlib.contextmanager
def under_memray(pid: int) -> Iterator[None]:
    memray = [sys.executable, "-m", "memray"]
    options = ["--native", "--aggregate", "-f", "-o", "attached.bin"]
    subprocess.run(
        [*memray, "attach", *options, str(pid)], check=True, capture_output=True, timeout=PATIENCE
    )
    yield
    subprocess.run([*memray, "detach", str(pid)], check=True, capture_output=True, timeout=PATIENCE)


Tool = Callable[[int], contextlib.AbstractContextManager[None]]


def attach_once(tool: Tool, arguments: list[str]) -> tuple[float, float, float]:
    with started(*arguments) as load, started(*arguments) as twin:
        before = slowdown(load, twin)
        with tool(load.pid):
            pause = window_of(load, 0.2).longest
            during = slowdown(load, twin)
        return pause, during / before, slowdown(load, twin) / before


def cost_of_run(arguments: list[str]) -> float:
    prefix = (MEMWHY, "run", "-q", "-o", "run.mwhy", "--")
    with started(*arguments, prefix=prefix) as load, started(*arguments) as twin:
        return slowdown(load, twin)


def print_attaching(name: str, arguments: list[str]) -> None:
    tools: list[tuple[str, Tool]] = [("`attach`", under_memwhy), ("`memray attach`", under_memray)]
    for label, tool in tools:
        rounds = []
        for _ in range(ROUNDS):
            try:
                rounds.append(attach_once(tool, arguments))
            except (ValueError, OSError, subprocess.SubprocessError) as error:
                if tool is under_memwhy:
                    raise
                print(f"A round of {label} failed: {error}", file=sys.stderr)
        pause, during, after = map(statistics.median, zip(*rounds))
        cells = [f"{pause * 1000:.0f} ms", f"{during:.2f}x", f"{after:.3f}x"]
        if tool is under_memwhy:
            cells = [judged(cells[0], pause < 0.1), cells[1], judged(cells[2], after < 1.01)]
        print_row([name, label, *cells])
    cost = statistics.median(cost_of_run(arguments) for _ in range(ROUNDS))
    print_row([name, "`run`", "", f"{cost:.2f}x", ""])


def print_keepers() -> None:
    print_heading("`keepers`", "Answers in", "Longest pause")
    with started("4000", allocator="pymalloc") as load:
        times, pauses = [], []
        for _ in range(ROUNDS):
            start = time.perf_counter()
            answer = subprocess.check_output([MEMWHY, "keepers", str(load.pid)])
            times.append(time.perf_counter() - start)
            pauses.append(window_of(load).longest)
            assert b"tensors keeps" in answer
    taken = statistics.median(times)
    cells = [judged(f"{taken:.2f} s", taken <= 3), f"{statistics.median(pauses):.2f} s"]
    print_row(["PyTorch, with 4 GB in tensors", *cells])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print_heading("Process", "Tool", "Longest pause", "While recorded", "Afterwards")
        print_attaching("Python", [])
        print_attaching("With PyTorch", ["0"])
        print_keepers()


if __name__ == "__main__":
    main()
