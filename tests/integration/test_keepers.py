"""What keeps the memory. Most programs here fail an allocation, to get a look at that point."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import (
    MEMWHY,
    POOL,
    PROGRAMS,
    RECORDING,
    SANITIZED,
    SUPPORTED,
    build,
    execute,
    flat,
    kinds,
    line_of,
    parse,
    python_for,
    quickly_read,
    read,
    report,
    run,
    standin,
    succeed,
)

EDGES = PROGRAMS / "keepers/edges.py"
BLOBS = 60 * 100_000


def keepers_of(*command, memwhy=MEMWHY, options=("run",), process=0, **settings):
    result = execute([memwhy, *options, "-q", "-o", RECORDING, "--", *command], **settings)
    assert result.stderr == ""
    return quickly_read()["processes"][process]["keepers"]


def words_of(keeper):
    return [word for hop in keeper["path"] for word in hop.values()]


# The keeper's name and root, and some of the names and types on its path.
PYTHON_KINDS = {
    "list": ("kept", "global", "[i]", "bytes"),
    "tuple": ("kept", "global", "tuple", "[i]"),
    "deque": ("kept", "global", "collections.deque", "[i]"),
    "dict": ("kept", "global", "[key]"),
    "ordered_dict": ("kept", "global", "[key]"),
    "set": ("kept", "global", "set", "Plain", "data"),
    "dict_keys": ("kept", "global", "(a key)", "data"),
    "list_subclass": ("kept", "global", "Rows", "[i]"),
    "key": ("kept['large']", "global", "['large']"),
    "attribute": ("kept.inner.rows", "global", "inner", "rows"),
    "instance_dict": ("kept.rows", "global", "rows"),
    "slot": ("kept.rows", "global", "SlottedChild"),
    "class_attribute": ("Plain.shared", "global", "shared"),
    "bound_method": ("Plain.rows", "global", "kept", "__self__"),
    "partial": ("kept", "global", "args"),
    "closure": ("rows in kept", "global", "function", "rows"),
    "default": ("seen in kept", "global", "seen"),
    "local": ("rows", "local", "list"),
    "cell": ("rows", "local", "list"),
    "other_thread": ("rows", "local", "list"),
    "generator": ("rows in kept", "global", "generator"),
    "task": ("rows in kept", "global", "_asyncio.Task", "coroutine"),
    "traceback": ("kept", "global", "__traceback__", "tb_frame", "payload"),
    "unbounded_cache": ("Plain.unbounded", "global", "functools._lru_cache_wrapper", "data"),
    "bounded_cache": ("Plain.bounded", "global", "functools._lru_cache_wrapper", "data"),
    "thread_local": ("kept.rows", "global", "_thread._local"),
    "context_variable": ("kept", "global", "list"),
    "full_queue": ("kept.queue", "global", "Queue"),
    "linked_list": ("kept.head", "global", "data"),
    "weak_reference": ("kept", "global", "data"),
    "small_objects": ("kept", "global", "[i]"),
    "cycle": ("Plain <-> Slotted", "cycle", "child", "rows"),
    "address": ("kept", "global", "int"),
}


@pytest.mark.parametrize("version", SUPPORTED)
def test_each_kind_of_python_edge(version):
    wrong = {}
    for kind, (name, root, *words) in PYTHON_KINDS.items():
        first = keepers_of(python_for(version), EDGES, kind)[0]
        # A stale word can share one of the blocks with a thread's variable.
        least_bytes = BLOBS - 100_000 * (kind == "other_thread")
        if (
            (first["name"], first["root"]) != (name, root)
            or not set(words) <= set(words_of(first))
            or first["retained_bytes"] < least_bytes
        ):
            wrong[kind] = first["name"], first["root"], first["retained_bytes"], words_of(first)
    assert wrong == {}


@pytest.mark.parametrize(
    ("options", "env"),
    [
        (["check"], {}),
        (["run", "--python-objects"], {}),
        (["run", "--sample=1M", "--keepers"], {}),
        (["run"], {"PYTHONMALLOC": "debug"}),
    ],
)
def test_other_heaps(options, env):
    first = keepers_of(
        sys.executable, EDGES, "attribute", memwhy=SANITIZED, options=options, env=env
    )[0]
    assert first["name"] == "kept.inner.rows" and first["items"] == 60


def test_a_forked_child_keeps_memory_in_what_it_inherited():
    assert keepers_of(sys.executable, EDGES, "in_child", process=1)[0]["name"] == "kept.rows"


def test_two_keepers_that_share_blocks_are_both_named():
    pair = keepers_of(sys.executable, EDGES, "two_keepers")[:2]
    assert {(each["name"], each["shared_with"]) for each in pair} == {
        ("kept", "others"),
        ("others", "kept"),
    }
    assert all(each["retained_bytes"] < 10_000 and each["shared_bytes"] >= BLOBS for each in pair)


def test_two_attributes_are_two_keepers():
    keepers = keepers_of(sys.executable, EDGES, "two_attributes")
    assert [(each["name"], each["items"]) for each in keepers[:2]] == [
        ("kept.inputs", 60),
        ("kept.outputs", 40),
    ]


@pytest.mark.parametrize(("kind", "secret"), [("private_key", "someone"), ("token_key", "4f9a8b")])
def test_keys_that_are_data_are_not_recorded(kind, secret):
    Path("job.py").write_text(
        EDGES.read_text().replace(secret, f'" "{secret[:2]}" "{secret[2:]}" "')
    )
    first = keepers_of(sys.executable, "job.py", kind)[0]
    assert first["name"] == "kept" and "[key]" in words_of(first)
    Path("body.zst").write_bytes(Path(RECORDING).read_bytes()[32:])
    contents = succeed(["zstd", "-dc", "body.zst"])
    assert "kept" in contents and secret not in contents


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("traceback", "pins every frame"),
        ("unbounded_cache", "on a method every self"),
        ("full_queue", "consumer is slower"),
        ("cycle", "gc.collect()"),
        ("list", "bound kept"),
    ],
)
def test_advice_follows_from_the_path(kind, advice):
    run(sys.executable, EDGES, kind)
    finding = next(each for each in read()["findings"] if each["kind"] == "keeper")
    assert advice in finding["advice"]


@pytest.mark.parametrize("version", ["3.8", "3.14", "system"])
def test_the_retained_size_is_what_deleting_the_variable_frees(version):
    program = python_for(version), PROGRAMS / "keepers/freed.py"
    blocks, size = map(int, succeed([*program, "measure"]).split())
    whole = next(each for each in keepers_of(*program, "look") if each["name"] == "whole")
    assert whole["blocks"] == pytest.approx(blocks, rel=0.01)
    assert 0 <= whole["retained_bytes"] - size < 16 * blocks  # a slot is rounded up to 16 bytes


NATIVE_KINDS = {
    "map": ("seen", "global", "std::map", "Request", "body"),
    "hash": ("names", "global", "std::unordered_map"),
    "list": ("backlog", "global", "std::list"),
    "member": ("server.state.pending", "global", "Server", "state.pending"),
    "pointer": ("boxed->state.pending", "global", "Server", "state.pending"),
    "chain": ("chain", "global", "Link"),
    "static": ("memo", "global", "std::vector"),
    "thread-local": ("scratch", "thread-local", "std::vector"),
    "local": ("results", "local", "Request"),
    "cycle": ("Connection <-> Session", "cycle", "owner", "connection"),
    "lost": ("(no pointer)", "unknown"),
}


def test_a_mapping_between_two_segments_is_no_global():
    program = build("keepers/gap.c", "-no-pie", "-Wl,-z,max-page-size=0x200000,-z,noseparate-code")
    keepers = keepers_of(program)
    assert keepers and not any(each["root"] == "global" and each["blocks"] > 1 for each in keepers)


@pytest.mark.parametrize(
    ("compiler", "level"), [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O1")]
)
def test_each_kind_of_native_root(compiler, level):
    program = build("keepers/native.cc", level, compiler=compiler)
    wrong = {}
    for kind, (name, root, *words) in NATIVE_KINDS.items():
        first = keepers_of(program, kind, memwhy=SANITIZED)[0]
        if (
            (first["name"], first["root"]) != (name, root)
            or not set(words) <= set(words_of(first))
            or first["retained_bytes"] < 290 * 20_000
        ):
            wrong[kind] = first["name"], first["root"], first["retained_bytes"], words_of(first)
    assert wrong == {}


def test_a_native_keeper_has_its_lines_and_its_sharer():
    keepers = keepers_of(build("keepers/native.cc"), "map")
    lines = [line_of("keepers/native.cc", marker) for marker in ["// declared", "// added to"]]
    assert [keepers[0][key]["line"] for key in ["declaration", "use"]] == lines
    pair = keepers_of(build("keepers/native.cc"), "shared")[:2]
    assert {each["name"] for each in pair} == {"seen", "also_seen"}


@pytest.mark.parametrize(("flag", "name"), [("-g0", "seen"), ("-s", "(a global of native)")])
def test_without_debug_data(flag, name):
    first = keepers_of(build("keepers/native.cc", flag), "map")[0]
    assert first["name"] == name and "Request" in words_of(first)


@pytest.mark.parametrize(("kind", "name"), [("static", "SEEN"), ("cycle", "Node")])
def test_rust(kind, name):
    assert keepers_of(build("keepers/native.rs"), kind)[0]["name"] == name


def test_a_pool_block_behind_a_python_object():
    library = build("keepers/buffers.c", "-shared", "-fPIC", *POOL)
    env = {"LD_LIBRARY_PATH": str(standin().parent)}
    result = run(sys.executable, PROGRAMS / "keepers/pool_blocks.py", library, env=env)
    answer = read()
    first = answer["processes"][0]["keepers"][0]
    assert (first["name"], first["domain"]) == ("outputs", "pool:buffers")
    assert (first["retained_bytes"], first["blocks"]) == (64 << 20, 64)
    assert {"Buffer", "handle", "on_device"} <= set(words_of(first))
    assert answer["verdict"] == "retained" and kinds(answer)[:2] == ["keeper", "retained"]
    assert "At the failure, outputs, a global list in pool_blocks.py, kept 64.00 MiB" in flat(
        result.stderr
    )
    assert "A request for 1.00 MiB" in flat(result.stderr)


@pytest.mark.parametrize("seed", range(6))
def test_a_corrupt_heap_is_read_safely(seed):
    assert keepers_of(sys.executable, PROGRAMS / "keepers/scribbles.py", seed, memwhy=SANITIZED)


def test_growth_brings_looks_and_its_keeper_leads():
    result = run(build("keepers/grows.c"), "plain", 3)
    answer = read()
    process = answer["processes"][0]
    assert answer["headline"].endswith(": kept keeps it") and kinds(answer)[:2] == [
        "keeper",
        "growth",
    ]
    assert [(each["name"], each["growing"]) for each in process["keepers"]] == [
        ("kept", True),
        ("weights", False),
    ]
    assert len(process["looks"]) >= 3
    # It grows until the third look, so on a slow machine it may be the larger by then.
    largest = max(process["keepers"], key=lambda each: each["retained_bytes"])
    assert process["retained"][0]["name"] == largest["name"]
    assert "struct item *kept;" in result.stderr and "kept = item;" in result.stderr
    assert len(result.stderr.splitlines()) <= 24
    assert "What would be freed without each" in report()


def test_the_last_look_survives_a_kill():
    assert run(build("keepers/grows.c"), "killed", 1).returncode == -9
    assert read()["processes"][0]["keepers"][0]["name"] == "kept"


@pytest.mark.parametrize(
    ("mode", "options"), [("steady", []), ("plain", ["--no-keepers"]), ("plain", ["--sample"])]
)
def test_no_look(mode, options):
    succeed([MEMWHY, "run", *options, "-o", RECORDING, build("keepers/grows.c"), mode, 0])
    assert "looks" not in read()["processes"][0]


def test_a_look_that_would_take_too_long_is_put_off():
    program = build("keepers/grows.c")
    assert "which --keepers allows" in flat(run(program, "crowded", 1).stderr)
    assert "looks" not in read()["processes"][0]
    assert keepers_of(program, "crowded", 1, options=["run", "--keepers"])[0]["name"] == "kept"


def test_a_look_interrupts_no_system_call():
    assert run(build("keepers/grows.c"), "waiters", 3).stdout == "0\n"


def test_the_program_goes_on_if_memwhy_is_killed_during_a_look():
    result = run(build("keepers/grows.c"), "orphan", 0)
    assert (result.returncode, result.stdout) == (-9, "went on\n")


def test_where_tracing_is_forbidden_the_report_says_so():
    result = run(build("keepers/grows.c"), "traced", 1)
    answer = read()
    assert answer["verdict"] == "growing" and "keepers" not in answer["processes"][0]
    assert "no-keepers" in kinds(answer) and "is tracing it already" in flat(result.stderr)


def test_diff_names_the_keeper():
    run(build("keepers/grows.c"), "steady", 0)
    shutil.move(RECORDING, "old.mwhy")
    run(build("keepers/grows.c"), "plain", 1)
    arguments = SANITIZED, "diff", "old.mwhy", RECORDING
    assert "In the new run, kept, a global in grows.c, kept" in flat(succeed(arguments))
    assert parse(succeed([*arguments, "-f", "json"]))["new"]["keepers"][0]["name"] == "kept"
