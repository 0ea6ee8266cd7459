"""Measures the HTML page, and the merging of a job's recordings. The argument is a Python that has
PyTorch."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from run import MEMWHY, TRAIN, compile_load, judged, peak_resident, print_heading, print_row


def page_rows(scratch: Path) -> list[list[str]]:
    page, recording = scratch / "train.html", str(scratch / "train.mwhy")
    train = [sys.argv[1], *TRAIN[1:]]
    subprocess.run([MEMWHY, "run", "-q", "-o", recording, *train], capture_output=True, check=True)
    subprocess.run([MEMWHY, "report", "-f", "html", "-o", str(page), recording], check=True)
    events: list[object] = []
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.on("console", lambda message: events.append(message))
        tab.on("pageerror", lambda error: events.append(error))
        tab.on("request", lambda request: events.append(request))
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.locator(".flame button").nth(1).click()
        taken = time.perf_counter() - start
    size = page.stat().st_size
    return [
        ["Size", f"{size / 1e6:.1f} MB", judged("5 MB", size < 5e6)],
        ["Until the flame graph has zoomed", f"{taken:.2f} s", judged("2 s", taken < 2)],
        [
            "Errors, and requests beside the page",
            str(len(events) - 1),
            judged("0", len(events) == 1),
        ],
    ]


def job_rows(scratch: Path) -> list[list[str]]:
    churn = compile_load("churn", scratch)
    paths = [str(scratch / f"job.{rank}.mwhy") for rank in range(1000)]
    for rank, path in enumerate(paths):
        command = [MEMWHY, "run", "-q", "-o", path, churn, "1", "30000"]
        env = {**os.environ, "RANK": str(rank)}
        subprocess.run(command, env=env, capture_output=True, check=True)
    rows = []
    for count in [100, 1000]:
        start = time.perf_counter()
        resident = peak_resident([], [MEMWHY, "report", *paths[:count]], scratch)
        taken = time.perf_counter() - start
        memory = judged(f"{resident / 1e6:.0f} MB (1 GB)", resident < 1e9)
        rows.append([f"{count:,}", f"{taken:.2f} s", f"{taken / count * 1e3:.1f} ms", memory])
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_heading("The page for `train.py`", "Measured", "Target")
        for row in page_rows(Path(folder)):
            print_row(row)
        print_heading("Ranks of `churn.c`", "Report", "For each", "Memory")
        for row in job_rows(Path(folder)):
            print_row(row)


if __name__ == "__main__":
    main()
