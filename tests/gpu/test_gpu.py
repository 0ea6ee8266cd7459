"""Tests on a real NVIDIA GPU, with the Python that GPU_PYTHON names or that of `make wheels`."""

import os
import shutil
from pathlib import Path

import pytest
from harness import (
    INCLUDE,
    LIBRARIES,
    PROGRAMS,
    ROOT,
    domain,
    execute,
    flat,
    line_of,
    read,
    run,
    succeed,
)

MIB = 1 << 20
PYTHON = os.environ.get("GPU_PYTHON") or f"{os.environ['WHEELS']}/bin/python"

pytestmark = pytest.mark.skipif(
    not shutil.which("nvidia-smi") or execute(["nvidia-smi", "-L"]).returncode != 0,
    reason="there is no NVIDIA GPU here",
)


def need(module):
    """Skips if the module is not installed. One that is installed but broken fails the test."""
    script = f"import importlib.util; print(importlib.util.find_spec('{module}'))"
    if not shutil.which(PYTHON) or succeed([PYTHON, "-c", script]) == "None\n":
        pytest.skip(f"{PYTHON} has no {module}")


def run_script(module, body, **env):
    need(module)
    Path("job.py").write_text(f"import {module}\n{body}\n")
    return flat(run(PYTHON, "job.py", env=env).stderr), read("--top=50")


def test_a_static_runtime():
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc here")
    succeed(["nvcc", "-g", PROGRAMS / "cuda/runtime.cu", "-o", "runtime"])
    result = run("./runtime")
    answer = read()
    assert (result.stdout, answer["verdict"]) == ("cudaErrorMemoryAllocation\n", "retained")
    assert f"(runtime.cu:{line_of('cuda/runtime.cu', 'the hoard')})" in flat(result.stderr)
    assert {1000001, 1000002} <= {site["peak_bytes"] for site in domain(answer, "cuda:0")["sites"]}
    assert domain(answer, "cuda-pinned")["peak_bytes"] >= 1000003
    assert domain(answer, "cuda:0")["uncounted_bytes"] > 0


@pytest.mark.parametrize("expandable", [False, True])
def test_pytorch(expandable):
    summary, answer = run_script(
        "torch",
        "kept = [torch.empty(1 << 28, device='cuda') for _ in range(9999)]",
        PYTORCH_CUDA_ALLOC_CONF=f"expandable_segments:{expandable}",
    )
    oom = answer["processes"][0]["oom"]
    assert (answer["verdict"], oom["memory"]) == ("retained", "torch:cuda:0")
    assert "(job.py:2)" in summary and oom["map"]
    assert domain(answer, "cuda:0")["peak_bytes"] >= domain(answer, "torch:cuda:0")["peak_bytes"]


def test_cupy():
    summary, answer = run_script("cupy", "kept = [cupy.empty(1 << 27) for _ in range(9999)]")
    assert answer["verdict"] == "retained" and "(job.py:2)" in summary


def test_jax_shows_as_its_device_block():
    _, answer = run_script("jax", "assert jax.numpy.ones(1 << 20).device.platform == 'gpu'")
    found = domain(answer, "cuda:0")
    assert found["sites"][0]["peak_bytes"] > found["device_bytes"] / 2


def test_kernels_run_in_the_pool():
    if not shutil.which("nvcc"):
        pytest.skip("there is no nvcc here")
    library = LIBRARIES / "libmemwhy-pool.a"
    succeed(["nvcc", INCLUDE, PROGRAMS / "cuda/pool_kernels.cu", library, "-o", "kernels"])
    assert run("./kernels").returncode == 0
    assert domain(read(), "pool:pool")["allocations"] == 101


@pytest.mark.parametrize("module", ["torch", "cupy"])
def test_the_pool_serves_a_framework(module):
    need(module)
    result = run(PYTHON, ROOT / f"examples/pool_{module}.py", LIBRARIES / "libmemwhy-pool.so")
    assert result.stdout == "1048576.0\n" and domain(read(), "pool:cuda0")["peak_bytes"] >= 4 * MIB
