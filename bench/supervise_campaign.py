"""`supervise` under 50 seeded faults, five to a job. usage: supervise_campaign.py [SEED]"""

import collections
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN
from supervision.run import FAULTS, JOB, Run, finished_checkpoints, in_new_lab

LAB = ["--zones", "1", "--hosts-per-zone", "9"]


def endure(seed: int, count: int) -> Any:
    """One job's faults, and what went wrong. Run.finish() looks for processes and lost steps."""
    rng = random.Random(seed)
    run = Run("a1 a2 a3 a4", "a5 a6 a7 a8 a9", [*JOB, "--write-time", "0.15"],
              "--silence-limit", "3s")
    faults, hurt, broken, lost_checkpoints = [], set(), set(), 0
    run.await_progress(1)
    start = 1
    for _ in range(count):
        time.sleep(rng.uniform(0, 0.4))
        fault, host = rng.choice(FAULTS), rng.choice(run.hosts())
        before = finished_checkpoints()
        run.inflict(fault, host)
        faults.append(fault)
        if fault == "kill supervisor":
            continue
        start += 1
        run.await_progress(start)
        hurt.add(host)
        broken |= {host} if fault.endswith("host") else set()
        resumed_at = run.events("stepping")[-1]["step"] - 1
        lost_checkpoints += (not set(before) <= set(finished_checkpoints())
                             or resumed_at < int(before[-1][5:]))
    answer = run.finish()
    cordoned = set(answer["cordoned"])
    return {"faults": faults, "needless restarts": answer["restarts"] + 1 - start,
            "healthy hosts cordoned": len(cordoned - hurt),
            "broken hosts not cordoned": len(broken - cordoned),
            "checkpoints lost": lost_checkpoints}


def main() -> None:
    first_seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    recovered: collections.Counter[str] = collections.Counter()
    wrong: collections.Counter[str] = collections.Counter()
    for seed in range(first_seed, first_seed + 10):
        with tempfile.TemporaryDirectory() as folder:
            result = in_new_lab(Path(folder), SHAKEDOWN, LAB, endure, seed, 5)
        recovered.update(result.pop("faults"))
        wrong.update(result)
    print(f"{recovered.total()} of 50 faults recovered, and no process left:", dict(recovered))
    print(dict(wrong))
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
