import gzip
import json
import shutil

import pytest
from harness import answer, shakedown
from recipes import JOB, dry_run, write_recipe
from traces import event, trace_text


def summary_of(folder, content):
    path = folder / "trace.json"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    told = answer("inspect", path)
    assert told["kind"] == "trace"
    return told["summary"]


@pytest.mark.parametrize("saved", [
    str.encode, lambda text: gzip.compress(text.encode()), lambda text: text.encode("utf-16"),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace('"gemm"', '"' + 'a\\"}\\\\' * 200_000 + '"').encode()])
def test_times_are_unions_and_only_compute_hides_a_collective(tmp_path, saved):
    summary = summary_of(tmp_path, saved(trace_text(rank=3)))
    expected = {"rank": 3, "world_size": 4, "steps": 2, "collective_kernels": 6,
                "collective_time_us": 940, "exposed_collective_time_us": 740,
                "gpu_busy_time_us": 1640, "collective_input_bytes": 4 * (2048 + 100 + 64)}
    assert {key: summary[key] for key in expected} == expected
    assert [(kind["collective"], kind["size_bytes"], kind["group_size"], kind["calls"])
            for kind in summary["collectives"]] == [
        ("all_reduce", 4096, 4, 2), ("all_gather", 800, 4, 2), ("reduce_scatter", 128, 2, 2)]


def test_fractions_of_huge_timestamps_are_kept(tmp_path):
    text = json.dumps({"traceEvents": [event("ncclKernel_SendRecv", 1, 2), event("gemm", 7, 5)]})
    text = text.replace('"ts": 1', '"ts": 1700000000000000.001')
    summary = summary_of(tmp_path, text.replace('"ts": 7', '"ts": 1700000000000000.124'))
    assert summary["exposed_collective_time_us"] == 0.123
    assert summary["rank"] is summary["collective_input_bytes"] is None


def test_a_cpu_trace_has_gloo_collectives_and_unknown_gpu_figures(tmp_path):
    shapes = {"Input Dims": [[10, 3]], "Input type": ["c10::Half"]}
    summary = summary_of(tmp_path, json.dumps([event("gloo:all_reduce", 5, 20, "", **shapes)]))
    assert (summary["collective_time_us"], summary["collectives"][0]["size_bytes"]) == (20, 60)
    assert summary["gpu_busy_time_us"] is summary["exposed_collective_time_us"] is None


def test_a_cut_off_trace_is_incomplete_and_gives_no_replay(tmp_path):
    assert summary_of(tmp_path, trace_text()[:1500])["complete"] is False
    assert "cut off" in shakedown("trace", tmp_path, "--replay", expect=2).stderr


@pytest.mark.parametrize("text, told", [
    ('{"traceEvents": [\n\n{"ph" "X"}]}', "t.json:3"),
    ('{"traceEvents": []}\n{"traceEvents": []}', "more text follows"),
    (json.dumps([event("gemm", 1e300, 1)]), "ts or dur")])
def test_a_broken_trace_is_refused(tmp_path, text, told):
    (tmp_path / "t.json").write_text(text)
    assert told in shakedown("inspect", tmp_path / "t.json", expect=2).stderr


@pytest.mark.parametrize("late, straggler", [(200, {"rank": 2, "wait_share": 0.2}), (2, None)])
def test_the_straggler_is_the_rank_that_waits_least(tmp_path, late, straggler):
    for rank in range(4):
        (tmp_path / f"{rank}.json").write_text(trace_text(rank, late if rank == 2 else 0))
    (tmp_path / "notes.txt").write_text("no trace")
    profile = answer("trace", tmp_path)
    assert (profile["straggler"], profile["collective_share"]) == (straggler, 0.47)


def test_the_replay_table_is_a_recipe_and_leaves_smaller_groups_in_compute(tmp_path):
    (tmp_path / "t.json").write_text(trace_text())
    table = shakedown("trace", tmp_path / "t.json", "--replay").stdout
    assert 'compute = "0.550ms"' in table
    assert '{ op = "all_gather", size = "800B", count = 1 }' in table
    assert "Left out: reduce_scatter in a smaller group" in table
    dry_run(write_recipe(tmp_path, {'command = "sh job.sh"\n': ""}, more=table))


@pytest.mark.parametrize("sweep, told", [
    ("", "and 3 calls of the job's"), ('sizes = "1KiB"', 'at 1 size on 2 placements"')])
def test_given_traces_choose_the_sweep_unless_the_recipe_does(tmp_path, sweep, told):
    (tmp_path / "t0.json").write_text(trace_text())
    recipe = write_recipe(tmp_path, {"[collectives]\nenabled = false": "[collectives]\n" + sweep},
                          more='trace = "t*.json"\n')
    assert told in json.dumps(dry_run(recipe))


def test_a_pilot_collects_the_traces_that_its_job_writes(tmp_path):
    for rank in (0, 1):
        (tmp_path / f"t{rank}.json").write_text(trace_text(rank, 100 * rank))
    (tmp_path / "job.sh").write_text('[ "$RANK" = 0 ] && cp t?.json "$1"\n' + JOB)
    recipe = write_recipe(tmp_path, {"sh job.sh": "sh job.sh {scratch}"},
                          more='trace = "{scratch}/*.json"\n')
    shakedown("pilot", recipe, "--out", tmp_path / "run")
    shutil.copytree(tmp_path / "run", tmp_path / "other")
    told = answer("verdict", "--baseline", f"{tmp_path}/run:baseline",
                  "--candidate", tmp_path / "other")
    assert (told["verdict"], len(told["candidate"]["runs"])) == ("accept", 3)
    assert [(one["placement"], len(one["traces"]), one["straggler"]["rank"])
            for one in told["profiles"]] == [("baseline", 2, 1), ("candidate", 2, 1)]
    assert "Inside the job" in (tmp_path / "run" / "report.html").read_text()


def test_the_sizes_in_the_jobs_own_traces_are_swept_before_it(tmp_path):
    (tmp_path / "t.json").write_text(trace_text())
    (tmp_path / "job.sh").write_text('[ "$RANK" = 0 ] && cp t.json "$1"\n' + JOB)
    sweep = '[collectives]\nops = ["all_gather"]\niterations = 2'
    recipe = write_recipe(
        tmp_path, {"sh job.sh": "sh job.sh {scratch}", "[collectives]\nenabled = false": sweep},
        more='trace = "{scratch}/t.json"\n')
    sizes = [point["size_bytes"]
             for point in answer("pilot", recipe, "--out", tmp_path / "run")["curves"]]
    assert 800 in sizes and 4096 in sizes and sizes == sorted(sizes)
    assert (tmp_path / "started").read_text().split()[:2] == ["baseline-0", "baseline-1"]
