"""Does `accept`, blind to the lab's settings, name each fault of the fabric and nothing else?

usage: fabric.py [TRIES [CASE...]]
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

from measure import SHAKEDOWN

CAPPED = "--host-rate 200Mbit"
PROMISED = "--network 200Mbit"


@dataclass
class Case:
    lab: str
    flags: str = ""
    # Each is "HOST/DEVICE", or "fleet".
    culprits: list[str] = field(default_factory=list)
    before: str = "true"


CASES = {
    "sound": Case(CAPPED, PROMISED),
    "sound-unshaped": Case(""),
    "sound-unshaped-one-zone": Case("--zones 1 --hosts-per-zone 8"),
    "sound-unshaped-twins": Case("--hosts-per-zone 2"),
    "sound-three": Case("--zones 1 --hosts-per-zone 3"),
    "sound-rails": Case(f"{CAPPED} --rails 2 --hosts-per-zone 3", "--network 400Mbit"),
    "slow-host": Case(f"{CAPPED} --slow-host b3:120Mbit", PROMISED, ["b3/eth0"]),
    "slow-twin": Case(f"{CAPPED} --hosts-per-zone 2 --slow-host b1:120Mbit", "", ["b1/eth0"]),
    "slow-of-three": Case(f"{CAPPED} --zones 1 --hosts-per-zone 3 --slow-host a1:120Mbit", "",
                          ["a1/eth0"]),
    "slow-of-two": Case(f"{CAPPED} --zones 1 --hosts-per-zone 2 --slow-host a1:120Mbit", PROMISED,
                        ["fleet"]),
    "two-slow": Case(f"{CAPPED} --slow-host a1:120Mbit --slow-host a2:120Mbit", "",
                     ["a1/eth0", "a2/eth0"]),
    "two-slow-of-three": Case(f"{CAPPED} --zones 1 --hosts-per-zone 3 --slow-host a1:120Mbit "
                              "--slow-host a3:120Mbit", PROMISED, ["a1/", "a3/"]),
    "slow-direction": Case(CAPPED, "", ["a3/eth0"],
                           "shakedown lab exec a3 -- tc qdisc replace dev eth0 root tbf "
                           "rate 120mbit burst 128k latency 50ms"),
    "slow-rail": Case(f"{CAPPED} --rails 3 --slow-host a2/eth2:120Mbit", "", ["a2/eth2"]),
    "half-rate": Case("--host-rate 100Mbit", PROMISED, ["fleet"]),
    "flap": Case(f"{CAPPED} --rails 2", "--level soak --duration 12s", ["b2/eth1"],
                 "(until grep -qs soak-lap run/records.jsonl; do sleep 0.2; done; "
                 "shakedown lab flap b2 --interface eth1) >/dev/null & true"),
}


def miss_in(case: Case) -> str | None:
    """What was wrong with the answer, if anything."""
    level = "" if "--level" in case.flags else "--level quick"
    script = (f"PATH=$PATH:/usr/sbin; {case.before}; "
              f"shakedown accept --accelerators 0 --json --out run {level} {case.flags}")
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run([SHAKEDOWN, "lab", *case.lab.split(), "--", "sh", "-ec", script],
                              cwd=folder, capture_output=True, text=True)
    if not done.stdout:
        return done.stderr
    reply = json.loads(done.stdout)
    named = sorted({f"{found['host']}/{found['device']}" if found["host"] else found["part"]
                    for found in reply["findings"]})
    if named == case.culprits and reply["verdict"] == ("reject" if named else "accept"):
        return None
    return f"{reply['verdict']}: {reply['findings']} {reply['unchecked']}"


def main() -> None:
    tries = int(sys.argv[1]) if len(sys.argv) > 1 else 20
    for name in sys.argv[2:] or CASES:
        started = time.monotonic()
        misses = [miss for _ in range(tries) if (miss := miss_in(CASES[name]))]
        each_s = (time.monotonic() - started) / tries
        print(f"{name}: {tries - len(misses)} of {tries} right, {each_s:.0f} s each", *misses,
              sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
