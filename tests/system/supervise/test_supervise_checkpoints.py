"""`supervise` and checkpoints: falling back, asking, durable copies, deadlines, and bad disks."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest
from fake_ec2 import FakeEc2
from harness import ROOT, SHAKEDOWN, answer, environment, shakedown, wait_until
from saver import POINTER, content, save
from slurm_lab import slurm_lab
from stores import BUCKET, FIRST_STORE, TOOL_PATH, need, unreachable_environment

SAVER = ROOT / "tests/system/support/saver.py"
# As torchrun does: it passes a signal on, and does not wait long enough for a checkpoint.
TORCHRUN = """
import signal, subprocess, sys, time
worker = subprocess.Popen(sys.argv[1:])
signal.signal(signal.SIGTERM, lambda *_: (worker.terminate(), time.sleep(0.1), worker.kill()))
sys.exit(worker.wait())
"""


class Run:
    def __init__(self, folder):
        self.folder, self.checkpoints = folder, folder / "ckpt"
        self.checkpoints.mkdir()
        (folder / "hosts").write_text("localhost\n")

    def words(self, flags="", job="", through=()):
        return ["supervise", "--hosts", self.folder / "hosts", "--launcher", "local", "--json",
                "--checkpoints", self.checkpoints, "--out", self.folder / "out",
                *shlex.split(flags), "--", *through, sys.executable, SAVER, self.checkpoints,
                *job.split()]

    def __call__(self, flags="", job="", through=(), **options):
        options.setdefault("env", {"PATH": TOOL_PATH})
        return json.loads(shakedown(*self.words(flags, job, through), **options).stdout)

    def events(self, kind):
        journal = self.folder / "out/journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def damage(self, name):
        (self.checkpoints / name / "shards/weights 0").write_bytes(content(0))


@pytest.fixture
def run(tmp_path):
    return Run(tmp_path)


def test_a_checkpoint_that_does_not_load_is_set_aside_for_the_one_before(run):
    for step in (10, 20):
        save(run.checkpoints, step, "megatron")
    run.damage("iter_0000020")
    run(job="--layout megatron --steps 15")
    assert run.events("started")[-1]["step"] == 10
    assert (run.checkpoints / POINTER).read_text() == "10"

    shakedown("checkpoints", run.checkpoints, "--put-back")
    assert (run.checkpoints / "iter_0000020/shards/weights 0").read_bytes() == content(0)
    assert (run.checkpoints / POINTER).read_text() == "20"


def test_a_job_that_loads_none_gets_all_of_them_back(run):
    for step in (10, 20):
        run.damage(save(run.checkpoints, step).name)
    assert run(expect=1)["cordoned"] == []
    assert run.events("checkpoint-set-aside")
    assert sorted(path.name for path in run.checkpoints.iterdir()) == ["step-10", "step-20"]


def test_what_was_mistyped_is_warned_of(run):
    (run.folder / "spares").write_text("127.0.0.1 slots=1\n")
    (run.folder / "hosts").write_text("localhost slots=2\n")
    words = run.words(f"--spares {run.folder}/spares --clear nobody")
    job = "echo step,step_time_s,tokens; for i in 1 2 3 4 5 6; do echo $i,0.3,9; sleep 0.3; done"
    done = shakedown(*words[:words.index("--")], "--", "sh", "-c", job)
    warnings = json.loads(done.stdout)["warnings"]
    for expected in ("--clear nobody does nothing", "can replace no host", "saved nothing in"):
        assert any(expected in warning for warning in warnings), warnings


def test_a_log_without_steps_is_warned_of_before_the_start_limit(run):
    words = run.words("--start-limit 1s --retries 0")
    done = shakedown(*words[:words.index("--")], "--", "sh", "-c", "echo hi; sleep 9", expect=1)
    assert "taken for hung" in json.loads(done.stdout)["warnings"][0]


def test_an_emptied_pointer_is_filled_before_the_job_reads_it(run):
    save(run.checkpoints, 10, "megatron")
    (run.checkpoints / POINTER).write_text("")
    assert run(job="--layout megatron --steps 12")["restarts"] == 0


def test_a_long_checkpoint_of_an_unknown_layout_is_no_hang(run):
    reply = run("--hang-limit 1s", "--layout unknown --every 20 --steps 59 --pause 1.4")
    assert reply["restarts"] == 0 and reply["checkpoints"]["newest"] is None
    assert any("--checkpoint-marker" in warning for warning in reply["warnings"])


@pytest.mark.parametrize("way", ["--request-file {}/please", "--request-signal USR1",
                                 "--request-command 'touch {}/ckpt/never'"])
def test_the_job_is_asked_at_the_interval_that_its_writes_call_for(run, way):
    reply = run(way.format(run.folder) + " --mtbf 2s", "--pause 0.2 --saves 2")
    advice = reply["checkpoints"]["advice"]
    assert advice["write_s"] >= 0.19 and advice["mtbf_source"] == "given"
    assert advice["young_interval_s"] == pytest.approx((2 * advice["stall_s"] * 2) ** 0.5)
    assert reply["checkpoints"]["written"] == 2 and reply["restarts"] == 0


def test_before_a_deadline_the_last_checkpoint_is_durable_and_a_new_folder_resumes(run, s3):
    need("rclone")
    url = f"store:{BUCKET}/deadline"
    # A wide margin, so that the test need not wait for it.
    reply = run(f"--durable {url} --deadline 2min --deadline-margin 115s --request-signal USR1 "
                "--checkpoint-interval 1h", env=s3)
    kept = reply["checkpoints"]
    assert kept["deadline"]["met"] and time.time() < kept["deadline"]["at_s"]
    assert kept["durable"]["newest"] == kept["newest"]

    shutil.rmtree(run.checkpoints)
    run(f"--durable {url}", f"--steps {kept['newest_step'] + 1}", env=s3)
    assert run.events("started")[-1]["step"] == kept["newest_step"]


def test_the_end_of_a_real_slurm_allocation_is_learned(run):
    command = shlex.join(map(str, [SHAKEDOWN, *run.words("--deadline slurm", "--steps 1")]))
    before = time.time()
    with slurm_lab(run.folder) as slurm:
        reply = json.loads(slurm.run(f"salloc -Q -N 1 --time 60 {command}").stdout)
    assert before - 1 <= reply["checkpoints"]["deadline"]["at_s"] - 3600 <= time.time()


def test_an_ultraserver_block_is_left_an_hour_before_its_end(run):
    block = {"capacityReservationId": "cr-1", "instanceType": "p6e-gb200.36xlarge",
             "reservationType": "capacity-block", "endDate": "2099-01-03T11:30:00Z"}
    with FakeEc2(run.folder) as ec2:
        ec2.actions["DescribeCapacityReservations"] = lambda _: {"capacityReservationSet": [block]}
        run("--block-end cr-1", "--steps 1", env=ec2.environment())
    assert "2099-01-03T10:30:00Z" in run.events("deadline")[0]["text"]


def test_save_and_exit_reaches_the_worker_and_not_its_launcher(run):
    (run.folder / "torchrun").write_text(TORCHRUN)
    words = run.words("--notice-signal TERM --exit-signal TERM", "--layout megatron --pause 0.6",
                      through=[sys.executable, run.folder / "torchrun"])
    with subprocess.Popen([SHAKEDOWN, *words], env=environment(), stdout=subprocess.PIPE) as alive:
        wait_until(lambda: run.events("stepping"))
        alive.send_signal(signal.SIGTERM)
        reply = json.loads(alive.communicate(timeout=60)[0])
    assert alive.returncode == 0 and reply["restarts"] == 0
    assert reply["checkpoints"]["deadline"]["met"] and (run.checkpoints / POINTER).exists()


def test_a_job_that_cannot_be_asked_is_warned_of_and_misses_its_notice(run):
    notice = run.folder / "notice"
    reply = run(f"--notice-file {notice} --notice-period 4s", "--pause 60", expect=1,
                through=["sh", "-c", f'touch {notice}; sleep 0.5; exec "$@"', "sh"])
    assert "--request-file" in run.events("deadline-at-risk")[0]["text"]
    assert reply["checkpoints"]["deadline"]["met"] is False


def test_a_folder_that_only_the_hosts_see_is_watched_through_them(run):
    (run.folder / "real").mkdir()
    run.checkpoints = run.folder / "ckpt/mounted/there"
    mount = f'mount --bind {run.folder}/real {run.folder}/ckpt && exec "$@"'
    words = run.words(job="--every 3 --steps 7")
    words[words.index("local")] = shlex.join(["unshare", "-Urm", "sh", "-c", mount, "{host}"])
    assert json.loads(shakedown(*words).stdout)["checkpoints"]["newest"] == "step-6"


@pytest.mark.parametrize("spoil, said", [
    ("true", "full"), ("mount -o remount,bind,ro .", "Read-only")])
def test_a_full_or_read_only_folder_stops_the_job_and_loses_nothing(run, spoil, said):
    first = save(run.folder, 2, size=100_000)
    script = (f"mount -t tmpfs -o size=256k none {run.checkpoints} && cd {run.checkpoints} && "
              f'cp -r {first} . && {spoil} && cd .. && "$@"; code=$?; cp -r ckpt after; exit $code')
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", SHAKEDOWN,
         *run.words(job="--every 2 --size 100000")],
        env=environment(), capture_output=True, text=True, timeout=120)
    reply = json.loads(done.stdout)
    assert done.returncode == 4 and reply["cordoned"] == []
    assert said in reply["error"]["cause"] and str(run.checkpoints) in reply["error"]["cause"]
    assert (run.folder / "after/step-2/shards/weights 0").read_bytes() == content(2, 100_000)


def test_an_unreachable_store_never_makes_the_job_start_over(run):
    need("aws")
    reply = run(f"--durable s3://{BUCKET}/x", env=unreachable_environment(), expect=4)
    assert f"s3://{BUCKET}/x" in reply["error"]["cause"] and not run.events("started")


def test_a_store_that_fails_leaves_the_job_running_and_its_checkpoint_in_place(run):
    need("rclone")
    (run.folder / "store").touch()
    save(run.checkpoints, 2)
    reply = run(f"--durable {run.folder}/store/below", "--every 4 --steps 4", expect=4)
    assert "step-4 is not durable" in reply["error"]["cause"]
    assert answer("checkpoints", run.checkpoints)["newest"] == "step-4"


def test_a_cut_off_checkpoint_is_set_aside_before_the_job_sees_it(run):
    save(run.checkpoints, 10)
    (save(run.checkpoints, 20) / "COMPLETE").unlink()
    reply = run("--max-restarts 0", "--steps 11",
                ["sh", "-c", f'test ! -e {run.checkpoints}/step-20 && exec "$@"', "sh"])
    assert "step-20 was cut off" in reply["warnings"][0]
    assert list(run.checkpoints.glob(".shakedown-set-aside/*/step-20/shards/*"))


def test_a_store_is_restored_only_to_its_own_job_or_when_claimed(run):
    need("rclone")
    durable = f"--durable {run.folder}/store"

    def start_anew(flags, job, **options):
        shutil.rmtree(run.checkpoints)
        shutil.rmtree(run.folder / "out")
        run.checkpoints.mkdir()
        return run(flags, job, **options), [event.get("step") for event in run.events("started")]

    run(durable, "--every 2 --steps 3")
    assert start_anew(durable, "--every 2 --steps 3")[1] == [2]
    reply, starts = start_anew(durable, "--every 5 --steps 4", expect=2)
    assert "--durable-claim" in str(reply["error"]) and not starts
    assert not any(run.checkpoints.iterdir())
    assert start_anew(durable + " --durable-claim", "--every 5 --steps 4")[1] == [2]


def test_a_job_resumes_from_a_store_of_the_first_release(run):
    need("rclone")
    shutil.copytree(FIRST_STORE, run.folder / "store")
    run(f"--durable {run.folder}/store", "--layout megatron --steps 21")
    assert run.events("started")[0]["step"] == 20


def test_a_store_that_stays_empty_is_an_error(run):
    need("rclone")
    reply = run(f"--durable {run.folder}/store", "--steps 2", expect=4)
    assert "nothing is durable" in reply["error"]["cause"]


def test_a_checkpoint_that_is_rotated_away_during_its_copy_becomes_durable(run):
    real, gate = need("rclone"), run.folder / "rotated"
    slow = run.folder / "bin/rclone"
    slow.parent.mkdir()
    slow.write_text(f"""#!/bin/sh
        case "$*" in *step-1@*) touch {gate}.soon; until [ -e {gate} ]; do sleep 0.1; done; esac
        exec {real} "$@"
    """)
    slow.chmod(0o755)
    job = f"""cd {run.checkpoints}
        save() {{ mkdir step-$1; echo $1 > step-$1/w; touch step-$1/DONE; }}
        save 1; until [ -e {gate}.soon ]; do sleep 0.1; done
        save 2; until grep -q step-2 ../out/journal.jsonl; do sleep 0.1; done
        save 3; rm -r step-1 step-2; touch {gate}"""
    words = run.words(f"--durable {run.folder}/store")
    done = shakedown(*words[:words.index("--")], "--", "sh", "-c", job,
                     env={"PATH": f"{slow.parent}:{TOOL_PATH}"})
    stored = sorted(path.name[:6] for path in (run.folder / "store/manifests").iterdir())
    assert stored == ["step-1", "step-3"] and "faster than they are copied" in done.stdout
    assert not list(run.folder.rglob(".shakedown-copying*"))


def test_a_job_that_is_taken_over_still_gets_its_durable_copies(run):
    need("rclone")
    words = run.words(f"--durable {run.folder}/store", "--saves 1")
    options = {"env": environment({"PATH": TOOL_PATH}), "stdout": subprocess.PIPE}
    with subprocess.Popen([SHAKEDOWN, *words], **options) as first:
        wait_until(lambda: run.events("stepping"))
        first.kill()
    with subprocess.Popen([SHAKEDOWN, *words], **options) as second:
        wait_until(lambda: run.events("adopted"))
        save(run.checkpoints, 1)
        wait_until(lambda: run.events("checkpoint-durable"))
        (run.checkpoints / "never").touch()
        kept = json.loads(second.communicate(timeout=60)[0])["checkpoints"]
    assert second.returncode == 0 and len(run.events("started")) == 1
    assert kept["durable"]["newest"] == kept["newest"] != "step-1"


def test_shards_on_the_hosts_own_disks_are_durable_together_and_return_to_their_ranks(run):
    need("rclone")
    disks = run.folder / "disks"
    mount = f'mkdir -p {disks}/$0 && mount --bind {disks}/$0 {run.checkpoints} && exec "$@"'
    # Only the first rank writes its part of step 2. Parts differ neither in size nor in time.
    job = f"""cd {run.checkpoints}; cat step-*/shard > {run.folder}/loaded-$RANK
        [ -e step-1 ] && exit
        for i in $(seq $((2 - RANK))); do
          mkdir step-$i; echo $i of $RANK > step-$i/shard; touch step-$i/DONE
          touch -d @{int(time.time())} step-$i/*
        done"""

    def supervise(*hosts):
        (run.folder / "hosts").write_text("".join(f"{name} address=127.0.0.1\n" for name in hosts))
        words = run.words(f"--durable {run.folder}/store")
        words[words.index("local")] = shlex.join(["unshare", "-Urm", "sh", "-c", mount, "{host}"])
        done = shakedown(*words[:words.index("--")], "--", "sh", "-c", job, env={"PATH": TOOL_PATH})
        shutil.rmtree(run.folder / "out")
        return json.loads(done.stdout)["checkpoints"]

    assert supervise("a", "b")["durable"]["newest"] == "step-1"
    # A new host takes the first rank, and the first host moves to the second.
    supervise("c", "a")
    for rank in (0, 1):
        assert (run.folder / f"loaded-{rank}").read_text() == f"1 of {rank}\n"


@pytest.mark.parametrize("flags, said", [
    ("--deadline 2020-01-01T00:00Z", "is past"),
    ("--request-signal TERM --exit-signal 15", "save and exit"),
    ("--checkpoint-interval 5min", "--request-file"), ("--durable gs://bucket", "rclone")])
def test_options_that_cannot_work_are_refused(run, flags, said):
    assert said in shakedown(*run.words(flags), expect=2).stdout
