"""Leaks on real libraries, and healthy programs of the same kinds."""

import json
import os
import resource
from pathlib import Path

import pytest
from harness import MEMWHY, PROGRAMS, RECORDING, flat, kinds, line_of, run, succeed

PYTHON = Path(os.environ["WHEELS"]) / "bin" / "python"


def answer_for(name, *arguments, **options):
    result = run(PYTHON, PROGRAMS / "growth" / name, *arguments, **options)
    answer = json.loads(succeed([MEMWHY, "report", "--format=json", "--top=1", RECORDING]))
    return result, answer


def place(name, marker):
    return f"({name}:{line_of(f'growth/{name}', marker)})"


@pytest.mark.parametrize(
    ("name", "marker", "phrase"),
    [
        ("idle_server.py", "np.random.rand", "62.5 KiB in each of 2,000 steps"),
        ("phases.py", "torch.ones", "976.6 KiB in each of 100 steps"),
        ("slow_graph.py", "cross_entropy", "in each of 4,000 steps"),
        ("copy_on_write.py", "self.paths =", "copy-on-write"),
    ],
)
def test_leaks(name, marker, phrase):
    _, answer = answer_for(name, "leak")
    first = next(found for found in answer["findings"] if found["kind"] != "keeper")["summary"]
    assert answer["verdict"] == "growing" and place(name, marker) in first and phrase in first


def test_what_the_same_helper_loaded_is_no_keeper_of_growth():
    succeed([MEMWHY, "run", "--keepers", "-o", RECORDING, PYTHON, PROGRAMS / "growth/phases.py"])
    answer = json.loads(succeed([MEMWHY, "report", "--format=json", "--top=1", RECORDING]))
    keepers = answer["processes"][0]["keepers"]
    assert [keeper["name"] for keeper in keepers if keeper["growing"]] == ["kept"]


@pytest.mark.parametrize(
    "name",
    [
        "idle_server.py",
        "healthy_cache.py",
        "healthy_concat.py",
        "healthy_training.py",
        "healthy_workers.py",
    ],
)
def test_healthy_programs(name):
    result, answer = answer_for(name)
    assert (result.returncode, answer["verdict"]) == (0, "clean"), result.stderr


def test_free_space_is_what_glibc_says():
    result, answer = answer_for("malloc_free_space.py")
    assert answer["verdict"] == "growing"
    free = answer["processes"][0]["resident_parts"]["malloc_free_bytes"]
    assert free == pytest.approx(int(result.stdout), abs=20 << 20)


def test_graphs_that_are_kept_until_memory_runs_out():
    result, answer = answer_for("kept_graphs_oom.py", limits={resource.RLIMIT_AS: 5500 << 20})
    assert "live blocks fill the memory (retained)" in flat(result.stderr)
    assert place("kept_graphs_oom.py", "out = model") in flat(result.stderr)
    assert next(kind for kind in kinds(answer) if kind != "keeper") == "retained"
