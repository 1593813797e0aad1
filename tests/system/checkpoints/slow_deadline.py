"""A whole two-minute deadline, too slow for every run: `scripts/bench deadline` runs it."""

import json
import shutil

from harness import ROOT, shakedown
from stores import BUCKET, need


def test_the_pytorch_example_resumes_from_s3_after_a_two_minute_deadline(tmp_path, s3):
    need("aws")
    (tmp_path / "hosts").write_text("localhost\n")

    def supervise(out, flags, steps):
        return json.loads(shakedown(
            "supervise", "--json", "--hosts", "hosts", "--launcher", "local", "--out", out,
            "--checkpoints", "ckpt", "--durable", f"s3://{BUCKET}/slow", *flags, "--",
            "/usr/bin/python3", ROOT / "examples/pytorch/train.py", "--checkpoints", "ckpt",
            "--width", 2048, "--checkpoint-every", 10**6, "--steps", steps,
            cwd=tmp_path, env=s3, timeout=300).stdout)["checkpoints"]

    kept = supervise("first", ["--deadline", "2min", "--request-signal", "USR1"], 10**6)
    assert kept["deadline"]["met"] and kept["durable"]["newest"] == kept["newest"]
    size = (tmp_path / "ckpt" / kept["newest"] / "state.pt").stat().st_size
    print(f"\nstep {kept['newest_step']}, {size / 1e6:.0f} MB: durable "
          f"{kept['deadline']['spare_s']:.1f} s before the deadline; the longest copy took "
          f"{kept['durable']['longest_copy_s']:.1f} s")

    shutil.rmtree(tmp_path / "ckpt")
    # With another command and another --out, the store would be taken for another job's.
    resumed = supervise("second", ["--durable-claim"], kept["newest_step"] + 1)
    assert resumed["newest"] == kept["newest"]
