"""keepers and attach, on processes that run PyTorch."""

import os
from pathlib import Path

from attaching import ROUNDS, attach, ends_well
from harness import MEMWHY, PROGRAMS, domain, parse, quickly_read, succeed
from stuck import started

PYTHON = Path(os.environ["WHEELS"]) / "bin" / "python"


def test_attaching_does_not_change_a_training_loop():
    with started(PYTHON, PROGRAMS / "attach/trains.py", running=64) as process:
        for _ in range(ROUNDS):
            attach(process.pid, "--for=0.01")
        attach(process.pid, "--for=1")
        ends_well(process, "train")
    stacks = [site["stack"] for site in domain(quickly_read(), "torch:cpu")["sites"]]
    assert "train" in {frame.get("function") for stack in stacks for frame in stack}


# Nothing reads a storage's data, so one on a device can be made without that device.
HOLDS = """
import sys, torch
model = torch.nn.Linear(8000, 8000)
outputs = [torch.ones(250_000) for _ in range(100)]
storage_at = torch._C._construct_storage_from_data_pointer
on_device = [storage_at(1 << 44 | n << 24, torch.device("cuda:1"), 1 << 24) for n in range(20)]
print("ready", flush=True)
sys.stdin.read()
"""


def test_storages_state_their_size_and_weights_come_last():
    Path("holds.py").write_text(HOLDS)
    with started(PYTHON, "holds.py") as process:
        answer = parse(succeed([MEMWHY, "keepers", "--format=json", process.pid]))
    keepers = answer["processes"][0]["keepers"]
    assert [(each["name"], each["domain"]) for each in keepers[:3]] == [
        ("on_device", "torch:cuda:1"),
        ("outputs", "heap"),
        ("model", "heap"),
    ]
    assert keepers[0]["retained_bytes"] == domain(answer, "torch:cuda:1")["live_bytes"] == 20 << 24
