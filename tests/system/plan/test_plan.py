"""The planners that work from flags and fault traces."""

import json
import math
import random

import pytest
from harness import answer, shakedown
from pytest import approx

ALLREDUCE = "allreduce --bytes 16GB --hosts 256 --gpus-per-host 8 --network 3200Gbit"
CHECKPOINT = "checkpoint --parameters 70e9 --write-rate 20GB/s --mtbf 4h"
SPARES = "spares --hosts 256 --faults-per-1000-host-days 4.2 --repair 5.54d"
BLOCK = "block --hosts 64 --write-time 56s --mtbf 4h --repair 1s"
SHAPE = ("step --parameters 70B --layers 80 --hidden 8192 --sequence-length 4096 "
         "--global-batch 1024 --hosts 32 --instance-type p5")


def plan(line, *more):
    return answer("plan", *line.split(), *more)


def event(host, day, kind, level="Hardware"):
    return {"node_id": host, "event_time": day, "event_type": f"fault_{kind}",
            "fault_type": {"Level": level, "Class": "GPU", "Desc": "ECC"}}


@pytest.fixture
def bursty_trace(tmp_path):
    """Of 100 days, ten hosts are down together for five, and two others for one day each."""
    faults = [("x", 0, 1), ("y", 99, 100)] + [(f"h{n}", 50, 55) for n in range(10)]
    events = [event(host, day, kind) for host, start, end in faults
              for day, kind in [(start, "start"), (end, "end")]]
    (tmp_path / "trace.json").write_text(json.dumps(events))
    return tmp_path / "trace.json"


def test_plan_alone_lists_the_planners():
    assert {"allreduce", "step", "checkpoint", "spares", "block"} <= set(plan("")["planners"])


def test_all_reduce_gives_the_worked_figure_and_marks_its_inputs():
    reply = plan(ALLREDUCE + " --efficiency 0.7")
    assert reply["inter_host_s"] == approx(0.11384, rel=1e-4)
    assert reply["intra_host_s"] == approx(2 * 7 / 8 * 16 / (450 * 0.7))
    assert reply["inputs"]["efficiency"]["origin"] == "given"
    assert plan(ALLREDUCE)["inputs"]["efficiency"]["origin"] == "assumed"
    text = shakedown("plan", *ALLREDUCE.split()).stdout
    assert "2(n-1)/n" in text and "114 ms" in text and "not measured" in text


def test_a_network_rate_that_is_not_published_is_said_to_be_a_guess():
    question = "allreduce --bytes 16GB --hosts 4 --instance-type p6e-gb300"
    assert "not published" in plan(question)["warnings"][0]
    assert plan(question + " --network 3200Gbit")["warnings"] == []


def test_the_slowest_link_sets_the_pace():
    reply = plan(ALLREDUCE + " --rtt 0us --rate 100Gbit --latency 10us")
    assert reply["inter_host_s"] == approx(2 * 255 / 256 * 16 / 12.5 + 510 * 10e-6)


def test_checkpoint_gives_the_worked_figures():
    reply = plan(CHECKPOINT + " --restart 10min")
    assert reply["size_bytes"] == 1_120_000_000_000
    assert [reply[key] for key in ["write_s", "young_interval_s", "daly_interval_s", "goodput"]] \
        == approx([56, 1269.96, 1232.902, 0.877065], rel=1e-5)


def test_image_pull_is_a_term_of_its_own():
    reply = plan(CHECKPOINT + " --image-pull 10min")
    assert reply["goodput"] == approx(0.877065 * math.exp(-600 / 14400), rel=1e-5)
    assert reply["goodput_without_image_pull"] == approx(0.877065, rel=1e-5)


def test_asynchronous_writes_raise_goodput_but_never_overlap():
    assert plan(CHECKPOINT + " --async-stall 5s")["goodput"] == approx(0.931, abs=0.001)
    assert plan(CHECKPOINT + " --async-stall 1s --interval 10s")["interval_s"] == approx(55)


def test_file_system_is_sized_for_the_target():
    reply = plan("checkpoint --parameters 70e9 --mtbf 4h --target-write 56s")
    assert reply["needed_bytes_per_s"] == approx(20e9)
    assert [row["size_gib"] for row in reply["fsx_lustre"]] == [160800, 81600, 40800, 21600]


def test_counted_interruptions_give_an_interval():
    reply = plan("checkpoint --write-time 56s --interruptions 10 --observed 100h")
    assert reply["ranges"]["mtbf_s"] == approx({"low": 36e4 / 16.962, "high": 36e4 / 5.4254},
                                               rel=1e-4)


@pytest.mark.parametrize("confidence", ["0.99", "99%"])
def test_spares_give_the_worked_figure_and_warn_of_bursts(confidence):
    reply = plan(SPARES, "--confidence", confidence)
    assert reply["spares"] == 12
    # (5.957 / 6.957) ** 30 is the first power under 1%.
    assert reply["burst_spares"] == 29 and "29 spares" in reply["warnings"][0]


def test_an_ultraserver_is_spared_whole():
    reply = plan(SPARES.replace("256", "36"), "--hosts-per-unit", 18)
    assert (reply["spare_units"], reply["spares"]) == (4, 72)


def test_spares_are_sized_from_a_traces_bursts(bursty_trace):
    reply = plan("spares --hosts 20 --fleet-hosts 20 --fault-trace", bursty_trace)
    assert (reply["spares"], reply["independent_spares"]) == (10, 3)
    assert reply["independent_runs_out_share"] == approx(0.05)
    assert reply["inputs"]["faults_per_1000_host_days"]["value"] == approx(6)
    assert plan("spares --hosts 40 --fleet-hosts 20 --fault-trace", bursty_trace)["spares"] == 20
    one = plan("spares --hosts 1 --confidence 90% --fleet-hosts 20 --fault-trace", bursty_trace)
    assert (one["spares"], one["runs_out_share"]) == (0, approx(52 / 2000, abs=0.004))


def test_a_burst_interrupts_a_job_once(bursty_trace):
    reply = plan("checkpoint --write-time 56s --hosts 20 --fleet-hosts 20 --fault-trace",
                 bursty_trace)
    assert reply["mtbf_s"] == approx(100 * 86400 / 3)


@pytest.mark.parametrize("fleet", [[], ["--fleet-hosts", 5]])
def test_a_trace_needs_the_size_of_its_fleet(bursty_trace, fleet):
    done = shakedown("plan", "spares", "--hosts", 4, "--fault-trace", bursty_trace, *fleet,
                     expect=2)
    assert "--fleet-hosts" in done.stderr and "never failed" in done.stderr


@pytest.mark.parametrize("one_a_line", [False, True])
def test_an_end_closes_the_oldest_fault_of_its_type(tmp_path, one_a_line):
    events = [event("a", 1, "start"), event("a", 2, "start", "Other"), event("a", 3, "start"),
              event("a", 4, "end"), event("b", 5, "end"), event("a", 9, "end", "Other")]
    (tmp_path / "t").write_text(
        "\n".join(map(json.dumps, events)) if one_a_line else json.dumps(events))
    reply = answer("inspect", tmp_path / "t")
    assert reply["kind"] == "fault-trace" and "1 fault_end event" in reply["warnings"][0]
    assert reply["summary"] == {
        "faults": 3, "open_faults": 1, "hosts_seen": 1, "most_hosts_down": 1, "span_days": 8,
        "median_repair_days": 3, "mean_repair_days": 5,
        "faults_by_level": {"Hardware": 2, "Other": 1}}


def test_unix_seconds_do_not_pass_for_days(tmp_path):
    events = [event("a", 1, "start"), event("a", 1.7e9, "end")]
    (tmp_path / "t").write_text("[\n" + ",\n".join(map(json.dumps, events)) + "]")
    error = answer("inspect", tmp_path / "t", expect=2)["error"]
    assert error["line"] == 3 and "days" in error["cause"]


@pytest.mark.parametrize("work, days", [("1h", 1), ("10d", 12), ("13d", 21), ("170d", None)])
def test_the_shortest_block_has_a_valid_length(work, days):
    assert plan(BLOCK, "--work", work)["shortest_days"] == days


def test_the_chance_to_finish_agrees_with_a_simulation():
    reply = plan(BLOCK + " --work 103h --duration 5d --interval 20min")
    draw = random.Random(1)

    def time_taken():
        left, taken, restart = 103 * 3, 0, 0
        while (up := draw.expovariate(1 / 14400)) < restart + left * 1256:
            left -= max(0, up - restart) // 1256
            taken, restart = taken + up, 600
        return taken + restart + left * 1256

    simulated = sum(time_taken() <= reply["usable_s"] for _ in range(4000)) / 4000
    assert 0.2 < simulated < 0.9 and reply["probability"] == approx(simulated, abs=0.03)


def test_a_block_without_spares_waits_for_repairs():
    line = ("block --hosts 64 --work 10d --duration 11d --write-time 56s "
            "--faults-per-1000-host-days 4 --repair 300d")
    bare = plan(line)
    # One loss ends the job's chances. Over exponential rates, none comes with 1 / (1 + the mean).
    losses = 64 * 4 / 1000 * (bare["needed_s"] - bare["wait_for_hosts_s"]) / 86400
    assert bare["probability"] == approx(1 / (1 + losses), abs=0.03) and not bare["fits"]
    assert bare["wait_for_hosts_s"] == approx(losses * 300 * 86400, rel=0.1)
    assert f"--spares {bare['spares_needed']}" in bare["warnings"][-1]
    # The 95th percentile of a geometric count with a mean of 2.6.
    assert bare["spares_needed"] == approx(9, abs=1)
    enough = plan(line, "--spares", bare["spares_needed"])
    assert enough["probability"] >= 0.95 and not enough["warnings"]


@pytest.mark.parametrize("faults", ["--mtbf 12h", "--interruptions 4 --observed 10d", ""])
def test_no_block_is_near_certain_without_spares(faults):
    line = f"block --hosts 64 --work 10d --duration 14d --write-time 56s {faults}"
    assert plan(line)["probability"] < 0.6 < 0.95 < plan(line + " --spares 8")["probability"]


def test_spares_are_chosen_where_waiting_for_repairs_costs_more():
    line = "block --hosts 32 --work 10d --write-time 56s --mtbf 12h --block-price 30"
    reply = plan(line)
    spared = plan(line, "--spares", reply["spares_needed"])
    assert reply["choice_hosts"] == 32 + reply["spares_needed"]
    assert reply["choice_usd"] == spared["choice_usd"] < reply["options"][0]["total_usd"] / 2


def test_a_goodput_alone_gives_no_probability():
    reply = plan("block --hosts 8 --work 9.5d --goodput 90% --duration 10d")
    assert (reply["fits"], reply["probability"], reply["shortest_days"]) == (False, None, 11)


@pytest.mark.parametrize("unit, moment, blocks", [(1, "10:59:04", 2), (18, "10:29:04", 5)])
def test_the_final_checkpoint_ends_before_termination(unit, moment, blocks):
    reply = plan(BLOCK + " --work 1d --spares 2 --start 2027-02-27", "--hosts-per-unit", unit)
    assert reply["final_checkpoint_at"] == f"2027-03-01T{moment}Z"
    assert reply["blocks"] == blocks


def test_the_cheapest_way_that_does_the_work_is_chosen():
    line = BLOCK + " --work 10d --block-price 30 --reservation-price 55"
    reply = plan(line)
    assert (reply["choice"], reply["choice_hosts"]) == ("capacity-block", 64)
    assert reply["choice_usd"] == approx(64 * 12 * 24 * 30)
    assert plan(line + " --held-hosts 200")["choice"] == "reservation"
    spot = line + " --spot-price 20 --spot-mtbf 2h --image-pull"
    assert plan(spot, "30s")["choice"] == "spot"
    assert plan(spot, "30min")["choice"] == "capacity-block"


def test_step_follows_the_models_shape():
    reply = plan(SHAPE + " --tp 8 --pp 4")
    flops = (6 * 70e9 + 12 * 80 * 8192 * 4096) * 1024 * 4096
    assert reply["compute_s"] == approx(flops / (256 * 989e12 * 0.5) * 131 / 128)
    assert reply["state_per_gpu_bytes"] == approx(70e9 / 32 * (4 + 12 / 8))
    assert reply["state_fits"] and reply["tensor_in_fast_domain"]
    assert reply["ranges"]["step_s"]["low"] < reply["step_s"] < reply["ranges"]["step_s"]["high"]


def test_step_names_a_layout_that_will_not_work():
    assert plan(SHAPE + " --tp 2")["state_fits"] is False
    assert plan(SHAPE + " --tp 16")["tensor_in_fast_domain"] is False


@pytest.mark.parametrize("link, span", [("--rtt 1ms --rate 10Gbit", "pipeline"),
                                        ("--rtt 50ms --rate 800Gbit", "data")])
def test_the_link_decides_what_should_span_the_zones(link, span):
    assert plan(f"{SHAPE} --tp 8 --pp 4 {link}")["best_span"] == span


def test_a_job_across_zones_has_sockets_inside_each_zone_too():
    line = f"{SHAPE} --tp 8 --pp 4 --overlap 0 --span pipeline --rtt 0us --rate 100Gbit"
    spanning = plan(line)
    # The same job in one zone, with nothing faster than its sockets.
    on_sockets = plan(f"{SHAPE} --tp 8 --pp 4 --overlap 0 --network {100 / 0.7}Gbit")
    assert spanning["step_s"] == approx(on_sockets["step_s"], rel=1e-3)
    assert spanning["inputs"]["socket_rate_bits_per_s"]["value"] == 100e9
    assert plan(line + " --socket-rate 800Gbit")["step_s"] < spanning["step_s"] - 2


def test_a_flag_without_effect_is_named():
    assert "--fleet-hosts" in plan(CHECKPOINT + " --fleet-hosts 4")["warnings"][0]


@pytest.mark.parametrize("line, advice", [
    ("allreduce --bytes 16 --hosts 2 --network 1Gbit", "16GB"),
    ("allreduce --bytes 16GB --hosts 2 --network 3200", "3200Gbit"),
    ("allreduce --bytes 16GB --hosts 2 --network 0", "from 1 kbit/s"),
    ("allreduce --bytes 16GB --hosts -2 --network 1Gbit", "whole number from 1"),
    ("allreduce --bytes 16GB --hosts 2 --instance-type p9", "p5.48xlarge"),
    (ALLREDUCE + " --efficiency 70", "5% or 0.05"),
    ("checkpoint --parameters 70 --write-rate 20GB/s --mtbf 4h", "from 1,000"),
    ("checkpoint --write-time 56s --mtbf 4", "4h"),
    ("checkpoint --write-time 56s --mtbf=-4h", "negative"),
    ("checkpoint --write-time 56s", "--mtbf"),
    (CHECKPOINT + " --faults-per-1000-host-days 4", "only one of"),
    (SPARES + " --confidence 100%", "99.9999%"),
    (BLOCK + " --work 1d --duration 15d", "14d or 21d"),
    (BLOCK + " --work 1d --duration 36h", "1d or 2d"),
    (BLOCK + " --work 1d --duration 189d", "use 182d;"),
    (BLOCK + " --work 1d --start 2027-02-30", "2027-01-15"),
    (SHAPE + " --tp 7", "does not divide"),
    ("spare", "spares"),
])
def test_bad_input_gets_the_valid_choices(line, advice):
    assert advice in shakedown("plan", *line.split(), expect=2).stderr
