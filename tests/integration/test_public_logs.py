"""Real logs from public reports, with model-labelled answers. They lie outside the project, in
the folder that PUBLIC_LOGS names, and these tests skip without them."""

import csv
import json
import os
from pathlib import Path

import pytest
from harness import MEMWHY, ROOT, explain, explain_text, flat, succeed
from mangle import MANGLERS

LOGS = Path(os.environ.get("PUBLIC_LOGS", ROOT.parent / "shared" / "logs"))
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="the public logs are not here")


def answers():
    if not LOGS.is_dir():
        return {}
    found = {}
    with (LOGS / "answers.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            found.setdefault(row["file"], {})[row["key"]] = row["value"]
    assert found, "answers.tsv has no rows"
    return found


def value_of(answer, key):
    process = answer["processes"][0]
    if key == "verdict":
        return answer["verdict"]
    if key == "thread_count":
        return len(process["threads"])
    if key == "killed_pid":
        return process["pid"]
    if key == "peak_bytes":
        return process["domains"][0][key]
    return process["oom" if key in ("requested_bytes", "limit_bytes") else "leaks"][key]


def check(answer, expected):
    for key, value in expected.items():
        if key.endswith("_bytes"):
            assert value_of(answer, key) == pytest.approx(int(value), rel=0.01), key
        else:
            assert str(value_of(answer, key)) == value, key


@pytest.mark.parametrize("name", answers())
def test_the_labelled_answers(name):
    answer = explain(LOGS / name)
    check(answer, answers()[name])
    assert flat(answer["headline"]) in flat(explain_text(LOGS / name))


@pytest.mark.parametrize("mangler", MANGLERS, ids=lambda mangler: mangler.__name__)
def test_the_answers_survive_further_mangling(mangler, tmp_path):
    wrong = []
    for name, expected in answers().items():
        (tmp_path / "log").write_bytes(mangler((LOGS / name).read_text()))
        try:
            check(json.loads(succeed([MEMWHY, "explain", "--format=json", "log"])), expected)
        except (AssertionError, KeyError) as error:
            wrong.append((name, str(error)[:60]))
    assert wrong == []


FIRST_SCREENS = {
    "bfc-retained-buffers": [
        "Out of memory on GPU_0_bfc: live buffers fill the pool (retained)",
        "A request for 39.1 KiB failed with all 13.06 GiB in use. Nothing is fragmented.",
        "898 buffers of about 14.65 MiB hold 12.85 GiB, 98% of the pool.",
        "That is the size of f32[10000,384], an output of the computation that failed.",
        "Next: find what keeps those results alive.",
        "The chunk list is cut short (976 of 13,377); the bin totals are complete.",
        "The failing call came from Bumblebee.Utils.Nx.cosine_similarity",
    ],
    "memcheck-driver-noise": [
        "Only 11,408 bytes are definitely lost",
        "11,392 of them in PyTorch's CUDA caching allocator",
        "149 of the 169 loss records come from inside libcuda",
        "overlap reports lie in third-party code",
        "reports lie in third-party code, Rust's probe for statx",
        "The real bulk is 1.93 GiB still reachable, which the log does not break down",
    ],
    "ms_print-opencl-spike": [
        "The peak of 10.37 GiB is a short spike",
        "75% of the peak, 7.72 GiB, came through clCreateBuffer",
        "was given back",
        "2.50 GiB is from pocl_pthread_driver_thread",
    ],
    "ms_print-pool-plateau": [
        "Memory climbs early to about 3.17 GiB and stays",
        "a pool that keeps its blocks",
        "The graph alone cannot say who holds it",
    ],
    "gdb-gil-driver-deadlock": [
        "Likely deadlock",
        "Thread 9 is inside libcuda",
        "waits for the GIL in a callback",
        "Thread 1 came from Python, so holds the GIL, and waits for a mutex in libcuda",
        "Thread 3 is a victim",
        "6 threads are idle",
        "release the GIL",
    ],
}


@pytest.mark.parametrize("name", FIRST_SCREENS)
def test_the_first_screen(name):
    lines = explain_text(LOGS / "founding" / f"{name}.txt").splitlines()
    screen = flat("\n".join(lines[:24]))
    assert [phrase for phrase in FIRST_SCREENS[name] if phrase not in screen] == []
