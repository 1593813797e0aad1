"""The planners on a run directory whose measurements are made up, so that the answer is known."""

import json

import pytest
from harness import answer, shakedown
from pytest import approx

HOSTS = {"baseline": ["a1", "a2", "a3", "a4"], "candidate": ["a1", "a2", "b1", "b2"]}
SIDES = "".join(f"[{side}]\nhosts = {json.dumps(hosts)}\n" for side, hosts in HOSTS.items())
COMMAND = '[job]\nmeasure = 20\ncommand = "train"\nparallel = { tp = 8, pp = 1 }\n'
REPLAY = """[job]
measure = 20
[job.replay]
compute = "200ms"
collectives = [{ op = "all_reduce", size = "100kB" }]
checkpoint_every = 5
checkpoint_size = "1GB"
"""


def records(side, step_s):
    """In a zone a ring step takes 10 us and a host sends 1 GB/s. A checkpoint takes 2 s."""
    ranks = [{"rank": rank, "host": host, "zone": host[0]} for rank, host in enumerate(HOSTS[side])]
    rows = [{"collective": "all_reduce", "size_bytes": size, "ranks": 4,
             "time_us": {"median": 60 + 1.5 * size / 1000}} for size in [1000, 10**6, 10**8]]
    steps = [{"step": step, "step_time_s": step_s, "tokens": 1000,
              "timestamp_s": step * step_s + (step - 1) // 5 * 2} for step in range(1, 21)]
    return [("sweep", {"placement": side, "backend": "mpi", "ranks": ranks, "rows": rows}),
            ("run", {"placement": side, "ranks": ranks, "log": {"records": steps}})]


def write_run(folder, job=REPLAY, steps_s=(0.2, 0.23), finished=True):
    """The zones are 10 ms apart, there and back, and the link is as fast as the hosts."""
    plan = {side: {"name": side, "hosts": [{"name": host, "zone": host[0]} for host in hosts]}
            for side, hosts in HOSTS.items()}
    (folder / "run.json").write_text(json.dumps(
        {"format": 1, "plan": {**plan, "recipe": SIDES + job, "looks": [3]}}))
    link = {"from": "a", "to": "b", "rtt_us": {"median": 10000}, "throughput_bits_per_s": 8e9}
    found = [("net", {"zone_pairs": [link]})]
    if finished:
        found += records("baseline", steps_s[0]) + records("candidate", steps_s[1])
    (folder / "records.jsonl").write_text(
        "".join(json.dumps({"type": kind, "at_s": 0, "data": data}) + "\n" for kind, data in found))
    return folder


def test_all_reduce_is_fitted_to_the_sweep(tmp_path):
    reply = answer("plan", "allreduce", write_run(tmp_path), "--bytes", "1GB", "--hosts", 16,
                   "--zones", 1)
    assert reply["inputs"]["latency_s"]["origin"] == "measured"
    assert reply["inter_host_s"] == approx(30 * 10e-6 + 30 / 16)


@pytest.mark.parametrize("flags, step_s", [
    ([], 0.23), (["--zones", 1], 0.2), (["--rtt", "20ms"], 0.26), (["--delay", "10ms"], 0.26),
    (["--rate", "8Mbit"], 0.23 + 2 * (0.1 - 0.00015))])
def test_step_starts_from_the_pilot_and_follows_the_link(tmp_path, flags, step_s):
    reply = answer("plan", "step", write_run(tmp_path), *flags)
    assert reply["step_s"] == approx(step_s)
    assert reply["inputs"]["candidate_step_s"]["origin"] == "measured"


@pytest.mark.parametrize("flags, step_s", [
    ([], 0.212), (["--rtt", "100ms"], 0.212 + 0.135), (["--rtt", "1ms"], 0.2012)])
def test_a_replay_near_the_formula_does_not_scale_other_links(tmp_path, flags, step_s):
    """The formula gives the pilot's link 15 ms. TCP's pace alone makes that 12 ms, or 18."""
    reply = answer("plan", "step", write_run(tmp_path, steps_s=(0.2, 0.212)), *flags)
    assert reply["step_s"] == approx(step_s)


def test_a_gain_from_mpis_other_protocol_is_not_promised(tmp_path):
    run = write_run(tmp_path, REPLAY.replace("100kB", "256KiB"), steps_s=(0.2, 0.245))
    reply = answer("plan", "step", run, "--hosts", 8)
    assert reply["step_s"] < 0.23 < 0.245 < reply["ranges"]["step_s"]["high"]
    assert reply["ranges"]["throughput_ratio"]["low"] < 0.2 / 0.245
    assert any("64 KiB" in note for note in reply["notes"])


def test_a_loss_that_the_link_cannot_explain_is_not_scaled_with_it(tmp_path):
    reply = answer("plan", "step", write_run(tmp_path, steps_s=(0.2, 0.5)), "--rtt", "20ms")
    assert reply["step_s"] == approx(0.515)
    assert "explain little" in reply["warnings"][0]


def test_a_shape_is_fitted_to_the_pilot_and_then_scaled(tmp_path):
    run = write_run(tmp_path, COMMAND, steps_s=(20, 20))
    shape = ("--parameters 1e9 --layers 16 --hidden 2048 --sequence-length 2048 --global-batch 512 "
             "--instance-type p5 --zones 1").split()
    assert answer("plan", "step", run, *shape)["step_s"] == approx(20, rel=0.001)
    assert 10 < answer("plan", "step", run, *shape, "--hosts", 8)["step_s"] < 12


def test_a_command_job_needs_its_traffic_described(tmp_path):
    run = write_run(tmp_path, COMMAND)
    assert "--bytes" in shakedown("plan", "step", run, expect=2).stderr
    assert answer("plan", "step", run, "--bytes", "1MB", "--rtt", "20ms")["step_s"] == approx(0.26)


@pytest.mark.parametrize("planner", [["step"], ["allreduce", "--bytes", "1GB"]])
def test_a_pilot_that_measured_too_little_is_refused(tmp_path, planner):
    run = write_run(tmp_path, finished=False)
    assert "it has no" in shakedown("plan", *planner, run, expect=2).stderr


def test_checkpoint_takes_the_measured_write_rate_and_step(tmp_path):
    reply = answer("plan", "checkpoint", write_run(tmp_path), "--size", "100GB", "--mtbf", "4h")
    assert reply["inputs"]["write_rate_bytes_per_s"]["origin"] == "measured"
    assert reply["write_s"] == approx(50)
    assert reply["interval_steps"] == round(reply["daly_interval_s"] / 0.23)


def test_a_block_takes_no_rate_for_a_size_that_was_neither_run_nor_modelled(tmp_path):
    block = ["plan", "block", write_run(tmp_path), "--tokens", "1e9", "--hosts"]
    rate = answer(*block, 4)["inputs"]["tokens_per_s"]
    assert (rate["value"], rate["origin"]) == (approx(1000 / 0.23), "measured")
    assert "not measured" in shakedown(*block, 8, expect=2).stderr


def add_record(run, kind, data):
    with open(run / "records.jsonl", "a") as file:
        file.write(json.dumps({"type": kind, "at_s": 0, "data": data}) + "\n")


def test_checkpoint_takes_the_drills_restart_and_the_storage_stages_rate(tmp_path):
    run = write_run(tmp_path, COMMAND)
    add_record(run, "storage", {"placement": "candidate", "checkpoint_bytes_per_s": 4e9})
    add_record(run, "drill", {"placement": "candidate", "outcome": "recovered", "total_s": 500,
                              "prepare_s": 300, "recover_s": 80})
    reply = answer("plan", "checkpoint", run, "--size", "100GB", "--mtbf", "4h")
    inputs = {key: (entry["value"], entry["origin"]) for key, entry in reply["inputs"].items()}
    assert inputs["restart_s"] == (120, "measured")
    assert inputs["image_pull_s"] == (300, "measured")
    assert reply["write_s"] == approx(25)
    assert reply["goodput_without_image_pull"] > reply["goodput"]


def write_journal(folder, causes):
    """Each start runs for an hour on 8 hosts, and the next comes a day after it."""
    events = [{"event": "began", "format": 1}]
    for day, cause in enumerate(causes):
        events += [{"event": "started", "at_s": day * 86400,
                    "hosts": [{"name": f"a{host}"} for host in range(8)]},
                   {"event": "stopped", "at_s": day * 86400 + 3600, "cause": cause}]
    (folder / "journal.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return folder


def test_a_journal_gives_the_time_between_failures_with_its_interval(tmp_path):
    folder = write_journal(tmp_path, ["crash", "interrupted", "hang", "finished"])
    reply = answer("plan", "checkpoint", folder, "--write-time", "10s")
    assert reply["mtbf_s"] == approx(7200)
    assert reply["ranges"]["mtbf_s"] == approx({"low": 2287, "high": 40522}, rel=0.001)
    larger = answer("plan", "checkpoint", "--journal", folder / "journal.jsonl", "--hosts", 16,
                    "--write-time", "10s")
    assert larger["mtbf_s"] == approx(3600)


def test_a_journal_without_a_failure_gives_only_a_bound(tmp_path):
    journal = write_journal(tmp_path, ["finished"])
    reply = answer("plan", "checkpoint", journal, "--write-time", "1s")
    assert reply["mtbf_s"] == approx(3600 / 3, rel=0.01)
    assert "lower bound" in reply["warnings"][0]
