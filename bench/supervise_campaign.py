"""`supervise` under 50 seeded faults and 50 harmless events, five to a job.

usage: supervise_campaign.py [SEED]
"""

import collections
import random
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN
from supervision.run import FAULTS, FLAKY, HARMLESS, JOB, Run, finished_checkpoints, in_new_lab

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


def ignore(seed: int, count: int) -> Any:
    """One job's harmless events, under default limits. Each outlasts the hang limit of 20 s."""
    rng = random.Random(seed)
    launcher = shlex.join([*FLAKY, "shakedown", "lab", "exec", "{host}", "--"])
    run = Run("a1 a2 a3", "a4", JOB, "--launcher", launcher)
    run.await_progress(1)
    # No kind comes twice, since a job learns to expect its pauses.
    events = rng.sample(HARMLESS, count)
    for event in events:
        run.disturb(event, rng.choice(run.hosts()), rng.uniform(23, 27))
    answer = run.finish()
    return {"faults": events, "restarts": answer["restarts"],
            "hosts cordoned or set aside": len(answer["cordoned"] + answer["benched"])}


def campaign(job: Callable[[int, int], Any], first_seed: int, at_once: int, what: str) -> bool:
    """Whether anything went wrong in ten jobs."""
    def result_of(seed: int) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            return in_new_lab(Path(folder), SHAKEDOWN, LAB, job, seed, 5)

    events: collections.Counter[str] = collections.Counter()
    wrong: collections.Counter[str] = collections.Counter()
    with ThreadPoolExecutor(at_once) as pool:
        for result in pool.map(result_of, range(first_seed, first_seed + 10)):
            events.update(result.pop("faults"))
            wrong.update(result)
    print(f"{events.total()} of 50 {what}, and no process left:", dict(events))
    print(dict(wrong), flush=True)
    return any(wrong.values())


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    sys.exit(campaign(endure, seed, 2, "faults recovered")
             | campaign(ignore, seed, 10, "harmless events outlived"))


if __name__ == "__main__":
    main()
