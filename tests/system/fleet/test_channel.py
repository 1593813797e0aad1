"""The job outlives our connection to it, and still never runs twice.

Most of these scenarios only wait, so all run side by side, each in a folder of its own.
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import SHAKEDOWN, environment, processes_with, shakedown, wait_until
from supervised import FLAKY
from test_launch import ssh_config  # noqa: F401

SILENCE_S = 4
# Only rank 0 prints. Every rank leaves a trace of its start's number.
JOB = """
echo $$ > pid-$1; [ $RANK = 0 ] && echo step,step_time_s; i=0
until [ -e finish ]; do
  sleep 0.2; i=$((i + 1)); echo $SHAKEDOWN_RESTARTS >> trace
  [ $RANK = 0 ] && [ ! -e hang-$SHAKEDOWN_RESTARTS ] && echo $i,0.2 && echo $i >> printed
done; true
"""


class Scene:
    def __init__(self, folder, ssh):
        self.folder, self.ssh, self.process = folder, ssh, None
        self.marker = f"SCENE={folder}/"

    def path(self, name):
        return self.folder / name

    def lines(self, name):
        return self.path(name).read_text().splitlines() if self.path(name).exists() else []

    def launch(self, *words):
        with open(self.path("messages"), "a") as messages:
            self.process = subprocess.Popen(
                [SHAKEDOWN, *words], cwd=self.folder, env=environment({"SCENE": f"{self.folder}/"}),
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=messages)

    def supervise(self, *options, hosts="h1 h2", spares="", launcher=" ".join(FLAKY), job=JOB):
        for name, listed in ("hosts", hosts), ("spares", spares):
            self.path(name).write_text("".join(f"{host} address=127.0.0.1\n"
                                               for host in listed.split()))
        self.path("job.sh").write_text(job)
        self.launch("supervise", "--hosts", "hosts", "--spares", "spares", "--out", "out", "--json",
                    "--launcher", launcher, "--silence-limit", f"{SILENCE_S}s", *options,
                    "--", "sh", "job.sh", "{host}")

    def until(self, condition):
        def holds():
            assert self.process.poll() in (None, -9), self.path("messages").read_text()
            return condition()
        wait_until(holds, 90)

    def await_steps(self):
        """Until the supervisor has saved some more."""
        log = "out/output/start-%d.log"
        count = len(self.lines("printed")) + 3
        self.until(lambda: sum(len(self.lines(log % n)) for n in (1, 2)) > count)

    @contextlib.contextmanager
    def fault(self, kind, hosts):
        files = [self.path(f"{kind}-{host}") for host in hosts.split()]
        for file in files:
            file.touch()
        yield
        for file in files:
            file.unlink()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def answer(self, expect=0):
        output, _ = self.process.communicate(timeout=120)
        assert self.process.returncode == expect, (output, self.path("messages").read_text())
        wait_until(lambda: not processes_with(self.marker), 70)
        return json.loads(output)

    def finish(self):
        self.await_steps()
        self.path("finish").touch()
        answer = self.answer()
        assert self.lines("trace") == sorted(self.lines("trace")), "two copies ran at once"
        return answer

    def finish_unharmed(self):
        answer = self.finish()
        assert (answer["restarts"], answer["cordoned"], answer["benched"]) == (0, [], [])
        saved = [line.split() for line in self.lines("out/output/start-1.log")[1:]]
        assert [words[-1] for words in saved] == [f"{step},0.2" for step in self.lines("printed")]
        # The times are the host's, so no lines arrive in a bunch.
        times = [float(words[0]) for words in saved]
        assert times[-1] - times[0] > 0.19 * (len(times) - 2)
        assert answer["step"] == len(saved)

    def stop(self, *options, expect=0):
        return json.loads(shakedown("supervise", "stop", "out", "--json", *options, expect=expect,
                                    cwd=self.folder).stdout)

    def kill_agent_of(self, host):
        pid = self.lines(f"pid-{host}")[0]
        while b"\0agent\0" not in Path(f"/proc/{pid}/cmdline").read_bytes():
            pid = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
        os.kill(int(pid), signal.SIGKILL)


def a_real_ssh_connection_drops(scene):
    scene.supervise(f"--launcher-args=-F {scene.ssh}", launcher="ssh")
    scene.await_steps()
    clients = [pid for pid in processes_with(scene.marker)
               if Path(f"/proc/{pid}/comm").read_text() == "ssh\n"]
    assert len(clients) == 2
    for pid in clients:
        os.kill(pid, signal.SIGKILL)
    scene.finish_unharmed()


def the_line_to_the_host_that_prints_stalls_past_the_hang_limit(scene):
    scene.supervise("--hang-limit", "6s")
    scene.await_steps()
    with scene.fault("stalled", "h1"):
        time.sleep(3 * SILENCE_S)
    scene.finish_unharmed()


def every_line_is_refused_and_they_return_one_by_one(scene):
    scene.supervise("--hang-limit", "6s", spares="s1")
    scene.await_steps()
    with scene.fault("refused", "h2"):
        with scene.fault("refused", "h1 s1"):
            time.sleep(2 * SILENCE_S)
        time.sleep(1.5 * SILENCE_S)
    scene.finish_unharmed()


def the_supervisor_of_one_host_is_paused(scene):
    scene.supervise("--hang-limit", "6s", hosts="h1")
    scene.await_steps()
    scene.process.send_signal(signal.SIGSTOP)
    time.sleep(2 * SILENCE_S)
    scene.process.send_signal(signal.SIGCONT)
    scene.finish_unharmed()


def a_killed_supervisors_job_is_adopted(scene):
    for away_s in (0, 2 * SILENCE_S):
        scene.supervise()
        scene.await_steps()
        scene.kill()
        time.sleep(away_s)
    scene.supervise()
    scene.finish_unharmed()


def an_adopted_job_with_a_step_file_is_not_started_again(scene):
    def supervise():
        job = "echo $1 >> starts; exec >> steps.csv" + JOB
        scene.supervise("--step-file", "steps.csv", job=job)
    supervise()
    scene.await_steps()
    scene.kill()
    supervise()
    assert scene.finish()["restarts"] == 0
    assert sorted(scene.lines("starts")) == ["h1", "h2"]


def a_job_that_finished_unattended_is_not_run_again(scene):
    scene.supervise()
    scene.await_steps()
    scene.kill()
    scene.path("finish").touch()
    scene.until(lambda: not Path("/proc", scene.lines("pid-h1")[0]).exists())
    scene.supervise()
    answer = scene.answer()
    assert (answer["outcome"], answer["restarts"]) == ("finished", 0)


def an_unattended_job_ends_at_its_limit(scene):
    scene.supervise("--unattended-limit", "6s")
    scene.await_steps()
    scene.kill()
    scene.until(lambda: not processes_with(scene.marker))
    scene.supervise()
    assert [entry["cause"] for entry in scene.finish()["recoveries"]] == ["supervisor-lost"]


def other_hosts_start_only_once_the_old_ones_have_ended_the_job(scene):
    scene.supervise()
    scene.await_steps()
    scene.kill()
    with scene.fault("refused", "h1 h2"):
        scene.supervise(hosts="n1 n2")
        refusal = json.loads(scene.process.communicate(timeout=90)[0])
    assert "--gone" in refusal["error"]["next_step"]
    scene.supervise(hosts="n1 n2")
    scene.until(scene.path("pid-n2").exists)
    assert scene.finish()["restarts"] == 1


def stop_ends_the_job_with_and_without_its_supervisor(scene):
    scene.supervise()
    scene.await_steps()
    assert scene.stop()["was_running"]
    assert scene.answer(expect=3)["outcome"] == "interrupted"
    assert not scene.stop()["was_running"]
    scene.supervise()
    scene.await_steps()
    scene.kill()
    with scene.fault("refused", "h1 h2"):
        assert "h1" in scene.stop(expect=4)["error"]["cause"]
    assert scene.stop()["was_running"]
    wait_until(lambda: not processes_with(scene.marker))
    assert json.loads(scene.path("out/status.json").read_text())["outcome"] == "interrupted"


def a_host_that_we_cannot_reach_ends_its_share_before_its_replacement_starts(scene):
    scene.supervise("--hang-limit", "6s", spares="s1")
    scene.await_steps()
    scene.path("hang-0").touch()
    scene.path("refused-h2").touch()
    scene.until(scene.path("pid-s1").exists)
    assert scene.finish()["cordoned"] == ["h2"]


def an_agent_that_ends_with_its_launcher_costs_a_restart_and_no_blame(scene):
    scene.supervise("--strikes", "1", spares="s1")
    scene.await_steps()
    scene.kill_agent_of("h2")
    scene.until(lambda: "1" in scene.lines("trace"))
    answer = scene.finish()
    assert [entry["blame"] for entry in answer["recoveries"]] == ["nobody"]
    assert answer["hosts"] == ["h1", "h2"]


def pilot_through(scene, inflict):
    """The failures that count against the candidate, and how often its first run began."""
    scene.path("hosts").write_text("a1 zone=a address=127.0.0.1\nb1 zone=b address=127.0.0.1\n")
    scene.path("job.sh").write_text(
        "echo step,step_time_s,tokens; echo $$ > pid-$1; echo $1-$2 >> begun\n"
        "[ $1-$2 = b1-1 ] && until [ -e go ]; do sleep 0.1; done\n"
        "for i in $(seq 200); do echo $i,0.05,1000; sleep 0.01; done; sleep 600\n")
    unused = "".join(f"[{stage}]\nenabled = false\n"
                     for stage in ("preflight", "net", "collectives", "monitor"))
    scene.path("pilot.toml").write_text(
        f'[cluster]\nhosts = "hosts"\nlauncher = {json.dumps(FLAKY)}\n[baseline]\nhosts = ["a1"]\n'
        f'[candidate]\nhosts = ["b1"]\n{unused}[job]\ndirectory = "."\nmeasure = 30\n'
        'command = "sh job.sh {host} {repetition}"\n')
    scene.launch("pilot", "pilot.toml", "--out", "run", "--json")
    scene.until(lambda: "b1-1" in scene.lines("begun"))
    inflict()
    scene.path("go").touch()
    scene.process.communicate(timeout=120)
    records = [json.loads(line) for line in scene.lines("run/records.jsonl")]
    runs = [record["data"] for record in records if record["type"] == "run"]
    assert any(run["placement"] == "candidate" for run in runs), scene.lines("messages")
    return sum(len(run["log"]["failures"]) for run in runs), scene.lines("begun").count("b1-1")


def a_pilots_run_outlives_its_line(scene):
    def inflict():
        with scene.fault("refused", "b1"):
            time.sleep(12)
    assert pilot_through(scene, inflict) == (0, 1)


def a_pilots_run_that_lost_its_agent_is_made_again(scene):
    assert pilot_through(scene, lambda: scene.kill_agent_of("b1")) == (0, 2)


def a_host_that_dies_in_a_pilot_counts_against_its_side(scene):
    def inflict():
        scene.path("refused-b1").touch()
        scene.kill_agent_of("b1")
    assert pilot_through(scene, inflict) == (1, 1)


SCENARIOS = [
    a_real_ssh_connection_drops, the_line_to_the_host_that_prints_stalls_past_the_hang_limit,
    every_line_is_refused_and_they_return_one_by_one, the_supervisor_of_one_host_is_paused,
    a_killed_supervisors_job_is_adopted, a_job_that_finished_unattended_is_not_run_again,
    an_adopted_job_with_a_step_file_is_not_started_again, an_unattended_job_ends_at_its_limit,
    other_hosts_start_only_once_the_old_ones_have_ended_the_job,
    stop_ends_the_job_with_and_without_its_supervisor,
    a_host_that_we_cannot_reach_ends_its_share_before_its_replacement_starts,
    an_agent_that_ends_with_its_launcher_costs_a_restart_and_no_blame,
    a_pilots_run_outlives_its_line, a_pilots_run_that_lost_its_agent_is_made_again,
    a_host_that_dies_in_a_pilot_counts_against_its_side]


def play(scenario, scene):
    try:
        scenario(scene)
    finally:
        scene.path("finish").touch()
        for pid in processes_with(scene.marker):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)


@pytest.fixture(scope="module")
def plays(request, tmp_path_factory, ssh_config):  # noqa: F811
    chosen = [item.callspec.params["scenario"] for item in request.session.items
              if item.module is request.module and hasattr(item, "callspec")]
    with ThreadPoolExecutor(len(SCENARIOS)) as pool:
        yield {scenario: pool.submit(play, scenario,
                                     Scene(tmp_path_factory.mktemp("scene"), ssh_config))
               for scenario in chosen}


@pytest.mark.long
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_scenario(plays, scenario):
    plays[scenario].result()


def test_a_flood_is_thinned_and_hides_no_step(tmp_path):
    scene = Scene(tmp_path, None)
    scene.supervise(hosts="h1", launcher="local", job="""
        echo step,step_time_s
        for i in 1 2 3 4; do yes "noise $i $(printf '%01000d' 0)" | head -n 15000; echo $i,0.2; done
    """)
    assert scene.answer()["step"] == 4
    log = scene.path("out/output/start-1.log").read_text()
    left_out = sum(map(int, re.findall(r"left out (\d+) lines", log)))
    assert left_out > 0 and log.count("] noise ") + left_out == 60000


def test_too_few_descriptors_are_named_before_anything_starts(tmp_path):
    (tmp_path / "hosts").write_text("h[1-40]\n")
    for command in ("supervise --out out -- touch ran", "net"):
        name, _, rest = command.partition(" ")
        done = subprocess.run(
            f"ulimit -n 100; exec shakedown {name} --launcher local --hosts hosts {rest}",
            shell=True, cwd=tmp_path, env=environment(), capture_output=True, text=True)
        assert done.returncode == 4 and "ulimit -n" in done.stderr and "h1" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["hosts"]
