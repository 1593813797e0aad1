"""preflight on saved output, on this machine, in the lab and in a pilot."""

import json
import os
import uuid
from xml.etree import ElementTree

import pytest
from harness import SHAKEDOWN, answer, processes_with, shakedown
from recipes import write_recipe

XID = "[  812.345678] NVRM: Xid (PCI:0000:10:1c): {}, pid=7, name=python, Ch 00000008\n"
QUIET_LOG = "[    0.000000] Linux version 6.1.0\n"


def smi(driver="550.90.07", gpus=2, ecc=0, pending="No"):
    head = ("==============NVSMI LOG==============\n\n"
            f"Driver Version    : {driver}\nCUDA Version    : 12.4\n\n"
            f"Attached GPUs                   : {gpus}\n")
    return head + "".join(f"""GPU 00000000:1{gpu}:00.0
    Product Name                : NVIDIA A100-SXM4-40GB
    GPU UUID                    : GPU-0000000{gpu}-1111-2222-3333-444444444444
    ECC Errors
        Volatile
            SRAM Uncorrectable  : 0
            DRAM Uncorrectable  : {ecc}
    Remapped Rows
        Pending                 : {pending}
        Remapping Failure Occurred : No
    Processes                   : None

""" for gpu in range(gpus))


def nvlink(last="25 GB/s"):
    return "".join(
        f"GPU {gpu}: NVIDIA A100-SXM4-40GB (UUID: GPU-0000000{gpu}-1111-2222-3333-444444444444)\n"
        + "".join(f"\t Link {link}: 25 GB/s\n" for link in range(11)) + f"\t Link 11: {last}\n"
        for gpu in range(2))


def dcgm(status="Pass"):
    test = {"name": "memory", "results": [{"gpu_id": "1", "status": status}]}
    return json.dumps({"DCGM GPU Diagnostic": {
        "test_categories": [{"category": "Hardware", "tests": [test]}]}}, indent=1)


def efa(devices=2):
    return "".join(f"provider: efa\n    fabric: efa\n    domain: rdmap{device}s0-{kind}\n"
                   "    version: 120.0\n    type: FI_EP_RDM\n    protocol: FI_PROTO_EFA\n"
                   for device in range(devices) for kind in ["rdm", "dgrm"])


def neuron(devices):
    return json.dumps([{"neuron_device": device, "nc_count": 2} for device in range(devices)])


HEALTHY = {"1": smi(), "2": nvlink(), "3": dcgm(), "4": QUIET_LOG, "5": efa()}


def save(folder, **hosts):
    for host, files in hosts.items():
        (folder / host).mkdir(parents=True)
        for name, text in files.items():
            (folder / host / name).write_text(text)
    return folder


def stand_in(folder, **scripts):
    """The environment in which each tool is a shell script."""
    (folder / "bin").mkdir()
    for tool, script in scripts.items():
        path = folder / "bin" / tool.replace("nvidia_smi", "nvidia-smi")
        path.write_text(f"#!/bin/sh\ncd {folder}\nhost=$(uname -n)\n{script}\n")
        path.chmod(0o755)
    return {"PATH": f"{folder}/bin:{os.environ['PATH']}"}


def in_lab(lab, *flags, **options):
    done = shakedown("lab", *lab.split(), "--", SHAKEDOWN, "preflight", "--json", *flags, **options)
    return json.loads(done.stdout)


def states(reply):
    return {host["name"]: host["state"] for host in reply["hosts"]}


def check(reply, host, name):
    checks = next(entry for entry in reply["hosts"] if entry["name"] == host)["checks"]
    return next(entry for entry in checks if entry["name"] == name)


def finding(reply, host, name):
    return "{state}: {detail}".format(**check(reply, host, name))


@pytest.mark.parametrize("files, name, state, words", [
    ({"1": smi(gpus=1), "2": ""}, "accelerators", "fail", "1 GPU, where other hosts have 2"),
    ({"1": "Failed to initialize NVML: Driver/library version mismatch\n", "2": ""},
     "accelerators", "fail", "mismatch"),
    ({"1": smi(ecc=3)}, "ecc", "fail", "3 uncorrected"),
    ({"1": smi(pending="Yes")}, "ecc", "fail", "pending"),
    ({"1": smi(driver="535.1")}, "versions", "fail", "535.1 here and 550.90.07 on 2 of 3"),
    ({"2": nvlink("<inactive>")}, "nvlink", "fail", "11 of 12"),
    ({"2": nvlink("12.5 GB/s")}, "nvlink", "fail", "12.5 GB/s"),
    ({"3": dcgm("Fail")}, "dcgm", "fail", "memory on GPU 1"),
    ({"3": dcgm("Warn")}, "dcgm", "warn", "memory"),
    ({"3": dcgm("Skip")}, "dcgm", "unchecked", "dcgmi"),
    ({"4": QUIET_LOG * 9000 + XID.format(79)}, "xid", "fail", "Xid 79"),
    ({"4": XID.format(13) + XID.format(43)}, "xid", "pass", "Xid 13"),
    ({"4": XID.format(999)}, "xid", "warn", "Xid 999"),
    ({"5": efa(1)}, "efa", "fail", "1 EFA device,"),
    ({"5": "fi_getinfo: -61\n"}, "efa", "fail", "0 EFA devices")])
def test_a_fault_in_saved_output_is_pinned_on_its_host(tmp_path, files, name, state, words):
    save(tmp_path, n1=HEALTHY, n2={**HEALTHY, **files}, n10=HEALTHY)
    reply = answer("preflight", "--from", tmp_path, expect=int(state == "fail"))
    assert list(states(reply).items()) == [
        ("n1", "pass"), ("n2", state.replace("unchecked", "pass")), ("n10", "pass")]
    assert check(reply, "n1", name)["state"] == "pass"
    assert check(reply, "n2", name)["state"] == state
    assert words in check(reply, "n2", name)["detail"]


def test_of_two_hosts_either_may_be_the_odd_one(tmp_path):
    save(tmp_path, n1={"a": smi()}, n2={"a": smi(driver="535.1")})
    reply = answer("preflight", "--from", tmp_path, expect=1)
    assert states(reply) == {"n1": "fail", "n2": "fail"}
    assert "535.1 on the other host, and either may be" in finding(reply, "n1", "versions")


def test_neuron_devices_are_counted(tmp_path):
    save(tmp_path, n1={"a": neuron(16)}, n2={"a": neuron(15)})
    assert states(answer("preflight", "--from", tmp_path, expect=1)) == {"n1": "pass", "n2": "fail"}


def test_what_is_not_checked_never_passes_and_fails_when_required(tmp_path):
    saved = save(tmp_path / "saved", n1=HEALTHY, n2={"notes": "hello"}, n3={"4": QUIET_LOG})
    reply = answer("preflight", "--from", saved, "--out", tmp_path / "out", expect=3)
    assert states(reply) == {"n1": "pass", "n2": "unchecked", "n3": "unchecked"}
    assert "n2/notes" in reply["warnings"][0]
    assert (tmp_path / "out" / "passed.hosts").read_text().splitlines() == [
        "# Passed shakedown preflight at an unknown time", "n1 slots=1"]
    reply = answer("preflight", "--from", saved, "--require", "xid", expect=1)
    assert states(reply) == {"n1": "pass", "n2": "fail", "n3": "unchecked"}


def test_the_lab_fails_each_broken_host_with_its_reason(tmp_path):
    for name, text in {"smi": smi(), "smi.a3": smi(driver="535.1"), "dcgm": dcgm(),
                       "log": XID.format(31), "log.a2": XID.format(79)}.items():
        (tmp_path / name).write_text(text)
    env = stand_in(
        tmp_path, nvidia_smi="cat smi.$host 2>/dev/null || cat smi",
        dmesg="cat log.$host 2>/dev/null || cat log",
        dcgmi="[ $host = b1 ] && sleep 600; cat dcgm")
    (tmp_path / "hosts").write_text("a[1-3] zone=a slots=2\nb[1-3] zone=b\n")
    out = tmp_path / "out"
    script = 'shakedown lab kill b2 && exec shakedown preflight --json "$@"'
    reply = json.loads(shakedown(
        "lab", "--hosts-per-zone", 3, "--", "sh", "-c", script, "sh", "--hosts", tmp_path / "hosts",
        "--timeout", "8s", "--out", out, env=env, expect=1).stdout)

    assert states(reply) == {
        "a1": "pass", "a2": "fail", "a3": "fail", "b1": "fail", "b2": "fail", "b3": "pass"}
    assert "fail: Xid 79" in finding(reply, "a2", "xid")
    assert "fail: driver is 535.1 here and 550.90.07" in finding(reply, "a3", "versions")
    assert "fail: dcgmi hung" in finding(reply, "b1", "dcgm")
    assert "fail: unreachable" in finding(reply, "b2", "reachable")
    assert "with b3 over tcp" in finding(reply, "a1", "pingpong")
    assert [check(reply, "a1", name)["state"] for name in ["collective", "nvlink"]] == [
        "pass", "unchecked"]

    time, *passed = (out / "passed.hosts").read_text().splitlines()
    assert time.endswith("Z") and passed == ["a1 slots=2 zone=a", "b3 slots=1 zone=b"]
    assert (out / "exclude.txt").read_text().split() == ["a2", "a3", "b1", "b2"]
    failures = ElementTree.parse(out / "junit.xml").findall(".//testcase[failure]")
    assert [case.get("classname") for case in failures] == ["a2", "a3", "b1", "b2"]
    for number, file in enumerate(sorted(out.glob("raw/*/*"))):
        file.rename(file.with_name(str(number)))
    assert answer("preflight", "--from", out, expect=1) == reply


def test_a_hung_check_is_ended_with_all_that_it_started():
    marker = f"hung-{uuid.uuid4()}"
    reply = answer("preflight", "--local", "--timeout", "1s", "--check",
                   "stuck=trap '' TERM; setsid sleep 600 & wait", env={"MARK": marker}, expect=1)
    assert "fail: it hung" in finding(reply, reply["hosts"][0]["name"], "stuck")
    assert processes_with(marker) == []


@pytest.mark.quiet
def test_a_slow_host_is_confirmed_and_a_far_zone_is_no_outlier(tmp_path):
    (tmp_path / "hosts").write_text("a[1-3] zone=a\nb1 zone=b\n")
    reply = in_lab("--hosts-per-zone 3 --rate 20Mbit --host-rate 400Mbit --slow-host a2:40Mbit",
                   "--hosts", tmp_path / "hosts", "--skip", "pingpong,collective,efa,fi-provider",
                   expect=1)
    assert states(reply) == {"a1": "pass", "a2": "fail", "a3": "pass", "b1": "pass"}
    assert "confirmed with" in finding(reply, "a2", "bandwidth")


def test_a_broken_fabric_is_not_blamed_on_the_neighbours(tmp_path):
    env = stand_in(tmp_path, fi_info="exit 1", fi_pingpong=(
        'case "$host $*" in a2*|*a2|a4*|*a4) echo "fi_connect(): ret=-113"; exit 1;; esac\n'
        "echo 'bytes   #sent   #ack     total       time     MB/sec    usec/xfer   Mxfers/sec'\n"
        "echo '64      10      =10      1.2k        0.00s      5.00      12.80       0.08'"))
    reply = in_lab("--zones 1 --hosts-per-zone 5", "--skip", "collective,bandwidth",
                   env=env, expect=1)
    assert [name for name, state in states(reply).items() if state != "pass"] == ["a2", "a4"]


def test_this_host_alone_with_checks_of_the_users_own(tmp_path):
    env = {**stand_in(tmp_path, fi_info=f"cat <<END\n{efa()}END"), "SLURMD_NODENAME": "me"}
    reply = answer("preflight", "--local", "--check", "yes=true", "--check", "gone=no-such-tool",
                   env=env)
    assert states(reply) == {"me": "pass"}
    assert [check(reply, "me", name)["state"] for name in ["yes", "gone", "versions"]] == [
        "pass", "unchecked", "unchecked"]
    text = shakedown("preflight", "--local", "--check", r"disk=printf 'a,b <full> \377'; exit 3",
                     "--out", tmp_path, env={**env, "FI_PROVIDER": "sockets"}, expect=1).stdout
    assert "[me] disk: exited with code 3: a,b <full>" in text
    assert "FI_PROVIDER=sockets turns off this host's EFA" in text
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == 2


@pytest.mark.parametrize("change, name, words", [
    (lambda notes: notes["survey"].update(rdma_devices=1, memlock_bytes=65536), "memlock", "64"),
    (lambda notes: notes["clock"].update(offset_s=-30), "clock", "behind"),
    (lambda notes: notes["survey"]["versions"].pop("NCCL"), "versions", "NCCL is none here")])
def test_what_the_agent_found_is_judged_from_its_saved_notes(tmp_path, change, name, words):
    for host in ["n1", "n2", "n3"]:
        notes = {"survey": {"versions": {"NCCL": "2.21.5"}}, "clock": {"offset_s": 0}}
        if host == "n2":
            change(notes)
        save(tmp_path, **{host: {"host.txt": "# shakedown preflight " + json.dumps(
            {"host": {"name": host}, "notes": notes})}})
    reply = answer("preflight", "--from", tmp_path, expect=1)
    assert states(reply) == {"n1": "pass", "n2": "fail", "n3": "pass"}
    assert words in finding(reply, "n2", name)


@pytest.mark.parametrize("flags, words", [
    (["--local", "--require", "dcmg"], "choose among"),
    (["--local", "--require", "xid", "--skip", "xid"], "required too"),
    (["--local", "--check", "true"], "NAME=COMMAND"),
    (["--local", "--check", "xid=true"], "already"),
    (["--local", "--from", "."], "does not go with"),
    (["--local", "--out", "."], "would be replaced"),
    (["--from", "."], "no host's folder"),
    (["--from", "absent"], "cannot be read")])
def test_bad_input_is_refused(tmp_path, flags, words):
    (tmp_path / "junit.xml").write_text("mine")
    assert words in shakedown("preflight", *flags, cwd=tmp_path, expect=2).stderr


def test_a_failed_host_stops_a_pilot_until_it_is_mended(tmp_path):
    recipe = write_recipe(tmp_path, more=f"""env = {{ MY_TOKEN = "hunter2-abc" }}
[[preflight.checks]]
name = "mine"
command = "echo $MY_TOKEN; test ! -e {tmp_path}/$SHAKEDOWN_HOST.broken"
""")
    (tmp_path / "b1.broken").touch()
    run = tmp_path / "run"
    reply = answer("pilot", recipe, "--out", run, expect=3)
    assert any(r["code"] == "gate" and "b1 failed (mine" in r["text"] for r in reply["reasons"])
    assert not (tmp_path / "started").exists()
    assert "hunter2" not in (run / "records.jsonl").read_text()
    (tmp_path / "b1.broken").unlink()
    assert answer("pilot", recipe, "--out", run, "--resume")["verdict"] == "accept"
    page = (run / "report.html").read_text()
    assert "Of 3 hosts, 3 passed. Of " in page and "could be made on no host" in page
