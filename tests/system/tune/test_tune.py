"""`tune`, with a job that prints its own clock, so that no result depends on this machine."""

import tomllib

import pytest
from harness import answer, shakedown
from interruption import interrupt
from recipes import HOSTS, RECIPE

JOB = """
echo "$SHAKEDOWN_PLACEMENT ${MODE:-none} $1" >> started
case $SHAKEDOWN_PLACEMENT:${MODE:-$1} in
  *:crash) exit 7 ;;
  *:wait) while [ -e held ]; do touch waiting; sleep 0.1; done; ms=130 ;;
  *:half) ms=30 tokens=500 ;;
  baseline:both) ms=77 ;;
  baseline:fast) ms=200 ;;
  baseline:* | *:fast | *:both | *:late | *:fades) ms=100 ;;
  *) ms=130 ;;
esac
echo step,step_time_s,tokens,timestamp
now=1700000000000
for step in $(seq 30); do
  [ "$MODE$step" = late16 ] && exit 9
  [ "$MODE$step" = fades13 ] && ms=170
  now=$((now + ms))
  echo $step,${ms}e-3,${tokens:-1000},${now}e-3
done
"""

NCCL_JOB = """
echo "a$((RANK + 1)):1:1 [0] NCCL INFO Using network Socket"
[ "$RANK" = 0 ] || exit 0
[ "$NCCL_SOCKET_NTHREADS" = 4 ] && MODE=fast
"""


def recipe_with(folder, tune, command="sh job.sh"):
    (folder / "hosts.txt").write_text(HOSTS)
    (folder / "job.sh").write_text(JOB)
    text = RECIPE.replace('["a1", "a2"]', '["a1"]').replace('["a1", "b1"]', '["b1"]')
    (folder / "pilot.toml").write_text(
        text.replace("sh job.sh", command) + 'expected_step = "1s"\n'
        f"[preflight]\nenabled = false\n[monitor]\nenabled = false\n{tune}\n")
    return folder / "pilot.toml"


def tune(folder, values, expect):
    return answer("tune", recipe_with(folder, f"[tune.env]\nMODE = {values}"), "--out",
                  folder / "run", expect=expect)


def test_a_reject_becomes_an_accept_and_the_pasted_settings_repeat_it(tmp_path):
    reply = tune(tmp_path, ["crash", "half", "same", "fast"], expect=0)

    assert reply["best"] == {"env": {"MODE": "fast"}}
    assert reply["gain"]["value"] == pytest.approx(1.3, rel=0.001)
    # It would slow the baseline down, which would flatter the candidate.
    assert reply["baseline_settings"] == {"env": {}}
    assert reply["throughput_ratio"]["value"] == pytest.approx(1, rel=0.001)
    assert {trial["settings"]["env"]["MODE"]: trial["result"] for trial in reply["trials"]
            if trial["result"] != "ran"} == {"crash": "crash", "half": "other-work"}
    assert "MODE=fast" in shakedown("report", tmp_path / "run").stdout
    said = shakedown("tune", tmp_path / "pilot.toml", "--out", tmp_path / "run", "--resume").stdout
    pasted = said.partition("In the recipe:\n")[2].partition("\n\n")[0]
    assert tomllib.loads(pasted)["candidate"]["env"] == {"MODE": "fast"}
    drift = answer("drift", tmp_path / "run", tmp_path / "pilot.toml", expect=1)
    assert (drift["changed"], drift["rerun"]) == (["software"], ["job"])
    shakedown("pilot", recipe_with(tmp_path, pasted), "--out", tmp_path / "again")
    assert not answer("drift", tmp_path / "run", tmp_path / "pilot.toml")["stale"]


def test_a_smaller_model_is_no_tuning_though_the_log_shows_the_same_tokens(tmp_path):
    recipe = recipe_with(tmp_path, '[tune.env]\nMODEL_SIZE = ["fast"]', "sh job.sh $MODEL_SIZE")

    reply = answer("tune", recipe, "--out", tmp_path / "run", expect=1)

    assert reply["best"] == {"env": {}}
    assert "other-work" in [trial["result"] for trial in reply["trials"]]


def test_a_setting_that_helps_the_baseline_as_much_earns_no_accept(tmp_path):
    reply = tune(tmp_path, ["both"], expect=1)

    assert reply["best"] == reply["baseline_settings"] == {"env": {"MODE": "both"}}


@pytest.mark.parametrize("value, ending, code", [
    ("same", "no-gain", 1), ("late", "failed-in-full-run", 3), ("fades", "no-gain-in-full-run", 3)])
def test_nothing_is_recommended_that_does_not_help_a_full_run(tmp_path, value, ending, code):
    reply = tune(tmp_path, [value], expect=code)

    assert (reply["tuning"], reply["best"], reply["gain"]) == (ending, {"env": {}}, None)


def test_an_interrupted_search_repeats_no_finished_trial(tmp_path):
    recipe = recipe_with(tmp_path, '[tune.env]\nMODE = ["crash", "wait", "fast"]')
    (tmp_path / "held").touch()
    interrupt(tmp_path, (tmp_path / "waiting").exists, "tune", recipe, "--out", tmp_path / "run")
    (tmp_path / "held").unlink()

    shakedown("pilot", recipe, "--out", tmp_path / "run", "--resume", expect=2)
    reply = answer("tune", recipe, "--out", tmp_path / "run", "--resume")

    assert reply["best"]["env"] == {"MODE": "fast"}
    started = (tmp_path / "started").read_text().splitlines()
    assert len(started) == len(reply["trials"]) + 1 + 6


def test_a_pilot_takes_the_first_value_of_a_placeholder_and_tune_tries_the_rest(tmp_path):
    recipe = recipe_with(tmp_path, '[tune.placeholders]\nmode = ["a b", "fast"]',
                         "sh job.sh {mode}")

    shakedown("pilot", recipe, "--out", tmp_path / "plain", expect=1)
    assert (tmp_path / "started").read_text().count(" a b\n") == 6
    reply = answer("tune", recipe, "--out", tmp_path / "run")

    assert reply["best"]["placeholders"] == {"mode": "fast"}
    assert answer("drift", tmp_path / "run", recipe, expect=1)["changed"] == ["model"]
    recipe_with(tmp_path, '[tune.placeholders]\nmode = ["fast"]', "sh job.sh {mode}")
    assert not answer("drift", tmp_path / "run", recipe)["stale"]
    assert answer("drift", tmp_path / "plain", recipe, expect=1)["rerun"] == ["job"]


def test_a_dry_run_prices_the_budget_and_starts_nothing(tmp_path):
    recipe = recipe_with(tmp_path, '[decision]\nhost_hour_usd = 50\n[tune]\nbudget = "1h"')

    search = answer("tune", recipe, "--dry-run")["search"]

    # Two hosts, for the budget and seven runs of 22 steps.
    assert search["most_usd"] == pytest.approx(2 * 50 * (3600 + 7 * 22) / 3600)
    assert {"env": {"NCCL_ALGO": "Tree"}} in search["settings"]
    assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("line, cause", [
    ('NCCL_PROTO = ["Simple", "LL128"]', "can corrupt data"),
    ('HF_TOKEN = ["abcdefgh12345678"]', "secret"), ("MODE = []", "lists no value")])
def test_a_value_that_must_not_be_tried_is_refused_with_its_line(tmp_path, line, cause):
    recipe = recipe_with(tmp_path, f"[tune.env]\n{line}")

    said = shakedown("tune", recipe, "--out", tmp_path / "run", expect=2).stderr

    assert cause in said and f"pilot.toml:{len(recipe.read_text().splitlines())}" in said
    assert not (tmp_path / "run").exists()


def test_with_nothing_listed_it_tries_what_fits_the_transport_that_nccl_names(tmp_path):
    recipe = recipe_with(tmp_path, '[job.env]\nNCCL_NET = "Socket"')
    recipe.write_text(recipe.read_text().replace('[baseline]\nhosts = ["a1"]', "[policy]\n"
                      "min_tokens_per_s = 9000").replace('["b1"]', '["a1", "a2"]'))
    (tmp_path / "job.sh").write_text(NCCL_JOB + JOB)

    reply = answer("tune", recipe, "--out", tmp_path / "run", expect=None)

    assert reply["best"]["env"] == {"NCCL_NSOCKS_PERTHREAD": "4", "NCCL_SOCKET_NTHREADS": "4"}
    assert not any("NCCL_IB_QPS_PER_CONNECTION" in trial["settings"]["env"]
                   for trial in reply["trials"])
