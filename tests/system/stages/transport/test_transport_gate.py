"""The pilot's transport gate, with shell jobs that print NCCL's lines."""

from harness import answer, shakedown
from recipes import JOB, write_recipe

# Rank 0 steps only once rank 1 has spoken.
NCCL = """
say() { [ "$NCCL_DEBUG" = INFO ] && echo "box:$$:1 [0] NCCL INFO $*"; }
say "NET/OFI Selected provider is efa"
say "Using network ${NCCL_NET:-Libfabric}"
"""
MEET = """
[ "$RANK" = 0 ] || touch "$SHAKEDOWN_PLACEMENT-$SHAKEDOWN_REPETITION.met"
until [ -e "$SHAKEDOWN_PLACEMENT-$SHAKEDOWN_REPETITION.met" ]; do sleep 0.01; done
"""
DECLARED = {'["a1", "b1"]': '["a1", "b1"]\nenv = { NCCL_NET = "Socket" }'}


def pilot(folder, job, expect, changes=None, transport=""):
    (folder / "job.sh").write_text(job)
    recipe = write_recipe(folder, changes, "[transport]\n" + transport)
    reply = answer("pilot", recipe, "--out", folder / "run", expect=expect)
    return reply, shakedown("report", folder / "run", "--format", "markdown", expect=None).stdout


def gate_of(reply):
    [text] = [reason["text"] for reason in reply["reasons"] if reason["code"] == "gate"]
    return text


def test_a_host_on_sockets_stops_the_first_run_and_is_named(tmp_path):
    job = '[ "$RANK" = 1 ] && NCCL_NET=Socket' + NCCL + "sleep 600"
    reply, report = pilot(tmp_path, job, 3)
    assert "a2 uses socket instead of efa" in gate_of(reply)
    assert "baseline run 1: fail" in report


def test_declared_tcp_is_a_price_and_the_control_splits_it(tmp_path):
    (tmp_path / "socket-control.ms").write_text("125\n")
    (tmp_path / "candidate.ms").write_text("250\n")
    reply, report = pilot(tmp_path, NCCL + MEET + JOB, 1, DECLARED,
                          'expect = "efa"\nsocket_control = true')
    assert len(reply["baseline"]["runs"]) == len(reply["candidate"]["runs"]) == 3
    assert "price of the placement" in report
    assert "kept 80.0% of their throughput" in report and "kept 50.0% of that" in report


def test_a_job_without_nccl_is_unknown_and_no_fault(tmp_path):
    _, report = pilot(tmp_path, JOB, 0, transport='expect = "efa"')
    assert "candidate run 1: unknown" in report


def test_a_try_that_cannot_connect_prints_the_settings_before_any_run(tmp_path):
    (tmp_path / "try.sh").write_text(NCCL + "exit 1")
    reply, _ = pilot(tmp_path, JOB, 3, transport='try_command = "sh try.sh"')
    assert "candidate cannot connect across its zones" in gate_of(reply)
    assert 'NCCL_NET = "Socket"' in reply["next_step"]
    assert not (tmp_path / "started").exists()


def test_a_collective_error_of_a_rank_that_prints_no_steps_is_a_failure(tmp_path):
    job = """
    out=$SHAKEDOWN_PLACEMENT-$SHAKEDOWN_REPETITION
    if [ "$RANK" = 0 ]; then echo step,step_time_s; echo 1,0.1; echo 2,0.1; exit; fi
    until grep -qs 2,0.1 run/output/$out.log; do sleep 0.01; done
    echo "Watchdog caught collective operation timeout"
    """
    reply, _ = pilot(tmp_path, job, 3, {"warmup = 2": "warmup = 0"})
    assert [f["kind"] for f in reply["baseline"]["runs"][0]["failures"]] == ["collective-error"]
