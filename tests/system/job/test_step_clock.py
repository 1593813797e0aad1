"""The step clock, inside real PyTorch processes."""

import json
import shutil
import subprocess
from pathlib import Path

import frameworks
import pytest
from harness import ROOT, answer, environment, shakedown
from recipes import write_recipe

OLD_PYTHON = "/usr/bin/python3"
SILENT_JOB = """
import time, torch
weights = torch.nn.Parameter(torch.ones(1))
optimizer = torch.optim.SGD([weights], lr=0.1)
for step in range(30):
    time.sleep(0.01)
    optimizer.step()
"""


def with_clock(folder, *command, after=""):
    clock = folder / "clock"
    clock.mkdir()
    for source in (ROOT / "src" / "job" / "step_clock").glob("*.py"):
        shutil.copy(source, clock)
    return subprocess.run(command, env=environment({"PYTHONPATH": f"{clock}{after}"}),
                          capture_output=True, text=True, check=True, timeout=300)


def ticks_of(folder, python, *ways):
    script = Path(__file__).with_name("optimizers.py")
    return json.loads(with_clock(folder, python, script, *ways).stdout)


@frameworks.needs_frameworks
def test_a_step_counts_once_however_the_optimizers_are_arranged(tmp_path):
    ways = ["one", "several", "nested", "part_by_part"]
    ticks = ticks_of(tmp_path, frameworks.PYTHON, *ways, "resumed", "diverging", "on_a_gpu")
    for way in ways:
        assert [tick[:2] for tick in ticks[way]] == [[str(n), "-1"] for n in range(1, 6)], way
    assert [tick[:2] for tick in ticks["resumed"]] == [[str(n), "700"] for n in range(1, 6)]
    assert [tick[3] for tick in ticks["diverging"]] == ["ok", "ok", "nan", "nan"]
    times = [float(tick[2]) for tick in ticks["on_a_gpu"]]
    assert [at - times[0] for at in times] == pytest.approx([0, 0.25, 0.5], abs=1e-5)


def test_the_jobs_own_sitecustomize_still_runs_and_no_pipe_breaks_nothing(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "sitecustomize.py").write_text("print('own'); ANSWER = 42")
    code = SILENT_JOB + "import sitecustomize; print(sitecustomize.ANSWER)"
    done = with_clock(tmp_path, OLD_PYTHON, "-c", code, after=f":{tmp_path}/own")
    assert (done.stdout, done.stderr) == ("own\n42\n", "")


def test_a_supervised_job_that_prints_nothing_and_sets_its_own_path_has_steps(tmp_path):
    (tmp_path / "hosts").write_text("h1 address=127.0.0.1\n")
    (tmp_path / "job.py").write_text(SILENT_JOB)
    shakedown("supervise", "--hosts", "hosts", "--launcher", "local", "--out", "run", "--",
              "env", "PYTHONPATH=src", OLD_PYTHON, "job.py", cwd=tmp_path)
    journal = (tmp_path / "run" / "journal.jsonl").read_text().splitlines()
    assert [event["step"] for event in map(json.loads, journal)
            if event["event"] == "stopped"] == [30]


def test_the_clock_can_be_turned_off(tmp_path):
    recipe = write_recipe(tmp_path, {"sh job.sh": "echo path=$PYTHONPATH."}, "step_clock = false")
    shakedown("pilot", recipe, "--out", tmp_path / "run", env={"PYTHONPATH": "own"}, expect=2)
    assert "path=own." in next((tmp_path / "run" / "output").iterdir()).read_text()


@pytest.mark.long
@frameworks.needs_frameworks
def test_hugging_face_with_its_default_logging_goes_from_init_to_a_verdict(tmp_path):
    script = ROOT / "examples" / "huggingface" / "train.py"
    lab = ["lab", "--hosts-per-zone", "2", "--rate", "6Mbit", "--", "shakedown"]
    command = f"{frameworks.PYTHON} {script} --gpu-time 0.02 --output-dir {{scratch}}"
    shakedown(*lab, "init", "--command", command, cwd=tmp_path)
    recipe = tmp_path / "pilot.toml"
    recipe.write_text("net.enabled = false\ncollectives.enabled = false\n"
                      + recipe.read_text().replace("measure = 100", "measure = 20"))
    reply = answer(*lab, "pilot", recipe, "--out", tmp_path / "run", expect=1, timeout=900,
                   env={"HF_HUB_OFFLINE": "1"})
    assert reply["p95_ratio"]["low"] > 1.1
    assert "throughput" in [reason["code"] for reason in reply["reasons"]]
    assert [run["failures"] for run in reply["candidate"]["runs"]] == [[]] * 3
