"""On a real Slurm: agents through srun, a lost node, and the files that `place` writes."""

import json
import shlex

import pytest
from harness import answer
from recipes import JOB
from slurm_lab import BATCH_SCRIPT, NODES, assert_script_saw, slurm_lab

TREE = """\
SwitchName=left Nodes=node70,node8
SwitchName=right Nodes=node7,node66
SwitchName=top Switches=left,right
"""
# As people ask for nodes. None of it may shape the agent's own step.
ALLOCATE = "salloc -Q --no-kill --exclusive -N 4 --ntasks-per-node 2 --gpus-per-task 1"

RECIPE = """\
[cluster]
launcher_args = ["--export=ALL,IMAGE=job.sqsh"]
[candidate]
hosts = ["node66", "node7"]
[policy]
min_tokens_per_s = 1
repetitions = 1
[preflight]
accelerators = 0
[net]
stages = ["rtt"]
duration = "20ms"
[collectives]
{collectives}
[job]
directory = "."
measure = 20
{job}
"""


@pytest.fixture(scope="module")
def placed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("placed")
    (folder / "topology.conf").write_text(TREE)
    return answer("place", folder / "topology.conf", "--gpus-per-host", 2, "--out", folder / "out")


@pytest.fixture(scope="module",
                params=["22.05", pytest.param("24.11", marks=pytest.mark.platforms)])
def slurm(request, tmp_path_factory, placed):
    with open(placed["files"]["slurm_tree"]["path"]) as tree:
        with slurm_lab(tmp_path_factory.mktemp("slurm"), tree.read(),
                       current=request.param == "24.11") as cluster:
            yield cluster


def pilot(slurm, folder, job, collectives="enabled = false"):
    """The records of a pilot in an allocation, by type."""
    (folder / "job.sh").write_text(JOB)
    (folder / "pilot.toml").write_text(RECIPE.format(job=job, collectives=collectives))
    done = slurm.run(f"{ALLOCATE} shakedown pilot pilot.toml --out run", None, folder)
    assert done.returncode in (0, 3), done.stderr
    records = map(json.loads, (folder / "run" / "records.jsonl").read_text().splitlines())
    records = {record["type"]: record["data"] for record in records}
    assert "gate" not in records
    return records


def test_a_command_needs_neither_hosts_nor_a_launcher_in_a_batch_job(slurm, tmp_path):
    net = "shakedown net --stages rtt --duration 20ms --json >net.json"
    slurm.run("mkfifo done; SLURM_LABELIO=1 sbatch -N 4 --ntasks-per-node 4 --gpus 8 "
              f"--wrap '{net}; echo >done'; cat done", cwd=tmp_path)
    assert {pair["from"] for pair in json.loads((tmp_path / "net.json").read_text())["pairs"]} == {
        *NODES}


@pytest.mark.long
def test_every_stage_runs_through_srun_with_its_whole_node(slurm, tmp_path):
    seen = "$(hostname) $IMAGE $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES ${SLURM_PROCID-no-task}"
    records = pilot(slurm, tmp_path, f'command = "echo {seen} >rank$RANK; sh job.sh"',
                    'ops = ["all_reduce"]\nsizes = ["1KiB"]\niterations = 3')
    assert records["sweep"]["failure"] is None
    assert [rank["host"] for rank in records["sweep"]["ranks"]] == ["node66"] * 2 + ["node7"] * 2
    assert (tmp_path / "rank0").read_text().split() == ["node66", "job.sqsh", "4", "0,1", "no-task"]


@pytest.mark.parametrize("launch, rank", [
    ("srun", "SLURM_PROCID"),
    ("mpirun --hostfile {hostfile} --bind-to none", "OMPI_COMM_WORLD_RANK")])
def test_a_job_starts_its_own_ranks_on_its_placement(slurm, tmp_path, launch, rank):
    command = f"{launch} sh -c 'echo shakedown-rank ${rank} of 4 on $(hostname)' && sh job.sh"
    run = pilot(slurm, tmp_path, f'per = "job"\ncommand = "{command}"')["run"]
    assert run["order"]["state"] == "verified"
    assert [rank["host"] for rank in run["ranks"]] == ["node66"] * 2 + ["node7"] * 2


def test_a_script_that_calls_srun_sees_an_allocation_of_just_its_placement(slurm, tmp_path):
    (tmp_path / "batch.sh").write_text(BATCH_SCRIPT)
    pilot(slurm, tmp_path, 'per = "job"\ncommand = "bash batch.sh && sh job.sh"')
    assert_script_saw(tmp_path, "node66", "node7")


def test_srun_starts_ranks_in_our_order_only_with_our_launch_line(slurm, placed):
    files = placed["files"]
    verify = f"{ALLOCATE} shakedown place verify --json {shlex.quote(files['ranks_json']['path'])}"
    ours = json.loads(slurm.run(f"{verify} -- {files['slurm_hostfile']['launch_line']}").stdout)
    assert [rank["host"] for rank in ours["ranks"][::2]] == placed["order"]
    backwards = ",".join(reversed(placed["order"]))
    assert json.loads(slurm.run(f"{verify} -- srun -w {backwards}", 1).stdout)["mismatches"]


def test_slurm_loads_our_tree(slurm):
    paths = slurm.run("srun -N 4 printenv SLURM_TOPOLOGY_ADDR").stdout.split()
    assert sorted(paths) == [
        "top.left.node70", "top.left.node8", "top.right.node66", "top.right.node7"]


def test_place_asks_slurm_for_the_tree(slurm):
    order = json.loads(slurm.run(f"{ALLOCATE} shakedown place --use 2 --json").stdout)["order"]
    assert set(order) in ({"node70", "node8"}, {"node7", "node66"})


def test_init_proposes_slurm(slurm):
    assert '\nlauncher = "slurm"' in slurm.run(f"{ALLOCATE} shakedown init --out -").stdout


# Last, since the node stays lost.
def test_a_lost_node_ends_no_other_agent(slurm, tmp_path):
    (tmp_path / "lose.sh").write_text("""
        trap '' TERM
        shakedown lab kill a1
        scontrol update NodeName=node7 State=DOWN Reason=test
        squeue -h -j $SLURM_JOB_ID -o %T >survivor""")
    (tmp_path / "pilot.toml").write_text(RECIPE.format(
        collectives="enabled = false",
        job='per = "host"\ncommand = "[ $RANK = 0 ] && exec sh lose.sh; sleep 60"'))
    done = slurm.run(f"{ALLOCATE} shakedown pilot pilot.toml --out run", 3, tmp_path)
    assert "host node7" in done.stdout and "host node66" not in done.stdout
    assert (tmp_path / "survivor").read_text() == "RUNNING\n"
