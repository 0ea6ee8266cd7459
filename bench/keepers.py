"""Measures one look at the keepers, on graphs of several sizes."""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from run import LOADS, MEMWHY, compile_load, judged, print_heading, print_row

ROUNDS = 3


class Look(NamedTuple):
    blocks: float
    stopped: float  # these two are in seconds
    whole: float
    resident: float  # memwhy's own peak, in bytes


def own_peak(process: subprocess.Popen[bytes]) -> int:
    """Waits for its end. The peak that wait() gives would include its child's."""
    peak = 0
    while process.poll() is None:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) * 1024 if found else peak
        time.sleep(0.02)
    return peak


def look_at(command: list[str], scratch: Path) -> Look:
    recording = str(scratch / "look.mwhy")
    start = time.perf_counter()
    with subprocess.Popen([MEMWHY, "run", "-q", "--keepers", "-o", recording, *command]) as memwhy:
        resident = own_peak(memwhy)
    taken = time.perf_counter() - start
    answer = json.loads(subprocess.check_output([MEMWHY, "report", "-f", "json", recording]))
    process = answer["processes"][0]
    assert process["keepers"][0]["name"] in ("kept", "table")
    look = process["looks"][-1]
    return Look(look["blocks"], look["stopped_ns"] / 1e9, taken - look["time_ns"] / 1e9, resident)


def row(name: str, command: list[str], scratch: Path) -> list[str]:
    look = Look(*map(statistics.median, zip(*(look_at(command, scratch) for _ in range(ROUNDS)))))
    per_million = look.stopped / look.blocks * 1e6
    return [
        name,
        f"{look.blocks / 1e6:.1f} million",
        f"{look.stopped:.2f} s",
        judged(f"{per_million:.2f} s", per_million <= 1),
        f"{look.whole:.1f} s",
        judged(f"{look.resident / look.blocks:.0f} B", look.resident / look.blocks <= 100),
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        native, python = compile_load("hoard", scratch), [sys.executable, str(LOADS / "hoard.py")]
        print_heading("Heap", "Blocks", "Stopped", "Per million", "Until the end", "Per block")
        for count in [2 * 10**6, 2 * 10**7]:
            print_row(row("C, with random pointers", [native, str(count)], scratch))
        for count in [2 * 10**6, 2 * 10**7]:
            print_row(row("Python's dicts and lists", [*python, "objects", str(count)], scratch))
        for size in [1, 10]:
            command = [*python, "tensors", str(size * 1000)]
            print_row(row(f"PyTorch, {size} GB in tensors", command, scratch))


if __name__ == "__main__":
    main()
