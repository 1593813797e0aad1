"""The supervisor's batch script, on a real Slurm."""

import json
import re
import subprocess

import pytest
from harness import ROOT, shakedown, wait_until
from slurm_lab import NODES, slurm_lab

TRAIN = f"/usr/bin/python3 {ROOT}/examples/pytorch/train.py --steps 30 --checkpoint-every 10"

# Waits at step 15, so that the fault comes in mid-run however fast the machine is.
HOLD = """
import os, sys, time
sys.argv.pop(0)
sys.path.insert(0, os.path.dirname(sys.argv[0]))
import train
batch_for = train.batch_for
def held(step, *rest):
    if step == 15 and os.environ["SHAKEDOWN_RESTARTS"] == "0":
        open("held", "w").close()
        time.sleep(600)
    return batch_for(step, *rest)
train.batch_for = held
train.main()
"""


def events(folder, kind):
    journal = folder / "run/journal.jsonl"
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def submit(slurm, folder, options, command):
    slurm.run(f"shakedown supervise sbatch {options} --out run -- {command} > job.sbatch")
    job = slurm.run("sbatch --parsable job.sbatch").stdout.strip()
    wait_until(lambda: events(folder, "started"), 120)
    return job, [host["name"] for host in events(folder, "started")[0]["hosts"]]


def lose(slurm, node):
    slurm.run(f"shakedown lab kill {NODES[node]}")


def weights_in(text):
    return re.findall(r"weights sha256 (\w+)", text)


@pytest.mark.long
def test_pytorch_survives_a_lost_node_with_the_weights_of_an_undisturbed_run(tmp_path):
    (tmp_path / "hold.py").write_text(HOLD)
    with slurm_lab(tmp_path) as slurm:
        undisturbed = slurm.run(
            "srun -N 2 sh -c 'RANK=$SLURM_PROCID WORLD_SIZE=2 MASTER_PORT=29500 "
            f"MASTER_ADDR=$(scontrol show hostnames | head -n 1) {TRAIN}'").stdout
        held = TRAIN.replace(" ", " hold.py ", 1)
        _, hosts = submit(
            slurm, tmp_path,
            "--nodes 2 --spare-nodes 1 --per host --checkpoints ckpt --silence-limit 5s",
            f"sh -c 'RANK=$NODE_RANK WORLD_SIZE=2 exec {held} --checkpoints ckpt'")
        wait_until((tmp_path / "held").exists, 120)
        lose(slurm, hosts[1])
        wait_until(lambda: events(tmp_path, "ended"), 180)
        wait_until(lambda: "drain" in slurm.run(f"sinfo -h -n {hosts[1]} -o %T").stdout)

    assert events(tmp_path, "ended")[0]["cause"] == "finished"
    assert [event["host"] for event in events(tmp_path, "cordoned")] == [hosts[1]]
    assert [event.get("step") for event in events(tmp_path, "started")] == [None, 10]
    resumed = (tmp_path / "run/output/start-2.log").read_text()
    assert weights_in(resumed) == weights_in(undisturbed) != []


@pytest.mark.long
def test_the_job_is_requeued_when_the_batch_host_is_lost_and_not_when_cancelled(tmp_path):
    with slurm_lab(tmp_path) as slurm:
        job, _ = submit(slurm, tmp_path, "--nodes 2 --spare-nodes 1 --batch-host-limit 3s",
                        "sleep 600")

        def show():
            return slurm.run(f"scontrol show job {job}").stdout

        wait_until(lambda: "listener" in slurm.run("squeue -hs -o %j").stdout)
        batch_host = re.search(r"BatchHost=(\S+)", show()).group(1)
        lose(slurm, batch_host)
        # What Slurm does by itself after SlurmdTimeout, and after its pause before a new start.
        slurm.run(f"scontrol update NodeName={batch_host} State=DOWN Reason=gone")
        wait_until(lambda: "JobState=PENDING" in show(), 90)
        slurm.run(f"scontrol update JobId={job} StartTime=now")
        wait_until(lambda: len(events(tmp_path, "started")) == 2, 120)
        assert batch_host not in [host["name"] for host in events(tmp_path, "started")[1]["hosts"]]

        slurm.run(f"scancel {job}")
        wait_until(lambda: "JobState=CANCELLED" in show(), 60)
        assert "Restarts=1" in show()


def test_the_users_words_reach_the_supervisor_as_typed(tmp_path):
    words = ["echo", "it's", "$HOME; x", "*"]
    script = shakedown("supervise", "sbatch", "--nodes", 2, "--out", "a b", "--per", "host",
                       "--sbatch=--comment='two words' --time=5", "--", *words).stdout
    assert '#SBATCH "--comment=two words"\n#SBATCH --time=5\n' in script
    settings = script[:script.index("# Submit")]
    printed = subprocess.run(["bash", "-c", settings + 'printf "%s\\n" "$out" "${job[@]}"'],
                             capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["a b", "--", *words]
