"""`shakedown verdict` on logs that the user already has."""

import pytest
from harness import answer, shakedown


def write_log(path, step_s, steps=60, samples=64, failed=()):
    rows = [f"{n},{step_s},{samples},{'failed' if n in failed else 'ok'}"
            for n in range(1, steps + 1)]
    path.write_text("\n".join(["step,step_time_s,samples,status", *rows]) + "\n")
    return path


def side(folder, name, step_s, **traits):
    return [f"--{name}", *(write_log(folder / f"{name}{n}.csv", step_s + n / 1000, **traits)
                           for n in (1, 2, 3))]


@pytest.mark.parametrize("step_s, verdict, exit_code", [
    (1.01, "accept", 0), (1.2, "reject", 1), (1.052, "inconclusive", 3)])
def test_the_exit_code_is_the_verdict(tmp_path, step_s, verdict, exit_code):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", step_s)
    result = answer("verdict", *logs, expect=exit_code)
    assert result["verdict"] == verdict
    assert result["throughput_ratio"]["value"] == pytest.approx(1.002 / (step_s + 0.002))
    assert shakedown("verdict", *logs, expect=exit_code).stdout.startswith(verdict.upper())


def test_flags_set_the_policy(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1.2)
    result = answer("verdict", *logs, "--min-throughput-ratio", 0.8, "--max-p95-ratio", 1.25,
                    "--warmup", 10)
    assert result["candidate"]["runs"][0]["records"] == 50


def test_a_difference_blocks_until_it_is_allowed_by_name(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1, samples=128)
    assert answer("verdict", *logs, expect=3)["differs"] == ["global_batch"]
    result = answer("verdict", *logs, "--allow", "global-batch")
    assert result["throughput_ratio"]["value"] == pytest.approx(2)
    assert "global_batch" in shakedown("verdict", *logs, "--allow", "batch", expect=2).stderr


def test_the_report_quotes_the_explanation_of_a_failure(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1)
    write_log(logs[-1], 1, failed=[7])
    assert answer("verdict", *logs, expect=1)["reasons"][0]["code"] == "failures"
    for run in (logs[-1], "candidate:3"):
        result = answer("verdict", *logs, "--explain", f"{run}=a bad shard, lr=1",
                        "--report", tmp_path / "report.html")
        assert result["candidate"]["runs"][2]["explanation"] == "a bad shard, lr=1"
    assert "a bad shard, lr=1" in (tmp_path / "report.html").read_text()
    shakedown("verdict", *logs, "--explain", "candidate:4=no such run", expect=2)


def test_a_lone_candidate_needs_a_target(tmp_path):
    logs = side(tmp_path, "candidate", 1)
    shakedown("verdict", *logs, expect=2)
    assert answer("verdict", *logs, "--min-samples-per-s", 60)["baseline"] is None
    shakedown("verdict", *logs, "--min-samples-per-s", 70, expect=1)


def test_windows_stand_in_for_repetitions_with_a_warning(tmp_path):
    logs = ["--baseline", write_log(tmp_path / "a.csv", 1),
            "--candidate", write_log(tmp_path / "b.csv", 1.01)]
    shakedown("verdict", *logs, expect=3)
    result = answer("verdict", *logs, "--windows", 3)
    assert [run["records"] for run in result["candidate"]["runs"]] == [20, 20, 20]
    assert any("launch to launch" in warning for warning in result["warnings"])


def test_one_log_is_never_two_repetitions_in_silence(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1.01)
    (tmp_path / "link.csv").symlink_to(logs[-1])
    assert "twice" in shakedown("verdict", *logs, tmp_path / "link.csv", expect=2).stderr
    (tmp_path / "copy.csv").write_text(logs[-1].read_text())
    assert "identical" in shakedown("verdict", *logs, tmp_path / "copy.csv").stderr


def test_copies_of_one_run_give_no_interval(tmp_path):
    rows = [f"{n},{1 + n % 7 / 1000},64" for n in range(1, 61)]
    copies = [tmp_path / f"copy{n}.csv" for n in (1, 2, 3)]
    for copy in copies:
        copy.write_text("\n".join(["step,step_time_s,samples", *rows]) + "\n")
    result = answer("verdict", *side(tmp_path, "baseline", 1), "--candidate", *copies, expect=3)
    assert "Without its copies the candidate has 1 run" in result["reasons"][0]["text"]


def test_the_same_runs_on_both_sides_are_refused(tmp_path):
    logs = side(tmp_path, "baseline", 1)
    for again in (logs[1:], [tmp_path]):
        refusal = shakedown("verdict", *logs, "--candidate", *again, expect=2).stderr
        assert "for the baseline and for the candidate" in refusal


def test_the_warm_up_is_found_unless_it_is_given(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1.08)
    for log in tmp_path.glob("*.csv"):
        log.write_text(log.read_text().replace("\n1,1.", "\n1,91."))
    text = " ".join(shakedown("verdict", *logs, expect=1).stdout.split())
    assert "59 records a run, after dropping a warm-up of 1 record" in text
    assert answer("verdict", *logs, "--warmup", 0)["candidate"]["runs"][0]["records"] == 60


def test_common_slips_are_named(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1)
    assert "--baseline" in shakedown("verdict", logs[1], logs[-1], expect=2).stderr
    assert "0.95" in shakedown("verdict", *logs, "--min-throughput-ratio", "95%", expect=2).stderr
    assert shakedown("help", "verdict").stdout == shakedown("verdict", "--help").stdout


def test_the_report_never_overwrites_a_log(tmp_path):
    logs = side(tmp_path, "baseline", 1) + side(tmp_path, "candidate", 1)
    shakedown("verdict", *logs, "--report", logs[-1], expect=2)
    assert logs[-1].read_text().startswith("step,")


def test_a_stall_in_one_window_bars_an_accept(tmp_path):
    for name, stall_s in (("a.csv", 1), ("b.csv", 2000)):
        rows = [f"{step},{stall_s if step == 500 else 1}" for step in range(1, 10_001)]
        (tmp_path / name).write_text("\n".join(["step,step_time_s", *rows, ""]))
    for rule in ("interval", "plain"):
        reply = answer("verdict", "--baseline", "a.csv", "--candidate", "b.csv", "--windows", 200,
                       "--rule", rule, cwd=tmp_path, expect=3)
        assert reply["throughput_ratio"]["low"] < 0.84


def test_a_hardware_fault_beside_the_logs_is_named_with_the_verdict(tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        (tmp_path / side / "run.csv").write_text("step,step_time_s\n1,1.0\n2,1.1\n")
    (tmp_path / "b" / "dmesg").write_text("NVRM: Xid (PCI:0000:3b:00): 79, pid=1, off the bus\n")
    reply = answer("verdict", "--baseline", "a", "--candidate", "b", cwd=tmp_path, expect=3)
    assert any("candidate" in each and "Xid" in each for each in reply["warnings"])
