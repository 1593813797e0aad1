"""The job stage, with shell scripts as jobs."""

import json
import uuid
from pathlib import Path

from harness import answer, processes_with, shakedown

HEADER = "echo step,step_time_s"
STEPS = "for i in $(seq 25); do sleep 0.002; echo $i,0.002; done"


def recipe(folder, command, job="", measure=20):
    (folder / "hosts").write_text("".join(f"n{i} slots=2 address=127.0.0.1\n" for i in (1, 2, 3)))
    (folder / "pilot.toml").write_text(f"""
        cluster = {{ launcher = "local", hosts = "hosts" }}
        baseline = {{ hosts = ["n1", "n2"] }}
        candidate = {{ hosts = ["n3", "n1"], env = {{ SIDE = "far" }} }}
        policy.allow = ["env.SIDE"]
        net.enabled = false
        collectives.enabled = false
        [job]
        command = {json.dumps(command)}
        directory = "."
        scratch = "{folder}/scratch"
        warmup = 2
        measure = {measure}
        {job}
        """)
    return ["pilot", folder / "pilot.toml", "--out", folder / "run"]


def runs(reply):
    return reply["baseline"]["runs"] + reply["candidate"]["runs"]


def failures(reply, side):
    return [failure for run in reply[side]["runs"] for failure in run["failures"]]


def test_ending_a_job_after_its_window_is_no_failure_and_leaves_nothing(tmp_path):
    marker = uuid.uuid4().hex
    command = f"export MARK={marker}; (setsid sleep 600 &); {HEADER}; {STEPS}; sleep 600"
    reply = answer(*recipe(tmp_path, command), expect=None)
    # All four ranks print every step.
    assert [(run["records"], run["retried_steps"], run["failures"]) for run in runs(reply)] == [
        (20, 0, [])] * 6
    assert processes_with(marker) == []


def test_each_run_gets_its_environment_and_an_empty_scratch_folder(tmp_path):
    note = 'echo {placement} ${SIDE:-near} {host} {scratch} $(ls {scratch}) >> seen'
    command = f"{note}; touch {{scratch}}/checkpoint; {HEADER}; {STEPS}"
    shakedown(*recipe(tmp_path, command, 'per = "job"'), expect=None)
    seen = [line.split() for line in (tmp_path / "seen").read_text().splitlines()]
    a, b = ["baseline", "near", "n1"], ["candidate", "far", "n3"]
    assert [words[:-1] for words in seen] == [a, b, b, a, a, b]
    assert len({words[-1] for words in seen}) == 6
    assert {Path(words[-1]).parent for words in seen} == {tmp_path / "scratch"}
    assert list((tmp_path / "scratch").iterdir()) == []


def test_a_crash_names_its_rank_and_host_and_rejects(tmp_path):
    crash = '[ "$SIDE$RANK" = far1 ] && { echo out of memory; exit 7; }'
    command = f'{HEADER}; {crash}; [ "$SIDE" ] || {STEPS}; sleep 600'
    reply = answer(*recipe(tmp_path, command), expect=1)
    text = failures(reply, "candidate")[0]["text"]
    assert "rank 1 on n3 exited with code 7" in text and "out of memory" in text
    assert failures(reply, "baseline") == []


def test_a_job_that_stops_stepping_is_a_hang(tmp_path):
    hang = '[ "${SIDE}{repetition}" = far2 ] && { echo 1,0.002; sleep 600; }'
    command = f"{HEADER}; {hang}; {STEPS}"
    reply = answer(*recipe(tmp_path, command, 'per = "job"\nstall_limit = "3s"'), expect=1)
    assert [failure["kind"] for failure in failures(reply, "candidate")] == ["hang"]


def test_a_step_file_is_read_from_where_the_last_run_left_it(tmp_path):
    command = f"[ -e steps.csv ] || {HEADER} > steps.csv; {STEPS} >> steps.csv"
    job = 'per = "job"\nstep_file = "steps.csv"'
    reply = answer(*recipe(tmp_path, command, job, measure=100), expect=None)
    assert [(run["records"], run["retried_steps"]) for run in runs(reply)] == [(23, 0)] * 6


def test_a_log_without_steps_stops_the_pilot_at_its_first_run(tmp_path):
    done = shakedown(*recipe(tmp_path, "echo ran | tee -a count", 'per = "job"'), expect=2)
    assert "ended without a step" in done.stderr and "next:" in done.stderr
    assert (tmp_path / "count").read_text() == "ran\n"


def test_a_log_of_means_gets_its_flag_during_the_first_run(tmp_path):
    line = " iteration $i/ 1000 | elapsed time per iteration (ms): 1.0 | lm loss: 2.0 |"
    command = f'for i in $(seq 10 10 90); do sleep 0.01; echo "{line}"; done'
    progress = shakedown(*recipe(tmp_path, command, 'per = "job"', measure=60), expect=None).stderr
    assert progress.index("--log-interval 1") < progress.index("job: candidate run 1")


def test_a_script_that_changed_bars_a_resume(tmp_path):
    (tmp_path / "job.sh").write_text(f"{HEADER}; {STEPS}")
    pilot = recipe(tmp_path, "sh job.sh", 'per = "job"')
    shakedown(*pilot, expect=None)
    (tmp_path / "job.sh").write_text("true")
    assert "job.sh" in shakedown(*pilot, "--resume", expect=2).stderr
