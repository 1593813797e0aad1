"""What only NCCL can give: its RAS report and its flight recorder. One GPU is enough."""

import json
import os
import subprocess

import pytest
from harness import answer, free_ports, shakedown, wait_until
from nvidia_files import GPU_PYTHON, count_gpus

pytestmark = [pytest.mark.gpu, pytest.mark.alone,
              pytest.mark.skipif(not count_gpus() or not GPU_PYTHON.exists(),
                                 reason="it needs a GPU, and what scripts/test --gpu installs")]

# NCCL refuses two ranks on one GPU, unless it takes them for two hosts.
JOB = """
import os, time
rank = int(os.environ["RANK"])
os.environ.update(NCCL_HOSTID=f"host{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
import torch, torch.distributed as dist
dist.init_process_group("nccl")
weights = torch.nn.Parameter(torch.ones(1024, device="cuda"))
optimizer = torch.optim.SGD([weights], lr=0.1)
for step in range(100000):
    if rank == 1 and step > 5 and os.path.exists("hang"):
        open("struck", "w").close()
        time.sleep(600)
    weights.grad = torch.ones_like(weights)
    dist.all_reduce(weights.grad)
    optimizer.step()
    weights.sum().item()
    open("stepped", "w").close()
    time.sleep(0.05)
"""


def test_ras_counts_name_the_rank_that_never_arrived(tmp_path):
    (tmp_path / "hosts").write_text("h1 address=127.0.0.1\n")
    store, ras = free_ports(2)
    env = {**os.environ, "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(store),
           "NCCL_RAS_ADDR": f"127.0.0.1:{ras}"}
    ask = ["diagnose", "--hosts", tmp_path / "hosts", "--launcher", "local", "--master-port", store]
    ranks = [subprocess.Popen([GPU_PYTHON, "-c", JOB], cwd=tmp_path, env={**env, "RANK": str(rank)})
             for rank in range(2)]
    try:
        wait_until((tmp_path / "stepped").exists, 180)
        assert "launch collectives" in answer(*ask)["summary"]
        (tmp_path / "hang").touch()
        wait_until((tmp_path / "struck").exists)
        found = answer(*ask, expect=1)
    finally:
        for process in ranks:
            process.kill()
            process.wait()

    assert [culprit["rank"] for culprit in found["culprits"]] == [1]
    assert found["summary"].startswith("1 rank waits in all-reduce ")


def test_the_supervisor_reads_nccls_flight_recorder(tmp_path):
    (tmp_path / "hosts").write_text("h1 slots=2 address=127.0.0.1\n")
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "hang").touch()

    shakedown("supervise", "--hosts", "hosts", "--launcher", "local", "--out", "run",
              "--hang-limit", "10s", "--max-restarts", 0, "--", GPU_PYTHON, "job.py",
              cwd=tmp_path, expect=1, env={"NCCL_RAS_ADDR": f"127.0.0.1:{free_ports(1)[0]}"})

    seen = json.loads((tmp_path / "run/incidents/1/ranks.json").read_text())
    assert {rank["rank"]: rank["groups"][0]["open"] is not None for rank in seen["ranks"]} == {
        0: True, 1: False}
    assert answer("diagnose", tmp_path / "run", expect=1)["culprits"][0]["rank"] == 1
