"""Starts faulty_job.py inside a lab, as a user would without shakedown, and makes it hang."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from supervision.run import on_host, until

FAULTY_JOB = str(Path(__file__).with_name("faulty_job.py"))
TOOLS = Path(__file__).resolve().parents[2] / "build" / "tools"
PY_SPY = TOOLS / "py-spy" / "bin"
DEBIANS_PYTHON = sys.executable


def start_by_hand(hosts: Sequence[str], python: str, *options: str, each: int = 0) -> None:
    """One rank on each host with RANK set, or `each` ranks under torchrun."""
    Path("hosts").write_text("".join(f"{host}\n" for host in hosts))
    for place, host in enumerate(hosts):
        launch = ["env", f"RANK={place}", f"WORLD_SIZE={len(hosts)}", f"MASTER_ADDR={hosts[0]}",
                  "MASTER_PORT=29500", python]
        if each:
            launch = [python, "-m", "torch.distributed.run", f"--nnodes={len(hosts)}",
                      f"--node_rank={place}", f"--nproc_per_node={each}",
                      f"--master_addr={hosts[0]}", "--redirects=1", "--tee=1"]
        with open("messages", "a") as messages:
            subprocess.Popen(
                ["shakedown", "lab", "exec", host, "--", *launch, FAULTY_JOB, *options],
                stdin=subprocess.DEVNULL, stdout=messages, stderr=messages)


def await_steps() -> int:
    """Returns the number of a step that is done after this call."""
    Path("step").unlink(missing_ok=True)
    until(Path("step").exists, 180)
    return int(Path("step").read_text())


def strike(kind: str, whom: str, ranks: Sequence[int]) -> float:
    """Returns the time at which the last of `ranks` has met the fault."""
    step = await_steps()
    while not all(Path(f"struck-{rank}").exists() for rank in ranks):
        # On a crowded machine the job may be past that step before the file is there.
        if not list(Path().glob("struck-*")) and int(Path("step").read_text()) >= step:
            step = int(Path("step").read_text()) + 12
            Path("next-fault").write_text(f"{kind} {whom} {step}")
            Path("next-fault").rename("fault")
        time.sleep(0.05)
    return max(float(Path(f"struck-{rank}").read_text().split()[0]) for rank in ranks)


def set_free(kind: str, host_of_rank: Sequence[str]) -> None:
    Path("fault").unlink()
    for note in Path().glob("struck-*"):
        name = "CONT" if kind == "frozen" else "USR1"
        on_host(host_of_rank[int(note.name[7:])], f"kill -{name} {note.read_text().split()[1]}")
        note.unlink()


def diagnose(*options: str, py_spy: bool = False) -> Any:
    folders = [each for each in os.environ["PATH"].split(":") if not Path(each, "py-spy").exists()]
    path = ":".join([str(PY_SPY)] * py_spy + folders)
    done = subprocess.run(["shakedown", "diagnose", "--hosts", "hosts", "--json", *options],
                          env={**os.environ, "PATH": path}, capture_output=True, text=True,
                          timeout=120)
    assert done.returncode in (0, 1, 3), done.stdout + done.stderr
    return json.loads(done.stdout)


def named_in(answer: Any) -> list[tuple[str, int]]:
    return [(culprit["host"], culprit["rank"]) for culprit in answer["culprits"]]
