"""`shakedown collectives` and step replay, on a real Open MPI over loopback."""

import contextlib
import csv
import json
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from harness import BIN, SHAKEDOWN, answer, environment, processes_with, shakedown, wait_until
from mpi_faults import with_fault
from traces import trace_text


def alone(folder):
    """The environment of a worker that runs as the only rank, without mpirun."""
    return {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self",
            "TMPDIR": str(folder)}


def on_hosts(folder, *lines):
    hosts = folder / "hosts.txt"
    hosts.write_text("".join(f"{line} address=127.0.0.1\n" for line in lines))
    return ["collectives", "--launcher", "local", "--hosts", str(hosts)]


def session_folders(marker):
    """The folders in which the running ranks keep Open MPI's files."""
    folders = set()
    for pid in processes_with(marker):
        with contextlib.suppress(OSError):
            entries = Path(f"/proc/{pid}/environ").read_text(errors="replace").split("\0")
            variables = dict(entry.split("=", 1) for entry in entries if "=" in entry)
            if "OMPI_COMM_WORLD_RANK" in variables:
                folders.add(Path(variables["TMPDIR"]))
    return folders


def test_sizes_and_bandwidths_are_those_of_nccl_tests(tmp_path):
    result = answer(*on_hosts(tmp_path, "z9 zone=b", "a1 slots=2 zone=a"),
                    "--sizes", "8B,1000B,1MiB", "--iterations", "20")

    assert result["transport"] == "tcp" and result["library"].endswith(" on tcp")
    assert [(rank["rank"], rank["host"], rank["zone"]) for rank in result["ranks"]] == [
        (0, "z9", "b"), (1, "a1", "a"), (2, "a1", "a")]
    assert [(row["collective"], row["size_bytes"]) for row in result["rows"]] == [
        ("all_reduce", 8), ("all_reduce", 1000), ("all_reduce", 1048576),
        ("all_gather", 960), ("all_gather", 1048560),
        ("reduce_scatter", 960), ("reduce_scatter", 1048560),
        ("all_to_all", 960), ("all_to_all", 1048560)]
    for row in result["rows"]:
        time_us = row["time_us"]
        assert (row["ranks"], row["wrong"], time_us["samples"], time_us["p99"]) == (3, 0, 20, None)
        assert 0 < time_us["min"] <= time_us["median"] <= time_us["p95"] <= time_us["max"]
        assert row["algbw_gb_per_s"] == pytest.approx(row["size_bytes"] / time_us["median"] / 1e3)
        factor = 4 / 3 if row["collective"] == "all_reduce" else 2 / 3
        assert row["busbw_gb_per_s"] == pytest.approx(row["algbw_gb_per_s"] * factor)


def test_the_jobs_own_sizes_get_rows(tmp_path):
    (tmp_path / "trace.json").write_text(trace_text())
    result = answer(*on_hosts(tmp_path, "a1", "a2"), "--ops", "all_reduce", "--sizes", "8B",
                    "--iterations", "2", "--job", tmp_path / "trace.json")
    assert [row["size_bytes"] for row in result["rows"]] == [8, 4096]
    assert [(call["collective"], call["row_size_bytes"]) for call in result["job_calls"]] == [
        ("all_reduce", 4096), ("all_gather", None), ("reduce_scatter", None)]


def test_a_collective_with_no_size_to_run_is_named(tmp_path):
    done = shakedown(*on_hosts(tmp_path, "a1", "a2"), "--ops", "AllReduce,all-gather",
                     "--sizes", "8B", "--iterations", "1")
    assert "all_reduce" in done.stdout and "all_gather" not in done.stdout
    assert "all_gather was not measured: on 2 ranks its smallest size is 32 B" in done.stderr


def test_wrong_results_fail(tmp_path):
    result = answer(*on_hosts(tmp_path, "a1", "a2"), "--sizes", "1KiB", "--iterations", "2",
                    env=with_fault(tmp_path, "((float*)out)[3] += 1"), expect=1)
    assert [row["wrong"] for row in result["rows"]] == [0, 0, 0, 1]


@pytest.mark.parametrize("statement, words", [
    ("raise(SIGKILL)", "on a2 was killed by signal 9"),
    ("raise(SIGSTOP)", "rank 1 on a2 stopped responding")])
def test_a_failed_rank_is_named_and_finished_rows_are_kept(tmp_path, statement, words):
    marker = uuid.uuid4().hex
    result = answer(*on_hosts(tmp_path, "a1", "a2", "b1"), "--sizes", "1KiB", "--iterations", "2",
                    env={**with_fault(tmp_path, statement), "MARKER": marker}, expect=4)

    assert words in result["failure"] and "during all_to_all" in result["failure"]
    assert [row["collective"] for row in result["rows"]] == [
        "all_reduce", "all_gather", "reduce_scatter"]
    assert not processes_with(marker)


def test_nothing_outlives_a_killed_command(tmp_path):
    marker = uuid.uuid4().hex
    command = [SHAKEDOWN, *on_hosts(tmp_path, "a1", "a2 slots=2"), "--iterations", "1000000"]
    with subprocess.Popen(command, env=environment({"MARKER": marker})) as sweep:
        try:
            wait_until(lambda: len(session_folders(marker)) == 2)
            folders = session_folders(marker)
            assert all(folder.is_dir() for folder in folders)
        finally:
            sweep.kill()
    wait_until(lambda: not processes_with(marker) and not any(map(Path.exists, folders)))


def test_a_sweep_beyond_the_memory_is_refused(tmp_path):
    worker = subprocess.run(
        [BIN / "shakedown-mpi", "sweep", json.dumps({"sizes_bytes": [2**30]})], timeout=60,
        env=environment({**alone(tmp_path), "SHAKEDOWN_MPI_MACHINE_RANKS": "100000"}),
        capture_output=True, text=True)
    assert worker.returncode == 4
    assert "a size of 1 GiB needs" in worker.stderr and "use smaller sizes" in worker.stderr


def test_an_address_that_the_host_lacks_is_named():
    worker = subprocess.run([BIN / "shakedown-mpi", "sweep", "{}"], capture_output=True, text=True,
                            env=environment({"SHAKEDOWN_MPI_ADDRESS": "192.0.2.254"}), timeout=60)
    assert worker.returncode == 4
    assert "no IPv4 interface has the address" in worker.stderr


def test_missing_mpi_is_explained(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("sh", "cat", "env"):
        (tools / name).symlink_to(shutil.which(name))
    done = shakedown(*on_hosts(tmp_path, "a1", "a2"), env={"PATH": f"{BIN}:{tools}"}, expect=4)
    assert "mpirun is not on the PATH of a1, a2" in done.stderr


@pytest.mark.parametrize("options, words", [
    (["--ops", "all_reduse"], "did you mean all_reduce?"),
    (["--sizes", "1MiB..1KiB"], "runs backwards"),
    (["--sizes", "1024"], "has no unit"),
    (["--sizes", "8B..1KiB:1"], "factor"),
    (["--sizes", "8GiB"], "below 8 GiB"),
    (["--sizes", "8B", "--ops", "all_gather"], "at least 32B"),
    (["--iterations", "0"], "whole number"),
    (["--timeout", "0s"], "such as 60s"),
    (["--tp", "3"], "but there are 2 ranks"),
    (["--group-size", "1MiB"], "there are no groups"),
    (["--env", "NCCL_ALGO"], "NAME=VALUE"),
    (["--backend", "gloo"], "mpi")])
def test_bad_options_are_refused(tmp_path, options, words):
    done = shakedown(*on_hosts(tmp_path, "a1", "a2"), *options, expect=2)
    assert options[0] in done.stderr and words in done.stderr


def test_replay_logs_steps_and_keeps_only_the_newest_checkpoint(tmp_path):
    spec = {"compute_s": 0.02, "calls": [{"collective": "all_gather", "size_bytes": 8}],
            "checkpoint_every": 2, "checkpoint_bytes": 5_000_000, "tokens_per_step": 4096}
    scratch = tmp_path / "scratch"
    with subprocess.Popen([BIN / "shakedown-mpi", "replay", json.dumps(spec), scratch], text=True,
                          stdout=subprocess.PIPE, env=environment(alone(tmp_path))) as replay:
        try:
            steps = list(csv.DictReader([replay.stdout.readline() for _ in range(6)]))
        finally:
            replay.kill()

    assert [(step["step"], step["tokens"]) for step in steps] == [
        (str(number), "4096") for number in range(1, 6)]
    assert all(float(step["step_time_s"]) >= 0.02 for step in steps)
    outside_s = [float(step["timestamp"]) - float(before["timestamp"]) - float(step["step_time_s"])
                 for before, step in zip(steps, steps[1:])]
    assert [gap > 1e-5 for gap in outside_s] == [False, True, False, True]
    # The kill may come while a further checkpoint is being written.
    sizes = {path.parent.name: path.stat().st_size for path in scratch.glob("*/rank-0")}
    assert "step-2" not in sizes and len(sizes) <= 2 and 5_000_000 in sizes.values()


def test_traffic_between_lab_zones_really_crosses_the_link(tmp_path):
    (tmp_path / "hosts.txt").write_text("b1\na1\n")
    done = shakedown("lab", "--hosts-per-zone", "1", "--delay", "5ms", "--", SHAKEDOWN,
                     "collectives", "--hosts", tmp_path / "hosts.txt", "--ops", "all_reduce",
                     "--sizes", "8B", "--iterations", "9", "--json")
    result = json.loads(done.stdout)
    assert [rank["host"] for rank in result["ranks"]] == ["b1", "a1"]
    assert result["rows"][0]["time_us"]["median"] >= 4900
