"""Measures memwhy beside heaptrack and Massif, and prints the tables of docs/performance.md."""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOADS = ROOT / "bench" / "loads"
MEMWHY = str(ROOT / "build" / "bin" / "memwhy")
PATIENCE = 30  # Massif is stopped at this many times the plain run
PEER_MEMORY_CAP = 12 << 30  # heaptrack has been seen to take all there is


@dataclass(frozen=True)
class Load:
    name: str
    command: list[str]
    target: float | None = None  # the most that memwhy may take, over the plain run
    stdin: Path = Path(os.devnull)
    environment: dict[str, str] = field(default_factory=dict)


def compile_load(name: str, scratch: Path) -> str:
    program = str(scratch / name)
    subprocess.run(["gcc", "-O2", "-g", "-pthread", LOADS / f"{name}.c", "-o", program], check=True)
    return program


def speed_loads(scratch: Path, torch_python: str | None) -> list[Load]:
    churn = compile_load("churn", scratch)
    spawn = "i=0; while [ $i -lt 500 ]; do /bin/true; i=$((i + 1)); done"
    loads = [
        Load("`orders.sql`", ["sqlite3", ":memory:"], 1.25, stdin=LOADS / "orders.sql"),
        Load("`hashes.pl`", ["perl", str(LOADS / "hashes.pl")], 1.6),
        Load("`churn.c`, 1 thread", [churn, "1"], 3.0),
        Load("`churn.c`, 2 threads", [churn, "2"], 3.0),
        Load(
            "`objects.py`",
            [sys.executable, str(LOADS / "objects.py")],
            environment={"PYTHONMALLOC": "malloc"},
        ),
    ]
    if torch_python:
        loads.append(Load("`train.py`", [torch_python, str(LOADS / "train.py")]))
    return [*loads, Load("500 short processes", ["bash", "-c", spawn])]


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY_CAP, PEER_MEMORY_CAP))


def seconds(prefix: list[str], load: Load, timeout: float | None = None) -> float:
    """Wall time of the whole command, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, load.stdin.open() as stdin:
        start = time.perf_counter()
        subprocess.run(
            prefix + load.command,
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env={**os.environ, **load.environment},
            preexec_fn=cap_memory,
            check=True,
            timeout=timeout,
        )
        return time.perf_counter() - start


def speed_row(load: Load, rounds: int, peers: bool) -> list[str]:
    tools = {"plain": [], "memwhy": [MEMWHY, "run", "--"]}
    # The peers record only the first process, so on that load they have nothing to compare.
    peers = peers and load.command[0] != "bash"
    if peers:
        tools["heaptrack"] = ["heaptrack", "-o", "out"]
    seconds([], load)  # warms the caches
    times: dict[str, list[float]] = {tool: [] for tool in tools}
    for _ in range(rounds):
        for tool, prefix in tools.items():
            times[tool].append(seconds(prefix, load))
    plain = statistics.median(times["plain"])
    ratios = {tool: statistics.median(values) / plain for tool, values in times.items()}
    ours = ratios["memwhy"]
    target = f"{load.target}x{'' if ours <= load.target else ' MISSED'}" if load.target else ""
    row = [load.name, f"{plain:.2f} s", f"**{ours:.2f}x**", target]
    if not peers:
        return [*row, "", "", ""]
    share = (ours - 1) / (ratios["heaptrack"] - 1)
    try:
        massif = f"{seconds(['valgrind', '--tool=massif'], load, plain * PATIENCE) / plain:.1f}x"
    except subprocess.TimeoutExpired:
        massif = f"over {PATIENCE}x"
    verdict = "" if share <= 1 / 3 else " MISSED"
    return [*row, f"{ratios['heaptrack']:.1f}x", massif, f"{share:.0%}{verdict}"]


def peak_resident(prefix: list[str], command: list[str], scratch: Path) -> int:
    """Of the program itself: `time` runs inside the tool, and so does not count the tool."""
    result = scratch / "resident"
    timed = [shutil.which("time") or "time", "-f", "%M", "-o", str(result), *command]
    subprocess.run(prefix + timed, capture_output=True, cwd=scratch, check=True)
    return int(result.read_text()) * 1024


def memory_rows(scratch: Path) -> list[list[str]]:
    hold = compile_load("hold", scratch)
    cases = [
        (f"{count:,} blocks of {size:,} B", [hold, str(count), str(size), "1"], count)
        for count, size in [(100, 16), (10**7, 16), (5 * 10**6, 100), (10**6, 1000), (10**5, 20000)]
    ]
    cases.append(("1,024,000 of 100 B in 256 threads", [hold, "1024000", "100", "256"], 1024000))
    rows = []
    for name, command, blocks in cases:
        plain = peak_resident([], command, scratch)
        added = peak_resident([MEMWHY, "run", "-o", "memory.mwhy", "--"], command, scratch) - plain
        allowed = 16e6 + 32 * blocks
        verdict = "" if added <= allowed else " MISSED"
        rows.append([name, f"{added / 1e6:.1f} MB", f"{allowed / 1e6:.1f} MB{verdict}"])
    return rows


def size_rows(scratch: Path) -> list[list[str]]:
    churn = compile_load("churn", scratch)
    recording = scratch / "size.mwhy"
    rows = []
    for calls in [10**7, 10**8]:
        command = [MEMWHY, "run", "-o", str(recording), "--", churn, "1", str(calls)]
        subprocess.run(command, capture_output=True, check=True)
        rows.append([f"`churn.c`, {calls:,} calls", f"{recording.stat().st_size / 1e3:.0f} kB"])
    return rows


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(list(cells))
    print("|" + "---|" * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="interleaved runs of each tool")
    parser.add_argument("--only", metavar="TEXT", help="just the speed of loads with this name")
    parser.add_argument("--no-peers", action="store_true", help="leave out heaptrack and Massif")
    parser.add_argument("--torch", metavar="PYTHON", help="a Python with PyTorch, for train.py")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        print_heading(
            "Load", "Plain", "memwhy", "Target", "heaptrack", "Massif", "Share of heaptrack's cost"
        )
        torch_python = options.torch and os.path.abspath(options.torch)
        for load in speed_loads(scratch, torch_python):
            if (options.only or "") in load.name:
                print_row(speed_row(load, options.rounds, not options.no_peers))
        if options.only is not None:
            return
        print_heading("Live at once", "Added", "Allowed")
        for row in memory_rows(scratch):
            print_row(row)
        print_heading("Load", "Recording")
        for row in size_rows(scratch):
            print_row(row)


if __name__ == "__main__":
    main()
