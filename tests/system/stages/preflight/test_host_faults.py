"""Hosts and fabrics that lack something which they should have, and sound ones that look odd."""

import json

import pytest
from harness import answer, shakedown
from recipes import write_recipe
from test_preflight import finding, save, stand_in, states

ALONE = ["--launcher", "local", "--skip", "pingpong,collective,bandwidth,clock"]


def query(gpus=8, model="NVIDIA H200", watts=700, fabric="Completed", lanes=16, state="P0",
          sram="No"):
    return f"====NVSMI LOG====\nAttached GPUs : {gpus}\n" + "".join(f"""GPU 00000000:1{gpu}:00.0
    Product Name : {model}
    PCI
        Link Width
            Max : 16x
            Current : {lanes}x
        Bridge Chip
    Performance State : {state}
    SRAM Threshold Exceeded : {sram}
    GPU Power Readings
        Current Power Limit : {watts}.00 W
        Default Power Limit : 700.00 W
    Module Power Readings
        Current Power Limit : 100.00 W
    Fabric
        State : {fabric}
    Processes : None
""" for gpu in range(gpus))


def without_links(gpus=8, model="NVIDIA H200", **how):
    return query(gpus, model, **how) + "".join(
        f"GPU {gpu}: {model} (UUID: GPU-{gpu})\nNVML: all links are inActive\n"
        for gpu in range(gpus))


def diagnosis(*errors):
    results = [{"entity_id": gpu, "status": "Fail", "warnings": [
        {"warning": "look", "error_id": error, "error_severity": severity}]}
        for gpu, (error, severity) in enumerate(errors)]
    return json.dumps({"DCGM Diagnostic": {"test_categories": [{"tests": [
        {"name": "software", "results": results, "test_summary": {"status": "Fail"}}]}]}}, indent=1)


def notes(slots=1, **survey):
    return "# shakedown preflight " + json.dumps(
        {"host": {"slots": slots}, "notes": {"survey": survey}})


def judge(folder):
    return json.loads(shakedown("preflight", "--from", folder, "--json", expect=None).stdout)


@pytest.mark.parametrize("files, name, words", [
    ([query(), notes(8)], "accelerators", "pass: 8 GPUs"),
    ([query(7), notes(8)], "accelerators", "fail: 7 GPUs, where its slots call for 8"),
    ([query(7), notes(product="p5e.48xlarge")], "accelerators", "fail: 7 GPUs, where a p5e"),
    ([query(4), notes(4, product="p5e.48xlarge")], "accelerators", "warn: 4 GPUs"),
    ([query(7)], "accelerators", "warn: 7 GPUs"),
    ([query(), notes(product="p5.48xlarge")], "accelerators", "fail: NVIDIA H200, where a p5."),
    ([query().replace("H200", "H100", 1)], "accelerators", "fail: its GPUs differ"),
    ([query()[:900]], "accelerators", "unchecked: 8 GPUs"),
    ([notes(8, other_pci_accelerators=8)], "accelerators", "warn: 8 accelerators"),
    ([notes(8, nvidia_pci_devices=7)], "accelerators", "fail: 7 accelerators"),
    ([query(), notes(product="p5e.48xlarge", efa_devices=4)], "efa", "fail: 4 EFA devices"),
    ([query(), notes(product="p5e.48xlarge")], "efa", "fail: 0 EFA devices"),
    ([query()], "power", "pass: each GPU may draw 700 W"),
    ([query(watts=400)], "power", "fail: GPU 0000:10:00 is capped at 400 W of 700 W"),
    ([query(watts=680)], "power", "warn"),
    ([query(fabric="Not Started")], "fabric", "fail"),
    ([query(lanes=8)], "pcie", "warn"),
    ([query(model="NVIDIA GH200 480GB", lanes=1)], "pcie", "pass"),
    ([query(sram="Yes")], "ecc", "fail: GPU 0000:10:00 has SRAM errors"),
    ([without_links()], "nvlink", "fail"),
    ([without_links(model="NVIDIA Q900")], "nvlink", "fail"),
    ([without_links(model="NVIDIA L40S", fabric="N/A")], "nvlink", "unchecked: these GPUs use no"),
    ([without_links(model="NVIDIA Q900", fabric="N/A")], "nvlink", "warn"),
    ([query().replace("SRAM Threshold Exceeded : No", "Unrepairable Memory : Yes")], "ecc", "fail"),
    (["[ 1.000000] NVRM: check: GPU lost from the bus [NV_ERR_GPU_IS_LOST]\n"], "xid", "fail"),
    ([without_links(1)], "nvlink", "unchecked: one GPU"),
    (["GPU 5: NVIDIA H200 (UUID: GPU-5)\nNVML: all links are inActive\n"], "nvlink", "fail"),
    ([diagnosis((29, 5))], "dcgm", "warn"),
    ([diagnosis((29, 5), (4, 2))], "dcgm", "fail"),
    (["[ 1.000000] NVRM: Xid (PCI:0000:10:00): 136, x\n"], "xid", "fail: Xid 136"),
    (["[ 1.000000] NVRM: Xid (PCI:0000:10:00): 154, from 0x0 (None) to 0x2 (Node Reboot)\n"],
     "xid", "fail"),
    (["[ 1.000000] NVRM: Xid (PCI:0000:10:00): 154, from 0x1 (GPU Reset) to 0x0 (None)\n"],
     "xid", "pass"),
    (["[ 1.000000] NVRM: GPU 0000:10:00.0: GPU has fallen off the bus.\n"], "xid",
     "fail: a driver error on 0000:10:00")])
def test_a_lone_host_is_judged_by_what_it_reports(tmp_path, files, name, words):
    save(tmp_path, n1={str(number): text for number, text in enumerate(files)})
    assert finding(judge(tmp_path), "n1", name).startswith(words)


@pytest.mark.parametrize("odd, state", [
    ({"model": "NVIDIA Q800"}, "fail"), ({"lanes": 4}, "fail"), ({"fabric": "N/A"}, "fail"),
    ({"lanes": 4, "state": "P8"}, "warn")])
def test_a_model_of_no_catalogue_is_held_against_its_peers(tmp_path, odd, state):
    usual = {"q": query(model="NVIDIA Q900")}
    save(tmp_path, n1=usual, n2={"q": query(**{"model": "NVIDIA Q900", **odd})}, n3=usual)
    assert states(judge(tmp_path)) == {"n1": "pass", "n2": state, "n3": "pass"}


def test_a_majority_that_lost_a_gpu_is_still_wrong(tmp_path):
    save(tmp_path, n1={"q": query()}, n2={"q": query(7)}, n3={"q": query(7)})
    assert states(judge(tmp_path)) == {"n1": "pass", "n2": "fail", "n3": "fail"}


def test_several_slots_call_for_gpus_unless_none_are_expected(tmp_path):
    (tmp_path / "hosts").write_text("n1 slots=4\n")
    command = ["preflight", "--hosts", tmp_path / "hosts", *ALONE]
    assert "--accelerators 0" in shakedown(*command, expect=1).stdout
    assert states(answer(*command, "--accelerators", 0)) == {"n1": "pass"}


def test_a_pilot_reads_the_nccl_of_the_python_that_its_job_names(tmp_path):
    for host, version in {"a1": "2.27.5", "a2": "2.27.5", "b1": "2.21.5"}.items():
        (tmp_path / host / "nvidia/nccl/lib").mkdir(parents=True)
        (tmp_path / host / "nvidia/nccl/lib/libnccl.so.2").touch()
        (tmp_path / host / f"nvidia_nccl_cu12-{version}.dist-info").mkdir()
    stand_in(tmp_path, python=f"echo {tmp_path}/$host")
    recipe = write_recipe(tmp_path, {"sh job.sh": "bin/python job.py", 'launcher = "local"\n': "",
                                     'hosts = "hosts.txt"\n': ""})
    done = shakedown("lab", "--hosts-per-zone", 2, "--", "shakedown", "pilot", recipe, "--out",
                     tmp_path / "run", expect=3)
    assert "NCCL is 2.21.5 here and 2.27.5 on 2 of 3 hosts" in " ".join(done.stdout.split())


def job_log(*hosts):
    return "".join(
        f"n{rank}:7:7 [0] NCCL {line if line.startswith('WARN') else 'INFO ' + line}\n"
        for rank, lines in enumerate(hosts)
        for line in [*lines, f"comm 0x1 rank {rank} nranks {len(hosts)} - Init COMPLETE"])


def on_libfabric(nics, provider="efa", platform=None):
    return [f"NET/OFI Running on {platform} platform, topology file" if platform else "",
            f"NET/OFI Selected provider is {provider} (found {nics} nics)", "Using network OFI"]


def on_verbs(adapters, address="10.0.0.1", name="IB"):
    listed = " ".join(f"[{number}]mlx5_{number}:1/IB" for number in range(adapters))
    return [f"NET/IB : Using {listed} [RO]; OOB eth0:{address}<0>", f"Using network {name}"]


@pytest.mark.parametrize("hosts, failed", [
    ([on_libfabric(32), on_libfabric(4), on_libfabric(4)], ["n1", "n2"]),
    ([on_libfabric(31), on_libfabric(4), on_libfabric(4)], ["n1", "n2"]),
    ([on_verbs(8), on_verbs(8) + ["WARN NET/IB : mlx5_0:1 async fatal event on QP"]], ["n1"]),
    ([on_libfabric(8, platform="p5.48xlarge")] * 2, ["n0", "n1"]),
    ([on_libfabric(32, platform="p5.48xlarge"), on_libfabric(16, platform="p5en.48xlarge")], []),
    ([on_libfabric(4, "opx"), on_libfabric(4, "opx")], []),
    ([on_libfabric(4, "opx"), on_libfabric(4, "tcp")], ["n1"]),
    ([on_verbs(8), on_verbs(7), on_verbs(8)], ["n1"]),
    ([on_verbs(9), on_verbs(8), on_verbs(8)], []),
    ([on_verbs(8, name="Weave")] * 2, []),
    ([on_verbs(8, "10.0.0.9"), on_verbs(8), on_verbs(8) + [
        "WARN NET/IB: Got completion from peer 10.0.0.9<4> with status=12"]], ["n0", "n2"])])
def test_the_transport_fails_hosts_with_less_fabric_or_errors(hosts, failed):
    reply = answer("transport", "-", input=job_log(*hosts), expect=int(bool(failed)))
    assert [host["name"] for host in reply["hosts"] if host["state"] != "pass"] == failed


def test_a_strange_name_neither_proves_nor_refutes_the_expected_fabric():
    log = job_log(*[on_verbs(8, name="Weave")] * 2)
    shakedown("transport", "-", "--expect", "infiniband", input=log, expect=3)


def test_a_torn_name_is_no_new_fabric():
    shakedown("transport", "-", input=job_log(*[["Using network Sock"]] * 2), expect=3)


def test_a_torn_host_name_is_no_new_host_and_debug_lines_hide_nothing():
    noise = "libfabric:7:1::core:core:fi_getinfo_():9<warn> fi_getinfo: provider udp returned -61\n"
    log = "RCCL version : 2.22.3-HEAD\n" + job_log(on_verbs(8), on_verbs(8))
    found = answer("inspect", "-", input=noise * 4000 + log + "1:7:7 [0] NCCL INFO Trees\n")
    assert (found["summary"]["hosts"], found["summary"]["nccl_version"]) == (2, "2.22.3")


def test_gpus_that_talk_through_shared_memory_are_told():
    log = job_log(on_verbs(8), on_verbs(8) + ["Channel 00 : 1[1] -> 2[2] via SHM/direct/direct"])
    [note] = answer("transport", "-", input=log)["notes"]
    assert note.startswith("GPUs of n1 talk through shared memory")
