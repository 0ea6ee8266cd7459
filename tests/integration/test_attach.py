"""memwhy attach, on processes that were started plainly."""

import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from attaching import ROUNDS, attach, attached, ends_well, has_tables, target
from harness import (
    INCLUDE,
    MEMWHY,
    RECORDING,
    SUPPORTED,
    build,
    domain,
    execute,
    flat,
    kinds,
    line_of,
    needs_build,
    python_for,
    read,
    refusal,
    standin,
    succeed,
    total,
)
from stuck import started, wait_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
HARM = ["allocate", "compute", "dlopen", "fork", "read", "epoll", "sleep"]


@pytest.mark.parametrize("mode", HARM)
def test_many_attaches_do_no_harm(mode):
    with target(mode) as process:
        for _ in range(ROUNDS):
            attach(process.pid, "--for=0.01")
        assert not has_tables(process.pid)
        ends_well(process, mode)


# A wait in epoll_wait or nanosleep may then fail with EINTR, as the manual says.
@pytest.mark.parametrize("mode", ["allocate", "compute", "dlopen", "read"])
def test_killing_memwhy_does_no_harm(mode):
    chance = random.Random(1)
    with target(mode, env={**os.environ, "MAY_LOSE_DLERROR": "1"}) as process:
        command = [MEMWHY, "attach", "-q", "--for=0.01", "-o", RECORDING, str(process.pid)]
        for _ in range(max(ROUNDS // 5, 20)):
            with subprocess.Popen(command) as memwhy:
                time.sleep(chance.random() ** 2 / 10)
                memwhy.kill()
        attach(process.pid, "--for=0.01")
        ends_well(process, mode)


def imports_of(pid):
    """The addresses that the program calls through, and the protection of its pages."""
    mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    own = [words for words in mappings if words[-1].endswith("/target")]
    start, end = (int(word, 16) for word in own[-2][0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return memory.read(end - start), [words[:2] for words in own]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_process_is_left_as_it_was(ending):
    with target("allocate", "-Wl,-z,now") as process:
        before = imports_of(process.pid)
        with attached(process.pid) as memwhy:
            assert imports_of(process.pid)[0] != before[0]
            memwhy.send_signal(ending)
        assert memwhy.returncode == (-ending if ending == signal.SIGKILL else 0)
        wait_until(lambda: imports_of(process.pid) == before)
        succeed([MEMWHY, "pack", RECORDING])
        assert read()["processes"][0]["state"] == "running"
        ends_well(process, "allocate")


def until_it_has(condition, pid, *options):
    with attached(pid, *options):
        wait_until(lambda: condition(read()))
    return read()


def heap_exceeds(size):
    return lambda answer: domain(answer)["live_bytes"] > size


@pytest.mark.parametrize("options", [[], ["--sample", "--keepers"]])
def test_growth_with_its_line_and_its_keeper(options):
    def is_ready(answer):
        return heap_exceeds(40 << 20)(answer) and "keepers" in answer["processes"][0]

    with target("leak") as process:
        answer = until_it_has(is_ready, process.pid, *options)
    [found] = answer["processes"]
    assert (answer["verdict"], found["seen"]) == ("growing", "from-middle")
    assert found["keepers"][0]["name"] == "kept" and "starts-in-middle" in kinds(answer)
    lines = [frame.get("line") for frame in found["growth"][0]["stack"]]
    assert line_of("attach/target.c", "leaks here") in lines


def test_a_cache_that_was_full_already_is_not_growth():
    with target("cache") as process:
        answer = until_it_has(heap_exceeds(20 << 20), process.pid)
    [found] = answer["processes"]
    assert (answer["verdict"], found["growth"][0]["sign"]) == ("unknown", "replaced-older")
    assert found["resident_parts"]["earlier_bytes"] > (70 << 20) - domain(answer)["live_bytes"]


def test_a_library_that_is_loaded_later_is_recorded():
    with target("plugin") as process, attached(process.pid):
        Path("go").touch()
        assert process.stdout.readline() == b"loaded\n"
    assert total(domain(read()), "box", "live_blocks") == 1000


def test_forked_children_are_recorded():
    with target("fork") as process:
        answer = until_it_has(lambda answer: len(answer["processes"]) > 2, process.pid)
    assert (answer["processes"][1]["forked"], domain(answer, process=1)["peak_blocks"]) == (
        True,
        1000,
    )


SERVICE = """
import sys
kept = []
def serve():
    kept.append(bytearray(1 << 20))
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(30):
        serve()
    sys.exit(3)
"""


@pytest.mark.parametrize("version", SUPPORTED)
def test_python_lines_until_the_process_ends(version):
    Path("service.py").write_text(SERVICE)
    with started(python_for(version), "service.py") as process, attached(process.pid) as memwhy:
        process.communicate(b"go\n")
        assert (process.returncode, memwhy.wait()) == (3, 0)
    answer = read()
    [site, *_] = domain(answer)["sites"]
    assert answer["processes"][0]["exit_status"] == 3 and site["peak_blocks"] == 30
    assert ("serve", 5) in [(frame.get("function"), frame.get("line")) for frame in site["stack"]]


@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_a_preloaded_allocator(allocator):
    with target("allocate", env={**os.environ, "LD_PRELOAD": allocator}) as process:
        for _ in range(3):
            assert until_it_has(heap_exceeds(10_000), process.pid)
        ends_well(process, "allocate")


def test_devices_and_pools():
    program = build("attach/devices.c", INCLUDE, "-ldl")
    with started(program, standin()) as process, attached(process.pid):
        process.stdin.write(b"go\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"done\n"
    answer = read()
    assert domain(answer, "cuda:0")["live_bytes"] == 4 << 20
    assert domain(answer, "pool:own")["live_bytes"] == 4096


def refused(pid, *prefix):
    before = Path(f"/proc/{pid}/maps").read_text()
    result = execute([*prefix, MEMWHY, "attach", "-q", "--for=0.01", "-o", RECORDING, pid])
    assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
    assert f"`memwhy keepers {pid}`" in result.stderr
    assert Path(f"/proc/{pid}/maps").read_text() == before
    return result.stderr


def test_a_static_program_is_refused():
    with target("read", "-static") as process:
        assert "statically linked" in refused(process.pid)
    assert not os.listdir()


def test_a_stopped_process_is_refused():
    with target("read") as process:
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        assert "it is stopped" in refused(process.pid)


def test_a_process_that_is_being_recorded_is_refused():
    with target("read") as process, attached(process.pid):
        assert "another memwhy" in refused(process.pid)
    with started(MEMWHY, "run", "-o", "run.mwhy", build("attach/target.c"), "read"):
        pid = read(recording="run.mwhy")["processes"][0]["pid"]
        assert "since its start" in refused(pid)


@as_root
def test_seccomp_filters_are_read():
    filtered, program = build("attach/filtered.c"), build("attach/target.c")
    with started(filtered, "kill", program, "read") as process:
        assert "seccomp filter may kill" in refused(process.pid)
    with started(filtered, "fail", program, "read") as process:
        attach(process.pid, "--for=0.01")
        ends_well(process, "read")


def test_a_filter_that_memwhy_has_too_is_tried():
    filtered, program = build("attach/filtered.c"), build("attach/target.c")
    with started(filtered, "kill", program, "read") as process:
        assert "seccomp filter may kill" in refused(process.pid, filtered, "kill")
    with started(filtered, "fail", program, "read") as process:
        command = MEMWHY, "attach", "--for=0.01", "-o", RECORDING, process.pid
        succeed([filtered, "fail", *command])


@as_root
@needs_build
def test_the_process_of_another_user():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for part, path in [
            ("bin", MEMWHY),
            ("lib", Path(MEMWHY).parents[1] / "lib/libmemwhy-probe.so"),
        ]:
            Path(folder, part).mkdir()
            shutil.copy(path, Path(folder, part))
        program = shutil.copy(build("attach/target.c"), folder)
        with started(program, "allocate", running=9, user=65534, group=65534) as process:
            command = [f"{folder}/bin/memwhy", "attach", "--for=0.5", process.pid, "-o"]
            assert "may not write to" in execute([*command, RECORDING]).stderr
            succeed([*command, f"{folder}/other.mwhy"])
            ends_well(process, "allocate")
        assert domain(read(recording=f"{folder}/other.mwhy"))["allocations"]


def test_a_thread_that_the_loader_waits_for_is_let_go():
    """The constructor waits for the only thread that could be borrowed."""
    library = build("attach/waits.c", "-shared", "-fPIC", "-DLIBRARY")
    with started(build("attach/waits.c", "-rdynamic", "-ldl"), library) as process:
        command = [MEMWHY, "attach", "-q", "--for=0.01", "-o", RECORDING, str(process.pid)]
        with subprocess.Popen(command) as memwhy:
            status = Path(f"/proc/{process.pid}/status")
            wait_until(lambda: "SigBlk:\tffff" in status.read_text())
            process.stdin.write(b"go\n")
            process.stdin.flush()
            assert process.stdout.readline() == b"loaded\n"
        assert memwhy.returncode == 0


def test_bad_operands():
    assert "there is no process" in refusal("attach", "2147483647")
    assert "one process id" in refusal("attach", "1 2")
    Path("notes").write_text("mine")
    with started(sys.executable, "-c", "print('ready', flush=True); input()") as process:
        result = execute([MEMWHY, "attach", "-o", "notes", process.pid])
    assert "is not a recording" in flat(result.stderr) and Path("notes").read_text() == "mine"


LISTS_LIBRARIES = """
import ctypes, select, sys, threading, time
word = ctypes.c_void_p
callback = ctypes.CFUNCTYPE(ctypes.c_int, word, word, word)(lambda *_: 0)
def list_libraries():
    while True:
        ctypes.CDLL(None).dl_iterate_phdr(callback, None)
        time.sleep(0.001)
threading.Thread(target=list_libraries, daemon=True).start()
print("ready", flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    for _ in range(50):
        blocks = [bytes(1000) for _ in range(1000)]
print(0)
"""


@pytest.mark.parametrize("round_", range(4))
def test_a_thread_that_holds_the_loaders_list_and_wants_the_gil(round_):
    with started(sys.executable, "-c", LISTS_LIBRARIES, running=2) as process:
        attach(process.pid, "--for=0.05")
        ends_well(process, "python")


def test_an_exec_ends_the_recording():
    program = "import os; print('ready', flush=True); input(); os.execlp('sleep', 'sleep', '300')"
    with started(sys.executable, "-c", program) as process, attached(process.pid) as memwhy:
        process.stdin.write(b"go\n")
        process.stdin.flush()
        assert memwhy.wait() == 0
    assert read()["processes"][0]["state"] == "replaced"


def test_ctrl_c_ends_the_search_for_a_thread():
    program = "import os; print('ready', flush=True); os.write(os.pipe()[1], bytes(4 << 20))"
    with started(sys.executable, "-c", program) as process:
        command = [MEMWHY, "attach", "-o", RECORDING, str(process.pid)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as memwhy:
            wait_until(Path(RECORDING).exists)
            memwhy.send_signal(signal.SIGINT)
            assert "was interrupted" in memwhy.communicate()[1] and memwhy.returncode == 2
    assert not os.listdir()
