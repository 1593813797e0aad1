"""The burn: on the lab's CPUs with faults from outside, and on libraries that stand in for GPUs."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SHAKEDOWN, shakedown
from nvidia_files import include_flags, stub_library
from ptx import translate

HERE = Path(__file__).parent
LIBRARIES = ["libcuda.so.1", "libcublas.so.12", "libnvidia-ml.so.1"]
NVIDIA_SMI = """#!/bin/sh
[ "$1" = -q ] || exit 1
echo ====NVSMI LOG====; echo Attached GPUs : 4
for gpu in 0 1 2 3; do
  echo GPU 00000000:1$gpu:00.0; echo Product Name : NVIDIA H100 80GB HBM3; echo Processes : None
done
"""


def burn_in_lab(folder, hosts, accelerators, faults="true", **options):
    """The acceptance's answer, and what its burn recorded."""
    done = shakedown("lab", "--zones", "1", "--hosts-per-zone", hosts, "--host-rate", "100Mbit",
                     "--", "sh", "-ec",
                     f'{faults}; exec "$@"', "sh", SHAKEDOWN, "accept", "--json", "--level",
                     "quick", "--accelerators", accelerators, "--out", folder / "run", **options)
    records = map(json.loads, (folder / "run" / "records.jsonl").read_text().splitlines())
    [burn] = [record["data"] for record in records
              if record.get("type") == "examination" and record["data"]["stage"] == "burn"]
    return json.loads(done.stdout), burn


def survey(**env):
    line = shakedown("burn-worker", "--", "survey", "{}", env=env).stdout
    return json.loads(line.partition(" ")[2])


@pytest.fixture(scope="module")
def gpus(tmp_path_factory):
    """The environment of hosts with four GPUs. Building it also checks our declarations."""
    folder = tmp_path_factory.mktemp("gpus")
    kernels = (ROOT / "src/stages/burn/host/kernels.ptx").read_text()
    (folder / "kernels.inc").write_text(translate(kernels))
    subprocess.run(["c++", "-std=c++20", "-O1", "-shared", "-fPIC", "-Wno-deprecated-declarations",
                    *(f"-I{at}" for at in (folder, ROOT / "src", ROOT / "tests/system/support")),
                    *include_flags("cuda.h", "cublas_v2.h", "nvml.h"),
                    "-include", HERE / "declarations.cpp", HERE / "stand_in.cpp",
                    "-o", folder / "stand_in.so"], check=True)
    for name in LIBRARIES:
        (folder / name).symlink_to("stand_in.so")
    (folder / "nvidia-smi").write_text(NVIDIA_SMI)
    (folder / "nvidia-smi").chmod(0o755)
    return {"LD_LIBRARY_PATH": str(folder), "SHAKEDOWN_NCCL_LIBRARY": "/no/nccl.so",
            "PATH": f"{folder}:/usr/bin:/bin:/usr/sbin:/sbin"}


def test_a_slow_host_and_a_flipped_bit_are_found_and_no_other_host_is_accused(tmp_path):
    reply, burn = burn_in_lab(tmp_path, 4, 0, expect=1,
                              faults="shakedown lab slow-cpu a2 30%; shakedown lab flip-bit a3")

    found = [(each["host"], each["check"], each["confirmed"]) for each in burn["findings"]]
    assert sorted(found) == [("a2", "compute", True), ("a3", "results", True)]
    assert [host["name"] for host in reply["hosts"] if host["state"] == "fail"] == ["a2", "a3"]


def test_each_fault_of_a_gpu_is_laid_on_that_gpu_alone(tmp_path, gpus):
    faults = "a1:1:slow a1:2:flip a1:3:hot a2:0:narrow a2:1:nvlink a2:2:ecc a3:0:stuck a3:1:crash"
    _, burn = burn_in_lab(tmp_path, 4, 4, expect=1,
                          env={**gpus, "STAND_IN_FAULTS": faults + " a3:3:busy"})

    found = {(each["host"], each["device"], each["check"]): each for each in burn["findings"]}
    assert sorted(found) == [
        ("a1", "GPU 1", "compute"), ("a1", "GPU 2", "results"), ("a1", "GPU 3", "throttling"),
        ("a2", "GPU 0", "host-copy"), ("a2", "GPU 0", "pcie-link"), ("a2", "GPU 1", "peer-copy"),
        ("a2", "GPU 2", "new-errors"), ("a3", "GPU 0", "memory"), ("a3", "GPU 1", "load")]
    assert all(each["confirmed"] and each["evidence"] for each in found.values())
    slow = found["a1", "GPU 1", "compute"]
    assert (slow["measured"], slow["against"]) == pytest.approx((620, 730), rel=0.01)
    assert "1410 MHz, 698 W, at most 71 C" in slow["evidence"][0]
    assert [(each["hosts"], each["why"], each["is_essential"]) for each in burn["unchecked"]] == [
        (["a3"], "GPU 3 was left alone, because another process is using it", True)]
    assert {figure["check"]: figure["value"] for figure in burn["figures"]
            if (figure["host"], figure["device"]) == ("a4", "GPU 0")} == pytest.approx({
                "compute": 730, "memory-bandwidth": 2800, "host-copy": 52, "peer-copy": 370,
                "results": None, "memory": None, "throttling": None, "new-errors": None,
                "pcie-link": None}, rel=0.01)
    assert ("a2", "GPU 1", "GPU-a2-1") in [(each["host"], each["device"], each["uuid"])
                                           for each in burn["devices"]]


def test_the_jobs_own_cublas_comes_first_and_a_missing_one_is_traced(tmp_path, gpus):
    stand_in = Path(gpus["LD_LIBRARY_PATH"]) / "stand_in.so"
    packaged = tmp_path / "nvidia/cublas/lib/libcublas.so.12"
    packaged.parent.mkdir(parents=True)
    packaged.symlink_to(stand_in)
    assert survey(**gpus, PYTHONPATH=str(tmp_path))["library"] == str(packaged)

    packaged.unlink()
    (tmp_path / "libcuda.so.1").symlink_to(stand_in)
    # With so old a driver, no cuBLAS that this machine may have is of use.
    cause = survey(LD_LIBRARY_PATH=str(tmp_path), PYTHONPATH=str(tmp_path), CUDA_HOME="/no/cuda",
                   STAND_IN_CUDA_11="1")["failure"]["cause"]
    for place in (tmp_path / "nvidia/cublas/lib", "/no/cuda/lib64", "loader's path",
                  "SHAKEDOWN_CUBLAS_LIBRARY"):
        assert str(place) in cause


@pytest.mark.parametrize("library, macros", [
    ("libcuda.so", "SHAKEDOWN_BURN_CUDA_FUNCTIONS"), ("libcublas.so", "SHAKEDOWN_CUBLAS_FUNCTIONS"),
    ("libnvidia-ml.so", "SHAKEDOWN_NVML_FUNCTIONS")])
def test_the_real_libraries_export_what_we_look_up(library, macros):
    declared = (ROOT / "src/stages/burn/host/gpu_api.h").read_text()
    lines = declared.partition(f"#define {macros}")[2].partition("\n\n")[0].split("X(")[1:]
    exported = subprocess.run(["nm", "-D", "--without-symbol-versions", stub_library(library)],
                              capture_output=True, text=True, check=True).stdout.split()
    assert lines and {line.split(",")[1].strip() for line in lines} <= set(exported)
