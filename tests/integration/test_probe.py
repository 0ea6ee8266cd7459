"""The probe's own rules: its hook table, its lock order, its assertions and its races."""

import re
import resource
import shutil
import signal
import sys
from pathlib import Path

import pytest
from harness import (
    BUILD,
    INCLUDE,
    LIBRARIES,
    LOADS,
    MEMWHY,
    ROOT,
    build,
    execute,
    needs_build,
    standin,
    succeed,
)

BUILT = BUILD / "tests"
PROBES = {"run": "libmemwhy-probe.so", "check": "memwhy-check/libmemwhy-probe.so"}


@pytest.mark.parametrize("command", PROBES)
def test_the_hook_table_lists_exactly_what_is_exported(command):
    probe = LIBRARIES / PROBES[command]
    sections = succeed(["readelf", "--sections", "--wide", probe])
    (place,) = re.findall(r" mw_hooks +\w+ +(\w+) \w+ (\w+)", sections)
    lister = build("lists_hooks.c", f"-I{ROOT}/src", "-ldl")
    rows = succeed([lister, probe, *place]).split()
    symbols = succeed(["nm", "--dynamic", "--defined-only", probe])
    exported = re.findall(r" [TW] (\S+)", symbols)
    others = ["__asan_default_options", "memwhy_ledger_folder", "memwhy_read_phase"]
    others += ["memwhy_attach"] * (command == "run")
    assert sorted([*rows, *others]) == sorted(exported)


@needs_build
@pytest.mark.parametrize("case", ["flush", "retry", "right-order"])
def test_the_core_is_right_at_awkward_moments(case):
    succeed([BUILT / "probe-internals", case])


@needs_build
@pytest.mark.parametrize("case", ["wrong-order", "same-rank"])
def test_a_lock_out_of_order_is_caught(case):
    result = execute([BUILT / "probe-internals", case])
    assert result.returncode == -signal.SIGABRT
    assert "assertion failed: follows_lock_order" in result.stderr


WORKLOADS = {
    "threads": lambda: [build(LOADS / "churn.c"), 4, 50000],
    "short threads": lambda: [build("short_threads.c")],
    "fork": lambda: [build("fork_storm.c")],
    "mmap": lambda: [build("mappings.c")],
    "operators": lambda: [build("operators.cc")],
    "signals": lambda: [build("signal_frames.c")],
    "pool": lambda: [build("annotated.c", INCLUDE), "plain"],
    "opencl": lambda: [build("opencl.c", "-lOpenCL")],
    "python": lambda: [sys.executable, "-c", "import json; json.dumps([[n] for n in range(9999)])"],
}


def under_debug_probe(words, program, **options):
    for folder in "bin", "lib/memwhy-check":
        Path(folder).mkdir(parents=True)
    shutil.copy(MEMWHY, "bin")
    shutil.copy(BUILT / "libdebug-probe.so", Path("lib", PROBES["run"]))
    shutil.copy(BUILT / "libdebug-check.so", Path("lib", PROBES["check"]))
    result = execute(["bin/memwhy", *words, "-o", "test.mwhy", "--", *program], **options)
    assert "assertion failed" not in result.stderr
    return result


@needs_build
@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_no_assertion_fails(command, workload):
    options = {"env": {"POCL_DEVICES": "pthread pthread"}}
    assert under_debug_probe([command], WORKLOADS[workload](), **options).returncode == 0


@needs_build
def test_no_assertion_fails_when_memory_runs_out():
    limits = {resource.RLIMIT_AS: 300 << 20}
    assert under_debug_probe(["run"], [build("exhausts.c"), 1 << 20], limits=limits).returncode == 3


@needs_build
def test_no_assertion_fails_with_guard_pages():
    assert under_debug_probe(["check", "--guard"], [build("errors.cc"), "many"]).returncode == 0


@needs_build
def test_no_assertion_fails_on_a_device():
    driver = standin()
    program = [build("cuda/client.c", "-DLINKED", driver), "linked", "kinds"]
    options = {"env": {"LD_LIBRARY_PATH": str(driver.parent)}}
    assert under_debug_probe(["run"], program, **options).returncode == 0
