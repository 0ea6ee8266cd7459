"""Runs the programs of tests/programs/seeded.c, and compares the answers with the known ones."""

import contextlib
import json
import subprocess
import sys

from harness import MEMWHY, RECORDING, build, execute, functions, succeed

PACES = ["flat", "slow", "bursts", "beside busy processes"]


@contextlib.contextmanager
def busy_processes(count):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def mistake(seed, pace, *command):
    """What memwhy got wrong about that program, or None."""
    # The answers assume one call for each line; see the limits in docs/growth.md.
    program = build("seeded.c", "-fno-reorder-blocks")
    result = execute([MEMWHY, *command, "-qo", RECORDING, program, seed, pace])
    answer = json.loads(succeed([MEMWHY, "report", "--format=json", "--top=1", RECORDING]))
    growth = [each for each in answer["processes"][0].get("growth", []) if "sign" not in each]
    leaker = result.stdout.strip()
    if leaker == "none":
        expected = ("unknown" if result.returncode else "clean", None)
    else:
        expected = ("growing", leaker)
    place = functions(growth[0])[0] if answer["verdict"] == "growing" and growth else None
    found = (answer["verdict"], place)
    return None if found == expected else f"seed {seed}: {found} for {expected}"


def mistakes(seeds, pace, command=("run",)):
    with busy_processes(2 if pace == "beside busy processes" else 0):
        return [found for seed in seeds if (found := mistake(seed, pace, *command))]
