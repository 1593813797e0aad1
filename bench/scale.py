"""The controller's own processor time and memory, with 200 and with 2,000 local agents.

Each agent has a process table of its own, as on a real host. In a shared one, every agent would
read the processes of all the others.

usage: scale.py [FEW MANY [COMMAND]]
"""

import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import SHAKEDOWN, Cost

OWN_PROCESSES = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
# Every host prints every step. Perl, since 2,000 Pythons take minutes to start on two cores.
JOB = r'$| = 1; print "step,step_time_s,samples\n"; for (1..30) { sleep 1; print "$_,1.0,8\n" }'
# A user namespace may not read the kernel's log, which is most of what a host sends to preflight.
DMESG = "#!/bin/sh\nseq -f '[%12.6f] pci 0000:10:1c.0: BAR 0 [mem 0xf4000000-0xf4ffffff]' 2000"
RECIPE = """
[cluster]
launcher = "local"
launcher_args = {own_processes}
hosts = "hosts"
[candidate]
hosts = ["h[1-{hosts}]"]
[job]
command = "exec perl job.pl"
measure = 20
warmup = 0
[policy]
min_samples_per_s = 1
"""
SUCCESS = {"preflight": r"reachable +\d+ +0 +0 +0", "supervise": "and 0 restarts",
           "pilot": "ACCEPT"}
OTHER_STAGES = ("preflight", "net", "collectives", "storage", "monitor")


def usual_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))


def own_cost(words: list[str], success: str, folder: Path) -> Cost:
    """Without that of the agents, which are its children here."""
    started, peak_kb = time.perf_counter(), 0
    with open(folder / "said", "w") as said:
        # Each host's preflight starts a Python, which a version manager's shim makes far slower.
        child = subprocess.Popen([SHAKEDOWN, *words], cwd=folder, stdout=said, stderr=said,
                                 env={**os.environ, "PATH": f"{folder}:{os.defpath}"},
                                 preexec_fn=usual_file_limit)
    while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
            peak_kb = int(peak[1])
        time.sleep(0.05)
    ticks = Path(f"/proc/{child.pid}/stat").read_text().split()[13:15]
    child.wait()
    answer = (folder / "said").read_text()
    if not re.search(success, answer):
        sys.exit(answer[-2000:])
    return Cost(time.perf_counter() - started, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
                peak_kb / 1000)


def cost_with(hosts: int, words: list[str], success: str) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hosts").write_text(
            "".join(f"h{number + 1} address=127.0.0.1\n" for number in range(hosts)))
        (folder / "dmesg").write_text(DMESG)
        (folder / "dmesg").chmod(0o755)
        (folder / "job.pl").write_text(JOB)
        recipe = RECIPE.format(hosts=hosts, own_processes=OWN_PROCESSES)
        (folder / "pilot.toml").write_text(recipe + "".join(
            f"[{stage}]\nenabled = false\n" for stage in OTHER_STAGES))
        return own_cost(words, success, folder)


def growth(small: Cost, large: Cost) -> str:
    return (f"{large.wall_s / small.wall_s:.1f} times as long, {large.cpu_s / small.cpu_s:.1f} "
            f"times the CPU and {large.peak_mb / small.peak_mb:.1f} times the memory")


def main() -> None:
    # Agents outlive a supervisor, but not the first process of their namespace.
    if os.getpid() != 1:
        os.execvp("unshare", [*OWN_PROCESSES, "--map-root-user", sys.executable, *sys.argv])
    few, many = map(int, sys.argv[1:3] or (200, 2000))
    local = ["--hosts", "hosts", "--launcher", "local",
             "--launcher-args=" + " ".join(OWN_PROCESSES)]
    for name, words in {
        "preflight": ["preflight", *local, "--skip", "pingpong,collective,bandwidth"],
        "supervise": ["supervise", *local, "--out", "out", "--", "perl", "job.pl"],
        "pilot": ["pilot", "pilot.toml", "--out", "out"],
    }.items():
        if sys.argv[3:] not in ([], [name]):
            continue
        small, large = (cost_with(hosts, words, SUCCESS[name]) for hosts in (few, many))
        print(f"{name}: {many} hosts take {large.wall_s:.0f} s, {large.cpu_s:.1f} s of CPU and "
              f"{large.peak_mb:.0f} MB; against {few}, {growth(small, large)}", flush=True)
        if name != "preflight":
            continue
        # The hosts' tools take turns on this machine's cores, and every host's signs of life are
        # heard for all that time. Real hosts work side by side, so more of them take no longer.
        wait_s = max(large.wall_s - small.wall_s, 0)
        held = cost_with(few, [*words, "--check", f"wait=sleep {wait_s:.0f}",
                               "--timeout", f"{wait_s + 60:.0f}s"], SUCCESS[name])
        print(f"{name}: against {few} that are kept as long, {growth(held, large)}", flush=True)


if __name__ == "__main__":
    main()
