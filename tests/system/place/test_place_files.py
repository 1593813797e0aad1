"""The files that `place --out` writes, and that real launchers keep their order."""

import csv
import json
import subprocess
from pathlib import Path

import pytest
from harness import SHAKEDOWN, answer, shakedown

# Neither a sort as text nor a sort by number keeps a leaf's hosts together.
TREE = """\
SwitchName=top Switches=left,right
SwitchName=left Nodes=node7,node70
SwitchName=right Nodes=node66
"""
# Gives the lab's hosts the names of TREE.
RENAME = """\
for pair in a1:node66 a2:node7 a3:node70; do
  shakedown lab exec ${pair%:*} -- hostname ${pair#*:}
  echo "$(getent ahostsv4 ${pair%:*} | awk '{print $1; exit}') ${pair#*:}" >> /etc/hosts
done
"""
ON_HOST = f"""\
#!/bin/sh
case $1 in node66) host=a1;; node7) host=a2;; node70) host=a3;; esac
shift
exec {SHAKEDOWN} lab exec $host -- sh -c "$*"
"""


def place(folder, text, *flags, **options):
    (folder / "input").write_text(text)
    return answer("place", "input", "--out", "the files", *flags, cwd=folder, **options)


def content(placed, kind):
    return Path(placed["files"][kind]["path"]).read_text()


def ranks_started(folder, script, rank_variable):
    """The host of each rank that `script` starts as COMMAND in the lab."""
    for name, text in {"on-host": ON_HOST,
                       "tell": f"#!/bin/sh\nhostname > {folder}/rank-${rank_variable}\n"}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    shakedown("lab", "--zones", 1, "--hosts-per-zone", 3, "--", "sh", "-ec", RENAME + script,
              cwd=folder)
    count = len(list(folder.glob("rank-*")))
    return [(folder / f"rank-{rank}").read_text().strip() for rank in range(count)]


def in_awkward_order(folder):
    (folder / "previous").write_text("node70\nnode7\nnode66\n")
    placed = place(folder, TREE, "--gpus-per-host", 3, "--previous", "previous")
    assert placed["order"] == ["node70", "node7", "node66"]
    return placed


@pytest.mark.parametrize("kind", ["mpi_hostfile", "mpi_rankfile"])
def test_mpirun_starts_ranks_in_our_order(tmp_path, kind):
    placed = in_awkward_order(tmp_path)
    line = placed["files"][kind]["launch_line"].replace("COMMAND", "./tell")
    # mpirun would rather give rank 0 to its own host, so it runs on the last.
    script = f"""
        export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
        export OMPI_MCA_plm_rsh_agent=$PWD/on-host OMPI_MCA_orte_tmpdir_base=/run
        shakedown lab exec a1 -- {line}"""
    assert ranks_started(tmp_path, script, "OMPI_COMM_WORLD_RANK") == [
        host for host in placed["order"] for _ in range(3)]


def test_torchrun_starts_ranks_in_our_order(tmp_path):
    placed = in_awkward_order(tmp_path)
    # Debian's torchrun crashes unless it redirects its workers' output.
    (tmp_path / "line").write_text(placed["files"]["torchrun_node_ranks"]["launch_line"].replace(
        "COMMAND", "--redirects 1 --tee 1 --monitor_interval 0.1 --no_python ./tell"))
    # The first host holds the rendezvous, and may leave it before the others have said goodbye.
    script = """
        export PATH=/usr/bin:$PATH TMPDIR=/run
        for host in a1 a2 a3; do shakedown lab exec $host -- sh line & done
        wait"""
    assert ranks_started(tmp_path, script, "RANK") == [
        host for host in placed["order"] for _ in range(3)]


def test_a_host_that_is_not_in_the_order_gets_no_node_rank(tmp_path):
    line = place(tmp_path, TREE)["files"]["torchrun_node_ranks"]["launch_line"]
    said = subprocess.run(["sh", "-c", "hostname() { echo node6; }; echo " + line],
                          capture_output=True, text=True, check=True).stdout
    assert "--node_rank= COMMAND" in said


def test_the_rank_map_gives_each_rank_its_place_in_every_dimension(tmp_path):
    placed = place(tmp_path, "n[1-8] zone=a\n", "--gpus-per-host", 4, "--tp", 2, "--cp", 2,
                   "--pp", 2, "--ep", 4)
    ranks = json.loads(content(placed, "ranks_json"))["ranks"]
    assert ranks[27] == {"rank": 27, "host": placed["order"][6], "node_rank": 6, "local_rank": 3,
                         "tp": 1, "cp": 1, "ep": 1, "dp": 2, "pp": 1, "zone": "a"}
    rows = list(csv.DictReader(content(placed, "ranks_csv").splitlines()))
    assert rows == [{key: str(value) for key, value in rank.items()} for rank in ranks]
    assert content(placed, "slurm_hostfile").split() == [rank["host"] for rank in ranks]


@pytest.mark.parametrize("order", ["tp-cp-ep-dp-pp", "tp-dp-ep-pp"])
def test_experts_that_need_the_tensor_ranks_stay_inside_their_stage(tmp_path, order):
    placed = place(tmp_path, "a\nb\nc\nd\n", "--pp", 2, "--ep", 8, "--order", order)
    ranks = json.loads(content(placed, "ranks_json"))["ranks"]
    for stage in (0, 1):
        experts = [rank["ep"] for rank in ranks if rank["pp"] == stage]
        assert sorted(experts) == sorted([*range(8)] * 2)


def test_slurm_files_cope_with_uneven_depths_repeated_names_and_unplaced_hosts(tmp_path):
    placed = place(tmp_path, "v1 /a/r/m\nv2 /a/r/m\nv3 /b/r/m\nv4 /b/m\nv5\n", "--use", 2)
    assert content(placed, "slurm_tree").splitlines() == [
        "SwitchName=no-topology Nodes=v5", "SwitchName=root Switches=a,b,no-topology",
        "SwitchName=a Switches=r", "SwitchName=r Nodes=v1,v2", "SwitchName=b-hosts Nodes=v4",
        "SwitchName=b Switches=r_2,b-hosts", "SwitchName=r_2 Nodes=v3"]
    assert content(placed, "slurm_block").splitlines()[1:] == [
        "BlockName=r Nodes=v1,v2", "BlockName=b Nodes=v4", "BlockName=r_2 Nodes=v3", "BlockSizes=1"]


def test_an_ultraserver_is_one_block(tmp_path):
    hosts = [{"InstanceId": f"i-{n}", "NetworkNodes": ["top", f"leaf{n}"],
              "CapacityBlockId": f"cr-{n // 2}"} for n in range(4)]
    assert content(place(tmp_path, json.dumps({"Instances": hosts})), "slurm_block") == (
        "BlockName=cr-0 Nodes=i-0,i-1\nBlockName=cr-1 Nodes=i-2,i-3\nBlockSizes=2\n")


def test_a_rejected_placement_writes_nothing(tmp_path):
    assert place(tmp_path, "a1 zone=a\nb1 zone=b\n", "--max-zones", 1, expect=1)["files"] == {}
    assert not (tmp_path / "the files").exists()


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "topology-tree.conf").write_text(TREE)
    shakedown("place", "topology-tree.conf", "--out", ".", cwd=tmp_path, expect=2)
    assert [file.read_text() for file in tmp_path.iterdir()] == [TREE]
