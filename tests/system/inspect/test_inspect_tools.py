"""`inspect` on the output of host and link tools, on folders, and on damaged files."""

import gzip
import random
import zlib

import pytest
from harness import ROOT, answer, shakedown

SEEDS = ROOT / "tests" / "fuzz" / "seeds"
EXPECTED = {
    "dcgm/table.txt": {"result": "fail", "tests": 2, "failed": ["PCIe"], "failed_gpus": [2, 5]},
    "dcgm/run.json": {"result": "warn", "warned": ["memory"]},
    "nvidia-smi/query.txt": {"gpus": 1, "uncorrected_ecc": 2, "remap_pending_gpus": 1},
    "nvidia-smi/query.xml": {"gpus": 1, "uncorrected_ecc": 1, "remap_pending_gpus": None},
    "nvidia-smi/query.csv": {"gpus": 2, "uncorrected_ecc": 3, "remap_failed_gpus": 1},
    "nvidia-smi/nvlink.txt": {"nvlinks_up": 1, "uncorrected_ecc": None},
    "nvidia-smi/table.txt": {"driver_version": "570.1", "err_fields": 1},
    "xid/dmesg.txt": {"xids": [31, 79], "gpus": 2, "condemns_host": True},
    "libfabric/info.txt": {"entries": 1, "providers": ["efa"]},
    "libfabric/pingpong.txt": {"rows": 1, "min_transfer_us": 15.36, "peak_gb_per_s": 0.1},
    "nvbandwidth/pair.txt": {"min_gb_per_s": {"device_to_device_memcpy_read_ce": 120.5}},
    "iperf3/client.txt": {"received_bits_per_s": 9.4e9, "retransmits": 3, "to": "10.0.0.2"},
    "iperf3/client.json": {"received_bits_per_s": 5e9, "retransmits": None, "protocol": "tcp"},
    "sockperf/client.txt": {"rtt_median_us": 40, "rtt_p99_us": None},
    "ping/two.txt": {"sent": 2, "received": 1, "rtt_mean_us": 250},
    "osu/latency.txt": {"test": "Latency", "rows": 2, "min_latency_us": 3.5},
    "perftest/write_bw.txt": {"device": "mlx5_2", "average_bits_per_s": 23000 * 8 * 2**20},
    "perftest/write_bw.json": {"device": "mlx5_1", "average_bits_per_s": 390e9},
    "perftest/read_lat.txt": {"test": "RDMA_Read Latency", "min_latency_us": 3.25},
    "ibnetdiscover/two-rails.txt": {"switches": 6, "hosts": 4, "links": 16},
}


def prefixed(text, prefix):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def inspected(tmp_path, content):
    path = tmp_path / "saved"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return answer("inspect", path)


@pytest.mark.parametrize("seed", EXPECTED)
def test_the_way_of_saving_changes_nothing(tmp_path, seed):
    text = (SEEDS / seed).read_text()
    expected = {**EXPECTED[seed], "complete": True}
    for content in (
            text, gzip.compress(text.replace("\n", "\r\n").encode("utf-16")),
            prefixed(text, "2026-03-02T10:00:00.123Z  3: \x1b[32m"),
            prefixed(text, "[1,0]<stdout>:"), prefixed(text, "node-a: ")):
        reply = inspected(tmp_path, content)
        assert reply["kind"] == seed.split("/")[0], content
        assert {key: reply["summary"][key] for key in expected} == expected, content


@pytest.mark.parametrize("seed", [seed for seed in EXPECTED if seed[:3] not in ("xid", "pin")])
def test_a_cut_off_run_is_incomplete(tmp_path, seed):
    text = (SEEDS / seed).read_text()
    cut = {"osu/latency.txt": 2, "nvbandwidth/pair.txt": 50}.get(seed, 12)
    assert inspected(tmp_path, text[:-cut])["summary"]["complete"] is False


def test_ibnetdiscover_names_a_narrow_link_and_places_hosts_by_their_leaves(tmp_path):
    seed = SEEDS / "ibnetdiscover/two-rails.txt"
    assert answer("inspect", seed)["summary"]["slow_links"] == [
        {"from": "gpu3 mlx5_1 port 1", "to": "leaf4 port 1", "rate": "1xSDR",
         "usual_rate": "4xSDR"}]
    summary = answer("inspect", seed, "--kind", "topology")["summary"]
    assert (summary["format"], summary["groups_per_layer"]) == ("ibnetdiscover", [1, 2])
    shakedown("place", seed, "--out", tmp_path / "launch")
    tree = (tmp_path / "launch/topology-tree.conf").read_text()
    assert "leaf3_and_1_more Nodes=gpu3,gpu4" in tree


def test_interleaved_hosts_stay_apart_and_the_worst_run_leads(tmp_path):
    lines = (SEEDS / "iperf3/client.txt").read_text().splitlines()
    text = "".join(f"0: {line}\n1: {line.replace('9.40', '2.00')}\n" for line in lines)
    summary = inspected(tmp_path, text)["summary"]
    assert [run["received_bits_per_s"] for run in summary["each_run"]] == [9.4e9, 2e9]
    assert summary["received_bits_per_s"] == 2e9


def test_a_training_log_with_tool_output_stays_a_step_log(tmp_path):
    text = (SEEDS / "nvidia-smi/table.txt").read_text() + "".join(
        f"step: {step}  loss: 1.0  tps: 100  step_time: 1\n"
        f"completed step: {step}, seconds: 0.5, TFLOP/s/device: 1, loss: 2.0\n"
        for step in range(1, 4))
    assert inspected(tmp_path, text)["kind"] == "step-log"


def test_a_folder_lists_what_was_read_and_what_was_not(tmp_path):
    (tmp_path / "node1").mkdir()
    (tmp_path / "node1" / "dmesg").write_text((SEEDS / "xid/dmesg.txt").read_text())
    (tmp_path / "notes.txt").write_text("call the provider\n")
    (tmp_path / "README.md").write_text("Look for `NVRM: Xid (` in the kernel's log.\n")
    summary = answer("inspect", tmp_path)["summary"]
    assert [(file["file"], file["kind"]) for file in summary["files"]] == [("node1/dmesg", "xid")]
    assert {file["file"] for file in summary["unread"]} == {"README.md", "notes.txt"}
    assert "iperf3" in shakedown("inspect", tmp_path / "notes.txt", expect=2).stderr


def test_a_dcgm_run_that_skipped_every_test_is_no_pass():
    table = "+---+---+\n| Diagnostic | Result |\n| PCIe | Skip - All |\n+---+---+\n"

    summary = answer("inspect", "-", "--kind", "dcgm", input=table)["summary"]

    assert (summary["result"], summary["skipped"]) == ("unknown", ["PCIe"])


def test_a_gzip_bomb_and_deep_json_are_refused(tmp_path):
    packer = zlib.compressobj(wbits=31)
    line = b"x" * (1 << 20) + b"\n"
    bomb = b"".join(packer.compress(line) for _ in range(140)) + packer.flush()
    (tmp_path / "bomb").write_bytes(bomb)
    assert "500 times" in shakedown("inspect", tmp_path / "bomb", "--kind", "xid", expect=2).stderr
    deep = '{"DCGM Diagnostic": ' + "[" * 1000
    assert "nested" in shakedown("inspect", "-", input=deep, expect=2).stderr


@pytest.mark.parametrize("kind", sorted(folder.name for folder in SEEDS.iterdir()))
def test_damaged_seeds_are_read_or_refused(tmp_path, kind):
    chance = random.Random(kind)
    for seed in sorted((SEEDS / kind).iterdir()):
        data = seed.read_bytes()
        (tmp_path / seed.name).write_bytes(data)
        for number in range(10):
            at = chance.randrange(len(data))
            insert = chance.choice([b"9" * 30, b"\n", b"-", b"\xff", b'"', b"[", data[:at]])
            (tmp_path / f"{seed.name}.cut{number}").write_bytes(data[:at])
            (tmp_path / f"{seed.name}.changed{number}").write_bytes(
                data[:at] + insert + data[at + 1:])
    assert shakedown("inspect", tmp_path, "--json", expect=None).returncode in (0, 2)
