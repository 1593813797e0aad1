"""The shipped recipes, from the lab to the verdict."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, answer, shakedown
from interruption import interrupt


def pilot_in_lab(link, example, out, **options):
    recipe = ROOT / "examples" / example / "pilot.toml"
    done = shakedown("lab", *link, "--", "shakedown", "pilot", recipe, "--out", out, "--json",
                     timeout=600, **options)
    return json.loads(done.stdout)


def path_without_mpi(folder):
    folder.mkdir()
    for tool in ("bash", "sh", "ip", "tc", "mount"):
        (folder / tool).symlink_to(shutil.which(tool, path=f"{os.defpath}:/usr/sbin"))
    return str(folder)


@pytest.mark.quiet
@pytest.mark.long
def test_step_replay_over_a_good_link_is_not_rejected(tmp_path):
    # At a higher rate the processor would be the limit, and the hosts would differ by chance.
    reply = pilot_in_lab(["--delay", "0us", "--rate", "2Gbit"], "lab", tmp_path / "run",
                         expect=None)
    # A busy machine may leave it open, but for no other reason than its noise.
    assert reply["verdict"] in ("accept", "inconclusive")
    assert {reason["code"] for reason in reply["reasons"]} <= {"too-noisy", "p95", "throughput"}
    assert len(reply["candidate"]["runs"]) in (3, 6)


@pytest.mark.quiet
@pytest.mark.long
def test_the_demo_resumes_after_ctrl_c_rejects_its_slow_link_and_exits_with_0(tmp_path):
    interrupt(tmp_path, "collectives:", "demo", "--out", tmp_path / "run")

    reply = answer("demo", "--out", tmp_path / "run", "--resume", timeout=600)
    assert reply["drill"]["total_s"] > 0
    assert reply["verdict"] == "reject"
    assert reply["throughput_ratio"]["value"] < 0.95
    assert "<svg" in Path(reply["report"]).read_text()
    cluster = answer("verdict", tmp_path / "run" / "accept", expect=1)
    assert [host["name"] for host in cluster["hosts"] if host["state"] == "fail"] == ["a3"]
    assert "rank 2 on a3" in reply["scenes"][1]["output"]


@pytest.mark.quiet
@pytest.mark.long
def test_pytorch_is_rejected_over_a_slow_link_without_mpi(tmp_path):
    reply = pilot_in_lab(["--rate", "100Mbit"], "pytorch", tmp_path / "run", expect=1,
                         env={"PATH": path_without_mpi(tmp_path / "bin")})
    assert "throughput" in [reason["code"] for reason in reply["reasons"]]
    assert reply["work_unit"] == "samples"
    assert [run["failures"] for run in reply["candidate"]["runs"]] == [[]] * 3
    assert "mpirun" in Path(reply["report"]).read_text()
