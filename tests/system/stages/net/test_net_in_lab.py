"""`net` over an emulated link, beside ping and iperf3."""

import json
import re
import statistics

import pytest
from harness import shakedown


def in_lab(folder, script, *settings, expect=0):
    return shakedown("lab", "--hosts-per-zone", 1, *settings, "--", "sh", "-ec", script,
                     cwd=folder, expect=expect)


def links_in(path):
    links = json.loads(path.read_text())["zone_pairs"]
    assert [(link["from"], link["to"]) for link in links] == [("a", "b"), ("b", "a")]
    return links


@pytest.mark.quiet
def test_the_median_round_trip_agrees_with_ping(tmp_path):
    done = in_lab(tmp_path, """
        shakedown lab exec a1 -- ping -n -c 100 -i 0.02 b1 &
        shakedown net --stages rtt --json > net.json
        wait $!""", "--delay", "5ms")
    ping_us = 1000 * statistics.median(map(float, re.findall(r"time=([\d.]+)", done.stdout)))
    for link in links_in(tmp_path / "net.json"):
        assert link["rtt_us"]["median"] == pytest.approx(ping_us, rel=0.1)


@pytest.mark.quiet
def test_throughput_agrees_with_iperf3(tmp_path):
    done = in_lab(tmp_path, """
        shakedown lab exec b1 -- iperf3 --server --one-off > /dev/null &
        shakedown net --stages throughput --no-slow-hosts --json > net.json
        shakedown lab exec a1 -- iperf3 --client b1 --time 2 --json""", "--rate", "50Mbit")
    iperf3 = json.loads(done.stdout)["end"]["sum_received"]["bits_per_second"]
    for link in links_in(tmp_path / "net.json"):
        assert link["throughput_bits_per_s"] == pytest.approx(iperf3, rel=0.1)


def test_round_trips_under_load_show_the_queue(tmp_path):
    in_lab(tmp_path, "shakedown net --stages rtt,loaded --duration 500ms --json > net.json",
           "--rate", "20Mbit")
    for link in links_in(tmp_path / "net.json"):
        assert link["loaded_rtt_us"]["median"] > 2 * link["rtt_us"]["min"]
        assert link["throughput_bits_per_s"] is None


@pytest.mark.quiet
def test_pairs_at_once_share_the_uplink_that_a_pair_alone_has_to_itself():
    done = shakedown("lab", "--hosts-per-zone", 2, "--rate", "50Mbit", "--", "shakedown", "net",
                     "--stages", "throughput", "--no-slow-hosts", "--budget", "1s",
                     "--duration", "400ms", "--json")
    link = json.loads(done.stdout)["zone_pairs"][1]
    assert link["spread"]["shared_senders"] == 2
    assert link["shared_bits_per_s"] < 0.7 * 50e6
    assert link["throughput_bits_per_s"] == pytest.approx(48e6, rel=0.1)


def test_loss_shows_below_saturation(tmp_path):
    in_lab(tmp_path, "shakedown net --stages loss --duration 700ms --json > net.json",
           "--loss", "8%")
    for link in links_in(tmp_path / "net.json"):
        sent = link["paced"]["retransmissions"]
        assert 0 < sent["retransmitted"] - sent["spurious"] < 0.3 * sent["segments"]


def test_heavy_loss_is_measured_or_named(tmp_path):
    done = in_lab(tmp_path, "shakedown net --stages rtt,loss --duration 100ms", "--loss", "25%",
                  expect=None)
    assert done.returncode == 0 or "packet loss" in done.stderr


@pytest.mark.quiet
def test_mpi_sees_the_same_link(tmp_path):
    in_lab(tmp_path, "shakedown net --transport mpi --no-slow-hosts --sizes 64KiB "
           "--duration 200ms --json > net.json", "--rate", "200Mbit")
    assert json.loads((tmp_path / "net.json").read_text())["mpi_transport"] == "tcp"
    for link in links_in(tmp_path / "net.json"):
        assert 2000 <= link["rtt_us"]["min"] < link["large"][0]["rtt_us"]["min"]
        assert link["loaded_rtt_us"]["median"] > link["rtt_us"]["min"]
        assert 20e6 < link["throughput_bits_per_s"] < 400e6
        assert link["duplex"] and link["shared"] and link["paced"] is None


def test_the_chosen_interface_and_ip_version_are_used(tmp_path):
    done = in_lab(tmp_path, """
        shakedown lab exec b1 -- ip -4 address flush dev eth0
        shakedown net --interface eth0 --ip 6 --stages rtt --duration 50ms --json > net.json
        shakedown net --interface eth7""", expect=4)
    assert all(link["rtt_us"]["min"] >= 2000 for link in links_in(tmp_path / "net.json"))
    assert "eth7" in done.stderr and "eth0 fd77" in done.stderr


def test_an_ipv6_address_is_used(tmp_path):
    (tmp_path / "hosts").write_text("a1 zone=a address=fd00::a\nb1 zone=b address=fd00::b\n")
    in_lab(tmp_path, """
        shakedown lab exec a1 -- ip address add fd00::a/64 dev eth0 nodad
        shakedown lab exec b1 -- ip address add fd00::b/64 dev eth0 nodad
        shakedown net --hosts hosts --stages rtt --duration 50ms --json > net.json""")
    assert all(link["rtt_us"]["min"] >= 2000 for link in links_in(tmp_path / "net.json"))


def test_an_address_that_the_host_lacks_is_explained(tmp_path):
    (tmp_path / "hosts").write_text("a1\nb1 address=192.0.2.1\n")
    done = in_lab(tmp_path, "shakedown net --hosts hosts", expect=4)
    assert "b1" in done.stderr and "cannot listen at 192.0.2.1" in done.stderr


def test_a_host_that_only_the_launcher_reaches_is_named(tmp_path):
    done = in_lab(tmp_path, """
        shakedown lab exec b1 -- ip address flush dev eth0
        shakedown net""", expect=4)
    assert "cannot connect to" in done.stderr and "from a1 to b1" in done.stderr
    assert "security groups" in done.stderr


@pytest.mark.parametrize("fault, stage", [("kill", "throughput"), ("freeze", "loaded")])
def test_a_host_that_fails_in_mid_measurement_is_named(tmp_path, fault, stage):
    done = in_lab(tmp_path, f"""
        shakedown net --stages {stage} --duration 1h 2> errors &
        until test -s errors; do sleep 0.05; done
        sleep 0.5
        shakedown lab {fault} b1
        wait $!""", "--rate", "50Mbit", expect=4)
    assert done.stdout == ""
    assert "host b1" in (tmp_path / "errors").read_text()
