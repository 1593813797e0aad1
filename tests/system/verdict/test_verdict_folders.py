import shutil
from pathlib import Path

from harness import DATA, answer, shakedown
from traces import trace_text

SECRET = "AWS_SECRET_ACCESS_KEY=not-for-the-report\n"


def nccl_tests_output(time_us):
    ranks = "".join(f"#  Rank  {rank} Group  0 Pid  7 on n{rank} device  0 [0x10] NVIDIA H100\n"
                    for rank in (0, 1))
    rows = ""
    for size in (1 << 20, 1 << 24):
        rate = size / time_us / 1000
        timing = f"{time_us} {rate:.2f} {rate:.2f} 0"
        rows += f"{size} {size // 4} float sum -1 {timing} {timing}\n"
    return (SECRET + "# Collective test starting: all_reduce_perf\n"
            "# nThread 1 nGpus 1 minBytes 8 maxBytes 16777216 step: 2(factor) validation: 1\n"
            f"# Using devices\n{ranks}"
            "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
            f"{rows}# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 9.1\n")


def make_sides(folder, with_steps):
    for side, time_us in (("a", 100), ("b", 250)):
        (folder / side).mkdir()
        (folder / side / "curve.txt").write_text(nccl_tests_output(time_us))
        for run in range(3 if with_steps else 0):
            (folder / side / f"{run}.csv").write_text("step,step_time_s,tokens\n" + "".join(
                f"{step},0.500{run},1000\n" for step in range(1, 60)))
    return "verdict", "--baseline", folder / "a", "--candidate", folder / "b"


def test_a_folders_step_logs_decide_and_its_other_files_are_listed(tmp_path):
    command = make_sides(tmp_path, with_steps=True)
    (tmp_path / "b" / "env.txt").write_text(SECRET)
    (tmp_path / "b" / "t.json").write_text(trace_text())
    shutil.copy(DATA / "tensorboard" / "plain.tfevents", tmp_path / "b")
    told = answer(*command, "--report", tmp_path / "r.html")
    assert (told["verdict"], len(told["candidate"]["runs"])) == ("accept", 3)
    assert {Path(file["file"]).name: file["kind"] for file in told["imported"]} == {
        "curve.txt": "nccl-tests", "env.txt": None, "t.json": "trace", "plain.tfevents": None}
    page = (tmp_path / "r.html").read_text()
    assert "Inside the job" in page and "all_reduce: bus bandwidth" in page
    assert "not-for-the-report" not in page + str(told)


def test_a_link_to_the_latest_log_counts_once_and_is_not_called_unreadable(tmp_path):
    command = make_sides(tmp_path, with_steps=True)
    (tmp_path / "b" / "latest.csv").symlink_to("2.csv")
    told = answer(*command)
    assert len(told["candidate"]["runs"]) == 3
    assert "passed over" not in str(told["warnings"])
    assert "given twice" in shakedown(*command, tmp_path / "b", expect=2).stderr


def test_nccl_tests_alone_are_compared_but_only_the_job_can_decide(tmp_path):
    command = make_sides(tmp_path, with_steps=False)
    assert [point["time_ratio"] for point in answer(*command, expect=3)["curves"]] == [2.5, 2.5]
    text = shakedown("verdict", "--baseline", tmp_path / "a" / "curve.txt",
                     "--candidate", tmp_path / "b" / "curve.txt", expect=3).stdout
    assert "only the job can decide" in " ".join(text.split()) and "2.50" in text


def test_a_folder_with_nothing_readable_is_refused(tmp_path):
    (tmp_path / "env.txt").write_text(SECRET)
    done = shakedown("verdict", "--baseline", tmp_path, "--candidate", tmp_path, expect=2)
    assert "nothing that can be read" in done.stderr
