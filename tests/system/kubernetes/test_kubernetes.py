"""Kubernetes as a launcher, against a real cluster of four nodes in two zones."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from harness import SHAKEDOWN, answer, environment, shakedown, wait_until
from kubernetes_lab import IMAGE, TOOLS, image, kubernetes

pytestmark = pytest.mark.long
platforms = pytest.mark.platforms

NODES = ["a1", "a2", "b1", "b2"]
FROM_IMAGE = ["--launcher", "kubernetes", "--image", IMAGE]
PATIENCE = 180

# Rank 0 steps only once another pod has reached it at the address that the job was given.
MEET = """
if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT </dev/null >/dev/null
elif [ $RANK = 3 ]; then until nc $MASTER_ADDR $MASTER_PORT </dev/null; do sleep 0.1; done; fi
"""
# Its clock is the one that it prints, so no verdict depends on this machine's speed.
PILOT_JOB = MEET + """
[ $RANK = 0 ] || exit 0
[ "$HOLD $SHAKEDOWN_REPETITION" = "yes 2" ] && exec sleep $((999 + 1))
echo step,step_time_s,tokens,timestamp
for step in $(seq 150); do echo $step,0.1,1000,$((17000000000 + step))e-1; done
"""
TUNABLE_JOB = MEET + """
[ $RANK = 0 ] || exit 0
case $SHAKEDOWN_PLACEMENT:$MODE in baseline:* | *:fast) tenths=1 ;; *) tenths=2 ;; esac
echo step,step_time_s,tokens,timestamp
for step in $(seq 150); do echo $step,0.$tenths,1000,$((17000000000 + step * tenths))e-1; done
"""
ENDLESS_JOB = MEET + """
[ $RANK = 0 ] && echo step,step_time_s,tokens
step=0
until [ -e /tmp/finish ]; do
  step=$((step + 1)); sleep 0.2; [ $RANK = 0 ] && echo $step,0.2,1000
done; true
"""
# The nodes' GPUs exist only for the scheduler.
QUICK = '[preflight]\naccelerators = 0\n[net]\nstages = ["rtt"]\nduration = "100ms"\n'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with kubernetes(tmp_path_factory.mktemp("kubectl"), NODES) as cluster:
        yield cluster


@pytest.fixture
def cluster(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", lab.env["PATH"])
    yield lab
    left = [pod["metadata"]["name"] for pod in lab.pods("-l", "shakedown/run")]
    lab.kubectl("delete", "jobs,pods", "--all", "-A")
    assert left == []


@pytest.fixture
def start(tmp_path):
    """Starts shakedown in a process group, as a terminal does."""
    processes = []

    def started(*arguments):
        with open(tmp_path / "messages", "a") as messages:
            processes.append(subprocess.Popen(
                [SHAKEDOWN, *arguments], env=environment(), text=True, stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE, stderr=messages, start_new_session=True))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.communicate()
        print((tmp_path / "messages").read_text())


def reply_of(process, expect=0):
    output, _ = process.communicate(timeout=PATIENCE)
    assert process.returncode == expect, output
    return json.loads(output)


def write_pilot(*options, job=PILOT_JOB):
    shakedown("init", *options, "--command", job)
    with open("pilot.toml", "a") as recipe:
        recipe.write(QUICK)


def in_pod(cluster, node, *command):
    return cluster.kubectl("exec", cluster.running()[node]["metadata"]["name"], "--", *command)


def pod_of(name, node, **container):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": "own"}},
            "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [
                {"name": "main", "image": IMAGE, "resources": {"limits": {"nvidia.com/gpu": 2}},
                 **container}]}}


def start_own_pods(cluster, *nodes, **container):
    for node in nodes:
        cluster.apply(pod_of(f"own-{node}", node, **container))
    cluster.kubectl("wait", "pods", "-l", "app=own", "--for=condition=Ready", "--timeout=120s")


def events(kind):
    try:
        with open("out/journal.jsonl") as journal:
            lines = journal.read().split("\n")[:-1]
    except FileNotFoundError:
        return []
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def await_stepping(starts):
    wait_until(lambda: len(events("stepping")) >= starts, PATIENCE)
    return [host["name"] for host in events("started")[-1]["hosts"]]


def supervise(*options):
    with open("hosts.txt", "w") as hosts:
        hosts.write("a1\nb1\n")
    return ["supervise", *FROM_IMAGE, "--hosts", "hosts.txt", "--out", "out", "--json", *options,
            "--", "sh", "-c", ENDLESS_JOB]


def finish_job(cluster, nodes):
    pods = cluster.running()
    for node in nodes:
        cluster.kubectl("exec", pods[node]["metadata"]["name"], "--", "touch", "/tmp/finish")


def test_a_kubeconfig_and_an_image_lead_to_a_verdict(cluster):
    write_pilot(*FROM_IMAGE)

    reply = answer("pilot", "pilot.toml", "--out", "run", timeout=400)

    assert reply["verdict"] == "accept"
    plan = answer("pilot", "pilot.toml", "--dry-run")
    assert [(host["name"], host["zone"], host["slots"]) for host in plan["candidate"]["hosts"]] == [
        ("a1", "zone-a", 2), ("b1", "zone-b", 2)]
    assert cluster.pods() == []


def held_pilot(cluster, start):
    """A pilot amid its second run, which only new pods will finish."""
    cluster.kubectl("create", "configmap", "hold", "--from-literal=HOLD=yes")
    template = pod_of("model", "a1", envFrom=[{"configMapRef": {"name": "hold", "optional": True}}])
    Path("pod.json").write_text(json.dumps(template))
    write_pilot("--pod-template", "pod.json")
    pilot = start("pilot", "pilot.toml", "--out", "run", "--json")
    wait_until(lambda: "a1" in cluster.running(), PATIENCE)
    wait_until(lambda: "sleep 1000\n" in in_pod(cluster, "a1", "ps", "-o", "args"), PATIENCE)
    cluster.kubectl("delete", "configmap", "hold")
    return pilot


@platforms
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_an_ended_pilot_leaves_no_pod_and_resumes_in_new_ones(cluster, start, ending):
    pilot = held_pilot(cluster, start)

    pilot.send_signal(ending)

    wait_until(lambda: cluster.pods() == [], PATIENCE)
    assert answer("pilot", "pilot.toml", "--out", "run", "--resume")["verdict"] == "accept"


@platforms
def test_a_pod_that_is_deleted_costs_one_run_and_no_verdict(cluster, start, tmp_path):
    pilot = held_pilot(cluster, start)

    cluster.kubectl("delete", "pod", cluster.running()["a1"]["metadata"]["name"], "--wait=false")

    assert reply_of(pilot)["verdict"] == "accept"
    assert "a1 lost its pod, which was deleted" in (tmp_path / "messages").read_text()


@platforms
def test_a_pod_expires_once_no_agent_runs_in_it(cluster, start):
    supervisor = start(*supervise())
    await_stepping(1)
    spec = cluster.running()["a1"]["spec"]
    finish_job(cluster, ["a1", "b1"])
    assert reply_of(supervisor)["outcome"] == "finished"
    # The same pod, with a limit that a test can wait for.
    command = spec["containers"][0]["command"]
    command[command.index("300")] = "15"
    cluster.apply({**pod_of("own-a1", "a1"), "spec": spec})
    start_own_pods(cluster)

    shakedown("preflight", "--pods", "app=own", "--check", "slow=sleep 25", expect=None)

    assert [pod["status"]["phase"] for pod in cluster.pods()] == ["Running"]
    wait_until(lambda: cluster.pods()[0]["status"]["phase"] == "Succeeded", PATIENCE)


@platforms
def test_pods_are_modelled_on_the_jobs_own_manifest(cluster, tmp_path):
    cluster.kubectl("taint", "node", "b2", "nvidia.com/gpu=present:NoSchedule")
    cluster.kubectl("create", "namespace", "team")
    (tmp_path / "job.yaml").write_bytes(f"""\ufeffapiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {{ name: train, namespace: team }}
spec:
  replicatedJobs:
    - template:
        spec:
          template:
            spec:
              nodeSelector: {{ kubernetes.io/hostname: b2 }}
              containers:
                - name: logs
                  image: {IMAGE}
                - name: trainer
                  image: {IMAGE}
                  args: [train.py]
                  env: [{{ name: FROM_TEMPLATE, value: "yes" }}]
                  resources: {{ limits: {{ nvidia.com/gpu: 1 }} }}
                  securityContext: {{ readOnlyRootFilesystem: true }}
""".replace("\n", "\r\n").encode())
    check = ('own=[ "$FROM_TEMPLATE $(hostname)" = "yes b2" ] && grep -q team '
             "/var/run/secrets/kubernetes.io/serviceaccount/namespace && "
             "dd if=/dev/zero of=/dev/shm/big bs=1M count=70")
    try:
        reply = answer("preflight", "--pod-template", "job.yaml", "--check", check, expect=None)
    finally:
        cluster.kubectl("taint", "node", "b2", "nvidia.com/gpu-")

    host, = reply["hosts"]
    assert host["name"] == "b2"
    assert [each["state"] for each in host["checks"] if "own" in each["name"]] == ["pass"]


@platforms
def test_existing_pods_are_used_as_they_are_and_named_by_their_nodes(cluster):
    start_own_pods(cluster, "a2", "b1")

    reply = answer("net", "--pods", "app=own", "--stages", "rtt", "--duration", "100ms")

    assert {pair["from"] for pair in reply["pairs"]} == {"a2", "b1"}
    assert [pod["status"]["phase"] for pod in cluster.pods()] == ["Running"] * 2
    assert cluster.kubectl("exec", "own-a2", "--", "ls", "/tmp") == ""


@platforms
def test_a_stopped_rank_is_found_in_the_jobs_own_pods(cluster):
    def start_rank(rank, node, master, program):
        # As under a training operator, all that runs in the pod has these: our agent too.
        env = {"RANK": rank, "WORLD_SIZE": "2", "MASTER_ADDR": master, "MASTER_PORT": "29500"}
        start_own_pods(cluster, node, command=["sh", "-c", f"{program}; true"],
                       env=[{"name": name, "value": value} for name, value in env.items()])

    start_rank("0", "a2", "localhost", "nc -l -p 29500 -e /bin/cat")
    master = cluster.pods("-l", "app=own")[0]["status"]["podIP"]
    start_rank("1", "b1", master, "nc $MASTER_ADDR 29500 -e /bin/cat")
    cluster.kubectl("exec", "own-b1", "--", "sh", "-c", "kill -STOP $(pidof cat)")

    reply = answer("diagnose", "--pods", "app=own", "--patience", "2s", expect=1)

    assert reply["state"] == "hung"
    assert [(each["host"], each["rank"], each["kind"]) for each in reply["culprits"]] == [
        ("b1", 1, "frozen")]
    assert [pod["status"]["phase"] for pod in cluster.pods()] == ["Running"] * 2


@platforms
def test_tune_finds_the_setting_that_helps_and_leaves_no_pod(cluster):
    write_pilot(*FROM_IMAGE, job=TUNABLE_JOB)
    with open("pilot.toml", "a") as recipe:
        recipe.write('[tune.env]\nMODE = ["same", "fast"]\n')

    reply = answer("tune", "pilot.toml", "--out", "run", timeout=400)

    assert (reply["verdict"], reply["best"]) == ("accept", {"env": {"MODE": "fast"}})
    assert cluster.pods() == []


def failure_of(*options):
    error = answer("net", *options, "--stages", "rtt", expect=4)["error"]
    return f"{error['cause']}; {error['next_step']}"


@platforms
def test_a_node_without_room_is_named_and_init_leaves_it_out(cluster):
    start_own_pods(cluster, "b1")

    said = failure_of(*FROM_IMAGE)
    proposed = answer("init", *FROM_IMAGE)
    hosts = answer("preflight", *FROM_IMAGE, "--accelerators", 0, expect=3)["hosts"]

    assert "b1 has no room" in said and "Insufficient nvidia.com/gpu" in said
    assert [host["state"] for host in hosts if host["name"] == "b1"] == ["unchecked"]
    assert proposed["candidate"] == ["a1", "b2"]
    assert "b1 has 0 of its 2 GPUs free" in proposed["warnings"][0]


@platforms
def test_an_image_that_cannot_be_pulled_is_no_fault_of_a_host(cluster):
    reply = answer("preflight", "--image", "127.0.0.1:1/train:v8", expect=4)

    assert "cannot pull the image 127.0.0.1:1/train:v8" in reply["error"]["cause"]


@platforms
def test_a_refusal_says_whose_it_is(cluster):
    cluster.apply(shakedown("kubernetes").stdout)
    cluster.kubectl("create", "namespace", "strict")
    cluster.kubectl("label", "namespace", "strict", "pod-security.kubernetes.io/enforce=restricted")
    account = "--launcher-args=--as system:serviceaccount:default:shakedown"

    assert "list the nodes: RBAC" in failure_of(*FROM_IMAGE, "--launcher-args=--as nobody")
    assert "RBAC refuses" in failure_of(*FROM_IMAGE, account, "--namespace", "strict")
    assert "admission policy" in failure_of(*FROM_IMAGE, "--namespace", "strict")
    assert "does not exist" in failure_of(*FROM_IMAGE, "--namespace", "absent")


@platforms
def test_a_read_only_root_is_named(cluster):
    start_own_pods(cluster, "a1", "b1", securityContext={"readOnlyRootFilesystem": True})

    said = failure_of("--pods", "app=own")

    assert "read-only" in said.lower() and "TMPDIR" in said


@platforms
def test_the_printed_job_runs_a_pilot_inside_the_cluster(cluster):
    cluster.load(image("tools:v1", [SHAKEDOWN, TOOLS / "bin" / "kubectl"]), ["b2"])
    cluster.kubectl("create", "namespace", "inside")
    write_pilot(*FROM_IMAGE)
    manifest = shakedown("kubernetes", "--namespace", "inside", "--image", "tools:v1", "--file",
                         "pilot.toml", "--", "pilot", "pilot.toml", "--out", "/data/run").stdout
    on_b2 = "      nodeName: b2\n      restartPolicy:"

    cluster.apply(manifest.replace("      restartPolicy:", on_b2))

    def phases():
        return [pod["status"]["phase"] for pod in cluster.pods("-l", "job-name=shakedown")]

    wait_until(lambda: {"Succeeded", "Failed"} & set(phases()), 400)
    log = cluster.kubectl("logs", "-n", "inside", "job/shakedown")
    assert phases() == ["Succeeded"] and "ACCEPT" in log, log


@platforms
def test_a_supervised_job_outlives_its_pod_and_its_supervisor(cluster, start):
    first = start(*supervise("--cordon-nodes"))
    await_stepping(1)
    cluster.kubectl("delete", "pod", cluster.running()["a1"]["metadata"]["name"], "--wait=false")
    assert await_stepping(2) == ["a1", "b1"]

    first.kill()
    first.wait()
    second = start(*supervise("--cordon-nodes"))
    wait_until(lambda: events("adopted"), PATIENCE)
    second.kill()
    second.wait()

    assert len(events("started")) == 2 and events("cordoned") == []
    assert answer("supervise", "stop", "out")["was_running"]


@platforms
@pytest.mark.parametrize("options, cordoned", [([], False), (["--cordon-nodes"], True)])
def test_a_supervised_job_moves_off_a_lost_node(tmp_path, monkeypatch, start, options, cordoned):
    monkeypatch.chdir(tmp_path)
    with kubernetes(tmp_path, NODES) as cluster:
        monkeypatch.setenv("PATH", cluster.env["PATH"])
        supervisor = start(*supervise(*options))
        await_stepping(1)

        cluster.lose("b1")

        assert await_stepping(2) == ["a1", "b2"]
        finish_job(cluster, ["a1", "b2"])
        assert reply_of(supervisor)["outcome"] == "finished"
        cordon, = events("cordoned")
        assert cordon["host"] == "b1" and "%" not in cordon["text"]
        assert ("SchedulingDisabled" in cluster.kubectl("get", "node", "b1")) == cordoned
        assert cluster.pods() == []
