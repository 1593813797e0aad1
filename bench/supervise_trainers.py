"""Real Hugging Face and Lightning jobs under `supervise`, through four faults each.

usage: supervise_trainers.py [huggingface|lightning]...
"""

import json
import os
import re
import shutil
import signal
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import Any

from measure import FRAMEWORKS_PYTHON, ROOT, SHAKEDOWN
from supervision.run import Run, in_new_lab, until

LAB = ["--zones", "1", "--hosts-per-zone", "3"]
SAVE_STEPS = 20
FAULTS = ["kill host", "kill in mid-save", "freeze rank", "lose the folder"]
FOLDER = Path("checkpoints")


def saves() -> dict[int, Path]:
    found = ((re.fullmatch(r"checkpoint-(\d+)|epoch=\d+-step=(\d+)\.ckpt", name), name)
             for name in os.listdir(FOLDER))
    return {int(match[1] or match[2]): FOLDER / name for match, name in found if match}


def is_whole(path: Path) -> bool:
    """By Python's own readers, so that shakedown is not its own judge."""
    if path.suffix == ".ckpt":
        return zipfile.is_zipfile(path)
    try:
        return bool(json.loads((path / "trainer_state.json").read_text()))
    except (OSError, ValueError):
        return False


def newest_whole() -> int:
    return max((step for step, path in saves().items() if is_whole(path)), default=0)


def first_rank(run: Run) -> int:
    """Its process id as this process sees it, since each host of the lab numbers its own."""
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (b"RANK=0" in (folder / "environ").read_bytes().split(b"\0")
                    and (folder / "comm").read_text().startswith("python")):
                return int(folder.name)
        except OSError:
            continue
    raise AssertionError(f"no rank runs on {run.hosts()[0]}")


def kill_in_a_save(run: Run) -> int:
    """Stops the writer at the first sign of each save, until it is caught in one."""
    writer = first_rank(run)
    while True:
        step = max(saves()) + SAVE_STEPS
        while step not in saves():
            assert run.process.poll() is None
        os.kill(writer, signal.SIGSTOP)
        time.sleep(0.2)
        if not is_whole(saves()[step]):
            os.kill(writer, signal.SIGKILL)
            return step
        os.kill(writer, signal.SIGCONT)


def inflict(run: Run, fault: str) -> tuple[int, int | None]:
    """Returns the step to resume from, and the last step done where that is known exactly."""
    if fault == "kill in mid-save":
        step = kill_in_a_save(run)
        return newest_whole(), step
    # A few steps after a save, so that the next one is not under way.
    known = max(saves())
    until(lambda: newest_whole() > known, 300)
    time.sleep(1)
    if fault != "lose the folder":
        run.inflict(fault, run.hosts()[-1])
        return newest_whole(), None
    step = newest_whole()
    until(lambda: step in [event["details"]["step"] for event in run.events("checkpoint-durable")])
    writer = first_rank(run)
    shutil.rmtree(FOLDER)
    os.kill(writer, signal.SIGKILL)
    return step, None


def trial(framework: str) -> list[dict[str, Any]]:
    FOLDER.mkdir()
    # Lightning's write is a rename only if the temporary folder is on the same file system.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other_disk:
        run = Run("a1 a2", "a3", [
            "env", "HF_HUB_OFFLINE=1", f"TMPDIR={other_disk}", FRAMEWORKS_PYTHON,
            str(ROOT / "examples" / framework / "train.py"), "--output-dir", str(FOLDER),
            "--save-steps", str(SAVE_STEPS)], "--durable", str(Path("store").absolute()))
        expected = []
        try:
            for starts, fault in enumerate([*FAULTS, ""], start=1):
                until(lambda: len(run.events("stepping")) == starts, 600)
                if fault:
                    until(newest_whole, 300)
                    expected.append(inflict(run, fault))
        finally:
            run.process.terminate()
            answer = json.loads(run.process.communicate(timeout=120)[0])
    assert answer["restarts"] == len(FAULTS), Path("messages").read_text()
    rows = []
    for fault, (step, last), recovery, stopped, started, stepping in zip(
            FAULTS, expected, answer["recoveries"], run.events("stopped"),
            run.events("started")[1:], run.events("stepping")[1:]):
        rows.append({"fault": fault, "resumed_from": started["step"],
                     "lost_steps": recovery["lost_steps"]})
        assert started["step"] == step == stepping["step"] - stepping["details"]["steps"], rows
        assert recovery["lost_steps"] == (last or stopped["step"]) - step <= SAVE_STEPS, rows
    return rows


def main() -> None:
    for framework in sys.argv[1:] or ["huggingface", "lightning"]:
        with tempfile.TemporaryDirectory() as folder:
            for row in in_new_lab(Path(folder), SHAKEDOWN, LAB, trial, framework):
                print("{}, {fault}: resumed from step {resumed_from}, {lost_steps} steps lost"
                      .format(framework, **row), flush=True)


if __name__ == "__main__":
    main()
