"""The formats that other tools read, and hostile names in all of them."""

import os
import re
from pathlib import Path

import pytest
from harness import (
    NASTY,
    RECORDING,
    SANITIZED,
    build,
    domain,
    execute,
    record,
    record_nasty,
    refusal,
    report,
    succeed,
)


def pprof(*options):
    report("-f", "pprof", "-o", "heap.pb.gz")
    env = {"GOCACHE": os.path.abspath("cache"), "PPROF_TMPDIR": os.getcwd(), "GOTOOLCHAIN": "local"}
    return succeed(["go", "tool", "pprof", "-unit=B", *options, "heap.pb.gz"], env=env)


def test_pprof_reads_ours():
    heap = domain(record(build("operators.cc")))
    top = pprof("-top", "-lines")
    assert "Type: peak_space" in top and f"of {heap['peak_bytes']}B total" in top
    assert re.search(r"widen .*operators\.cc:\d+ \(inline\)", top)
    assert f"of {heap['live_bytes']}B total" in pprof("-top", "-inuse_space")
    assert re.search(rf"of {heap['allocations']}\w* total", pprof("-top", "-alloc_objects"))


@pytest.mark.parametrize(("moment", "expected"), [("peak", (8 << 20) + 1), ("end", 6 << 20)])
def test_folded_stacks_add_up(moment, expected):
    record(build("spike.c"))
    lines = [line.rsplit(" ", 1) for line in report("-f", "folded", "--at", moment).splitlines()]
    assert sum(int(size) for _, size in lines) == expected
    assert all(re.match(r"_start.*;main \(spike\.c:\d+\);", stack) for stack, _ in lines)


def test_exports_of_a_checkers_log():
    Path("log").write_text(
        execute(["valgrind", "--leak-check=full", build("leaks.c", "-DCASE=list")]).stderr
    )
    assert "main (leaks.c" in succeed([SANITIZED, "explain", "-f", "folded", "log"])
    assert "memory over time" in refusal("explain", "-f", "massif", "log")


def test_hostile_names_stay_text():
    answer = record_nasty()
    files = {frame.get("file", "") for site in domain(answer)["sites"] for frame in site["stack"]}
    assert any(NASTY in name and "\ufffd" in name for name in files)
    outputs = [report("-f", name) for name in ["text", "folded", "massif"]]
    outputs += [pprof("-top", "-lines"), succeed([SANITIZED, "diff", RECORDING, RECORDING])]
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", "".join(outputs))
    assert "<module>" in outputs[3] and "onerror" in outputs[0] and "onerror" in outputs[1]
    for line in outputs[1].splitlines():
        assert re.fullmatch(r"[^#]+ \d+", line) and not re.search(r"(^|;)tail", line)
    Path("massif.out").write_text(outputs[2])
    assert "onerror" in succeed(["ms_print", "massif.out"])
