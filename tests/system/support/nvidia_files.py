"""NVIDIA's real headers and stub libraries, which scripts/test installs, and real GPUs."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT

TOOLS = ROOT / "build" / "tools"
# With PyTorch for CUDA, NCCL and cuBLAS. `scripts/test --gpu` installs it.
GPU_PYTHON = Path(os.environ.get("SHAKEDOWN_GPU_PYTHON", TOOLS / "gpu" / "bin" / "python"))
PREFIXES = [*sorted((TOOLS / "cuda" / "targets").glob("*")), GPU_PYTHON.parents[1],
            Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")), Path("/usr")]


def real_file(*patterns):
    found = [file for prefix in PREFIXES for pattern in patterns for file in prefix.glob(pattern)]
    return found[0] if found else pytest.skip(f"{patterns[0]} is not installed")


def include_flags(*headers):
    return [f"-I{real_file(f'include/{name}').parent}" for name in headers]


def stub_library(name):
    return real_file(f"lib/stubs/{name}", f"lib64/stubs/{name}")


def count_gpus():
    if not shutil.which("nvidia-smi"):
        return 0
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return sum(line.startswith("GPU ") for line in listed.splitlines())
