"""Measures how the cost of `memwhy run` grows when a job is ten times as large."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from run import MEMWHY, Load, compile_load, peak_resident, print_heading, print_row, seconds

ROUNDS = 3
RUN = [MEMWHY, "run", "-o", "scale.mwhy", "--"]
CHILDREN = 'for i in $(seq "$1"); do "$0" 10000 100 1 & done; wait'


def cost(command: list[str], scratch: Path) -> tuple[float, float, int]:
    """Seconds without and with memwhy, and the largest peak of any process, memwhy included."""
    load = Load("", command)
    rounds = [(seconds(command, load), seconds(RUN + command, load)) for _ in range(ROUNDS)]
    plain, recorded = map(statistics.median, zip(*rounds))
    return plain, recorded, peak_resident([], RUN + command, scratch)


def row(name: str, count: int, command: Callable[[int], list[str]], scratch: Path) -> list[str]:
    tenth, whole = (cost(command(size), scratch) for size in [count // 10, count])
    figures = [f"{whole[0]:.2f} s", f"{whole[1]:.2f} s", f"{whole[2] / 1e6:,.0f} MB"]
    growths = [f"({large / small:.1f}x)" for small, large in zip(tenth, whole)]
    return [f"{count:,} {name}", *map(" ".join, zip(figures, growths))]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        hold, stacks = compile_load("hold", scratch), compile_load("stacks", scratch)
        jobs: list[tuple[str, int, Callable[[int], list[str]]]] = [
            ("live blocks", 10**8, lambda count: [hold, str(count), "16", "1"]),
            ("stacks", 5 * 10**6, lambda count: [stacks, str(count)]),
            ("threads", 1000, lambda count: [hold, str(count * 10000), "100", str(count)]),
            ("children", 1000, lambda count: ["sh", "-c", CHILDREN, hold, str(count)]),
        ]
        print_heading("Job", "Plain", "Recorded", "Largest process")
        for job in jobs:
            print_row(row(*job, scratch))


if __name__ == "__main__":
    main()
