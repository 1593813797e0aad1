"""A pilot that is killed or interrupted at twenty moments, and resumed each time."""

import collections
import json
import os
import random
import signal
import subprocess
import time

import pytest
from drills import JOB, drill_recipe
from harness import SHAKEDOWN, answer, environment, processes_with, wait_until
from recipes import write_recipe

SIDES = ["baseline", "candidate"]
MEASUREMENTS = [("preflight", None, None), ("net", None, None),
                *[(kind, side, None) for kind in ["sweep", "storage"] for side in SIDES],
                *[("run", side, repetition) for side in SIDES for repetition in [1, 2, 3]]]
STAGES = {
    "[net]\nenabled = false": '[net]\nduration = "20ms"\nstages = "rtt"',
    "[collectives]\nenabled = false": """[collectives]
ops = "all_reduce"
sizes = "1KiB"
iterations = 3
time_per_size = "20ms"
[storage]
directory = "storage"
size = "1MiB"
duration = "100ms"
"""}


def measurements_in(run):
    kinds = {kind for kind, _, _ in MEASUREMENTS}
    file = run / "records.jsonl"
    found = []
    for line in file.read_text().splitlines() if file.exists() else []:
        try:
            record = json.loads(line)
        except json.JSONDecodeError:
            continue  # Half written.
        if record["type"] in kinds:
            data = record["data"]
            found.append((record["type"], data.get("placement"), data.get("repetition")))
    return found


def kill_soon_after(moment, command, env, dice):
    with subprocess.Popen([SHAKEDOWN, *command], env=environment(env), start_new_session=True,
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as pilot:
        try:
            wait_until(lambda: moment() or pilot.poll() is not None, 120)
            time.sleep(dice.uniform(0, 0.4))
            assert pilot.poll() is None, pilot.stderr.read()
            # Ctrl-C reaches the whole group.
            os.killpg(pilot.pid, dice.choice([signal.SIGINT, signal.SIGKILL]))
            pilot.wait(30)
        finally:
            pilot.kill()
    wait_until(lambda: not processes_with("TMPDIR=" + env["TMPDIR"]))


@pytest.mark.long
def test_twenty_kills_leave_nothing_behind_and_every_measurement_once(tmp_path):
    run = tmp_path / "run"
    command = ["pilot", write_recipe(tmp_path, STAGES), "--out", run, "--resume"]
    litter = [tmp_path / "storage", tmp_path / "tmp"]
    for folder in litter:
        folder.mkdir()
    env = {"TMPDIR": str(tmp_path / "tmp")}
    for side in SIDES:
        for repetition in [1, 2, 3]:
            (tmp_path / f"{side}-{repetition}.sh").write_text("sleep 0.15\n")
    # The last run waits, so that the pilot cannot end before its twentieth kill.
    (tmp_path / "candidate-3.sh").write_text("sleep 600\n")

    dice = random.Random(8)
    for kill in range(20):
        kill_soon_after(lambda: len(measurements_in(run)) >= kill * len(MEASUREMENTS) // 20,
                        command, env, dice)
        assert [path for folder in litter for path in folder.iterdir()] == [], kill

    (tmp_path / "candidate-3.sh").unlink()
    reply = answer(*command, env=env)
    assert collections.Counter(measurements_in(run)) == collections.Counter(MEASUREMENTS)
    logs = [(log["placement"], log["repetition"]) for log in reply["timeline"]["stages"]
            if log["stage"] == "job"]
    assert sorted(logs) == [(side, repetition) for side in SIDES for repetition in [1, 2, 3]]


def test_kills_before_and_after_the_drills_fault_leave_one_drill(tmp_path):
    # A start from a checkpoint waits while `hold` is there, so the drill cannot end too soon.
    job = JOB.replace("echo step,", '[ -n "$step" ] && touch resumed && [ -e hold ] && sleep 600\n'
                      "echo step,", 1)
    run = tmp_path / "run"
    command = ["pilot", drill_recipe(tmp_path, job=job), "--out", run, "--resume",
               "--confirm-drill", "b1,a2"]
    env = {"TMPDIR": str(tmp_path / "tmp")}
    (tmp_path / "tmp").mkdir()
    (tmp_path / "hold").touch()

    def drills():
        file = run / "records.jsonl"
        return file.read_text().count('"type":"drill"') if file.exists() else 0

    dice = random.Random(8)
    for kill in range(4):
        begun = drills()
        (tmp_path / "resumed").unlink(missing_ok=True)
        kill_soon_after((tmp_path / "resumed").exists if kill % 2 else lambda: drills() > begun,
                        command, env, dice)
        assert list((tmp_path / "tmp").iterdir()) == [], kill

    (tmp_path / "hold").unlink()
    assert answer(*command, env=env)["drill"]["outcome"] == "recovered"
    assert collections.Counter(measurements_in(run)) == collections.Counter(MEASUREMENTS[-6:])
    assert (run / "records.jsonl").read_text().count('"outcome":"recovered"') == 1
