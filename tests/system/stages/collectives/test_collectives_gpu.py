"""The nccl and nccl-tests backends. There is no GPU here, so what they load or start stands in."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest
from nvidia_files import include_flags, real_file, stub_library
from harness import ROOT, SHAKEDOWN, answer, environment, processes_with, shakedown
from recipes import JOB, write_recipe
from test_collectives import on_hosts

SOURCES = Path(__file__).parent / "nccl"
QUICK = ["--sizes", "1KiB", "--iterations", "2"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", "-pthread", SOURCES / "stand_in.cpp",
                    "-o", folder / "libcuda.so.1"], check=True)
    (folder / "libnccl.so.2").symlink_to("libcuda.so.1")
    subprocess.run(["mpicc", SOURCES / "perf.c", "-o", folder / "all_reduce_perf"], check=True)
    (folder / "alltoall_perf").symlink_to("all_reduce_perf")
    return folder


@pytest.fixture
def gpus(built, tmp_path):
    """The environment of hosts with four GPUs each."""
    return {"LD_LIBRARY_PATH": str(built), "STAND_IN_FOLDER": str(tmp_path)}


def events(folder):
    return sorted((folder / "events").read_text().splitlines())


# NCCL comes only in a package of hundreds of megabytes, so CI may be without it.
@pytest.mark.gpu
def test_our_declarations_of_nccl_are_those_of_its_header():
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/src",
                    f"-I{ROOT}/tests/system/support", SOURCES / "declarations.cpp",
                    *include_flags("cuda.h", "cuda_runtime.h", "nccl.h")], check=True)


def test_the_binary_links_no_gpu_library_and_no_mpi():
    linked = subprocess.run(["ldd", SHAKEDOWN], capture_output=True, text=True, check=True).stdout
    assert not any(name in linked for name in ("libcuda", "libnccl", "libmpi"))


def test_the_real_driver_library_has_our_symbols_and_without_a_driver_says_so(tmp_path):
    stub = stub_library("libcuda.so")
    (tmp_path / "libcuda.so.1").symlink_to(stub)
    done = shakedown(*on_hosts(tmp_path, "a1"), "--backend", "nccl", "--env",
                     f"LD_LIBRARY_PATH={tmp_path}", expect=4)
    assert "host a1: cannot start the CUDA driver" in done.stderr and "nvidia-smi" in done.stderr


@pytest.mark.gpu
def test_the_real_nccl_has_our_symbols(gpus):
    real = real_file("lib*/libnccl.so.2", "lib/*-linux-gnu/libnccl.so.2")
    done = shakedown("nccl-worker", "--", "probe",
                     env={**gpus, "SHAKEDOWN_NCCL_LIBRARY": str(real)})
    assert json.loads(done.stdout) == {"gpus": 4}


def test_a_sweep_over_nccl_needs_no_mpi_and_gives_each_rank_its_gpu(tmp_path, gpus):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("sh", "cat", "env"):
        (tools / name).symlink_to(shutil.which(name))
    result = answer(*on_hosts(tmp_path, "b1", "a1 slots=2"), "--backend", "nccl", "--sizes",
                    "8B,1MiB", "--iterations", "3",
                    env={**gpus, "PATH": f"{Path(SHAKEDOWN).parent}:{tools}"})

    assert (result["backend"], result["library"]) == ("nccl", "NCCL 2.28.9 on infiniband")
    assert not result["warnings"]
    assert [rank["host"] for rank in result["ranks"]] == ["b1", "a1", "a1"]
    assert [(row["collective"], row["size_bytes"], row["wrong"]) for row in result["rows"]] == [
        ("all_reduce", 8, 0), ("all_reduce", 1048576, 0), ("all_gather", 1048560, 0),
        ("reduce_scatter", 1048560, 0), ("all_to_all", 1048560, 0)]
    assert all(row["time_us"]["min"] > 0 and row["time_us"]["samples"] == 3
               for row in result["rows"])
    assert events(tmp_path)[:3] == ["GPU 0 is rank 0 of 3", "GPU 0 is rank 1 of 3",
                                    "GPU 1 is rank 2 of 3"]


def test_the_sweep_and_preflight_take_the_nccl_in_the_python_package(tmp_path, built, gpus):
    library = tmp_path / "packages/nvidia/nccl/lib/libnccl.so.2"
    library.parent.mkdir(parents=True)
    library.write_text("not a library")
    env = {**gpus, "PYTHONPATH": str(tmp_path / "packages")}
    done = shakedown(*on_hosts(tmp_path, "a1"), "--backend", "nccl", *QUICK, env=env, expect=4)
    assert f"cannot load NCCL: {library}" in done.stderr
    shutil.copy(built / "libcuda.so.1", library)
    assert answer("preflight", "--local", env=env)["hosts"][0]["versions"]["NCCL"] == "2.28.9"


def test_a_fall_back_to_sockets_is_told(tmp_path, gpus):
    done = shakedown(*on_hosts(tmp_path, "a1", "a2"), "--backend", "nccl", *QUICK,
                     env={**gpus, "STAND_IN_NETWORK": "Socket"})
    assert "over NCCL 2.28.9 on socket" in done.stdout and "NCCL used TCP" in done.stderr


def test_wrong_results_over_nccl_fail(tmp_path, gpus):
    result = answer(*on_hosts(tmp_path, "a1", "a2"), "--backend", "nccl", *QUICK,
                    env={**gpus, "STAND_IN_FAULT": "1:corrupt"}, expect=1)
    assert [row["wrong"] for row in result["rows"]] == [0, 0, 0, 1]


@pytest.mark.parametrize("fault, words", [
    ("kill", "rank 1 on a2 was killed by signal 9"), ("stop", "rank 1 on a2 stopped responding")])
def test_a_failed_nccl_rank_is_named_and_the_others_abort(tmp_path, gpus, fault, words):
    marker = uuid.uuid4().hex
    result = answer(*on_hosts(tmp_path, "a1", "a2", "b1"), "--backend", "nccl", *QUICK, "--timeout",
                    "4s",
                    env={**gpus, "STAND_IN_FAULT": f"1:{fault}", "MARKER": marker}, expect=4)
    assert words in result["failure"] and "during all_to_all" in result["failure"]
    assert len(result["rows"]) == 3 and not processes_with(marker)
    assert {"aborted rank 0 of 3", "aborted rank 2 of 3"} <= set(events(tmp_path))


def test_a_rank_whose_peers_never_come_aborts_at_its_own_deadline(tmp_path, gpus):
    place = json.dumps({"ranks": 2, "wait_limit_s": 0.1})
    done = subprocess.run([SHAKEDOWN, "nccl-worker", "--", "sweep", "{}"], timeout=60, text=True,
                          env=environment({**gpus, "SHAKEDOWN_NCCL_RANK": place}),
                          capture_output=True)
    assert done.returncode == 4 and "could not join the other ranks within 100 ms" in done.stderr
    assert "aborted rank 0 of 2" in events(tmp_path)


@pytest.mark.parametrize("setting, options, words", [
    ("STAND_IN_GPUS=1", [], "host a1: CUDA shows 1 GPU for 2 slots"),
    ("STAND_IN_GPUS=0", [], "no CUDA-capable device"),
    ("STAND_IN_VERSION=21205", [], "NCCL 2.12.5 cannot be stopped"),
    ("SHAKEDOWN_NCCL_LIBRARY=/no/such.so", [], "cannot load NCCL: /no/such.so"),
    ("A=1", ["--sizes", "8GiB"], "cannot take 8 GiB of the GPU's memory")])
def test_what_keeps_nccl_from_running_is_explained(tmp_path, gpus, setting, options, words):
    done = shakedown(*on_hosts(tmp_path, "a1 slots=2"), "--backend", "nccl", "--env", setting,
                     *options, env=gpus, expect=4)
    assert words in done.stderr


@pytest.mark.parametrize("count, backend, why", [
    (2, "nccl", "a GPU for each slot"), (1, "mpi", "a1: CUDA shows 1 GPU for 2 slots")])
def test_the_automatic_backend_is_stated(tmp_path, gpus, count, backend, why):
    result = answer(*on_hosts(tmp_path, "a1 slots=2"), *QUICK,
                    env={**gpus, "STAND_IN_GPUS": str(count)})
    assert result["backend"] == backend and why in result["backend_reason"]


@pytest.mark.long
@pytest.mark.parametrize("backend", ["mpi", "nccl"])
def test_groups_run_alone_and_together_as_the_ranks_are_laid_out(tmp_path, gpus, backend):
    hosts = on_hosts(tmp_path, "a1 slots=2 zone=a", "a2 slots=2 zone=a", "b1 slots=2 zone=b",
                     "b2 slots=2 zone=b")
    groups = answer(*hosts, "--backend", backend, "--ops", "all_reduce", *QUICK, "--pp", "2",
                    "--ep", "2", env=gpus)["groups"]
    assert [(row["group"], row["collective"], row["groups_across_hosts"],
             row["groups_across_zones"])
            for row in groups] == [("tensor", "all_reduce", 0, 0), ("expert", "all_to_all", 4, 0),
                                   ("data", "all_reduce", 4, 0), ("pipeline", "send_recv", 4, 4)]
    for row in groups:
        assert (row["groups"], row["ranks"], row["size_bytes"], row["wrong"]) == (4, 2, 1024, 0)
        assert row["together_ratio"] == pytest.approx(
            row["together_time_us"]["median"] / row["time_us"]["median"])


def fabric_over_nccl(folder, gpus, expect, **settings):
    """What the fabric stage of an acceptance finds on three hosts with two GPUs each."""
    (folder / "types.toml").write_text(
        '[types.toy]\nadapters = 2\nhost_busbw_gb_per_s = 0.001\nsource = "a test"\n')
    (folder / "nvidia-smi").write_text(
        '#!/bin/sh\n[ "$1" = -q ] || exit 1\necho ====NVSMI LOG====; echo Attached GPUs : 2\n'
        "for gpu in 0 1; do echo GPU 00000000:1$gpu:00.0; echo Product Name : NVIDIA Toy; done\n")
    (folder / "nvidia-smi").chmod(0o755)
    shakedown("accept", *on_hosts(folder, "a", "b", "c")[1:], "--level", "quick", "--network",
              "150Mbit", "--types", folder / "types.toml", "--instance-type", "toy",
              "--accelerators", 2, "--out", folder / "run", expect=expect,
              env={**gpus, "PATH": f"{folder}:{os.environ['PATH']}", "STAND_IN_SLOW_RAIL": "b:1",
                   **settings})
    records = map(json.loads, (folder / "run" / "records.jsonl").read_text().splitlines())
    return next(record["data"] for record in records
                if record["type"] == "examination" and record["data"]["stage"] == "fabric")


def test_a_slow_rail_is_named_by_the_adapter_in_nccls_log(tmp_path, gpus):
    fabric = fabric_over_nccl(tmp_path, gpus, 1, STAND_IN_ADAPTERS="[0]mlx5_0:1/IB [1]mlx5_3:1/IB")
    [found] = fabric["findings"]
    assert (found["host"], found["device"], found["confirmed"]) == ("b", "mlx5_3", True)
    assert "CUDA_VISIBLE_DEVICES=1 " in found["reproduce"]
    assert fabric["unchecked"] == []
    assert {figure["check"] for figure in fabric["figures"] if figure["host"] == "a"} >= {
        "all-reduce", "rail", "network"}


def test_rates_that_nccls_log_does_not_vouch_for_accuse_nobody(tmp_path, gpus):
    fabric = fabric_over_nccl(tmp_path, gpus, 3, STAND_IN_SLOW_RAIL="nobody")
    assert fabric["findings"] == []
    assert [gap["is_essential"] for gap in fabric["unchecked"] if "log" in gap["why"]] == [True]


def sweep_recipe(folder, sweep, changes=None, more=""):
    table = f'[collectives]\nops = ["all_reduce"]\niterations = 2\n{sweep}'
    return write_recipe(folder, {"[collectives]\nenabled = false": table,
                                 "[job]": "[preflight]\nenabled = false\n[job]", **(changes or {})},
                        more)


def sweeps_in(folder):
    records = [json.loads(line) for file in folder.glob("*.jsonl") for line in file.open()]
    return [record["data"] for record in records if record.get("type") == "sweep"]


def test_step_replay_runs_over_nccl_and_its_sizes_are_swept(tmp_path, gpus):
    replay = ('[job.replay]\nbackend = "nccl"\ncompute = "1ms"\n'
              'collectives = [{ op = "all_to_all", size = "1000B", count = 2 }]\n')
    recipe = sweep_recipe(tmp_path, 'sizes = "8B"',
                          {'command = "sh job.sh"\n': "", "measure = 20": "measure = 3"}, replay)
    result = answer("pilot", recipe, "--out", tmp_path / "run", env=gpus, expect=None)

    assert len(result["candidate"]["runs"]) >= 3
    assert "failures" not in [reason["code"] for reason in result["reasons"]]
    assert [(sweep["backend"], sweep["job"]["calls"][0]["row_size_bytes"])
            for sweep in sweeps_in(tmp_path / "run")] == [("nccl", 992)] * 2
    assert "Dashed lines mark the job" in (tmp_path / "run" / "report.html").read_text()


def test_a_short_run_before_the_sweep_reads_the_sizes_from_nccls_log(tmp_path, gpus):
    call = ("h:1:1 [0] NCCL INFO AllReduce: opCount 0 sendbuff 0x1 recvbuff 0x1 count 777 "
            "datatype 7 op 0 root 0 comm 0x2 [nranks=2] stream 0x3")
    (tmp_path / "job.sh").write_text(
        f'case $NCCL_DEBUG_SUBSYS in *COLL*) echo "{call}";; esac\n{JOB}')
    shakedown("pilot", sweep_recipe(tmp_path, 'backend = "nccl"'), "--out", tmp_path / "run",
              env=gpus)

    assert (tmp_path / "started").read_text().split()[:2] == ["baseline-0", "baseline-1"]
    assert [[call["row_size_bytes"] for call in sweep["job"]["calls"]]
            for sweep in sweeps_in(tmp_path / "run")] == [[3108], [3108]]


def nccl_tests(folder, built, *hosts):
    return [*on_hosts(folder, *hosts), "--nccl-tests", built, "--ops", "all_reduce"]


@pytest.mark.parametrize("hosts", [["a1 slots=2"], ["a1", "a2"]])
def test_nccl_tests_is_started_for_each_collective_and_run_of_sizes(tmp_path, built, hosts):
    result = answer(*nccl_tests(tmp_path, built, *hosts), "all_to_all", "--sizes",
                    "1KiB..4KiB,3KiB")
    assert result["backend"] == "nccl-tests"
    assert [(row["collective"], row["ranks"], row["size_bytes"], row["time_us"]["median"],
             row["jitter_ratio"])
            for row in result["rows"]] == [
        (name, 2, kib * 1024, 10 + kib, None) for name in ("all_reduce", "all_to_all")
        for kib in (1, 2, 3, 4)]


@pytest.mark.parametrize("setting, code, rows, words", [
    ("STAND_IN_FAULT=1:kill", 4, 2, "on a2 was killed by signal 9"),
    ("STAND_IN_FAULT=1:stop", 4, 2, "rank 1 on a2 stopped responding during all_reduce of 4 KiB"),
    ("STAND_IN_FAULT=1:corrupt", 1, 4, ""),
    ("STAND_IN_NO_MPI=1", 4, 0, "did not join the 2 ranks in one group")])
def test_faults_under_nccl_tests_are_named(tmp_path, built, setting, code, rows, words):
    marker = uuid.uuid4().hex
    result = answer(*nccl_tests(tmp_path, built, "a1", "a2"), "--sizes", "1KiB..8KiB", "--env",
                    setting,
                    "--timeout", "6s", env={"MARKER": marker}, expect=code)
    assert words in (result["failure"] or "") and len(result["rows"]) == rows
    assert not processes_with(marker)


def test_a_missing_program_of_nccl_tests_is_named(tmp_path):
    done = shakedown(*nccl_tests(tmp_path, tmp_path, "a1"), expect=4)
    assert f"host a1: there is no program {tmp_path}/all_reduce_perf" in done.stderr
