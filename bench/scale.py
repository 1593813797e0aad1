"""The controller's own processor time and memory, with 200 and with 2,000 local agents.

usage: scale.py [FEW MANY]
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

JOB = "echo step,step_time_s; for n in 1 2 3 4; do sleep 1; echo $n,1.0; done"
RECIPE = """
[cluster]
launcher = "local"
hosts = "hosts"
[candidate]
hosts = ["h[1-{hosts}]"]
[job]
command = '{job}'
measure = 3
warmup = 0
[policy]
min_samples_per_s = 1
"""
OTHER_STAGES = ("preflight", "net", "collectives", "storage", "monitor")


def usual_file_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))


def own_cost(words: list[str], folder: Path) -> Cost:
    """Without that of the agents, which are its children here."""
    started, peak_kb = time.perf_counter(), 0
    with open(folder / "said", "w") as said:
        # Each host's preflight starts a Python, which a version manager's shim makes far slower.
        child = subprocess.Popen([SHAKEDOWN, *words], cwd=folder, stdout=said, stderr=said,
                                 env={**os.environ, "PATH": os.defpath},
                                 preexec_fn=usual_file_limit)
    while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
        if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
            peak_kb = int(peak[1])
        time.sleep(0.05)
    ticks = Path(f"/proc/{child.pid}/stat").read_text().split()[13:15]
    # With no GPU to check and no rate in the job's log, an inconclusive answer is the right one.
    if child.wait() not in (0, 3):
        sys.exit((folder / "said").read_text()[-2000:])
    return Cost(time.perf_counter() - started, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"),
                peak_kb / 1000)


def cost_with(hosts: int, words: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hosts").write_text(
            "".join(f"h{number + 1} address=127.0.0.1\n" for number in range(hosts)))
        (folder / "pilot.toml").write_text(RECIPE.format(hosts=hosts, job=JOB) + "".join(
            f"[{stage}]\nenabled = false\n" for stage in OTHER_STAGES))
        return own_cost(words, folder)


def main() -> None:
    few, many = map(int, sys.argv[1:] or (200, 2000))
    local = ["--hosts", "hosts", "--launcher", "local"]
    for name, words in {
        "preflight": ["preflight", *local, "--skip", "pingpong,collective,bandwidth"],
        "supervise": ["supervise", *local, "--out", "out", "--", "sh", "-c", JOB],
        "a pilot's job": ["pilot", "pilot.toml", "--out", "out"],
    }.items():
        small, large = cost_with(few, words), cost_with(many, words)
        print(f"{name}: {many} hosts take {large.wall_s:.0f} s, {large.cpu_s:.1f} s of CPU and "
              f"{large.peak_mb:.0f} MB; {many / few:g} times the hosts take "
              f"{large.cpu_s / small.cpu_s:.1f} times the CPU and "
              f"{large.peak_mb / small.peak_mb:.1f} times the memory", flush=True)


if __name__ == "__main__":
    main()
