"""`storage`, on this machine's disk and across the lab's zone link."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import SHAKEDOWN, answer, environment, processes_with, shakedown, wait_until
from mpi_faults import with_fault
from recipes import write_recipe

MIB = 2**20


@pytest.fixture
def on_disk(tmp_path):
    (tmp_path / "hosts").write_text("n1 slots=2 address=127.0.0.1\nn2 address=127.0.0.1\n")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "mine").write_text("kept")
    return ["storage", "--launcher", "local", "--hosts", str(tmp_path / "hosts"),
            "--no-collectives", "--dir", str(tmp_path / "data")]


def names_in(folder):
    return [path.name for path in folder.iterdir()]


def test_every_rank_writes_and_reads_and_only_the_users_files_remain(tmp_path, on_disk):
    reply = answer(*on_disk, "--size", "5MiB")
    assert (reply["ranks"], reply["written_bytes"], reply["read_bytes"]) == (3, 15 * MIB, 15 * MIB)
    assert reply["stand_in"] is None
    assert 0 < reply["write_bytes_per_s"] <= sum(h["write_bytes_per_s"] for h in reply["hosts"])
    assert names_in(tmp_path / "data") == ["mine"]


def holds_a_file_in(pid, folder):
    try:
        return any(str(folder) in str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return False


def test_a_kill_in_mid_write_leaves_nothing(tmp_path, on_disk):
    data, mark = tmp_path / "data", f"MARK={tmp_path}"
    with subprocess.Popen([SHAKEDOWN, *on_disk, "--size", "256MiB"], stderr=subprocess.DEVNULL,
                          env=environment({"MARK": str(tmp_path)})) as command:
        wait_until(lambda: any(holds_a_file_in(pid, data) for pid in processes_with(mark)))
        command.kill()
    wait_until(lambda: not processes_with(mark))
    assert names_in(data) == ["mine"]


def test_a_missing_directory_is_named_and_not_made(tmp_path, on_disk):
    done = shakedown(*on_disk[:-1], tmp_path / "typo", expect=4)
    assert "n1" in done.stderr and "there is no directory" in done.stderr
    assert not (tmp_path / "typo").exists()
    assert "--size" in shakedown(*on_disk, "--size", "0B", expect=2).stderr


@pytest.mark.quiet
def test_the_far_zones_traffic_crosses_the_link_and_slows_the_collectives():
    done = shakedown("lab", "--hosts-per-zone", 1, "--rate", "40Mbit", "--", "shakedown", "storage",
                     "--size", "2MiB", "--sizes", "64KiB", "--json")
    reply = json.loads(done.stdout)
    assert reply["stand_in"] == "the lab's storage server"
    assert [host["name"] for host in reply["hosts"]] == ["a1", "b1"]
    far = reply["hosts"][1]
    assert max(far["write_bytes_per_s"], far["read_bytes_per_s"]) < 1.1 * 40e6 / 8
    assert reply["collectives"][0]["slowdown_ratio"] > 1.2


def test_a_pilot_measures_both_sides_and_keeps_the_traffic_on_beside_the_job(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "candidate-1.sh").write_text("ls data > beside\n")
    recipe = write_recipe(tmp_path, more=(
        '[storage]\ndirectory = "data"\nsize = "64KiB"\nduring_job = true\nload_rate = "1MB/s"\n'))
    reply = answer("pilot", recipe, "--out", tmp_path / "run")
    assert "shakedown-storage-" in (tmp_path / "beside").read_text()
    assert names_in(tmp_path / "data") == []
    report = shakedown("report", tmp_path / "run", "--format", "markdown").stdout
    assert reply["verdict"] == "accept"
    assert report.count("2 ranks at once wrote 128 KiB") == 2


def corrupting_under_load(folder):
    """The environment in which all-to-all goes wrong only while the storage traffic runs."""
    traffic_runs = f'glob("{folder}/data/shakedown-storage-*", 0, 0, &(glob_t){{0}}) == 0'
    return with_fault(folder, f"if ({traffic_runs}) ((float*)out)[3] += 1")


def test_wrong_results_beside_the_traffic_fail(tmp_path, on_disk):
    on_disk.remove("--no-collectives")
    done = shakedown(*on_disk, "--size", "64KiB", "--ops", "all_to_all", "--sizes", "1KiB",
                     env=corrupting_under_load(tmp_path), expect=1)
    assert "WRONG RESULTS" in done.stderr


def test_wrong_results_beside_the_traffic_stop_a_pilot(tmp_path):
    (tmp_path / "data").mkdir()
    sweep = '[collectives]\nops = ["all_to_all"]\nsizes = "1KiB"\niterations = 2'
    recipe = write_recipe(tmp_path, {"[collectives]\nenabled = false": sweep},
                          more='[storage]\ndirectory = "data"\nsize = "64KiB"\n')
    reply = answer("pilot", recipe, "--out", tmp_path / "run",
                   env=corrupting_under_load(tmp_path), expect=3)
    assert "wrong results beside storage traffic" in str(reply["reasons"])
    assert not (tmp_path / "started").exists()
