"""libmemwhy-pool as a program uses it, with memwhy reading its dump or watching it."""

import re
from pathlib import Path

import pytest
from harness import (
    INCLUDE,
    LIBRARIES,
    POOL,
    ROOT,
    build,
    domain,
    execute,
    explain,
    explain_text,
    flat,
    line_of,
    read,
    record,
    run,
    standin,
    succeed,
)

MIB = 1 << 20
EXAMPLE = ROOT / "examples" / "pool.c"


def dump_of(program, *arguments):
    Path("dump").write_text(execute([program, *arguments]).stdout)
    return Path("dump").read_text().splitlines()[0], explain("dump")


@pytest.mark.parametrize(
    ("way", "verdict", "in_use"),
    [("retained", "retained", 64), ("tidied", "retained", 64), ("oversized", "oversized", 8)],
)
def test_the_dump_and_explain_agree(way, verdict, in_use):
    heading, answer = dump_of(build("pool_user.cc", *POOL), way)
    oom = answer["processes"][0]["oom"]
    assert heading.endswith(f"({verdict}).") and answer["verdict"] == verdict
    assert (oom["memory"], oom["limit_bytes"], oom["in_use_bytes"]) == (
        "my pool?",
        64 * MIB,
        in_use * MIB,
    )


def test_the_dump_of_a_fragmented_pool():
    heading, answer = dump_of(build(EXAMPLE, *POOL))
    oom = answer["processes"][0]["oom"]
    assert "largest hole is 4.00 MiB (fragmented)" in heading and answer["verdict"] == "fragmented"
    assert (oom["requested_bytes"], oom["largest_free_bytes"]) == (8 * MIB, 4 * MIB)
    assert oom["map"] == [{"free_bytes": 4 * MIB}, {"used_bytes": 4 * MIB}] * 8
    assert Path("dump").read_text().count(" label f32[1024,1024]\n") == 8


@pytest.mark.parametrize("way", ["healthy", "unlimited"])
def test_a_dump_without_a_failure_is_clean(way):
    heading, answer = dump_of(build("pool_user.cc", *POOL), way)
    assert "No request has failed" in heading and answer["verdict"] == "clean"
    assert "oom" not in answer["processes"][0] and "failed with" not in explain_text("dump")


@pytest.mark.parametrize("linking", [POOL, (INCLUDE, LIBRARIES / "libmemwhy-pool.a")])
def test_a_run_sees_the_pool(linking):
    summary = flat(run(build(EXAMPLE, *linking)).stderr)
    answer = read()
    oom = answer["processes"][0]["oom"]
    assert (answer["verdict"], oom["memory"]) == ("fragmented", "pool:tensors")
    assert oom["largest_free_bytes"] == 4 * MIB and oom["buffers"][0]["label"] == "f32[1024,1024]"
    assert f"main (pool.c:{line_of(EXAMPLE, 'blocks[i] = ')})" in summary
    assert set(re.findall(r"(\w+\.[ch]):\d", summary)) == {"pool.c"}  # none of the library's
    found = domain(answer, "pool:tensors")
    assert (found["peak_bytes"], found["live_bytes"], found["held_bytes"]) == (64 * MIB, 0, 0)


def test_a_run_follows_a_trim():
    found = domain(record(build("pool_user.cc", *POOL), "trimmed"), "pool:my pool?")
    assert (found["peak_held_bytes"], found["held_bytes"]) == (64 * MIB, 44 * MIB)


def test_a_bad_free_is_told():
    result = execute([build("pool_user.cc", *POOL), "twice"])
    assert result.returncode == 0 and result.stderr.endswith("which has already been freed\n")


def test_the_library_exports_only_its_interface():
    names = succeed(["nm", "-D", "--defined-only", "-j", LIBRARIES / "libmemwhy-pool.so"]).split()
    declared = re.findall(r"(memwhy_pool_\w+)\(", (ROOT / "include/memwhy/pool.h").read_text())
    assert "memwhy_pool_create" in names and sorted(names) == sorted(declared)


def test_kernels_run_in_its_memory():
    answer = record(build("pool_opencl.c", *POOL, "-lOpenCL"))
    assert domain(answer, "pool:svm")["allocations"] == 61
    assert domain(answer, "opencl:0")["live_bytes"] == 0


def on_standin(way):
    env = {"LD_LIBRARY_PATH": str(standin().parent)}
    env.update({"STANDIN_NO_VIRTUAL": "1"} if way == "regions" else {})
    return run(build("cuda/pool.c", *POOL, standin()), way, env=env)


@pytest.mark.parametrize("way", ["in-place", "regions"])
def test_cuda(way):
    result = on_standin(way)
    assert result.returncode == 0, result.stderr
    assert domain(read(), "cuda:1")["peak_bytes"] == 256 * MIB


def test_the_frameworks_entry_points():
    result = on_standin("frameworks")
    assert result.returncode == -6 and "memwhy pool cuda1: A request for 10.00 MiB" in result.stderr
    assert read()["verdict"] == "retained"
    assert f"(pool.c:{line_of('cuda/pool.c', 'the hoard')})" in flat(result.stderr)
