"""memwhy keepers, on processes that were started plainly, and on their cores."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from attaching import target
from harness import (
    MEMWHY,
    PAGE,
    PROGRAMS,
    SANITIZED,
    SUPPORTED,
    build,
    domain,
    execute,
    flat,
    kinds,
    parse,
    python_for,
    read,
    refusal,
    succeed,
)
from stuck import started

HOLDS = PROGRAMS / "keepers/holds.py"


def ask(*arguments, memwhy=SANITIZED):
    return parse(succeed([memwhy, "keepers", "--format=json", *arguments]))


def core_of(pid):
    succeed(["gcore", "-o", "core", pid])
    return f"core.{pid}"


def names(answer, process=0):
    return [keeper["name"] for keeper in answer["processes"][process]["keepers"]]


@pytest.mark.parametrize("version", SUPPORTED)
def test_a_python_process_and_its_core(version):
    with started(python_for(version), HOLDS) as process:
        live = ask(process.pid)
        dumped = ask("--core", core_of(process.pid))
    for answer in live, dumped:
        [found] = answer["processes"]
        assert (answer["verdict"], found["seen"]) == ("unknown", "snapshot")
        assert names(answer)[:2] == ["table", "service.cache"]
        assert found["keepers"][1]["declaration"]["source"] == "self.cache = deque(maxlen=100)"
        counts = {row.get("type"): row["count"] for row in found["types"]}
        assert counts["Entry"] == 100
    assert live["processes"][0]["types"] == dumped["processes"][0]["types"]
    parts = live["processes"][0]["resident_parts"]
    assert parts["live_heap_bytes"] > 50 << 20 and parts["other_bytes"] < 2 << 20


MADE_MODULE = """
import sys, types
sys.modules["made"] = types.ModuleType("made")
sys.modules["made"].table = [bytes(100_000) for _ in range(200)]
rows = [bytes(100_000) for _ in range(100)]
print("ready", flush=True)
sys.stdin.read()
"""


def test_a_module_without_a_file_counts_as_a_library():
    with started(sys.executable, "-c", MADE_MODULE) as process:
        assert names(ask(process.pid))[:2] == ["rows", "made.table"]


NATIVE = {
    "map": "seen",
    "member": "server.state.pending",
    "thread-local": "scratch",
    "local": "results",
    "cycle": "Connection <-> Session",
}


def held(program, kind):
    env = {**os.environ, "LD_PRELOAD": str(build("keepers/holds.c", "-shared", "-fPIC"))}
    return started(program, kind, env=env)


@pytest.mark.parametrize("kind", NATIVE)
def test_a_native_process_and_its_core(kind):
    with held(build("keepers/native.cc"), kind) as process:
        assert names(ask(process.pid))[0] == NATIVE[kind]
        assert names(ask("--core", core_of(process.pid)))[0] == NATIVE[kind]


def test_a_cycle_without_vtables_is_named_by_its_shape():
    with held(build("keepers/native.rs"), "cycle") as process:
        assert names(ask(process.pid))[0] == "Node"


@pytest.mark.parametrize(("flag", "name"), [("-s", "(a global of target)"), ("-static", "kept")])
def test_stripped_and_static_programs(flag, name):
    with target("cache", flag) as process:
        answer = ask(process.pid)
    assert names(answer)[0] == name
    assert answer["processes"][0]["keepers"][0]["blocks"] == pytest.approx(4000, rel=0.01)


@pytest.mark.parametrize("program", ["native", "python"])
def test_the_blocks_found_are_those_of_the_ledger(program):
    command = [build("keepers/mixed.c")] if program == "native" else [sys.executable, HOLDS]
    with started(MEMWHY, "run", "--no-keepers", "-o", "run.mwhy", *command):
        recorded = read(recording="run.mwhy")
        found = ask(recorded["processes"][0]["pid"])
    # A block with a mapping of its own is found with the rest of its last page.
    for measure, rounding in ("live_blocks", 0), ("live_bytes", 32 * PAGE):
        expected = domain(recorded)[measure]
        assert domain(found)[measure] == pytest.approx(expected, abs=expected / 100 + rounding)


def test_what_grew_comes_first_and_a_full_cache_did_not_grow():
    with started(sys.executable, HOLDS, "grow", running=1) as process:
        answer = ask("--interval=1", process.pid, memwhy=MEMWHY)
        text = succeed([SANITIZED, "keepers", "--interval=1", process.pid])
    keepers = answer["processes"][0]["keepers"]
    assert answer["verdict"] == "growing" and answer["headline"].endswith("service.seen keeps it")
    assert [keeper["name"] for keeper in keepers if keeper["growing"]] == ["service.seen"]
    assert keepers[0]["use"]["source"].startswith("self.seen.append(")
    assert "It gained" in flat(text) and "By type" in text and "Resident" in text


def test_no_growth_is_not_clean():
    with target("cache") as process:
        answer = ask("--interval=0.3", process.pid)
    assert answer["verdict"] == "unknown" and "No keeper gained" in answer["headline"]


def test_two_recordings_are_compared():
    with started(sys.executable, HOLDS, running=1) as process:
        first = ask("--record=old.mwhy", process.pid)
        process.stdin.write(b"more\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"ready\n"
        ask("--record=new.mwhy", process.pid)
    assert read(recording="old.mwhy") == first
    answer = parse(succeed([SANITIZED, "diff", "--format=json", "old.mwhy", "new.mwhy"]))
    assert answer["verdict"] == "growing"
    assert answer["findings"][0]["summary"].startswith("In the new recording, service.seen")
    for format_ in "text", "html", "massif", "folded", "pprof":
        succeed([SANITIZED, "report", "-f", format_, "-o", "out", "new.mwhy"])


def test_a_tree_of_workers():
    shell = f"{sys.executable} {HOLDS} <&3 & wait"
    with started("sh", "-c", f"exec 3<&0; {shell}") as process:
        answer = ask("--tree", process.pid)
    assert len(answer["processes"]) == 2 and names(answer, 1)[0] == "table"
    assert "table keeps" in answer["headline"]


def test_from_outside_a_container():
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    Path("inside").mkdir()
    if execute([*unshare, "mount", "-t", "tmpfs", "none", "inside"]).returncode:
        pytest.skip("namespaces are not allowed here")
    shutil.copy(build("attach/target.c"), "target")
    shell = "mount -t tmpfs none inside && cp target inside && exec inside/target cache"
    with started(*unshare, "sh", "-c", shell, running=1) as process:
        answer = ask("--tree", process.pid)
        assert names(answer, 1)[0] == "kept"
        inner = answer["processes"][1]["pid"]
        assert "another container" in execute([MEMWHY, "attach", inner]).stderr


def test_what_cannot_be_found_is_said():
    with target("cache", env={**os.environ, "LD_PRELOAD": "libjemalloc.so.2"}) as process:
        assert {"own-allocator", "unexplained-memory"} <= set(kinds(ask(process.pid)))


@pytest.mark.parametrize("mode", ["read", "epoll", "sleep", "allocate"])
def test_the_process_does_not_notice(mode):
    with target(mode) as process:
        for _ in range(5):
            ask(process.pid, memwhy=MEMWHY)
        assert process.communicate(b"\n")[0] == b"0\n"


def test_a_receive_that_waits_for_all_is_not_cut_short():
    program = """
import socket, sys, threading
ours, theirs = socket.socketpair()
theirs.send(b"abc")
threading.Thread(target=lambda: (input(), theirs.send(b"def"))).start()
print("ready", flush=True)
print(ours.recv(6, socket.MSG_WAITALL).decode())
"""
    with started(sys.executable, "-c", program) as process:
        ask(process.pid)
        assert process.communicate(b"\n")[0] == b"abcdef\n"


def test_bad_input():
    assert "there is no process" in refusal("keepers", "2147483647")
    Path("notes").write_text("mine")
    assert "not a core dump" in refusal("keepers", "--core", "notes")
    assert "--interval" in refusal("keepers", "--core", "notes", "--interval=1")
    with target("read") as process:
        assert "is not a recording" in refusal("keepers", "--record=notes", process.pid)
        core = Path(core_of(process.pid))
    assert Path("notes").read_text() == "mine"
    core.write_bytes(core.read_bytes()[: core.stat().st_size // 2])
    assert "cut short" in refusal("keepers", "--core", core)
