"""`checkpoints`: what counts as finished, and copies to and from a real S3 server."""

import json
import os
import shutil
import subprocess

import pytest
from harness import SHAKEDOWN, answer, environment, processes_with, shakedown, wait_until
from saver import POINTER, content, save
from stores import BUCKET, FIRST_STORE, TOOL_PATH, need, unreachable_environment

DCP_WRITER = """
import dataclasses, sys, torch
# This torch has defaults that Python 3.11 takes only if they can be hashed.
plain = dataclasses.dataclass
dataclasses.dataclass = lambda kind=None, **options: plain(
    kind, unsafe_hash="__hash__" not in vars(kind or object), **options)
import torch.distributed._shard.checkpoint as dcp
class CutShort(dcp.FileSystemWriter):
    def finish(self, metadata, results): pass
for writer in (dcp.FileSystemWriter(sys.argv[1] + "/step-1"), CutShort(sys.argv[1] + "/step-2")):
    dcp.save_state_dict({"weights": torch.ones(8)}, writer, no_dist=True)
"""


def listed(folder, *flags, key="state", **options):
    reply = answer("checkpoints", folder, *flags, **options)
    return {each["name"]: each[key] for each in reply["checkpoints"]}


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def test_the_real_dcp_writer_is_finished_only_at_its_end(tmp_path):
    subprocess.run(["/usr/bin/python3", "-c", DCP_WRITER, tmp_path], check=True)
    assert listed(tmp_path) == {"step-1": "finished", "step-2": "unfinished"}


@pytest.mark.parametrize("names", [
    ("epoch1_step900", "epoch2_step100", "epoch10_step5"),
    ("step_500", "step_9k", "step_9.5K", "step_1m")])
def test_the_order_is_that_of_the_training(tmp_path, names):
    for name in reversed(names):
        (tmp_path / name).mkdir()
        (tmp_path / name / "DONE").touch()
    assert tuple(listed(tmp_path)) == names


def test_an_unknown_layout_says_what_would_settle_it(tmp_path):
    (save(tmp_path, 5, "unknown") / "all.ok").touch()
    save(tmp_path, 6, "unknown")
    assert "--checkpoint-marker" in shakedown("checkpoints", tmp_path).stdout
    assert set(listed(tmp_path).values()) == {"unknown"}
    assert listed(tmp_path, "--checkpoint-marker", "all.ok") == {
        "snapshot5": "finished", "snapshot6": "unfinished"}


@pytest.mark.parametrize("tool, url", [("aws", f"s3://{BUCKET}/a"),
                                       ("rclone", f"store:{BUCKET}/r")])
def test_a_lost_folder_comes_back_with_its_pointer(tmp_path, s3, tool, url):
    need(tool)
    save(tmp_path / "ckpt", 7, "megatron")
    before = files_in(tmp_path / "ckpt")
    assert listed(tmp_path / "ckpt", "--durable", url, "--copy", key="durable", env=s3) == {
        "iter_0000007": True}
    shutil.rmtree(tmp_path / "ckpt")
    shakedown("checkpoints", tmp_path / "ckpt", "--durable", url, "--restore", env=s3)
    assert files_in(tmp_path / "ckpt") == before and POINTER in before


@pytest.mark.long
def test_an_interrupted_copy_or_restore_is_no_checkpoint(tmp_path, s3):
    rclone, url, folder = need("rclone"), f"store:{BUCKET}/cut", tmp_path / "ckpt"

    def stored():
        return subprocess.run([rclone, "lsf", "-R", "--files-only", url], env=environment(s3),
                              capture_output=True, text=True).stdout

    def kill_once(condition, action):
        with subprocess.Popen([SHAKEDOWN, "checkpoints", folder, "--durable", url, action,
                               "--durable-args=--bwlimit=100k"], env=environment(s3)) as process:
            wait_until(condition, 60)
            process.kill()
        wait_until(lambda: not processes_with(url))

    save(folder, 1)
    shakedown("checkpoints", folder, "--durable", url, "--copy", env=s3)
    (save(folder, 2, size=20_000_000) / "small").write_text("arrives first")
    kill_once(lambda: "step-2/small" in stored(), "--copy")
    assert "step-2/COMPLETE" not in stored()
    assert listed(tmp_path / "new", "--durable", url, "--restore", env=s3) == {"step-1": "finished"}

    shakedown("checkpoints", folder, "--durable", url, "--copy", env=s3)
    shutil.rmtree(folder)
    kill_once(lambda: any(folder.rglob("small")), "--restore")
    assert listed(folder) == {} and not any(folder.rglob("COMPLETE"))
    assert listed(folder, "--durable", url, "--restore", key="place", env=s3) == {
        "step-1": "store", "step-2": "folder"}
    assert (folder / "step-2/shards/weights 0").read_bytes() == content(2, 20_000_000)
    assert os.listdir(folder) == ["step-2"]


def test_a_damaged_copy_gives_way_to_the_one_before(tmp_path):
    need("rclone")
    flags, env = ["--durable", tmp_path / "store"], {"PATH": TOOL_PATH}
    (tmp_path / "ckpt").mkdir()
    for step in (1, 2):
        (tmp_path / f"ckpt/step-{step}.pt").write_bytes(content(step))
        (tmp_path / f"ckpt/step-{step}.done").touch()
        shakedown("checkpoints", tmp_path / "ckpt", *flags, "--copy", env=env)
    next((tmp_path / "store").glob("*/step-2.pt")).write_bytes(content(3))
    reply = answer("checkpoints", tmp_path / "new", *flags, "--restore", env=env)
    assert "step-2.pt differs" in reply["warnings"][0]
    assert files_in(tmp_path / "new") == {"step-1.pt": content(1), "step-1.done": b""}


def test_a_store_of_the_first_release_restores_whole(tmp_path):
    need("rclone")
    shakedown("checkpoints", tmp_path, "--durable", FIRST_STORE, "--restore",
              env={"PATH": TOOL_PATH})
    assert files_in(tmp_path) == {"iter_0000020/shards/weights 0": content(20, 20), POINTER: b"20"}


def test_last_ckpt_and_the_best_both_come_back_in_their_order(tmp_path):
    need("rclone")
    flags, env = ["--durable", tmp_path / "store"], {"PATH": TOOL_PATH}
    (tmp_path / "ckpt").mkdir()
    for at_s, name in enumerate(["epoch=0-step=20.ckpt", "last.ckpt"], start=1000):
        (tmp_path / "ckpt" / name).write_text(name)
        os.utime(tmp_path / "ckpt" / name, (at_s, at_s))
    shakedown("checkpoints", tmp_path / "ckpt", *flags, "--copy", env=env)
    reply = answer("checkpoints", tmp_path / "new", *flags, "--restore", env=env)
    assert reply["newest"] == "last.ckpt"
    assert files_in(tmp_path / "new") == files_in(tmp_path / "ckpt")


def test_a_manifest_cannot_reach_outside_the_folder(tmp_path):
    need("rclone")
    flags, env = ["--durable", tmp_path / "store"], {"PATH": TOOL_PATH}
    save(tmp_path / "ckpt", 1, "megatron")
    shakedown("checkpoints", tmp_path / "ckpt", *flags, "--copy", env=env)
    path = next((tmp_path / "store/manifests").iterdir())
    manifest = json.loads(path.read_text())
    manifest["checkpoint"]["pointer"] = "../outside"
    path.write_text(json.dumps(manifest))
    assert listed(tmp_path / "new", *flags, "--restore", env=env) == {}
    assert not (tmp_path / "outside").exists()


def test_an_unreachable_store_is_named_without_its_secret(tmp_path):
    need("rclone")
    save(tmp_path, 1)
    done = shakedown("checkpoints", tmp_path, "--durable-args=--low-level-retries=1", "--durable",
                     f"store,secret_access_key=hunter2:{BUCKET}", expect=4,
                     env=unreachable_environment())
    assert f"store:{BUCKET}" in done.stderr and "refused" in done.stderr
    assert "hunter2" not in done.stderr
    assert listed(tmp_path) == {"step-1": "finished"}
