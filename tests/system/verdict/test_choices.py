"""The table of choices, on a pilot whose measurements are made up, so that the answer is known."""

import json
import time

import pytest
from harness import answer
from pytest import approx

HOSTS = {"baseline": ["a1", "a2"], "candidate": ["a1", "b1"]}
STEP_S = {"baseline": 0.2, "candidate": 0.2 / 0.98}
TOKENS = 1e9


def offer(name, kind, fee_usd, hosts=2, hours=240):
    return {"id": name, "instance_type": kind, "instances": hosts, "start_s": time.time() + 3600,
            "duration_h": hours, "fee_usd": fee_usd}


def measurements(side, calls):
    ranks = [{"rank": rank, "host": host, "zone": host[0]} for rank, host in enumerate(HOSTS[side])]
    rows = [{"collective": "all_reduce", "size_bytes": size, "ranks": 2,
             "time_us": {"median": 20 + size / 1000}} for size in [1000, 10**8]]
    steps = [{"step": step, "step_time_s": STEP_S[side], "tokens": 1000} for step in range(1, 21)]
    return [("sweep", {"placement": side, "backend": "nccl", "ranks": ranks, "rows": rows,
                       "job": {"source": "step replay", "calls": calls}}),
            ("run", {"placement": side, "ranks": ranks, "log": {"records": steps, "end": "window"},
                     "traffic": {"flows": []}})]


def write_pilot(folder, product=None, knows_calls=True, **decision):
    plan = {side: {"name": side, "hosts": [{"name": host, "zone": host[0]} for host in hosts]}
            for side, hosts in HOSTS.items()}
    plan["decision"] = {"hosts_per_zone": [2, 1], "tokens": TOKENS, "host_hour_usd": 50,
                        "goodput": 1, **decision}
    plan["recipe"] = ('baseline.hosts = ["a1", "a2"]\ncandidate.hosts = ["a1", "b1"]\n'
                      'job = { measure = 20, command = "train" }')
    (folder / "run.json").write_text(json.dumps({"format": 1, "plan": {**plan, "looks": [1]}}))
    calls = [{"collective": "all_reduce", "size_bytes": 10**6, "calls_per_step": 1}] * knows_calls
    link = {"from": "a", "to": "b", "rtt_us": {"median": 4000}, "throughput_bits_per_s": 8e9}
    found = [("net", {"zone_pairs": [link]}), *measurements("baseline", calls),
             *measurements("candidate", calls)]
    if product:
        found.append(("host-products", {"a1": product, "a2": product}))
    (folder / "records.jsonl").write_text(
        "".join(json.dumps({"type": kind, "at_s": 0, "data": data}) + "\n" for kind, data in found))
    return folder


@pytest.mark.parametrize("known, chosen", [
    ({"product": "p5.48xlarge"}, "same"), ({"instance_type": "p5"}, "same"), ({}, None)])
def test_only_a_block_of_the_pilots_type_is_chosen(tmp_path, known, chosen):
    offers = [offer("cheap", "p4d.24xlarge", 1000), offer("same", "p5.48xlarge", 9000)]
    reply = answer("plan", "cost", write_pilot(tmp_path, offers=offers, **known))
    assert [row["offer"] for row in reply["choices"][2:]] == [chosen, chosen]
    assert any("p4d.24xlarge" in warning for warning in reply["warnings"])


def test_a_larger_job_gets_the_models_figure_and_its_error(tmp_path):
    reply = answer("plan", "cost", write_pilot(tmp_path, hosts_per_zone=[4, 4]))
    span = reply["choices"][0]
    without_loss_s = TOKENS / (4 * 1000 / 0.2)
    assert (span["basis"], span["predicted"]) == ("step model", True)
    assert span["time_s"] > without_loss_s / 0.97
    # The lab's link, which gave 0.980 on two hosts, gave 0.941 on eight.
    assert span["low_time_s"] < without_loss_s / 0.941 < span["high_time_s"]
    assert any("2 hosts only" in warning for warning in reply["warnings"])


def test_without_a_model_another_size_has_no_figures(tmp_path):
    run = write_pilot(tmp_path, knows_calls=False, offers=[offer("large", None, 10, hosts=16)])
    span, one_zone, wait, _ = answer("plan", "cost", run)["choices"]
    assert (one_zone["basis"], one_zone["time_s"]) == ("measured", approx(TOKENS * 0.2 / 1000))
    for row in [span, wait]:
        assert (row["basis"], row["time_s"], row["total_usd"]) == ("not measured", None, None)
    assert not wait["offer"]


def test_a_block_must_hold_the_work_at_the_slow_end_of_the_range(tmp_path):
    roomy = offer("roomy", None, 9000, hosts=8)
    wait = answer("plan", "cost", write_pilot(tmp_path, offers=[roomy]))["choices"][2]
    # From now, an hour passes until its start. Its last half hour is lost.
    hours = (wait["time_s"] + wait["high_time_s"]) / 2 / 3600 - 1 + 0.5
    run = write_pilot(tmp_path, offers=[offer("tight", None, 10, hosts=8, hours=hours), roomy])
    assert answer("plan", "cost", run)["choices"][2]["offer"] == "roomy"


def test_a_block_for_a_larger_job_is_sized_by_the_slow_end(tmp_path):
    reply = answer("plan", "block", write_pilot(tmp_path), "--tokens", TOKENS, "--hosts", 8)
    rate = reply["inputs"]["tokens_per_s"]
    assert rate["origin"] == "assumed" and 19000 < rate["value"] < 4 * 1000 / 0.2
    assert rate["value"] == reply["ranges"]["tokens_per_s"]["low"]
