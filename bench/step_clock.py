"""What the step clock costs a step, and how well it agrees with the job's own timer.

It needs the Python that scripts/test installs, or one named by SHAKEDOWN_FRAMEWORKS_PYTHON.
"""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import FRAMEWORKS_PYTHON, SHAKEDOWN

# The cheapest step that there is, so that the clock's share shows.
BUSY_JOB = """
import statistics, time, torch
optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=0.1)
times = []
for _ in range(40):
    started = time.perf_counter()
    for _ in range(250):
        optimizer.step()
    times.append((time.perf_counter() - started) / 250)
open("step_s", "w").write(str(statistics.median(times)))
"""

TIMED_JOB = """
import os, random, time, torch
model = torch.nn.Linear(256, 256)
optimizer = torch.optim.AdamW(model.parameters())
ends = open(f"ends-{os.environ['SHAKEDOWN_REPETITION']}", "w", buffering=1)
while True:
    time.sleep(random.uniform(0.04, 0.06))
    model(torch.randn(32, 256)).sum().backward()
    optimizer.step()
    print(time.perf_counter(), file=ends)
"""

RECIPE = f"""
cluster = {{ launcher = "local", hosts = "hosts" }}
candidate.hosts = ["h1"]
preflight.enabled = false
net.enabled = false
collectives.enabled = false
settings.global_batch = 32
policy.min_samples_per_s = 1
job = {{ command = "{FRAMEWORKS_PYTHON} timed.py", directory = ".", warmup = 5, measure = 100 }}
"""


def step_us(folder: Path, *flags: str) -> float:
    out = tempfile.mkdtemp(dir=folder)
    subprocess.run([SHAKEDOWN, "supervise", "--hosts", "hosts", "--launcher", "local", "--out", out,
                    *flags, "--", FRAMEWORKS_PYTHON, "-c", BUSY_JOB],
                   cwd=folder, check=True, capture_output=True)
    return 1e6 * float((folder / "step_s").read_text())


def report_cost(folder: Path) -> None:
    pairs = [(step_us(folder), step_us(folder, "--no-step-clock")) for _ in range(5)]
    added = sorted(on - off for on, off in pairs)
    print(f"an empty step takes {statistics.median(off for _, off in pairs):.1f} us; the clock "
          f"adds {statistics.median(added):.1f} us ({added[0]:.1f} to {added[-1]:.1f}, 5 pairs)")


def report_agreement(folder: Path) -> None:
    (folder / "timed.py").write_text(TIMED_JOB)
    (folder / "pilot.toml").write_text(RECIPE)
    done = subprocess.run([SHAKEDOWN, "pilot", "pilot.toml", "--out", "run", "--json"],
                          cwd=folder, capture_output=True, text=True)
    for number, run in enumerate(json.loads(done.stdout)["candidate"]["runs"], 1):
        ends = [float(line) for line in (folder / f"ends-{number}").read_text().split()][4:105]
        own = sorted(later - earlier for earlier, later in zip(ends, ends[1:]))
        print(f"run {number}, the clock over the job's timer: "
              f"median {run['step_time_s']['median'] / own[49]:.4f}, "
              f"p95 {run['step_time_s']['p95'] / own[94]:.4f}, "
              f"throughput {run['samples_per_s'] / (3200 / sum(own)):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "hosts").write_text("h1 address=127.0.0.1\n")
        report_cost(Path(name))
        report_agreement(Path(name))
