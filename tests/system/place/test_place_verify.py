"""`shakedown place verify`."""

import json

import pytest
from harness import answer, shakedown
from nccl_logs import nccl_lines

TWO_EACH = ["node7", "node7", "node66", "node66"]


def verify(folder, log, order="node7 slots=2\nnode66 slots=2\n", expect=0):
    (folder / "order").write_text(order)
    (folder / "log").write_text(log)
    return answer("place", "verify", folder / "order", folder / "log", expect=expect)


@pytest.mark.parametrize("order", [
    "node7\nnode66\n", "\n".join(TWO_EACH),
    json.dumps([{"rank": rank, "host": host} for rank, host in enumerate(TWO_EACH)]),
    json.dumps({"order": ["node7", "node66"], "plan": {"gpus_per_host": 2}}),
    "Host;Rank\nnode66;3\nnode66;2\nnode7;1\nnode7;0\n",
    "".join(f"rank {rank}={host} slot=0\n" for rank, host in enumerate(TWO_EACH))])
def test_every_form_of_an_order_is_read(tmp_path, order):
    assert verify(tmp_path, nccl_lines(TWO_EACH), order)["intended_ranks"] == 4


def test_only_the_worlds_ranks_count(tmp_path):
    log = nccl_lines(TWO_EACH) + nccl_lines(["node66", "node66"], first_pid=102)
    assert verify(tmp_path, log)["state"] == "verified"


def test_a_mismatch_names_its_ranks(tmp_path):
    reply = verify(tmp_path, nccl_lines(["node7", "node66", "node7", "node66"]), expect=1)
    assert reply["mismatches"] == [
        {"rank": 1, "intended_host": "node7", "actual_host": "node66"},
        {"rank": 2, "intended_host": "node66", "actual_host": "node7"}]


def test_a_smaller_job_is_a_mismatch(tmp_path):
    assert "2 ranks, not 4" in verify(tmp_path, nccl_lines(TWO_EACH[:2]), expect=1)["finding"]


def test_a_host_is_known_by_its_short_name_and_its_address(tmp_path):
    verify(tmp_path, nccl_lines(["NODE7", "ip-10-0-0-9"]), "node7.cluster\nn2 address=10.0.0.9\n")


@pytest.mark.parametrize("log, unseen", [
    ("step 1\n", [0, 1, 2, 3]), (nccl_lines(TWO_EACH).split("\n", 1)[1], [0]),
    (nccl_lines(["c0ffee", "c0ffee", "decade", "decade"]), [0, 1, 2, 3])])
def test_what_cannot_be_told_is_no_pass(tmp_path, log, unseen):
    reply = verify(tmp_path, log, expect=3)
    assert (reply["state"], reply["unseen_ranks"]) == ("unverified", unseen)


@pytest.mark.parametrize("order, told", [
    ("rank,host\n0,a\n0,b\n", "twice"), ("rank,host\n0,a\n2,b\n", "rank 1 is missing"),
    ("rank,host\nx,a\n", "not a rank"), ("{}", "rank 0 is missing")])
def test_a_broken_rank_map_is_refused(tmp_path, order, told):
    assert told in verify(tmp_path, "", order, expect=2)["error"]["cause"]


def test_a_launch_line_that_fails_says_why(tmp_path):
    (tmp_path / "order").write_text("a1\n")
    done = shakedown("place", "verify", tmp_path / "order", "--", "sh", "-c",
                     "echo no slots >&2; exit 9", expect=4)
    assert "no slots" in done.stderr


def test_the_probe_catches_mpirun_moving_its_own_host_first(tmp_path):
    (tmp_path / "order").write_text("b1\na1\n")
    (tmp_path / "rsh").write_text('#!/bin/sh\nh=$1; shift; shakedown lab exec $h -- sh -c "$*"')
    (tmp_path / "rsh").chmod(0o755)
    line = ("shakedown lab exec a1 -- shakedown place verify order -- mpirun --allow-run-as-root "
            f"--mca plm_rsh_agent {tmp_path}/rsh --hostfile order --bind-to none -np 2")
    done = shakedown("lab", "--hosts-per-zone", 1, "--", "sh", "-c",
                     f"{line} --map-by seq && {line} --map-by node", cwd=tmp_path, expect=1,
                     env={"RANK": "0"})
    assert done.stdout.startswith("Verified") and "rank 0 on a1 (meant for b1)" in done.stdout
