"""The supervisor's own files: its journal, its lock, and disks that fail it."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SHAKEDOWN, STORED, answer, processes_with, shakedown, wait_until

FIRST_JOURNAL = STORED / "journal-format-1"
FILL = "head -c 1M /dev/zero > disk/filler"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hosts").write_text("h1\nh2\n")


def line(script, *options, out="out"):
    return ["supervise", "--launcher", "local", "--hosts", "hosts", "--out", out, "--json",
            "--backoff", "0s", *options, "--", "sh", "-c", script]


def supervise(*arguments, expect=0, **options):
    return json.loads(shakedown(*line(*arguments, **options), expect=expect).stdout)


def with_disk(script):
    """Runs a script in a lab, where `disk` is a small file system. Its hosts do not see that."""
    return shakedown("lab", "--zones", "1", "--hosts-per-zone", "1", "--", "sh", "-ec",
                     f"mkdir disk; mount -t tmpfs -o size=256k none disk; {script}")


def test_a_finished_job_is_not_run_again_nor_taken_for_another():
    assert supervise("echo $RANK >> ran")["outcome"] == "finished"
    assert supervise("echo $RANK >> ran")["restarts"] == 0
    assert sorted(Path("ran").read_text().split()) == ["0", "1"]
    assert "new --out" in supervise("true", expect=2)["error"]["next_step"]


def test_the_journal_holds_no_command_and_half_a_line_does_no_harm():
    script = "test -e mended # password=hunter2"
    assert supervise(script, "--retries", "0", expect=1)["outcome"] == "gave-up"
    assert "hunter2" not in Path("out/journal.jsonl").read_text()
    with open("out/journal.jsonl", "a") as journal:
        journal.write('{"event":"star')
    Path("mended").touch()
    assert supervise(script)["restarts"] == 1
    assert supervise(script)["outcome"] == "finished"


@pytest.mark.parametrize("first, said", [('{"event":"began","format":2,"version":"9.0"}', "9.0"),
                                         ("garbage", "no event")])
def test_a_journal_that_cannot_be_read_is_left_as_it_is(first, said):
    Path("out").mkdir()
    Path("out/journal.jsonl").write_text(first + "\n")
    error = supervise("touch ran", expect=2)["error"]
    assert said in error["cause"] and error["line"] == 1
    assert Path("out/journal.jsonl").read_text() == first + "\n" and not Path("ran").exists()


def test_a_journal_of_format_1_is_carried_on():
    shutil.copytree(FIRST_JOURNAL, "out")
    Path("hosts").write_text("a1 zone=a\na2 zone=a\n")
    Path("spares").write_text("a3 zone=a\na4 zone=a\n")
    reply = supervise("true", "--spares", "spares")
    assert (reply["cordoned"], reply["hosts"]) == (["a2", "a1"], ["a4", "a3"])
    assert [recovery["cause"] for recovery in reply["recoveries"]] == [
        "crash", "host-lost", "hang", "supervisor-lost"]
    assert reply["restarts"] == 4 and reply["time"]["useful_s"] > 1


def test_a_detached_supervisor_outlives_a_hang_up_and_admits_no_second(tmp_path):
    script = f"touch up-$RANK; sleep 600 # {tmp_path}"
    pid = supervise(script, "--detach")["pid"]
    try:
        wait_until(Path("up-1").exists)
        os.kill(pid, signal.SIGHUP)
        assert f"process {pid}" in supervise(script, expect=4)["error"]["cause"]
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not processes_with(f"# {tmp_path}"))
    assert json.loads(Path("out/status.json").read_text())["outcome"] == "interrupted"


def test_hosts_that_cannot_be_reached_are_not_cordoned():
    reply = json.loads(shakedown("supervise", "--launcher", "false {host}", "--hosts", "hosts",
                                 "--out", "out", "--json", "--", "true", expect=4).stdout)
    assert "cannot be reached" in reply["error"]["cause"] and reply["cordoned"] == []


@pytest.mark.parametrize("spoil, said", [
    ("mount -o remount,bind,ro disk", "Read-only"),
    (f"{FILL} || true", "No space left")])
def test_no_job_starts_where_no_journal_can_be_kept(spoil, said):
    done = with_disk(f"{spoil}; shakedown supervise --out disk/out -- touch ran || echo $?")
    assert done.stdout.split()[-1] == "4" and not Path("ran").exists()
    assert said in done.stderr and "disk/out" in done.stderr


def test_a_disk_that_fills_stops_no_job_and_loses_no_output():
    job = f"[ -e disk/filler ] || {{ {FILL}; seq 3000; exit 1; }}; echo second start"
    done = with_disk(f"shakedown supervise --launcher local --out disk/out --json -- "
                     f"sh -c '{job}'; cp -r disk/out out")
    reply = json.loads(done.stdout)
    assert (reply["outcome"], reply["restarts"]) == ("finished", 1)
    assert any("No space left" in warning for warning in reply["warnings"])
    kept = done.stderr + Path("out/output/start-1.log").read_text()
    assert "] 3000\n" in kept and "second start" in kept
    assert '"ended"' in Path("out/journal.jsonl").read_text()


def test_a_recipe_gives_the_job_and_the_options():
    Path("recipe.toml").write_text(
        '[cluster]\nlauncher = "local"\nhosts = "hosts"\n[candidate]\nhosts = ["h2"]\n'
        'env = { WORD = "hello" }\n[job]\ncommand = "echo $WORD {host} >> ran; false"\n'
        'measure = 1\n[supervise]\nretries = 1\nno_spare = ["shrink", "wait"]\n')
    reply = answer("supervise", "--recipe", "recipe.toml", "--out", "out", expect=1)
    assert (reply["hosts"], reply["spares"]) == (["h2"], ["h1"])
    assert Path("ran").read_text() == "hello h2\n" * 2


@pytest.mark.parametrize("options, said", [
    (["--no-spare", "pray"], "other-zone"), (["--hang-limit", "30"], "unit"),
    (["--spares", "hosts"], "h1"), (["--silence-limit", "1s"], "at least 3")])
def test_bad_options_are_refused_before_anything_is_written(options, said):
    assert said in shakedown(*line("true", *options), expect=2).stderr
    assert not Path("out").exists()


def test_a_restart_waits_for_a_journal_that_cannot_be_written_for_a_while():
    # The limit on file sizes fails writes even where room was set aside.
    job = "[ $SHAKEDOWN_RESTARTS = 1 ] || { touch up; until [ -e go ]; do sleep 0.1; done; false; }"
    with subprocess.Popen([SHAKEDOWN, *line(job)], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True, restore_signals=False) as supervisor:
        wait_until(Path("up").exists)
        limits = resource.prlimit(supervisor.pid, resource.RLIMIT_FSIZE, (1, -1))
        Path("go").touch()
        assert any("Waiting for that" in said for said in supervisor.stderr)
        resource.prlimit(supervisor.pid, resource.RLIMIT_FSIZE, limits)
        reply = json.loads(supervisor.communicate(timeout=60)[0])
    assert (reply["outcome"], reply["restarts"], reply["cordoned"]) == ("finished", 1, [])
    assert supervise(job)["restarts"] == 1
