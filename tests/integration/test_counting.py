"""Is every call seen, and are the figures exact?"""

import re
from pathlib import Path

import pytest
from harness import (
    LOADS,
    RECORDING,
    ROOT,
    SLOWNESS,
    build,
    domain,
    functions,
    kinds,
    record,
    report,
    sites_in,
    succeed,
    system_library,
    total,
)

MIB = 1 << 20
ALLOCATORS = [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]


def preloading(allocator):
    return {"LD_PRELOAD": system_library(allocator)} if allocator else {}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_form_of_malloc(allocator):
    heap = domain(record(build("forms.c"), env=preloading(allocator)))
    expected = {
        "by_malloc": 1001,
        "by_calloc": 1002,
        "by_realloc": 1003,
        "by_reallocarray": 1004,
        "by_posix_memalign": 1005,
        "by_aligned_alloc": 1024,
        "by_memalign": 1007,
        "by_valloc": 1008,
        "by_strdup": 18,
        "by_nothing": 0,
        "by_large": 3 * MIB + 1,
        "by_failed_realloc": 1010,
    }
    assert {name: total(heap, name, "peak_bytes") for name in expected} == expected
    assert total(heap, "main", "peak_blocks") == 12
    assert total(heap, "main", "allocations") == 13
    assert (total(heap, "main"), total(heap, "main", "live_blocks")) == (1001, 1)
    assert heap["failed_allocations"] == 1


def test_a_linked_jemalloc_is_not_counted_twice_in_the_summary():
    answer = record(build("forms.c", "-Wl,--no-as-needed", system_library("libjemalloc.so.2")))
    assert total(domain(answer), "by_large", "peak_bytes") == 3 * MIB + 1
    assert domain(answer, "mmap")["peak_bytes"] > 3 * MIB
    assert "\nHeap peak: 3." in report()
    assert "mmap peak" not in report()


OPERATORS = {
    "by_new": 8,
    "by_array": 2001,
    "by_nothrow": 2002,
    "by_aligned": 512,
    "by_aligned_odd": 2003,
    "in_handler": 2004,
}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_form_of_new(allocator):
    heap = domain(record(build("operators.cc"), env=preloading(allocator)))
    assert {name: total(heap, name, "peak_bytes") for name in OPERATORS} == OPERATORS
    assert total(heap, "entry") == 0


def test_new_in_a_plugin_of_a_c_program():
    plugin = build("operators.cc", "-shared", "-fPIC")
    heap = domain(record(build("loads_plugins.c", "-ldl"), plugin))
    assert total(heap, "by_array", "allocated_bytes") == 5000 * 2001


def test_a_replaced_operator_new_is_still_used():
    heap = domain(record(build("own_new.cc")))
    assert total(heap, "main") == total(heap, "target") == 1234


def test_the_shortest_peak_is_exact():
    heap = domain(record(build("spike.c")))
    assert heap["peak_bytes"] == 8 * MIB + 1
    at_peak = {name: total(heap, name, "peak_bytes") for name in ["earlier", "spike", "plateau"]}
    assert at_peak == {"earlier": 0, "spike": 5 * MIB + 1, "plateau": 0}
    assert heap["live_bytes"] == 6 * MIB

    highest = max(heap["timeline"], key=lambda sample: sample["bytes"])
    assert highest["bytes"] == heap["peak_bytes"]
    assert functions(heap["sites"][highest["sites"][0]["site"]])[0] == "spike"
    assert heap["timeline"][-1]["last_bytes"] == 6 * MIB
    assert highest["time_ns"] <= heap["peak_time_ns"]
    assert heap["peak_time_ns"] >= 50e6  # the program sleeps that long first


def test_mappings():
    answer = record(build("mappings.c"))
    usable, reserved = domain(answer, "mmap"), domain(answer, "mmap-reserved")
    expected = {
        "holed": 6 * MIB,
        "odd_size": 5000,
        "before_growth": 0,
        "grow": 6 * MIB,
        "overlaid": 3 * MIB,
        "overlay": MIB,
        "commit": 2 * MIB,
    }
    assert {name: total(usable, name) for name in expected} == expected
    assert usable["live_bytes"] == sum(expected.values())
    assert usable["peak_bytes"] == 23 * MIB + 5000
    assert total(usable, "holed", "live_blocks") == 2
    assert reserved["live_bytes"] == (8192 - 2 + 1024) * MIB
    assert report().index("mmap peak: 23.00 MiB") < report().index("Heap peak")


def test_threads_stay_within_the_bound():
    heap = domain(record(build("threads.c")))
    assert 16_000_000 - 8 * 68 * 1024 <= total(heap, "small_block", "peak_bytes") <= 16_000_000
    assert total(heap, "small_block", "allocations") == 800_000
    assert total(heap, "work") == total(heap, "work", "live_blocks") == 0
    assert heap["peak_bytes"] == sum(site["peak_bytes"] for site in heap["sites"])


@pytest.mark.parametrize("threads", [1, 2, 100])
def test_churn_is_charged_to_the_right_stacks(threads):
    """The size of each block follows from its stack, so a wrong stack shows as a wrong size."""
    calls = 400_000 // threads
    heap = domain(record(build(LOADS / "churn.c"), threads, calls))
    sites = sites_in(heap, "left")
    assert len(sites) == 4096
    assert sum(site["allocations"] for site in sites) == 400_000
    for site in sites:
        path = int("".join("1" if name == "left" else "0" for name in functions(site)[:12]), 2)
        size = 16 + path * 37 % 497
        assert site["allocated_bytes"] == site["allocations"] * size
        assert site["live_bytes"] == 0
        assert threads > 1 or site["peak_bytes"] == site["peak_blocks"] * size
    assert Path(RECORDING).stat().st_size < 1_000_000


def test_resident_size_is_sampled():
    script = f"my $x = 'x' x 50e6; select undef, undef, undef, {0.3 * SLOWNESS}; undef $x"
    process = record("perl", "-e", script)["processes"][0]
    assert max(sample["bytes"] for sample in process["resident"]) > 50e6
    assert 50e6 < process["peak_resident_bytes"] < 200e6


def peak_in(massif_file):
    return max(map(int, re.findall(r"mem_heap_B=(\d+)", Path(massif_file).read_text())))


REAL_PROGRAMS = {
    "sqlite3": lambda: ["sqlite3", ":memory:", f".read {LOADS / 'orders.sql'}"],
    "perl": lambda: ["perl", "-e", "my %h = map { $_ => [($_) x 9] } 1..5e4; %h = ()"],
    "c++": lambda: [build(ROOT / "examples" / "concordance.cc"), ROOT / "src"],
    "rust": lambda: [build("inventory.rs")],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_the_peak_agrees_with_massif(name):
    command = REAL_PROGRAMS[name]()
    env = {"PERL_HASH_SEED": "1"}
    massif = ["valgrind", "--tool=massif", "--peak-inaccuracy=0.1", "--massif-out-file=theirs"]
    succeed(massif + command, env=env)
    answer = record(*command, env=env)
    peak = domain(answer)["peak_bytes"]
    assert peak == pytest.approx(peak_in("theirs"), rel=0.005)
    assert kinds(answer)[-1] == "peak"

    report("--format=massif", "-o", "ours")
    assert peak_in("ours") == peak
    printed = succeed(["ms_print", "ours"])
    assert "(peak)" in printed
    assert f"100.00% ({peak:,}B) (heap allocation functions)" in printed
