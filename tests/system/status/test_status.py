"""`status` and `report` on a supervised job, and `status` on a pilot under way."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SHAKEDOWN, STORED, answer, environment, shakedown, wait_until
from recipes import write_recipe
from supervised import JOB, Run, in_lab, until


@in_lab
def test_status_follows_a_job_through_a_crash_and_its_supervisors_death():
    run = Run("a1 a2", "a3", JOB)
    run.await_progress(1)
    run.inflict("kill rank", "a2")
    run.await_progress(2)

    seen = answer("status", "out")
    assert (seen["state"], seen["hosts"], seen["spares"]) == ("running", ["a1", "a2"], ["a3"])
    assert seen["step"] > 0 and seen["checkpoint"]["step"] >= 10
    assert [incident["cause"] for incident in seen["incidents"]] == ["crash"]

    run.process.kill()
    run.process.communicate()
    dead = shakedown("status", "out", "--watch", expect=3).stdout
    assert dead.startswith("The supervisor is dead") and "supervise stop out" in dead

    run.start()
    until(lambda: run.events("adopted"))
    watch = subprocess.Popen([SHAKEDOWN, "status", "out", "--watch"], stdout=subprocess.PIPE,
                             text=True)
    assert watch.stdout.readline().startswith("The job ")
    run.finish()
    assert "The job is finished." in watch.communicate()[0] and watch.returncode == 0
    shakedown("report", "out", "--out", "report.html")
    page = Path("report.html").read_text()
    assert "<svg" in page and "1. crash at" in page and "a2 is the suspect" in page


def test_a_journal_of_the_first_release_has_a_status_and_its_words_stay_text(tmp_path):
    folder = shutil.copytree(STORED / "journal-format-1", tmp_path / "run")
    events = [json.loads(line) for line in (folder / "journal.jsonl").read_text().splitlines()]
    (folder / "journal.jsonl").write_text("".join(
        json.dumps({**event, "text": "<script>\x1b[2J"}) + "\n" for event in events))

    assert "\x1b" not in shakedown("status", folder, expect=None).stdout
    report = answer("report", folder)
    assert report["incidents"] and "<script>" not in report["content"]
    assert "cannot be redacted" in shakedown("report", folder, "--redact", expect=2).stderr
    assert "--out" in shakedown("status", tmp_path, expect=2).stderr


def test_status_shows_a_pilot_under_way_then_dead_then_ended(tmp_path):
    recipe, out = write_recipe(tmp_path), tmp_path / "run"
    (tmp_path / "candidate-1.sh").write_text(
        'printf "step,step_time_s\\n1,0.1\\n2,0.1\\n"; until [ -e go ]; do sleep 0.1; done; exit')
    pilot = subprocess.Popen([SHAKEDOWN, "pilot", recipe, "--out", out], env=environment(),
                             stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: (out / "status.json").exists() and answer("status", out)["step"] == 2,
                   seconds=120)
        seen = answer("status", out)
        assert (seen["state"], seen["stage"]) == ("running", "job")
        assert seen["hosts"] == ["a1", "a2", "b1"]
    finally:
        pilot.send_signal(signal.SIGKILL)
        pilot.wait()
        (tmp_path / "candidate-1.sh").unlink()
        (tmp_path / "go").touch()
    assert answer("status", out, expect=3)["state"] == "dead"

    shakedown("pilot", recipe, "--out", out, "--resume")
    seen = answer("status", out)
    assert (seen["state"], seen["report"]) == ("ended", str(out / "report.html"))
