"""`net` between agents on this machine."""

import pytest
from harness import answer, shakedown


@pytest.fixture
def net(tmp_path):
    """The arguments of a short run over these hosts file lines."""
    def arguments(*lines):
        hosts = tmp_path / "hosts.txt"
        hosts.write_text("".join(f"{line} address=127.0.0.1\n" for line in lines))
        return ["net", "--hosts", hosts, "--launcher", "local", "--duration", "20ms"]
    return arguments


def directions(links):
    return sorted(f"{link['from']}>{link['to']}" for link in links)


@pytest.mark.alone
@pytest.mark.parametrize("in_a, rounds", [(3, 5), (2, 3)])
def test_every_pair_is_measured_both_ways_in_rounds(net, in_a, rounds):
    result = answer(*net(f"a[1-{in_a}] zone=a", "b1 zone=b", "c1 zone=c"), "--stages", "rtt")
    hosts = in_a + 2
    assert directions(result["zone_pairs"]) == ["a>a", "a>b", "a>c", "b>a", "b>c", "c>a", "c>b"]
    assert result["rounds"] == rounds
    assert len(set(directions(result["pairs"]))) == len(result["pairs"]) == hosts * (hosts - 1)
    assert result["unmeasured_hosts"] == [] and result["warnings"] == []
    assert result["slow_hosts"] is None
    for link in result["zone_pairs"] + result["pairs"]:
        assert 0 < link["rtt_us"]["min"] <= link["rtt_us"]["median"] <= link["rtt_us"]["max"]
        assert link["throughput_bits_per_s"] is None and link["loaded_rtt_us"] is None


@pytest.mark.alone
def test_every_stage_runs_by_default(net):
    result = answer(*net("a1 zone=a", "b1 zone=b"), "--streams", 2, "--sustain", "30ms")
    assert directions(result["pairs"]) == ["a1>b1", "b1>a1"]
    assert result["streams"] == 2
    assert "no control" in result["warnings"][0]
    for link in result["zone_pairs"]:
        assert link["throughput_bits_per_s"] > 0
        assert link["rtt_us"]["samples"] > 0 and link["loaded_rtt_us"]["samples"] > 0
        assert [large["size_bytes"] for large in link["large"]] == [64 << 10, 1 << 20]
        for run in "alone", "shared", "duplex", "paced", "sustained":
            rates = link[run]["over_time_bits_per_s"]
            assert rates["min"] <= link[run]["bits_per_s"]["value"] * 1.001
            assert rates["samples"] == 20 and link[run]["retransmissions"]["segments"] > 0


def test_a_sample_of_rounds_is_stated(net):
    done = shakedown(*net("n[1-7]"), "--stages", "rtt", "--rounds", 1)
    assert "A sample: 1 of 7 rounds, and 12 of 42 directions." in done.stdout
    assert "round trip median" in done.stdout and "throughput" not in done.stdout
    assert "zone=NAME" in done.stderr


@pytest.mark.parametrize("lines, options, says", [
    (["a1"], [], "only one host"),
    (["a1", "a1"], [], "hosts.txt:2: duplicate host a1"),
    (["a1", "a2 zome=a"], [], "did you mean `zone`"),
    (["a1", "a2"], ["--stages", "rtt,latency"], "--stages"),
    (["a1", "a2"], ["--streams", "0"], "--streams"),
    (["a1", "a2"], ["--sizes", "1GiB"], "--sizes"),
    (["a1", "a2"], ["--budget", "10"], "--budget"),
    (["a1", "a2"], ["--interface", "eth0,eth1"], "--interface"),
    (["a1", "a2"], ["--transport", "mpi", "--ip", "6"], "takes no IP version"),
])
def test_bad_input_is_explained(net, lines, options, says):
    done = shakedown(*net(*lines), *options, expect=2)
    assert says in done.stderr and "next:" in done.stderr
