"""What `inspect` understands of step logs."""

import gzip
import os
import subprocess
import sys

import pytest

from harness import ROOT, answer, shakedown

CSV = "step,step_time_s,tokens\n1,0.5,1000\n2,1.5,1000\n3,1.0,1000\n"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "train.log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path
    return save


@pytest.fixture
def summary(saved):
    return lambda content, *flags: answer("inspect", saved(content), *flags)["summary"]


def kinds(found):
    return [failure["kind"] for failure in found["failures"]]


def megatron(steps, loss="lm loss: 7.1E+00 | "):
    return "".join(
        f" iteration {step}/ 99 | elapsed time per iteration (ms): 2000.0 | global batch size: 8 | "
        f"{loss}loss scale: 1.0 | number of skipped iterations: 0 | number of nan iterations: 0 |\n"
        for step in steps)


@pytest.mark.parametrize("content", [
    CSV, "\ufeff" + CSV, CSV.replace("\n", "\r\n"), CSV.replace("\n", "\r"), CSV.rstrip(),
    CSV.encode("utf-16"), ("\ufeff" + CSV).encode("utf-16-be"), CSV.replace(",", "\t"),
    gzip.compress(CSV[:30].encode()) + gzip.compress(CSV[30:].encode()),
    "Run 7, zone a\n\n" + CSV + ",,\nTotal,3.0,3000\n",
    " Step ; Step Time (s) ; TOKENS\n1;0,5;1.000\n2;1,5;1.000\n3;1,0;1.000\n",
    '"step","step_time_ms","tokens"\n"1","500","1,000"\n"2","1500","1,000"\n"3","1000","1,000"\n',
    "".join(f"{rank}: {line}\n" for line in CSV.splitlines() for rank in (0, 1)),
], ids=range(13))
def test_a_csv_reads_alike_however_it_was_saved(summary, content):
    found = summary(content)
    assert (found["records"], found["median_step_s"], found["tokens_per_s"]) == (3, 1.0, 1000)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_with_no_byte_order_mark_is_refused_by_name(saved, encoding):
    said = shakedown("inspect", saved(CSV.encode(encoding)), expect=2).stderr
    assert "UTF-16 with no byte order mark" in said and "UTF-8" in said


def test_lines_added_to_a_gzip_file_are_not_dropped_in_silence(saved):
    log = saved(gzip.compress(CSV.encode()) + b"4,9.0,1000\n")
    assert "the gzip data is damaged" in shakedown("inspect", log, expect=2).stderr


@pytest.mark.parametrize("row", ["4,-1,1000", "4,nan,1000", "4,,1000", "4,1,5,1000", "4,1.0,x"])
def test_a_broken_row_is_refused_with_its_line(saved, row):
    assert "train.log:5" in shakedown("inspect", saved(CSV + row + "\n"), expect=2).stderr


@pytest.mark.parametrize("content", ["", "hello\n", "step,step_time_s\n", b"\0\1\2\3" * 99])
def test_a_file_without_steps_is_refused(saved, content):
    assert "train.log" in shakedown("inspect", saved(content), expect=2).stderr


@pytest.mark.parametrize("content", [CSV + "4,1.0,10", megatron([1, 2, 3, 4])[:-110]])
def test_a_cut_off_line_gives_a_warning_and_no_record(saved, summary, content):
    done = shakedown("inspect", saved(content))
    assert "cut off" in done.stdout + done.stderr
    assert summary(content)["records"] == 3


@pytest.mark.parametrize("stamps", [
    ["1700000000.5", "1700000004.5"], ["1700000000500", "1700000004500"],
    ["2025-12-31T23:59:58.5Z", "2026-01-01T01:00:02.5+01:00"]])
def test_timestamps_show_the_time_between_steps(summary, stamps):
    found = summary("step,step_time_s,samples,timestamp\n1,1,10,{}\n2,1,10,{}\n".format(*stamps))
    assert found["samples_per_s"] == pytest.approx(4)


def test_a_retried_step_takes_time_twice_and_works_once(summary):
    found = summary("# precision: bfloat16\nstep,step_time_s,samples,status\n"
                    "1,1,6,ok\n2,1,6,failed\n2,1,6,retried\n")
    assert (found["failed_steps"], found["retried_steps"], found["samples_per_s"]) == (1, 1, 4)
    assert found["settings"] == {"precision": "bf16", "global_batch": "6"}
    assert kinds(found) == ["crash"]


def test_a_lagging_rank_is_no_restart_but_a_step_back_is(summary):
    assert kinds(summary(megatron([1, 1, 2, 3, 4, 2, 3, 4]))) == []
    found = summary(megatron([1, 2, 3, 4]) + "srun: error: n1: task 5: Killed\n" + megatron([3, 4]))
    assert (found["records"], found["retried_steps"], kinds(found)) == (6, 2, ["crash", "restart"])


def test_megatron_without_a_loss_has_failed(summary):
    found = summary(megatron([1]) + megatron([2, 3], loss=""))
    assert (found["failed_steps"], kinds(found)) == (2, ["nan-loss"])


@pytest.mark.parametrize("lines, expected", [
    ("[Rank 3] Watchdog caught collective operation timeout: WorkNCCL\n" * 2, ["collective-error"]),
    ("RuntimeError: CUDA error: uncorrectable ECC error encountered\n", ["crash"]),
    ("TORCH_NCCL_ASYNC_ERROR_HANDLING=1\nCUDA error: Failed call to cuInit\n", []),
    ("*** JOB 7 ON n1 CANCELLED AT 10:00 ***\nsrun: error: n1: task 0: Killed\n", [])])
def test_only_real_failures_count(summary, lines, expected):
    assert kinds(summary(megatron([1, 2]) + lines)) == expected


@pytest.mark.parametrize("framework, head, line", [
    ("nemo", "", "global_step: {n} | reduced_train_loss: 9 | train_step_timing in s: 2.0"),
    ("maxtext", "", "completed step: {n}, seconds: 2.000, loss: 9.0"),
    ("torchtitan", "", "2025-01-01 10:00:0{t},100 - INFO - \x1b[31mstep:  {n}  \x1b[32mloss: 9.0"),
    ("deepspeed", "", "[2025-01-01 10:00:0{t},100] global_step={n}, RunningAvgSamplesPerSec=7"),
    ("huggingface", "Total optimization steps = 3\n", " 33%|#  | {n}/3 [00:0{t}<00:09, 9s/it]"),
    ("automodel", "", "2025-01-01 10:00:0{t} | INFO | root | step {n} | epoch 0 | loss 9.0 | lr 1"),
    ("nanotron", "", "01/31/2025 10:00:0{t} [INFO]: iteration: {n} / 9 | "
                     "elapsed_time_per_iteration_ms: 2K | lm_loss: 9"),
    ("nanogpt", "", "iter {n}: loss 9.0000, time 2000.00ms, mfu 31.00%"),
    ("lightning", "", "Epoch 0:  33%|#  | {n}/9 [00:0{t}<00:09, 0.50it/s, v_num=0]"),
    ("mlperf", "", ':::MLLOG {{"key": "tracked_stats", "value": {{"train_step_time": 2.0, '
                   '"reduced_train_loss": 9}}, "metadata": {{"step": {n}}}}}')])
def test_each_framework_is_read_as_it_prints(summary, framework, head, line):
    found = summary(head + "".join(line.format(n=n, t=2 * n) + "\n" for n in (1, 2, 3)))
    assert (found["framework"], found["median_step_s"]) == (framework, pytest.approx(2))


def test_megatron_without_a_loss_is_sound_beside_a_finite_norm(summary):
    assert kinds(summary(megatron([1]) + megatron([2, 3], loss="grad norm: 0.5 | "))) == []


@pytest.mark.parametrize("text, steps", [
    (megatron([10, 20, 30]), 30), (megatron([801, 810, 820]), 20),
    ("successfully loaded checkpoint from c at iteration 17\n" + megatron([20, 30, 40]), 23)])
def test_megatrons_first_line_covers_the_steps_since_its_start(saved, text, steps):
    slow_first = text.replace("2000.0", "62000.0", 1)
    first_steps = steps - (19 if "801" in text else 20)
    found = answer("inspect", saved(slow_first))["summary"]
    assert found["samples_per_s"] == pytest.approx(8 * steps / (2 * steps + 60 * first_steps))


def test_a_step_time_that_another_rank_cut_short_is_left_out(summary):
    torn = megatron([3]).replace("2000.0", "20 saving checkpoint")
    assert summary(megatron([1, 2]) + torn)["records"] == 2


def test_a_nan_counts_on_whichever_rank_shows_it(summary):
    found = summary("".join(
        f"[rank{rank}]:2025-01-01 10:00:0{step},1 - INFO - step: {step}  loss: {loss}\n"
        for step in (1, 2, 3, 4) for rank, loss in ((0, -1), (3, "nan" if step > 2 else 5))))
    assert (found["failed_steps"], kinds(found)) == (2, ["nan-loss"])


def test_the_trainers_hidden_nan_counts_beside_a_csv(summary):
    assert kinds(summary(CSV + "{'loss': 0.0, 'grad_norm': nan}\n")) == ["nan-loss"]


def test_a_batch_in_tokens_gives_the_work_and_a_setting(summary):
    found = summary("Trainer is initialized with 50 tokens per DP rank, 400 tokens per train step, "
                    "maximum context length 25, total steps 3 (warmup 1)\n" + "".join(
                        f"2025-01-01 10:00:0{2 * n},1 step: {n}  loss: 5\n" for n in (1, 2, 3)))
    assert (found["tokens_per_s"], found["end"]) == (pytest.approx(200), "total")
    assert found["settings"] == {"global_batch": "400 tokens", "sequence_length": "25"}


@pytest.mark.parametrize("engine, retried", [("", 0), ("step={n}, skipped=0\n", 2)])
def test_deepspeeds_timer_alone_shows_no_step_done_twice(summary, engine, retried):
    line = engine + "[2025-01-01 10:{minute}:0{n},1] global_step={n}, RunningAvgSamplesPerSec=7\n"
    found = summary("".join(line.format(minute=at, n=n) for at in (10, 20) for n in (1, 2, 3)))
    assert (kinds(found), found["retried_steps"]) == (["restart"], retried)


def test_the_output_that_a_pilot_saved_is_timed_by_its_own_stamps(summary):
    lines = [(0.25 * step + 0.01 * rank, rank, f"step: {step}  loss: 5")
             for step in range(9) for rank in (0, 1)]
    lines.append((2.1, 1, "Received 15 death signal, shutting down workers"))
    found = summary("".join(f"{1.7e9 + at:.6f} [rank {rank} on n{rank}] {text}\n"
                            for at, rank, text in lines))
    assert (found["records"], found["median_step_s"], kinds(found)) == (8, 0.25, [])


def test_a_pattern_reads_standard_input():
    found = answer("inspect", "-", "--pattern", r"it (?P<step>\d+): (?<step_time_ms>\S+) ms",
                   input="it 1: 250 ms\nsaving\nit 2: 250 ms\n")
    assert (found["kind"], found["summary"]["median_step_s"]) == ("step-log", 0.25)


@pytest.mark.parametrize("pattern", ["(", r"\d+", r"(?P<time>\d+)"])
def test_a_useless_pattern_is_refused(saved, pattern):
    assert "--pattern" in shakedown("inspect", saved(CSV), "--pattern", pattern, expect=2).stderr


def test_the_hugging_face_callback_prints_the_csv(tmp_path, summary):
    (tmp_path / "transformers.py").write_text("class TrainerCallback: pass\n")
    trainer = """
import time
from types import SimpleNamespace as Fields
from step_csv import StepCsv
args = Fields(train_batch_size=4, gradient_accumulation_steps=2, world_size=3)
callback = StepCsv()
callback.on_train_begin(args, Fields(is_world_process_zero=True, max_steps=3), None, model=None)
for step in (1, 2, 3):
    time.sleep(0.01)
    print(" 33%|#  | 1/3", end="")
    callback.on_step_end(args, Fields(is_world_process_zero=True, global_step=step), None)
"""
    path = os.pathsep.join([str(tmp_path), str(ROOT / "examples" / "huggingface")])
    found = summary(subprocess.check_output([sys.executable, "-B", "-c", trainer],
                                            env={"PYTHONPATH": path}))
    assert (found["records"], found["global_batch"], found["end"]) == (3, 24, "total")


def test_a_lasting_slowdown_leads_the_answer_with_its_first_step(saved):
    log = saved("step,step_time_s\n" + "".join(
        f"{step},{(2.14 if step >= 120 else 2) + step % 3 / 100}\n" for step in range(1, 201)))

    assert shakedown("inspect", log).stdout.count("7% longer since step 120") == 1
    assert [found["from_step"] for found in answer("inspect", log)["summary"]["slowdowns"]] == [120]
