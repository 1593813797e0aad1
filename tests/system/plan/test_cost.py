"""The transfer bill, and the choices beside a verdict."""

import json
import time

import pytest
from harness import answer, shakedown

SUM = ["plan", "cost", "--bytes", "6TB"]


def test_a_quick_sum():
    reply = answer(*SUM, "--price-per-gb", "0.01", "--runs", 20)
    assert (reply["per_run_usd"], reply["total_usd"]) == pytest.approx((60, 1200))


@pytest.mark.parametrize("name, usd", [("aws", 120), ("google", 6e10 / 2**30), ("azure", 0)])
def test_the_shipped_tariffs_are_no_quote(name, usd):
    reply = answer(*SUM, "--tariff", name)
    assert reply["total_usd"] == pytest.approx(usd)
    assert "no quote" in reply["inputs"]["tariff"]["value"]


def test_tiers_follow_the_free_allowance_and_precede_the_discount(tmp_path):
    tariff = tmp_path / "tariff.toml"
    head = 'billed = "sender"\nper = "GB"\nfree = "1TB"\ndiscount = "10%"\n'
    tariff.write_text(head + 'tiers = [{ up_to = "2TB", price_usd = 0.02 }, { price_usd = 0.01 }]')
    assert answer(*SUM, "--tariff", tariff)["total_usd"] == pytest.approx((40 + 30) * 0.9)
    tariff.write_text(head + 'tiers = [{ up_to = "2TB", price_usd = 0.02 }]')
    assert "tariff.toml:5" in shakedown(*SUM, "--tariff", tariff, expect=2).stderr


def test_cross_zone_bytes_match_the_link_and_choices_follow_from_the_pace(tmp_path):
    start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 86400))
    (tmp_path / "offers.json").write_text(json.dumps([
        {"CapacityBlockOfferingId": name, "InstanceCount": 3, "StartDate": start,
         "CapacityBlockDurationHours": hours, "UpfrontFee": str(hours * 100)}
        for name, hours in (("cb-too-short", 24), ("cb-long", 4368))]))
    (tmp_path / "pilot.toml").write_text("""
        baseline.hosts = ["a1", "a2", "a3"]
        candidate.hosts = ["a1", "a2", "b1"]
        preflight.enabled = false
        net.enabled = false
        collectives.enabled = false
        policy.repetitions = 1
        [decision]
        hosts_per_zone = [3, 2]
        tokens = 1e10
        host_hour_usd = 50
        offers = "offers.json"
        [job]
        measure = 20
        [job.replay]
        compute = "50ms"
        collectives = [{ op = "all_reduce", size = "1MiB" }]
        tokens_per_step = 1000
        """)
    script = "shakedown pilot pilot.toml --out run --json >pilot.json; shakedown lab traffic --json"
    link = json.loads(shakedown("lab", "--delay", "0us", "--", "sh", "-c", script,
                                cwd=tmp_path).stdout)
    pilot = json.loads((tmp_path / "pilot.json").read_text())
    cost = pilot["cost"]

    carried = {(each["from"], each["to"]): each["tcp_payload_bytes"] for each in link["links"]}
    counted = {(each["from"], each["to"]): each["per_run_bytes"] for each in cost["directions"]}
    assert counted == pytest.approx(carried, rel=0.02)
    assert cost["per_run_usd"] == pytest.approx(sum(counted.values()) * 1.046 * 2 * 0.01 / 1e9)
    assert cost["inputs"]["tariff"]["origin"] == "assumed"

    span, one_zone, wait, move = cost["choices"]
    assert (span["hosts"], span["predicted"], one_zone["predicted"]) == (5, True, False)
    assert (span["basis"], span["time_s"], span["total_usd"]) == ("not measured", None, None)
    assert one_zone["time_s"] == pytest.approx(1e10 / pilot["baseline"]["throughput_per_s"] / 0.9)
    assert one_zone["total_usd"] == pytest.approx(one_zone["time_s"] / 3600 * 3 * 50)
    assert (wait["offer"], wait["total_usd"]) == ("cb-long", 436800)
    assert move["time_s"] < wait["time_s"] and move["total_usd"] > wait["total_usd"]
    assert answer("plan", "cost", tmp_path / "run", "--tariff", "azure")["total_usd"] == 0


@pytest.mark.quiet
def test_the_bill_holds_the_pilots_own_probes(tmp_path):
    (tmp_path / "pilot.toml").write_text("""
        baseline.hosts = ["a1", "a2"]
        candidate.hosts = ["a1", "b1"]
        preflight.enabled = false
        collectives.enabled = false
        policy.repetitions = 1
        net = { duration = "200ms", slow_hosts = false }
        [job]
        measure = 3
        command = "echo step,step_time_s; for i in $(seq 20); do echo $i,0.01; sleep 0.01; done"
        """)
    script = "shakedown pilot pilot.toml --out run --json >pilot.json; shakedown lab traffic --json"
    link = json.loads(shakedown("lab", "--delay", "0us", "--rate", "200Mbit", "--", "sh", "-c",
                                script, cwd=tmp_path).stdout)
    cost = json.loads((tmp_path / "pilot.json").read_text())["cost"]

    carried = sum(each["tcp_payload_bytes"] for each in link["links"])
    assert carried > 1e6
    # What is on its way when a probe ends may be counted by neither end.
    assert cost["inputs"]["probes_bytes"]["value"] == pytest.approx(carried, rel=0.15)
    assert cost["total_usd"] == pytest.approx(cost["probes_usd"], rel=0.01)
    assert cost["probes_usd"] == pytest.approx(carried * 1.046 * 2 * 0.01 / 1e9, rel=0.15)


@pytest.mark.parametrize("zone, rate, usd", [
    # Ten minutes each way at the rate, billed at both ends with headers.
    ("b", "", 600 * 2 * 2.5 * 0.02 * 1.046),
    ("b", 'net.expected_rate = "100Gbit"', 600 * 2 * 12.5 * 0.02 * 1.046), ("a", "", 0)])
def test_a_dry_run_prices_the_probes(tmp_path, zone, rate, usd):
    (tmp_path / "hosts").write_text(f"n1 zone=a\nn2 zone=a\nn3 zone={zone}\n")
    (tmp_path / "pilot.toml").write_text(f"""
        cluster.hosts = "hosts"
        baseline.hosts = ["n1", "n2"]
        candidate.hosts = ["n1", "n3"]
        collectives.enabled = false
        {rate}
        job = {{ measure = 20, command = "train" }}
        """)
    dry_run = ["pilot", tmp_path / "pilot.toml", "--dry-run"]
    assert answer(*dry_run)["probes_usd"] == pytest.approx(usd, rel=0.02)
    assert ("Probes between zones: up to about $" in shakedown(*dry_run).stdout) == (usd > 0)
