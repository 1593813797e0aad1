"""A real Slurm without root: slurmctld and a slurmd for each host, inside `shakedown lab`.

    with slurm_lab(folder) as slurm:
        slurm.run("salloc --no-kill -N 4 shakedown net")

Run as a program, this file is the lab's command: it starts the daemons, then runs each script that
arrives on standard input.
"""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import SHAKEDOWN, environment, wait_until
from other_systems import in_debian_13

# Each node's lab host. Sorted as text, as numbers or as listed, the names come in three orders.
NODES = {"node7": "a1", "node70": "a2", "node66": "b1", "node8": "b2"}

# As the lab's root, the daemons die in setgroups.
AS_NOBODY = ["unshare", "--map-user=65534", "--map-group=65534"]

CONFIGURATION = """\
ClusterName=lab
SlurmctldHost=lab
SlurmUser=nobody
SlurmdUser=nobody
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
GresTypes=gpu
SlurmdParameters=config_overrides
MailProg=/bin/true
StateSaveLocation={state}
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/%n.pid
SlurmdSpoolDir={state}/%n
TmpFS={state}/%n
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# As batch scripts are written. It is for two hosts of two slots.
BATCH_SCRIPT = """\
set -e
PATH=/usr/bin:$PATH
module() { :; }; export -f module
echo $(scontrol show hostnames "$SLURM_JOB_NODELIST") $SLURM_JOB_NUM_NODES $SLURM_NNODES \\
  $SLURM_NTASKS $SLURM_TASKS_PER_NODE >allocation
say='module; echo $SLURM_PROCID $(hostname) $SLURM_NODEID ${RANK-none} $SLURM_NTASKS'
srun -N $SLURM_NNODES --kill-on-bad-exit bash -ec "$say" | sort >by-slot
/usr/bin/srun --nodes=2 --ntasks-per-node 1 bash -ec "$say" | sort >by-host
srun -uN1 -n1 bash -ec "$say" >single
"""


def assert_script_saw(folder, first, second):
    def lines(name):
        return (folder / name).read_text().splitlines()

    assert lines("allocation") == [f"{first} {second} 2 2 4 2(x2)"]
    assert lines("by-slot") == [
        f"0 {first} 0 0 4", f"1 {first} 0 1 4", f"2 {second} 1 2 4", f"3 {second} 1 3 4"]
    assert lines("by-host") == [f"0 {first} 0 none 2", f"1 {second} 1 none 2"]
    assert lines("single") == [f"0 {first} 0 none 1"]


class Slurm:
    def __init__(self, lab):
        self.lab = lab

    def run(self, script, expect=0, cwd=None):
        """Run a shell script on the login node, and return the finished process."""
        print(json.dumps([script, cwd and str(cwd)]), file=self.lab.stdin, flush=True)
        reply = self.lab.stdout.readline()
        assert reply, "the Slurm lab ended; see its standard error and the logs in its folder"
        done = subprocess.CompletedProcess(script, *json.loads(reply))
        assert expect is None or done.returncode == expect, (
            f"exit {done.returncode}, not {expect}\n{done.stdout}\n{done.stderr}")
        return done


@contextlib.contextmanager
def slurm_lab(folder, topology=None, current=False, gres=True, more=""):
    """Nodes of 4 CPUs and, with `gres`, 2 stand-in GPUs.

    `topology` is the text of topology.conf, and `more` goes on in slurm.conf. The `current` Slurm
    is Debian 13's, and the other this machine's.
    """
    text = CONFIGURATION.format(state="/run/slurm") + more
    for node, host in NODES.items():
        text += f"NodeName={node} NodeAddr={host} CPUs=4 RealMemory=1000{' Gres=gpu:2' * gres}\n"
    if topology:
        text += f"TopologyPlugin=topology/{'block' if 'BlockName' in topology else 'tree'}\n"
        (folder / "topology.conf").write_text(topology)
    if current:
        (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")
    (folder / "slurm.conf").write_text(text)
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\nName=gpu File=/dev/full\n" * gres)
    env = {name: value for name, value in environment().items() if not name.startswith("SLURM_")}
    env.update(SLURM_CONF=str(folder / "slurm.conf"), PATH=env["PATH"] + ":/usr/sbin")
    system = in_debian_13(folder) if current else []
    with subprocess.Popen(
            [*system, SHAKEDOWN, "lab", "--hosts-per-zone", "2", "--delay", "0us", "--",
             "/usr/bin/python3", __file__], cwd=folder, env=env, text=True, stdin=subprocess.PIPE,
            stdout=subprocess.PIPE) as lab:
        yield Slurm(lab)


def start_daemon(name, command):
    with open(f"{name}.log", "w") as log:
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def all_nodes_are_idle():
    sinfo = subprocess.run(
        [*AS_NOBODY, "sinfo", "-hN", "-o", "%t"], capture_output=True, text=True)
    return sinfo.stdout.split() == ["idle"] * len(NODES)


def serve():
    for node in NODES:
        Path("/run/slurm", node).mkdir(parents=True)
    start_daemon("slurmctld", [*AS_NOBODY, "slurmctld", "-D", "-i"])
    wait_until(lambda: "Running as primary" in Path("slurmctld.log").read_text())
    with open("/etc/hosts") as names:
        addresses = {line.split()[1]: line.split()[0] for line in names}
    with open("/etc/hosts", "a") as names:
        names.writelines(f"{addresses[host]} {node}\n" for node, host in NODES.items())
    for node, host in NODES.items():
        start_daemon(node, [SHAKEDOWN, "lab", "exec", host, "--", "sh", "-ec",
                            f"hostname {node}; exec {' '.join(AS_NOBODY)} slurmd -D -N {node}"])
    wait_until(all_nodes_are_idle)
    # Otherwise shakedown would prefer the lab's own launcher.
    del os.environ["SHAKEDOWN_LAB_HOSTS"]
    for line in sys.stdin:
        script, folder = json.loads(line)
        done = subprocess.run([*AS_NOBODY, "sh", "-ec", script], cwd=folder, timeout=240, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)


if __name__ == "__main__":
    serve()
