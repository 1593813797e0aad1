import json

import pytest
from harness import DATA, answer, shakedown

EVENTS = DATA / "tensorboard"


def steps_in(path):
    told = answer("inspect", path)
    assert told["kind"] == "step-log"
    return told["summary"]


def test_an_event_file_gives_step_times_and_the_batch():
    log = steps_in(EVENTS / "plain.tfevents")
    assert [log[key] for key in ("framework", "records", "median_step_s", "global_batch")] == [
        "tensorboard", 24, 0.25, 64]


def test_a_loss_alone_is_timed_by_its_clock_and_nan_is_a_failure():
    log = steps_in(EVENTS / "tensors.tfevents")
    assert (log["records"], log["median_step_s"]) == (5, 0.5)
    assert [failure["kind"] for failure in log["failures"]] == ["nan-loss"]


def test_a_cut_off_event_file_is_read_and_a_damaged_one_refused(tmp_path):
    whole, path = (EVENTS / "plain.tfevents").read_bytes(), tmp_path / "events"
    path.write_bytes(whole[:-5])
    assert steps_in(path)["records"] == 23
    path.write_bytes(whole[:500] + bytes([whole[500] ^ 1]) + whole[501:])
    assert "checksum" in shakedown("inspect", path, expect=2).stderr


STEPS = range(1, 9)


@pytest.mark.parametrize("lines", [
    [",_step,_timestamp,train/global_step,train/loss"]
    + [f"{n},{n},{1700000000 + 5 * n},{10 * n},2.5" for n in STEPS] + ["9,9,1700000099,80,"],
    ["sep=;", "My run", "_step;step_time_ms"] + [f"{n};500,0" for n in STEPS],
    ['"Step","a - iteration-time","a - iteration-time__MIN","a - iteration-time__MAX"']
    + [f'"{n}","0.5","0.5","0.5"' for n in STEPS],
    [json.dumps({"grad": float("nan"), "x": {"loss": "y"}, "step_time_s": 0.5, "_step": n})
     for n in STEPS]])
def test_wandb_exports_are_step_logs(tmp_path, lines):
    (tmp_path / "history").write_text("\n".join(lines) + "\n")
    log = steps_in(tmp_path / "history")
    assert (log["framework"], log["median_step_s"], log["failures"]) == ("wandb", 0.5, [])


@pytest.mark.parametrize("text, told", [
    ("Step,a - loss,a - loss__MIN,b - loss\n1,2,2,2\n", "several runs"),
    ("_step,accuracy\n1,0.5\n2,0.6\n", "no step time"),
    ("_step,step_time_s\n1,0.5\n2,soon\n", "history:3")])
def test_an_export_that_cannot_give_steps_is_refused(tmp_path, text, told):
    (tmp_path / "history").write_text(text)
    assert told in shakedown("inspect", tmp_path / "history", expect=2).stderr
