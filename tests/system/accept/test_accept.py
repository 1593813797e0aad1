"""`shakedown accept` as a whole. The faults that its stages find are tested beside those stages."""

import json
import shlex
from pathlib import Path

import pytest
from harness import answer, shakedown
from schemas import check_answer

ACCEPT = "shakedown accept --accelerators 0 --level quick --json"
JOB = """#!/bin/sh
[ "$RANK" = 0 ] && echo step,step_time_s,tokens
for step in $(seq 400); do sleep 0.02; [ "$RANK" = 0 ] && echo "$step,0.02,1000"; done
true
"""


def in_lab(folder, script, hosts=3, lab=""):
    """Run the lines in one lab. Each answer that they save as NAME.json is returned by its name."""
    done = shakedown("lab", "--zones", 1, "--hosts-per-zone", hosts, *shlex.split(lab), "--",
                     "bash", "-c", script, cwd=folder, expect=None, timeout=600)
    answers = {}
    for file in folder.glob("*.json"):
        assert file.read_text(), done.stderr
        check_answer(file.read_text())
        answers[file.stem] = json.loads(file.read_text())
    return answers


def states(reply):
    return {host["name"]: host["state"] for host in reply["hosts"]}


@pytest.mark.alone
def test_a_sound_cluster_is_accepted_with_its_job_and_its_folder_reads_again(tmp_path):
    (tmp_path / "job.sh").write_text(JOB)
    command = f"{ACCEPT} --network 100Mbit --out run --measure 25 --runs 1 --command"
    answers = in_lab(tmp_path, f"""
        {command} 'sh mistyped.sh' > slip.json
        {command} 'HF_TOKEN=hunter2hunter2 sh job.sh' --resume > mended.json""",
                     lab="--host-rate 100Mbit")

    assert answers["slip"]["verdict"] == "inconclusive"
    reply = answers["mended"]
    assert reply["verdict"] == "accept", reply["findings"]
    assert set(states(reply).values()) <= {"pass", "warn"}
    assert reply["job"]["throughput_per_s"] > 0
    assert any("judged by their peers" in gap for gap in reply["unchecked"])
    assert Path(reply["good_hosts"]).read_text().split()[::3] == ["a1", "a2", "a3"]
    assert "nothing to claim" in Path(reply["claim"]).read_text()
    records = (tmp_path / "run" / "records.jsonl").read_text()
    assert records.count('"stage":"burn","figures"') == 1
    assert not [file for file in (tmp_path / "run").rglob("*")
                if file.is_file() and b"hunter2" in file.read_bytes()]
    assert answer("verdict", tmp_path / "run")["hosts"] == reply["hosts"]
    assert shakedown("report", tmp_path / "run").stdout.strip() == Path(
        reply["report"]).read_text().strip()


@pytest.mark.alone
def test_a_bad_host_is_claimed_and_only_its_replacement_and_peers_are_measured_again(tmp_path):
    (tmp_path / "first.txt").write_text("a5\na2\na3\na4\na1\n")
    (tmp_path / "second.txt").write_text("a5\na6\na3\na4\na1\n")
    answers = in_lab(tmp_path, f"""
        {ACCEPT} --hosts first.txt --out first > first.json
        {ACCEPT} --hosts second.txt --after first --out second > second.json""",
                     hosts=6, lab="--host-rate 100Mbit --slow-host a2:30Mbit")

    first, second = answers["first"], answers["second"]
    assert first["verdict"] == "reject"
    assert [name for name, state in states(first).items() if state == "fail"] == ["a2"]
    assert Path(first["good_hosts"]).read_text().split()[::2] == ["a5", "a3", "a4", "a1"]
    assert "Fault 1: a2" in Path(first["claim"]).read_text()
    assert Path(first["report"]).read_text().count('class="tile bad"') == 1
    assert second["verdict"] == "accept", second["findings"]
    assert "hosts that passed before (a1)" in "\n".join(second["unchecked"])


def test_hosts_without_gpus_are_not_accepted_unless_they_should_have_none(tmp_path):
    answers = in_lab(tmp_path, """
        shakedown accept --json --out unsaid > unsaid.json
        shakedown accept --json --instance-type p5 --out p5 > p5.json""", hosts=2)

    assert answers["unsaid"]["verdict"] == "inconclusive"
    assert set(states(answers["unsaid"]).values()) == {"unchecked"}
    assert answers["p5"]["verdict"] == "reject"
    assert "no accelerator" in Path(answers["p5"]["claim"]).read_text()


def test_a_dry_run_gives_the_time_and_the_price_and_reaches_no_host(tmp_path):
    (tmp_path / "hosts.txt").write_text("gpu[01-32] zone=a\ngpu[33-64] zone=b\n")

    def plan(*flags):
        return answer("accept", "--hosts", "hosts.txt", "--launcher", "false {host}", "--dry-run",
                      "--instance-type", "p5", *flags, cwd=tmp_path)

    quick, standard, soak = (plan("--level", level) for level in ("quick", "standard", "soak"))
    assert 0 < quick["expected_s"] <= 300 and quick["expected_s"] < standard["expected_s"] <= 1800
    assert soak["expected_s"] >= 4 * 3600
    assert quick["probes_usd"] > 0 == plan("--tariff", "azure")["probes_usd"]


@pytest.mark.parametrize("flags, said", [
    ("--duration 1h", "--level soak"), ("--runs 2", "--command"), ("--network 400", "unit"),
    ("--after .", "no acceptance"), ("--command 'x {rnak}'", "{rank}")])
def test_a_slip_in_the_flags_is_refused_before_anything_starts(tmp_path, flags, said):
    (tmp_path / "hosts.txt").write_text("gpu1\n")

    done = shakedown("accept", "--hosts", "hosts.txt", "--launcher", "false {host}", "--out", "run",
                     *shlex.split(flags), cwd=tmp_path, expect=2)

    assert said in done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.quiet
def test_a_mistyped_name_is_no_claim_and_a_repair_keeps_the_promise(tmp_path):
    (tmp_path / "typo").write_text("a1\naa2\n")
    answers = in_lab(tmp_path, f"""
        {ACCEPT} --hosts typo --network 400Mbit --out first > typo.json
        shakedown accept --level quick --after first --dry-run --json > after.json""",
                     lab="--host-rate 100Mbit")

    assert answers["typo"]["verdict"] == "inconclusive"
    assert "nothing to claim" in Path(answers["typo"]["claim"]).read_text()
    assert answers["after"]["terms"]["promised_bits_per_s"] == 400e6
