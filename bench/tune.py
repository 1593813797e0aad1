"""A real PyTorch job in the lab: its verdict before and after `tune`, and what tuning takes.

usage: tune.py [ROUNDS [STEPS]]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import ROOT, SHAKEDOWN

RECIPE = """
[baseline]
hosts = ["a1", "a2"]
[candidate]
hosts = ["a1", "b1"]
[job]
command = "/usr/bin/python3 {script} {{bucket_mb}}"
warmup = 3
measure = {steps}
[tune.placeholders]
bucket_mb = [0.004, 0.016, 25]
"""


def timed(command: str, folder: Path) -> tuple[dict[str, Any], float]:
    started = time.perf_counter()
    done = subprocess.run(
        [SHAKEDOWN, "lab", "--hosts-per-zone", "2", "--delay", "2ms", "--rate", "10Gbit", "--",
         SHAKEDOWN, command, "pilot.toml", "--out", command, "--json"],
        cwd=folder, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout), time.perf_counter() - started


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    steps = int(sys.argv[2]) if len(sys.argv) > 2 else 25
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "pilot.toml").write_text(
                RECIPE.format(script=ROOT / "bench" / "tuning" / "train.py", steps=steps))
            (plain, pilot_s), (tuned, tune_s) = timed("pilot", folder), timed("tune", folder)
        for label, reply, took_s in [("pilot", plain, pilot_s), ("tune", tuned, tune_s)]:
            print(f"{label}: {reply['verdict']} at {reply['throughput_ratio']} in {took_s:.0f} s")
        print(f"{tuned['best']} gains {tuned['gain']}, after {len(tuned['trials'])} trials and "
              f"{tune_s / pilot_s:.2f} times the pilot's time")


if __name__ == "__main__":
    main()
