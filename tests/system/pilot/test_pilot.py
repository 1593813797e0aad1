"""The pilot's order of runs, its run directory, and --resume."""

import json
import subprocess

import pytest
from harness import SHAKEDOWN, answer, environment, shakedown, wait_until
from interruption import interrupt
from recipes import HOSTS, write_recipe

FIRST_SIX = ["baseline-1", "candidate-1", "candidate-2", "baseline-2", "baseline-3", "candidate-3"]
ONE_RUN = "[policy]\nrepetitions = 1\n"


def pilot(folder, *flags, expect=0, **options):
    return answer("pilot", folder / "pilot.toml", "--out", folder / "run", *flags,
                  expect=expect, **options)


def started(folder):
    return (folder / "started").read_text().split()


def records(folder, kind):
    lines = (folder / "run" / "records.jsonl").read_text().splitlines()
    return [record["data"] for record in map(json.loads, lines) if record["type"] == kind]


def codes(reply):
    return [reason["code"] for reason in reply["reasons"]]


def test_equal_placements_alternate_and_are_accepted(tmp_path):
    write_recipe(tmp_path, {"[net]\nenabled = false": '[net]\nduration = "20ms"'})
    reply = pilot(tmp_path)
    assert reply["verdict"] == "accept"
    assert reply["throughput_ratio"]["value"] == pytest.approx(1)
    assert started(tmp_path) == FIRST_SIX
    assert reply["report"] == str(tmp_path / "run" / "report.html")
    assert "loopback" in (tmp_path / "run" / "report.html").read_text()
    assert len(records(tmp_path, "net")) == 1
    ranks = json.loads((tmp_path / "run" / "ranks" / "candidate.json").read_text())
    assert [(rank["rank"], rank["host"]) for rank in ranks] == [(0, "a1"), (1, "b1")]
    assert answer("verdict", tmp_path / "run")["throughput_ratio"] == reply["throughput_ratio"]


def test_a_clear_reject_adds_no_runs(tmp_path):
    write_recipe(tmp_path, more='budget = "1h"\n')
    (tmp_path / "candidate.ms").write_text("125\n")
    reply = pilot(tmp_path, expect=1)
    assert reply["throughput_ratio"]["value"] == pytest.approx(0.8, rel=1e-4)
    assert started(tmp_path) == FIRST_SIX


@pytest.mark.parametrize("budget, runs, code", [
    ('budget = "1h"\n', 12, 0), ('budget = "1ms"\n', 6, 3), ("", 6, 3)])
def test_noise_adds_runs_only_within_the_budget(tmp_path, budget, runs, code):
    write_recipe(tmp_path, more=budget)
    (tmp_path / "candidate-1.ms").write_text("104\n")
    (tmp_path / "candidate-2.ms").write_text("97\n")
    pilot(tmp_path, expect=code)
    assert len(started(tmp_path)) == runs


@pytest.mark.parametrize("target, code", [(9000, 0), (11000, 1)])
def test_a_lone_placement_is_judged_against_its_target(tmp_path, target, code):
    write_recipe(tmp_path, {'[baseline]\nhosts = ["a1", "a2"]': ""},
                 f"[policy]\nmin_tokens_per_s = {target}\n")
    pilot(tmp_path, expect=code)
    assert started(tmp_path) == ["candidate-1", "candidate-2", "candidate-3"]


def test_a_killed_pilot_resumes_and_repeats_nothing_finished(tmp_path):
    recipe = write_recipe(tmp_path)
    (tmp_path / "candidate-2.sh").write_text("rm candidate-2.sh; sleep 120\n")
    with subprocess.Popen([SHAKEDOWN, "pilot", recipe, "--out", tmp_path / "run"],
                          env=environment(), stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: not (tmp_path / "candidate-2.sh").exists(), 120)
            assert "another pilot" in pilot(tmp_path, "--resume", expect=2)["error"]["cause"]
        finally:
            first.kill()
    with open(tmp_path / "run" / "records.jsonl", "a") as file:
        file.write('{"type":"from-a-later-release"}\n{"type":"run","data":{"placem')
    assert len(answer("verdict", tmp_path / "run", expect=3)["candidate"]["runs"]) == 1
    recipe.write_text("# a comment is no change\n" + recipe.read_text().replace(" = ", "="))

    assert pilot(tmp_path, "--resume")["verdict"] == "accept"
    assert pilot(tmp_path, "--resume")["verdict"] == "accept"
    assert started(tmp_path) == FIRST_SIX[:3] + FIRST_SIX[2:]
    assert (tmp_path / "run" / "output" / "candidate-2.attempt-2.log").exists()


@pytest.mark.parametrize("file, old, new, told", [
    ("pilot.toml", "measure = 20", "measure = 25", "job.measure was 20 and is now 25"),
    ("pilot.toml", "first", "other", "job.env.MY_SETTING was"),
    ("hosts.txt", "b1 zone=b", "b1 zone=c", "is now b1 slots=1 zone=c"),
    ("job.sqsh", "one", "two", "image job.sqsh was")])
def test_resume_refuses_changed_inputs_with_the_difference(tmp_path, file, old, new, told):
    write_recipe(tmp_path, more='image = "job.sqsh"\nenv = { MY_SETTING = "first" }\n' + ONE_RUN)
    (tmp_path / "job.sqsh").write_text("one")
    pilot(tmp_path, expect=None)
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert told in pilot(tmp_path, "--resume", expect=2)["error"]["cause"]
    assert len(started(tmp_path)) == 2


def test_a_broken_host_is_a_gate_until_it_is_mended(tmp_path):
    (tmp_path / "reach").write_text('[ -e "$0.$1.down" ] && exit 255; shift; exec "$@"\n')
    write_recipe(tmp_path, {'"local"': json.dumps(["sh", str(tmp_path / "reach"), "{host}"])})
    (tmp_path / "reach.b1.down").touch()
    reply = pilot(tmp_path, expect=3)
    assert any(r["code"] == "gate" and "b1" in r["text"] for r in reply["reasons"])
    (tmp_path / "reach.b1.down").unlink()
    assert pilot(tmp_path, "--resume")["verdict"] == "accept"


def test_a_job_that_cannot_start_costs_one_run_and_no_verdict(tmp_path):
    write_recipe(tmp_path)
    (tmp_path / "baseline-1.sh").write_text("echo no module named torch; exit 1\n")
    assert "gate" in codes(pilot(tmp_path, expect=3))
    assert started(tmp_path) == ["baseline-1"]
    (tmp_path / "baseline-1.sh").unlink()
    assert pilot(tmp_path, "--resume")["verdict"] == "accept"


def test_a_job_that_never_ran_may_be_mended_but_its_hosts_may_not_change(tmp_path):
    write_recipe(tmp_path, {"sh job.sh": "sh jbo.sh"}, more="step_clock = false\n")
    assert "gate" in codes(pilot(tmp_path, expect=3))
    write_recipe(tmp_path, {'"a1", "b1"': '"a1", "b2"'})
    refusal = pilot(tmp_path, "--resume", expect=2)["error"]["cause"]
    assert "candidate host 2" in refusal and "job.command" not in refusal

    write_recipe(tmp_path)
    assert pilot(tmp_path, "--resume")["verdict"] == "accept"
    assert len(records(tmp_path, "preflight")) == 1
    for name in ["recipe.toml", "run.json", "report.html"]:
        assert "jbo" not in (tmp_path / "run" / name).read_text()
    assert answer("drift", tmp_path / "run", tmp_path / "pilot.toml")["changed"] == []


def test_ctrl_c_says_how_to_go_on(tmp_path):
    (tmp_path / "candidate-1.sh").write_text("sleep 600\n")
    interrupt(tmp_path, "job: candidate run 1", "pilot", write_recipe(tmp_path),
              "--out", tmp_path / "run")
    assert "--resume" in (tmp_path / "said").read_text().splitlines()[-1]
    assert "unfinished" in shakedown("drift", tmp_path / "run", tmp_path / "pilot.toml").stderr


def test_a_job_without_steps_stops_the_pilot_uncounted(tmp_path):
    write_recipe(tmp_path)
    (tmp_path / "baseline-1.sh").write_text("echo hello; exit 0\n")
    assert "without a step" in pilot(tmp_path, expect=2)["error"]["cause"]
    assert started(tmp_path) == ["baseline-1"]
    assert records(tmp_path, "run") == []


def test_a_candidate_crash_rejects_and_can_be_explained_afterwards(tmp_path):
    write_recipe(tmp_path)
    (tmp_path / "candidate-2.sh").write_text("exit 7\n")
    assert "failures" in codes(pilot(tmp_path, expect=1))
    write_recipe(tmp_path, more='[policy.explanations]\n"candidate:2" = "a planned reboot"\n')
    assert "failures" not in codes(pilot(tmp_path, "--resume", expect=None))
    assert "a planned reboot" in (tmp_path / "run" / "report.html").read_text()


def test_no_secret_reaches_the_run_directory(tmp_path):
    command = ("OTHER=hunter2-a sh job.sh --api-key hunter2-b --hub hunter2-e "
               "https://me:hunter2-c@example.invalid/")
    write_recipe(tmp_path, {"sh job.sh": command},
                 '# hunter2-d\nenv = { HF_TOKEN = "hunter2-e", MINE = "hunter2-f", '
                 'NCCL_DEBUG = "TRACE", NCCL_NOTE = "hunter2-b" }\n' + ONE_RUN)
    (tmp_path / "candidate-1.sh").write_text('echo "$* $HF_TOKEN $WANDB_API_KEY"; exit 1\n')
    pilot(tmp_path, expect=None, env={"WANDB_API_KEY": "hunter2-g"})
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert [path.name for path in files if "hunter2" in path.read_text()] == []
    assert "--api-key withheld-" in (tmp_path / "run" / "output" / "candidate-1.log").read_text()
    assert 'NCCL_DEBUG = "TRACE"' in (tmp_path / "run" / "recipe.toml").read_text()


def test_nothing_is_overwritten(tmp_path):
    recipe = write_recipe(tmp_path, more=ONE_RUN)
    for flags in [[], ["--resume"]]:
        for out in [tmp_path, tmp_path / "hosts.txt"]:
            refused = shakedown("pilot", recipe, "--out", out, *flags, expect=2)
            assert "not an empty folder" in refused.stderr
    assert (tmp_path / "hosts.txt").read_text() == HOSTS
    pilot(tmp_path, expect=None)
    assert "--resume" in pilot(tmp_path, expect=2)["error"]["next_step"]
    assert "already holds a run" in shakedown("demo", "--out", tmp_path / "run", expect=2).stderr


def test_damage_and_a_newer_format_are_refused(tmp_path):
    write_recipe(tmp_path, more=ONE_RUN)
    pilot(tmp_path, expect=None)
    log, manifest = tmp_path / "run" / "records.jsonl", tmp_path / "run" / "run.json"
    log.write_text("garbage\n" + log.read_text())
    assert "records.jsonl:1" in shakedown("verdict", tmp_path / "run", expect=2).stderr
    manifest.write_text(json.dumps({"format": 2}))
    assert "newer shakedown" in pilot(tmp_path, "--resume", expect=2)["error"]["next_step"]
