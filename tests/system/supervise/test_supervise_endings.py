"""`supervise` kills only on evidence, and calls a job finished only at its end."""

import json
import subprocess
import sys
import textwrap

import pytest
from harness import SHAKEDOWN, environment, wait_until

STEPS = "echo step,step_time_s; for i in 1 2 3 4 5; do sleep 0.1; echo $i,0.1; done\n"
ONCE = '[ "$SHAKEDOWN_RESTARTS" = 0 ] || exit 0\n'
MEGATRON = """
steps() { for i in $(seq $1 $2); do sleep 0.05; echo " [$(date '+%F %T')] iteration $i/ 9 |" \\
  "elapsed time per iteration (ms): 50.0 | global batch size: 8 | lm loss: 2.0E+00 |"; done; }
"""
# It resumes from the newest in ckpt, saves every tenth step, and keeps two.
TRAINER = """
mkdir -p ckpt; from=$(ls ckpt | cut -d- -f2 | sort -n | tail -1); echo ${from:=0} >> resumed
%s
echo step,step_time_s,loss
for i in $(seq $((from + 1)) 45); do
  sleep 0.1; loss=2; %s; echo $i,0.1,$loss
  [ $((i %% 10)) = 0 ] || continue
  mkdir ckpt/step-$i; touch ckpt/step-$i/w ckpt/step-$i/COMPLETE; rm -rf ckpt/step-$((i - 20))
done
"""
SPIN = f"{sys.executable} -Sc 'import time\nend = time.time() + 24\nwhile time.time() < end: pass'"


class Job:
    def __init__(self, folder, script, *options):
        self.folder = folder
        (folder / "hosts").write_text("h1\n")
        (folder / "job").write_text(textwrap.dedent(script))
        with open(folder / "errors", "w") as errors:
            self.process = subprocess.Popen(
                [SHAKEDOWN, "supervise", "--launcher", "local", "--hosts", "hosts", "--out", "out",
                 "--json", *options, "--", "bash", "job"],
                cwd=folder, env=environment(), stdout=subprocess.PIPE, stderr=errors, text=True)

    def answer(self, expect=0):
        reply = json.loads(self.process.communicate(timeout=150)[0])
        assert self.process.returncode == expect, reply
        return reply


@pytest.fixture
def start(tmp_path):
    jobs = []

    def start_job(script, *options):
        folder = tmp_path / str(len(jobs))
        folder.mkdir()
        jobs.append(Job(folder, script, *options))
        return jobs[-1]

    yield start_job
    for job in jobs:
        job.process.terminate()
        job.process.wait()


@pytest.mark.long
def test_only_a_pause_without_life_or_past_the_users_limit_is_a_hang(start):
    def pause(work, *options):
        return start(STEPS + ONCE + work, *options)

    chatter = "for i in $(seq 24); do sleep 1; %s; done"
    alive = [pause(chatter % "echo evaluating"), pause(chatter % r"printf '\r%s' $i >&2"),
             pause(chatter % "echo $i >> model"), pause(SPIN)]
    hung = [pause("while sleep 0.2; do :; done"),
            pause("while sleep 0.2; do echo evaluating; done", "--hang-limit", "3s")]
    assert [job.answer()["restarts"] for job in alive] == [0] * len(alive)
    assert [job.answer()["recoveries"][0]["cause"] for job in hung] == ["hang"] * len(hung)


def test_an_exit_with_0_is_no_end_after_a_crash_or_a_signal(start):
    crash = f"{sys.executable} -Sc 'raise KeyError(\"labels\")'"
    raised = start(STEPS + ONCE + crash + "; true")
    silent = start(f"({STEPS} {ONCE} sleep 2; exit 3) | tee log")
    evicted = start(MEGATRON + "[ $SHAKEDOWN_RESTARTS = 0 ] || { steps 6 9; exit; }\n"
                    "steps 1 4; echo '[rank: 0] Received SIGTERM: 15'; steps 5 5")
    survived = start(f"{crash}; sleep 0.5; {STEPS}")
    monitored = start(f"(trap 'exit 143' TERM; echo $BASHPID > pid; while sleep 0.1; do :; done) "
                      f"| tee log &\n{STEPS} sleep 1; kill $(cat pid); wait")
    assert "KeyError: 'labels'" in raised.answer()["recoveries"][0]["text"]
    assert "exited with code 3" in silent.answer()["recoveries"][0]["text"]
    reply = evicted.answer()
    assert (reply["restarts"], reply["step"], reply["recoveries"][0]["hosts"]) == (1, 9, [])
    assert survived.answer()["restarts"] == monitored.answer()["restarts"] == 0


def test_an_early_stop_megatrons_exit_codes_and_unread_steps_are_reported(start):
    early = start(MEGATRON + "steps 1 5")
    rerun = start(MEGATRON + "steps 1 9;" + ONCE + "exit 16", "--retries", "0")
    invalid = start(MEGATRON + "steps 1 5; exit 17")
    prepared = start(r"""
        for i in $(seq 0 30); do sleep 0.02; printf '\r 50%%|#| %d/30 [00:00<00:00, 50.00it/s]' $i
        done; echo""" + textwrap.indent(MEGATRON + "steps 1 9", " " * 8))
    mute = start("echo working")
    reply = early.answer()
    assert reply["restarts"] == 0 and "stopped early, at step 5 of 9" in reply["warnings"][0]
    assert rerun.answer()["recoveries"][0]["blame"] == "nobody"
    reply = invalid.answer(expect=1)
    assert (reply["outcome"], reply["restarts"]) == ("invalid-result", 0)
    reply = prepared.answer()
    assert (reply["step"], reply["warnings"], reply["unchecked"]) == (9, [], [])
    reply = mute.answer()
    assert reply["goodput"] is None and "no step has been read" in reply["warnings"][0]


@pytest.mark.long
def test_neither_a_lasting_nan_nor_an_outage_costs_the_last_sound_checkpoint(start):
    def trainer(at_start, in_step):
        return start(TRAINER % (at_start, in_step), "--checkpoints", "ckpt")

    away = "{ echo 'OSError: [Errno 116] Stale file handle'; exit 1; }"
    # It waits before its next save, so that the supervisor's speed does not matter.
    spoiled = trainer("", "[ $i -gt 12 ] && loss=nan; [ $i = 29 ] && sleep 60")
    passing = trainer("", "[ $i -gt 8 -a $i -lt 12 ] && loss=nan")
    outage = trainer(f"[ $SHAKEDOWN_RESTARTS -ge 1 -a $SHAKEDOWN_RESTARTS -le 4 ] && {away}",
                     f"[ $i$SHAKEDOWN_RESTARTS = 320 ] && {away}")
    reply = spoiled.answer(expect=1)
    assert reply["outcome"] == "diverged" and "since step 13" in reply["error"]["cause"]
    assert (spoiled.folder / "ckpt/step-10/COMPLETE").exists()
    assert passing.answer()["restarts"] == 0
    assert outage.answer()["restarts"] == 5
    assert set((outage.folder / "resumed").read_text().split()) == {"0", "30"}


def test_a_filter_or_a_late_signal_hides_no_failure_and_our_own_request_is_none(start):
    filtered = start(f"({STEPS} {ONCE} sleep 2; exit 3) | grep --line-buffered , | tee log")
    worded = start(STEPS + ONCE + "echo 'Caught signal 15, exiting'")
    unsaved = start(MEGATRON + "steps 1 9; echo 'Received SIGTERM: 15'", "--checkpoints", "ckpt")
    asked = start(STEPS + "echo 'Received SIGUSR1, saving'", "--checkpoints", "ckpt",
                  "--request-signal", "USR1", "--checkpoint-interval", "1h")
    assert [job.answer()["restarts"] for job in (filtered, worded, unsaved, asked)] == [1, 1, 1, 0]


def test_a_second_supervisor_starts_no_job_on_the_same_checkpoints(start, tmp_path):
    same = ["--checkpoints", tmp_path / "ckpt"]
    first = start("touch began; until [ -e end ]; do sleep 0.1; done", *same)
    wait_until((first.folder / "began").exists)
    second = start("touch began", *same)
    assert "still saves to" in second.answer(expect=4)["error"]["cause"]
    assert not (second.folder / "began").exists()
    (first.folder / "end").touch()
    assert first.answer()["restarts"] == 0


def test_a_checkpoint_folder_that_is_away_for_a_moment_is_waited_for(start):
    job = start(TRAINER % ("", "[ $i$SHAKEDOWN_RESTARTS = 150 ] && "
                           "{ until grep -q step-10 out/journal.jsonl; do sleep 0.1; done; "
                           "mv ckpt away; exit 1; }"), "--checkpoints", "ckpt")
    wait_until(lambda: (job.folder / "away").exists()
               and "none is found" in (job.folder / "errors").read_text())
    (job.folder / "away").rename(job.folder / "ckpt")
    job.answer()
    assert (job.folder / "resumed").read_text().split() == ["0", "10"]
