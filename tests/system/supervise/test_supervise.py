"""A supervised job in the lab outlives faults, and the right hosts get the blame."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, SHAKEDOWN
from supervised import JOB, Run, finished_checkpoints, in_lab, on_host, until

TRAIN = [sys.executable, str(ROOT / "examples/pytorch/train.py")]
QUICK = ["--silence-limit", "4s", "--backoff", "0s"]


def failing(condition, then="exit 3"):
    """The job, unless the shell's condition holds."""
    return ["sh", "-c", f'if {condition}; then {then}; fi; exec "$@"', "sh", *JOB, "--steps", "12"]


def causes(answer):
    return [recovery["cause"] for recovery in answer["recoveries"]]


def weights_in(log):
    return re.findall(r"weights sha256 (\w+)", Path(log).read_text())


@pytest.mark.long
@in_lab(lab=["--zones", "1", "--hosts-per-zone", "5"])
def test_pytorch_ends_with_the_same_weights_after_six_faults():
    # A pause in each save holds the job back, and gives a kill the time to land there.
    slowed = ("import os, runpy, sys, time; fsync = os.fsync; sys.argv.pop(0); "
              "os.fsync = lambda file: time.sleep(0 if os.path.exists('hurry') else 0.7); "
              "sys.path[0] = os.path.dirname(sys.argv[0]); "
              "runpy.run_path(sys.argv[0], run_name='__main__')")
    train = [sys.executable, "-c", slowed, TRAIN[1], "--steps", "200", "--width", "32"]
    run = Run("a1 a2", "a3 a4 a5", [*train, "--checkpoints", "checkpoints", "--checkpoint-every",
                                    "3"], *QUICK, "--hang-limit", "4s", "--strikes", "9")
    faults = [("kill rank", 1), ("kill in checkpoint", 0), ("kill supervisor", 0),
              ("freeze rank", 1), ("kill host", 0), ("cut host", 1)]
    start = 1
    for fault, position in faults:
        run.await_progress(start)
        run.inflict(fault, run.hosts()[position])
        start += fault != "kill supervisor"
    run.await_progress(start)
    Path("hurry").touch()
    answer = run.answer()
    assert causes(answer) == ["crash", "crash", "hang", "host-lost", "host-lost"]
    assert answer["cordoned"] == ["a2", "a1", "a3"]

    Path("calm").mkdir()
    os.chdir("calm")
    assert Run("a4 a5", "", train).answer()["restarts"] == 0
    undisturbed = weights_in("out/output/start-1.log")
    assert undisturbed and weights_in("../out/output/start-6.log") == undisturbed


# A tracer that asks to see its tracee's exit holds it there, as a stalled file system would.
HOLD_AT_EXIT = """
import ctypes, os, socket, time
seize, trace_exit = 0x4206, 0x40
pid = int(open("pid-" + socket.gethostname()).read())
assert ctypes.CDLL(None).ptrace(seize, pid, None, ctypes.c_long(trace_exit)) == 0
open("held-" + socket.gethostname(), "w").close()
while not os.path.exists("release"):
    time.sleep(0.05)
"""


@in_lab
def test_processes_that_are_stuck_on_several_hosts_at_once_cordon_none():
    run = Run("a1 a2 a3", "a4", JOB)
    run.await_progress(1)
    for host in ("a2", "a3"):
        subprocess.Popen(["shakedown", "lab", "exec", host, "--", sys.executable, "-c",
                          HOLD_AT_EXIT])
        until(Path(f"held-{host}").exists)
    run.inflict("kill rank", "a1")
    until(lambda: "storage may have stalled" in Path("messages").read_text())
    Path("release").touch()
    run.await_progress(2)
    assert run.finish()["cordoned"] == []


@pytest.mark.long
def test_a_few_seeded_faults_of_the_campaign(tmp_path):
    from supervise_campaign import LAB, endure, in_new_lab
    result = in_new_lab(tmp_path, SHAKEDOWN, LAB, endure, 3, 3)
    assert len(result.pop("faults")) == 3
    assert not any(result.values()), result


@in_lab
def test_a_killed_rank_restarts_in_place_and_all_time_is_accounted_for():
    run = Run("a1 a2 a3", "a4", JOB, "--prometheus", "job.prom",
              "--notify", 'echo "$SHAKEDOWN_EVENT $SHAKEDOWN_HOST" >> told; cat >> told.json')
    run.await_progress(1)
    subprocess.Popen(["shakedown", "lab", "exec", "a2", "--", "sh", "-c",
                      "echo $$ > bystander; exec sleep 600"], stdout=subprocess.DEVNULL,
                     stderr=subprocess.DEVNULL)
    until(Path("bystander").exists)
    run.inflict("kill rank", "a2")
    run.await_progress(2)
    answer = run.finish()
    on_host("a2", "kill $(cat bystander)")
    assert (answer["restarts"], answer["cordoned"]) == (1, [])
    assert answer["hosts"] == ["a1", "a2", "a3"]
    assert answer["recoveries"][0]["hosts"] == ["a2"]
    wall_s = answer["time"].pop("wall_s")
    assert abs(sum(answer["time"].values()) - wall_s) < 1e-3
    assert 0 < answer["goodput"] == answer["time"]["useful_s"] / wall_s < 1
    assert Path("told").read_text().split() == ["stopped", "a2", "ended"]
    assert re.search(r'^shakedown_restarts_total{run=".*"} 1$', Path("job.prom").read_text(), re.M)


@in_lab
def test_a_lost_host_gives_its_ranks_to_a_fit_spare_of_its_zone():
    run = Run("a1 a2", "b1 a3 a4", JOB, "--check", 'disk=[ "$SHAKEDOWN_HOST" != a3 ]',
              "--check", "mistyped=no-such-tool", "--prepare", "hostname >> prepared")
    run.await_progress(1)
    run.inflict("kill host", "a1")
    run.await_progress(2)
    assert Path("out/hosts.txt").read_text() == "a4 slots=1 zone=a\na2 slots=1 zone=a\n"
    run.inflict("kill host", "a2")
    run.await_progress(3)
    answer = run.finish()
    assert (answer["cordoned"], answer["hosts"]) == (["a1", "a2"], ["a4", "b1"])
    assert Path("prepared").read_text().split() == ["a4", "b1"]
    assert any("mistyped was not made on a4" in warning for warning in answer["warnings"])
    assert any("b1" in warning and "zone b" in warning for warning in answer["warnings"])


@in_lab
def test_without_a_spare_the_job_stops_waits_or_shrinks():
    run = Run("a1 a2 a3", "", JOB)
    run.await_progress(1)
    run.inflict("kill host", "a2")
    assert run.answer(expect=4)["outcome"] == "no-spare"

    run = Run("a1 a2 a3", "", JOB, "--no-spare", "wait,shrink", "--wait-limit", "1h")
    until(lambda: run.events("waiting"))
    Path("spares").write_text("a4 zone=a\n")
    run.await_progress(2)
    run.process.terminate()
    assert run.answer(expect=3)["hosts"] == ["a1", "a4", "a3"]

    run = Run("a1 a2 a3", "a4", JOB, "--no-spare", "shrink", "--sizes", "1,3")
    run.await_progress(3)
    run.inflict("kill host", "a1")
    run.await_progress(4)
    answer = run.finish()
    assert (answer["hosts"], answer["spares"], answer["cordoned"]) == (["a4"], ["a3"], ["a2", "a1"])


@in_lab
def test_a_job_that_fails_everywhere_stops_and_uses_no_spare():
    run = Run("a1 a2 a3", "a4", failing("true", "echo no such dataset >&2; exit 3"), *QUICK)
    answer = run.answer(expect=1)
    assert (answer["restarts"], answer["cordoned"], answer["spares"]) == (3, [], ["a4"])
    assert "no such dataset" in answer["error"]["cause"]
    assert not run.events("replaced")


@in_lab
def test_a_bug_in_one_rank_follows_the_job_and_the_spare_is_given_back():
    bug = failing('[ "$RANK" = 1 ]', "kill -SEGV $$")
    answer = Run("a1 a2 a3", "a4", bug, *QUICK).answer(expect=1)
    assert (answer["cordoned"], answer["benched"], len(answer["spares"])) == ([], [], 1)
    assert answer["recoveries"][-1]["blame"] == "job"


@pytest.mark.quiet
@in_lab
def test_a_host_on_which_the_job_keeps_failing_is_cordoned_though_its_victim_fell_first():
    script = ('case $(hostname) in a2) touch broke; sleep 0.1; exit 3;; a1) sleep 0.05; '
              'if [ "$SHAKEDOWN_RESTARTS" -lt 2 ]; then until [ -e broke ]; do sleep 0.01; done; '
              'rm broke; echo Connection reset by peer; exit 1; fi;; esac; exec "$@"')
    job = ["sh", "-c", script, "sh", *JOB, "--steps", "6"]
    answer = Run("a1 a2 a3", "a4", job, *QUICK).answer()
    assert (answer["restarts"], answer["cordoned"]) == (2, ["a2"])


@in_lab
def test_an_xid_condemns_its_host_at_the_first_crash():
    Path("bin").mkdir()
    Path("bin/dmesg").write_text(
        '#!/bin/sh\n[ "$(hostname)" = a3 ] || exit 0\n'
        "echo '[ 9.1] NVRM: Xid (PCI:0000:4a:00): 79, pid=1, GPU has fallen off the bus.'\n")
    Path("bin/dmesg").chmod(0o755)
    os.environ["PATH"] = f"{Path('bin').resolve()}:{os.environ['PATH']}"
    run = Run("a1 a2 a3", "a4", failing('[ "$RANK$SHAKEDOWN_RESTARTS" = 00 ]', "kill -9 $$"))
    assert run.answer()["cordoned"] == ["a3"]
    assert "Xid 79" in run.events("cordoned")[0]["text"]


@in_lab
def test_a_slow_start_and_a_long_checkpoint_are_no_hang_but_a_silent_rank_is():
    slow = [*JOB, "--steps", "9", "--start-time", "2.5", "--write-time", "3"]
    calm = Run("a1 a2", "", slow, "--hang-limit", "2s").answer()
    assert calm["restarts"] == 0 and calm["time"]["checkpoint_s"] > 0

    subprocess.run(["rm", "-r", "out", "pulse"], check=True)
    run = Run("a1 a2", "a3", JOB, "--hang-limit", "2s")
    run.await_progress(1)
    Path("hang-a2").touch()
    run.await_progress(2)
    answer = run.finish()
    assert (causes(answer), answer["cordoned"]) == (["hang"], [])


@pytest.mark.quiet
@in_lab(lab=["--zones", "1", "--hosts-per-zone", "5", "--host-rate", "400Mbit",
             "--slow-host", "a2:20Mbit"])
def test_group_tests_find_the_host_behind_a_lasting_slowdown():
    run = Run("a1 a2 a3 a4", "a5", JOB, "--slow-for", "0.3s", "--slow-ratio", "2")
    until(lambda: len(finished_checkpoints()) > 3)
    Path("slow-all").touch()
    run.await_progress(2)
    answer = run.finish()
    assert (causes(answer), answer["cordoned"]) == (["slowdown"], ["a2"])


@in_lab
def test_a_frozen_host_that_thaws_does_not_run_on():
    run = Run("a1 a2", "a3", JOB, *QUICK)
    run.await_progress(1)
    run.inflict("freeze host", "a2")
    run.await_progress(2)
    frozen = [int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
              if ") T " in read_if_there(stat)]
    # Only what guards the job is woken: it must end the rank by itself.
    for pid in frozen:
        if "\0keep\0" in read_if_there(f"/proc/{pid}/cmdline"):
            os.kill(pid, signal.SIGCONT)
    until(lambda: not any("job.py" in read_if_there(f"/proc/{pid}/cmdline") for pid in frozen))
    assert frozen and run.finish()["cordoned"] == ["a2"]


def read_if_there(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


@in_lab
def test_ranks_that_another_launcher_started_are_watched_and_ended():
    # Like mpirun over ssh, but it never notices a failure itself.
    launcher = ('r=0; for host in a1 a2; do shakedown lab exec $host -- env RANK=$r PMI_RANK=$r '
                'sh -c \'echo $$ > pid-$(hostname); exec "$@"\' sh "$@" & r=1; done; wait; '
                '[ -e finish ] || sleep 600')
    run = Run("a1 a2", "", ["sh", "-c", launcher, "sh", *JOB], "--per", "job")
    run.await_progress(1)
    time.sleep(0.5)
    # Its stopped parent cannot collect the status, which older kernels would then not keep.
    on_host("a2", "pid=$(cat pid-a2); parent=$(cut -d' ' -f4 /proc/$pid/stat); "
                  "kill -STOP $parent; kill -KILL $pid")
    run.await_progress(2)
    recovery, = run.finish()["recoveries"]
    assert (recovery["cause"], recovery["hosts"]) == ("crash", ["a2"])


@in_lab
def test_a_host_on_the_wrong_network_is_replaced():
    say = ('net=IB; [ $(hostname) = a2 ] && net=Socket; '
           'echo "$(hostname):7:7 [0] NCCL INFO Using network $net"; exec "$@"')
    run = Run("a1 a2 a3", "a4", ["sh", "-c", say, "sh", *JOB])
    run.await_progress(2)
    answer = run.finish()
    assert (causes(answer), answer["cordoned"]) == (["transport"], ["a2"])
