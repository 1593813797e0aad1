"""Slurm 24.11, as clusters set it up. tests/system/fleet/test_slurm.py runs on it too."""

import json

import pytest
from harness import wait_until
from recipes import JOB
from slurm_lab import BATCH_SCRIPT, NODES, assert_script_saw, slurm_lab

pytestmark = pytest.mark.platforms

BLOCKS = "BlockName=left Nodes=node70,node8\nBlockName=right Nodes=node7,node66\nBlockSizes=2,4\n"
ALLOCATE = "salloc -Q --no-kill --exclusive -N 4"
RECIPE = """\
[cluster]
zones = { a = "node7,node66", b = "node8,node70" }
[baseline]
hosts = ["node66", "node7"]
[candidate]
hosts = ["node70", "node7"]
[preflight]
accelerators = 0
[net]
enabled = false
[collectives]
enabled = false
[job]
directory = "."
measure = 20
per = "job"
command = "mkdir -p {placement} && (cd {placement} && bash ../batch.sh) && sh job.sh"
"""


def pilot_accepts(slurm, folder, allocate):
    for name, text in [("pilot.toml", RECIPE), ("job.sh", JOB), ("batch.sh", BATCH_SCRIPT)]:
        (folder / name).write_text(text)
    reply = json.loads(slurm.run(f"{allocate} shakedown pilot pilot.toml --out run --json").stdout)
    assert reply["verdict"] == "accept"
    assert_script_saw(folder / "baseline", "node66", "node7")
    assert_script_saw(folder / "candidate", "node70", "node7")


def test_a_pilot_knows_its_blocks(tmp_path):
    with slurm_lab(tmp_path, BLOCKS, current=True) as slurm:
        pilot_accepts(slurm, tmp_path, ALLOCATE)
    run = json.loads((tmp_path / "run/run.json").read_text())
    assert run["plan"]["candidate"]["paths"] == {"node7": ["right"], "node70": ["left"]}


def test_a_pilot_spans_a_heterogeneous_job(tmp_path):
    with slurm_lab(tmp_path, current=True, more="SchedulerParameters=bf_interval=1\n") as slurm:
        pilot_accepts(slurm, tmp_path, "salloc -Q --no-kill --exclusive -w node7,node66 : "
                                       "--exclusive -w node8,node70")


def test_nodes_without_gres_have_a_slot_for_each_gpu(tmp_path):
    (tmp_path / "nvidia-smi").write_text(
        '#!/bin/sh\nfor i in 0 1 2; do echo "GPU $i: NVIDIA H100 (UUID: GPU-$i)"; done\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    with slurm_lab(tmp_path, current=True, gres=False) as slurm:
        listed = slurm.run(f"PATH=$PWD:$PATH {ALLOCATE} shakedown slurm-hosts").stdout
    assert sorted(listed.splitlines()) == sorted(f"{node} slots=3" for node in NODES)


@pytest.mark.long
def test_a_prolog_that_outlasts_an_agents_start_is_waited_for(tmp_path):
    (tmp_path / "prolog").write_text("#!/bin/sh\nsleep 40\n")
    (tmp_path / "prolog").chmod(0o755)
    with slurm_lab(tmp_path, current=True, more=f"Prolog={tmp_path}/prolog\n") as slurm:
        net = slurm.run(f"{ALLOCATE} shakedown net --stages rtt --duration 20ms --json").stdout
    assert {pair["from"] for pair in json.loads(net)["pairs"]} == {*NODES}


@pytest.mark.long
def test_a_supervised_job_that_calls_srun_survives_a_lost_node(tmp_path):
    (tmp_path / "train.sh").write_text("""
        echo $SLURM_PROCID $(hostname) >start-$SHAKEDOWN_RESTARTS-$RANK
        [ $SHAKEDOWN_RESTARTS = 0 ] && exec sleep 600
        echo done""")

    def events(kind):
        journal = tmp_path / "run/journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    with slurm_lab(tmp_path, current=True, more="Prolog=/bin/true\n") as slurm:
        slurm.run("shakedown supervise sbatch --nodes 2 --spare-nodes 1 --per job --out run "
                  "--silence-limit 5s -- srun -N 2 sh train.sh >job.sbatch; sbatch job.sbatch")
        wait_until(lambda: len(list(tmp_path.glob("start-0-*"))) == 4, 120)
        lost = events("started")[0]["hosts"][1]["name"]
        slurm.run(f"shakedown lab kill {NODES[lost]}")
        wait_until(lambda: events("ended"), 180)

    assert events("ended")[0]["cause"] == "finished"
    assert [event["host"] for event in events("cordoned")] == [lost]
    hosts = [host["name"] for host in events("started")[1]["hosts"]]
    assert lost not in hosts
    assert [(tmp_path / f"start-1-{rank}").read_text().split() for rank in range(4)] == [
        [str(rank), hosts[rank // 2]] for rank in range(4)]
