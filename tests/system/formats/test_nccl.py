"""NCCL's log, nccl-tests, and the transport proof on files."""

import json

import pytest

from harness import answer, shakedown

BANNER = "# nThread 1 nGpus 1 minBytes 8 maxBytes 16 step: 2(factor)\n"
DEVICES = "".join(f"#  Rank {r} Group 0 Pid 7{r} on gpu1 device {r} [0x18] NVIDIA H100 80GB HBM3\n"
                  for r in range(4))
HEADER = "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
ROW = "  1048576 262144 float sum -1 10.0 100.00 150.00 0 10.0 150.00 225.00 0\n"
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 187.5\n"
RUN = BANNER + DEVICES + HEADER + ROW + FOOTER


def rank_lines(rank, ranks, network="Libfabric", provider="efa"):
    messages = [f"NET/OFI Selected provider is {provider} (found 4 nics)",
                f"Using network {network}",
                f"comm 0x1 rank {rank} nranks {ranks} cudaDev 0 - Init COMPLETE"]
    return "".join(f"[rank{rank}]:gpu{rank // 8}:{100 + rank}:9 [0] NCCL INFO {message}\n"
                   for message in messages)


def summary(text, kind):
    reply = answer("inspect", "-", input=text)
    assert reply["kind"] == kind
    return reply["summary"]


@pytest.mark.parametrize("stray, found", [
    ({"network": "Socket"}, "socket"), ({"provider": "tcp;ofi_rxm"}, "ofi-tcp")])
def test_one_rank_of_2048_on_tcp_fails_by_host_name(stray, found):
    log = "".join(rank_lines(r, 2048, **(stray if r == 1001 else {})) for r in range(2048))
    [fault] = answer("transport", "-", input=log, expect=1)["faults"]
    assert fault["hosts"] == ["gpu125"]
    assert f"{found} instead of efa" in fault["cause"] and "rank 1001" in fault["cause"]
    assert "fi_info" in fault["next_step"]


def test_a_job_on_one_host_passes_though_it_names_sockets():
    log = "".join(rank_lines(r, 8, "Socket") for r in range(8))
    assert answer("transport", "-", "--expect", "efa", input=log)["state"] == "pass"


def test_tcp_everywhere_is_a_fault_unless_it_is_expected():
    log = "".join(rank_lines(r, 16, "Socket") for r in range(16))
    shakedown("transport", "-", input=log, expect=1)
    assert answer("transport", "-", "--expect", "socket", input=log)["declared_tcp"]


def test_a_log_that_does_not_say_is_unknown():
    log = rank_lines(0, 2) + "gpu9:5:5 [0] NCCL INFO NET/Socket : Using [0]eth0\n"
    hosts = answer("transport", "-", input=log, expect=3)["hosts"]
    assert [host["state"] for host in hosts] == ["pass", "unknown"]
    assert "only 1 of 16" in answer("transport", "-", input=rank_lines(0, 16), expect=3)["finding"]


def test_glued_lines_gpudirect_and_collectives_are_read():
    head = "gpu0:100:9 [0] NCCL INFO "
    log = rank_lines(0, 4) + (
        f"\x1b[32m{head}Channel 00/0 : 0[0] -> 1[0] [send] via NET/Libfabric/0/GDRDMA\x1b[0m\n"
        f"loading{head}Channel 01/0 : 0[0] -> 1[0] [send] via NET/Libfabric/1\n"
        f"{head}AllGather: opCount 0 sendbuff 0x1 recvbuff 0x2 count 10 datatype 9 op 0 root 0 "
        "comm 0x1 [nranks=4] stream 0x3\n")
    read = summary(log, "nccl-log")
    assert read["gpudirect_by_host"] == {"gpu0": "partial"}
    assert read["collectives"] == [
        {"collective": "all_gather", "size_bytes": 80, "ranks": 4, "calls": 1}]


@pytest.mark.parametrize("ranks", [1, 2048])
def test_a_training_log_with_nccl_lines_stays_a_step_log(ranks):
    log = "".join(rank_lines(r, ranks) for r in range(ranks)) + "step,step_time_s\n1,0.5\n2,0.5\n"
    assert summary(log, "step-log")["records"] == 2


def test_a_peak_stands_beside_the_makers_figure():
    read = summary(RUN, "nccl-tests")
    assert (read["collective"], read["wrong"], read["complete"]) == ("all_reduce", 0, True)
    assert read["curves"][0]["maker_figures"] == [
        {"hardware": "H100 NVLink, one way", "gb_per_s": 450, "peak_share": 0.5}]


def test_ok_with_checking_off_is_no_pass():
    assert summary(RUN.replace(".00 0", ".00 N/A"), "nccl-tests")["wrong"] is None


def test_a_cut_off_run_before_a_whole_one_is_incomplete():
    read = summary(BANNER + DEVICES + HEADER + ROW + ROW[:40] + "\n" + RUN, "nccl-tests")
    assert (read["rows"], read["complete"]) == (2, False)
    assert [curve["complete"] for curve in read["curves"]] == [False, True]


def test_a_row_that_a_debug_line_splits_is_put_together():
    read = summary(RUN.replace("-1 ", "-1gpu1:70:9 [0] NCCL INFO Using network IB\n "),
                   "nccl-tests")
    assert (read["peak_busbw_gb_per_s"], read["transport_by_host"]) == (225, {"gpu1": "infiniband"})


def test_json_that_stops_short_keeps_its_rows_and_never_its_environment():
    row = {"size": 8, "out_of_place": {"time": 1, "alg_bw": 2, "bus_bw": 3, "nwrong": None}}
    text = json.dumps({"args": ["./alltoall_perf"], "env": ["KEY=hush"],
                       "config": {"minimum_bytes": 8}, "results": [row, row]})
    read = summary(text[:-20], "nccl-tests")
    assert (read["collective"], read["rows"], read["complete"]) == ("all_to_all", 1, False)
    assert "hush" not in json.dumps(read)
    broken = shakedown("inspect", "-", input=text.replace("hush", "hush\\x"), expect=2)
    assert "hush" not in broken.stderr
