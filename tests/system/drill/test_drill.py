"""The drill: alone, as a pilot's last stage, and what it may hurt."""

import os
import pty
import signal
import subprocess
import sys

import pytest
from drills import JOB, drill_recipe
from fake_ec2 import FakeEc2, Refusal, dns_name, instance
from harness import ROOT, SHAKEDOWN, answer, environment, processes_with, shakedown
from interruption import interrupt
from recipes import write_recipe

PHASES = ["detect_s", "teardown_s", "replace_s", "restore_s", "recover_s"]


def run_drill(recipe, confirm="b1,a2", **options):
    return answer("drill", recipe, "--out", recipe.parent / "out", "--confirm-drill", confirm,
                  **options)


def test_the_lab_recipe_recovers_on_a_spare_in_phases_that_agree_with_the_jobs_log(tmp_path):
    out = tmp_path / "out"
    drill = answer("lab", "--", SHAKEDOWN, "drill", ROOT / "examples/lab/pilot.toml",
                   "--out", out)["drill"]
    assert sum(drill[phase] for phase in PHASES) == pytest.approx(drill["total_s"])
    assert drill["replacement"] in ("b3", "b4") and drill["replacement_in_zone"] is True
    assert drill["resumed_from_checkpoint"] and drill["resumes_at_another_world_size"]

    rows = [word.split(",") for log in sorted((out / "drill/candidate").rglob("*.log"))
            for word in log.read_text().split() if word.count(",") == 2 and word[0].isdigit()]
    steps = [(int(step), float(stamp)) for step, _, stamp in rows]
    restart = next(i for i in range(1, len(steps)) if steps[i][0] <= steps[i - 1][0]
                   or steps[i][1] > drill["fault_at_s"] + drill["detect_s"] + drill["teardown_s"])
    assert drill["lost_steps"] == steps[restart - 1][0] - steps[restart][0] + 1
    recovered_at_s = drill["fault_at_s"] + drill["total_s"]
    assert any(step > drill["last_step"] and -0.01 < recovered_at_s - stamp < 1
               for step, stamp in steps[restart:])

    assert "Recovery drill" in shakedown("report", out, "--format", "markdown").stdout
    assert (out / "report.html").read_text().count('class="phase phase-2"') == 2


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_without_a_spare_it_restarts_in_place_and_says_so(tmp_path, fault):
    # The other rank stops stepping when this one does, as in a real job.
    job = JOB.replace("  sleep 0.02\n", "  sleep 0.02\n  while grep -qs '^State:.T' "
                      "/proc/$(cat rank-1.pid)/status; do sleep 1; done\n")
    recipe = drill_recipe(tmp_path, f"spares = []\nfault = '{fault}'\n"
                          "[supervise]\nhang_limit = '2s'\n", job)
    drill = run_drill(recipe, env={"DRILL_MARK": str(tmp_path)})["drill"]
    assert drill["replace_s"] is None and drill["replacement_in_zone"] is False
    assert sum(drill[phase] or 0 for phase in PHASES) == pytest.approx(drill["total_s"])
    assert "no spare in zone b" in drill["not_measured"][0]["why"]
    assert not processes_with(f"DRILL_MARK={tmp_path}")


def test_a_drill_that_lost_an_agent_before_its_fault_is_made_again(tmp_path):
    once = 'if [ "$RANK" = 0 ] && mkdir once; then kill -9 $(cut -d" " -f4 /proc/$KEEPER/stat); fi'
    recipe = drill_recipe(tmp_path, "spares = []\n", once + JOB,
                          {"sh job.sh": "KEEPER=$PPID sh job.sh {scratch}"})
    drill = run_drill(recipe)["drill"]
    assert (drill["outcome"], drill["output"]) == ("recovered", "drill/candidate.attempt-2")


def test_after_ctrl_c_nothing_runs_and_the_drill_resumes(tmp_path):
    command = ["drill", drill_recipe(tmp_path), "--out", tmp_path / "out", "--confirm-drill",
               "b1,a2"]

    interrupt(tmp_path, lambda: (tmp_path / "rank-1.pid").exists(), *command)

    assert answer(*command, "--resume")["drill"]["outcome"] == "recovered"


def test_preparing_the_spare_is_timed_apart(tmp_path):
    drill = run_drill(drill_recipe(tmp_path, "[supervise]\nprepare = 'sleep 0.3'\n"))["drill"]
    assert drill["replacement"] == "b2" and 0.3 <= drill["prepare_s"] <= drill["replace_s"]


@pytest.mark.parametrize("forgetful, code, told", [
    (["candidate"], 1, "The baseline passed it"),
    (["candidate", "baseline"], 3, "The job is at fault")])
def test_a_failed_drill_rejects_unless_the_baseline_fails_too(tmp_path, forgetful, code, told):
    for side in forgetful:
        (tmp_path / f"{side}.forgets").touch()
    result = run_drill(drill_recipe(tmp_path), expect=code)
    assert result["drill"]["outcome"] == "failed" and result["baseline_drill"]["host"] == "a2"
    assert told in result["reasons"][0]["text"]


def test_it_times_a_job_that_restarts_its_own_workers(tmp_path):
    (tmp_path / "launcher.py").write_text(
        "import os, subprocess, sys, time\nwhile True:\n"
        "    subprocess.run(['sh', 'job.sh', sys.argv[1]], env={**os.environ, 'LOCAL_RANK': '0',"
        " 'TORCHELASTIC_RUN_ID': 'x'})\n    time.sleep(1)\n")
    recipe = drill_recipe(tmp_path, "recovery = 'job'\n", changes={
        'command = "sh': f'per = "host"\ncommand = "{sys.executable} launcher.py {{scratch}} # sh'})
    drill = run_drill(recipe, "a1")["drill"]
    assert drill["recovered_by"] == "job" and drill["detect_s"] is None
    assert 1 <= drill["total_s"] == pytest.approx(drill["restore_s"] + drill["recover_s"])


@pytest.mark.parametrize("production, flags, told", [
    ("true", [], "production = false"),
    ("true", ["--confirm-drill", "b1"], "production = false"),
    ("false", [], "--confirm-drill b1,a2"),
    ("false", ["--confirm-drill", "yes"], "name b1,a2"),
    ("false", ["--confirm-drill", "a2"], "name b1,a2")])
def test_outside_the_lab_nothing_starts_unless_allowed(tmp_path, production, flags, told):
    recipe = write_recipe(tmp_path, more=f"[drill]\nproduction = {production}\n")
    assert told in shakedown("drill", recipe, "--out", tmp_path / "out", *flags, expect=2).stderr
    assert not (tmp_path / "out").exists() and not (tmp_path / "started").exists()


def test_a_terminal_is_asked_for_the_host(tmp_path):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"b1\n")
    subprocess.run(["setsid", "--ctty", "--wait", SHAKEDOWN, "drill", drill_recipe(tmp_path),
                    "--out", tmp_path / "out"], stdin=terminal, stderr=terminal, check=True,
                   stdout=subprocess.DEVNULL, env=environment(), timeout=120)
    assert b"Type b1,a2 to allow that" in os.read(keyboard, 4096)


def test_an_unconfirmed_pilot_gives_its_verdict_and_can_add_the_drill_later(tmp_path):
    pilot = ["pilot", drill_recipe(tmp_path), "--out", tmp_path / "out"]
    result = answer(*pilot)
    assert result["verdict"] == "accept" and result["drill"] is None
    assert any("--confirm-drill b1,a2" in warning for warning in result["warnings"])
    assert "time to recover from losing a host" in (tmp_path / "out/report.html").read_text()

    result = answer(*pilot, "--resume", "--confirm-drill", "b1")
    assert result["verdict"] == "accept" and result["drill"]["outcome"] == "recovered"
    assert result["baseline_drill"] is None and not result["candidate"]["runs"][0]["failures"]
    assert not any("--confirm-drill" in warning for warning in result["warnings"])


def test_the_lab_terminates_a_host_only_if_another_can_take_its_place(tmp_path):
    in_lab = {'launcher = "local"\nhosts = "hosts.txt"\n': ""}
    recipe = drill_recipe(tmp_path, "fault = 'terminate'\nspares = []\n", changes=in_lab)
    script = (f"shakedown drill {recipe} --out kept; shakedown lab exec b1 -- true && "
              f"sed -i /^spares/d {recipe} && shakedown drill {recipe} --out ended && "
              "! shakedown lab exec b1 -- true")
    done = shakedown("lab", "--hosts-per-zone", "2", "--", "sh", "-c", script, cwd=tmp_path)
    assert "no host could take its place" in done.stderr
    assert "from the termination of b1" in done.stdout and "b2, in zone b" in done.stdout


def ec2_recipe(folder, hosts):
    (folder / "hosts.txt").write_text(
        "".join(f"{dns_name(host)} zone=east address=127.0.0.1\n" for host in hosts[:2]))
    # A host is its first agent, and is unreachable once it has a file NAME.gone.
    (folder / "reach.sh").write_text(
        f'cd {folder}; [ -e $1.gone ] && exit 255; [ -e $1.pid ] || echo $$ > $1.pid\n'
        'shift; exec "$@"\n')
    return drill_recipe(
        folder, "fault = 'terminate'\n"
        "[supervise.provider]\nkind = 'ec2'\nlaunch_template = 'workers'\n",
        changes={'"local"': f'["sh", "{folder}/reach.sh", "{{host}}"]',
                 '[baseline]\nhosts = ["a1", "a2"]\n': "", 'hosts = ["a1", "b1"]':
                 "hosts_per_zone = [2]"})


def test_ec2_terminates_the_named_instance_and_launches_its_twin(tmp_path):
    hosts = [instance(number, None) for number in range(3)]

    def terminate(request):
        (tmp_path / f"{dns_name(hosts[1])}.gone").touch()
        os.kill(int((tmp_path / f"{dns_name(hosts[1])}.pid").read_text()), signal.SIGTERM)
        return {}

    with FakeEc2(tmp_path, hosts[:2]) as ec2:
        ec2.actions.update(TerminateInstances=terminate, CreateTags=lambda request: {},
                           RunInstances=lambda request: {"instancesSet": [{
                               "instanceId": hosts[2]["id"], "privateDnsName": dns_name(hosts[2]),
                               "privateIpAddress": "127.0.0.1",
                               "placement": {"availabilityZone": "us-east-1a"}}]})
        drill = run_drill(ec2_recipe(tmp_path, hosts), dns_name(hosts[1]),
                          env=ec2.environment())["drill"]
    assert [call["InstanceId.1"] for call in ec2.requests_for("TerminateInstances")] == [
        hosts[1]["id"]]
    assert ec2.requests_for("CreateTags")[0]["ResourceId.1"] == hosts[1]["id"]
    launch, = ec2.requests_for("RunInstances")
    assert (launch["InstanceType"], launch["Placement.AvailabilityZone"], launch["MaxCount"]) == (
        "p5.48xlarge", "us-east-1a", "1")
    assert drill["replacement"] == dns_name(hosts[2]) and drill["replacement_in_zone"] is True


def test_a_refused_termination_is_no_verdict_on_the_candidate(tmp_path):
    hosts = [instance(number, None) for number in range(2)]

    def refuse(request):
        raise Refusal("UnauthorizedOperation", status=403)

    with FakeEc2(tmp_path, hosts) as ec2:
        ec2.actions["TerminateInstances"] = refuse
        result = run_drill(ec2_recipe(tmp_path, hosts), dns_name(hosts[1]), expect=4,
                           env=ec2.environment())
    assert f"cannot terminate {dns_name(hosts[1])}" in result["error"]["cause"]
