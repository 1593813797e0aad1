"""Files as launchers, loggers and shells leave them: prefixed, joined, glued or cut."""

import json

import pytest
from harness import ROOT, answer, shakedown

SEEDS = ROOT / "tests" / "fuzz" / "seeds"
PREFIXES = ["2025-03-01T10:00:00Z ", "[2025-03-01 10:00:00] ", "Mar  1 10:00:00 ",
            "Sat Mar  1 10:00:00 UTC 2025 ", "2025-03-01 10:00:00,123 | ", "3: ", "\x1b[32m"]
TIMING = {"time": 100.0, "alg_bw": 10.0, "bus_bw": 15.0, "nwrong": 0}
OWN = {
    "osu/rows": "# OSU MPI Latency Test v7.1\n# Size  Latency (us)\n1024  3.50\n2048  4.50\n",
    "nccl-tests/json": json.dumps({
        "args": ["all_reduce_perf"], "config": {"minimum_bytes": 1024},
        "results": [{"size": 1024, "out_of_place": TIMING, "in_place": TIMING}]}, indent=1),
}
XID = "[ 12.000001] NVRM: Xid (PCI:0000:4a:00): 79, pid=1, GPU has fallen off the bus.\n"


def seed(name):
    return OWN.get(name) or (SEEDS / name).read_text()


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "saved"
    path.write_text(text, encoding=encoding)
    return path


def nccl_lines(host, rank, network):
    start = f"{host}:{100 + rank}:200 [0] NCCL INFO "
    return [f"{start}Using network {network}",
            f"{start}comm 0x1 rank {rank} nranks 3 cudaDev 0 - Init COMPLETE"]


@pytest.mark.parametrize("name", [
    *OWN, "dcgm/table.txt", "dcgm/run.json", "nvidia-smi/table.txt", "iperf3/client.json",
    "trace/rank0.json", "capacity/offers.json", "fault-trace/one-fault.json",
    "topology/topology.conf"])
def test_a_prefix_on_each_line_changes_nothing(tmp_path, name):
    clean = answer("inspect", saved(tmp_path, seed(name)))
    assert clean["kind"] == name.split("/")[0]
    for prefix in PREFIXES:
        text = "".join(prefix + line for line in seed(name).splitlines(keepends=True))
        reply = answer("inspect", saved(tmp_path, text))
        if prefix == "3: " and clean["kind"] in ("dcgm", "iperf3", "nvidia-smi"):
            # These name the host by its label.
            assert reply["kind"] == clean["kind"] and reply["summary"]["complete"]
        else:
            assert reply == clean, prefix


@pytest.mark.parametrize("indent", [None, 1])
def test_prefixed_json_is_read_across_blocks(tmp_path, indent):
    trace = {**json.loads(seed("trace/rank0.json")), "padding": ["x" * 50] * 20000}
    text = json.dumps(trace, indent=indent)
    clean = answer("inspect", saved(tmp_path, text))
    text = "".join(f"[rank0]: {line}\r\n" for line in text.splitlines())
    text = text.replace('"x', '\x1b[1;32m"x')
    assert answer("inspect", saved(tmp_path, text, "utf-16")) == clean


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("filler", [200, 400])
def test_steps_after_a_long_preamble_make_a_step_log(tmp_path, encoding, filler):
    text = (seed("nvidia-smi/table.txt") + ("loading " * 125 + "\n") * 50) * (filler // 50)
    text += "".join(f"completed step: {step}, seconds: 0.5, TFLOP/s/device: 1, loss: 2.0\n"
                    for step in range(1, 4))
    assert answer("inspect", saved(tmp_path, text, encoding))["kind"] == "step-log"


@pytest.mark.parametrize("filler", [0, 300])
def test_another_tools_output_is_named(tmp_path, filler):
    path = saved(tmp_path, seed("dcgm/table.txt") + ("x" * 999 + "\n") * filler + XID)
    assert "--kind xid" in shakedown("inspect", path).stderr
    assert answer("inspect", path, "--kind", "xid")["summary"]["xids"] == [79]
    assert "--kind" not in shakedown("inspect", SEEDS / "dcgm/table.txt").stderr


def test_nvidia_smi_without_gpus_or_an_end_is_not_called_faultless(tmp_path):
    banner = "| NVIDIA-SMI 570.1   Driver Version: 570.1   CUDA Version: 12.8 |\n"
    row = "|   0  NVIDIA H100   On  | 00000000:4A:00.0 Off |   0 |\n"
    for text in (banner, banner + row):
        assert "health unknown" in shakedown("inspect", saved(tmp_path, text)).stdout


def test_glued_nccl_lines_invent_no_host(tmp_path):
    first = nccl_lines("gpu1", 0, "IB")
    text = first[1] + "\n" + "".join(
        [first[0], *nccl_lines("gpu1", 1, "Socket"), *nccl_lines("gpu2", 2, "IB")]) + "\n"
    summary = answer("inspect", saved(tmp_path, text))["summary"]
    assert summary["transport_by_host"] == {"gpu1": "socket", "gpu2": "infiniband"}


def test_a_folder_of_nccl_logs_shows_its_fallback(tmp_path):
    for rank, network in enumerate(["IB", "IB", "Socket"]):
        lines = nccl_lines(f"gpu{rank}", rank, network)
        (tmp_path / f"{rank}.log").write_text("\n".join(lines) + "\n")
    (tmp_path / "weights.bin").write_bytes(bytes(1000))
    rows = shakedown("inspect", tmp_path).stdout.splitlines()
    assert "TCP" in next(row for row in rows if "2.log" in row)
    proof = answer("transport", tmp_path, expect=1)
    assert [fault["hosts"] for fault in proof["faults"]] == [["gpu2"]]


def test_ping_cut_inside_its_last_lines_is_incomplete(tmp_path):
    text = ("PING 10.0.0.2 (10.0.0.2) 56(84) bytes of data.\n--- 10.0.0.2 ping statistics ---\n"
            "2 packets transmitted, 2 received, 0% packet loss, time 1001ms\n"
            "rtt min/avg/max/mdev = 0.100/0.200/0.300/0.100 ms")
    for cut in (text[:-1], text[:-14], text[:text.index("rtt") + 2], text[:text.index("loss")]):
        assert answer("inspect", saved(tmp_path, cut))["summary"]["complete"] is False, cut
    assert answer("inspect", saved(tmp_path, text))["summary"]["complete"] is True
