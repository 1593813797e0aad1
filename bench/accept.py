"""How often `shakedown accept` is right: in the lab, and by its rule alone on simulated fleets.

usage: accept.py [ROUNDS [CASE...]]
"""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from measure import SHAKEDOWN


@dataclass
class Case:
    verdict: str
    failed: list[str]
    lab: str = ""
    fault: str = "true"
    flags: str = "--network 200Mbit --level quick"


# A flap once the soak has finished its first lap.
FLAP = ("(until grep -qs soak-lap run/records.jsonl; do sleep 0.2; done; "
        "shakedown lab flap a3) >/dev/null & true")
CASES = {
    "sound": Case("accept", []),
    "slow-link": Case("reject", ["a3"], lab="--slow-host a3:120Mbit"),
    "slow-rail": Case("reject", ["a3"], lab="--rails 2 --slow-host a3/eth1:120Mbit",
                      flags="--level quick"),
    "slow-cpu": Case("reject", ["a3"], fault="shakedown lab slow-cpu a3 15%"),
    "flipped-bit": Case("reject", ["a3"], fault="shakedown lab flip-bit a3"),
    "flap": Case("reject", ["a3"], fault=FLAP, flags="--level soak --duration 12s"),
    "half-rate": Case("reject", ["a1", "a2", "a3", "a4"], flags="--network 400Mbit --level quick"),
}


def outcome(case: Case) -> tuple[str, list[str]]:
    script = (f"{{ {case.fault}; }} >/dev/null && "
              f"shakedown accept --accelerators 0 {case.flags} --out run --json")
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [Path(SHAKEDOWN).resolve(), "lab", "--zones", "1", "--host-rate", "200Mbit",
             *shlex.split(case.lab), "--", "bash", "-c", script],
            cwd=folder, capture_output=True, text=True)
    reply = json.loads(done.stdout)
    failed = [host["name"] for host in reply["hosts"] if host["state"] == "fail"]
    if (reply["verdict"], failed) != (case.verdict, case.failed):
        print(f"  {reply['verdict']}: {[(one['host'], one['text']) for one in reply['findings']]}")
    return reply["verdict"], failed


def main() -> None:
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for name in sys.argv[2:] or [*CASES, "rule"]:
        if name == "rule":
            program = Path(SHAKEDOWN).with_name("accept-rule")
            subprocess.run(["cmake", "--build", program.parents[1], "--target", program.name],
                           check=True, stdout=subprocess.DEVNULL)
            subprocess.run([program, str(50 * rounds)], check=True)
            continue
        case, started = CASES[name], time.monotonic()
        right = sum(outcome(case) == (case.verdict, case.failed) for _ in range(rounds))
        print(f"{name}: right {right} times of {rounds}, "
              f"in {(time.monotonic() - started) / rounds:.0f} s each", flush=True)


if __name__ == "__main__":
    main()
