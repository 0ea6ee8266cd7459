"""Measures `memwhy explain` on a large training log with a dump at its end, beside grep."""

from __future__ import annotations

import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from run import MEMWHY, print_heading, print_row

SIZE = 10**9
ROUNDS = 3
DUMP = [
    "Allocator (GPU_0_bfc) ran out of memory trying to allocate 4.00MiB (rounded to 4194304)",
    "Next region of size 41943040000",
    *(f"InUse at {n << 22:x} of size 4194304 next {n + 1}" for n in range(10000)),
    "Total bytes in pool: 41943040000 memory_limit_: 41943040000 available bytes: 0",
]


def chatter() -> list[str]:
    """Ordinary lines of a training log, with words that also occur in out-of-memory dumps."""
    generator = random.Random(1)
    forms = [
        "2031-01-02 03:04:05,{0:03} [rank{1}] INFO step {2} loss={3:.4f} lr=3e-4 time={0}",
        "[rank{1}]: GPU memory allocated: {3:.2f} GiB, reserved {0} MiB, free at step {2}",
        "Epoch {1}: {0}%|\x1b[32m#####     \x1b[0m| {2}/90000 [01:02<03:04, {3:.2f}it/s]",
        "Thread {1} saved <Checkpoint object at 0x7f{2:010x}> of size {0}",
    ]
    return [
        generator.choice(forms).format(step % 1000, step % 8, step, generator.random())
        for step in range(100000)
    ]


def write_log(path: Path, dress: Callable[[str], str]) -> None:
    piece = "".join(map(dress, chatter())).encode()
    with path.open("wb") as log:
        while log.tell() < SIZE:
            log.write(piece)
        log.write("".join(map(dress, DUMP)).encode())


def measure(command: list[str], scratch: Path) -> tuple[float, int, str]:
    """Runs the command. Returns its seconds, its peak resident bytes and its output."""
    resident = scratch / "resident"
    timed = [shutil.which("time") or "time", "-f", "%M", "-o", str(resident), *command]
    start = time.perf_counter()
    output = subprocess.run(timed, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, int(resident.read_text()) * 1024, output


def row(name: str, log: Path, size: int, peer: list[str]) -> list[str]:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(measure([MEMWHY, "explain", str(log)], log.parent))
        theirs.append(measure([*peer, "-c", "-F", "ran out of memory", str(log)], log.parent))
    assert "(retained)" in ours[0][2]
    seconds = statistics.median(run[0] for run in ours)
    ratio = seconds / statistics.median(run[0] for run in theirs)
    resident = max(run[1] for run in ours)
    return [name, f"{size / seconds / 1e6:,.0f} MB/s", f"{ratio:.1f}x", f"{resident / 1e6:.0f} MB"]


def main() -> None:
    print_heading("1 GB log", "Speed", "Time over grep's", "Peak resident")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        write_log(log, lambda line: json.dumps({"log": line + "\n", "stream": "stderr"}) + "\n")
        print_row(row("Docker's JSON lines", log, log.stat().st_size, ["grep"]))
        write_log(log, lambda line: line + "\n")
        size = log.stat().st_size
        print_row(row("Plain", log, size, ["grep"]))
        for packer, suffix, peer in [("gzip", ".gz", "zgrep"), ("zstd", ".zst", "zstdgrep")]:
            subprocess.run([packer, "-q", "-1", "-k", log], check=True)
            print_row(row(packer, log.with_suffix(suffix), size, [peer]))


if __name__ == "__main__":
    main()
