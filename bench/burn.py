"""How often the burn names the right hosts in a lab of eight, and no other. The target is always.

Each acceptance is interrupted once its burn has ended. Run a compiler beside it for a harder test.
usage: bench/burn.py [RUNS]
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN

RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 20
CASES = {"sound": ("true", []),
         "one host 15% slower, and a flipped bit on another": (
             "shakedown lab slow-cpu a2 15%; shakedown lab flip-bit b1",
             [("a2", "compute", True), ("b1", "results", True)])}


def burn_in(folder: Path) -> Any:
    for file in folder.glob("records.jsonl"):
        for line in file.read_text().split("\n")[:-1]:
            record = json.loads(line)
            if record["type"] == "examination" and record["data"]["stage"] == "burn":
                return record["data"]
    return None


def burn_under(faults: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        script = f"{faults}; exec shakedown accept --accelerators 0 --out {folder}/run"
        with subprocess.Popen([SHAKEDOWN, "lab", "--", "sh", "-ec", script],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as lab:
            while lab.poll() is None and burn_in(Path(folder) / "run") is None:
                time.sleep(0.1)
            lab.send_signal(signal.SIGTERM)
        return burn_in(Path(folder) / "run")


for name, (faults, culprits) in CASES.items():
    right = 0
    for _ in range(RUNS):
        burn = burn_under(faults)
        found = sorted((one["host"], one["check"], one["confirmed"]) for one in burn["findings"])
        if found == culprits and not burn["unchecked"]:
            right += 1
        else:
            print("wrong:", burn["findings"], burn["unchecked"], file=sys.stderr)
    print(f"{name}: right {right} times of {RUNS}", flush=True)
