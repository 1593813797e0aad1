"""Seeded hangs of real PyTorch jobs in the lab, and whom `diagnose` and `supervise` name for them.

usage: hang_campaign.py [HANGS [SEED]]

Each job draws its PyTorch, its launcher, its data loader and whether py-spy is there. It gets up to
five hangs, since a rank can be set free after most.
"""

import collections
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import FRAMEWORKS_PYTHON, SHAKEDOWN
from supervision.hangs import (DEBIANS_PYTHON, FAULTY_JOB, await_steps, diagnose, named_in,
                               set_free, start_by_hand, strike)
from supervision.run import Run, in_new_lab, on_host, until

HOSTS = ["a1", "a2", "a3", "a4"]
PASSING = ["asleep", "spinning", "blocked", "frozen", "all stalled"]
LASTING = ["skipped", "cut link", "cut host"]


def inflict(fault: str, rank: int, host_of_rank: list[str]) -> float:
    if fault == "all stalled":
        return strike("blocked", "all", range(len(host_of_rank)))
    if not fault.startswith("cut"):
        return strike(fault, str(rank), [rank])
    # Until a supervisor has seen a few steps, it takes a silence for the start-up.
    while await_steps() < 5:
        pass
    if fault == "cut link":
        on_host(host_of_rank[rank], "ip link set eth0 down")
    else:
        subprocess.run(["shakedown", "lab", "cut", host_of_rank[rank]], check=True,
                       capture_output=True)
    return time.time()


def outcome(fault: str, rank: int, host: str, named: list[tuple[str, int]], is_hung: bool) -> str:
    if any(each != host for each, _ in named) or (named and fault == "all stalled"):
        return "innocent"
    if fault == "all stalled":
        return "right" if is_hung else "missed"
    ranks = (rank, None) if fault.startswith("cut") else (rank,)
    return "right" if is_hung and len(named) == 1 and named[0][1] in ranks else "missed"


def try_diagnose(seed: int, count: int) -> Any:
    rng = random.Random(seed)
    python, py_spy = rng.choice([DEBIANS_PYTHON, FRAMEWORKS_PYTHON]), rng.random() < 0.5
    each, workers = rng.choice([0, 0, 1]), rng.choice([0, 0, 1])
    start_by_hand(HOSTS, python, f"--workers={workers}", f"--step-s={rng.choice([0.05, 0.3, 0.9])}",
                  each=each)
    setting = (f"diagnose, {'1.13' if python == DEBIANS_PYTHON else '2.10'}, "
               f"{'py-spy' if py_spy else 'no py-spy'}, {'torchrun' if each else 'RANK'}, "
               f"{workers} workers")
    trials = []
    for fault in [*rng.choices(PASSING, k=count - 1), rng.choice(LASTING + PASSING[:1])]:
        await_steps()
        healthy = diagnose(py_spy=py_spy)
        assert healthy["state"] != "hung" and healthy["state"] != "unknown", healthy
        rank = rng.randrange(len(HOSTS))
        began = inflict(fault, rank, HOSTS)
        # A worker is two batches ahead of its rank.
        time.sleep(3 if workers else 1)
        answer = diagnose(py_spy=py_spy)
        result = outcome(fault, rank, HOSTS[rank], named_in(answer), answer["state"] == "hung")
        trials.append([setting, fault, time.time() - began, answer["summary"], result])
        if fault in PASSING:
            set_free(fault, HOSTS)
    return trials


def try_supervise(seed: int, _: int) -> Any:
    rng = random.Random(seed)
    python, workers = rng.choice([DEBIANS_PYTHON, FRAMEWORKS_PYTHON]), rng.choice([0, 0, 1])
    run = Run(" ".join(HOSTS), "a5", [python, FAULTY_JOB, f"--workers={workers}",
                                      f"--step-s={rng.choice([0.05, 0.3, 0.9])}"])
    fault, rank = rng.choice(PASSING + LASTING), rng.randrange(len(HOSTS))
    began = inflict(fault, rank, HOSTS)
    event = until(lambda: run.events("stalled") or run.events("blamed"), 240)[0]
    setting = f"supervise, {'1.13' if python == DEBIANS_PYTHON else '2.10'}, {workers} workers"
    return [[setting, fault, event["at_s"] - began, event["text"],
             outcome(fault, rank, HOSTS[rank], named_in(event["details"]), True)]]


def main() -> None:
    hangs, seed = ([int(word) for word in sys.argv[1:]] + [100, 1][len(sys.argv) - 1:])
    rng = random.Random(seed)
    trials: list[Any] = []
    while len(trials) < hangs:
        way = try_diagnose if rng.random() < 0.3 else try_supervise
        with tempfile.TemporaryDirectory() as folder:
            new = in_new_lab(Path(folder), SHAKEDOWN, ["--zones", "1", "--hosts-per-zone", "5"],
                             way, rng.randrange(10**9), min(5, hangs - len(trials)))
        for setting, fault, took_s, text, result in new:
            print(f"{result:8} {took_s:5.1f} s  {fault} ({setting}): {text}", flush=True)
        trials += new
    results = collections.Counter(trial[-1] for trial in trials)
    times = [trial[2] for trial in trials if trial[-1] == "right" and trial[1] != "all stalled"]
    print(f"of {len(trials)} hangs: {results['right']} right, {results['missed']} missed, "
          f"{results['innocent']} with an innocent host")
    print(f"culprits named within 15 s: {sum(each <= 15 for each in times)} of {len(times)}; "
          f"the slowest took {max(times, default=0):.1f} s")
    sys.exit(results["innocent"] > 0 or results["right"] < 0.95 * len(trials))


if __name__ == "__main__":
    main()
