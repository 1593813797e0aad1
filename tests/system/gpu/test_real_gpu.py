"""What needs a real NVIDIA GPU: `scripts/test --gpu`. One GPU is enough."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, SHAKEDOWN, answer, shakedown
from nvidia_files import GPU_PYTHON, count_gpus, real_file

GPUS = count_gpus()
WORKLOADS = Path(__file__).parent / "workloads.py"
JOB = {"SHAKEDOWN_JOB_PYTHON": str(GPU_PYTHON)}
LAB = ["lab", "--zones", "1", "--hosts-per-zone", "2", "--"]

pytestmark = [pytest.mark.gpu, pytest.mark.alone]
needs_gpu = pytest.mark.skipif(not GPUS or not GPU_PYTHON.exists(),
                               reason="it needs a GPU, and what scripts/test --gpu installs")


def records(run, kind):
    lines = [json.loads(line) for file in run.glob("*.jsonl") for line in file.open()]
    return [line["data"] for line in lines if line.get("type") == kind]


def burn_worker(work, **order):
    done = shakedown("burn-worker", "--", work, json.dumps(order), env=JOB)
    result = json.loads(done.stdout.rpartition("shakedown-burn ")[2])
    assert not result["failure"]
    return result


def test_the_burns_kernels_assemble(tmp_path):
    subprocess.run([real_file("bin/ptxas"), "--gpu-name", "sm_90", "-o", tmp_path / "kernels",
                    ROOT / "src/stages/burn/host/kernels.ptx"], check=True)
    assert b"inspect" in (tmp_path / "kernels").read_bytes()


@needs_gpu
def test_preflight_reads_the_real_tools():
    [host] = answer("preflight", "--local", "--accelerators", GPUS, env=JOB)["hosts"]

    states = {check["name"]: check["state"] for check in host["checks"]}
    for name in ("accelerators", "pcie", "power", "gpu-processes"):
        assert states[name] in ("pass", "warn"), name
    assert {"driver", "NCCL"} <= set(host["versions"])


@needs_gpu
def test_the_burn_reaches_97_percent_of_pytorchs_rate():
    def of_pytorch():
        return float(subprocess.run([GPU_PYTHON, WORKLOADS, "products", "20"], check=True,
                                    capture_output=True, text=True).stdout)

    of_pytorch()  # Heats the GPU.
    burnt = burn_worker("load", library=burn_worker("survey")["library"], devices=[0],
                        products_time_s=20)

    assert 0.97 <= sum(burnt["tflops"]) / len(burnt["tflops"]) / of_pytorch() < 1.15
    # A sound GPU has one checksum for each set of operands, and each set has its own.
    assert len({tally["digest"] for tally in burnt["results"]}) == len(burnt["results"]) == 4
    assert burnt["wrong_words"] == 0 and burnt["memory_tested_bytes"] > 2**32
    assert burnt["watched"]["power_w"] > 20 and burnt["watched"]["clock_mhz"] > 200


@needs_gpu
def test_an_acceptance_burns_every_gpu_and_finds_no_fault(tmp_path):
    (tmp_path / "hosts").write_text(f"here slots={GPUS} address=127.0.0.1\n")
    shakedown("accept", "--launcher", "local", "--hosts", tmp_path / "hosts", "--level", "quick",
              "--out", tmp_path / "run", env=JOB, expect=None, timeout=600)

    [burn] = [each for each in records(tmp_path / "run", "examination") if each["stage"] == "burn"]
    assert not burn["findings"] and not [each for each in burn["unchecked"] if each["is_essential"]]
    for check in ("compute", "results", "memory", "memory-bandwidth", "host-copy"):
        assert [figure["check"] for figure in burn["figures"]].count(check) == GPUS, check


@needs_gpu
def test_the_sweep_agrees_with_pytorch(tmp_path):
    """With one GPU, two of the lab's hosts share it: NCCL tells hosts apart by their names."""
    ranks = [("a1", 0), ("a1", 1)] if GPUS > 1 else [("a1", 0), ("a2", 0)]
    size, slack = (2**28, 1.15) if GPUS > 1 else (2**24, 2)
    (tmp_path / "hosts").write_text("a1 slots=2\n" if GPUS > 1 else "a1\na2\n")
    sweep = shakedown(*LAB, SHAKEDOWN, "collectives", "--hosts", tmp_path / "hosts", "--backend",
                      "nccl", "--ops", "all_reduce", "--sizes", f"{size}B", "--json", env=JOB)
    script = "".join(
        f"shakedown lab exec {host} -- env RANK={rank} LOCAL_RANK={gpu} WORLD_SIZE=2 "
        f"MASTER_ADDR=a1 MASTER_PORT=29500 {GPU_PYTHON} {WORKLOADS} all-reduce {size} &\n"
        for rank, (host, gpu) in enumerate(ranks))
    said = shakedown(*LAB, "sh", "-c", script + "wait").stdout

    [row] = json.loads(sweep.stdout)["rows"]
    of_pytorch = float(said.partition("microseconds")[2].split()[0])
    assert row["wrong"] == 0 and 1 / slack < row["time_us"]["median"] / of_pytorch < slack


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """Two ranks a side share GPU 0, each under an NCCL_HOSTID of its own."""
    folder = tmp_path_factory.mktemp("pilot")
    (folder / "hosts").write_text("".join(f"h{n} address=127.0.0.1\n" for n in (1, 2, 3, 4)))
    (folder / "pilot.toml").write_text(f"""
[cluster]
launcher = "local"
hosts = "hosts"
[baseline]
hosts = ["h1", "h2"]
[candidate]
hosts = ["h3", "h4"]
[preflight]
enabled = false
[net]
enabled = false
[collectives]
enabled = false
[job]
command = '''NCCL_HOSTID=host$RANK NCCL_SOCKET_IFNAME=lo NCCL_NET=Socket \
{GPU_PYTHON} {WORKLOADS} train'''
warmup = 5
measure = 30
""")
    return folder / "run", answer("pilot", folder / "pilot.toml", "--out", folder / "run",
                                  expect=None, timeout=1200)


@needs_gpu
def test_a_pytorch_pilot_whose_ranks_share_a_gpu_rejects_neither_of_two_equal_sides(pilot):
    _, reply = pilot
    assert reply["verdict"] != "reject"
    for side in ("baseline", "candidate"):
        assert len(reply[side]["runs"]) >= 3
        assert not any(run["failures"] for run in reply[side]["runs"])
    assert reply["throughput_ratio"]["value"] == pytest.approx(1, abs=0.1)


@needs_gpu
def test_the_transport_is_read_from_the_real_nccls_log(pilot):
    log = pilot[0] / "output" / "baseline-1.log"
    assert "socket" in shakedown("transport", log, "--expect", "efa", expect=1).stdout.lower()
    shakedown("transport", log, "--expect", "socket")


@needs_gpu
def test_the_monitors_see_the_gpu_work(pilot):
    of_runs = [log for log in records(pilot[0], "monitor") if log["placement"]]
    busy = [value for log in of_runs for series in log["series"]
            if series["signal"] == "gpu_busy_percent" for value in series["mean"] if value]
    assert max(busy) > 30 / GPUS
    assert any(log["power"] and log["power"]["mean_w"] > 20 for log in of_runs)
