"""`shakedown drift`, and `verdict` on two pilots."""

import json
import os
import shutil

import pytest
from harness import answer, shakedown
from recipes import HOSTS, write_recipe

COMMAND = {"sh job.sh": "sh job.sh --hidden-size 1024 --tensor-model-parallel-size 1"}
ALL_STAGES = ["preflight", "job"]


def fake_driver(folder, version):
    (folder / "bin").mkdir(exist_ok=True)
    tool = folder / "bin" / "fi_info"
    tool.write_text(f"#!/bin/sh\necho 'fi_info: {version}'; echo 'libfabric: {version}'\n")
    tool.chmod(0o755)
    return {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("measured")
    shakedown("pilot", write_recipe(folder, COMMAND), "--out", folder / "run",
              env=fake_driver(folder, "1.22.0"))
    return folder / "run"


def test_nothing_changed_names_what_it_could_not_check(measured, tmp_path):
    recipe = write_recipe(tmp_path, COMMAND, more="# A comment is no change.\n")

    reply = answer("drift", measured, recipe)

    assert (reply["stale"], reply["changed"], reply["rerun"]) == (False, [], [])
    assert {"software", "collective-sizes"} <= set(reply["unchecked"])
    assert shakedown("drift", measured, recipe).stdout.startswith("NO DRIFT SEEN")


@pytest.mark.parametrize("change, topic, text, rerun", [
    ({"1024": "2048"}, "model", "--hidden-size was 1024 and is now 2048", ["job"]),
    ({"parallel-size 1": "parallel-size=2"}, "parallel-sizes", "was 1 and is now 2", ["job"]),
    ({'"a1", "b1"': '"a1", "b2"'}, "topology", "candidate host 2 was b1", ALL_STAGES),
    ({"warmup = 2": 'warmup = 2\nenv = { NCCL_ALGO = "Ring" }'}, "software", "NCCL_ALGO is new",
     ALL_STAGES),
    ({"measure = 20": "measure = 25"}, "method", "was 20 and is now 25", ["job"])])
def test_a_change_is_sorted_and_names_its_stages(measured, tmp_path, change, topic, text, rerun):
    reply = answer("drift", measured, write_recipe(tmp_path, {**COMMAND, **change}), expect=1)

    assert reply["changed"] == [topic]
    assert text in " ".join(next(t for t in reply["topics"] if t["name"] == topic)["changes"])
    assert reply["rerun"] == rerun


def test_an_edited_script_and_a_moved_host_show_though_the_recipe_is_the_same(measured, tmp_path):
    recipe = write_recipe(tmp_path, COMMAND)
    (tmp_path / "job.sh").write_text("echo another model\n")
    (tmp_path / "hosts.txt").write_text(HOSTS.replace("b1 zone=b", "b1 zone=c"))

    assert answer("drift", measured, recipe, expect=1)["changed"] == ["model", "topology"]


def test_a_new_policy_outdates_no_measurement(measured, tmp_path):
    recipe = write_recipe(tmp_path, COMMAND, more="[policy]\nmin_throughput_ratio = 0.99\n")

    reply = answer("drift", measured, recipe)

    assert (reply["changed"], reply["rerun"]) == (["method"], [])
    assert reply["policy_changed"] and "verdict may" in shakedown("drift", measured, recipe).stdout


def test_an_empty_table_that_asks_for_a_stage_is_a_change(measured, tmp_path):
    reply = answer("drift", measured, write_recipe(tmp_path, COMMAND, "[storage]\n"), expect=1)

    assert reply["rerun"] == ["storage"]


def test_the_hosts_own_libraries_are_compared_on_request(measured, tmp_path):
    recipe = write_recipe(tmp_path, COMMAND)

    same = answer("drift", measured, recipe, "--live", env=fake_driver(tmp_path, "1.22.0"))
    newer = shakedown("drift", measured, recipe, "--live", env=fake_driver(tmp_path, "2.1.0"),
                      expect=1)

    assert "software" not in same["unchecked"] + same["changed"]
    assert "libfabric was 1.22.0 and is now 2.1.0 on a1, a2, b1" in newer.stdout


def test_traces_show_that_the_collective_sizes_changed(measured, tmp_path):
    run = shutil.copytree(measured, tmp_path / "run")
    call = {"collective": "all_reduce", "size_bytes": 4096, "group_size": 2, "calls": 1}
    profile = {"placement": "baseline", "traces": [{"collectives": [call]}]}
    with open(run / "records.jsonl", "a") as records:
        records.write(json.dumps({"type": "profile", "data": profile}) + "\n")
    kernel = {"ph": "X", "cat": "kernel", "name": "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
              "ts": 0, "dur": 10, "args": {"Collective name": "allreduce", "In msg nelems": 2048,
                                           "Out msg nelems": 2048, "Group size": 2,
                                           "dtype": "Float"}}
    (tmp_path / "now.json").write_text(json.dumps({"traceEvents": [kernel]}))

    reply = answer("drift", run, write_recipe(tmp_path, COMMAND), "--trace", tmp_path / "now.json",
                   expect=1)

    assert reply["changed"] == ["collective-sizes"]
    assert "now calls all_reduce of 8192 B over 2 ranks" in json.dumps(reply)


def test_verdict_judges_a_later_pilot_against_an_earlier_one(measured, tmp_path):
    (tmp_path / "candidate.ms").write_text("125\n")
    shakedown("pilot", write_recipe(tmp_path, COMMAND), "--out", tmp_path / "today", expect=1)

    reply = answer("verdict", measured, tmp_path / "today", expect=1)

    assert reply["throughput_ratio"]["value"] == pytest.approx(0.8)
    assert answer("verdict", measured, f"{tmp_path / 'today'}:baseline")["verdict"] == "accept"


def test_pilots_of_different_jobs_are_not_comparable_unless_allowed(measured, tmp_path):
    shakedown("pilot", write_recipe(tmp_path, {**COMMAND, "1024": "64"}), "--out", tmp_path / "run")

    reply = answer("verdict", measured, tmp_path / "run", expect=3)

    assert reply["differs"] == ["job"]
    assert "--hidden-size was 1024 and is now 64" in reply["reasons"][0]["text"]
    assert answer("verdict", measured, tmp_path / "run", "--allow", "job")["verdict"] == "accept"
    assert "not a run directory" in shakedown("verdict", measured, tmp_path, expect=2).stderr
