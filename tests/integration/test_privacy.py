"""What memwhy keeps from other users, and what no input can make it do."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

from harness import MEMWHY, RECORDING, build, execute, run_command, succeed


def test_every_file_is_private_whatever_the_umask():
    Path("file.supp").write_text("leak:nothing\n")
    listing = "sleep 0.2; find . -name '*mwhy*' -exec find {} -printf '%m %p\n' ';'"
    command = [MEMWHY, "check", "--suppressions=file.supp", "-o", RECORDING, "sh", "-c", listing]
    modes = dict(line.split()[::-1] for line in succeed(command, umask=0).splitlines())
    assert len(modes) >= 5 and set(modes.values()) == {"600", "700"}
    assert os.stat(RECORDING).st_mode & 0o777 == 0o600


def test_no_input_runs_a_command_or_contacts_a_host():
    """Left to itself, elfutils would ask DEBUGINFOD_URLS for the stripped program's symbols."""
    program = shutil.copy(build("leaks.c", "-DCASE=list", "-s"), "./$(touch ran);`touch ran`")
    succeed(["valgrind", "--leak-check=full", "--log-file=log", program])
    succeed(["gzip", "log"])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        Path("log.xml").write_text(
            f'<?xml version="1.0"?>\n<!DOCTYPE valgrindoutput SYSTEM "{address}/dtd">\n'
            f'<valgrindoutput><include href="{address}"/></valgrindoutput>\n'
        )
        execute(run_command("sh", "-c", '"$0"; kill -9 $PPID', program))
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as waiting:
            for words in [
                ["report", RECORDING],
                ["report", "-f", "html", RECORDING],
                ["pack", RECORDING],
                ["diff", RECORDING, RECORDING],
                ["explain", "log.gz"],
                ["explain", "log.xml"],
                ["hang", waiting.pid],
            ]:
                tracer = ["strace", "-f", "-o", "calls", "-e", "trace=execve,execveat,%network"]
                result = execute([*tracer, MEMWHY, *words], env={"DEBUGINFOD_URLS": address})
                assert result.returncode == 0, result.stderr
                assert re.findall(r"^\d+ +(\w+)\(", Path("calls").read_text(), re.M) == ["execve"]
    assert not Path("ran").exists()
