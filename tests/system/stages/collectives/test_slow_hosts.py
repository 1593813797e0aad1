"""The search for slow hosts, over the lab's capped links."""

import json

import pytest
from harness import shakedown


def slow_hosts_in_lab(*settings):
    done = shakedown("lab", "--host-rate", "100Mbit", *settings, "--", "shakedown", "net", "--json",
                     "--stages", "throughput", "--duration", "200ms", "--rounds", 1)
    return json.loads(done.stdout)["slow_hosts"]


@pytest.mark.quiet
def test_a_host_at_70_percent_is_named_among_eight():
    assert slow_hosts_in_lab("--slow-host", "b3:70Mbit") == ["b3"]


@pytest.mark.quiet
def test_nobody_is_named_behind_a_slow_zone_link():
    assert slow_hosts_in_lab("--rate", "40Mbit") == []
