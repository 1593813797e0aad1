"""`diagnose`, and the supervisor's blame for a hang, on real PyTorch jobs."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import pytest
from frameworks import PYTHON, needs_frameworks
from harness import answer, free_ports, shakedown, wait_until
from supervised import Run, in_lab, on_host, until
from supervision.hangs import (DEBIANS_PYTHON, FAULTY_JOB, PY_SPY, await_steps, diagnose, named_in,
                               set_free, start_by_hand, strike)

HOSTS = ["a1", "a2", "a3"]

# Rank 1 leaves out the second all-reduce, and so calls the barrier too soon.
SKIPS_A_COLLECTIVE = """
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
rank = dist.get_rank()
dist.all_reduce(torch.ones(4))
work = dist.barrier(async_op=True) if rank == 1 else dist.all_reduce(torch.ones(4), async_op=True)
with open(f"dumps/trace_{rank}", "wb") as file:
    file.write(torch._C._distributed_c10d._dump_fr_trace())
def load_batch():
    open(f"ready-{rank}", "w").close()
    time.sleep(600)
if rank == 2:
    load_batch()
open(f"ready-{rank}", "w").close()
dist.barrier()
"""


@pytest.mark.quiet
@pytest.mark.long
@in_lab
def test_a_job_that_we_did_not_start_is_diagnosed_from_the_system_alone():
    start_by_hand(HOSTS, DEBIANS_PYTHON, "--workers=1")
    await_steps()
    assert diagnose()["state"] == "running"

    strike("asleep", "0", [0])
    found = diagnose("--patience=2s")
    assert (found["state"], named_in(found)) == ("hung", [("a1", 0)])

    set_free("asleep", HOSTS)
    await_steps()
    on_host("a2", "ip link set eth0 down")
    found = diagnose("--patience=1s")
    assert (named_in(found), found["culprits"][0]["kind"]) == ([("a2", 1)], "link")


@pytest.mark.quiet
@in_lab
def test_a_hang_that_stays_with_its_host_cordons_it():
    Path("fault").write_text("asleep a2 5")
    run = Run("a1 a2", "a3", [DEBIANS_PYTHON, FAULTY_JOB], "--hang-limit", "3s")

    until(lambda: run.events("replaced"), 180)
    run.process.terminate()
    result = run.answer(expect=3)

    assert [named_in(each) for each in result["recoveries"]] == [[("a2", 1)], [("a2", 0)]]
    [first] = result["recoveries"][0]["culprits"]
    assert "asleep in load_batch, faulty_job.py:" in first["evidence"]
    assert result["cordoned"] == ["a2"]
    assert "rank 1 on a2" in subprocess.run(["shakedown", "diagnose", "out/incidents/1"], text=True,
                                            capture_output=True).stdout


@needs_frameworks
def test_dumps_and_stacks_are_read_as_pytorch_and_py_spy_write_them(tmp_path):
    for folder in ("dumps", "text", "json"):
        (tmp_path / folder).mkdir()
    env = {**os.environ, "WORLD_SIZE": "3", "MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo",
           "MASTER_PORT": str(free_ports(1)[0]), "TORCH_FR_BUFFER_SIZE": "20"}
    (tmp_path / "job.py").write_text(SKIPS_A_COLLECTIVE)
    ranks = [subprocess.Popen([PYTHON, "job.py"], cwd=tmp_path, env={**env, "RANK": str(rank)})
             for rank in range(3)]

    def has_saved_stacks():
        for rank, process in enumerate(ranks):
            for form, flags in ("text", []), ("json", ["--json"]):
                (tmp_path / form / f"rank{rank}").write_bytes(subprocess.run(
                    [PY_SPY / "py-spy", "dump", "--pid", str(process.pid), *flags],
                    capture_output=True, check=True).stdout)
        return all("barrier (" in (tmp_path / "text" / f"rank{rank}").read_text()
                   for rank in (0, 1))

    try:
        wait_until(lambda: len(list(tmp_path.glob("ready-*"))) == 3, 180)
        wait_until(has_saved_stacks)
    finally:
        for process in ranks:
            process.kill()
            process.wait()

    [culprit] = answer("diagnose", tmp_path / "dumps", expect=1)["culprits"]
    assert (culprit["rank"], culprit["kind"]) == (1, "mismatch")
    assert "called barrier in <module>, job.py:6" in culprit["evidence"]
    for form in ("text", "json"):
        assert shakedown("diagnose", tmp_path / form, expect=1).stdout.startswith(
            "The job is hung: 2 ranks wait in barrier; rank 2 is in load_batch, job.py:")


def test_a_pickle_is_never_executed(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "trace_0").write_bytes(pickle.dumps({"entries": [MakesAFolder()]}))

    assert "more than plain data" in shakedown("diagnose", tmp_path / "trace_0", expect=2).stderr
    assert not (tmp_path / "made").exists()


def test_ras_counts_that_advance_are_no_hang(tmp_path):
    def save(name, *counts):
        ranks = [{"rank": rank, "host": f"192.0.2.{rank}", "pid": 7,
                  "collective_counts": {"AllReduce": count}} for rank, count in enumerate(counts)]
        (tmp_path / name).write_text(json.dumps(
            {"communicators": [{"hash": "0x1", "size": len(ranks), "ranks": ranks}]}))
        return tmp_path / name

    first = save("first", 9, 8, 9)

    assert answer("diagnose", first, expect=3)["state"] == "unknown"
    assert answer("diagnose", first, save("later", 15, 14, 15))["culprits"] == []
    same = save("same", 9, 8, 9)
    assert named_in(answer("diagnose", first, same, expect=1)) == [("192.0.2.1", 1)]


@in_lab
def test_hosts_without_a_job_are_not_called_running():
    Path("hosts").write_text("a1\n")

    found = diagnose()

    assert (found["state"], found["culprits"]) == ("unknown", [])
