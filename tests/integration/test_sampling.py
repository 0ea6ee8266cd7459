"""memwhy run --sample. Each tolerance is four standard deviations or more."""

import itertools
import resource
import sys

import pytest
from harness import (
    MEMWHY,
    POOL,
    RECORDING,
    ROOT,
    build,
    domain,
    execute,
    flat,
    functions,
    kinds,
    read,
    refusal,
    total,
)

TENTH = 10**8


def sample(*command, option="--sample", **options):
    return execute([MEMWHY, "run", option, "-o", RECORDING, *command], **options)


def test_the_estimates_are_close_and_marked():
    summary = flat(sample(build("tenths.c")).stderr)
    heap = domain(read())
    for name in ["of_40", "of_1000", "of_4096", "of_40000", "of_65000", "in_a_short_thread"]:
        assert total(heap, name) == pytest.approx(TENTH, rel=0.1), name
    assert total(heap, "of_40", "live_blocks") == pytest.approx(TENTH / 40, rel=0.1)
    assert total(heap, "of_40", "allocations") == pytest.approx(2 * TENTH / 40, rel=0.1)
    assert total(heap, "of_100000") == TENTH
    assert heap["sample_bytes"] == 65536 and "sampled" in kinds(read())
    assert "Heap peak: about" in summary and "figures are estimates" in summary


def test_what_is_freed_leaves_nothing():
    sample(build(ROOT / "bench/loads/churn.c"), "2", "300000", option="--sample=4k")
    heap = domain(read())
    assert heap["allocations"] == pytest.approx(600000, rel=0.1)
    assert total(heap, "left") == 0 and total(heap, "left", "peak_bytes") > 1_000_000
    assert heap["live_bytes"] < 50000  # a few blocks of libc's own


def test_pools_and_failures_are_exact():
    sample(build(ROOT / "examples/pool.c", *POOL), option="--sample=256M")
    assert (read()["verdict"], domain(read(), "pool:tensors")["allocations"]) == ("fragmented", 16)
    sample(
        build("fails.c"), "retained", option="--sample=256M", limits={resource.RLIMIT_AS: 240 << 20}
    )
    assert read()["processes"][0]["oom"]["requested_bytes"] == 3 << 20


def test_python_lines():
    sample(
        sys.executable,
        "-c",
        "def grab(): return bytes(1000)\nkept = [grab() for _ in range(10**5)]",
    )
    assert "grab" in functions(domain(read())["sites"][0])


def test_a_bad_interval():
    assert "from 256 bytes" in refusal("run", "--sample=3", "true")


def test_noise_is_no_growth():
    program = build(ROOT / "bench/loads/churn.c")
    for name in "abcd":
        execute([MEMWHY, "run", "--sample", "-o", name, program, "1", "30000"])
    for old, new in itertools.permutations("abcd", 2):
        assert execute([MEMWHY, "diff", "--fail-on=growing", old, new]).returncode == 0
