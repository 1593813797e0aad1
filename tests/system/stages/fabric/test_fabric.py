"""The fabric stage of an acceptance, over the lab's capped links."""

import json

import pytest
from harness import shakedown

ACCEPT = 'shakedown accept --accelerators 0 --level quick --json --out run "$@"'


def findings_in_lab(folder, lab, *flags, script=ACCEPT):
    done = shakedown("lab", "--zones", 1, "--host-rate", "100Mbit", *lab, "--",
                     "sh", "-ec", script, "sh", *flags, expect=1, cwd=folder)
    return [(found["check"], found["part"], found["host"], found["device"], found["yardstick"])
            for found in json.loads(done.stdout)["findings"] if found["confirmed"]]


@pytest.mark.quiet
def test_a_slow_rail_and_a_link_that_flaps_are_each_laid_on_their_own_host(tmp_path):
    # The flap of a1 is over before the acceptance begins.
    script = f"""
        shakedown lab flap a1 --times 1
        {ACCEPT} 2>progress &
        until grep -qs "each rail" progress; do kill -0 $!; sleep 0.05; done
        shakedown lab flap a4 --interface eth1 --times 1
        wait $!"""
    lab = ["--hosts-per-zone", 4, "--rails", 2, "--slow-host", "a2/eth0:40Mbit"]
    assert findings_in_lab(tmp_path, lab, script=script) == [
        ("rail", "adapter", "a2", "eth0", "peers"), ("flaps", "adapter", "a4", "eth1", "health")]


@pytest.mark.quiet
def test_a_fleet_at_half_its_promised_rate_fails_as_a_whole(tmp_path):
    assert findings_in_lab(tmp_path, ["--hosts-per-zone", 3], "--network", "200Mbit") == [
        ("network", "fleet", "", "", "promise")]
