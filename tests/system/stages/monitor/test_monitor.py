"""The monitors in a pilot: a lab with stand-in devices, then hosts and tools that fail."""

import json
import subprocess
from pathlib import Path

import pytest
from harness import answer, processes_with, shakedown, wait_until
from recipes import write_recipe

SLOW_STEPS = {6, 13, 17}

# a1, which prints the steps, has a wrong clock. a2 has ENA, and b1 has EFA. Both have GPUs.
REACH = """
host=$1; shift
case $host in
a1) set -- env LD_PRELOAD=$HERE/host.so SKEW_S=-1000 "$@" ;;
a2) set -- env LD_PRELOAD=$HERE/host.so ENA_COUNT=$HERE/ena PATH=$HERE/bin:$PATH "$@" ;;
b1) set -- env PATH=$HERE/bin:$PATH unshare --mount sh -c \\
      'mount --bind $HERE/class /sys/class && exec "$@"' sh "$@" ;;
esac
export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
exec shakedown lab exec $host -- "$@"
"""

# An older driver's. Its two GPUs wait, and so draw less, while the file `stalled` exists.
NVIDIA_SMI = """#!/usr/bin/python3
import os, sys, time
if "clocks_throttle_reasons.active" not in sys.argv[1]:
    sys.exit(2)
while True:
    reading = "5, 200.00" if os.path.exists(os.environ["HERE"] + "/stalled") else "99, 700.00"
    print(f"0, {reading}, 0x0000000000000004\\n1, {reading}, 0x0000000000000000", flush=True)
    time.sleep(int(sys.argv[-1]) / 1000)
"""

JOB = f"""
import os, pathlib, time
def count(path, more):
    pathlib.Path("next").write_text(str(int(pathlib.Path(path).read_text()) + more))
    os.rename("next", path)
print("step,step_time_s,tokens")
for step in range(1, 24):
    began = time.monotonic()
    if step in {SLOW_STEPS}:
        open("stalled", "w").close()
        time.sleep(0.2)
        count("class/infiniband/rdmap0/ports/1/hw_counters/rx_drops", 100)
        time.sleep(0.2)
        os.remove("stalled")
    elif step == 3:
        count("ena", 7)
    time.sleep(0.08)
    print(step, 0.48 if step in {SLOW_STEPS} else time.monotonic() - began, 1000, sep=",")
"""

LAB_RECIPE = """
[cluster]
launcher = ["sh", "{here}/reach", "{{host}}"]
hosts = "hosts.txt"
[candidate]
hosts = ["a1", "a2", "b1"]
[preflight]
enabled = false
[net]
stages = "rtt"
duration = "100ms"
[collectives]
enabled = false
[monitor]
interval = "50ms"
[policy]
min_tokens_per_s = 1
[job]
command = "/usr/bin/python3 -u job.py"
per = "job"
directory = "."
warmup = 2
measure = 20
"""


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture(scope="module")
def lab_pilot(tmp_path_factory):
    here = tmp_path_factory.mktemp("monitor")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", here / "host.so",
                    Path(__file__).with_name("monitored_host.c")], check=True)
    write_program(here / "bin" / "nvidia-smi", NVIDIA_SMI)
    efa = here / "class/infiniband/rdmap0/ports/1/hw_counters"
    efa.mkdir(parents=True)
    for path, text in [(efa / "rx_drops", "0"), (here / "ena", "0"), (here / "reach", REACH),
                       (here / "job.py", JOB), (here / "pilot.toml", LAB_RECIPE.format(here=here)),
                       (here / "hosts.txt", "a1 zone=a\na2 zone=a\nb1 zone=b\n")]:
        path.write_text(text)
    done = shakedown("lab", "--hosts-per-zone", 2, "--delay", "2ms", "--", "shakedown", "pilot",
                     "pilot.toml", "--out", "run", "--json", cwd=here, env={"HERE": str(here)})
    return here, json.loads(done.stdout)["timeline"]


def job_runs(timeline):
    return [stage for stage in timeline["stages"] if stage["stage"] == "job"]


def totals(stage):
    return {signal["signal"]: signal["total"] for signal in stage["signals"]}


def records(folder, kind):
    lines = (folder / "run" / "records.jsonl").read_text().splitlines()
    return [record["data"] for record in map(json.loads, lines) if record["type"] == kind]


@pytest.mark.quiet
def test_slow_steps_are_tied_to_their_signal_and_host_despite_a_wrong_clock(lab_pilot):
    _, timeline = lab_pilot
    assert job_runs(timeline)[0]["clocks"]["offset_s"] == pytest.approx(-1000, abs=1)
    (side,) = timeline["slow_steps"]
    found = {one["signal"]: one for one in side["coincidences"]}
    assert {step["step"] for step in found["efa_drops"]["steps"]} >= SLOW_STEPS
    assert found["gpu_busy_percent"]["in_slow_steps"] < found["gpu_busy_percent"]["in_other_steps"]
    assert not {"ena_bandwidth_exceeded", "gpus_throttled"} & set(found)
    assert found["efa_drops"]["host"] == "b1"


def test_every_stage_and_run_has_its_counters_and_round_trips(lab_pilot):
    here, timeline = lab_pilot
    # A stage that is over within one interval has no log.
    stages = [stage["stage"] for stage in timeline["stages"] if stage["stage"] != "zone try"]
    assert stages == ["net", "job", "job", "job"]
    assert totals(timeline["stages"][0])["tcp_segments"] > 0
    for log in records(here, "monitor")[-3:]:
        by_host = {series["signal"]: series["host_totals"] for series in log["series"]}
        assert by_host["efa_drops"] == [None, None, 300]
        assert by_host["ena_bandwidth_exceeded"] == [None, 7, None]
        inside, across = log["round_trips"]
        assert inside["rtt_us"]["min"] < 4000 < across["rtt_us"]["min"] < 8000


def test_the_power_swing_is_that_of_all_gpus_together(lab_pilot):
    swing = lab_pilot[1]["power_swing"]
    assert swing["hosts"] == 2
    assert (swing["low_w"], swing["high_w"]) == pytest.approx((800, 2800))


def test_the_probe_stays_out_of_the_bill(lab_pilot):
    here, timeline = lab_pilot
    for run, stage in zip(records(here, "run"), job_runs(timeline)):
        assert run["traffic"]["flows"] == []
        assert run["traffic"]["unexplained_bytes"] < totals(stage)["sent_bytes"] / 4


def test_the_report_shows_the_finding_and_the_plot(lab_pilot):
    page = (lab_pilot[0] / "run" / "report.html").read_text()
    timeline = page.split('<section id="timeline">')[1].split("</section>")[0]
    for words in ["<td>EFA drops</td>", "swing together by 2,000 W", "round trip, a to b</text>",
                  "clocks were corrected by up to", ", slow\n"]:
        assert words in timeline


def pilot_with_faults(folder, more=""):
    """Each agent notes its process id, and finds an nvidia-smi that never answers."""
    write_program(folder / "bin" / "nvidia-smi", "#!/bin/sh\ntrap '' TERM\nexec sleep 600\n")
    (folder / "reach").write_text(
        f'[ -e "$0.$1.dead" ] && exit 255\n'
        f'echo $$ > "$0.$1"; shift; PATH={folder}/bin:$PATH exec "$@"\n')
    recipe = write_recipe(
        folder, {'"local"': json.dumps(["sh", str(folder / "reach"), "{host}"])},
        "[preflight]\nenabled = false\n[policy]\nrepetitions = 1\n" + more)
    return answer("pilot", recipe, "--out", folder / "run", expect=None,
                  env={"MARK": str(folder / "mark")})


def test_a_lost_host_and_a_hung_nvidia_smi_read_as_unknown(tmp_path):
    (tmp_path / "candidate-1.sh").write_text("sleep 1; touch reach.b1.dead; kill $(cat reach.b1)\n")
    timeline = pilot_with_faults(tmp_path)["timeline"]
    whole, broken = job_runs(timeline)
    assert (whole["silent_hosts"], broken["silent_hosts"]) == ([], ["b1"])
    assert totals(broken)["tcp_segments"] is None
    assert timeline["power_swing"] is None
    assert not [signal for signal in totals(whole) if signal.startswith("gpu")]
    wait_until(lambda: not processes_with(str(tmp_path / "mark")))


def test_the_recipe_turns_the_monitors_off(tmp_path):
    assert pilot_with_faults(tmp_path, "[monitor]\nenabled = false\n")["timeline"] is None


def test_an_interval_that_would_load_the_hosts_is_refused(tmp_path):
    error = pilot_with_faults(tmp_path, '[monitor]\ninterval = "1ms"\n')["error"]
    assert "monitor.interval" in error["cause"] and "50 ms" in error["next_step"]
