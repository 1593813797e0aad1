"""What the monitors cost: step replay with and without them, and the agents' CPU and memory."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import SHAKEDOWN, ratio_of

PAIRS = int(os.environ.get("PAIRS", 20))
WARMUP_STEPS = 3
WATCH_S = 15
RECIPE = """
[candidate]
hosts = ["a1", "a2", "b1", "b2"]
[preflight]
enabled = false
[net]
enabled = false
[collectives]
enabled = false
[policy]
repetitions = 1
min_tokens_per_s = 1
[monitor]
enabled = {monitor}
[job]
{job}
"""
REPLAY = f"""warmup = {WARMUP_STEPS}
measure = 32
[job.replay]
compute = "100ms"
tokens_per_step = 1000
collectives = [{{ op = "all_reduce", size = "256KiB" }}]
"""


def run_pilot(folder: Path, monitor: bool, job: str) -> list[float]:
    """The step times of a pilot of one run, in a lab of its own."""
    (folder / "pilot.toml").write_text(RECIPE.format(monitor=json.dumps(monitor), job=job))
    done = subprocess.run(
        [SHAKEDOWN, "lab", "--hosts-per-zone", "2", "--delay", "0us", "--rate", "10Gbit", "--",
         SHAKEDOWN, "pilot", "pilot.toml", "--out", "run"],
        cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1, 3), done.stderr
    lines = (folder / "run" / "records.jsonl").read_text().splitlines()
    records = {record["type"]: record["data"] for record in map(json.loads, lines)}
    assert ("monitor" in records) == monitor
    return [step["step_time_s"] for step in records["run"]["log"]["records"]]


def mean_step_s(monitor: bool) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return statistics.mean(run_pilot(Path(folder), monitor, REPLAY)[WARMUP_STEPS:])


def watch_own_agent() -> None:
    """As the job on each host: note what the agent above it uses, then print a step."""
    agent = os.getppid()
    while b"\0agent\0" not in Path(f"/proc/{agent}/cmdline").read_bytes():
        agent = int(Path(f"/proc/{agent}/stat").read_text().rpartition(")")[2].split()[1])
    cpu_clock = ~agent << 3 | 2  # What clock_getcpuclockid(3) gives.
    before_s = time.clock_gettime(cpu_clock)
    time.sleep(WATCH_S)
    share = (time.clock_gettime(cpu_clock) - before_s) / WATCH_S
    peak_kb = int(Path(f"/proc/{agent}/status").read_text().split("VmHWM:")[1].split()[0])
    Path(f"use-{os.environ['RANK']}.json").write_text(json.dumps([share, peak_kb * 1024 / 1e6]))
    time.sleep(2)
    print("step,step_time_s,tokens\n1,1,1000", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_pilot(Path(folder), True, f'command = "{sys.executable} {Path(__file__).resolve()} job"'
                                      '\ndirectory = "."\nwarmup = 0\nmeasure = 1')
        shares, peaks_mb = zip(*(json.loads(use.read_text()) for use in Path(folder).glob("use-*")))
    print(f"the whole agent while it monitors, worst of {len(shares)} hosts: "
          f"{max(shares):.2%} of a core, {max(peaks_mb):.1f} MB", flush=True)
    print("mean step with the monitors over that without:",
          ratio_of(lambda: mean_step_s(True), lambda: mean_step_s(False), PAIRS))


if __name__ == "__main__":
    watch_own_agent() if sys.argv[1:] == ["job"] else main()
