"""Attaches memwhy to processes."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness import MEMWHY, RECORDING, build, execute
from stuck import started

ROUNDS = int(os.environ.get("ATTACHES", "10"))


def target(mode, *flags, **options):
    plugin = build("attach/plugin.c", "-shared", "-fPIC")
    return started(build("attach/target.c", *flags), mode, plugin, running=9, **options)


def attach(pid, *options):
    result = execute([MEMWHY, "attach", "-q", *options, "-o", RECORDING, pid])
    assert (result.returncode, result.stderr) == (0, "")


@contextlib.contextmanager
def attached(pid, *options):
    """Yields memwhy once it records, and ends it with SIGINT."""
    command = [MEMWHY, "attach", *options, "-o", RECORDING, str(pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as memwhy:
        try:
            assert memwhy.stderr.readline().startswith("memwhy: recording process")
            yield memwhy
        finally:
            memwhy.send_signal(signal.SIGINT)
            memwhy.communicate()


def has_tables(pid):
    return ".ledger" in Path(f"/proc/{pid}/maps").read_text()


def ends_well(process, mode):
    if mode in ("compute", "dlopen"):
        process.send_signal(signal.SIGUSR1)
    assert (process.communicate(b"\n", timeout=60)[0], process.returncode) == (b"0\n", 0)
