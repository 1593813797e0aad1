"""How often the supervisor names a host that is 7% slower, and what its watching costs.

usage: bench/stragglers.py [TRIES [CLEAN_RUNS [PAIRS]]]

The job is Debian's PyTorch on four lab hosts, with no py-spy.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import SHAKEDOWN, ratio_of
from supervision.run import Run, in_new_lab, until

HOSTS = ["a1", "a2", "a3", "a4"]
LAB = ["--zones", "1", "--hosts-per-zone", "4"]
STEP_S = 0.2
CLEAN_STEPS = 120
PACED = [sys.executable, str(Path(__file__).with_name("supervision") / "paced_job.py"),
         "--step-time", str(STEP_S)]


def latest_step(run: Run) -> int:
    return max((event["step"] for event in run.events("checkpoint")), default=0)


def try_slow_host(seed: int) -> dict[str, Any]:
    draw = random.Random(seed)
    host, start = draw.choice(HOSTS), draw.choice([1, draw.randrange(25, 80), 40])
    Path("slow").write_text(f"{host} 0.07 {start}")
    run = Run(" ".join(HOSTS), "", [*PACED, "--steps", str(start + 100), *["--spin"][:seed % 2]])

    def culprits() -> list[str]:
        return [culprit["host"] for event in run.events("slowed")
                for culprit in event["details"].get("culprits", [])]
    until(lambda: culprits() or run.process.poll() is not None, 300)
    took = latest_step(run) + 10 - start
    Path("finish").touch()
    run.answer()
    began = [event.get("step") for event in run.events("slowed")]
    return {"host": host, "start": start, "named": culprits(), "steps": took, "began": began}


def run_clean() -> dict[str, Any]:
    run = Run(" ".join(HOSTS), "", [*PACED, "--steps", str(CLEAN_STEPS)])
    run.answer()
    return {"alarms": [event["text"] for event in run.events("slowed")],
            "step_s": float(Path("mean-step").read_text())}


def run_unwatched() -> float:
    ranks = [subprocess.Popen(["shakedown", "lab", "exec", host, "--", "env", f"RANK={rank}",
                               f"WORLD_SIZE={len(HOSTS)}", "MASTER_ADDR=a1", "MASTER_PORT=29500",
                               *PACED, "--steps", str(CLEAN_STEPS)])
             for rank, host in enumerate(HOSTS)]
    assert not any(rank.wait() for rank in ranks)
    return float(Path("mean-step").read_text())


def in_lab(function: Callable[..., Any], *arguments: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        result = in_new_lab(Path(folder), SHAKEDOWN, LAB, function, *arguments)
    print("  ", json.dumps(result), flush=True)
    return result


def main(tries: int = 10, clean_runs: int = 20, pairs: int = 5) -> None:
    results = [in_lab(try_slow_host, seed) for seed in range(tries)]
    right = sum(result["named"] == [result["host"]] for result in results)
    wrong = sum(bool(set(result["named"]) - {result["host"]}) for result in results)
    print(f"a host 7% slower: named within 100 steps in {right} of {tries}; another in {wrong}")
    clean = [in_lab(run_clean) for _ in range(clean_runs)]
    alarms = sum(bool(run["alarms"]) for run in clean)
    print(f"clean runs of {CLEAN_STEPS} steps: an alarm in {alarms} of {clean_runs}")
    if pairs > 1:
        # The first steps are those that are watched the most.
        ratio = ratio_of(lambda: float(in_lab(run_clean)["step_s"]),
                         lambda: float(in_lab(run_unwatched)), pairs)
        print(f"the mean step, supervised over unwatched: {ratio}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
