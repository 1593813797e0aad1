"""Short pilots in labs whose fault they are not told. bench/cause.py is the long form."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import SHAKEDOWN, answer, shakedown

RECIPE = """\
[baseline]
hosts = ["a1", "a2", "a3", "a4"]
[candidate]
hosts = ["a1", "a2", "b1", "b2"]
[net]
duration = "200ms"
[collectives]
ops = "all_reduce"
sizes = "1KiB"
iterations = 10
time_per_size = "200ms"
[job]
warmup = 1
measure = 8
budget = "1s"
[job.replay]
compute = "100ms"
collectives = [{ op = "all_reduce", size = "256KiB" }]
[drill]
enabled = false
[policy]
allow = ["p95"]
"""
NO_STORAGE = "[storage]\nenabled = false\n"
INTERLEAVED = RECIPE.replace('"a1", "a2", "b1", "b2"', '"a1", "b1", "a2", "b2"')

# By kind: the lab's flags, the recipe, and the pilot's flags.
CASES = {
    "none": ("--delay 0us", RECIPE + "min_throughput_ratio = 0.1\n" + NO_STORAGE, ""),
    "latency": ("--delay 15ms", RECIPE + NO_STORAGE, "--stop-early"),
    "bandwidth": ("--rate 30Mbit", RECIPE + NO_STORAGE, ""),
    "jitter": ("--jitter 16ms", RECIPE + NO_STORAGE, ""),
    "loss": ("--loss 5%", RECIPE + NO_STORAGE, ""),
    "slow-host": ("--slow-host b1:15Mbit", RECIPE + NO_STORAGE, "--stop-early"),
    "storage": ("--rate 200Mbit",
                RECIPE + "[storage]\nduring_job = true\nduration = '1s'\n", ""),
    "rank-order": ("--rate 30Mbit", INTERLEAVED.replace("256KiB", "128KiB") + NO_STORAGE, ""),
}


@pytest.fixture(scope="module")
def pilots(tmp_path_factory):
    """Each case's run directory and reply. The labs run side by side, since they mostly wait."""
    folder = tmp_path_factory.mktemp("cause")

    def run(kind):
        lab, recipe, flags = CASES[kind]
        (folder / f"{kind}.toml").write_text(recipe)
        done = shakedown("lab", *lab.split(), "--", SHAKEDOWN, "pilot", folder / f"{kind}.toml",
                         "--out", folder / kind, "--json", *flags.split(), expect=None, timeout=600)
        assert done.returncode in (0, 1, 3), done.stderr
        return folder / kind, json.loads(done.stdout)

    with ThreadPoolExecutor(int(os.environ.get("SHAKEDOWN_LABS", len(CASES)))) as labs:
        return dict(zip(CASES, labs.map(run, CASES)))


@pytest.mark.alone
@pytest.mark.parametrize("kind", CASES)
def test_the_pilot_names_the_labs_fault(pilots, kind):
    out, reply = pilots[kind]
    cause = reply["cause"]
    assert (cause["kind"], cause["host"]) == (kind, "b1" if kind == "slow-host" else None), cause
    assert cause["evidence"] and cause["next_experiment"]
    assert answer("verdict", out, expect=None)["cause"] == cause


def test_the_share_is_marked_as_a_models_everywhere(pilots):
    out, reply = pilots["bandwidth"]
    assert 0.33 < reply["cause"]["explained_share"] <= 1
    assert reply["cause"]["explained_share_origin"] == "model"
    for text in [shakedown("verdict", out, expect=None).stdout, (out / "report.html").read_text()]:
        assert "bandwidth: " in text and "of the lost step time, by a model" in text


@pytest.mark.parametrize("kind", ["latency", "slow-host"])
def test_stop_early_spares_the_job_and_says_so(pilots, kind):
    out, reply = pilots[kind]
    assert (reply["verdict"], reply["reasons"][0]["code"]) == ("inconclusive", "gate")
    assert reply["candidate"]["runs"] == [] and reply["cause"]["explained_share"] is None
    assert "the job was not run" in shakedown("verdict", out, expect=3).stdout
