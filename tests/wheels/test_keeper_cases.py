"""Keepers whose paths lead through real libraries."""

import json
import os
from pathlib import Path

import pytest
from harness import MEMWHY, PROGRAMS, RECORDING, flat, succeed

PYTHON = Path(os.environ["WHEELS"]) / "bin" / "python"


@pytest.mark.parametrize(
    ("kind", "least_bytes", "on_path", "advice"),
    [
        ("summed_loss", 100 * 64 * (256 + 512) * 4, "AddBackward0", "autograd graph"),
        ("hooked_activations", 100 * 64 * 1024 * 4, "StorageImpl", "bound kept"),
        ("views", 100 * 10_000 * 4 * 8, "base", ".copy()"),
    ],
)
def test_the_variable_is_named(kind, least_bytes, on_path, advice):
    program = PYTHON, PROGRAMS / "keepers/frameworks.py", kind
    succeed([MEMWHY, "run", "-q", "--keepers", "-o", RECORDING, *program])
    answer = json.loads(succeed([MEMWHY, "report", "--format=json", "--top=1", RECORDING]))
    first = answer["processes"][0]["keepers"][0]
    assert (first["name"], first["root"]) == ("kept", "global")
    assert least_bytes <= first["retained_bytes"] < least_bytes * 1.2
    assert on_path in json.dumps(first["path"])
    assert answer["findings"][0]["kind"] == "keeper"
    assert advice in flat(answer["findings"][0]["advice"])
