"""Pools that use <memwhy/annotate.h>."""

import resource

import pytest
from harness import (
    INCLUDE,
    ROOT,
    build,
    domain,
    execute,
    flat,
    kinds,
    line_of,
    lines_in,
    needs_x86,
    read,
    record,
    report,
    run,
    succeed,
)

MIB = 1 << 20
LIVE = sum((1000 + slot % 20) * 1024 for slot in range(64))


def annotated():
    return build("annotated.c", INCLUDE)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("gcc", ("-O0", "-std=c99", "-D_GNU_SOURCE")),
        ("gcc", ("-no-pie", "-fno-pic")),
        ("gcc", ("-no-pie", "-flto")),
        pytest.param("gcc", ("-no-pie", "-fno-pic", "-masm=intel"), marks=needs_x86),
        ("g++", ()),
        ("clang", ()),
        ("clang", ("-no-pie", "-fno-pic")),
    ],
)
def test_it_needs_no_linking(compiler, flags):
    program = build("annotated.c", INCLUDE, *flags, compiler=compiler)
    assert execute([program, "threads"]).returncode == 0
    pool = domain(record(program, "threads"), "pool:slots")
    assert (pool["live_bytes"], pool["live_blocks"], pool["allocations"]) == (LIVE, 64, 80064)
    assert (pool["peak_bytes"], pool["held_bytes"], pool["idle_bytes"]) == (LIVE, 64 * MIB, 0)


def test_it_can_be_compiled_out():
    answer = record(build("annotated.c", INCLUDE, "-DMEMWHY_NO_ANNOTATIONS"), "plain")
    assert "pool:slots" not in [found["name"] for found in answer["processes"][0]["domains"]]


def test_the_header_is_installed_and_draws_no_warnings():
    succeed(["cmake", "--install", ROOT / "build", "--prefix", "."])
    for compiler, language in [("gcc", "c"), ("clang", "c"), ("g++", "c++")]:
        strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-Iinclude"]
        result = execute(
            [compiler, *strict, "-x", language, "-"], input="#include <memwhy/annotate.h>\n"
        )
        assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(("way", "limit"), [("retained", 64), ("oversized", 80)])
def test_a_failure(way, limit):
    summary = run(annotated(), way).stderr
    answer = read()
    oom = answer["processes"][0]["oom"]
    assert (answer["verdict"], oom["memory"], oom["limit_bytes"]) == (
        way,
        "pool:slots",
        limit * MIB,
    )
    assert f"came from refuse (annotated.c:{line_of('annotated.c', 'turned down')})" in flat(
        summary
    )
    assert (oom["buffers"][0]["bytes"], oom["buffers"][0]["label"]) == (
        1019 * 1024,
        "f32[1019,256]\033",
    )
    assert "f32[1019,256]" in summary and "\033" not in summary + report()
    assert len(summary.splitlines()) <= 24


@pytest.mark.parametrize("way", ["fragmented", "killed"])
def test_holes_are_as_they_were_at_the_failure(way):
    summary = flat(run(annotated(), way).stderr)
    answer = read()
    oom = answer["processes"][0]["oom"]
    assert (answer["verdict"], oom["in_use_bytes"]) == ("fragmented", 30 * MIB)
    # Slots 29 to 33 are free, but the regions meet between them.
    assert oom["largest_free_bytes"] == 3 * MIB
    assert [extent.get("free_bytes", 0) // MIB for extent in oom["map"][28:32]] == [0, 3, 2, 0]
    assert f"left by drop (annotated.c:{line_of('annotated.c', 'taken back')})" in summary
    assert "The pool, by address" in report()
    assert domain(answer, "pool:slots")["live_blocks"] == (30 if way == "killed" else 15)


def test_a_refusal_despite_a_hole_is_not_explained_away():
    assert "A hole of 3.00 MiB was free" in flat(run(annotated(), "choosy").stderr)
    assert read()["verdict"] == "unknown"


def test_a_pool_that_the_host_starves():
    answer = record(annotated(), "starved", status=1, limits={resource.RLIMIT_AS: 200 * MIB})
    oom = answer["processes"][0]["oom"]
    assert (answer["verdict"], oom["memory"]) == ("retained", "pool:grower")
    assert oom["limit_bytes"] == 200 * MIB and "ulimit -v" in oom["limit"]


def test_a_plateau_is_idle_memory():
    source = "incidents/pool_plateau.c"
    summary = flat(run(build(source, INCLUDE, "-O1")).stderr)
    pool = domain(read(), "pool:classes")
    assert (pool["peak_bytes"], pool["live_bytes"]) == (202_375_168, 1_048_576)
    assert (pool["held_bytes"], pool["idle_bytes"]) == (269_484_032, 268_435_456)
    assert "(268,435,456 bytes) lies idle" in summary and "by pool_free" in summary
    assert line_of(source, "high-water") in lines_in(pool["sites"][0])
    top_row = report().split("pool:classes over time\n")[1].splitlines()[0]
    assert top_row.endswith("....") and "held, but not live" in report()


def test_a_forked_child_counts_its_own():
    answer = record(annotated(), "fork")
    assert domain(answer, "pool:slots")["live_blocks"] == 64
    assert domain(answer, "pool:slots", 1)["live_bytes"] == 1002 * 1024


def test_nonsense_harms_nothing():
    assert domain(record(annotated(), "nonsense"), "pool:slots")["live_bytes"] == LIVE
    assert "pool:slots over time" in report()


def test_pools_past_the_limit_are_noted():
    answer = record(annotated(), "many")
    names = [found["name"] for found in answer["processes"][0]["domains"]]
    assert sum(name.startswith("pool:") for name in names) == 1000
    assert max(map(len, names)) == 63 and "incomplete" in kinds(answer)
    assert len(run(annotated(), "many").stderr.splitlines()) <= 24
